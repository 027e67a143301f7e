"""The layouts with many items on a line: "baskets", and "lists", where each line starts with its user."""

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import Option
from nearkin.core.ids import Ids
from nearkin.reading.arrow import ArrowColumn, distinct_of, is_list, is_text, matches, members, rows_where
from nearkin.reading.cells import is_empty
from nearkin.reading.columns import LINE_NUMBERS, Columns, Message
from nearkin.reading.id_columns import encode_column, ids_of_rows, why_no_id
from nearkin.reading.layouts.guesses import holds_times, holds_usual_events, is_numeric
from nearkin.reading.names import role_of
from nearkin.reading.options import Layout
from nearkin.reading.table import Fault, SourceTable

_ADVICE = {
    "baskets": ("If each line is a basket of items, use ", Option("layout", "baskets"), "."),
    "lists": ("If each line is a user and then their items, use ", Option("layout", "lists"), "."),
}
_WIDEST_LONG_TABLE = 4
_FEW_LINES = 20


def read_lists(table: SourceTable, layout: Layout) -> Columns:
    """Read an event from each cell that names an item. Baskets are numbered by their rows."""
    layout.refuse_all_but(("name", "skip_bad_rows"), f"the layout {layout.name!r}")
    rows, cells = _cells_by_row(table)
    is_item = np.ones(len(rows), bool)
    if layout.name == "lists":
        is_item[1:], is_item[:1] = rows[1:] == rows[:-1], False
        user_ids, positions = encode_column(rows_where(cells, ~is_item), table.is_untyped)
        users = np.full(table.n_rows, -1, np.int32)
        users[rows[~is_item]] = positions
    else:
        user_ids = Ids(np.arange(table.n_rows) + table.is_untyped)
        users = np.arange(table.n_rows, dtype=np.int32)
    is_item &= ~is_empty(cells)
    rows, cells = rows[is_item], rows_where(cells, is_item)
    item_ids, items = encode_column(cells, table.is_untyped)

    def describe(row: int) -> Message:
        return (f"an item {why_no_id(cells[int(((rows == row) & (items < 0)).argmax())].as_py())}",)

    faults = [
        Fault(users < 0, lambda _: ("the user is missing",)),
        Fault(np.bincount(rows[items < 0], minlength=table.n_rows) > 0, describe),
    ]
    kept = table.good_rows(faults, np.bincount(rows, minlength=table.n_rows) == 0, layout.skip_bad_rows)[rows]
    user_ids, users = ids_of_rows((user_ids, users), np.bincount(rows[kept], minlength=len(users)) > 0, False)
    owners, are_baskets = (user_ids, users[rows]), layout.name == "baskets"
    origins = (
        dict.fromkeys(("user", "basket"), LINE_NUMBERS) if are_baskets else {"user": "the start of each line"}
    )
    return Columns(
        owners,
        ids_of_rows((item_ids, items), kept, table.is_untyped),
        baskets=owners if are_baskets else None,
        origins=origins | {"item": "the cells"},
    ).take(kept)


def refuse_item_lists(table: SourceTable) -> None:
    """Refuse a table whose rows are lists of items. Read as a long table, it would give nonsense."""
    names, roles = table.names, {role_of(name).name for name in table.names}
    if table.has_header and "item" in roles and roles & {"user", "basket"}:
        return
    if table.has_header and is_numeric(table, len(names) - 1):  # a wide sheet with gaps at the end
        return
    filled = np.array([~is_empty(table.sample(at)) for at in range(len(names))]).T
    lengths = (filled * np.arange(1, len(names) + 1)).max(axis=1, initial=0)
    lengths[[row for row in table.overlong if row < len(lengths)]] += 1
    counts = np.bincount(lengths)[1:]
    is_uneven = np.count_nonzero(counts) > 1 and counts.max() <= 0.9 * counts.sum()
    is_varied = is_uneven and (np.count_nonzero(counts) > 2 or lengths.max() > _WIDEST_LONG_TABLE)
    has_only_words = len(names) > 2 and not any(is_numeric(table, at) for at in range(3))
    are_baskets = (is_uneven or (has_only_words and not table.has_header)) and _shares_values(table)
    if not are_baskets and not (is_varied and _is_of_one_kind(table)):
        return
    first = table.sample(0)
    # Among a few lines, no first word need come twice even if they are items.
    has_ids = len(distinct_of(first)[0]) == len(first) and (
        len(first) > _FEW_LINES or matches(first, r"\d").all()
    )
    likely, other = ("lists", "baskets") if has_ids and not are_baskets else ("baskets", "lists")
    raise table.error(
        *("The lines seem to hold several items each. ", *_ADVICE[likely], " ", *_ADVICE[other]),
        *(" For one rating on each line, use ", Option("wide", False)),
        *(", and for a sheet of users by items ", Option("wide", True), "."),
    )


def _shares_values(table: SourceTable) -> bool:
    """Whether words of the first column come again in the second, as items do in baskets."""
    if len(table.names) < 2 or is_numeric(table, 0) or not is_text(table.sample(0)):
        return False
    first, second = (set(map(str, table.sample(at).to_pylist())) - {""} for at in (0, 1))
    last = len(table.names) - 1  # people who follow people are in both columns too
    return not (first.isdisjoint(second) or holds_times(table, last) or holds_usual_events(table, last))


def _is_of_one_kind(table: SourceTable) -> bool:
    """Whether all columns but the first hold numbers, or none does."""
    return len({is_numeric(table, at) for at in range(1, min(len(table.names), 6))}) <= 1


def _cells_by_row(table: SourceTable) -> tuple[Array, ArrowColumn]:
    """All cells in reading order, with the members of lists in their place, and the row of each."""
    columns = [table.column(at) for at in range(len(table.names))]
    parts = [members(column) if is_list(column) else (np.arange(table.n_rows), column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    kinds = {cells.type for _, cells in parts}
    kind = kinds.pop() if len(kinds) == 1 else pa.large_string()
    try:
        cells = pa.chunked_array([chunk for _, part in parts for chunk in part.cast(kind).chunks], kind)
    except pa.ArrowException as error:
        raise table.error(f"Some column holds no ids: {error}") from error
    rows = np.concatenate([rows for rows, _ in parts])
    order = np.argsort(rows, kind="stable")
    return rows[order], cells.take(arrow_array(order))
