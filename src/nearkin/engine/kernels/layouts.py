"""Kernels that count and rearrange entries ahead of a traversal. None depends on the metric."""

from typing import Any

from numpy import float64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.engine.kernels.selection import ONE


@kernel
def count_meetings(rows: Matrix, order: Array, column_sizes: Array, meetings: Array) -> None:
    """Add up `column_sizes` over the rows in `order`, last first. `meetings[i]` is Σ size² from row i on."""
    total = 0
    for place in range(len(order) - 1, -1, -1):
        row = uint64(order[place])
        for at in range(rows.indptr[row], rows.indptr[row + ONE]):
            size = column_sizes[rows.indices[at]]
            column_sizes[rows.indices[at]] = size + 1
            total += 2 * size + 1
        meetings[place] = total


@kernel
def count_work(rows: Matrix, column_sizes: Array, chosen: Array, work: Array) -> int:
    """Note how many postings each of the `chosen` rows will walk, and return their sum."""
    everything = 0
    for place in range(len(chosen)):
        row, total = uint64(chosen[place]), 0
        for at in range(rows.indptr[row], rows.indptr[row + ONE]):
            total += column_sizes[rows.indices[at]]
        work[row] = total
        everything += total
    return everything


@kernel
def rearrange(
    first: int,
    last: int,
    source: Matrix,
    order: Array,
    indptr: Array,
    indices: Array,
    cells: Array,
    scale: Any,
) -> bool:
    """Copy rows in `order`, with each cell as value * scale[0] + scale[1] unless `cells` is empty.

    Says whether all values fit the cells' type.
    """
    misfits = 0
    for place in range(first, last):
        row = uint64(order[place])
        start, to = source.indptr[row], uint64(indptr[place])
        for at in range(source.indptr[row + ONE] - start):
            indices[to + at] = source.indices[start + at]
        for at in range(source.indptr[row + ONE] - start if len(cells) else uint64(0)):
            value = float64(source.values[start + at]) * scale[0] + scale[1]
            cells[to + at] = value
            misfits += cells[to + at] != value
    return misfits == 0


@kernel
def find_column_values(source: Matrix, of_column: Array) -> bool:
    """Fill in the NaNs of `of_column` with each column's value. Stops at a column that has two."""
    for at in range(len(source.indices)):
        known = of_column[source.indices[at]]
        if known != source.values[at]:
            if known == known:
                return False
            of_column[source.indices[at]] = source.values[at]
    return True


@kernel
def find_bands(indices: Array, width: int, bands: Array) -> None:
    """Fill in the rows of `bands` between its first and its last, by bisection."""
    n_bands = len(bands) - 1
    for row in range(bands.shape[1]):
        for band in range(1, n_bands):
            low, high = bands[band - 1, row], bands[n_bands, row]
            while low < high:
                middle = (low + high) >> ONE
                if indices[middle] < width * band // n_bands:
                    low = middle + ONE
                else:
                    high = middle
            bands[band, row] = low
