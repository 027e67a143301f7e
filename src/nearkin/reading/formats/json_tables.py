"""JSON and JSON Lines as a table of text. Numbers are kept as spelled, like those of a CSV file."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from nearkin.core.arrays import arrow_texts
from nearkin.core.errors import InputError
from nearkin.reading.formats.content import File
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.grid import check_cells, grid_table
from nearkin.reading.formats.header import names_columns
from nearkin.reading.formats.json_records import flat_records, is_array
from nearkin.reading.names import is_id_name, listed
from nearkin.reading.table import SourceTable

DEEPEST = 32
_NOT_A_TABLE = "JSON must hold a list of records or of rows, or an object with a key for each id."
_starts_as_json = re.compile(rb'\s*+((```|//).*\n\s*+){0,9}(\{\s*["}/]|\[\s*([][{"/]|\d+\s*,))').match


def is_json(file: File) -> bool:
    """Whether a text starts as JSON does, perhaps below comments, which are then an error."""
    return bool(_starts_as_json(file.data))


def json_table(file: File, dialect: Dialect) -> SourceTable:
    """Read JSON or JSON Lines, in any of the shapes that tables are saved in."""
    data, source, of_features = file.data[:], file.name, dialect.of_features
    try:
        if not of_features and (table := flat_records(data)) is not None:
            return _named(table, dialect, source, partial(_place, data))
        found = list(_values(data.decode()))
        values, lines = [value for value, _ in found], [line for _, line in found]
        if of_features and len(values) == 1 and _is_record(values[0]) and not any(map(is_id_name, values[0])):
            values = [[{"id": id, "title": title} for id, title in values[0].items()]]
        if len(values) == 1 and not _is_record(values[0]):
            return _document(values[0], dialect, source)
        return _records(values, dialect, source, lambda row: f"line {lines[row]}")
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}: bad JSON at column {error.colno}: {error.msg}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{source}: the JSON is nested over {DEEPEST} deep.") from error
    except KeyError as error:
        raise InputError(f"{source}: one JSON object has the key {error} twice.") from error


def _place(data: bytes, row: int) -> str:
    if is_array(data):
        return f"record {row + 1}"
    return f"line {next(islice(_values(data.decode()), row, None))[1]}"


def _values(text: str) -> Iterator[tuple[Any, int]]:
    """Parse each value of a text that holds one or many. Gives it with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=str)
    skip_space = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    line, start, end = 1, 0, 0
    while (following := skip_space(text, end).end()) < len(text):
        line, start = line + text.count("\n", start, following), following
        value, end = decoder.raw_decode(text, start)
        yield value, line


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(merged := dict(pairs)) < len(pairs):
        raise KeyError(next(key for key, _ in pairs if merged.pop(key, merged) is merged))
    return merged


def _is_record(value: Any) -> bool:
    """Whether this is one line of JSON Lines, as against a whole table."""
    if not isinstance(value, dict):
        return False
    plain = [name for name, part in value.items() if not isinstance(part, dict | list)]
    return len(plain) == len(value) or names_columns(plain, Dialect())


def _document(value: Any, dialect: Dialect, source: str) -> SourceTable:
    """Read a table that is one JSON value."""
    of_features = dialect.of_features
    if isinstance(value, list):
        return _records(value, dialect, source, lambda row: f"record {row + 1}")
    if not isinstance(value, dict):
        raise InputError(f"{source}: {_NOT_A_TABLE}")
    parts = list(value.values())
    if {"columns", "data"} <= value.keys() and all(
        isinstance(value[key], list) for key in ("columns", "data")
    ):
        return _records([value["columns"], *value["data"]], dialect, source, "record {}".format)
    tables = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(tables) == 1 and (of_features or names_columns(list(_flat(tables[0][0])), dialect)):
        return _document(tables[0], dialect, source)  # records beside notes on them
    if names_columns(list(value), dialect) and {type(part) for part in parts} in ({list}, {dict}):
        return _by_column(value, dialect, source)
    keys_at = list(value)
    if all(isinstance(part, dict) for part in parts) and (
        of_features or names_columns(list(parts[0]), dialect)
    ):
        records = [{"id": key} | part for key, part in value.items()]
        return _records(records, dialect, source, lambda row: f"key {keys_at[row]!r}")
    return _by_user(value, dialect, source)


