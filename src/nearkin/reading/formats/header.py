"""Where a table starts below any title, and whether its first row is a header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nearkin.core.errors import InputError, Option, warn
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.names import RANKS_PER_TIER, is_id_name, is_usual_event, role_of, roles_of, words_of

HEAD_ROWS = 100
Rows = Sequence[Sequence[str]]

_is_number = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*").fullmatch
_is_rule = re.compile(r"(?=.*---)[-+:| ]+").fullmatch  # as SQL clients and Markdown draw under a header
_is_block_label = re.compile(r"\d+:").fullmatch
_has_digit = re.compile(r"\d").search


class Start(NamedTuple):
    """Where a table starts."""

    row: int
    """The first row of data."""
    header: list[str] | None = None


def find_start(rows: Rows, dialect: Dialect, source: str) -> Start:
    """Find the first row of data among a file's first rows, and the names of the columns if it has any."""
    if dialect.is_ragged:
        return Start(int(_heads_lists(rows) if dialect.header is None else dialect.header))
    start = _start(rows, dialect, source)
    if dialect.names is None:
        return start
    width = max((_length(row) for row in [*rows[start.row :], start.header or []]), default=0)
    if not width <= len(dialect.names) <= max(map(len, rows), default=0):
        raise InputError(
            f"{source}: ", Option("names"), f" has {len(dialect.names)} names for {width} columns."
        )
    return Start(start.row, list(dialect.names))


def names_columns(row: Sequence[str], dialect: Dialect) -> bool:
    """Whether a row holds the names that the caller gave or chose, or else names for a user and an item."""
    chosen = {name.casefold() for name in dialect.names or dialect.chosen if not name.isdigit()}
    if chosen and chosen <= {cell.strip().casefold() for cell in row}:
        return True
    roles = {role for role, rank in roles_of(row[:HEAD_ROWS]) if rank < RANKS_PER_TIER}
    has_both = "item" in roles and bool(roles & {"user", "basket"})
    return (not chosen or dialect.names is not None) and has_both and not any(map(_is_number, row))


def _start(rows: Rows, dialect: Dialect, source: str) -> Start:
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    least = max(min(2, max(filled, default=0)), 1)
    usable = [at for at, row in enumerate(rows) if filled[at] >= least and not _is_comment(row, rows[-1])]
    if not usable:
        return Start(len(rows))
    top = usable[0]
    if (at := _header_row(rows, filled, usable, dialect)) is not None:
        if lost := sum(filled[above] >= filled[at] for above in usable if above < at):
            warn(f"{source}: left out {lost} full row{'s' * (lost > 1)} above the header.")
        is_ruled = at + 1 < len(rows) and _is_rule("".join(rows[at + 1]))
        return Start(at + 1 + bool(is_ruled), [cell.strip() for cell in rows[at]])
    if top and _is_block_label(label := "".join(rows[top - 1]).strip()):
        raise InputError(
            f"{source}, line {top}: {label!r} seems to name the item of the lines below it. "
            "Write the item on each of them."
        )
    if lost := sum(filled[at] > 0 and not rows[at][0].startswith(("#", "sep=")) for at in range(top)):
        warn(f"{source}: took the first {lost} row{'s' * (lost > 1)} for a title.")
    return Start(top)


def _header_row(rows: Rows, filled: list[int], usable: list[int], dialect: Dialect) -> int | None:
    """The row that names roles; else the first full row, or the first of all, if it looks like a header."""
    if dialect.header is False:
        return None
    last = rows[usable[-1]]
    for at, row in enumerate(rows):  # a header may be written as a comment
        if (at in usable or len(row) == len(last)) and names_columns(row, dialect):
            return at
    if dialect.names is not None and not dialect.header:
        return None
    full = next(at for at in usable if filled[at] >= max(filled[other] for other in usable) - 1)
    is_below_title = all(filled[at] <= 2 for at in usable if at < full)
    for at in [full] * is_below_title + usable[:1]:
        if dialect.header or _is_header(rows[at], [rows[below] for below in usable if below > at]):
            return at
    return None


def _is_comment(row: Sequence[str], last: Sequence[str]) -> bool:
    return row[0].startswith("# ") or (row[0].startswith(("#", "%")) and len(row) != len(last))


def _length(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def _is_name(cell: str) -> bool:
    if role_of(cell).name:
        return not is_usual_event(cell) and cell != "Action"  # which is a genre
    return words_of(cell) in (["id"], ["genres"]) or (is_id_name(cell) and not _has_digit(cell))


def _heads_lists(rows: Rows) -> bool:
    """Whether the first of some lists is like "user, items" or "Item 1, Item 2"."""
    first = [re.sub(r"\(s\)|\d", "", cell) for cell in rows[0] if cell.strip()] if rows else []
    words = [set(words_of(cell)) for cell in first]
    has_items = any(not its.isdisjoint(("item", "items", "product", "products")) for its in words)
    comes_again = bool(rows) and any(not set(rows[0]).isdisjoint(filter(None, row)) for row in rows[1:])
    return has_items and all(map(_is_name, first)) and not comes_again


def _is_header(row: Sequence[str], below: Rows) -> bool:
    row = row[:HEAD_ROWS]
    columns = [
        [cells[at] for cells in below if at < len(cells) and cells[at].strip()] for at in range(len(row))
    ]
    pairs = [(cell, column) for cell, column in zip(row, columns, strict=True) if cell.strip() or column]
    if not pairs or not pairs[0][0].strip():
        return True  # the blank corner of a sheet, or of a frame saved with its index
    # An id may well be "wine" or "Time", but a column's name does not come again below.
    are_names = [_is_name(cell) and cell not in column for cell, column in pairs]
    if (are_names[0] and len(pairs[0][0]) > 1) or (any(are_names) and not any(map(_is_number, row))):
        return True
    # Failing names, a header is unlike what stands below it: words above numbers or codes.
    unlike = []
    for cell, column in pairs:
        if cell.strip() and column and all(map(_is_number, column)):
            unlike.append(not _is_number(cell))
        elif cell.strip() and column and all(map(_has_digit, column)):
            unlike.append(not _has_digit(cell))
    return bool(unlike) and (all(unlike) or (unlike[0] and len(row) > 4))
