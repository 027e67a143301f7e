"""Rows of cells, as a worksheet or a JSON list of lists holds them, as a table of text."""

from collections.abc import Callable, Sequence
from itertools import dropwhile, zip_longest
from typing import Any

import pyarrow as pa

from nearkin.core.errors import InputError
from nearkin.reading.arrow import ArrowColumn
from nearkin.reading.cells import is_empty
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.header import HEAD_ROWS, find_start
from nearkin.reading.table import SourceTable

MOST_CELLS = 50_000_000


def grid_table(
    rows: Sequence[Sequence[Any]],
    as_texts: Callable[[Sequence[Any]], ArrowColumn],
    dialect: Dialect,
    source: str,
    place: Callable[[int], str],
) -> SourceTable:
    """Find the table among some rows. `as_texts` turns the cells of one column into Arrow text."""
    check_cells(len(rows) * max(map(len, rows), default=0), source)
    columns = list(dropwhile(lambda texts: is_empty(texts).all(), map(as_texts, zip_longest(*rows))))
    head = list(zip(*(column[:HEAD_ROWS].to_pylist() for column in columns), strict=True))
    first, header = find_start(head, dialect, source)
    names = header or [str(at + 1) for at in range(len(columns))]
    names = names + [""] * (len(columns) - len(names))
    table = pa.Table.from_arrays([column[first:] for column in columns], names)
    return SourceTable(
        table, source, lambda row: place(first + row), header is not None, True, dialect.decimal
    )


def check_cells(count: int, source: str) -> None:
    """Refuse a grid that would take all memory."""
    if count > MOST_CELLS:
        raise InputError(f"{source}: the table spans over {MOST_CELLS:,} cells. Save it as CSV or Parquet.")
