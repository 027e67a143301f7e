"""Ratings, pairs and features from files."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import arrow_array
from nearkin.core.errors import InputError
from nearkin.data.entries import Duplicates
from nearkin.data.feedback import Kind
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features, features_of, id_position
from nearkin.reading.arrow import is_text, plain_column, rows_where
from nearkin.reading.cells import is_empty, matches
from nearkin.reading.formats.header import Dialect
from nearkin.reading.formats.opening import FilePath, open_sheet
from nearkin.reading.frames import entries_of, long_entries
from nearkin.reading.names import Column, role_of, words_of
from nearkin.reading.sheet import Sheet
from nearkin.reading.sources import Layout, several


def read(
    path: FilePath,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    time: Column | None = None,
    duplicates: Duplicates | None = None,
    weights: Mapping[str, float] | None = None,
    feedback: Kind | None = None,
    missing: float | None = None,
    wide: bool | None = None,
    ignore: Iterable[Column] = (),
    skip_bad_rows: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Ratings:
    """Ratings from delimited text, JSON, JSON Lines, Parquet or xlsx, gzipped or not; "-" is standard input.

    Everything is worked out from the content, and an error names the option to set where it cannot be.
    `user`, `item`, `rating` and `time` choose columns by name or position; `rating=False` reads clicks.
    The options up to `skip_bad_rows` are those of `Ratings`; the rest say how the file is written.
    """
    layout = Layout(user, item, rating, time, duplicates, missing, wide, several(ignore), skip_bad_rows)
    dialect = Dialect(header, delimiter, decimal, encoding, sheet, _names(user, item, rating, time))
    entries = entries_of(open_sheet(path, dialect), layout)
    pa.default_memory_pool().release_unused()  # the text is gone; sorting needs its room
    if not len(entries.users[1]):
        raise InputError(f"{path}: There are no ratings.")
    return Ratings.from_columns(entries, duplicates, weights, feedback)


def read_pairs(
    path: FilePath,
    *,
    user: Column | None = None,
    item: Column | None = None,
    skip_bad_rows: bool = False,
    **dialect: Any,
) -> Any:
    """An Arrow table of `user` and `item`, with the file's rows in their order. The options are `read`'s."""
    sheet = open_sheet(path, Dialect(**dialect, names=_names(user, item))).without(())
    entries = long_entries(sheet, Layout(user, item, False, False, skip_bad_rows=skip_bad_rows))
    return pa.Table.from_arrays(
        [ids.to_arrow(rows) for ids, rows in (entries.users, entries.items)], ["user", "item"]
    )


def read_features(
    path: FilePath,
    *,
    id: Column | None = None,
    title: Column | None = None,
    skip_bad_rows: bool = False,
    **dialect: Any,
) -> Features:
    """A table of items or users from any file that `read` takes, with its options for how that is written.

    With no header, the first column holds the ids and the second, if it is text, the titles.
    """
    sheet = open_sheet(path, Dialect(**dialect, names=_names(id, title)), of_features=True).without(())
    id_at = id_position(sheet.names, None) if id is None else sheet.position(id)
    title_at = None if title is None else sheet.position(title)
    names, columns = sheet.names, list(map(plain_column, sheet.table.columns))
    if sheet.is_untyped:
        columns = [
            column if at in (id_at, title_at) else _typed(sheet, at) for at, column in enumerate(columns)
        ]
    if title is None and not sheet.has_header and id_at == 0 and len(names) > 1 and is_text(columns[1]):
        title_at = 1
    no_id = sheet.lacking_ids("id", id_at, sheet.ids(id_at)[1])
    kept = sheet.good_rows([no_id], sheet.blank_rows(no_id[0]), skip_bad_rows)
    wanted = [at for at, name in enumerate(names) if name or at in (id_at, title_at)]
    table = rows_where(pa.Table.from_arrays(columns, names).select(wanted), kept)
    try:
        return features_of(
            table, wanted.index(id_at), None if title_at is None else wanted.index(title_at), sheet.is_untyped
        )
    except InputError as error:
        raise sheet.error(str(error)) from None


def _typed(sheet: Sheet, at: int) -> Any:
    """Numbers if every cell is one, or is blank; else text. Titles and codes such as 007 stay text."""
    column, name = sheet.column(at), sheet.names[at]
    if not is_text(column):
        return column
    is_label = words_of(name)[-1:] in (["title"], ["name"]) or role_of(name) == ("item", 1)
    if not is_label and (cells := sheet.numbers(at)).are_mostly_good and not cells.bad.any():
        known = ~np.isnan(cells.values)
        if not matches(column, r"(?i)^\s*(0\d|\d{16}|yes|no\s*$|true|false)").any():
            is_whole = (cells.values[known] % 1 == 0).all() and np.abs(cells.values[known]).max() < 2**53
            return _nulled(
                arrow_array(np.where(known, cells.values, 0).astype(np.int64 if is_whole else float)), ~known
            )
    return _nulled(pc.utf8_trim_whitespace(column), is_empty(column))


def _nulled(column: Any, mask: Any) -> Any:
    return pc.if_else(
        arrow_array(mask.view(np.uint8)).cast(pa.bool_()), pa.nulls(len(mask), column.type), column
    )


def _names(*columns: Column | None) -> tuple[str, ...]:
    return tuple(column for column in columns if isinstance(column, str))
