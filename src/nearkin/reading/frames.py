"""From a long table or a wide sheet to the entries that it holds."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array, arrow_texts
from nearkin.core.errors import warn
from nearkin.core.ids import Ids
from nearkin.reading.arrow import is_pandas, is_text, table_of
from nearkin.reading.cells import Cells, clock_in, numbers_in, seconds_in
from nearkin.reading.columns import Columns
from nearkin.reading.id_columns import encode_column, why_no_id
from nearkin.reading.meaning import is_wide, key_column, long_columns
from nearkin.reading.names import are_positions, is_fact_name, listed, option, role_of
from nearkin.reading.sheet import Fault, Sheet
from nearkin.reading.sources import Layout, rated_cells

_is_summary = re.compile(r"(grand )?totals?|sum|average|avg|mean", re.IGNORECASE).fullmatch


def from_frame(frame: Any, layout: Layout) -> Columns:
    sheet = Sheet(table_of(frame))
    if is_pandas(frame):
        sheet, layout = _with_axes(frame, sheet, layout)
    if layout.wide and layout.user is None and layout.item is None and key_column(sheet, layout) is None:
        layout = replace(layout, user=False)
    return entries_of(sheet, layout)


def _with_axes(frame: Any, sheet: Sheet, layout: Layout) -> tuple[Sheet, Layout]:
    """Add what a pandas frame's index and column labels tell."""
    names, labels = sheet.names, frame.columns
    has_index = len(names) > len(labels)
    sheet = replace(sheet, has_text_names=labels.get_level_values(-1).inferred_type == "string")
    is_long = {"user", "item"} <= {role_of(name)[0] for name in names[:4]}
    if layout.wide or (layout.wide is None and any(labels.names) and not is_long):  # a pivot names its labels
        if has_index and layout.user is None and layout.item is None:
            by_item = role_of(names[0])[0] == "item" or role_of(str(labels.names[-1]))[0] == "user"
            layout = replace(layout, item=0) if by_item else replace(layout, user=0)
        return sheet, replace(layout, wide=True)
    is_unnamed = list(labels) == list(range(len(labels)))
    if has_index and not names[0]:
        may_be_ids = is_text(sheet.table.column(0)) or not is_unnamed or len(labels) > 4
        if (may_be_ids and is_wide(sheet, layout)) or "" in (layout.user, layout.item):
            return sheet, layout
        sheet, has_index = (
            replace(sheet, table=sheet.table.remove_column(0)),
            False,
        )  # labels left by a filter
    return replace(sheet, has_header=has_index or not is_unnamed), layout


def entries_of(sheet: Sheet, layout: Layout) -> Columns:
    if layout.ignore:  # the choices refer to the columns as they were
        names = sheet.names
        chosen = {role: getattr(layout, role) for role in ("user", "item", "rating", "time")}
        named: dict[str, Any] = {
            role: names[sheet.position(at)]
            for role, at in chosen.items()
            if at is not None and at is not False
        }
        layout = replace(layout, **named)
    sheet = sheet.without(layout.ignore)
    if len(sheet.names) < 2:
        raise sheet.error("Ratings need a column of users and one of items, but there are fewer columns.")
    return _wide_entries(sheet, layout) if is_wide(sheet, layout) else long_entries(sheet, layout)


def long_entries(sheet: Sheet, layout: Layout) -> Columns:
    """One entry for each good row, in the order of the rows."""
    columns = long_columns(sheet, layout)
    with ThreadPoolExecutor(2) as pool:
        coding = [pool.submit(sheet.ids, columns[role]) for role in ("user", "item")]
        cells = {"rating": sheet.numbers(columns["rating"])} if "rating" in columns else {}
        if "time" in columns and (times := _times(sheet, columns["time"], layout)) is not None:
            cells["time"] = times
        users, items = (future.result() for future in coding)
    faults = [
        sheet.lacking_ids("user", columns["user"], users[1]),
        sheet.lacking_ids("item", columns["item"], items[1]),
    ]
    faults += [_bad_cells(sheet, role, columns[role], cells[role]) for role in cells]
    blank = sheet.blank_rows(users[1] < 0)
    if sheet.has_header and sheet.is_untyped:  # files joined end to end repeat their header
        blank |= _rows_of(users, sheet.names[columns["user"]]) & _rows_of(items, sheet.names[columns["item"]])
    if sheet.may_hide_header and _may_start_with_header(sheet, users, items, bool(cells)):
        warn(
            f"{sheet.source}: took {sheet.place(0)} for data. "
            "Set header= (--header, --no-header) to say which it is."
        )
    kept = sheet.good_rows(faults, blank, layout.skip_bad_rows)
    users, items = _only(users, kept, sheet), _only(items, kept, sheet)
    if "rating" in cells:
        kept &= _rated_rows(sheet, cells["rating"].values, kept, layout.missing)
    rows = slice(None) if kept.all() else kept
    values, seconds = (cells[role].values[rows] if role in cells else None for role in ("rating", "time"))
    origins = {
        role: f"column {sheet.names[at]}" for role, at in columns.items() if role != "time" or role in cells
    }
    return Columns((users[0], users[1][rows]), (items[0], items[1][rows]), values, seconds, origins=origins)


