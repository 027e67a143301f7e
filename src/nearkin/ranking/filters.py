"""What a list may hold: excluded items, items in stock, conditions on item columns, and caps."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import compress
from numbers import Number
from typing import Any, NamedTuple, TypedDict

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError, check_count, check_number, did_you_mean, warn
from nearkin.core.ids import Ids, encode
from nearkin.data.entries import assemble
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features
from nearkin.ranking.queries import listed
from nearkin.reading.arrow import is_number, spelling

_MOST_SUGGESTED = 2000


class Options(TypedDict, total=False):
    """How a list is shaped. All of it applies before the list is cut to n."""

    exclude: Any
    """Items to leave out. In a batch it may also map each user to theirs."""
    only: Any
    """The only items allowed, such as those in stock."""
    where: Mapping[str, Any] | None
    """Conditions on columns of `item_info`: a value, a list of values, or a function of the cell."""
    cap: Mapping[str, int] | None
    """At most so many items that share a value of a column of `item_info`."""
    diversity: float
    """From 0 to 1: how much an item loses for being like one already listed."""
    fill: bool
    """Whether popular items top up a short list. They do by default."""


class Caps(NamedTuple):
    groups: ragged.Positions
    """The groups that each item belongs to."""
    limits: Array


class Filters(NamedTuple):
    allowed: Array | None
    """A mask over the items, if any are ruled out for everyone."""
    excluded: ragged.Positions | None
    """For each user, items to treat as seen."""
    caps: Caps | None
    diversity: float
    fill: bool

    def take(self, users: Array) -> "Filters":
        return self if self.excluded is None else self._replace(excluded=ragged.take(self.excluded, users))


class Labels(NamedTuple):
    """One column of the item table, as the labels that each of the model's items carries."""

    names: Ids
    held: ragged.Positions

    def carrying(self, wanted: list[str]) -> tuple[Array, list[str]]:
        """Which items carry any of some labels, and those of the labels that do not exist."""
        places = self.names.positions(wanted)
        is_wanted = np.zeros(len(self.names) + 1, bool)
        is_wanted[places] = True
        carried = np.diff(offsets_of(is_wanted[self.held.positions])[self.held.indptr]) > 0
        return carried, list(compress(wanted, places < 0))


class ItemColumns:
    """The item table in the order of the model's items. Each column is read once."""

    def __init__(self, items: Ids, info: Features | None) -> None:
        self.items, self._info = items, info
        self._labels: dict[tuple[str, bool], Labels] = {}

    def _column(self, name: str) -> tuple[Features, Any]:
        if self._info is None:
            raise InputError(f"To filter on {name!r}, fit the model with item_info.")
        if name not in (names := self._info.table.column_names):
            raise InputError(
                f"item_info has no column {name!r}.{did_you_mean(str(name), names) or f' It has {names}.'}"
            )
        return self._info, self._info.table[name]

    def labels(self, name: str, whole: bool = False) -> Labels:
        """With `whole`, a cell is one label even if it looks like a list."""
        if (name, whole) not in self._labels:
            info, column = self._column(name)
            labelled = _labelled(info.ids, name, column, whole)
            rows = info.ids.positions(self.items)
            held = ragged.take(
                ragged.Positions(labelled.matrix.indptr, labelled.matrix.indices), rows[rows >= 0]
            )
            self._labels[name, whole] = Labels(
                labelled.item_ids, ragged.placed(held, np.flatnonzero(rows >= 0), len(rows))
            )
        return self._labels[name, whole]

    def meeting(self, name: str, wanted: Any) -> Array:
        """Which items meet a condition. One that the table lacks, or whose cell is blank, does not."""
        info, column = self._column(name)
        if callable(wanted):
            meets = [cell is not None and bool(wanted(cell)) for cell in column.to_pylist()]
            return np.array([*meets, False])[info.ids.positions(self.items)]
        values = wanted if isinstance(wanted, Collection) and not isinstance(wanted, str) else [wanted]
        spelled = [_label(_as_cell(value, column)) for value in values]
        carried, lacking = self.labels(name).carrying(spelled)
        if lacking and not column.type.num_fields:  # such as "Le Guin, Ursula"
            whole, lacking = self.labels(name, whole=True).carrying(lacking)
            carried |= whole
        if lacking:
            near = did_you_mean(lacking[0], map(str, self.labels(name).names[:_MOST_SUGGESTED]))
            warn(f"No item has {lacking[0]!r} in column {name!r}.{near}")
        return carried


