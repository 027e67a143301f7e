"""`ItemColumns`: which of a model's items meet a condition on a column of the item table."""

import operator
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, arrow_texts, offsets_of
from nearkin.core.errors import InputError, Option, did_you_mean, warn
from nearkin.core.ids import Ids, encode
from nearkin.core.matrix import Matrix

if TYPE_CHECKING:
    from nearkin.features.table import Features

AVAILABLE = "available"
"""An item is left out of lists where the column of this name, in any case, says no."""

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}

_NO = ["false", "no", "n", "0"]
_MOST_SUGGESTED = 2000
_as_comparison = re.compile(rf"\s*({'|'.join(COMPARISONS)})(.+)").fullmatch
_as_condition = re.compile(rf"([^<>=]+)({'|'.join(COMPARISONS)}|=)(.*)", re.DOTALL).fullmatch
_as_span = re.compile(r"(.*\d)\s*\.\.\s*([-+$€£]?\d.*)").fullmatch
_as_day = re.compile(r"\s*\d{4}-\d\d-\d\d").match


class Labels(NamedTuple):
    """One column of the item table, as the labels that each of the model's items carries."""

    names: Ids
    by_item: Matrix

    def carrying(self, wanted: list[str]) -> tuple[Array, list[str]]:
        """Which items carry any of some labels, and those of the labels that do not exist."""
        places = self.names.positions(wanted)
        is_wanted = np.zeros(len(self.names) + 1, bool)
        is_wanted[places] = True
        carries = np.diff(offsets_of(is_wanted[self.by_item.indices])[self.by_item.indptr]) > 0
        return carries, list(compress(wanted, places < 0))


class ItemColumns:
    """The item table in the order of the model's items. Each column is read once."""

    def __init__(self, items: Ids, info: "Features | None") -> None:
        self.items, self.info = items, info
        self._labels: dict[tuple[str, bool], Labels] = {}
        self._amounts: dict[str, tuple[Array, bool]] = {}

    @cached_property
    def available(self) -> Array | None:
        """A mask of the items that the table does not mark as unavailable; None if it marks none."""
        if (name := availability_column(self.info)) is None:
            return None
        is_gone = self.labels(name, whole=True).carrying(_NO)[0]
        return ~is_gone if is_gone.any() else None

    def meeting(self, name: str, condition: Any) -> Array:
        """Which items meet a condition. One that the table lacks, or whose cell is blank, does not."""
        info, column = self._column(name)
        if callable(condition):
            meets = [cell is not None and bool(condition(cell)) for cell in column.to_pylist()]
            return np.array([*meets, False])[info.ids.positions(self.items)]
        if isinstance(condition, Mapping):
            return self._within(name, condition)
        is_list = isinstance(condition, Collection) and not isinstance(condition, str)
        spelled = [_label(_as_cell(value, column)) for value in (condition if is_list else [condition])]
        carries, lacking = self.labels(name).carrying(spelled)
        if lacking and not column.type.num_fields:  # such as "Le Guin, Ursula"
            as_whole, lacking = self.labels(name, whole=True).carrying(lacking)
            carries |= as_whole
        for bounds in filter(None, map(_bounds, lacking)):  # a label such as "<18" goes before a range
            carries |= self._within(name, bounds)
        if unknown := [label for label in lacking if not _bounds(label)]:
            near = did_you_mean(unknown[0], map(str, self.labels(name).names[:_MOST_SUGGESTED]))
            warn(f"No item has {unknown[0]!r} in column {name!r}.{near}")
        return carries

    def labels(self, name: str, whole: bool = False) -> Labels:
        """The labels in a column. With `whole`, a cell is one label even if it looks like a list."""
        if (name, whole) not in self._labels:
            info, column = self._column(name)
            names, by_row = _labels_in(info.ids, name, column, whole)
            rows = info.ids.positions(self.items)
            by_item = ragged.placed(by_row.take(rows[rows >= 0]), np.flatnonzero(rows >= 0), len(rows))
            self._labels[name, whole] = Labels(names, by_item)
        return self._labels[name, whole]

    def _within(self, name: str, bounds: Mapping[str, Any]) -> Array:
        """Which items have a number or a date within all of some bounds, such as {">=": 2, "<": 5}."""
        from nearkin.features.column_kinds import amounts

        if not bounds or not bounds.keys() <= COMPARISONS.keys():
            raise InputError(
                f"A range on {name!r} maps <, <=, > or >= to a bound, such as {{'>=': 2, '<': 5}}, "
                f"not {bounds!r:.60}."
            )
        values, are_dates = self._amounts_in(name)
        meets = np.ones(len(values), bool)
        for sign, bound in bounds.items():
            text = str(bound).strip().removesuffix(" 00:00:00")
            number = amounts(arrow_texts([text]))[1]
            if not len(number) or bool(_as_day(text)) != are_dates or (are_dates and len(text) > 10):
                wanted = "a day such as 2024-03-01" if are_dates else "a number"
                raise InputError(f"A bound on column {name!r} is {wanted}, not {bound!r:.60}.")
            meets &= COMPARISONS[sign](values, number.item())
        return meets

    def _amounts_in(self, name: str) -> tuple[Array, bool]:
        """Each item's number in a column, or NaN; and whether the numbers stand for dates."""
        from nearkin.features.column_kinds import amounts

        if name not in self._amounts:
            info, column = self._column(name)
            rows, numbers = (np.empty(0, int), np.empty(0)) if column.type.num_fields else amounts(column)
            if not len(rows):
                raise InputError(f"Column {name!r} holds no numbers or dates, so it takes no range.")
            by_row = np.full(len(info) + 1, np.nan)
            by_row[rows] = numbers
            are_dates = bool(_as_day(str(column[int(rows[0])].as_py())))
            self._amounts[name] = by_row[info.ids.positions(self.items)], are_dates
        return self._amounts[name]

    def _column(self, name: str) -> tuple["Features", Any]:
        if self.info is None:
            raise InputError(f"To filter on {name!r}, fit the model with ", Option("item_info"), ".")
        if name not in (names := self.info.table.column_names):
            hint = did_you_mean(str(name), names) or f" It has {names}."
            raise InputError(f"The item table has no column {name!r}.{hint}")
        return self.info, self.info.table[name]