def _rows_of(coded: tuple[Ids, Array], name: str) -> Array:
    ids, positions = coded
    found = np.zeros(0) if ids.are_integers else np.flatnonzero(ids.values == name)
    return np.asarray(positions == found[0]) if len(found) else np.zeros(len(positions), bool)


def _may_start_with_header(
    sheet: Sheet, users: tuple[Ids, Array], items: tuple[Ids, Array], has_numbers: bool
) -> bool:
    first = [str(column[0]) for column in sheet.table.columns]
    if are_positions(first):
        return len(first) > 2 or _starts_alone(users)
    are_words = not any(
        map(str.isdigit, "".join(str(ids[at[0]]) for ids, at in (users, items) if at[0] >= 0))
    )
    return not has_numbers and are_words and _starts_alone(users) and _starts_alone(items)


def _starts_alone(coded: tuple[Ids, Array]) -> bool:
    """True if the first row holds an id that no other row does, as a header would."""
    positions = coded[1]
    return bool(positions[0] >= 0 and len(positions) > 2 and np.count_nonzero(positions == positions[0]) == 1)


def _times(sheet: Sheet, at: int, layout: Layout) -> Cells | None:
    """Times that nobody asked for are not worth a refusal."""
    days = [other for other, name in enumerate(sheet.names) if role_of(name)[0] == "time" and other != at]
    clock = clock_in(sheet.column(at)) if len(days) == 1 else None
    at = at if clock is None else days[0]  # the date and the time of day have a column each
    times = seconds_in(sheet.column(at), sheet.numbers(at))
    times = times if clock is None else times._replace(values=times.values + clock)
    if times.are_mostly_good or (layout.time is not None and times.bad.any()):
        return times
    if times.bad.any():
        row = int(times.bad.argmax())
        cause = f"{sheet.cell(row, at)} at {sheet.place(row)} {times.fault}"
        warn(f"{sheet.source}: the times in column {sheet.names[at]!r} are left out, as {cause}.")
    return None


def _bad_cells(sheet: Sheet, role: str, at: int, cells: Cells) -> Fault:
    return (
        cells.bad,
        lambda row: f"the {role} {sheet.cell(row, at)} in column {sheet.names[at]!r} {cells.fault}",
    )


def _rated_rows(sheet: Sheet, values: Array, good: Array, missing: float | None) -> Array:
    rated: Array = ~np.isnan(values)
    if count := int(np.count_nonzero(blank := good & ~rated)):
        first = sheet.place(int(blank.argmax()))
        if count == np.count_nonzero(good):
            raise sheet.error("Every rating is blank. For clicks, use rating=False (--rating-column none).")
        warn(
            f"{sheet.source}: left out {count:,} row{'s' * (count > 1)} with no rating, the first at {first}."
        )
    return rated if missing is None else rated & (values != missing)


def _only(coded: tuple[Ids, Array], kept: Array, sheet: Sheet) -> tuple[Ids, Array]:
    """Without the ids that only skipped rows hold, which must not even decide the type of the others."""
    ids, positions = coded
    if kept.all():
        return coded
    used = np.zeros(len(ids) + 1, bool)  # the last is for the blank id, at -1
    used[positions[kept]] = True
    if used[:-1].all():
        return coded
    ids, places = ids.subset(used[:-1]), np.cumsum(used, dtype=np.int32) - 1
    if sheet.is_untyped:
        retyped, moved = encode_column(ids.to_arrow(), from_file=True)
        if len(moved) and moved.min() >= 0:
            ids, places = retyped, moved[places].astype(np.int32)
    return ids, places[positions]


