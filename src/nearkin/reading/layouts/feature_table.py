"""A table of items or users: which column has the ids, which the titles, and what type each has."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import Option
from nearkin.core.ids import Ids
from nearkin.reading.arrow import ArrowColumn, distinct_of, is_text, matches, nulled, numpy_of
from nearkin.reading.cells import is_empty
from nearkin.reading.columns import Coded
from nearkin.reading.id_columns import ids_of_rows
from nearkin.reading.layouts.guesses import has_repeats, is_numeric
from nearkin.reading.layouts.long_table import commonest_texts
from nearkin.reading.names import Column, is_id_name, is_title_name, role_of, roles_of, words_of
from nearkin.reading.table import SourceTable

_LONGEST_TITLE = 100  # on average: a longer description is a blurb


class FeatureTable(NamedTuple):
    """The parts of `Features`."""

    ids: Ids
    table: pa.Table
    """All columns but the ids, with a row for each id in their order."""
    title_column: str | None


def read_feature_table(
    table: SourceTable, id: Column | None, title: Column | None, skip_bad_rows: bool = False
) -> FeatureTable:
    """Order a table by its ids. A row may be repeated, but not contradicted. `title=False` means none."""
    names, used = table.names, table.used_columns()
    sold_at = _item_of_order_lines(table)
    if id is not None or not used:
        id_at = table.position("id" if id is None else id)
    else:
        id_at = min(used, key=lambda at: _id_rank(names, at)) if sold_at is None else sold_at
    others = [at for at in used if at != id_at and names[at]]
    title_at = _title_position(table, others, id_at == sold_at) if title is None else None
    title_at = title_at if title is None or title is False else table.position(title)

    coded = table.ids(id_at)
    fault = table.lacking_ids("id", id_at, coded[1] < 0)
    kept = table.good_rows([fault], table.blank_rows(fault.rows), skip_bad_rows)
    coded = ids_of_rows(coded, kept, table.is_untyped)
    if id_at == sold_at and title is not False:
        titles = None if title_at is None else commonest_texts(table, title_at, coded, kept)
        titles = coded[0].to_arrow().cast(pa.large_string()) if titles is None else titles
        name = "title" if title_at is None else names[title_at]
        return FeatureTable(coded[0], pa.Table.from_arrays([titles], [name]), name)
    title_at = None if title_at == id_at else title_at
    others = others if title_at is None else sorted({*others, title_at})
    if len(set(labels := [names[at] for at in others])) < len(labels):
        raise table.error(
            f"More than one column is {next(one for one in labels if labels.count(one) > 1)!r}."
        )
    columns = [table.column(at) if at == title_at else typed_column(table, at) for at in others]
    rows = _one_row_each(pa.Table.from_arrays(columns, labels), coded, kept, table)
    return FeatureTable(coded[0], rows, None if title_at is None else names[title_at])


def typed_column(table: SourceTable, at: int) -> ArrowColumn:
    """Give a file's column numbers if each cell is one or is blank. Titles and codes stay text."""
    column, name = table.column(at), table.names[at]
    if not table.is_untyped or not is_text(column):
        return column
    is_label = words_of(name)[-1:] in (["title"], ["name"]) or role_of(name) == ("item", 1)
    if not is_label and is_numeric(table, at) and not (cells := table.numbers(at)).bad.any():
        known = ~np.isnan(cells.values)
        if not matches(column, r"(?i)^\s*(0\d|\d{16}|yes|no\s*$|true|false)").any():
            is_whole = (cells.values[known] % 1 == 0).all() and np.abs(cells.values[known]).max() < 2**53
            numbers = np.where(known, cells.values, 0).astype(np.int64 if is_whole else float)
            return nulled(arrow_array(numbers), ~known)
    texts = nulled(pc.utf8_trim_whitespace(column), is_empty(column))
    return pc.utf8_split_whitespace(texts) if name.endswith(":token_seq") and not is_label else texts


def _id_rank(names: list[str], at: int) -> int:
    """A column called "id" is the likeliest to hold the ids, then one named like an id, then the first."""
    role, rank = role_of(names[at])
    if words_of(names[at]) == ["id"] or (role in ("user", "item") and rank == 0):
        return 0
    if role in ("user", "item") and rank == 1:
        return 1 if at == 0 or not names[0] else 3
    return 2 if is_id_name(names[at]) else 3


def _item_of_order_lines(table: SourceTable) -> int | None:
    """The column of items, if the table is a log of orders or ratings and not a catalogue."""
    roles = roles_of(table.names)
    items = [at for at, role in enumerate(roles) if role.name == "item" and not table.is_empty_column(at)]
    owners = [at for at, role in enumerate(roles) if role.name in ("user", "basket") and role.rank < 2]
    if not items or not owners or any(words_of(name) == ["id"] for name in table.names):
        return None
    at = min(items, key=lambda at: roles[at].rank)
    if pa.types.is_nested(table.column(at).type) or not has_repeats(table, at):
        return None
    # A table of users may name each one's favorite film.
    is_log = any(roles[owner].name == "basket" or has_repeats(table, owner) for owner in owners)
    return at if is_log else None


def _title_position(table: SourceTable, columns: list[int], is_log: bool) -> int | None:
    """Find the titles by their column's name. With no header, they may be the first text after the ids."""
    if not table.has_header:
        return columns[0] if columns[:1] == [1] and _may_be_titles(table, 1) else None
    names = table.names
    tests: list[Callable[[int], bool]] = [
        lambda at: words_of(names[at]) == ["title"],
        lambda at: words_of(names[at]) == ["name"],
        lambda at: words_of(names[at])[-1:] in (["title"], ["name"], ["label"]),
        lambda at: (
            role_of(names[at]) == ("item", 1) and words_of(names[at])[-1] not in ("isbn", "asin", "sku")
        ),
        lambda at: is_title_name(names[at]) and _is_short_text(table.sample(at)),
    ]
    fitting = [at for at in columns if not is_log or is_title_name(names[at])]
    return next((at for fits in tests for at in fitting if fits(at)), None)


def _may_be_titles(table: SourceTable, at: int) -> bool:
    """Whether a column holds text that seldom repeats, unlike F and M."""
    cells = table.sample(at)
    if not is_text(cells) or is_numeric(table, at):
        return False
    return 2 * len(distinct_of(cells)[0]) > len(cells) and numpy_of(pc.utf8_length(cells)).max() > 1


def _is_short_text(cells: ArrowColumn) -> bool:
    return is_text(cells) and numpy_of(pc.utf8_length(cells)).sum() <= _LONGEST_TITLE * len(cells)


def _one_row_each(columns: pa.Table, coded: Coded, kept: Array, table: SourceTable) -> pa.Table:
    """Take the first row of each id, and refuse a later one that differs."""
    ids, positions = coded
    rows = np.flatnonzero(kept)
    first = rows[np.unique(positions[rows], return_index=True)[1]]
    for row in rows[first[positions[rows]] != rows].tolist():
        if columns.slice(row, 1).to_pylist() != columns.slice(first[positions[row]], 1).to_pylist():
            raise table.error(
                f"The id {ids[positions[row]]!r} has two different rows. Give each id one row, ",
                *("or choose another column of ids with ", Option("id"), "."),
            )
    return columns.take(arrow_array(first)) if columns.num_columns else columns
