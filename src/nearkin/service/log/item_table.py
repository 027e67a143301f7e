"""Changing cells of the item table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.features.table import Features
from nearkin.ranking.filtering.item_columns import AVAILABLE, availability_column
from nearkin.reading.arrow import is_number, is_text, spelling

_LIST_MARK = "|"


def with_cells(info: Features | None, cells: Mapping[Any, Mapping[str, Any]]) -> Features:
    """Set some cells, given by item and then by column. New items and columns are blank elsewhere."""
    if info is None:
        info = Features.from_parts(Ids.of([]), pa.table({}))
    cells = {id: {column_for(name, info): row[name] for name in row} for id, row in cells.items()}
    ids = info.ids.union(Ids.of(cells))
    old_rows, places = info.ids.positions(ids), ids.positions(list(cells))
    columns = {}
    for name in dict.fromkeys([*info.table.column_names, *(name for row in cells.values() for name in row)]):
        is_set = np.array([name in row for row in cells.values()])
        old = info.table[name] if name in info.table.column_names else pa.nulls(len(info))
        values = [row[name] for row in cells.values() if name in row]
        try:
            both = extended(old, name, values)
        except InputError:  # as in a file, a column of mixed types is text
            texts = [value if value is None else _as_text(value) for value in (*old.to_pylist(), *values)]
            both = pa.array(texts, pa.large_string())
        rows = old_rows.copy()
        rows[places[is_set]] = len(old) + np.arange(is_set.sum())
        columns[name] = both.take(pa.array(rows, mask=rows < 0))
    title = info.title_column or ("title" if "title" in columns else None)
    return Features.from_parts(ids, pa.table(columns), title)


def column_for(name: str, info: Features | None) -> str:
    """The column that a cell goes to. "title" and "available" mean the table's own, by any name."""
    if name.casefold() == AVAILABLE:
        return availability_column(info) or AVAILABLE
    return info.title_column if name == "title" and info is not None and info.title_column else name


def extended(column: Any, name: str, values: list[Any]) -> Any:
    """A column with some values after its own. Those that do not suit its type are refused."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column):
        values = [value if value is None else _as_text(value) for value in values]
    elif column.type.num_fields:
        values = [value if value is None or isinstance(value, list) else [value] for value in values]
    try:
        added = pa.array(values)
        may_widen = all(is_number(part) and part.type != pa.bool_() for part in (column, added))
        if not may_widen and column.type != pa.null():
            added = added.cast(column.type)
        tables = [pa.table({name: part}) for part in (column, added)]
        return pa.concat_tables(tables, promote_options="permissive")[name]
    except (pa.ArrowException, OverflowError, TypeError) as error:
        held = "one type of value" if column.type == pa.null() else f"values of the type {column.type}"
        raise InputError(f"The column {name!r} holds {held}, so it cannot take {values!r:.60}.") from error


def _as_text(value: Any) -> str:
    return _LIST_MARK.join(map(spelling, value)) if isinstance(value, list) else spelling(value)
