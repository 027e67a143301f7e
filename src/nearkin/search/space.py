"""`Space`: the rows of a table, prepared and indexed for one metric."""

import weakref
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings, as_ratings
from nearkin.data.totals import Table
from nearkin.engine import Index, PreparedRows, TopK, top_k_for
from nearkin.engine.pruning import best_among, best_for
from nearkin.metrics.metric import Metric
from nearkin.reading import sources
from nearkin.scale.blocks import aligned, has_two_sides, is_built_in, prepared

ALL = 2**31 - 1
"""The `k` that keeps every match."""

_SPACES_KEPT = 4


@dataclass(frozen=True, eq=False)
class Space:
    """Rows that are ready to be searched, so that a query pays only for the entries in its own columns."""

    rows: Ratings
    metric: Metric
    table: Table
    queries: PreparedRows
    candidates: PreparedRows
    index: Index

    @classmethod
    def new(cls, rows: Ratings, metric: Metric) -> "Space":
        """Prepare `rows` afresh."""
        table = Table(rows.matrix, rows.is_transposed)
        candidates = prepared(metric, rows, table, are_queries=False)
        queries = prepared(metric, rows, table, are_queries=True) if has_two_sides(metric) else candidates
        if queries is not candidates and np.array_equal(queries.matrix.values, candidates.matrix.values):
            queries = queries._replace(matrix=candidates.matrix)  # so that one transpose serves both
        return cls(rows, metric, table, queries, candidates, Index.of(candidates))

    @classmethod
    def of(cls, rows: Ratings, metric: Metric) -> "Space":
        """Prepare `rows`, or reuse what an earlier call prepared in the same way.

        A user's own `prepare` runs every time, since it may read something that has changed.
        """
        if not is_built_in(metric.prepare):
            return cls.new(rows, metric)
        cache = _cache_of(rows)
        key = metric.prepare, metric.prepare and metric.params, has_two_sides(metric), bool(metric.on_rows)
        if (space := cache.spaces.get(key)) is None:
            # The cache holds a twin, since `rows` itself would then never be freed.
            space = cls.new(Ratings.from_parts(rows.parts, rows.is_transposed, check=False), metric)
            cache.spaces = dict([*cache.spaces.items(), (key, space)][-_SPACES_KEPT:])
        return space if space.metric is metric else replace(space, metric=metric)

    def top_k(self, k: int | None, threads: int | None = None, *, memory: int | None = None) -> TopK:
        """The best `k` matches of every row. None keeps them all."""
        return best_among(self.queries, self.index, self.metric, _count(k), Resources(threads, memory))

    def top_k_at(self, positions: Array, k: int | None, threads: int | None = None) -> TopK:
        """The best `k` matches of the rows at `positions`."""
        queries, resources = self.queries.take(positions), Resources(threads)
        return top_k_for(queries, self.index, self.metric, _count(k), selves=positions, resources=resources)

    def top_k_for(
        self,
        others: Ratings,
        k: int | None,
        threads: int | None = None,
        selves: Array | None = None,
        *,
        memory: int | None = None,
    ) -> TopK:
        """The best `k` matches of rows from another table, with columns aligned by id.

        Row r of `others` never matches the row at `selves[r]`, which is -1 for none.
        """
        queries, n_columns = aligned(self.metric, others, self.rows, self.table)
        resources = Resources(threads, memory)
        return best_for(queries, self.index, self.metric, _count(k), resources, n_columns, selves)


def _count(k: int | None) -> int:
    return ALL if k is None else k


def rows_from(source: Any, metric: Metric) -> Ratings:
    """Read `source` as rows to compare. A bare array holds vectors, and a SciPy matrix is not copied."""
    if sources.is_sparse(source):
        return Ratings.from_columns(sources.from_sparse(source))
    is_array = isinstance(source, np.ndarray) and source.dtype.kind in "biufc"
    rows = Ratings.from_vectors(source) if is_array else as_ratings(source)
    if not (metric.on_sets and rows.are_vectors):
        return rows
    cache = _cache_of(rows)
    if cache.members is None:
        cache.members = rows.keep(rows.matrix.values != 0)
    return cache.members


@dataclass
class _Cache:
    """What searches have worked out from one `Ratings`."""

    spaces: dict[tuple[object, ...], Space] = field(default_factory=dict)
    members: Ratings | None = None
    """Vectors without their zeros, as set metrics read them."""


_caches: dict[int, _Cache] = {}
"""By the `id` of each `Ratings`, which as a mapping has no hash. An entry goes when its ratings do."""


def _cache_of(rows: Ratings) -> _Cache:
    if (cache := _caches.get(id(rows))) is None:
        cache = _caches.setdefault(id(rows), _Cache())
        weakref.finalize(rows, _caches.pop, id(rows), None)
    return cache
