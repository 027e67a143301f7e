"""Lists of ids, in whatever collection a caller holds them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids


def listed(ids: Any, name: str) -> Any:
    """Turn any collection of ids into a list, an array or `Ids`. A lone id counts as a list of one."""
    if (type(ids) is list and ids and type(ids[0]) in (int, str)) or isinstance(ids, Ids):
        return ids
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype != bool:
        return ids
    if isinstance(ids, str | int | np.integer):
        return [ids]
    if not isinstance(ids, list | tuple | set):
        ids = _column_of(ids, name)
    if not isinstance(ids, Iterable):
        raise InputError(f"{name} takes a list of ids, not {ids!r:.60}.")
    ids = list(ids)
    if ids and isinstance(ids[0], list | dict | set | np.ndarray | bool | np.bool_):
        raise InputError(f"{name} takes a list of ids, but holds {ids[0]!r:.60}.")
    is_result = ids and getattr(ids[0], "_fields", ())[:2] == ("id", "score")  # an earlier list of ours
    return [getattr(one, "id", one) for one in ids] if is_result else ids


def known_positions(known: Ids, ids: Any, name: str) -> Array:
    """The positions of those of `ids` that are known. A shop's lists name items that nobody has rated yet."""
    positions = known.positions(listed(ids, name))
    return positions[positions >= 0]


def mask_of(known: Ids, ids: Any, name: str, mark: bool = True) -> Array:
    """A mask over the known ids that holds `mark` for those among `ids`, and the opposite for the rest."""
    mask = np.empty(len(known) + 1, bool)  # the last cell takes the unknown ids
    mask.fill(not mark)
    mask[known.positions(ids := listed(ids, name))] = mark
    if mask.item(-1) == mark and (odd := [one for one in ids if isinstance(one, list | dict | set)]):
        raise InputError(f"{name} takes a list of ids, but holds {odd[0]!r:.60}.")
    return mask[:-1]


def _column_of(source: Any, name: str) -> Any:
    """The ids in a table of one column, in an Arrow array or in `Features`. Anything else stays as it is."""
    from nearkin.features.table import Features
    from nearkin.reading.arrow import table_of
    from nearkin.reading.sources import is_frame

    if isinstance(source, Features):
        return source.ids
    if hasattr(source, "columns") and is_frame(source):
        table = table_of(source)
        if table.num_columns != 1 and len(source.columns) != 1:
            raise InputError(f"{name} takes one column of ids, not a table of {table.column_names}.")
        source = table.columns[-1]
    return source.to_pylist() if hasattr(source, "to_pylist") else source
