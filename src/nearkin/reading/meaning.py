"""Which column of a table holds what. Where two readings are possible, the caller is asked."""

import numpy as np

from nearkin.core.errors import InputError
from nearkin.reading.arrow import distinct_of, is_number
from nearkin.reading.cells import is_empty, numbered_dates, seconds_in
from nearkin.reading.names import (
    are_positions,
    is_id_name,
    is_never_a_rating,
    listed,
    option,
    role_of,
    roles_of,
)
from nearkin.reading.sheet import Sheet
from nearkin.reading.sources import Layout

ROLES = ("user", "item", "rating", "time")
_WIDE = "For a sheet of users by items, use wide=True (--wide)."
_EARLIEST_EPOCH = 1e8  # 1973: no rating, and no count of plays, is that large in every row
_MOST_LONG_COLUMNS = 30


def long_columns(sheet: Sheet, layout: Layout) -> dict[str, int]:
    """The position of the user and the item column, and of the rating and the time if there are any."""
    asked = {role: getattr(layout, role) for role in ROLES}
    found = {
        role: sheet.position(name) for role, name in asked.items() if name is not None and name is not False
    }
    if len(set(found.values())) < len(found):
        shared = [role for role, at in found.items() if list(found.values()).count(at) > 1]
        raise sheet.error(f"One column cannot be both {' and '.join(shared)}.")
    wanted = [role for role in ROLES if asked[role] is None]
    is_named = sheet.has_header and not are_positions(sheet.names)
    found = (_by_name if is_named else _by_position)(sheet, found, wanted)
    if absent := [role for role in ("user", "item") if role not in found]:
        choose = f"Choose with {' and '.join(map(option, absent))}. {_WIDE}"
        if sheet.is_untyped and sheet.has_header:
            choose += " If that row is data, use header=False (--no-header)."
        raise _unsure(sheet, f"Cannot tell which column holds the {' and the '.join(absent)}", choose)
    return {role: found[role] for role in ROLES if role in found}


def is_wide(sheet: Sheet, layout: Layout) -> bool:
    """True for a header of ids over rows of numbers, each row under an id of its own."""
    if layout.wide is not None:
        return layout.wide
    width = len(sheet.names)
    chosen = [name is not None for name in (layout.user, layout.item, layout.rating, layout.time)]
    if not sheet.has_header or width < 3 or sum(chosen[:2]) == 2 or any(chosen[2:]):
        return False
    roles = [role_of(name) for name in sheet.names]
    if width > _MOST_LONG_COLUMNS:  # among so many titles, some may well be "Time" or "Play"
        roles = [(role, rank) for role, rank in roles if rank == 0 and role in ("user", "item")]
    kinds = {role for role, _ in roles}
    if kinds >= {"user", "item"} or ("rating", 0) in roles or (width <= 5 and kinds & {"rating", "time"}):
        return False
    if (key := key_column(sheet, layout)) is None or _has_repeats(sheet, key):
        return False
    others = [sheet.numbers(at) for at in range(min(width, _MOST_LONG_COLUMNS)) if at != key]
    values = [cells for cells in others if not cells.are_remarks]
    if len(values) < 0.75 * len(others):
        return False
    if sum(cells.bad.sum() for cells in values) * 10 > sheet.table.num_rows * (len(others) + 1):
        return False
    filled = ~is_empty(sheet.column(key))
    has_gaps = any(np.isnan(cells.values[filled]).any() for cells in values)
    return width > 5 or has_gaps or not _is_numeric(sheet, key)


def key_column(sheet: Sheet, layout: Layout) -> int | None:
    """The column that names the rows of a wide sheet, if one clearly does."""
    for chosen in (layout.user, layout.item):
        if chosen is not None:
            return None if chosen is False else sheet.position(chosen)
    names = sheet.names
    for at in (0, len(names) - 1):
        is_named = role_of(names[at])[0] in ("user", "item") or is_id_name(names[at]) or not names[at]
        if at == 0 and sheet.has_header and is_named and (names[0] or not _is_row_number_before_ids(sheet)):
            return 0
        if not _is_numeric(sheet, at) and sheet.numbers(at).bad.any():
            return at
    named = [at for at, name in enumerate(names) if role_of(name) in (("user", 0), ("user", 1), ("item", 0))]
    return next((at for at in named if not _has_repeats(sheet, at)), 1 if not names[0] else None)


def _is_row_number_before_ids(sheet: Sheet) -> bool:
    """A frame saved with its index has row numbers before its real first column."""
    if len(sheet.names) < 3 or not _counts_rows(sheet, 0, least=min(sheet.table.num_rows, 5)):
        return False
    return role_of(sheet.names[1]) in (("user", 0), ("user", 1), ("item", 0)) or (
        not _is_numeric(sheet, 1) and bool(sheet.numbers(1).bad.any())
    )


