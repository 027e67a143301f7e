"""`SourceTable`: the one Arrow table that every file and frame becomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option, warn
from nearkin.reading.arrow import ArrowColumn, dictionary_of, per_cell, plain_column, rows_where, spelling
from nearkin.reading.cells import is_empty, numbers_in
from nearkin.reading.columns import Cells, Coded, Message
from nearkin.reading.id_columns import encode_column, why_no_id
from nearkin.reading.names import Column, is_date_name, position_of
from nearkin.reading.times import seconds_in

SAMPLE_ROWS = 1000
"""How many rows to look at for a guess."""


class Fault(NamedTuple):
    """One way in which rows can be bad."""

    rows: Array
    """Marks the rows that have the fault."""
    describe: Callable[[int], Message]
    """Says what is wrong with one of them."""


class Axes(NamedTuple):
    """What pandas knows of a frame beyond its columns."""

    has_index: bool
    """Whether the first column was the index."""
    label_name: str | None
    """The name of the column labels, which a pivot has."""
    has_text_labels: bool
    """Whether a column called "7" is known not to stand for the number."""


@dataclass(frozen=True)
class SourceTable:
    """An Arrow table, with what is needed to read its cells and to name a bad row."""

    arrow: pa.Table
    """Its columns may be dictionary-coded, with no nulls and no unused codes."""
    source: str = "The table"
    place: Callable[[int], str] = "row {}".format
    """Where a row is in the source."""
    has_header: bool = True
    is_untyped: bool = False
    """True where everything came as text, so that "7" may as well be 7."""
    decimal: str | None = None
    expect_comma: bool = False
    overlong: Sequence[int] = ()
    """Rows with more cells than the table has columns."""
    axes: Axes | None = None
    may_hide_header: bool = False
    """True where only the look of the first row says that it is data."""
    _numbers: dict[int, Cells] = field(default_factory=dict, init=False)

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns. With no header they are "1", "2", and so on."""
        return list(self.arrow.column_names)

    @property
    def n_rows(self) -> int:
        return int(self.arrow.num_rows)

    def column(self, at: int) -> ArrowColumn:
        """The cells of a column, decoded."""
        return plain_column(self.arrow.column(at))

    def sample(self, at: int) -> ArrowColumn:
        """The first cells of a column, decoded."""
        return plain_column(self.arrow.column(at).slice(0, SAMPLE_ROWS))

    def numbers(self, at: int) -> Cells:
        """Read a column as numbers."""
        if at not in self._numbers:
            self._numbers[at] = self._cells(
                at, lambda cells: numbers_in(cells, self.decimal, self.expect_comma)
            )
        return self._numbers[at]

    def times(self, at: int) -> Cells:
        """Read a column as seconds since 1970."""
        counts_days = is_date_name(self.names[at]) or (self.is_untyped and not self.has_header)
        return self._cells(at, lambda cells: seconds_in(cells, counts_days, self.decimal, self.expect_comma))

    def ids(self, at: int, is_optional: bool = False) -> Coded:
        """Read a column as ids. With `is_optional`, words such as "NA" stand for none."""
        column = self.arrow.column(at)
        try:
            ids, positions = encode_column(dictionary_of(column), self.is_untyped, is_optional)
        except InputError as error:
            raise self.error(f"Column {self.names[at]!r} holds no ids. {error}") from None
        return ids, per_cell(column, positions)

    def empty_cells(self, at: int) -> Array:
        """Mark the cells of a column that hold nothing."""
        return per_cell(self.arrow.column(at), is_empty(dictionary_of(self.arrow.column(at))))

    def is_empty_column(self, at: int) -> bool:
        """Whether there are rows, and none has a value in a column."""
        if not self.n_rows or self._starts_filled(at):
            return False
        return bool(is_empty(self.sample(at)).all() and self.empty_cells(at).all())

    def cell(self, row: int, at: int) -> str:
        """Quote a cell for a message."""
        return f"{self.arrow.column(at)[row].as_py()!r:.60}"

    def position(self, column: Column) -> int:
        """Find the column that the caller chose."""
        try:
            return position_of(column, self.names)
        except InputError as error:
            raise self.error(*error.args) from None

    def select(self, columns: Iterable[int]) -> "SourceTable":
        """Keep only some columns."""
        return replace(self, arrow=self.arrow.select(list(columns)))

    def used_columns(self, ignore: Iterable[Column] = ()) -> list[int]:
        """The positions of all columns but those to `ignore`, and those with neither a name nor a value."""
        ignored = {self.position(column) for column in ignore}
        return [
            at
            for at, name in enumerate(self.names)
            if at not in ignored and ((name and self.has_header) or not self.is_empty_column(at))
        ]

    def error(self, *message: str | Option) -> InputError:
        """Make an error that names the source."""
        return InputError(f"{self.source}: ", *message)

    def lacking_ids(self, role: str, at: int, rows: Array) -> Fault:
        """The fault of rows that have no id in a column."""
        return Fault(rows, lambda row: (f"the {role} {why_no_id(self.arrow.column(at)[row].as_py())}",))

    def blank_rows(self, suspects: Array) -> Array:
        """Mark those of the suspected rows that hold nothing at all."""
        blank = suspects.copy()
        for column in self.arrow.columns:
            if not blank.any():
                break
            blank[blank.copy()] = is_empty(plain_column(rows_where(column, blank)))
        return blank

    def good_rows(self, faults: Iterable[Fault], blank: Array, skip: bool) -> Array:
        """Mark the rows that are neither blank nor bad. A bad one is an error, or with `skip` a warning."""
        overlong = np.zeros(len(blank), bool)
        overlong[list(self.overlong)] = True
        faults = [Fault(overlong, lambda _: ("there are more cells than columns",)), *faults]
        bad = reduce(np.logical_or, (fault.rows for fault in faults)) & ~blank | overlong
        good: Array = ~(bad | blank)
        if count := int(np.count_nonzero(bad)):
            row = int(bad.argmax())
            first = (f"{self.place(row)}: ", *next(one for one in faults if one.rows[row]).describe(row), ".")
            rows = f"{count:,} bad row{'s' * (count > 1)}"
            if not skip:
                remedy = (f" To go on without {rows}, use ", Option("skip_bad_rows", True), ".")
                helps = good.any() and not any(isinstance(part, Option) for part in first)
                raise InputError(f"{self.source}, ", *first, *(remedy if helps else ()))
            warn(f"{self.source}: skipped {rows}, the first at ", *first)
        return good

    def _starts_filled(self, at: int) -> bool:
        """A quick look at the first cell. Converting a time would import pandas."""
        first = self.arrow.column(at)[0]
        return bool(first.is_valid and (pa.types.is_temporal(first.type) or spelling(first.as_py()).strip()))

    def _cells(self, at: int, read: Callable[[ArrowColumn], Cells]) -> Cells:
        """Read each distinct value of a coded column once."""
        column = self.arrow.column(at)
        values, bad, fault = read(dictionary_of(column))
        return Cells(per_cell(column, values), per_cell(column, bad), fault)
