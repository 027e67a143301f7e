"""Results as a readable table, CSV, JSON or Parquet, one batch at a time."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import arrow_array, arrow_texts
from nearkin.core.spreadsheet_text import guarded, pinned
from nearkin.core.terminal_text import printable
from nearkin.reading.arrow import distinct_of, is_number, is_text, plain_column

Batches = Iterator[Any]
_BATCH_ROWS = 2**16
_WIDEST_PADDING = 70


def batches_of(results: Any) -> Batches:
    """A table, or a stream of batches or tables, as short tables. Even no rows give one, for the columns."""
    is_empty = True
    for part in [results] if isinstance(results, pa.Table | pa.RecordBatch) else results:
        part = pa.Table.from_arrays(list(map(plain_column, part.columns)), part.column_names)
        for start in range(0, max(len(part), is_empty), _BATCH_ROWS):
            yield part.slice(start, _BATCH_ROWS)
        is_empty = False
    if is_empty and hasattr(results, "schema"):
        yield pa.Table.from_batches([], results.schema)


def write(results: Any, stream: IO[bytes], format: str) -> None:
    """Write a table, or a stream of batches, in one of `FORMATS`."""
    FORMATS[format](batches_of(results), stream)


def _write_table(batches: Batches, stream: IO[bytes]) -> None:
    from rich.cells import cell_len

    widths: list[int] = []
    for batch in batches:
        head = [] if widths else [[printable(name) for name in batch.column_names]]
        rows = [*head, *zip(*(map(_shown, column.to_pylist()) for column in batch.columns), strict=True)]
        widths = widths or [
            min(max(map(cell_len, cells)), _WIDEST_PADDING) for cells in zip(*rows, strict=True)
        ]
        to_right = [is_number(column) for column in batch.columns]
        for row in rows:
            gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            cells = (
                gap + cell if right else cell + gap
                for cell, gap, right in zip(row, gaps, to_right, strict=True)
            )
            stream.write("  ".join(cells).rstrip().encode() + b"\n")


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return (
            "" if value != value else f"{value:.4f}" if value == 0 or abs(value) >= 1e-3 else f"{value:.2e}"
        )
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return "" if value is None else printable(str(value))


def _write_csv(batches: Batches, stream: IO[bytes], protected: Callable[[Any], Any] = guarded) -> None:
    import pyarrow.csv

    for number, batch in enumerate(batches):
        if number == 0:
            names = guarded(arrow_texts(batch.column_names)).to_pylist()
            cells = (
                name if re.fullmatch(r"[\w .@]+", name) else '"' + name.replace('"', '""') + '"'
                for name in names
            )
            stream.write(",".join(cells).encode() + b"\n")
        columns = [
            _json_values(column) if pa.types.is_nested(column.type) else column for column in batch.columns
        ]
        columns = [protected(column) if is_text(column) else column for column in columns]
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(
            pa.Table.from_arrays(columns, batch.column_names),
            text,
            pyarrow.csv.WriteOptions(include_header=False),
        )
        stream.write(text.getvalue())


def _write_spreadsheet(batches: Batches, stream: IO[bytes]) -> None:
    stream.write(codecs.BOM_UTF8)  # without it, Excel assumes a Windows encoding
    _write_csv(map(_long_integers_as_text, batches), stream, pinned)


def _long_integers_as_text(batch: Any) -> Any:
    """A spreadsheet shows 12 digits as 1.2E+11, and keeps only 15."""
    for at, column in enumerate(batch.columns):
        if pa.types.is_integer(column.type) and (pc.max(column).as_py() or 0) >= 10**11:
            batch = batch.set_column(at, batch.column_names[at], column.cast(pa.string()))
    return batch


def _write_json(batches: Batches, stream: IO[bytes]) -> None:
    opening = b"[\n"
    for batch in filter(len, batches):
        stream.write(opening + _json_objects(batch, ",\n"))
        opening = b",\n"
    stream.write(b"[]\n" if opening == b"[\n" else b"\n]\n")


def _write_json_lines(batches: Batches, stream: IO[bytes]) -> None:
    for batch in filter(len, batches):
        stream.write(_json_objects(batch, "\n") + b"\n")


def _json_objects(batch: Any, separator: str) -> bytes:
    keys = arrow_texts(
        f"{', ' if at else '{'}{json.dumps(name)}: " for at, name in enumerate(batch.column_names)
    )
    pieces = chain.from_iterable(zip(keys, map(_json_values, batch.columns), strict=True))
    objects = pc.binary_join_element_wise(*pieces, *arrow_texts(["}", ""])).combine_chunks()
    whole = pa.LargeListArray.from_arrays(arrow_array(np.array([0, len(objects)], np.int64)), objects)
    return bytes(pc.binary_join(whole, arrow_texts([separator])[0])[0].as_buffer())


def _json_values(column: Any) -> Any:
    if is_number(column):
        spelled = pc.replace_substring_regex(column.cast(pa.large_string()), "^-?(nan|inf)$", "null")
        return pc.coalesce(spelled, arrow_texts(["null"])[0])
    if not is_text(column):
        return _dumped(column.to_pylist())
    distinct, codes = distinct_of(column)
    return _dumped(distinct.to_pylist()).take(arrow_array(codes))


def _dumped(values: Iterable[Any]) -> Any:
    return pa.chunked_array(
        [arrow_texts(map(json.JSONEncoder(ensure_ascii=False, default=str).encode, values))]
    )


def _write_parquet(batches: Batches, stream: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    first = next(batches, pa.Table.from_arrays([], []))
    # Dictionaries of numbers and statistics of every column would double the time of writing.
    texts = [name for name, column in zip(first.column_names, first.columns, strict=True) if is_text(column)]
    with pq.ParquetWriter(
        stream, first.schema, use_dictionary=texts, write_statistics=first.column_names[:1]
    ) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


FORMATS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    "table": _write_table,
    "csv": _write_csv,
    "spreadsheet": _write_spreadsheet,
    "json": _write_json,
    "jsonl": _write_json_lines,
    "parquet": _write_parquet,
}
