"""The long layout: a row for each rating, order line or click."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import Option, warn
from nearkin.core.ids import Ids
from nearkin.reading.arrow import ArrowColumn, dictionary_of, distinct_of, is_text, matches, nulled, per_cell
from nearkin.reading.cells import is_blank
from nearkin.reading.columns import Cells, Coded, Columns
from nearkin.reading.id_columns import ROUNDED, ids_of_rows
from nearkin.reading.layouts.roles import Found, find_roles
from nearkin.reading.names import are_positions, feedback_named, role_of, words_of
from nearkin.reading.options import Layout
from nearkin.reading.table import Fault, SourceTable
from nearkin.reading.times import clock_in

ONE_PERSON = "me"
"""The user of a table that has no column of users."""

_HIGHEST_STARS = 100
_LEAST_AGREEMENT = 0.6  # the share of rows that must carry their item's title


def read_long(table: SourceTable, layout: Layout) -> Columns:
    """Read an event from each good row, in the order of the rows."""
    found = find_roles(table, layout)
    has_guests = "basket" in found and found["basket"] != found["user"]
    with ThreadPoolExecutor(2) as pool:  # Arrow lets go of the GIL
        coding = {
            role: pool.submit(table.ids, found[role], role != "item" and (has_guests or role == "event"))
            for role in ("user", "item", *["basket"] * has_guests, "event")
            if role in found
        }
        numbers = _numbers(table, found, layout)
        ids = {role: future.result() for role, future in coding.items()}
    ids.setdefault("user", (Ids.of([ONE_PERSON]), np.zeros(table.n_rows, np.int32)))
    good = _good_rows(table, found, ids, numbers, layout.skip_bad_rows)
    ids = {role: ids_of_rows(coded, good, table.is_untyped) for role, coded in ids.items()}
    titles = commonest_texts(table, found["title"], ids["item"], good) if "title" in found else None

    values, feedback = None, None
    if "rating" in found:
        values = numbers["rating"].values
        feedback = feedback_of_column(table.names[found["rating"]], values)
        if feedback == "counts" and "event" in found:  # a view has no quantity
            values = np.where(np.isnan(values), 1, values)
        _report_unrated(table, values, good)
    else:
        layout.refuse_all_but(set(vars(layout)) - {"missing"}, f"{table.source}, which has no ratings")
    used = ids.keys() | numbers.keys() | {"basket"} | ({"title"} if titles is not None else set())
    columns = Columns(
        ids["user"],
        ids["item"],
        values,
        times=numbers["time"].values if "time" in numbers else None,
        steps=numbers["step"].values if "step" in numbers else None,
        baskets=ids.get("basket", ids["user"]) if "basket" in found else None,
        kinds=ids.get("event"),
        feedback=feedback,
        titles=titles,
        origins={role: f"column {table.names[at]}" for role, at in found.items() if role in used},
        is_by_position=not table.has_header,
    )
    return columns.take(good).without_filler(layout.missing).rated(layout.missing)


def pairs_in(table: SourceTable, layout: Layout) -> tuple[Coded, Coded]:
    """Read only the user and the item of each row. Guests' rows are left out."""
    columns = read_long(table, replace(layout, rating=False, time=False, event=False))
    known = columns.take(columns.users[1] >= 0)
    return known.users, known.items


def commonest_texts(table: SourceTable, at: int, ids: Coded, rows: Array) -> ArrowColumn | None:
    """Find the text that a column most often has beside each id. None if the texts do not go with the ids.

    Order lines repeat a product's description, with a note such as "damaged" in its place here and there.
    """
    column = table.arrow.column(at)
    if not is_text(cells := dictionary_of(column)):
        return None
    texts, codes = distinct_of(pc.utf8_trim_whitespace(cells))
    codes = per_cell(column, codes)
    rows = rows & ~is_blank(texts, also="")[codes]
    pairs, counts = np.unique(ids[1][rows].astype(np.int64) * len(texts) + codes[rows], return_counts=True)
    owners, choices = np.divmod(pairs, max(len(texts), 1))
    order = np.lexsort((-counts, owners))
    best = order[np.unique(owners[order], return_index=True)[1]]
    if not len(best) or counts[best].sum() < _LEAST_AGREEMENT * counts.sum():
        return None
    chosen = np.full(len(ids[0]), -1)
    chosen[owners[best]] = choices[best]
    return texts.take(nulled(arrow_array(chosen), chosen < 0)).cast(pa.large_string())


def feedback_of_column(name: str, values: Array) -> Literal["stars", "counts"] | None:
    """Tell what values are by their column's name, unless they plainly contradict it."""
    if words_of(name) == ["weight"] and (values < 0).any():  # as in a network of friends and foes
        return None
    if (named := feedback_named(name)) != "stars":
        return named
    are_clicks = bool((values == 1).all())
    return None if are_clicks or 100 * np.count_nonzero(values > _HIGHEST_STARS) > len(values) else named


