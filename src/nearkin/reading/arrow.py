"""Helpers on Arrow columns: making them from frames and values, simplifying their types, and reading them.

PyArrow imports all of pandas the first time that it converts a Python value or makes a NumPy array.
A short command cannot afford that, so only `column_of` and `table_of` do either.
"""

import sys
import uuid
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array, arrow_texts
from nearkin.core.errors import InputError

ArrowColumn: TypeAlias = Any
"""An Arrow array, chunked or not."""

BLOCK = 2**17
"""Rows to convert at a time: few enough to stay in the cache."""


def table_of(frame: Any) -> pa.Table:
    """Convert a frame to Arrow. A pandas index that may hold ids becomes the first column."""
    try:
        if is_pandas(frame):
            table = _from_pandas(frame)
        else:
            is_lazy = hasattr(frame, "collect_schema") and hasattr(frame, "collect")
            table = frame.collect() if is_lazy else frame
            if not isinstance(table, pa.Table):
                table = pa.RecordBatchReader.from_stream(table).read_all()
        return pa.Table.from_arrays([plain_column(column) for column in table.columns], table.column_names)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read this {type(frame).__name__} as a table: {error}") from error


def column_of(values: Sequence[Any]) -> ArrowColumn:
    """Make a column of Python values. Values of mixed types become their spellings."""
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return arrow_texts(map(spelling, values))
    # Arrow gives times one type: it cuts a moment to its day, and takes a number for microseconds.
    are_objects = str(getattr(values, "dtype", "object")) == "object"
    if pa.types.is_temporal(column.type) and are_objects and len(set(map(type, values)) - {type(None)}) > 1:
        return arrow_texts(map(spelling, values))
    return column


def spelling(value: object) -> str:
    """A cell as text: "" for a blank, and 7.0 as "7", since sheets and frames hold integers as floats."""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def plain_column(column: ArrowColumn) -> ArrowColumn:
    """Give a column a type that all of Arrow's functions take: no categories, views or extensions."""
    if is_text(column) or is_number(column):
        return column
    if isinstance(column.type, pa.UuidType):
        return arrow_texts(spelling(cell and uuid.UUID(str(cell))) for cell in column.to_pylist())
    for keeps_codes in (True, False):  # Arrow cannot decode categories that are views in one step
        if (kind := plain_type(column.type, keeps_codes)) != column.type:
            column = column.cast(kind)
    return column


def plain_type(kind: pa.DataType, keeps_codes: bool = False) -> pa.DataType:
    """The type that `plain_column` gives."""
    if pa.types.is_dictionary(kind):
        values = plain_type(kind.value_type)
        return pa.dictionary(kind.index_type, values) if keeps_codes else values
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type, keeps_codes)) for field in kind])
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        members = plain_type(kind.value_type, keeps_codes)
        return kind if members == kind.value_type else pa.large_list(members)
    return kind


def is_pandas(frame: object) -> bool:
    """Whether this is a pandas frame. Asking does not import pandas."""
    return isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_text(column: ArrowColumn) -> bool:
    """Whether a column holds text."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_number(column: ArrowColumn) -> bool:
    """Whether a column holds numbers or booleans."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(column.type) for is_kind in kinds)


def is_list(column: ArrowColumn) -> bool:
    """Whether each cell of a column is a list."""
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def numpy_of(column: ArrowColumn, null: float = 0) -> Array:
    """Copy a column of numbers or booleans to an array, with `null` for each null."""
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


def matches(texts: ArrowColumn, pattern: str) -> Array:
    """Mark the texts in which a regular expression is found."""
    return numpy_of(pc.match_substring_regex(texts, pattern))


def members(lists: ArrowColumn) -> tuple[Array, ArrowColumn]:
    """Flatten a column of lists. Gives the row of each member, and the members."""
    sizes = numpy_of(pc.list_value_length(lists))
    return np.repeat(np.arange(len(sizes)), sizes), pc.list_flatten(lists)


def distinct_of(column: ArrowColumn) -> tuple[ArrowColumn, Array]:
    """Find a column's distinct values, null included, and which of them each cell holds."""
    coded = column.dictionary_encode(null_encoding="encode")
    chunks = getattr(coded, "chunks", [coded])
    if not chunks:
        return pa.nulls(0, column.type), np.zeros(0, np.int32)
    return chunks[-1].dictionary, numpy_of(pa.chunked_array([chunk.indices for chunk in chunks]))


def dictionary_of(column: ArrowColumn) -> ArrowColumn:
    """The values that a dictionary-coded column's codes stand for. Any other column stays as it is."""
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array([block.dictionary for block in column.chunks], column.type.value_type)


def per_cell(column: ArrowColumn, per_value: Array) -> Array:
    """Spread what was worked out for `dictionary_of(column)` over the column's own cells."""
    if not pa.types.is_dictionary(column.type):
        return per_value
    cells = np.zeros(len(column), per_value.dtype)
    start = first = 0
    for block in column.chunks if per_value.any() else ():
        per_value[first:].take(numpy_of(block.indices), out=cells[start : start + len(block)], mode="clip")
        start, first = start + len(block), first + len(block.dictionary)
    return cells


def rows_where(table: Any, mask: Array) -> Any:
    """Keep the rows of a table or column that `mask` marks."""
    return table if mask.all() else table.filter(_arrow_mask(mask))


def nulled(column: ArrowColumn, mask: Array) -> ArrowColumn:
    """Put null in the cells that `mask` marks."""
    return pc.if_else(_arrow_mask(mask), pa.nulls(1, column.type)[0], column) if mask.any() else column


def cast_or_none(column: ArrowColumn, kind: pa.DataType) -> ArrowColumn | None:
    """Convert a column to another type, or give None unless every cell is spelled as Arrow expects."""
    try:
        column.slice(0, 100).cast(kind)  # failing is slow, so fail early
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _from_pandas(frame: Any) -> pa.Table:
    names = [spelling(label[-1] if isinstance(label, tuple) else label) for label in frame.columns]
    columns = [series for _, series in frame.items()]
    index = frame.index
    if index.names != [None] or type(index).__name__ != "RangeIndex":
        levels = [at for at, name in enumerate(index.names) if name is None or str(name) not in names]
        names = [spelling(index.names[at]) for at in levels] + names
        columns = [index.get_level_values(at) for at in levels] + columns
    dense = (column.sparse.to_dense() if hasattr(column, "sparse") else column for column in columns)
    return pa.Table.from_arrays([column_of(column) for column in dense], names)


def _arrow_mask(mask: Array) -> ArrowColumn:
    return arrow_array(mask.view(np.uint8)).cast(pa.bool_())
