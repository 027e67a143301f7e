"""A table on its way in from a file or a frame, with what is needed to name a bad row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError, warn
from nearkin.core.ids import Ids
from nearkin.reading.arrow import per_cell, plain_column, spellings_of
from nearkin.reading.cells import Cells, is_empty, numbers_in
from nearkin.reading.id_columns import encode_column, why_no_id
from nearkin.reading.names import Column, position_of

Fault = tuple[Array, Callable[[int], str]]
"""The rows that have some fault, and how to describe it in one of them."""


@dataclass(frozen=True)
class Sheet:
    table: Any
    """Its columns may be dictionary-coded, with no nulls and no unused codes."""
    source: str = "The table"
    place: Callable[[int], str] = "row {}".format
    """Where a row of `table` is in the source."""
    has_header: bool = True
    is_untyped: bool = False
    """True where everything came as text, so that "7" may as well be 7."""
    decimal: str | None = None
    expect_comma: bool = False
    overlong: Sequence[int] = ()
    """Rows with more cells than the table has columns."""
    has_text_names: bool = False
    """True where a column called "7" is known not to stand for the number."""
    may_hide_header: bool = False
    """True where only the look of the first row says that it is data."""
    _numbers: dict[int, Cells] = field(default_factory=dict, init=False)

    @property
    def names(self) -> list[str]:
        names: list[str] = self.table.column_names
        return names

    def column(self, at: int) -> Any:
        """Spelled out, which `numbers` and `ids` do without."""
        return plain_column(self.table.column(at))

    def numbers(self, at: int) -> Cells:
        if at not in self._numbers:
            column = self.table.column(at)
            values, bad, fault = numbers_in(spellings_of(column), self.decimal, self.expect_comma)
            self._numbers[at] = Cells(per_cell(column, values), per_cell(column, bad), fault)
        return self._numbers[at]

    def ids(self, at: int) -> tuple[Ids, Array]:
        try:
            ids, positions = encode_column(spellings_of(self.table.column(at)), self.is_untyped)
        except InputError as error:
            raise self.error(f"Column {self.names[at]!r} holds no ids. {error}") from None
        return ids, per_cell(self.table.column(at), positions)

    def lacking_ids(self, role: str, at: int, positions: Array) -> Fault:
        """The rows in which `ids` found none."""
        return positions < 0, lambda row: f"the {role} {why_no_id(self.table.column(at)[row].as_py())}"

    def position(self, column: Column) -> int:
        try:
            return position_of(column, self.names)
        except InputError as error:
            raise self.error(str(error)) from None

    def without(self, columns: Iterable[Column]) -> "Sheet":
        """Less some columns, and less those with neither a name nor a value."""
        dropped = {self.position(column) for column in columns}
        for at, name in enumerate(self.names):
            if not (name and self.has_header) and self._is_empty(at):
                dropped.add(at)
        kept = [at for at in range(self.table.num_columns) if at not in dropped]
        return replace(self, table=self.table.select(kept)) if dropped else self

    def cell(self, row: int, at: int) -> str:
        return f"{self.table.column(at)[row].as_py()!r:.60}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.source}: {message}")

    def blank_rows(self, suspects: Array) -> Array:
        """Those of the suspected rows that hold nothing at all."""
        blank = suspects.copy()
        for column in self.table.columns:
            if not len(rows := np.flatnonzero(blank)):
                break
            cells = column if len(rows) == len(blank) else column.take(arrow_array(rows))
            blank[rows] = is_empty(plain_column(cells))
        return blank

    def good_rows(self, faults: Iterable[Fault], blank: Array, skip: bool) -> Array:
        """The rows that are neither blank nor faulty. A faulty one is an error, or with `skip` a warning."""
        overlong = np.zeros(len(blank), bool)
        overlong[list(self.overlong)] = True
        faults = [(overlong, lambda _: "there are more cells than columns"), *faults]
        bad = reduce(np.logical_or, (rows for rows, _ in faults)) & ~blank | overlong
        if count := int(np.count_nonzero(bad)):
            row = int(bad.argmax())
            first = f"{self.place(row)}: {next(describe for rows, describe in faults if rows[row])(row)}"
            rows = f"{count:,} bad row{'s' * (count > 1)}"
            if not skip:
                raise InputError(
                    f"{self.source}, {first}. "
                    f"To go on without {rows}, use skip_bad_rows=True (--skip-bad-rows)."
                )
            warn(f"{self.source}: skipped {rows}, the first at {first}.")
        good: Array = ~(bad | blank)
        return good

    def _is_empty(self, at: int) -> bool:
        column = spellings_of(self.table.column(at))
        return len(column) > 0 and bool(is_empty(column.slice(0, 100)).all() and is_empty(column).all())
