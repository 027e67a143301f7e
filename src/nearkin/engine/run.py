"""The engine's two calls: the top matches among one table's rows, and for other rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import CannotCompileError
from nearkin.core.errors import warn
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.engine import plan
from nearkin.engine.fold import Fold, fold_of
from nearkin.engine.kernels import layouts
from nearkin.engine.parts import Index, PreparedRows, TopK
from nearkin.engine.plain import plain_top_k
from nearkin.engine.run_panel import Task, by_size, has_one_sum, sweep_among, sweep_for
from nearkin.engine.run_scatter import Listed, Search, is_cached, scatter_all, scatter_one, work_of
from nearkin.engine.storage import storages_within
from nearkin.engine.twins import twins_in
from nearkin.metrics.metric import Metric

_SLOW_STEPS = 200_000
_FEWEST_FOR_A_PANEL = 8
_UNLIMITED = Resources()


def top_k_among(
    queries: PreparedRows, index: Index, metric: Metric, k: int, resources: Resources = _UNLIMITED
) -> TopK:
    """Each row's top `k` other rows. `queries` are the rows of `index`, prepared as queries.

    Panels are used only where they fit in `resources.memory`.
    """
    n, fold = index.n_rows, _fold(metric, queries, index)
    skip = np.arange(n + 1), np.arange(n, dtype=np.int32)
    search = Search(queries, index, fold, max(1, min(k, n - 1)), skip, queries.matrix.n_columns, resources)
    return _compiled_or_plain(_among, search)


def top_k_for(
    queries: PreparedRows,
    index: Index,
    metric: Metric,
    k: int,
    *,
    selves: Array | None = None,
    skip: Matrix | None = None,
    n_columns: int | None = None,
    resources: Resources = _UNLIMITED,
) -> TopK:
    """Each query's top `k` candidates.

    Query q never matches candidate `selves[q]` (-1 for none), or else those in row q of `skip`.
    `n_columns` is what `pair.columns` says, where the queries had columns that the candidates lack.
    """
    if skip is not None:
        selves, skipped = None, (skip.indptr, skip.indices)
    elif queries.matrix.n_rows == 1 and selves is not None:
        skipped = np.array((0, selves.item() >= 0)), selves.astype(np.int32)
    else:
        selves = np.full(queries.matrix.n_rows, -1) if selves is None else selves
        skipped = offsets_of(selves >= 0), selves[selves >= 0].astype(np.int32)
    n_columns = queries.matrix.n_columns if n_columns is None else n_columns
    fold, k = _fold(metric, queries, index), max(1, min(k, index.n_rows))
    search = Search(queries, index, fold, k, skipped, n_columns, resources)
    is_one = queries.matrix.n_rows == 1 and not plan.is_forced()
    return _compiled_or_plain(scatter_one if is_one else partial(_for, selves), search)


def _fold(metric: Metric, queries: PreparedRows, index: Index) -> Fold:
    return fold_of(metric, index.stored.extent == (1.0, 1.0) == queries.matrix.extent)


def _compiled_or_plain(compiled: Callable[[Search], TopK], search: Search) -> TopK:
    queries, index, metric = search.queries, search.index, search.fold.metric
    sizes = queries.matrix.n_entries, index.stored.n_entries
    if 0 in sizes:
        return TopK.empty(np.zeros(queries.matrix.n_rows, np.int64))
    if not plan.prefers_plain(max(sizes), partial(is_cached, search)):
        reason = "it is a function of whole rows"
        try:
            if metric.on_rows is None:
                return compiled(search)
        except CannotCompileError as error:
            reason = str(error)
        if index.column_sizes[queries.matrix.indices].sum() > _SLOW_STEPS:
            warn(
                f"This metric runs in plain Python, which is slow, because {reason}. "
                "A Metric(start, step, finish) in plain arithmetic runs hundreds of times faster."
            )
    return plain_top_k(queries, index, metric, search.k, search.n_columns, search.skip)


def _among(search: Search) -> TopK:
    matrix = search.index.stored
    column_sizes, listed, tail = matrix.column_sizes, None, np.arange(matrix.n_rows)
    if plan.is_worth_a_panel(int(column_sizes @ column_sizes)) and (listed := _head_among(search)):
        tail = np.sort(listed.owners[listed.n_complete :])
        column_sizes = _meetings(matrix, tail)[0].astype(np.int64)
    values = matrix.values[:0] if search.fold.counts_only else matrix.values
    postings = Matrix(*matrix.rows_by_columns(tail, column_sizes, values), matrix.n_rows)
    work, _ = work_of(matrix, tail, column_sizes)
    most_met = np.maximum(work - matrix.sizes, 0)
    if search.resources.memory is not None or (twins := twins_in(search.queries)) is None:
        return scatter_all(search, postings, work, most_met, listed)
    copies, shared = np.full(matrix.n_rows, -1, np.int32), _for_leaders(search, twins.leaders)
    copies[twins.members], work[twins.members] = twins.groups, 0
    return scatter_all(search, postings, work, most_met, listed, (copies, shared))


def _for_leaders(search: Search, leaders: Array) -> TopK:
    """The lists that twins share. Each has one match more and skips nobody, since a twin drops itself."""
    no_skips = np.zeros(len(leaders) + 1, np.int64), np.empty(0, np.int32)
    return _for(None, search._replace(queries=search.queries.take(leaders), k=search.k + 1, skip=no_skips))


def _head_among(search: Search) -> Listed | None:
    """Let the largest rows meet all others in panels, if that pays."""
    queries, index, fold, k, _, n_columns, resources = search
    matrix = index.stored
    if not (choices := storages_within(resources, k, fold, queries.matrix, matrix)):
        return None
    order = by_size(matrix.sizes)
    passes = 1 if has_one_sum(fold, queries.matrix, matrix, choices) else 2
    per_entry = plan.entry_cost(fold, choices[0].column_bytes, n_columns)
    if not (
        head := plan.head_among(matrix.sizes[order], _meetings(matrix, order)[1], k, fold, per_entry, passes)
    ):
        return None
    task = Task(head, fold, k, n_columns, thread_count(resources.threads))
    return Listed(
        sweep_among(queries, PreparedRows(matrix, index.row_stats), order, choices, task), order, head
    )


def _meetings(matrix: Matrix, order: Array) -> tuple[Array, Array]:
    """The column sizes of the rows in `order`, and how many postings those from each one on would walk."""
    column_sizes, meetings = np.zeros(matrix.n_columns, np.int32), np.empty(len(order), np.int64)
    layouts.count_meetings(matrix, order, column_sizes, meetings)
    return column_sizes, meetings


def _for(selves: Array | None, search: Search) -> TopK:
    matrix, index, listed = search.queries.matrix, search.index, None
    work, total = work_of(matrix, np.arange(matrix.n_rows), index.column_sizes)
    may_sweep = (
        index.rows is not None and matrix.n_rows >= _FEWEST_FOR_A_PANEL and plan.is_worth_a_panel(total)
    )
    if selves is not None and may_sweep and (listed := _head_for(search, selves, work)):
        work[listed.owners] = 0
    # A query that has no work has no room either, or a complete list, so it reads no postings.
    return scatter_all(search, index.postings if work.any() else index.stored, work, work, listed)


def _head_for(search: Search, selves: Array, work: Array) -> Listed | None:
    """Let the queries that have most `work` meet the candidates in panels, if that pays."""
    queries, index, fold, k, _, n_columns, resources = search
    if not (choices := storages_within(resources, k, fold, queries.matrix, index.stored)):
        return None
    order = np.argsort(-work, kind="stable")
    per_entry = plan.entry_cost(fold, choices[0].column_bytes, queries.matrix.n_columns)
    if not (head := plan.head_for(work[order], index.n_rows, index.stored.n_entries, k, fold, per_entry)):
        return None
    task = Task(head, fold, k, n_columns, thread_count(resources.threads))
    candidates = PreparedRows(index.stored, index.row_stats)
    return Listed(sweep_for(queries, candidates, order, selves, choices, task), order[:head], head)
