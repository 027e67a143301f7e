"""CSV and its kin as a table of text. Arrow parses; this finds the header and keeps track of lines."""

import csv
import io
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from mmap import mmap
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearkin.core.arrays import arrow_array, arrow_texts, offsets_of
from nearkin.core.spreadsheet_text import may_be_guarded, unguarded
from nearkin.reading.arrow import numpy_of, plain_column
from nearkin.reading.cells import is_empty
from nearkin.reading.formats.content import File
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.header import Rows, find_start
from nearkin.reading.formats.punctuation import Punctuation, first_lines, punctuated
from nearkin.reading.names import role_of
from nearkin.reading.table import SourceTable

LONGEST_LINE = 2**23
MOST_COLUMNS = 200_000
_TEXT = pa.large_string()  # plain strings end at 2 GB
_CODED = pa.dictionary(pa.int32(), _TEXT)
_CODED_ROLES = ("user", "item", "rating", "basket", "event")
_MOST_CODED_COLUMNS = 30
_BLOCKS, _SMALLEST_BLOCK = 6, 2**19

Parse = Callable[[dict[str, pa.DataType], Callable[[Any], str] | None], pa.Table]
"""Parses the rows into columns of the given types, and hands each uneven row to a function."""


def delimited_table(file: File, dialect: Dialect) -> SourceTable:
    """Parse delimited text."""
    if max(map(len, first_lines(file)), default=0) > LONGEST_LINE:
        raise file.error(f"a line is over {LONGEST_LINE >> 20} MB long.")
    file, punctuation = punctuated(file, dialect)
    lines = first_lines(file)
    rows, ends = _rows(lines, punctuation)
    first, header = find_start(rows, dialect, file.name)
    skipped = ends[first - 1] if 0 < first <= len(ends) else 0
    offset = sum(len(line.encode()) for line in lines[:skipped])
    if dialect.is_ragged:
        return _lists(file, offset, skipped, punctuation)
    width = _width(rows[first:], header)
    if width > MOST_COLUMNS:
        raise file.error(f"over {MOST_COLUMNS:,} columns. Write one rating to a row.")
    punctuation = punctuation._replace(is_quoted=punctuation.is_quoted and file.data.rfind(b'"') >= offset)
    is_guarded = may_be_guarded(file.data)
    types = [_TEXT] * width if is_guarded else _column_types(rows[first:], header, width)
    # Several blocks keep all cores busy. Each has dictionaries of its own, so there should not be many.
    block_size = min(max(len(file.data) // _BLOCKS, _SMALLEST_BLOCK), LONGEST_LINE)
    if file.path is not None and isinstance(file.data, mmap):
        file.data.close()  # the parser streams from disk, so a large file's bytes need not stay in memory
    table, overlong = _parsed(partial(_read, file, offset, punctuation, block_size), types, punctuation, file)
    if is_guarded:
        table = pa.Table.from_arrays(list(map(unguarded, table.columns)), table.column_names)
        header = header and unguarded(arrow_texts(header)).to_pylist()
    if header is not None:
        for column in table.columns[len(header) :]:
            overlong += np.flatnonzero(~is_empty(plain_column(column))).tolist()
        table = table.select(range(min(width, len(header)))).rename_columns(header[:width])
    pa.default_memory_pool().release_unused()  # the parser's buffers

    def place(row: int) -> str:
        above = table.slice(0, row).columns if punctuation.is_quoted else []
        breaks = sum(int(numpy_of(pc.count_substring(plain_column(column), "\n")).sum()) for column in above)
        return f"line {skipped + 1 + row + breaks}"

    expect_comma = punctuation.delimiter == ";"
    return SourceTable(
        table, file.name, place, header is not None, True, dialect.decimal, expect_comma, overlong
    )


def _lists(file: File, offset: int, skipped: int, punctuation: Punctuation) -> SourceTable:
    """Parse lines of any length into one column of lists."""
    try:
        rows = list(punctuation.reader(io.StringIO(file.data[offset:].decode(), newline="")))
    except csv.Error as error:
        raise file.error(f"{error}.") from error
    cells = unguarded(arrow_texts([cell for row in rows for cell in row]))
    offsets = arrow_array(offsets_of(np.fromiter(map(len, rows), np.int64, len(rows))))
    table = pa.Table.from_arrays([pa.LargeListArray.from_arrays(offsets, cells)], ["1"])
    return SourceTable(table, file.name, lambda row: f"line {skipped + 1 + row}", False, True)


def _width(rows: Rows, header: list[str] | None) -> int:
    """As many columns as most rows have, or as the header names if that is more."""
    usual = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
    named = max((at + 1 for at, name in enumerate(header or []) if name), default=0)
    return max(usual[0][0] if usual else 1, named)


def _column_types(rows: Rows, header: list[str] | None, width: int) -> list[pa.DataType]:
    """Have the parser code the columns that repeat, while a block is in the cache. Then no text is kept."""

    def repeats(at: int) -> bool:
        if at < 3 if header is None else at < len(header) and role_of(header[at]).name in _CODED_ROLES:
            return True
        return width <= _MOST_CODED_COLUMNS and 2 * len({tuple(row[at : at + 1]) for row in rows}) < len(rows)

    return [_CODED if repeats(at) else _TEXT for at in range(width)]


def _parsed(
    parse: Parse, types: list[pa.DataType], punctuation: Punctuation, file: File
) -> tuple[pa.Table, list[int]]:
    """Give the table, with short rows padded, and the rows that were too long for it."""
    width, names = len(types), [str(at + 1) for at in range(len(types))]
    with suppress(pa.ArrowInvalid):
        return parse(dict(zip(names, types, strict=True)), None), []
    uneven: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        uneven[row.number - 1] = next(iter(_rows([row.text], punctuation)[0]), [row.text])
        return "skip"

    try:
        table = parse(dict.fromkeys(names, _TEXT), keep)
    except pa.ArrowInvalid as error:
        if "Empty CSV" not in str(error):
            is_long = "straddl" in str(error)
            raise file.error(
                f"a line is over {LONGEST_LINE >> 20} MB long." if is_long else str(error)
            ) from error
        table = pa.Table.from_arrays([arrow_texts([])] * width, names)
    if len(uneven) * width > 10**7 + 100 * sum(map(len, uneven.values())):
        raise file.error(f"most rows have far fewer than the {width:,} cells of the header.")
    padded = [arrow_texts(row[at] if at < len(row) else "" for row in uneven.values()) for at in range(width)]
    is_uneven = np.zeros(len(table) + len(uneven), bool)
    is_uneven[list(uneven)] = True
    order = arrow_array(np.argsort(np.argsort(is_uneven, kind="stable")))
    overlong = [at for at, row in uneven.items() if "".join(row[width:]).strip()]
    return pa.concat_tables([table, pa.Table.from_arrays(padded, names)]).take(order), overlong


def _read(
    file: File,
    offset: int,
    punctuation: Punctuation,
    block_size: int,
    types: dict[str, pa.DataType],
    on_uneven: Callable[[Any], str] | None,
) -> pa.Table:
    if on_uneven or len(types) > _MOST_CODED_COLUMNS:  # a line may be longer than a small block
        block_size = LONGEST_LINE
    with pa.BufferReader(file.data) if file.path is None else pa.OSFile(os.fsencode(file.path)) as stream:
        stream.seek(offset)
        return pyarrow.csv.read_csv(
            stream,
            # Only one thread knows the number of an uneven row.
            pyarrow.csv.ReadOptions(
                column_names=list(types), block_size=block_size, use_threads=not on_uneven
            ),
            pyarrow.csv.ParseOptions(
                delimiter=punctuation.delimiter,
                quote_char=punctuation.is_quoted and '"',
                escape_char=punctuation.escape or False,
                newlines_in_values=punctuation.is_quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )


def _rows(lines: list[str], punctuation: Punctuation) -> tuple[list[list[str]], list[int]]:
    """Parse a few lines. Gives their rows, and the line on which each ends."""
    reader = punctuation.reader(lines)
    rows, ends = [], []
    with suppress(csv.Error):  # a huge cell: the rows before it will do
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)  # type: ignore[attr-defined]
    return rows, ends
