"""`Partitions`: ratings in Parquet files, for the workers of a cluster to read a piece at a time."""

import os
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.core.errors import InputError
from nearkin.data.entries import Duplicates
from nearkin.data.feedback import Kind
from nearkin.data.ratings import Ratings
from nearkin.reading.columns import Columns
from nearkin.reading.names import Column, role_of
from nearkin.reading.options import ROLES, Layout

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.reading.table import SourceTable

Piece = Callable[[], tuple[Columns, int]]
"""Reads a few row groups. It gives their events, and counts the rows that held no rating."""


@dataclass(frozen=True)
class Partitions:
    """A Parquet file, or a folder of them, with a rating or an event in each row.

    With a `client` the workers read it, at the same path. Without one it is read here, as by `read`.

    Parameters
    ----------
    path : str or path
        The file or the folder.
    user, item, rating, time, basket, event, duplicates, weights, feedback : optional
        As in `read`.
    is_transposed : bool
        Whether the items are the rows to compare. `T` sets it.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    basket: Column | None = None
    event: Column | None = None
    duplicates: Duplicates | None = None
    weights: Mapping[str, float] | None = None
    feedback: Kind | None = None
    is_transposed: bool = False

    @property
    def T(self) -> "Partitions":
        """The same files with items as the rows."""
        return replace(self, is_transposed=not self.is_transposed)

    def read(self) -> Ratings:
        """Read all the files in this process.

        Returns
        -------
        Ratings
        """
        from nearkin.data.files import read

        ratings = read(
            self.path,
            **_roles(self),
            duplicates=self.duplicates,
            weights=self.weights,
            feedback=self.feedback,
            layout="long",
        )
        return ratings.T if self.is_transposed else ratings


def pieces_of(source: Partitions, most_rows: int) -> tuple[list[Piece], dict[str, str]]:
    """Cut the files into pieces, in the order in which `read` meets them. Also name each role's column."""
    import pyarrow as pa

    from nearkin.reading.formats.parquet import parquet_parts
    from nearkin.reading.layouts.roles import find_roles
    from nearkin.reading.table import SAMPLE_ROWS

    try:
        files = parquet_parts(source.path)
        groups = [group for file in files.get_fragments() for group in file.split_by_row_group()]
        sizes = [group.row_groups[0].num_rows for group in groups]
        start = _table(files.head(SAMPLE_ROWS, batch_readahead=0, fragment_readahead=0), str(source.path))
    except (pa.ArrowException, OSError) as error:
        cause = (
            "there is no such file" if isinstance(error, FileNotFoundError) else " ".join(str(error).split())
        )
        raise InputError(f"{source.path}: cannot read it as Parquet: {cause}.") from error
    if not sum(sizes):
        raise InputError(f"{source.path}: There are no ratings.")

    # The columns are chosen once, so that no piece reads them in a way of its own.
    found = {role: start.names[at] for role, at in find_roles(start, Layout(**_roles(source))).items()}
    chosen: dict[str, Any] = {role: found.get(role, False) for role in ROLES}
    names = [name for name in chosen.values() if name is not False]
    if "time" in found:
        names += [
            name for name in start.names if role_of(name).name == "time"
        ]  # a date and a clock may be two
        if source.time is None:  # times that nobody asked for may be unreadable
            chosen["time"] = None
    # With a value for `missing`, a small piece that happens to be complete is not taken for a melted sheet.
    layout = Layout(**chosen, missing=np.nan if "rating" in found else None)
    runs: dict[tuple[str, int], list[Any]] = {}
    for group, size, end in zip(groups, sizes, np.cumsum(sizes), strict=True):
        if size:
            runs.setdefault((group.path, end // most_rows), []).append(group)
    return [
        partial(_read, run, files.schema, list(dict.fromkeys(names)), layout) for run in runs.values()
    ], found


def _roles(source: Partitions) -> dict[str, Any]:
    return {role: getattr(source, role) for role in ROLES}


def _table(arrow: "pa.Table", name: str, first_group: int = 0) -> "SourceTable":
    from nearkin.reading.arrow import table_of
    from nearkin.reading.table import SourceTable

    start = f" from row group {first_group}" if first_group else ""
    return SourceTable(table_of(arrow), name, lambda row: f"row {row + 1}{start}")


def _read(groups: list[Any], schema: "pa.Schema", names: list[str], layout: Layout) -> tuple[Columns, int]:
    import pyarrow as pa

    from nearkin.reading.layouts.long_table import read_long

    arrow = pa.concat_tables(group.to_table(schema, names, use_threads=False) for group in groups)
    table, n_rows = _table(arrow, groups[0].path, groups[0].row_groups[0].id), len(arrow)
    if layout.rating and not layout.event and table.is_empty_column(table.position(layout.rating)):
        # That would be an error of a whole file, but this is only a piece.
        unrated = read_long(table, replace(layout, rating=False, missing=None))
        columns = unrated._replace(values=np.full(len(unrated.items[1]), np.nan)).rated(None)
    else:
        columns = read_long(table, layout)
    del arrow, table
    pa.default_memory_pool().release_unused()
    return columns, n_rows - len(columns.items[1])