def _as_cell(value: Any, column: Any) -> Any:
    """A value as its column would spell it, so that "3.50" finds 3.5, and 1 finds True."""
    if is_number(column):
        with suppress(TypeError, ValueError):
            number = float(value)
            return bool(number) if column.type == "bool" else number if abs(number) < 2**53 else value
    return value


def _labelled(ids: Ids, name: str, column: Any, whole: bool) -> Ratings:
    """Each cell as labels in lower case: the members of a list such as `Action|Comedy`, or else all of it."""
    from nearkin.data.vectorize import READERS
    from nearkin.features.column_kinds import kind_of

    labelled = READERS["list" if not whole and kind_of(name, column) == "list" else "category"](ids, column)
    names, places = encode([_label(label) for label in labelled.item_ids])
    matrix = labelled.matrix
    return Ratings.from_parts(
        assemble((ids, matrix.entry_rows()), (names, places[matrix.indices]), duplicates="latest")
    )


def _label(value: Any) -> str:
    return spelling(value).strip().lower()


def filters_of(options: Options, columns: ItemColumns, users: Any) -> Filters:
    """`users` are the ids of those asked about."""
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"There is no option {name!r}.{did_you_mean(name, Options.__annotations__)}")
    items, allowed, excluded = columns.items, None, None
    if (only := options.get("only")) is not None:
        allowed = _mask(items, only, "only")
    if not isinstance(where := options.get("where") or {}, Mapping):
        raise InputError(
            f"where maps a column to what it must hold, such as {{'genre': 'Drama'}}, not {where!r}."
        )
    for name, wanted in where.items():
        meets = columns.meeting(name, wanted)
        allowed = meets if allowed is None else allowed & meets
    if isinstance(exclude := options.get("exclude"), Mapping):
        excluded = _each_users(items, exclude, users)
    elif exclude is not None and len(users) == 1:
        positions = _known(items, exclude, "exclude")
        excluded = ragged.Positions(np.array([0, len(positions)]), positions)
    elif exclude is not None:
        left = ~_mask(items, exclude, "exclude")
        allowed = left if allowed is None else allowed & left
    diversity = check_number("diversity", options["diversity"], 0, 1) if "diversity" in options else 0.0
    return Filters(
        allowed, excluded, _caps(columns, options.get("cap")), diversity, options.get("fill", True)
    )


def _known(items: Ids, ids: Any, name: str) -> Array:
    """A shop's lists name items that nobody has rated yet, so unknown ids are no error."""
    positions = items.positions(listed(ids, name))
    return positions[positions >= 0].astype(np.int32)


def _mask(items: Ids, ids: Any, name: str) -> Array:
    mask = np.zeros(len(items), bool)
    mask[_known(items, ids, name)] = True
    return mask


def _each_users(items: Ids, exclude: Mapping[Any, Any], users: Any) -> ragged.Positions:
    for key, theirs in exclude.items():
        if isinstance(theirs, Number):
            raise InputError(
                f"exclude maps each user to a list of items, but has {key!r}: {theirs!r}. "
                "If its keys are the items, pass list(...) of it."
            )
    by_spelling = {str(user): _known(items, theirs, "exclude") for user, theirs in exclude.items()}
    nothing = np.empty(0, np.int32)
    lists = [by_spelling.get(str(user), nothing) for user in users]
    return ragged.Positions(
        offsets_of(np.fromiter(map(len, lists), np.int64)), np.concatenate([nothing, *lists])
    )


def _caps(columns: ItemColumns, cap: Mapping[str, int] | None) -> Caps | None:
    if cap is not None and not isinstance(cap, Mapping):
        raise InputError(
            f"cap maps a column to the most items of one value, such as {{'genre': 2}}, not {cap!r}."
        )
    caps = None
    for name, most in (cap or {}).items():
        names, held = columns.labels(name)
        limits = np.full(len(names), check_count(f"The cap on {name!r}", most))
        if caps is not None:
            held = ragged.joined(caps.groups, held._replace(positions=held.positions + len(caps.limits)))
            limits = np.append(caps.limits, limits)
        caps = Caps(held, limits)
    return caps
