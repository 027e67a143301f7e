"""What a metric's `prepare` is given, and the ways of preparing that the catalogue shares."""

from dataclasses import dataclass

import numpy as np

from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.matrix import Matrix
from nearkin.data.totals import ENTRIES_AT_ONCE, ITEM_DAMPING, USER_DAMPING, Table

Prepared = tuple[Array, Array]
"""A value for each entry, and a statistic for each row."""

# Inside this range, the products of sums of squares in a correlation neither overflow nor underflow.
_SAFE_NORMS = (1e-30, 1e30)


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
        return self.matrix.values.astype(np.float64, copy=False)

    @property
    def sizes(self) -> Array:
        return self.matrix.sizes.astype(np.float64)

    def of_column(self, per_column: Array, otherwise: Array | float) -> Array:
        """For each entry, its column's number; `otherwise` where the table has nothing in that column."""
        if self.places is None:
            return per_column.take(self.matrix.indices)
        places = self.places[self.matrix.indices]
        if not len(per_column):
            return np.zeros(len(places)) + otherwise
        return np.where((places >= 0) & (self.table.column_sizes[places] > 0), per_column[places], otherwise)

    def baseline_residuals(self) -> Array:
        """Each value less the mean, its column's bias and its row's bias."""
        biases = self.table.biases
        row_biases, column_biases = biases.rows, self.of_column(biases.columns, 0.0)
        if self.positions is not None:
            row_biases = row_biases[self.positions]
        elif self.matrix is not self.table.matrix:
            damping = ITEM_DAMPING if self.table.rows_are_items else USER_DAMPING
            row_biases = biases.of_rows(self.matrix, column_biases, damping)
        return np.asarray(biases.less_columns(self.matrix, column_biases) - self.matrix.per_entry(row_biases))


def norms(matrix: Matrix) -> Array:
    """The Euclidean norm of each row."""
    if matrix.extent == (1.0, 1.0):
        return np.asarray(np.sqrt(matrix.sizes))
    cuts = matrix.indptr.searchsorted(np.arange(ENTRIES_AT_ONCE, matrix.n_entries, ENTRIES_AT_ONCE))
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
    if _SAFE_NORMS[0] < lengths.min(initial=1) and lengths.max(initial=1) < _SAFE_NORMS[1]:
        return matrix.values, lengths
    extreme = (matrix.sizes > 0) & ~((lengths > _SAFE_NORMS[0]) & (lengths < _SAFE_NORMS[1]))
    if not extreme.any():
        return matrix.values, lengths
    exponents = np.frexp(reduce_runs(np.maximum, np.abs(matrix.values), matrix.indptr))[1] * extreme
    if not exponents.any():
        return matrix.values, lengths
    values = np.ldexp(matrix.values.astype(np.float64), matrix.per_entry(-exponents))
    return values, norms(matrix.with_values(values))


def scale_free(rows: Rows, params: tuple[float, ...]) -> Prepared:
    """The `prepare` of a metric that ignores a row's scale."""
    return in_safe_range(rows.matrix)
