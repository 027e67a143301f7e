"""The way in for whatever `Ratings` takes from Python: frames, records, tuples, mappings and matrices.

Importing Arrow takes longer than reading a small table, so only a source with named columns pays for it.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Protocol

import numpy as np

from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Ids
from nearkin.reading.columns import Coded, Columns, Grid
from nearkin.reading.matrices import from_sparse, from_table, is_sparse, numbers_of, rated_cells
from nearkin.reading.options import Layout
from nearkin.reading.python_data import (
    are_column_names,
    by_label,
    from_mapping,
    from_rows,
    is_series,
    seconds_of,
)

__all__ = [
    "Frame",
    "Layout",
    "by_label",
    "columns_of",
    "from_sparse",
    "from_table",
    "is_frame",
    "is_sparse",
    "numbers_of",
    "pairs_of",
    "seconds_of",
]

_MOST_COLUMNS = 30


class Frame(Protocol):
    """A table of pandas, Polars, Arrow, DuckDB or whatever else speaks Arrow."""

    def __arrow_c_stream__(self) -> object: ...


def columns_of(source: Any, layout: Layout) -> Columns | Grid:
    """Read any Python source of ratings."""
    if isinstance(source, str | bytes | os.PathLike):
        raise InputError(f"Ratings takes data, not a file name: use nearkin.read({source!r}).")
    if isinstance(source, Iterator) and not is_frame(source):
        source = list(source)
    if (frame := _as_frame(source, layout)) is not None:
        from nearkin.reading.frames import frame_table
        from nearkin.reading.layouts.choosing import columns_in

        return columns_in(frame_table(frame), layout, numbers_rows=True)
    columns = _without_names(source, layout)
    if layout.missing is not None and isinstance(columns, Columns) and columns.values is None:
        layout.refuse_all_but(["name"], "data without ratings")
    return columns


def pairs_of(frame: Any) -> tuple[Coded, Coded]:
    """Read the user and the item of each row of a frame."""
    from nearkin.reading.frames import frame_table
    from nearkin.reading.layouts.long_table import pairs_in

    return pairs_in(frame_table(frame), Layout())


def is_frame(source: object) -> bool:
    """Whether this is a `Frame`, or a lazy one of Polars."""
    return hasattr(type(source), "__arrow_c_stream__") or hasattr(type(source), "collect_schema")


def _as_frame(source: Any, layout: Layout) -> Any:
    """The source as a frame if it has columns, and otherwise None."""
    if is_series(source) and source.index.nlevels == 2:
        names = [name or usual for name, usual in zip(source.index.names, ("user", "item"), strict=True)]
        return source.rename_axis(names).to_frame(source.name or "rating")
    if is_frame(source):
        return source
    if isinstance(source, np.ndarray) and (fields := source.dtype.names) and _are_named(fields, layout):
        source = {name: source[name] for name in fields}
    is_sequence = isinstance(source, list | tuple)
    are_records = is_sequence and len(source) > 0 and all(isinstance(row, Mapping) for row in source)
    are_lists = is_sequence and not are_records and layout.name in ("baskets", "lists")
    are_columns = (
        isinstance(source, Mapping)
        and _are_named(islice(source, _MOST_COLUMNS), layout)
        and all(isinstance(part, list | tuple | range) or hasattr(part, "shape") for part in source.values())
    )
    if not (are_records or are_lists or are_columns):
        return None
    from nearkin.reading import frames

    if are_lists:
        return frames.table_of_lists(source)
    return frames.table_of_records(source) if are_records else frames.table_of_columns(source)


def _are_named(keys: Iterable[Any], layout: Layout) -> bool:
    return bool(layout.chosen) or are_column_names(keys)


def _without_names(source: Any, layout: Layout) -> Columns | Grid:
    """Read a source that has no columns to choose."""
    is_array = isinstance(source, np.ndarray) and source.ndim == 2
    is_grid = is_sparse(source) or isinstance(source, Mapping)
    fitting = (None, "wide") if is_grid else (None, "wide", "long")
    kind = f"a {type(source).__name__}, which has no named columns"
    layout.refuse_all_but(["missing", *["name"] * (layout.name in fitting)], kind)
    for role in ("user", "rating", "time"):
        if getattr(layout, role) is False:
            raise InputError(Option(role, False), f" does not apply to {kind}.")
    if is_sparse(source):
        return from_sparse(source, layout.missing, copy=True)
    if isinstance(source, Mapping):
        return from_mapping(source, layout.missing)
    if not isinstance(source, Iterable):
        raise InputError(
            f"Cannot make ratings from {type(source).__name__}: give a mapping, rows, a table or a matrix."
        )
    if is_array or layout.name == "wide":
        return _from_array(source if is_array else numbers_of(source), layout)
    return from_rows(source, layout.missing)


def _from_array(array: Any, layout: Layout) -> Columns | Grid:
    if array.ndim != 2:
        raise InputError(f"A table of users by items has two dimensions, not {array.ndim}.")
    if layout.name is None and array.shape[1] == 3 and array.dtype.kind in "biuf":
        raise InputError(
            *("An array with 3 columns can be read two ways. Pass ", Option("wide", False)),
            *(" if its rows are (user, item, rating), or ", Option("wide", True)),
            " if it is a table of users by three items.",
        )
    if layout.name == "long" or (layout.name is None and array.dtype.kind in "OUS"):
        return from_rows(array.tolist(), layout.missing)
    table = numbers_of(array)
    grid = from_table(table, rated_cells(table, layout.missing), *map(Ids.counting, table.shape))
    return grid._replace(has_values=array.dtype != bool)