def availability_column(info: "Features | None") -> str | None:
    """The name of the item table's column of availability, if it has one."""
    names = [] if info is None else info.table.column_names
    return next((name for name in names if name.casefold() == AVAILABLE), None)


def without_availability(info: "Features") -> "Features":
    """The item table without its column of availability."""
    if (name := availability_column(info)) is None:
        return info
    return info.from_parts(info.ids, info.table.drop_columns(name), info.title_column)


def describe_alike(one: "Features | None", other: "Features | None") -> bool:
    """Whether two item tables differ in nothing but which items are available."""
    if one is other or one is None or other is None:
        return one is other
    have_same_rows = one.ids == other.ids and one.title_column == other.title_column
    return have_same_rows and bool(without_availability(one).table.equals(without_availability(other).table))


def where_from(texts: list[str]) -> dict[str, Any]:
    """Read conditions such as "genre=Drama" and "price<5" as a `where` argument.

    An item must have any of a column's values, or be within all of its bounds.
    """
    where: dict[str, Any] = {}
    for text in texts:
        if not (parts := _as_condition(text)):
            raise InputError(
                Option("where"), f" takes COLUMN=VALUE or a bound such as 'price<5', not {text!r:.60}."
            )
        column, sign, value = parts.groups()
        known = where.setdefault(column.strip(), [] if sign == "=" else {})
        if sign == "=" and isinstance(known, list):
            known.append(value)
        elif sign != "=" and isinstance(known, dict) and sign not in known:
            known[sign] = value
        else:
            raise InputError(Option("where"), f" {text!r:.60} clashes with another condition on that column.")
    return where


def _bounds(text: str) -> dict[str, str] | None:
    """The range that text such as "<5" or "2..5" stands for."""
    if comparison := _as_comparison(text):
        return {comparison[1]: comparison[2]}
    return {">=": span[1], "<=": span[2]} if (span := _as_span(text)) else None


def _as_cell(value: Any, column: Any) -> Any:
    """A value as its column would spell it, so that "3.50" finds 3.5, and 1 finds True."""
    from nearkin.reading.arrow import is_number

    if is_number(column):
        with suppress(TypeError, ValueError):
            number = float(value)
            return bool(number) if column.type == "bool" else number if abs(number) < 2**53 else value
    return value


def _labels_in(ids: Ids, name: str, column: Any, whole: bool) -> tuple[Ids, Matrix]:
    """Each cell as labels in lower case: the members of a list such as `Action|Comedy`, or else all of it."""
    from nearkin.data.vectorize import READERS
    from nearkin.features.column_kinds import kind_of

    read = READERS["list" if not whole and kind_of(name, column) == "list" else "category"](ids, column)
    names, places = encode([_label(label) for label in read.item_ids])
    width = max(len(names), 1)
    cells = np.unique(read.matrix.entry_rows().astype(np.int64) * width + places[read.matrix.indices])
    indptr = cells.searchsorted(np.arange(len(ids) + 1) * width)
    return names, Matrix.of_ones(indptr, cells % width, len(names))


def _label(value: Any) -> str:
    from nearkin.reading.arrow import spelling

    return spelling(value).strip().lower()
