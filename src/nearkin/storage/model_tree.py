"""A tree of settings and data as a JSON index over raw bytes, and back.

Unpacking trusts nothing, because compiled kernels follow a matrix's indices unchecked.
"""

import json
import math
from collections.abc import Hashable, Mapping
from typing import Any, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data.building import Source
from nearkin.data.entries import Duplicates, Parts
from nearkin.data.events import EventLog
from nearkin.data.feedback import Kind, feedback_of
from nearkin.data.merging import Rules
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features

ALIGNMENT = 64

_DTYPES = {"bool", "float16", "float32", "float64"} | {
    f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)
}
_CHECKED_AT_ONCE = 1 << 18  # the comparisons of one stretch stay in the cache


def pack(tree: Any) -> tuple[dict[str, Any], list[memoryview]]:
    """The index, and the pieces that make up the data when laid end to end."""
    packer = _Packer()
    root = packer.node(tree)
    return {"objects": packer.objects, "tree": root}, packer.pieces


def unpack(index: Any, data: memoryview) -> Any:
    """The tree again. Whatever does not fit raises `ValueError` or another built-in error."""
    objects: list[Any] = []
    for record in index["objects"]:
        fields = {key: _value(node, objects) for key, node in record.items()}
        kind = fields.pop("type")
        objects.append(_array(data, **fields) if kind == "array" else _BUILDERS[kind](**fields))
    return _value(index["tree"], objects)


