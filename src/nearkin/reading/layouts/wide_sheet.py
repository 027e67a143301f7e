"""The wide layout: a row for each user and a column for each item, or the other way round."""

import re

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array, arrow_texts
from nearkin.core.errors import Option, warn
from nearkin.core.ids import Ids
from nearkin.reading.arrow import is_text
from nearkin.reading.cells import numbers_in
from nearkin.reading.columns import Cells, Coded, Columns, Message
from nearkin.reading.id_columns import encode_column, ids_of_rows, why_no_id
from nearkin.reading.layouts.guesses import counts_rows, has_repeats, is_numeric
from nearkin.reading.matrices import rated_cells
from nearkin.reading.names import is_fact_name, is_id_name, listed, role_of
from nearkin.reading.options import Layout
from nearkin.reading.table import Fault, SourceTable

_MOST_LONG_COLUMNS = 30
_FEW_COLUMNS = 5
_HIGHEST_STARS = 100
_SURE_KEYS = (("user", 0), ("user", 1), ("item", 0))
_is_summary = re.compile(r"(grand )?totals?|sum|average|avg|mean", re.IGNORECASE).fullmatch


def is_wide(table: SourceTable, layout: Layout) -> bool:
    """Whether a table has a header of ids over rows of numbers, each row under an id of its own."""
    if layout.name is not None:
        return layout.name == "wide"
    width = len(table.names)
    said = {role for role, column in vars(layout).items() if column is not None}
    if said >= {"user", "item"} or said & {"rating", "time", "basket", "event"}:
        return False
    if not table.has_header or width < 3 or _has_long_names(table.names):
        return False
    if (key := key_column(table, layout)) is None or has_repeats(table, key):
        return False
    others = [table.numbers(at) for at in range(min(width, _MOST_LONG_COLUMNS)) if at != key]
    rated = [cells for cells in others if not cells.are_remarks]
    n_bad = sum(cells.bad.sum() for cells in rated)
    if len(rated) < 0.75 * len(others) or n_bad * 10 > table.n_rows * (len(others) + 1):
        return False
    filled = ~table.empty_cells(key)
    if width > _FEW_COLUMNS or any(np.isnan(cells.values[filled]).any() for cells in rated):
        return True
    # A few full columns may as well be an item and its rating, under names that we do not know.
    is_named = bool(layout.chosen) or _is_key_name(table.names[key])
    are_large = {bool((cells.values[filled] > _HIGHEST_STARS).all()) for cells in rated}
    return is_named and not is_numeric(table, key) and len(are_large) == 1


def key_column(table: SourceTable, layout: Layout) -> int | None:
    """Find the column that names the rows, if one clearly does."""
    for chosen in (layout.user, layout.item):
        if chosen is not None:
            return None if chosen is False else table.position(chosen)
    names = table.names
    if table.has_header and _is_key_name(names[0]) and (names[0] or not _is_row_number_before_ids(table)):
        return 0
    if ends := [at for at in (0, len(names) - 1) if _holds_words(table, at)]:
        return ends[0]
    named = [at for at, name in enumerate(names) if role_of(name) in _SURE_KEYS]
    return next((at for at in named if not has_repeats(table, at)), None if names[0] else 1)


def read_wide(table: SourceTable, layout: Layout) -> Columns:
    """Read an entry from each cell that holds a rating."""
    layout.refuse_all_but(set(vars(layout)) - {"rating", "time", "basket", "event"}, "a wide sheet")
    if layout.chosen.keys() >= {"user", "item"}:
        raise table.error(
            "A wide sheet has one column of ids: give ", Option("user"), " or ", Option("item"), "."
        )
    key, names = key_column(table, layout), table.names
    if key is None and layout.user is not False and layout.item is not False and not layout.ignore:
        raise table.error(
            f"Cannot tell whether column {names[0]!r} holds ids. If it does, choose it with ",
            *(Option("user"), " or ", Option("item"), ". If it holds ratings, use ", Option("user", False)),
            *("; if neither, ", Option("ignore"), "."),
        )
    is_item_key = layout.user is None and key is not None and role_of(names[key]).name == "item"
    down, across = ("item", "user") if layout.item is not None or is_item_key else ("user", "item")
    columns = [at for at, name in enumerate(names) if at != key and (name or at > 0 or key != 1)]
    columns, cells = _rating_cells(table, columns, layout)
    (row_ids, rows), kept = _row_ids(table, key, down, _bad_ratings(table, columns, cells), layout)
    column_ids, heads = _column_ids(table, columns, across)
    grid = cells.values if kept.all() else cells.values[kept]
    row_at, column_at = np.nonzero(present := rated_cells(grid, layout.missing))
    values = None if (grid[present] == 1).all() else grid[present]
    sides = {down: (row_ids, rows[kept][row_at]), across: (column_ids, heads[column_at])}
    origins = {
        down: "row numbers" if key is None else f"column {names[key] or key + 1}",
        across: "the header" if table.has_header else "column numbers",
        "rating": "the cells",
    }
    return Columns(sides["user"], sides["item"], values, origins=origins)