def _by_column(columns: dict[str, Any], dialect: Dialect, source: str) -> SourceTable:
    """Read {name: [value, ...]}, or {name: {row: value}} as pandas writes it."""
    parts = list(columns.values())
    if isinstance(parts[0], dict):
        keys = dict.fromkeys(chain.from_iterable(parts))
        parts = [list(map(part.get, keys)) for part in parts]
    if len(set(map(len, parts))) > 1:
        raise InputError(f"{source}: the columns {listed(list(columns))} have unequal lengths.")
    return _table(list(columns), parts, dialect, source, lambda row: f"record {row + 1}")


def _by_user(users: dict[str, Any], dialect: Dialect, source: str) -> SourceTable:
    """Read {user: {item: rating}}, {user: [item, ...]} or {user: [record, ...]}."""
    if all(isinstance(held, dict) for held in users.values()):
        who = list(chain.from_iterable(repeat(user, len(held)) for user, held in users.items()))
        items = list(chain.from_iterable(users.values()))
        ratings = list(chain.from_iterable(map(dict.values, users.values())))
        names, columns = ["user", "item", "rating"], [who, items, ratings]
        return _table(names, columns, dialect, source, lambda row: f"user {who[row]!r}, item {items[row]!r}")
    records: list[dict[str, Any]] = []
    for user, held in users.items():
        if isinstance(held, dict):
            records += (
                {"user": user, "item": item, "rating": _text(rating)} for item, rating in held.items()
            )
        elif isinstance(held, list) and not any(isinstance(item, list) for item in held):
            records += (
                {"user": user} | (item if isinstance(item, dict) else {"item": item}) for item in held
            )
        elif held is not None:
            raise InputError(
                f"{source}: user {user!r} has {held!r:.40}, not an object of ratings or a list of items."
            )
    return _records(
        records,
        dialect,
        source,
        lambda row: f"user {records[row]['user']!r}, item {records[row].get('item')!r}",
    )


def _records(
    records: Sequence[Any], dialect: Dialect, source: str, place: Callable[[int], str]
) -> SourceTable:
    if records and all(isinstance(record, list) for record in records):
        return grid_table(records, _texts, dialect, source, place)
    if (
        odd := next((at for at, record in enumerate(records) if not isinstance(record, dict)), None)
    ) is not None:
        raise InputError(f"{source}, {place(odd)}: {_NOT_A_TABLE}")
    rows = [_flat(record) for record in records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_cells(len(rows) * len(names) // 10, source)
    return _table(names, ([row.get(name) for row in rows] for name in names), dialect, source, place)


def _table(
    names: list[str], columns: Iterable[list[Any]], dialect: Dialect, source: str, place: Callable[[int], str]
) -> SourceTable:
    table = pa.Table.from_arrays(list(map(_column, columns)), arrow_texts(names).to_pylist())
    return _named(table, dialect, source, place)


def _named(table: pa.Table, dialect: Dialect, source: str, place: Callable[[int], str]) -> SourceTable:
    dialect.refuse_all_but(("decimal", "encoding"), f"{source}, whose keys name the columns")
    return SourceTable(table, source, place, True, True, dialect.decimal)


def _flat(record: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    """Write {"user": {"id": 1}} as {"user.id": 1}."""
    if dict not in map(type, record.values()):
        return record
    if depth >= DEEPEST:
        raise RecursionError
    flat: dict[str, Any] = {}
    for name, value in record.items():
        inner = _flat(value, depth + 1) if isinstance(value, dict) else None
        flat |= {name: value} if inner is None else {f"{name}.{key}": part for key, part in inner.items()}
    return flat


def _column(values: list[Any]) -> Any:
    if list in (kinds := set(map(type, values))) and kinds <= {list, type(None)}:
        return pa.array([held and list(map(_text, held)) for held in values], pa.list_(pa.string()))
    return _texts(values)


def _texts(values: Sequence[Any]) -> Any:
    return arrow_texts(values if set(map(type, values)) == {str} else map(_text, values))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
