"""CSV and its kin as a table of text. Arrow parses; this finds the delimiter and keeps track of lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearkin.core.arrays import arrow_array, arrow_texts
from nearkin.core.errors import InputError
from nearkin.core.spreadsheet_text import may_be_guarded, unguarded
from nearkin.reading.arrow import numpy_of, plain_column
from nearkin.reading.formats.content import Content, holds
from nearkin.reading.formats.header import HEAD_ROWS, Dialect, find_start, names_columns
from nearkin.reading.names import role_of
from nearkin.reading.sheet import Sheet

LONGEST_LINE = 2**23
MOST_COLUMNS = 200_000
_DELIMITERS = ("::", "\t", ";", ",", "|", " ")
_ROLES = ("user", "item", "rating")
_STAND_IN = "\x1f"  # for a delimiter of several characters, which no parser takes
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


class Plan(NamedTuple):
    """All that is needed to parse the text, so that a large file's bytes need not stay in memory."""

    content: bytes | str
    """The text, or the path of a file that holds exactly that."""
    offset: int
    first_line: int
    header: list[str] | None
    width: int
    delimiter: str
    is_quoted: bool
    is_guarded: bool


def plan_of(data: Content, dialect: Dialect, source: str, path: str | None) -> Plan:
    """`path` names a file that holds exactly `data`, if there is one."""
    has_mac_lines = re.match(rb'[^\n\r"]*+\r(?!\r?\n)', data) or not holds(data, b"\n")
    text = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n") if has_mac_lines else data
    for start in range(0, len(text) - LONGEST_LINE, LONGEST_LINE):
        if text.find(b"\n", start, start + LONGEST_LINE) < 0:
            raise InputError(f"{source}, line {_line_at(text, start)}: over {LONGEST_LINE >> 20} MB long.")
    delimiter = dialect.delimiter or _delimiter(_first_lines(text), dialect)
    if len(delimiter.encode()) > 1:
        text, delimiter = text[:].replace(delimiter.encode(), _STAND_IN.encode()), _STAND_IN
    if delimiter == " " and any(holds(text, run) for run in (b"  ", b" \n", b"\n ", b" \r", b"\t")):
        text = re.sub(
            rb"(?m)(%b)|^[ \t]+|(?<![ \t])[ \t]++(?=\r?$)|[ \t]*([ \t])" % _QUOTED, _one_space, text
        )
    text, is_quoted = _with_sound_quotes(text, delimiter, source)
    lines = _first_lines(text)
    rows, ends = _rows(lines, delimiter, is_quoted)
    first, header = find_start(rows, dialect, source)
    widths = Counter(len(row) for row in rows[first:] if len(row) > 1).most_common(1)
    width = max(
        widths[0][0] if widths else 1,
        max((at + 1 for at, name in enumerate(header or []) if name), default=0),
    )
    if width > MOST_COLUMNS:
        raise InputError(f"{source}: over {MOST_COLUMNS:,} columns. Write one rating to a row.")
    skipped = ends[first - 1] if first else 0
    offset = sum(len(line.encode()) for line in lines[:skipped])
    is_guarded = may_be_guarded(text)
    content = path if path is not None and text is data else text[:]
    return Plan(content, offset, skipped + 1, header, width, delimiter, is_quoted, is_guarded)


def delimited_sheet(plan: Plan, dialect: Dialect, source: str) -> Sheet:
    table, overlong = _parse(plan, source)
    header = None if plan.header is None else arrow_texts(plan.header)
    if plan.is_guarded:
        table = pa.Table.from_arrays([unguarded(column) for column in table.columns], table.column_names)
        header = None if header is None else unguarded(header)
    if header is not None:
        for column in table.columns[len(header) :]:
            overlong += np.flatnonzero(numpy_of(pc.binary_length(pc.utf8_trim_whitespace(column)))).tolist()
        table = table.select(range(min(plan.width, len(header)))).rename_columns(
            header.to_pylist()[: plan.width]
        )

    def place(row: int) -> str:
        above = table.slice(0, row).columns if plan.is_quoted else []
        breaks = sum(int(numpy_of(pc.count_substring(plain_column(column), "\n")).sum()) for column in above)
        return f"line {plan.first_line + row + breaks}"

    return Sheet(
        table, source, place, header is not None, True, dialect.decimal, plan.delimiter == ";", overlong
    )


