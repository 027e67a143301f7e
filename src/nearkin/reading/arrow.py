"""Any data frame as an Arrow table, and Arrow columns as NumPy.

PyArrow imports all of pandas the first time that it converts a Python value or makes a NumPy array,
so nothing here, or in the readers built on it, does either.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import Array, arrow_array, arrow_texts
from nearkin.core.errors import InputError

BLOCK = 2**17
"""Rows to convert at a time: few enough to stay in the cache."""


def table_of(frame: Any) -> Any:
    """A pandas, Polars, Arrow or DuckDB table, as Arrow. A pandas index that holds ids comes first."""
    try:
        if is_pandas(frame):
            table = _from_pandas(frame)
        else:
            table = (
                frame.collect() if hasattr(frame, "collect_schema") and hasattr(frame, "collect") else frame
            )
            table = (
                table if isinstance(table, pa.Table) else pa.RecordBatchReader.from_stream(table).read_all()
            )
    except pa.ArrowException as error:
        raise InputError(f"Cannot read this {type(frame).__name__} as a table: {error}") from error
    return pa.Table.from_arrays([plain_column(column) for column in table.columns], table.column_names)


def table_of_records(rows: Sequence[Mapping[Any, Any]]) -> Any:
    """A column for each key that any row has."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    columns = [plain_column(column_of([row.get(key) for row in rows])) for key in keys]
    return pa.Table.from_arrays(columns, list(map(spelling, keys)))


def column_of(values: Sequence[Any]) -> Any:
    """Python values as a column. Values of mixed types become their spellings."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return arrow_texts([spelling(value) for value in values])


def spelling(value: Any) -> str:
    """A cell as text: "" for a blank, and 7.0 as "7", since sheets and frames hold integers as floats."""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_number(column: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(column.type) for is_kind in kinds)


def numpy_of(column: Any, null: float = 0) -> Array:
    """A column of numbers or booleans as a new array, with `null` for each null."""
    if pa.types.is_boolean(column.type):
        return numpy_of(column.cast(pa.uint8()), null).view(bool)
    kind = "f" if pa.types.is_floating(column.type) else "u" if str(column.type)[0] == "u" else "i"
    values = np.empty(len(column), f"{kind}{column.type.byte_width}")
    start = 0
    for chunk in filter(len, getattr(column, "chunks", [column])):
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(chunk.buffers()[1], part.dtype, len(chunk), chunk.offset * part.itemsize)
        if chunk.null_count:
            part[numpy_of(chunk.is_null())] = null
        start += len(chunk)
    return values


def distinct_of(column: Any) -> tuple[Any, Array]:
    """A column's distinct values, null included, and which of them each cell holds."""
    coded = column.dictionary_encode(null_encoding="encode")
    chunks = getattr(coded, "chunks", [coded])
    if not chunks:
        return pa.nulls(0, column.type), np.zeros(0, np.int32)
    return chunks[-1].dictionary, numpy_of(pa.chunked_array([chunk.indices for chunk in chunks]))


def spellings_of(column: Any) -> Any:
    """Of a coded column, what each block's codes stand for. Any other column stays as it is."""
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array([block.dictionary for block in column.chunks], column.type.value_type)


def per_cell(column: Any, per_spelling: Array) -> Array:
    """What was worked out for `spellings_of(column)`, for each of the column's own cells."""
    if not pa.types.is_dictionary(column.type):
        return per_spelling
    cells = np.zeros(len(column), per_spelling.dtype)
    start = first = 0
    for block in column.chunks if per_spelling.any() else ():
        per_spelling[first:].take(numpy_of(block.indices), out=cells[start : start + len(block)], mode="clip")
        start, first = start + len(block), first + len(block.dictionary)
    return cells


def rows_where(table: Any, mask: Array) -> Any:
    """The rows of a table or column that `mask` marks."""
    return table if mask.all() else table.filter(arrow_array(mask.view(np.uint8)).cast(pa.bool_()))


def is_pandas(frame: Any) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _from_pandas(frame: Any) -> Any:
    names = [spelling(label[-1] if isinstance(label, tuple) else label) for label in frame.columns]
    columns = [series for _, series in frame.items()]
    index = frame.index
    if index.names != [None] or type(index).__name__ != "RangeIndex":
        levels = [at for at, name in enumerate(index.names) if name is None or str(name) not in names]
        names = [spelling(index.names[at]) for at in levels] + names
        columns = [index.get_level_values(at) for at in levels] + columns
    dense = (column.sparse.to_dense() if hasattr(column, "sparse") else column for column in columns)
    return pa.Table.from_arrays([column_of(column) for column in dense], names)


def plain_column(column: Any) -> Any:
    """Categories as their values, and text in the layout that all of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        kind = column.type.value_type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_large_list(column.type) and pa.types.is_string_view(column.type.value_type):
        return column.cast(pa.large_list(pa.large_string()))
    return column
