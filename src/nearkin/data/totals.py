"""The totals of a table of ratings: means of rows and of columns, and the biases of a baseline.

Metrics, normalizers and rating predictors all take theirs from here. Means are kept as a lowest value and
the mean rise above it, so that equal values center to exactly 0 and a large offset costs no precision.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix

USER_DAMPING = 15.0
ITEM_DAMPING = 10.0
ROUNDS = 10
ENTRIES_AT_ONCE = 1 << 17  # squares of this many stay in the cache


class Biases(NamedTuple):
    """The baseline of a value is `lowest + rise`, which is the mean, plus its row's and its column's bias."""

    lowest: float
    rise: float
    rows: Array
    columns: Array

    @property
    def mean(self) -> float:
        return self.lowest + self.rise

    def less_columns(self, matrix: Matrix, column_biases: Array) -> Array:
        """Each value less the mean and its column's bias, which is given entry by entry."""
        return np.asarray(_wide(matrix) - self.lowest - self.rise - column_biases)

    def of_rows(self, matrix: Matrix, column_biases: Array, damping: float) -> Array:
        """The biases of any rows, as the last step of a fit gives them."""
        return _damped(matrix.row_sums(self.less_columns(matrix, column_biases)), matrix.sizes, damping)


def centered_rows(matrix: Matrix) -> tuple[Array, Array]:
    """Each row's mean, which is 0 for an empty one; and each value less its row's mean."""
    lows = reduce_runs(np.minimum, matrix.values, matrix.indptr)
    rises = _wide(matrix) - matrix.per_entry(lows)
    mean_rises = matrix.row_sums(rises) / np.maximum(matrix.sizes, 1)
    return lows + mean_rises, rises - matrix.per_entry(mean_rises)


def slabs_of(matrix: Matrix) -> Iterator[tuple[int, Matrix]]:
    """Cut a matrix into short runs of rows, each with the position of its first."""
    if matrix.n_entries <= ENTRIES_AT_ONCE:
        yield 0, matrix
        return
    cuts = matrix.indptr.searchsorted(np.arange(ENTRIES_AT_ONCE, matrix.n_entries, ENTRIES_AT_ONCE))
    for start, stop in pairwise(np.unique([0, *cuts, matrix.n_rows]).tolist()):
        yield start, matrix.between(start, stop)


class Table:
    """The totals of a whole table, worked out when first asked for.

    Each is gathered entry by entry in row order, so its bits do not depend on how the rows are split up.
    """

    matrix: Matrix | None = None
    """None where the rows are spread over a cluster."""

    def __init__(self, matrix: Matrix, rows_are_items: bool = False) -> None:
        self.matrix, self.rows_are_items = matrix, rows_are_items
        self.shape = matrix.n_rows, matrix.n_columns

    def folded(self, step: Callable[[Array, Matrix, int], None], total: Array) -> Array:
        """`total`, once `step(total, rows, first position)` has changed it for each run of rows in turn."""
        assert self.matrix is not None
        for first, slab in slabs_of(self.matrix):
            step(total, slab, first)
        return total

    def _by_column(
        self, operation: np.ufunc, terms: Callable[[Matrix, int], Any], start: float = 0.0
    ) -> Array:
        return self.folded(
            lambda total, slab, first: operation.at(total, slab.indices, terms(slab, first)),
            np.full(self.shape[1], start),
        )

    def _by_row(self, totals: Callable[[Matrix], Array]) -> Array:
        return self.folded(
            lambda total, slab, first: np.copyto(total[first : first + slab.n_rows], totals(slab)),
            np.zeros(self.shape[0]),
        )

    @cached_property
    def column_sizes(self) -> Array:
        return self._by_column(np.add, lambda *_: 1, 0) if self.matrix is None else self.matrix.column_sizes

    @cached_property
    def column_sums(self) -> Array:
        return self._by_column(np.add, lambda slab, _: _wide(slab))

    @cached_property
    def column_lows(self) -> Array:
        return self._by_column(np.minimum, lambda slab, _: _wide(slab), np.inf)

    @cached_property
    def column_rises(self) -> Array:
        """Each column's mean less its lowest value."""
        lows = self.column_lows
        rises = self._by_column(np.add, lambda slab, _: slab.values - lows.take(slab.indices))
        return np.asarray(rises / np.maximum(self.column_sizes, 1))

    @cached_property
    def biases(self) -> Biases:
        """The baseline with the usual damping."""
        return self.fit_biases()

    def fit_biases(
        self, user_damping: float = USER_DAMPING, item_damping: float = ITEM_DAMPING, rounds: int = ROUNDS
    ) -> Biases:
        """Fit items and users in turn: a bias is Σ(value - mean - the other bias) / (damping + count)."""
        lowest, row_sizes = self.lowest, self._by_row(lambda slab: slab.sizes)
        row_rises = self._by_row(lambda slab: slab.row_sums(_wide(slab) - lowest))
        column_rises = self._by_column(np.add, lambda slab, _: _wide(slab) - lowest)
        rise = float(row_rises.sum() / max(row_sizes.sum(), 1))
        dampings = (item_damping, user_damping) if self.rows_are_items else (user_damping, item_damping)
        rows, columns = map(np.zeros, self.shape)
        for turn in range(2 * rounds):  # items go first
            if turn % 2 != self.rows_are_items:
                others = self.folded(partial(_sum_over_columns, columns), np.zeros(len(rows)))
                rows = _damped(row_rises - rise * row_sizes - others, row_sizes, dampings[0])
            else:
                others, sizes = (
                    self.folded(partial(_sum_over_rows, rows), np.zeros(len(columns))),
                    self.column_sizes,
                )
                columns = _damped(column_rises - rise * sizes - others, sizes, dampings[1])
        return Biases(lowest, rise, rows, columns)

    @cached_property
    def lowest(self) -> float:
        return float(self.column_lows.min()) if self.matrix is None else self.matrix.extent[0]


def _wide(matrix: Matrix) -> Array:
    return matrix.values.astype(np.float64, copy=False)


def _damped(sums: Array, sizes: Array, damping: float) -> Array:
    return np.asarray(sums / np.maximum(damping + sizes, 1.0))


def _sum_over_columns(by_column: Array, total: Array, slab: Matrix, first: int) -> None:
    """A step of `folded` that gives each row the sum of its columns' numbers."""
    _add_across(slab.indptr, slab.indices, by_column, total[first:], True)


def _sum_over_rows(by_row: Array, total: Array, slab: Matrix, first: int) -> None:
    """A step of `folded` that gives each column the sum of its rows' numbers."""
    _add_across(slab.indptr, slab.indices, total, by_row[first:], False)


@kernel
def _add_across(indptr: Array, indices: Array, by_column: Array, by_row: Array, to_rows: bool) -> None:
    for row in range(len(indptr) - 1):
        total = by_row[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if to_rows:
                total += by_column[np.uint32(indices[at])]
            else:
                by_column[np.uint32(indices[at])] += total
        if to_rows:
            by_row[row] = total