class _Packer:
    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.pieces: list[memoryview] = []
        self._size = 0
        self._seen: dict[Hashable, tuple[int, Any]] = {}  # holds each object, so no address is reused

    def node(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray | Ids | Matrix | Ratings | Features):
            return {"object": self._number(value)}
        if isinstance(value, list | tuple):
            return [self.node(one) for one in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.node(one) for key, one in value.items()}}
        raise InputError(f"A model file cannot hold the {type(value).__name__} {value!r:.60}.")

    def _number(self, value: Any) -> int:
        key: Hashable = id(value)
        if isinstance(value, np.ndarray):  # two views of the same memory are one array
            key = (value.ctypes.data, value.shape, value.strides, value.dtype)
        if key not in self._seen:
            record = {name: self.node(field) for name, field in self._fields(value).items()}
            self._seen[key] = len(self.objects), value
            self.objects.append(record)
        return self._seen[key][0]

    def _fields(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            return {"type": "array", "dtype": value.dtype.name, "shape": value.shape, "at": self._lay(value)}
        if isinstance(value, Ids):
            if value.are_integers:
                return {"type": "integer_ids", "values": value.values}
            return {"type": "listed_ids", "text": _ids_as_json(value)}
        if isinstance(value, Matrix):
            names = ("indptr", "indices", "values", "n_columns")
            return {"type": "matrix", **{name: getattr(value, name) for name in names}}
        if isinstance(value, Ratings):
            rules, log, titles, origins = value.source
            source = {
                "rules": rules._asdict(),
                "log": log and log._asdict(),
                "titles": titles,
                "origins": dict(origins),
            }
            return {
                "type": "ratings",
                **value.parts._asdict(),
                "is_transposed": value.is_transposed,
                **source,
            }
        stream = _table_as_stream(value.table)
        return {"type": "features", "ids": value.ids, "stream": stream, "title_column": value.title_column}

    def _lay(self, array: Array) -> int:
        """Add an array's bytes to the data, and say where they start."""
        if array.dtype.name not in _DTYPES:
            raise InputError(f"A model file holds arrays of plain numbers, not of {array.dtype}.")
        raw = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
        start, padding = self._size, -len(raw) % ALIGNMENT
        self.pieces += [raw.data, memoryview(bytes(padding))]
        self._size += len(raw) + padding
        return start


def _ids_as_json(ids: Ids) -> Array:
    listed = list(ids)
    for kind in set(map(type, listed)):
        if kind is not int and not issubclass(kind, str):
            odd = next(id for id in listed if type(id) is kind)
            raise InputError(
                f"A saved id is a whole number or text, not the {kind.__name__} {odd!r:.60}: "
                "turn the ids into text first."
            )
    return np.frombuffer(json.dumps(listed, separators=(",", ":")).encode(), np.uint8)


def _table_as_stream(table: Any) -> Array:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _value(node: Any, objects: list[Any]) -> Any:
    if isinstance(node, list):
        return [_value(one, objects) for one in node]
    if not isinstance(node, dict):
        return node
    if "object" in node:
        return objects[node["object"]]
    if "float" in node:
        return float(node["float"])
    return {key: _value(one, objects) for key, one in node["dict"].items()}


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _is_flat(array: Any, *dtypes: type) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype in dtypes


def _array(data: memoryview, dtype: str, shape: list[int], at: int) -> Array:
    _require(dtype in _DTYPES, "an array has an unknown type")
    _require(all(type(n) is int and n >= 0 for n in (at, *shape)), "an array has an impossible size")
    stored = np.dtype(dtype).newbyteorder("<")
    end = at + math.prod(shape) * stored.itemsize
    _require(at % ALIGNMENT == 0 and end <= len(data), "an array lies outside the data")
    return np.frombuffer(data[at:end], stored).astype(dtype, copy=False).reshape(shape)


def _integer_ids(values: Array) -> Ids:
    _require(_is_flat(values, np.int64) and (values[1:] > values[:-1]).all(), "ids are out of order")
    return Ids(values)


def _listed_ids(text: Array) -> Ids:
    ids = json.loads(text.tobytes())
    _require(
        isinstance(ids, list) and set(map(type, ids)) <= {int, str}, "an id is neither a number nor text"
    )
    return Ids(np.fromiter(ids, object, len(ids)))


def _matrix(indptr: Array, indices: Array, values: Array, n_columns: int) -> Matrix:
    _require(
        _is_flat(indptr, np.int64)
        and _is_flat(indices, np.int32)
        and _is_flat(values, np.float32, np.float64),
        "a matrix has arrays of the wrong type",
    )
    _require(type(n_columns) is int and 0 <= n_columns < 2**31, "a matrix has an impossible width")
    _require(
        len(indptr)
        and indptr[0] == 0
        and indptr[-1] == len(indices) == len(values)
        and (indptr[1:] >= indptr[:-1]).all(),
        "a matrix's rows do not fit its entries",
    )
    if len(indices):
        ends = indptr[1:][indptr[1:] > indptr[:-1]]
        firsts, lasts = indices[np.append(0, ends[:-1])], indices[ends - 1]
        # If columns fall only from one row to the next, each row ascends and its two ends bound it.
        _require(
            _count_falls(indices) == np.count_nonzero(firsts[1:] <= lasts[:-1]), "a matrix is out of order"
        )
        _require(firsts.min() >= 0 and lasts.max() < n_columns, "a matrix points outside its columns")
    return Matrix(indptr, indices, values, n_columns)


def _count_falls(numbers: Array) -> int:
    """How many numbers are no higher than the one before."""
    stretches = (numbers[at : at + _CHECKED_AT_ONCE + 1] for at in range(0, len(numbers), _CHECKED_AT_ONCE))
    return sum(int(np.count_nonzero(stretch[1:] <= stretch[:-1])) for stretch in stretches)


def _ratings(
    is_transposed: bool,
    rules: Any = None,
    log: Any = None,
    titles: Any = None,
    origins: Any = None,
    **fields: Any,
) -> Ratings:
    parts = Parts(**fields)
    matrix, times = parts.matrix, parts.times
    _require(
        list(map(type, parts[:3])) == [Ids, Ids, Matrix]
        and (len(parts.user_ids), len(parts.item_ids)) == (matrix.n_rows, matrix.n_columns)
        and (times is None or (_is_flat(times, np.float64) and len(times) == matrix.n_entries)),
        "ratings do not fit their ids or times",
    )
    _require(isinstance(titles, Features | None), "the titles are no table")
    sides = parts[1::-1] if is_transposed else parts[:2]
    source = Source(
        _rules(**rules) if rules else _rules_of_format_1(parts),
        log and _log(log, *sides),
        titles,
        tuple((origins or {}).items()),
    )
    return Ratings.from_parts(parts, bool(is_transposed), False, source)


def _rules(merge: Any, duplicates: Any, kind: Any, weights: Any, scale: Any) -> Rules:
    _require(
        {merge, duplicates} <= {None, *get_args(Duplicates)} and kind in (None, *get_args(Kind)),
        "the rules for merging are unknown",
    )
    own_weights = tuple((str(name), float(weight)) for name, weight in weights)
    return Rules(merge, duplicates, kind, own_weights, scale and (float(scale[0]), float(scale[1])))


def _rules_of_format_1(parts: Parts) -> Rules:
    """Format 1 stored no rules, and let outliers decide the feedback. Where they did, that is kept."""
    values = parts.matrix.values
    if not parts.has_values or parts.are_vectors:
        return Rules()
    then, now = (feedback_of(values, ignore_outliers=ignore).kind for ignore in (False, True))
    scale, new_scale = (feedback_of(values, "stars", ignore)[1:] for ignore in (False, True))
    return Rules(kind=None if then == now else then, scale=None if scale == new_scale else scale)


def _log(fields: dict[str, Any], user_ids: Ids, item_ids: Ids) -> EventLog:
    log = EventLog(**fields)
    coded = (user_ids, -1), (item_ids, 0), (log.basket_ids, -1), (log.kind_ids, -1)
    for positions, (ids, least) in zip((log.users, log.items, log.baskets, log.kinds), coded, strict=True):
        _require(
            (positions is None and ids is None)
            or (
                isinstance(ids, Ids)
                and positions is not None
                and _is_flat(positions, np.int32)
                and len(positions) == log.n_events
                and least <= positions.min(initial=0)
                and positions.max(initial=-1) < len(ids)
            ),
            "events do not fit their ids",
        )
    for numbers in (log.values, log.times, log.steps):
        fits = numbers is None or (_is_flat(numbers, np.float32, np.float64) and len(numbers) == log.n_events)
        _require(fits, "events do not fit their values or times")
    return log


def _features(ids: Ids, stream: Array, title_column: str | None) -> Features:
    import pyarrow as pa

    try:
        table = pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError("a table of features cannot be read") from error
    _require(
        isinstance(ids, Ids)
        and (table.num_rows == len(ids) or not table.num_columns)
        and title_column in (None, *table.column_names),
        "a table of features does not fit its ids",
    )
    return Features.from_parts(ids, table, title_column)


_BUILDERS: dict[str, Any] = {
    "integer_ids": _integer_ids,
    "listed_ids": _listed_ids,
    "matrix": _matrix,
    "ratings": _ratings,
    "features": _features,
}