def _has_long_names(names: list[str]) -> bool:
    roles = list(map(role_of, names))
    if len(names) > _MOST_LONG_COLUMNS:  # among so many titles, some may well be "Time" or "Play"
        roles = [role for role in roles if role.rank == 0 and role.name in ("user", "item", "basket")]
    kinds = {role.name for role in roles}
    if ("item" in kinds and kinds & {"user", "basket"}) or ("rating", 0) in roles:
        return True
    return len(names) <= _FEW_COLUMNS and bool(kinds & {"rating", "time"})


def _is_key_name(name: str) -> bool:
    return not name or role_of(name).name in ("user", "item", "basket") or is_id_name(name)


def _holds_words(table: SourceTable, at: int) -> bool:
    return not is_numeric(table, at) and bool(table.numbers(at).bad.any())


def _is_row_number_before_ids(table: SourceTable) -> bool:
    """Whether this is a frame that was saved with its index before its real first column."""
    if len(table.names) < 3 or not counts_rows(table, 0, least=min(table.n_rows, 5)):
        return False
    return role_of(table.names[1]) in _SURE_KEYS or _holds_words(table, 1)


def _row_ids(
    table: SourceTable, key: int | None, role: str, bad: Fault, layout: Layout
) -> tuple[Coded, Array]:
    """Read the id of each row, and mark the rows to keep."""
    if key is None:
        rows = Ids(np.arange(table.n_rows) + table.is_untyped), np.arange(table.n_rows, dtype=np.int32)
        faults = [bad]
    else:
        rows = table.ids(key)
        faults = [table.lacking_ids(role, key, rows[1] < 0), bad]
    kept = table.good_rows(faults, table.blank_rows(rows[1] < 0), layout.skip_bad_rows)
    if kept.any() and _is_summary(label := str(rows[0][rows[1][last := np.flatnonzero(kept)[-1]]])):
        warn(f"{table.source}: left out the row {label!r}, which sums up the others.")
        kept[last] = False
    return ids_of_rows(rows, kept, table.is_untyped), kept


def _column_ids(table: SourceTable, columns: list[int], role: str) -> Coded:
    """Read the ids in the header."""
    labels = [table.names[at] if table.has_header else str(number) for number, at in enumerate(columns, 1)]
    has_text_labels = table.axes is not None and table.axes.has_text_labels
    ids, positions = encode_column(arrow_texts(labels), from_file=not has_text_labels)
    if (positions < 0).any():
        raise table.error(f"In the header, the {role} {why_no_id(labels[positions.argmin()])}.")
    if len(ids) < len(labels):
        twice = ids[np.bincount(positions).argmax()]
        raise table.error(f"The header has the {role} {twice!r} more than once. Give each its own name.")
    return ids, positions


def _rating_cells(table: SourceTable, columns: list[int], layout: Layout) -> tuple[list[int], Cells]:
    """Find the columns that hold ratings, and read their cells as one 2-D array."""
    names = table.names
    if layout.name is None and (facts := [names[at] for at in columns if is_fact_name(names[at])]):
        raise table.error(
            f"This looks like a wide sheet, but {listed(facts)} may hold no ratings. Leave that out with ",
            *(Option("ignore"), ", or use ", Option("wide", True), " to keep it."),
        )
    if not columns or not all(names[at] for at in columns):
        raise table.error("A wide sheet needs columns of ratings, each with an id in the header.")
    cells = _grid(table, columns)
    unfit = cells.are_remarks
    unfit[-1] |= bool(_is_summary(names[columns[-1]]))
    if not unfit.any():
        return columns, cells
    left_out = listed([names[at] for at in np.compress(unfit, columns)])
    warn(f"{table.source}: left out {left_out}, as remarks or totals.")
    kept = Cells(cells.values[:, ~unfit], cells.bad[:, ~unfit], cells.fault)
    return np.compress(~unfit, columns).tolist(), kept


def _grid(table: SourceTable, columns: list[int]) -> Cells:
    """Read some columns as one 2-D array. Text is read as a whole, so that all share a decimal mark."""
    chosen = [table.column(at) for at in columns]
    if is_text(chosen[0]) and len({column.type for column in chosen}) == 1:
        chunks = pa.chunked_array([chunk for column in chosen for chunk in column.chunks], chosen[0].type)
        parts = [numbers_in(chunks, table.decimal, table.expect_comma)]
    else:
        parts = [table.numbers(at) for at in columns]
    shape = len(columns), table.n_rows
    values, bad = (np.concatenate([part[side] for part in parts]).reshape(shape).T for side in (0, 1))
    return Cells(values, bad, next((part.fault for part in parts if part.bad.any()), ()))


def _bad_ratings(table: SourceTable, columns: list[int], cells: Cells) -> Fault:
    def describe(row: int) -> Message:
        at = columns[int(cells.bad[row].argmax())]
        return f"the rating {table.cell(row, at)} in column {table.names[at]!r} ", *cells.fault

    return Fault(np.asarray(cells.bad.any(axis=1)), describe)
