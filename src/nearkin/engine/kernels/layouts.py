"""Kernels that count and rearrange entries ahead of a traversal. None depends on the metric."""

from typing import Any

from numpy import float64, uint64

from nearkin.core.arrays import Array
from nearkin.engine.kernels.selection import ONE
from nearkin.engine.parts import Sparse


def count_columns(indptr: Array, indices: Array, order: Array, column_sizes: Array, meetings: Array) -> None:
    """Add up `column_sizes` over the rows in `order`, last first. `meetings[i]` is Σ size² from row i on."""
    total = 0
    for place in range(len(order) - 1, -1, -1):
        row = uint64(order[place])
        for at in range(indptr[row], indptr[row + ONE]):
            size = column_sizes[indices[at]]
            column_sizes[indices[at]] = size + 1
            total += 2 * size + 1
        meetings[place] = total


def count_work(indptr: Array, indices: Array, column_sizes: Array, rows: Array, work: Array) -> None:
    """How many postings each of `rows` will walk."""
    for place in range(len(rows)):
        row, total = uint64(rows[place]), 0
        for at in range(indptr[row], indptr[row + ONE]):
            total += column_sizes[indices[at]]
        work[row] = total


def transpose(source: Sparse, rows: Array, ends: Array, indices: Array, values: Array) -> None:
    """Write the postings of `rows`. `ends` comes as where each column starts. `values` may be empty."""
    for place in range(len(rows)):
        row = uint64(rows[place])
        for at in range(source.indptr[row], source.indptr[row + ONE]):
            to = ends[source.indices[at]]
            ends[source.indices[at]] = to + ONE
            indices[to] = row
            if len(values):
                values[to] = source.values[at]


def rearrange(
    first: int,
    last: int,
    source: Sparse,
    order: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    scale: Any,
) -> bool:
    """Copy rows in `order`, with values as value * scale[0] + scale[1] unless `values` is empty.

    Says whether all fit their type.
    """
    misfits = 0
    for place in range(first, last):
        row = uint64(order[place])
        start, to = source.indptr[row], indptr[place]
        for at in range(source.indptr[row + ONE] - start):
            indices[to + at] = source.indices[start + at]
        for at in range(source.indptr[row + ONE] - start if len(values) else uint64(0)):
            value = float64(source.values[start + at]) * scale[0] + scale[1]
            values[to + at] = value
            misfits += values[to + at] != value
    return misfits == 0


def find_column_values(source: Sparse, of_column: Array) -> bool:
    """Fill in the NaNs of `of_column` with each column's value. Stops at a column that has two."""
    for at in range(len(source.indices)):
        known = of_column[source.indices[at]]
        if known != source.values[at]:
            if known == known:
                return False
            of_column[source.indices[at]] = source.values[at]
    return True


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