def _by_name(sheet: Sheet, found: dict[str, int], wanted: list[str]) -> dict[str, int]:
    names = sheet.names
    roles = roles_of(names)
    for role in wanted:
        ranks = {at: rank for at, (its, rank) in enumerate(roles) if its == role and at not in found.values()}
        best = [at for at in ranks if ranks[at] == min(ranks.values())]
        if len(best) > 1:
            problem = f"The {role} may be any of {listed([names[at] for at in best])}"
            raise _unsure(sheet, problem, f"Choose with {option(role)}. {_WIDE}")
        found = found | {role: best[0]} if best else found
    rest = [at for at, name in enumerate(names) if name and at not in found.values()]
    absent = [role for role in ("user", "item") if role in wanted and role not in found]
    if len(absent) == len(rest) == 1 and "rating" in found and not _counts_rows(sheet, rest[0]):
        return found | {absent[0]: rest[0]}
    if not absent and "rating" in wanted and "rating" not in found:
        for at in rest:
            if not is_never_a_rating(names[at]) and _may_be_ratings(sheet, at):
                raise _unsure(
                    sheet,
                    f"Cannot tell whether {names[at]!r} holds ratings",
                    f"Choose it with {option('rating')}, or use rating=False (--rating-column none). {_WIDE}",
                )
    return found


def _by_position(sheet: Sheet, found: dict[str, int], wanted: list[str]) -> dict[str, int]:
    rest = [at for at in range(len(sheet.names)) if at not in found.values()]
    if "user" in wanted and len(rest) > 2 and _counts_rows(sheet, rest[0]):
        choose = f"Choose with {option('user')}, or use ignore= (--ignore-column). {_WIDE}"
        raise _unsure(sheet, "The first column may hold users or row numbers", choose)
    for role in ("user", "item"):
        if role in wanted and rest:
            found = found | {role: rest.pop(0)}
    if "rating" not in wanted and "time" not in wanted:
        return found
    rest = [at for at in rest if not _counts_rows(sheet, at, least=12)]
    times = [at for at in rest if _holds_times(sheet, at)]
    others = [at for at in rest if at not in times]
    # A lone column of text is taken for the ratings, so that "five" is an error and not a click.
    ratings = [at for at in others if _is_numeric(sheet, at)] or others[:1]
    for role, fitting in (("rating", ratings), ("time", times)):
        if role in wanted and len(fitting) > 1:
            names = listed([sheet.names[at] for at in fitting])
            problem = f"There is no header, and the {role} may be any of columns {names}"
            raise sheet.error(f"{problem}. Choose with {option(role)}. {_WIDE}")
        if role in wanted and fitting:
            found = found | {role: fitting[0]}
    return found


def _unsure(sheet: Sheet, problem: str, advice: str) -> InputError:
    return sheet.error(f"{problem}. The columns are {listed(sheet.names)}. {advice}")


def _is_numeric(sheet: Sheet, at: int) -> bool:
    return is_number(sheet.table.column(at)) or sheet.numbers(at).are_mostly_good


def _may_be_ratings(sheet: Sheet, at: int) -> bool:
    return _is_numeric(sheet, at) and not _holds_times(sheet, at) and not _counts_rows(sheet, at, least=12)


def _holds_times(sheet: Sheet, at: int) -> bool:
    if _is_numeric(sheet, at):
        values = sheet.numbers(at).values
        if numbered_dates(values, sheet.is_untyped) is not None:
            return True
        return bool(2 * np.count_nonzero(values >= _EARLIEST_EPOCH) > np.count_nonzero(~np.isnan(values)))
    times = seconds_in(sheet.column(at), sheet.numbers(at))
    return times.are_mostly_good or "month" in times.fault


def _counts_rows(sheet: Sheet, at: int, least: int = 5) -> bool:
    """True for 0, 1, 2, ... or 1, 2, 3, ..., where there are too many rows for that to be chance."""
    start = [str(cell).strip() for cell in sheet.table.column(at).slice(0, least).to_pylist()]
    if not any(start == [str(first + row) for row in range(least)] for first in (0, 1)):
        return False
    values = sheet.numbers(at).values
    return bool((np.diff(values[~np.isnan(values)]) == 1).all())


def _has_repeats(sheet: Sheet, at: int) -> bool:
    column = sheet.column(at)
    codes = distinct_of(column)[1][~is_empty(column)]
    return bool(len(codes) and np.bincount(codes).max() > 1)
