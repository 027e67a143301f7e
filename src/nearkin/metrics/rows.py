"""What a metric's `prepare` is given, and the ways of preparing that the catalogue shares."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.matrix import Matrix
from nearkin.data.baseline import ITEM_DAMPING, ROUNDS, USER_DAMPING, Biases

Prepared = tuple[Array, Array]
"""A value for each entry, and a statistic for each row."""

# Inside this range, the products of sums of squares in a correlation neither overflow nor underflow.
_SAFE_NORMS = (1e-30, 1e30)
_ENTRIES_AT_ONCE = 1 << 17  # squares of this many stay in the cache


def slabs_of(matrix: Matrix) -> Iterator[tuple[int, Matrix]]:
    """Short runs of rows, each with the position of its first."""
    if matrix.n_entries <= _ENTRIES_AT_ONCE:
        yield 0, matrix
        return
    cuts = matrix.indptr.searchsorted(np.arange(_ENTRIES_AT_ONCE, matrix.n_entries, _ENTRIES_AT_ONCE))
    for start, stop in pairwise(np.unique([0, *cuts, matrix.n_rows]).tolist()):
        yield start, matrix.between(start, stop)


class Table:
    """The totals of the whole table of candidates, worked out when first asked for.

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
        """Each column's mean less its lowest value. Kept apart, a large offset costs no precision."""
        lows = self.column_lows
        rises = self._by_column(np.add, lambda slab, _: slab.values - lows.take(slab.indices))
        return np.asarray(rises / np.maximum(self.column_sizes, 1))

    @cached_property
    def biases(self) -> Biases:
        """Of the values less `lowest`, so that a constant table leaves residuals of exactly 0."""
        lowest, row_sizes = self.lowest, self._by_row(lambda slab: slab.sizes)
        row_rises = self._by_row(lambda slab: slab.row_sums(_wide(slab) - lowest))
        column_rises = self._by_column(np.add, lambda slab, _: _wide(slab) - lowest)
        mean = float(row_rises.sum() / max(row_sizes.sum(), 1))

        def of_rows(columns: Array) -> Array:
            others = self._by_row(lambda slab: slab.row_sums(columns.take(slab.indices)))
            damping = ITEM_DAMPING if self.rows_are_items else USER_DAMPING
            return np.asarray((row_rises - mean * row_sizes - others) / (damping + row_sizes))

        def of_columns(rows: Array) -> Array:
            others = self._by_column(np.add, lambda slab, at: slab.per_entry(rows[at : at + slab.n_rows]))
            damping, sizes = USER_DAMPING if self.rows_are_items else ITEM_DAMPING, self.column_sizes
            return np.asarray((column_rises - mean * sizes - others) / (damping + sizes))

        rows, columns = map(np.zeros, self.shape)
        for turn in range(2 * ROUNDS):  # items go first
            if turn % 2 != self.rows_are_items:
                rows = of_rows(columns)
            else:
                columns = of_columns(rows)
        return Biases(mean, rows, columns)

    @cached_property
    def lowest(self) -> float:
        return float(self.column_lows.min()) if self.matrix is None else self.matrix.extent[0]


def _wide(matrix: Matrix) -> Array:
    return matrix.values.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows about to be compared with those of `table`, or some of that table's own.

    They may be one block of many, so `prepare` must work out a row from that row and `table` alone.
    """

    matrix: Matrix
    table: Table
    are_queries: bool = False
    """Whether these rows will be x, and not y. A symmetric metric must not depend on it."""
    places: Array | None = None
    """For rows from elsewhere: where each of their columns is in `table`, or -1."""
    positions: Array | None = None
    """For a block of the table's own rows: where each is in it."""

    @property
    def values(self) -> Array:
        """Every entry, row after row, as float64."""
        return _wide(self.matrix)

    @property
    def sizes(self) -> Array:
        return self.matrix.sizes.astype(np.float64)

    def of_column(self, per_column: Array, otherwise: Array | float) -> Array:
        """For each entry, its column's number; `otherwise` where the table has nothing in that column."""
        if self.places is None:
            return np.asarray(per_column[self.matrix.indices])
        places = self.places[self.matrix.indices]
        if not len(per_column):
            return np.zeros(len(places)) + otherwise
        return np.where((places >= 0) & (self.table.column_sizes[places] > 0), per_column[places], otherwise)

    def baseline_residuals(self) -> Array:
        """Each value less the mean, its column's bias and its row's bias."""
        mean, row_biases, column_biases = self.table.biases
        residuals = self.values - self.table.lowest - mean - self.of_column(column_biases, 0.0)
        if self.positions is not None:
            row_biases = row_biases[self.positions]
        elif self.matrix is not self.table.matrix:
            damping = ITEM_DAMPING if self.table.rows_are_items else USER_DAMPING
            row_biases = self.matrix.row_sums(residuals) / (damping + self.sizes)
        return np.asarray(residuals - self.matrix.per_entry(row_biases))


def norms(matrix: Matrix) -> Array:
    """The Euclidean norm of each row."""
    if matrix.extent == (1.0, 1.0):
        return np.asarray(np.sqrt(matrix.sizes))
    cuts = matrix.indptr.searchsorted(np.arange(_ENTRIES_AT_ONCE, matrix.n_entries, _ENTRIES_AT_ONCE))
    sums = []
    with np.errstate(over="ignore", under="ignore"):
        for start, stop in zip([0, *cuts], [*cuts, matrix.n_rows], strict=True):
            offsets = matrix.indptr[start : stop + 1]
            squares = np.square(matrix.values[offsets[0] : offsets[-1]], dtype=np.float64)
            sums.append(reduce_runs(np.add, squares, offsets - offsets[0]))
    return np.asarray(np.sqrt(np.concatenate(sums)))


def with_norms(rows: Rows, params: tuple[float, ...]) -> Prepared:
    """The default: values as they are, and each row's norm."""
    return rows.matrix.values, norms(rows.matrix)


def in_safe_range(matrix: Matrix) -> Prepared:
    """Values and norms for a metric that ignores a row's scale. Extreme rows are rescaled, exactly."""
    lengths = norms(matrix)
    extreme = (matrix.sizes > 0) & ~((lengths > _SAFE_NORMS[0]) & (lengths < _SAFE_NORMS[1]))
    if not extreme.any():
        return matrix.values, lengths
    exponents = np.frexp(reduce_runs(np.maximum, np.abs(matrix.values), matrix.indptr))[1] * extreme
    if not exponents.any():
        return matrix.values, lengths
    values = np.ldexp(matrix.values.astype(np.float64), matrix.per_entry(-exponents))
    return values, norms(matrix.with_values(values))


def scale_free(rows: Rows, params: tuple[float, ...]) -> Prepared:
    return in_safe_range(rows.matrix)
