"""Sorting (user, item, value, time) entries into a matrix, with one value for each pair."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.reading.columns import Coded

Duplicates = Literal["latest", "sum", "mean", "error"]
_BLOCK = 2**16
_ROUNDING = 1e-9  # 0.1 + 0.2 - 0.3 is above 0 in floats


class Parts(NamedTuple):
    """The merged side of a `Ratings`: its ids, and a value and a time for each pair."""

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    has_values: bool = True
    times: Array | None = None
    n_repeats: int = 0
    are_vectors: bool = False

    def keep(self, mask: Array) -> "Parts":
        """Keep the entries that a mask marks, with their times."""
        return self._replace(
            matrix=self.matrix.keep(mask), times=None if self.times is None else self.times[mask]
        )


def assemble(
    users: Coded,
    items: Coded,
    values: Array | None = None,
    times: Array | None = None,
    duplicates: Duplicates | None = None,
    drop_returned: bool = False,
) -> Parts:
    """Sort entries into a matrix, and merge the repeats of a pair: by default, the latest counts.

    With `drop_returned`, a pair whose sum is not above 0 gets no entry.
    """
    (user_ids, rows), (item_ids, columns) = users, items
    width = 1 << len(item_ids).bit_length()  # a power of two, so that a column needs no division
    cells, (values, times) = _sorted_cells(rows, columns, len(user_ids), width, [values, times])

    starts_pair = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=starts_pair[1:-1])
    has_returns = drop_returned and values is not None and values.min(initial=1) <= 0
    if (n_repeats := len(starts_pair) - int(np.count_nonzero(starts_pair))) or has_returns:
        offsets = np.flatnonzero(starts_pair)
        cells, each = cells[offsets[:-1]], values
        values, times = _merged(each, times, offsets, duplicates or "latest", has_returns)
        if has_returns and each is not None and values is not None:
            kept = values > _ROUNDING * np.add.reduceat(np.abs(each), offsets[:-1])
            cells, values, times = cells[kept], values[kept], None if times is None else times[kept]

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


def _merged(
    values: Array | None, times: Array | None, offsets: Array, how: Duplicates, has_returns: bool
) -> tuple[Array | None, Array | None]:
    """One value and one time for each run of entries of the same pair."""
    starts = offsets[:-1]
    if values is not None and how not in ("sum", "mean"):
        latest = _latest(offsets, times)
        return values[latest], None if times is None else times[latest]
    if times is not None:
        if has_returns and values is not None:  # sending a thing back is no fresh interest in it
            times = np.where(values > 0, times, np.nan)
        times = np.fmax.reduceat(times, starts)
    if values is None:
        return np.diff(offsets).astype(np.float64) if how == "sum" else None, times
    sums = np.add.reduceat(values, starts, dtype=np.float64)
    return sums if how == "sum" else sums / np.diff(offsets), times


def _latest(offsets: Array, times: Array | None) -> Array:
    """The last entry of each run among those with its latest time. Where a time is unknown, the last."""
    if times is None:
        return offsets[1:] - 1
    is_older = times < np.repeat(np.maximum.reduceat(times, offsets[:-1]), np.diff(offsets))
    return np.maximum.reduceat(np.where(is_older, 0, np.arange(len(times))), offsets[:-1])
