"""Sorting (user, item, value, time) entries into a matrix, with one value for each pair."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.reading.columns import Coded

Duplicates = Literal["latest", "sum", "mean", "error"]
_BLOCK = 2**16
_ABSENT = np.empty(0)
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

    has_returns = drop_returned and values is not None and values.min(initial=1) <= 0
    if (n_repeats := int(np.count_nonzero(cells[1:] == cells[:-1]))) or has_returns:
        cells, values, times = _merged(cells, values, times, duplicates or "latest", bool(has_returns))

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
    cells: Array, values: Array | None, times: Array | None, how: Duplicates, has_returns: bool
) -> tuple[Array, Array | None, Array | None]:
    """One cell, value and time for each run of equal cells. The given arrays are overwritten."""
    if values is None and how == "sum":
        values = np.ones(len(cells))
    numbers = _ABSENT if values is None else values.astype(np.float64, copy=False)
    moments = _ABSENT if times is None else times.astype(np.float64, copy=False)
    if values is not None and how not in ("sum", "mean"):
        count = _keep_latest(cells, numbers, moments)
        numbers = numbers.astype(values.dtype, copy=False)
    else:
        count = _add_up(cells, numbers, moments, how == "mean", has_returns)

    def front(array: Array) -> Array:
        return array[:count].copy() if 2 * count < len(array) else array[:count]

    return (
        cells[:count],
        None if values is None else front(numbers),
        None if times is None else front(moments),
    )


@kernel
def _keep_latest(cells: Array, values: Array, times: Array) -> int:
    """Move each run's latest entry to the front, and count them. Where a time is unknown, the last counts."""
    count, start = 0, 0
    while start < len(cells):
        end, latest, is_timed = start, start, len(times) > 0
        while end < len(cells) and cells[end] == cells[start]:
            is_timed = is_timed and times[end] == times[end]
            latest = latest if is_timed and times[end] < times[latest] else end
            end += 1
        cells[count], values[count] = cells[latest], values[latest]
        if len(times):
            times[count] = times[latest]
        count, start = count + 1, end
    return count


@kernel
def _add_up(cells: Array, values: Array, times: Array, averages: bool, has_returns: bool) -> int:
    """Move each run's sum or mean to the front, with its latest time, and count them.

    With `has_returns`, a sum that is not above 0 is dropped, and sending a thing back is no fresh interest.
    """
    count, start = 0, 0
    while start < len(cells):
        end, total, size, latest = start, 0.0, 0.0, np.nan
        while end < len(cells) and cells[end] == cells[start]:
            value = values[end] if len(values) else 1.0
            total, size = total + value, size + abs(value)
            if len(times) and (value > 0 or not has_returns) and (latest != latest or times[end] > latest):
                latest = times[end]
            end += 1
        cells[count] = cells[start]
        if len(values):
            values[count] = total / (end - start) if averages else total
        if len(times):
            times[count] = latest
        count, start = count + (not has_returns or total > _ROUNDING * size), end
    return count
