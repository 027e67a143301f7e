"""The tables of several files as one."""

from bisect import bisect
from itertools import accumulate

import pyarrow as pa

from nearkin.core.errors import InputError, Option
from nearkin.reading.arrow import plain_column
from nearkin.reading.names import listed
from nearkin.reading.table import SourceTable


def joined(tables: list[SourceTable], source: str, is_archive: bool = False) -> SourceTable:
    """Put tables end to end. They must have the same columns, in any order."""
    tables = [table for table in tables if table.n_rows] or tables[:1]
    first = tables[0]
    if len(tables) == 1:
        return first
    keys = [name.casefold() for name in first.names]
    parts = []
    for table in tables:
        own = [name.casefold() for name in table.names]
        if sorted(own) != sorted(keys) or (own != keys and len(set(own)) < len(own)):
            remedy = ("Choose one file with ", Option("sheet")) if is_archive else ("Name the files to read",)
            raise InputError(
                f"{first.source} has the columns {listed(first.names)}, but {table.source} has "
                f"{listed(table.names)}. ",
                *remedy,
                ".",
            )
        parts.append(table.arrow if own == keys else table.arrow.select(list(map(own.index, keys))))
    is_untyped = any(table.is_untyped for table in tables)
    try:
        columns = [_joined_column([part.column(at) for part in parts], is_untyped) for at in range(len(keys))]
    except pa.ArrowException as error:
        raise InputError(f"{source}: the files' columns differ in type: {error}") from error
    starts = [0, *accumulate(table.n_rows for table in tables)]

    def place(row: int) -> str:
        at = bisect(starts, row) - 1
        return f"{tables[at].place(row - starts[at])} of {tables[at].source}"

    return SourceTable(
        pa.Table.from_arrays(columns, first.names),
        source,
        place,
        first.has_header,
        is_untyped,
        first.decimal,
        any(table.expect_comma for table in tables),
        [start + row for start, table in zip(starts, tables, strict=False) for row in table.overlong],
        first.axes,
    )


def _joined_column(columns: list[pa.ChunkedArray], is_untyped: bool) -> pa.ChunkedArray:
    if len({column.type for column in columns}) > 1:
        columns = [
            plain_column(column).cast(pa.large_string()) if is_untyped else column for column in columns
        ]
    tables = [pa.Table.from_arrays([column], ["column"]) for column in columns]
    return pa.concat_tables(tables, promote_options="permissive").column(0)
