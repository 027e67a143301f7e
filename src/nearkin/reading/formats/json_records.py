"""The JSON that comes in millions of rows, flat records, parsed by Arrow and not row by row.

The first records suggest a type for each key. If any later record disagrees, Arrow refuses, and the
general reader takes over, so the result never depends on those first records.
"""

import json
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import arrow_texts
from nearkin.reading.names import is_fact_name, is_id_name, role_of

_HEAD_BYTES = 2**16
_BLOCK_BYTES = 2**23
_LARGEST_BLOCK = 2**31 - 2**10
_BETWEEN = re.compile(r"[\s,\[]*")
is_array = re.compile(rb"\s*\[").match


def flat_records(data: bytes) -> pa.Table | None:
    """Parse a list of records, or JSON Lines, into a table of text. None if it is not that simple."""
    import pyarrow.json

    types = _types(_first_records(data))
    if not types or None in types.values() or (is_array(data) and len(data) > _LARGEST_BLOCK):
        return None
    schema, block_size = pa.schema(types), _BLOCK_BYTES
    if is_wrapped := bool(is_array(data)):  # Arrow reads only objects
        data = b'{"rows":%b}' % data
        schema, block_size = pa.schema({"rows": pa.list_(pa.struct(types))}), len(data) + 1
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(block_size=block_size),
            pyarrow.json.ParseOptions(schema, is_wrapped, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    columns = pc.list_flatten(table["rows"]).flatten() if is_wrapped else table.columns
    blank = arrow_texts([""])[0]
    texts = [pc.coalesce(column.cast(pa.large_string()), blank) for column in columns]
    return pa.Table.from_arrays(texts, arrow_texts(types).to_pylist())


def _first_records(data: bytes) -> list[Any]:
    text, records, end = data[:_HEAD_BYTES].decode(errors="ignore"), [], 0
    decode = json.JSONDecoder().raw_decode
    with suppress(ValueError):  # the text ends somewhere
        while gap := _BETWEEN.match(text, end):
            record, end = decode(text, gap.end())
            records.append(record)
    are_records = all(isinstance(record, dict) for record in records)
    return records if are_records and not re.match(r"\s*\[\s*\[", text) else []


def _types(records: list[dict[str, Any]]) -> dict[str, Any]:
    kinds: dict[str, set[type]] = {}
    for record in records:
        for name, value in record.items():
            kinds.setdefault(name, set()).add(type(value))
    return {name: _type(name, held - {type(None)}) for name, held in kinds.items()}


def _type(name: str, kinds: set[type]) -> Any:
    """Choose a key's type. A float would not keep an id's spelling, so only amounts get one."""
    role = role_of(name).name
    if not name.isprintable():
        return None
    if kinds <= {str}:
        return pa.large_string()
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int} and role != "rating":
        return pa.int64()
    is_amount = role in ("rating", "time") or (is_fact_name(name) and not is_id_name(name))
    return pa.float64() if kinds <= {int, float} and is_amount else None
