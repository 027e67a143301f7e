"""A pandas, Polars, Arrow or DuckDB table, or a list of dicts, as one Arrow table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import arrow_array, offsets_of
from nearkin.core.errors import InputError
from nearkin.reading.arrow import column_of, is_pandas, plain_column, spelling, table_of
from nearkin.reading.table import Axes, SourceTable


def frame_table(frame: Any) -> SourceTable:
    """Convert a frame, and keep what a pandas frame's index and column labels tell."""
    arrow = table_of(frame)
    if not is_pandas(frame):
        return SourceTable(arrow)
    labels = frame.columns
    label_name = str(labels.names[-1]) if any(labels.names) else None
    has_text_labels = labels.get_level_values(-1).inferred_type == "string"
    return SourceTable(arrow, axes=Axes(arrow.num_columns > len(labels), label_name, has_text_labels))


def table_of_columns(columns: Mapping[Any, Sequence[Any]]) -> pa.Table:
    """Convert {name: values} to Arrow."""
    if len(set(map(len, columns.values()))) > 1:
        raise InputError(f"The columns {list(columns)!r:.80} have unequal lengths.")
    arrays = [plain_column(column_of(values)) for values in columns.values()]
    return pa.Table.from_arrays(arrays, list(map(spelling, columns)))


def table_of_records(rows: Sequence[Mapping[Any, Any]]) -> pa.Table:
    """Convert a list of dicts to Arrow, with a column for each key that any of them has."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return table_of_columns({key: [row.get(key) for row in rows] for key in keys})


def table_of_lists(rows: Sequence[Any]) -> pa.Table:
    """Convert rows of any length to an Arrow table with one column of lists."""
    for place, row in enumerate(rows):
        if isinstance(row, str | bytes) or not isinstance(row, Collection):
            raise InputError(f"Row {place} is {row!r:.60}, and not a list of items.")
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    cells = plain_column(column_of([cell for row in rows for cell in row]))
    return pa.Table.from_arrays([pa.LargeListArray.from_arrays(arrow_array(offsets), cells)], ["items"])
