"""Where a table starts below any title, and whether its first row is a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nearkin.core.errors import warn
from nearkin.reading.names import is_id_name, role_of, words_of

HEAD_ROWS = 100
Rows = Sequence[Sequence[str]]
_is_number = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*").fullmatch
_is_rule = re.compile(r"(?=.*---)[-+:| ]+").fullmatch  # as SQL clients and Markdown draw under a header
_has_digit = re.compile(r"\d").search


@dataclass(frozen=True)
class Dialect:
    """What the caller said about how a file is written. None means "work it out"."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    names: tuple[str, ...] = ()
    """Names of chosen columns, which give the header away."""


def find_start(rows: Rows, dialect: Dialect, source: str) -> tuple[int, list[str] | None]:
    """The first row of data among a file's first rows, and the header above it if there is one."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    least = min(2, max(filled, default=0))
    usable = [
        at for at, row in enumerate(rows) if filled[at] >= max(least, 1) and not _is_comment(row, rows[-1])
    ]
    if not usable:
        return len(rows), None
    top = usable[0]
    if dialect.header is not False:
        full = next(at for at in usable if filled[at] >= max(filled[at] for at in usable) - 1)
        # A header may be written as a comment.
        heads = (at for at, row in enumerate(rows) if at in usable or len(row) == len(rows[usable[-1]]))
        named = next((at for at in heads if names_columns(rows[at], dialect)), None)
        for at in (named, full if all(filled[at] <= 2 for at in range(full) if at in usable) else None, top):
            if at is not None and (
                at == named
                or dialect.header
                or _is_header(rows[at], [rows[below] for below in usable if below > at])
            ):
                if lost := sum(filled[above] >= filled[at] for above in usable if above < at):
                    warn(f"{source}: left out {lost} full row{'s' * (lost > 1)} above the header.")
                is_ruled = at + 1 < len(rows) and _is_rule("".join(rows[at + 1]))
                return at + 1 + bool(is_ruled), [cell.strip() for cell in rows[at]]
    if lost := sum(filled[at] > 0 and not rows[at][0].startswith(("#", "sep=")) for at in range(top)):
        warn(f"{source}: took the first {lost} row{'s' * (lost > 1)} for a title.")
    return top, None


def names_columns(row: Sequence[str], dialect: Dialect) -> bool:
    """True if a row holds the names that the caller chose, or else names for a user and an item."""
    if chosen := {name.casefold() for name in dialect.names if not name.isdigit()}:
        return chosen <= {cell.strip().casefold() for cell in row}
    roles = {role for role, rank in map(role_of, row[:HEAD_ROWS]) if rank < 3}
    return roles >= {"user", "item"} and not any(map(_is_number, row))


def _is_comment(row: Sequence[str], last: Sequence[str]) -> bool:
    return row[0].startswith("# ") or (row[0].startswith(("#", "%")) and len(row) != len(last))


def _is_header(row: Sequence[str], below: Rows) -> bool:
    def is_name(cell: str) -> bool:
        return (
            bool(role_of(cell)[0])
            or words_of(cell) in (["id"], ["genres"])
            or (is_id_name(cell) and not _has_digit(cell))
        )

    if not row[0].strip() and any(cells[0].strip() for cells in below):
        return True  # the blank corner of a sheet, or of a frame saved with its index
    # An id may well be "wine" or "Time", but a column's name does not come again below.
    are_names = [
        is_name(cell) and not any(cell in cells[at : at + 1] for cells in below)
        for at, cell in enumerate(row[:HEAD_ROWS])
    ]
    if (are_names[0] and len(row[0]) > 1) or (any(are_names) and not any(map(_is_number, row))):
        return True
    # Failing names, a header is unlike what stands below it: words above numbers or codes.
    unlike = []
    for at, cell in enumerate(row[:HEAD_ROWS]):
        column = [cells[at] for cells in below if at < len(cells) and cells[at].strip()]
        if cell.strip() and column and all(map(_is_number, column)):
            unlike.append(not _is_number(cell))
        elif cell.strip() and column and all(map(_has_digit, column)):
            unlike.append(not _has_digit(cell))
    return bool(unlike) and (all(unlike) or (unlike[0] and len(row) > 4))
