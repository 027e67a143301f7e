"""A table of candidates as one metric sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings, as_ratings
from nearkin.engine import Index, PreparedRows, TopK, top_k_among, top_k_for
from nearkin.engine.compiling.fingerprint import fingerprint
from nearkin.engine.parts import row_stats_of
from nearkin.metrics.metric import Metric, Params, Prepare
from nearkin.metrics.rows import Rows, Table, with_norms
from nearkin.reading import sources

_SPACES_KEPT = 4


def rows_from(source: Any, metric: Metric) -> Ratings:
    """`source` as rows to compare. A bare array holds vectors; a SciPy matrix is not copied."""
    if sources.is_sparse(source):
        return Ratings.from_parts(sources.from_sparse(source))
    rows = (
        Ratings.from_vectors(source)
        if isinstance(source, np.ndarray) and source.dtype.kind in "biufc"
        else as_ratings(source)
    )
    if metric.on_sets and rows.are_vectors:
        if "members" not in rows.derived:
            rows.derived["members"] = rows.keep(rows.matrix.values != 0)
        rows = rows.derived["members"]
    return rows


@dataclass(frozen=True, eq=False)
class Preparation:
    """The part of a metric that decides what the engine is given."""

    prepare: Prepare
    params: Params
    symmetric: bool
    with_mappings: bool

    @classmethod
    def of(cls, metric: Metric) -> "Preparation":
        symmetric = metric.symmetric or metric.prepare is None
        return cls(metric.prepare or with_norms, metric.params, symmetric, bool(metric.on_rows))

    def side(
        self,
        source: Ratings,
        table: Table,
        are_queries: bool,
        places: Array | None = None,
        positions: Array | None = None,
    ) -> PreparedRows:
        matrix = source.matrix
        rows = Rows(matrix, table, are_queries, places, positions)
        values, stats = map(np.asarray, self.prepare(rows, self.params))
        if values.shape != (matrix.n_entries,) or stats.shape != (matrix.n_rows,):
            raise InputError(
                f"A metric's prepare must return {matrix.n_entries} values and {matrix.n_rows} row "
                f"statistics, not arrays of shapes {values.shape} and {stats.shape}."
            )
        prepared = matrix.with_values(values)
        if not np.isfinite(prepared.extent).all():
            raise InputError("The values that this metric prepared are not all finite.")
        mappings = np.fromiter(source.values(), object, len(source)) if self.with_mappings else None
        return PreparedRows(prepared, row_stats_of(matrix.sizes, stats), mappings)


@dataclass(frozen=True, eq=False)
class Space:
    """Holds what is costly to prepare, so that a later query pays only for its own postings."""

    rows: Ratings
    preparation: Preparation

    @classmethod
    def of(cls, rows: Ratings, metric: Metric, keep: bool = True) -> "Space":
        """With `keep`, the space stays with `rows` for the next call."""
        prepare = metric.prepare or with_norms
        is_two_sided = not metric.symmetric and metric.prepare is not None
        key = (
            fingerprint(prepare),
            metric.params if metric.prepare else (),
            is_two_sided,
            bool(metric.on_rows),
        )
        kept: dict[Any, Space] = rows.derived.get("spaces", {})
        if key in kept:
            return kept[key]
        # A twin without the cache, so that `rows` and its spaces form no cycle and are freed at once.
        twin = Ratings.from_parts(rows.parts, rows.is_transposed, check=False)
        space = cls(twin, Preparation.of(metric))
        if keep:
            rows.derived["spaces"] = dict([*kept.items(), (key, space)][-_SPACES_KEPT:])
        return space

    @cached_property
    def table(self) -> Table:
        return Table(self.rows.matrix, self.rows.is_transposed)

    @cached_property
    def candidates(self) -> PreparedRows:
        return self.preparation.side(self.rows, self.table, are_queries=False)

    @cached_property
    def queries(self) -> PreparedRows:
        if self.preparation.symmetric:
            return self.candidates
        return self.preparation.side(self.rows, self.table, are_queries=True)

    @cached_property
    def index(self) -> Index:
        return Index.of(self.candidates)

    def among(self, metric: Metric, k: int, threads: int | None = None) -> TopK:
        """The best matches of every row."""
        return top_k_among(self.queries, self.index, metric, k, threads)

    def of_rows(self, positions: Array, metric: Metric, k: int, threads: int | None = None) -> TopK:
        """The best matches of some rows."""
        return top_k_for(
            self.queries.take(positions), self.index, metric, k, selves=positions, threads=threads
        )

    def of_others(
        self, others: Ratings, metric: Metric, k: int, threads: int | None = None, selves: Array | None = None
    ) -> TopK:
        """The best matches of rows from another table, with columns aligned by id."""
        queries, n_columns = self.aligned(others)
        return top_k_for(queries, self.index, metric, k, selves=selves, n_columns=n_columns, threads=threads)

    def aligned(self, others: Ratings) -> tuple[PreparedRows, int]:
        """Other rows as queries in this table's columns, and how many columns both tables have in all.

        A column that the table lacks still counts in its row's size and statistic.
        """
        places = self.rows.item_ids.positions(others.item_ids)
        side = self.preparation.side(others, self.table, True, places)
        known = side.matrix if (places >= 0).all() else side.matrix.keep(places[side.matrix.indices] >= 0)
        matrix = Matrix(known.indptr, places[known.indices], known.values, self.rows.n_items)
        return side._replace(matrix=matrix), self.rows.n_items + int((places < 0).sum())
