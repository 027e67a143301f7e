"""From (user, item, rating, time) entries in any order to a matrix, with repeats resolved."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, get_args

import numpy as np

from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.errors import InputError, check_choice, warn
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix

Duplicates = Literal["latest", "sum", "mean", "error"]
_BLOCK = 2**16


class Parts(NamedTuple):
    """What a `Ratings` is made of."""

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    has_values: bool = True
    times: Array | None = None
    n_repeats: int = 0
    are_vectors: bool = False


def assemble(
    users: tuple[Ids, Array],
    items: tuple[Ids, Array],
    values: Array | None = None,
    times: Array | None = None,
    duplicates: Duplicates | None = None,
) -> Parts:
    """Sort entries into a matrix. `users` and `items` are what `encode` gives; `times` is float64.

    With `duplicates` unset the latest of a repeated pair wins, and a warning counts the repeats.
    """
    check_choice("duplicates", duplicates or "latest", get_args(Duplicates))
    (user_ids, rows), (item_ids, columns) = users, items
    width = 1 << len(item_ids).bit_length()  # a power of two, so that a column needs no division
    cells, (values, times) = _sorted_cells(rows, columns, len(user_ids), width, [values, times])

    repeated = cells[1:] == cells[:-1]
    if n_repeats := int(np.count_nonzero(repeated)):
        row, column = divmod(int(cells[repeated.argmax()]), width)
        _report_repeats(n_repeats, f"user {user_ids[row]!r} and item {item_ids[column]!r}", duplicates)
        offsets = np.flatnonzero(np.concatenate([[True], ~repeated, [True]]))
        latest = _latest(offsets, times)
        values = _merged(values, offsets, latest, duplicates)
        cells, times = cells[latest], None if times is None else times[latest]

    indptr = cells.searchsorted(np.arange(len(user_ids) + 1) * width)
    indices = np.bitwise_and(cells, width - 1, out=np.empty(len(cells), np.int32), casting="unsafe")
    matrix = Matrix(indptr, indices, np.ones(len(cells)) if values is None else values, len(item_ids))
    return Parts(user_ids, item_ids, matrix, values is not None, times, n_repeats)


def _sorted_cells(
    rows: Array, columns: Array, height: int, width: int, carried: list[Array | None]
) -> tuple[Array, list[Array | None]]:
    """Each entry's cell number, ascending, and the `carried` arrays in that order. The sort is stable."""
    bits = len(rows).bit_length()
    if (height * width).bit_length() + bits > 63:
        order = np.argsort(cells := rows.astype(np.int64) * width + columns, kind="stable")
        return cells[order], [None if array is None else array[order] for array in carried]
    # NumPy sorts plain integers many times faster than it finds their order, so the order rides along.
    cells = np.empty(len(rows), np.int64)
    arrays = [None if array is None else np.ascontiguousarray(array) for array in carried]
    ordered = [None if array is None else np.empty_like(array) for array in arrays]

    def pack(block: slice) -> None:
        numbers = rows[block].astype(np.int64) * width + columns[block]
        np.bitwise_or(numbers << bits, np.arange(block.start, block.stop), out=cells[block])

    def unpack(block: slice) -> None:
        order = cells[block] & ((1 << bits) - 1)
        for array, target in zip(arrays, ordered, strict=True):
            if array is not None and target is not None:
                array.take(order, out=target[block], mode="clip")
        cells[block] >>= bits

    _in_blocks(pack, len(cells))
    cells.sort()
    _in_blocks(unpack, len(cells))
    return cells, ordered


def _in_blocks(work: Callable[[slice], None], count: int) -> None:
    """Blocks stay in the cache. Memory is what they wait for, so two threads are enough."""
    if count <= _BLOCK:
        work(slice(0, count))
        return
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK))))


def _report_repeats(count: int, first: str, duplicates: Duplicates | None) -> None:
    found = f"{count:,} repeated rating{'s' * (count > 1)}, the first of {first}"
    if duplicates == "error":
        raise InputError(f"Found {found}. Set duplicates to latest, sum or mean to merge them.")
    if duplicates is None:
        warn(f"Found {found}. The latest of each counts; set duplicates to latest, sum, mean or error.")


def _latest(offsets: Array, times: Array | None) -> Array:
    """The entry of each run with the latest time, and the last such. An unknown time is the earliest."""
    if times is None:
        return offsets[1:] - 1
    known = np.where(np.isnan(times), -np.inf, times)
    is_newest = known == np.repeat(reduce_runs(np.maximum, known, offsets), np.diff(offsets))
    return np.maximum.reduceat(np.where(is_newest, np.arange(len(known)), 0), offsets[:-1])


def _merged(values: Array | None, offsets: Array, latest: Array, how: Duplicates | None) -> Array | None:
    if values is None:
        return np.diff(offsets).astype(np.float64) if how == "sum" else None
    if how in ("sum", "mean"):
        sums = reduce_runs(np.add, values, offsets)
        return sums if how == "sum" else sums / np.diff(offsets)
    return np.asarray(values[latest])
