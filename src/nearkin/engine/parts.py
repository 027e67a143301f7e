"""What goes into the engine and what comes out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix


class RowStats(NamedTuple):
    """Each row's size and statistic, as float64."""

    sizes: Array
    stats: Array

    def take(self, rows: Array) -> "RowStats":
        """Those of the given rows."""
        return RowStats(self.sizes[rows], self.stats[rows])


def row_stats_of(sizes: Array, stats: Array) -> RowStats:
    """`RowStats` from numbers of any type."""
    return RowStats(frozen(sizes, np.float64), frozen(stats, np.float64))


class PreparedRows(NamedTuple):
    """Rows as a metric prepared them, to be the queries or the candidates."""

    matrix: Matrix
    row_stats: RowStats
    mappings: Array | None = None
    """Each row under the caller's own ids, for a function of whole rows."""

    def take(self, rows: Array) -> "PreparedRows":
        """The given rows, in the given order."""
        mappings = None if self.mappings is None else self.mappings[rows]
        return PreparedRows(self.matrix.take(rows), self.row_stats.take(rows), mappings)


@dataclass(frozen=True, eq=False)
class Index:
    """Candidates, with what is worth keeping from one search of them to the next.

    Give them by `rows`, or by `columns` where only the postings exist; then they are always scattered.
    """

    row_stats: RowStats
    rows: Matrix | None = None
    columns: Matrix | None = None
    mappings: Array | None = None
    spare_scratch: dict[Any, list[Any]] = field(default_factory=dict)
    """Clean working memory, so that one query need not allocate for the whole catalogue."""

    @classmethod
    def of(cls, rows: PreparedRows) -> "Index":
        """An index of these rows as candidates."""
        return cls(rows.row_stats, rows.matrix, mappings=rows.mappings)

    @property
    def n_rows(self) -> int:
        """How many candidates there are."""
        return len(self.row_stats.sizes)

    @cached_property
    def stored(self) -> Matrix:
        """The entries, whichever way round they were given."""
        matrix = self.columns if self.rows is None else self.rows
        assert matrix is not None
        return matrix

    @cached_property
    def postings(self) -> Matrix:
        """For each column, the candidates that have it."""
        return self.stored.T if self.columns is None else self.columns

    @cached_property
    def column_sizes(self) -> Array:
        """How many candidates have each column."""
        return self.stored.column_sizes if self.columns is None else self.columns.sizes


class TopK(NamedTuple):
    """The matches of query q, best first, are at `indptr[q]:indptr[q + 1]`."""

    indptr: Array
    positions: Array
    scores: Array
    overlaps: Array

    @classmethod
    def empty(cls, sizes: Array) -> "TopK":
        """Room for so many matches for each query."""
        indptr = offsets_of(sizes)
        total = int(indptr[-1])
        return cls(indptr, np.empty(total, np.int32), np.empty(total), np.empty(total, np.int32))

    @property
    def sizes(self) -> Array:
        """How many matches each query has."""
        return np.asarray(self.indptr[1:] - self.indptr[:-1])

    def checked(self, n_queries: int, n_candidates: int) -> "TopK":
        """These lists, if their offsets and positions are in bounds. Kernels follow them without looking."""
        indptr, positions, scores, overlaps = self
        kinds = [(array.dtype.name, array.ndim) for array in self]
        if (
            kinds != [("int64", 1), ("int32", 1), ("float64", 1), ("int32", 1)]
            or len(indptr) != n_queries + 1
            or not 0 == indptr[0] <= self.sizes.min(initial=0)
            or not indptr[-1] == len(positions) == len(scores) == len(overlaps)
            or (len(positions) and positions.view(np.uint32).max() >= n_candidates)
        ):
            raise InputError("its neighbors do not fit its ids")
        return self
