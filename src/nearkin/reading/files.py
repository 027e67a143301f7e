"""The way in for files: from their names to columns with roles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nearkin.reading.arrow import rows_where
from nearkin.reading.columns import Columns
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.opening import FilePath, open_table
from nearkin.reading.layouts.choosing import columns_in, without_unused_columns
from nearkin.reading.layouts.feature_table import FeatureTable, read_feature_table, typed_column
from nearkin.reading.layouts.long_table import pairs_in
from nearkin.reading.names import Column, role_of
from nearkin.reading.options import Layout
from nearkin.reading.table import SourceTable

Paths = FilePath | Sequence[FilePath]


def file_columns(paths: Paths, layout: Layout, dialect: Dialect) -> Columns:
    """Read the events in some files."""
    dialect = replace(dialect, is_ragged=layout.name in ("baskets", "lists"))
    table = _opened(paths, dialect, *layout.chosen.values())
    columns = columns_in(table, layout)
    if not len(columns.items[1]):
        raise table.error("There are no ratings.")
    del table
    pa.default_memory_pool().release_unused()  # the text is gone, and merging needs its room
    return columns


def file_pairs(paths: Paths, layout: Layout, dialect: Dialect) -> pa.Table:
    """Read the `user` and the `item` of each row, in the order of the rows."""
    pairs = pairs_in(*without_unused_columns(_opened(paths, dialect, *layout.chosen.values()), layout))
    return pa.Table.from_arrays([ids.to_arrow(rows) for ids, rows in pairs], ["user", "item"])


def file_features(
    paths: Paths, id: Column | None, title: Column | None, skip_bad_rows: bool, dialect: Dialect
) -> FeatureTable:
    """Read a table of items or users."""
    table = _opened(paths, replace(dialect, of_features=True), id, title)
    return read_feature_table(table, id, title, skip_bad_rows)


def file_table(paths: Paths) -> pa.Table:
    """Read any table as it stands, with numbers as numbers, and users and items as they are spelled."""
    table = open_table(paths, Dialect())
    id_columns = [at for at, name in enumerate(table.names) if role_of(name).name in ("user", "item")]
    ids = {at: table.ids(at) for at in id_columns}
    faults = [table.lacking_ids(role_of(table.names[at]).name, at, ids[at][1] < 0) for at in ids]
    kept = table.good_rows(faults, table.blank_rows(np.ones(table.n_rows, bool)), skip=False)
    used = table.used_columns()
    columns = [
        ids[at][0].to_arrow(ids[at][1][kept]) if at in ids else rows_where(typed_column(table, at), kept)
        for at in used
    ]
    return pa.Table.from_arrays(columns, [table.names[at] for at in used])


def _opened(paths: Paths, dialect: Dialect, *chosen: Column | None) -> SourceTable:
    return open_table(paths, replace(dialect, chosen=tuple(name for name in chosen if isinstance(name, str))))
