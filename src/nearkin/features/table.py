"""`Features`: what is known about each item or user, such as its title, genres or age."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError
from nearkin.core.ids import Id, Ids
from nearkin.reading.arrow import column_of, rows_where, table_of, table_of_records
from nearkin.reading.id_columns import encode_column
from nearkin.reading.names import Column, is_id_name, position_of, role_of, words_of
from nearkin.reading.sources import is_frame


class Features:
    """An immutable table with one row for each item, or for each user.

    `source` is a data frame, an Arrow table, a list of dicts or {id: {column: value}}. `id` and `title`
    choose the columns of ids and of titles, where their names do not give them away.
    """

    ids: Ids
    table: Any
    """An Arrow table of all columns but the id, with its rows in the order of `ids`."""
    title_column: str | None

    def __init__(self, source: Any, id: Column | None = None, title: Column | None = None) -> None:
        if isinstance(source, Features):
            self.__dict__.update(source.__dict__)
            return
        table = _table(source)
        at = 0 if isinstance(source, Mapping) else id_position(table.column_names, id)
        self.__dict__.update(features_of(table, at, title).__dict__)

    @classmethod
    def from_parts(cls, ids: Ids, table: Any, title_column: str | None = None) -> "Features":
        features = cls.__new__(cls)
        features.__dict__.update(ids=ids, table=table, title_column=title_column)
        return features

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Features cannot be changed; make new ones.")

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Features: {len(self):,} rows of {', '.join(self.table.column_names)}>"

    def subset(self, kept: Array) -> "Features":
        """The rows that a mask marks."""
        return self.from_parts(self.ids.subset(kept), rows_where(self.table, kept), self.title_column)

    def titles(self, ids: Iterable[Id]) -> list[str | None]:
        """The title of each id, or None where there is none."""
        titles: list[str | None] = self.title_array(self.ids.positions(ids)).to_pylist()
        return titles

    def title_array(self, positions: Any) -> Any:
        """The titles at some positions of `ids` as Arrow text, with null for -1."""
        if self.title_column is None:
            return pa.nulls(len(positions), pa.large_string())
        known = pa.py_buffer(np.packbits(positions >= 0, bitorder="little"))
        rows = pa.Array.from_buffers(
            pa.int64(), len(positions), [known, pa.py_buffer(positions.astype("i8"))]
        )
        return self.table[self.title_column].take(rows).cast(pa.large_string()).combine_chunks()


def id_position(names: Sequence[str], id: Column | None) -> int:
    """The chosen column; else one called "id"; else the first named like an id; else the first."""
    if id is not None or not names:
        return position_of("id" if id is None else id, names)

    def rank(at: int) -> int:
        role, tier = role_of(names[at])
        if words_of(names[at]) == ["id"] or (role in ("user", "item") and tier == 0):
            return 0
        if role in ("user", "item") and tier == 1:
            return 1 if at == 0 or not names[0] else 3
        return 2 if is_id_name(names[at]) else 3

    return min(range(len(names)), key=rank)


def features_of(table: Any, id_at: int, title: Column | None, from_file: bool = False) -> Features:
    """Order a table by the ids in one of its columns. A row may be repeated, but not contradicted."""
    ids, positions = encode_column(table.column(id_at), from_file)
    if (positions < 0).any():
        raise InputError(f"Row {positions.argmin() + 1} has no id in column {table.column_names[id_at]!r}.")
    chosen = None if title is None else table.column_names[position_of(title, table.column_names)]
    kept = [at for at, name in enumerate(table.column_names) if at != id_at and (name or name == chosen)]
    table = table.select(kept)
    first = np.unique(positions, return_index=True)[1]
    for row in np.flatnonzero(first[positions] != np.arange(len(positions))).tolist():
        if table.slice(row, 1).to_pylist() != table.slice(first[positions[row]], 1).to_pylist():
            raise InputError(
                f"The id {ids[positions[row]]!r} has two different rows. Give each id one row, "
                "or choose another column of ids with id= (--info-id-column)."
            )
    names = table.column_names
    if len(set(names)) < len(names):
        raise InputError(
            f"More than one column is {next(name for name in names if names.count(name) > 1)!r}."
        )
    title_column = _title_column(names) if chosen is None else chosen if chosen in names else None
    return Features.from_parts(ids, table.take(arrow_array(first)) if names else table, title_column)


def _title_column(names: Sequence[str]) -> str | None:
    for fits in (
        lambda name: words_of(name) == ["title"],
        lambda name: words_of(name) == ["name"],
        lambda name: words_of(name)[-1:] in (["title"], ["name"], ["label"]),
        lambda name: role_of(name) == ("item", 1) and words_of(name)[0] not in ("isbn", "asin", "sku"),
    ):
        if found := list(filter(fits, names)):
            return found[0]
    return None


def _table(source: Any) -> Any:
    if is_frame(source):
        return table_of(source)
    keyed = isinstance(source, Mapping)
    held = source.values() if keyed else source
    rows = list(held) if isinstance(held, Iterable) else [held]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            "Features takes a data frame, a list of dicts or {id: {column: value}}. "
            "For a file, use nearkin.read_features."
        )
    table = table_of_records(rows)
    if not keyed:
        return table
    return pa.Table.from_arrays([column_of(list(source)), *table.columns], ["", *table.column_names])