def _wide_entries(sheet: Sheet, layout: Layout) -> Columns:
    key, names = key_column(sheet, layout), sheet.names
    if key is None and layout.user is not False and layout.item is not False and not layout.ignore:
        raise sheet.error(
            f"Cannot tell whether column {names[0]!r} holds ids. If it does, choose it with "
            f"{option('user')} or {option('item')}. If it holds ratings, use user=False "
            "(--user-column none); if neither, ignore= (--ignore-column)."
        )
    by_item = layout.item is not None or (
        layout.user is None and key is not None and role_of(names[key])[0] == "item"
    )
    down, across = ("item", "user") if by_item else ("user", "item")
    columns = [at for at, name in enumerate(names) if at != key and (name or at > 0 or key != 1)]
    columns, (table, bad, fault) = _rating_cells(sheet, columns, layout)
    height = len(table)
    if key is None:
        rows = Ids(np.arange(height) + sheet.is_untyped), np.arange(height, dtype=np.int32)
    else:
        rows = sheet.ids(key)

    def describe(row: int) -> str:
        at = columns[int(bad[row].argmax())]
        return f"the rating {sheet.cell(row, at)} in column {names[at]!r} {fault}"

    blank = np.zeros(height, bool) if key is None else sheet.blank_rows(rows[1] < 0)
    faults = [] if key is None else [sheet.lacking_ids(down, key, rows[1])]
    faults.append((np.asarray(bad.any(axis=1)), describe))
    kept = sheet.good_rows(faults, blank, layout.skip_bad_rows)
    if kept.any() and _is_summary(label := str(rows[0][rows[1][last := np.flatnonzero(kept)[-1]]])):
        warn(f"{sheet.source}: left out the row {label!r}, which sums up the others.")
        kept[last] = False
    rows, table = _only(rows, kept, sheet), table if kept.all() else table[kept]
    labels = [names[at] if sheet.has_header else str(number) for number, at in enumerate(columns, 1)]
    heads = encode_column(arrow_texts(labels), from_file=not sheet.has_text_names)
    if (heads[1] < 0).any():
        raise sheet.error(f"In the header, the {across} {why_no_id(labels[heads[1].argmin()])}.")
    row_at, column_at = np.nonzero(present := rated_cells(table, layout.missing))
    values = table[present]
    sides = {down: (rows[0], rows[1][kept][row_at]), across: (heads[0], heads[1][column_at])}
    origins = {
        down: "row numbers" if key is None else f"column {names[key] or key + 1}",
        across: "the header" if sheet.has_header else "column numbers",
        "rating": "the cells",
    }
    return Columns(sides["user"], sides["item"], None if (values == 1).all() else values, origins=origins)


def _rating_cells(sheet: Sheet, columns: list[int], layout: Layout) -> tuple[list[int], Cells]:
    """Those of a wide sheet's columns that hold ratings, and their cells."""
    names = sheet.names
    if layout.wide is None and (facts := [names[at] for at in columns if is_fact_name(names[at])]):
        raise sheet.error(
            f"This looks like a wide sheet, but {listed(facts)} may hold no ratings. Leave that out with "
            "ignore= (--ignore-column), or use wide=True (--wide) to keep it."
        )
    if not columns or not all(names[at] for at in columns):
        raise sheet.error("A wide sheet needs columns of ratings, each with an id in the header.")
    cells = _grid(sheet, columns)
    unfit = cells.are_remarks
    unfit[-1] |= bool(_is_summary(names[columns[-1]]))
    if not unfit.any():
        return columns, cells
    left_out = listed([names[at] for at in np.compress(unfit, columns)])
    warn(f"{sheet.source}: left out {left_out}, as remarks or totals.")
    return np.compress(~unfit, columns).tolist(), Cells(
        cells.values[:, ~unfit], cells.bad[:, ~unfit], cells.fault
    )


def _grid(sheet: Sheet, columns: list[int]) -> Cells:
    """Some columns as one 2-D array. Text is read as a whole, so that all columns share a decimal mark."""
    chosen = [sheet.column(at) for at in columns]
    if is_text(chosen[0]) and len({column.type for column in chosen}) == 1:
        chunks = pa.chunked_array([chunk for column in chosen for chunk in column.chunks], chosen[0].type)
        parts = [numbers_in(chunks, sheet.decimal, sheet.expect_comma)]
    else:
        parts = [sheet.numbers(at) for at in columns]
    shape = len(columns), sheet.table.num_rows
    values, bad = (np.concatenate([part[side] for part in parts]).reshape(shape).T for side in (0, 1))
    return Cells(values, bad, next((part.fault for part in parts if part.bad.any()), ""))