def _parse(plan: Plan, source: str) -> tuple[Any, list[int]]:
    """The table, with short rows padded, and the rows that were too long for it."""
    with suppress(pa.ArrowInvalid):
        return _read(plan, _columns(plan) | _coded_columns(plan), None), []
    uneven: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        uneven[row.number - 1] = next(iter(_rows([row.text], plan.delimiter, plan.is_quoted)[0]), [row.text])
        return "skip"

    try:
        table = _read(plan, _columns(plan), keep)
    except pa.ArrowInvalid as error:
        if "Empty CSV" not in str(error):
            raise InputError(f"{source}: {error}") from error
        table = pa.schema(_columns(plan)).empty_table()
    if len(uneven) * plan.width > 10**7 + 100 * sum(map(len, uneven.values())):
        raise InputError(f"{source}: most rows have far fewer than the {plan.width:,} cells of the header.")
    padded = [
        arrow_texts(row[at] if at < len(row) else "" for row in uneven.values()) for at in range(plan.width)
    ]
    extra = pa.Table.from_arrays(padded, table.column_names).cast(table.schema)
    is_uneven = np.zeros(len(table) + len(uneven), bool)
    is_uneven[list(uneven)] = True
    order = np.argsort(np.argsort(is_uneven, kind="stable"))
    overlong = [at for at, row in uneven.items() if "".join(row[plan.width :]).strip()]
    return pa.concat_tables([table, extra]).take(arrow_array(order)), overlong


def _read(plan: Plan, columns: dict[str, Any], on_uneven: Callable[[Any], str] | None) -> Any:
    with (
        pa.OSFile(plan.content) if isinstance(plan.content, str) else pa.BufferReader(plan.content) as stream
    ):
        stream.seek(plan.offset)
        return pyarrow.csv.read_csv(
            stream,
            # Only one thread knows the number of an uneven row.
            pyarrow.csv.ReadOptions(
                column_names=list(columns), block_size=LONGEST_LINE, use_threads=not on_uneven
            ),
            pyarrow.csv.ParseOptions(
                delimiter=plan.delimiter,
                quote_char=plan.is_quoted and '"',
                newlines_in_values=plan.is_quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=columns, check_utf8=False),
        )


def _columns(plan: Plan) -> dict[str, Any]:
    return {str(at + 1): pa.string() for at in range(plan.width)}


def _coded_columns(plan: Plan) -> dict[str, Any]:
    """Ids and ratings repeat, so the parser codes them while a block is in the cache, and keeps no text."""
    roles = _ROLES if plan.header is None else [role_of(name)[0] for name in plan.header]
    coded = [at for at, role in enumerate(roles[: plan.width]) if role in _ROLES and not plan.is_guarded]
    return {str(at + 1): pa.dictionary(pa.int32(), pa.string()) for at in coded}


def _delimiter(lines: list[str], dialect: Dialect) -> str:
    """The one that shows a header; else the one that splits most lines, and into most cells."""

    def merit(delimiter: str) -> tuple[bool, float, float]:
        rows = _rows([line.replace(delimiter, _STAND_IN) for line in lines if line.strip()], _STAND_IN, True)[
            0
        ]
        split = [len(row) for row in rows if len(row) > 1]
        share = len(split) / max(len(rows), 1)
        if delimiter == " ":  # any title or name has spaces
            return False, min(share, 0.4), 0
        shows_header = share > 0.4 and any(names_columns(row, dialect) for row in rows[:20])
        return shows_header, share, np.inf if delimiter in ("::", "\t") else float(np.median(split or [0]))

    return max(
        (delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)),
        key=merit,
        default=",",
    )


def _with_sound_quotes(text: Content, delimiter: str, source: str) -> tuple[Content, bool]:
    """The text, and whether quotes enclose its cells. Left alone, one stray quote would swallow rows."""
    if not holds(text, b'"'):
        return text, False
    edge = re.escape(delimiter.encode()) + rb"\r\n"
    sound = re.compile(
        rb'(?:[^"]++|(?<![^%b])%b(?![^%b])|(?<=[^%b])(?<![%b] )")*+' % (edge, _QUOTED, edge, edge, edge)
    )
    padded = rb"(?<![^%b]) *+(%b) *+(?![^%b])" % (edge, _QUOTED, edge)
    end = next(sound.finditer(text)).end()
    if end == len(text):
        return text, True
    trimmed = text if delimiter == " " else re.sub(padded, rb"\1", text)
    if (end := next(sound.finditer(trimmed)).end()) == len(trimmed):
        return trimmed, True
    if delimiter in ",;":
        raise InputError(
            f"{source}, line {_line_at(trimmed, end)}: a quote opens a cell but does not close it."
        )
    return text, False  # tabs and the like need no quotes, so these belong to the titles


def _first_lines(text: Content) -> list[str]:
    return [line[0].decode() for line in islice(re.finditer(rb".*\n|.+", text), HEAD_ROWS)]


def _rows(lines: list[str], delimiter: str, is_quoted: bool) -> tuple[list[list[str]], list[int]]:
    """The rows of some lines, and the line on which each ends."""
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    )
    rows, ends = [], []
    with suppress(csv.Error):  # a huge cell: the rows before it will do
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _one_space(match: re.Match[bytes]) -> bytes:
    return match[1] or (b" " if match[2] else b"")


def _line_at(text: Content, offset: int) -> int:
    return text[:offset].count(b"\n") + 1
