"""`Features`: what is known about each item or user, such as its title, genres or age."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Id, Ids
from nearkin.reading.arrow import column_of, nulled, plain_column, rows_where, table_of
from nearkin.reading.frames import table_of_records
from nearkin.reading.layouts.feature_table import read_feature_table
from nearkin.reading.names import Column
from nearkin.reading.sources import Frame, is_frame
from nearkin.reading.table import SourceTable

FeaturesSource: TypeAlias = (
    "Features | Frame | Iterable[Mapping[str, object]] | Mapping[Id, Mapping[str, object]]"
)
"""What `Features` takes."""
FeaturesLike: TypeAlias = "FeaturesSource | str | os.PathLike[str]"
"""A table of items or users, or the name of its file."""


class Features:
    """An immutable table with one row for each item, or for each user.

    Parameters
    ----------
    source
        A data frame, an Arrow table, a list of dicts or ``{id: {column: value}}``.
    id : str or int, optional
        The column of ids, by name or position. By default the one named like an id, or else the first.
    title : str or int, optional
        The column of titles, where its name does not tell. False means "there is none".

    Examples
    --------
    >>> films = nk.Features([{"id": 1, "title": "Heat", "year": 1995}])
    >>> films.titles([1, 2])
    ['Heat', None]
    """

    ids: Ids
    table: pa.Table
    """All columns but the id, with the rows in the order of `ids`."""
    title_column: str | None

    def __init__(self, source: FeaturesSource, id: Column | None = None, title: Column | None = None) -> None:
        if id is not None and isinstance(source, Features | Mapping):
            raise InputError(
                Option("id"), f" does not apply to a {type(source).__name__}, which has its ids."
            )
        if isinstance(source, Features):
            if title is None:
                vars(self).update(vars(source))
                return
            columns, names = [source.ids.to_arrow(), *source.table.columns], ["", *source.table.column_names]
            table, id = pa.Table.from_arrays(columns, names), 0
        else:
            table, id = _table(source), 0 if isinstance(source, Mapping) else id
        vars(self).update(read_feature_table(SourceTable(table), id, title)._asdict())

    @classmethod
    def from_parts(cls, ids: Ids, table: pa.Table, title_column: str | None = None) -> "Features":
        """Wrap a table that is already in order, without a check or a copy.

        Parameters
        ----------
        ids : Ids
            The id of each row.
        table : pyarrow.Table
            The other columns.
        title_column : str, optional
            The name of the column of titles.

        Returns
        -------
        Features
        """
        features = cls.__new__(cls)
        vars(features).update(ids=ids, table=table, title_column=title_column)
        return features

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Features cannot be changed; make new ones.")

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Features: {len(self):,} rows of {', '.join(self.table.column_names)}>"

    def subset(self, kept: Array) -> "Features":
        """Keep some of the rows.

        Parameters
        ----------
        kept : ndarray of bool
            Marks the rows to keep, in the order of `ids`.

        Returns
        -------
        Features
        """
        return self.from_parts(self.ids.subset(kept), rows_where(self.table, kept), self.title_column)

    def titles(self, ids: Iterable[Id]) -> list[str | None]:
        """Look up titles.

        Parameters
        ----------
        ids : iterable
            Any ids, known or not.

        Returns
        -------
        list
            The title of each id, or None where there is none.
        """
        return list(self.title_array(self.ids.positions(ids)).to_pylist())

    def title_array(self, positions: Array) -> pa.Array:
        """Look up many titles at once.

        Parameters
        ----------
        positions : ndarray of int
            Positions in `ids`, or -1.

        Returns
        -------
        pyarrow.Array
            The title at each position as text, or null where there is none.
        """
        if self.title_column is None:
            return pa.nulls(len(positions), pa.large_string())
        rows = nulled(arrow_array(positions), positions < 0)
        return self.table[self.title_column].take(rows).cast(pa.large_string()).combine_chunks()


def _table(source: object) -> pa.Table:
    if is_frame(source):
        return table_of(source)
    held = source.values() if isinstance(source, Mapping) else source
    rows: list[Any] = list(held) if isinstance(held, Iterable) else [held]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            "Features takes a data frame, a list of dicts or {id: {column: value}}. "
            "For a file, use nearkin.read_features."
        )
    table = table_of_records(rows)
    if not isinstance(source, Mapping):
        return table
    return pa.Table.from_arrays(
        [plain_column(column_of(list(source))), *table.columns], ["", *table.column_names]
    )