def _numbers(table: SourceTable, found: Found, layout: Layout) -> dict[str, Cells]:
    """Read the ratings, the steps and the times, as far as the table has them."""
    numbers: dict[str, Cells] = {
        role: table.numbers(found[role]) for role in ("rating", "step") if role in found
    }
    if "time" not in found:
        return numbers
    at = found["time"]
    days = [other for other, name in enumerate(table.names) if role_of(name).name == "time" and other != at]
    if len(days) == 1 and clock_in(table.sample(at)) is not None:  # the date and the clock have a column each
        times = table.times(days[0])
        times, at = times._replace(values=times.values + clock_in(table.column(at))), days[0]
    else:
        times = table.times(at)
    if times.are_mostly_good or (layout.time is not None and times.bad.any()):
        return numbers | {"time": times}
    if times.bad.any():  # times that nobody asked for are not worth a refusal
        row = int(times.bad.argmax())
        cause = (f"{table.cell(row, at)} at {table.place(row)} ", *times.fault, ".")
        warn(f"{table.source}: the times in column {table.names[at]!r} are left out, as ", *cause)
    return numbers


def _good_rows(
    table: SourceTable, found: Found, ids: dict[str, Coded], numbers: dict[str, Cells], skip: bool
) -> Array:
    """Mark the rows to keep, and raise or warn about the bad ones."""
    users, items = ids["user"], ids["item"]
    no_user, no_item = users[1] < 0, items[1] < 0
    faults = [table.lacking_ids("item", found["item"], no_item)]
    if "basket" in ids:  # a blank user beside a basket is a guest
        no_basket = ids["basket"][1] < 0
        no_user = no_user & no_basket | _are_rounded(table, found["user"], no_user)
        rounded = _are_rounded(table, found["basket"], no_basket)
        faults.append(table.lacking_ids("basket", found["basket"], rounded))
    if "user" in found:
        faults.insert(0, table.lacking_ids("user", found["user"], no_user))
    faults += [_bad_cells(table, role, found[role], cells) for role, cells in numbers.items()]
    blank = table.blank_rows(no_item)
    if table.has_header and table.is_untyped and "user" in found:  # files joined end to end repeat it
        blank |= _rows_of(users, table.names[found["user"]]) & _rows_of(items, table.names[found["item"]])
    if table.may_hide_header and _may_start_with_header(table, users, items, bool(numbers)):
        advice = ("Say which it is with ", Option("header", True), " or ", Option("header", False), ".")
        warn(f"{table.source}: took {table.place(0)} for data. ", *advice)
    return table.good_rows(faults, blank, skip)


def _are_rounded(table: SourceTable, at: int, no_id: Array) -> Array:
    """Mark those of the rows with no id whose id a spreadsheet rounded."""
    if not no_id.any() or not is_text(cells := dictionary_of(column := table.arrow.column(at))):
        return np.zeros(table.n_rows, bool)
    return per_cell(column, matches(cells, ROUNDED))


def _bad_cells(table: SourceTable, role: str, at: int, cells: Cells) -> Fault:
    name = table.names[at]
    return Fault(
        cells.bad, lambda row: (f"the {role} {table.cell(row, at)} in column {name!r} ", *cells.fault)
    )


def _rows_of(coded: Coded, name: str) -> Array:
    """Mark the rows whose id is `name`."""
    ids, positions = coded
    found = np.zeros(0) if ids.are_integers else np.flatnonzero(ids.values == name)
    return np.asarray(positions == found[0]) if len(found) else np.zeros(len(positions), bool)


def _may_start_with_header(table: SourceTable, users: Coded, items: Coded, has_numbers: bool) -> bool:
    if are_positions(first := [str(column[0]) for column in table.arrow.columns]):
        return len(first) > 2 or _starts_alone(users)
    spelled = "".join(str(ids[positions[0]]) for ids, positions in (users, items) if positions[0] >= 0)
    are_words = not any(map(str.isdigit, spelled))
    return not has_numbers and are_words and _starts_alone(users) and _starts_alone(items)


def _starts_alone(coded: Coded) -> bool:
    """Whether the first row holds an id that no other row does, as a header would."""
    positions = coded[1]
    return bool(positions[0] >= 0 and len(positions) > 2 and np.count_nonzero(positions == positions[0]) == 1)


def _report_unrated(table: SourceTable, values: Array, good: Array) -> None:
    if count := int(np.count_nonzero(blank := good & np.isnan(values))):
        if count == np.count_nonzero(good):
            raise table.error("Every rating is blank. For clicks, use ", Option("rating", False), ".")
        rows, first = f"{count:,} row{'s' * (count > 1)}", table.place(int(blank.argmax()))
        warn(f"{table.source}: left out {rows} with no rating, the first at {first}.")
