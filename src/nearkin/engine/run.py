"""The engine's two calls: the best matches among one table's rows, and for other rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.errors import warn
from nearkin.core.matrix import Matrix
from nearkin.core.ragged import Positions
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.engine import plan
from nearkin.engine.compiling.compiler import CannotCompileError, call
from nearkin.engine.fold import Fold, fold_of
from nearkin.engine.kernels import layouts
from nearkin.engine.parts import Index, PreparedRows, TopK, sparse_of
from nearkin.engine.plain import plain_top_k
from nearkin.engine.run_panel import Task, by_size, has_one_sum, sweep_among, sweep_for
from nearkin.engine.run_scatter import postings_of, scatter_all, scatter_one, work_of
from nearkin.engine.storage import storages_within
from nearkin.metrics.metric import Metric

_SLOW_STEPS = 200_000
_FEWEST_FOR_A_PANEL = 8


def top_k_among(
    queries: PreparedRows, index: Index, metric: Metric, k: int, resources: Resources | int | None = None
) -> TopK:
    """Each row's best `k` other rows. `queries` are the rows of `index`, prepared as queries."""
    resources = resources if isinstance(resources, Resources) else Resources(resources)
    n, n_columns = index.n_rows, queries.matrix.n_columns
    skip = np.arange(n + 1), np.arange(n, dtype=np.int32)
    k = max(1, min(k, n - 1))
    compiled = partial(_among, queries, index, _fold(metric, queries, index), k, skip, resources)
    return _compiled_or_plain(compiled, queries, index, metric, k, n_columns, skip)


def top_k_for(
    queries: PreparedRows,
    index: Index,
    metric: Metric,
    k: int,
    *,
    selves: Array | None = None,
    skip: Matrix | Positions | None = None,
    n_columns: int | None = None,
    threads: int | None = None,
    resources: Resources | None = None,
) -> TopK:
    """Each query's best `k` candidates.

    Query q never matches candidate `selves[q]` (-1 for none), or else those in row q of `skip`.
    `n_columns` is what `pair.columns` says, where the queries had columns that the candidates lack.
    """
    n_columns = queries.matrix.n_columns if n_columns is None else n_columns
    if skip is None:
        selves = np.full(queries.matrix.n_rows, -1) if selves is None else selves
        skipped = offsets_of(selves >= 0), selves[selves >= 0].astype(np.int32)
    else:
        selves, skipped = None, (skip.indptr, skip.indices) if isinstance(skip, Matrix) else skip
    k = max(1, min(k, index.n_rows))
    fold = _fold(metric, queries, index)
    compiled = partial(
        _for, queries, index, fold, k, selves, skipped, n_columns, resources or Resources(threads)
    )
    return _compiled_or_plain(compiled, queries, index, metric, k, n_columns, skipped)


def _fold(metric: Metric, queries: PreparedRows, index: Index) -> Fold:
    return fold_of(metric, index.stored.extent == (1.0, 1.0) == queries.matrix.extent)


def _compiled_or_plain(
    compiled: Callable[[], TopK],
    queries: PreparedRows,
    index: Index,
    metric: Metric,
    k: int,
    n_columns: int,
    skip: tuple[Array, Array],
) -> TopK:
    def steps() -> int:
        return int(index.column_sizes[queries.matrix.indices].sum())

    is_empty = not queries.matrix.n_entries or not index.stored.n_entries
    if is_empty:
        return TopK.empty(np.zeros(queries.matrix.n_rows, np.int64))
    if not (plan.may_stay_in_python(queries.matrix.n_entries) and plan.stays_in_python(steps())):
        reason = "it is a function of whole rows"
        try:
            if metric.on_rows is None:
                return compiled()
        except CannotCompileError as error:
            reason = f"Numba cannot compile it ({error})"
        if steps() > _SLOW_STEPS:
            warn(
                f"This metric runs in plain Python, which is slow, because {reason}. "
                "A Metric(start, step, finish) in plain arithmetic runs hundreds of times faster."
            )
    return plain_top_k(queries, index, metric, k, n_columns, skip)


def _column_sizes(matrix: Matrix, order: Array) -> tuple[Array, Array]:
    sizes, meetings = np.zeros(matrix.n_columns, np.int32), np.empty(len(order), np.int64)
    call(layouts.count_columns, *sparse_of(matrix)[:2], frozen(order), sizes, meetings)
    return sizes, meetings


def _among(
    queries: PreparedRows, index: Index, fold: Fold, k: int, skip: tuple[Array, Array], resources: Resources
) -> TopK:
    matrix, threads = index.stored, thread_count(resources.threads)
    order = by_size(matrix.sizes)
    column_sizes, meetings = _column_sizes(matrix, order)
    head, listed, tail = 0, None, np.arange(matrix.n_rows)
    if plan.is_worth_a_panel(meetings.item(0)) and (
        choices := storages_within(resources, k, fold, queries.matrix, matrix)
    ):
        passes = 1 if has_one_sum(fold, queries.matrix, matrix, choices) else 2
        per_entry = plan.entry_cost(fold, choices[0].column_bytes, matrix.n_columns)
        head = plan.head_among(matrix.sizes[order], meetings, k, fold, per_entry, passes)
    if head:
        task = Task(head, fold, k, matrix.n_columns, threads)
        listed = sweep_among(queries, PreparedRows(matrix, index.row_stats), order, choices, task), order
        tail = np.sort(order[head:])
        column_sizes = _column_sizes(matrix, tail)[0]
    postings = postings_of(matrix, tail, column_sizes, not fold.counts_only)
    work = work_of(matrix, tail, column_sizes)
    most_met = np.maximum(work - matrix.sizes, 0)
    return scatter_all(
        queries, index, postings, work, most_met, skip, listed, fold, k, matrix.n_columns, threads
    )


def _for(
    queries: PreparedRows,
    index: Index,
    fold: Fold,
    k: int,
    selves: Array | None,
    skip: tuple[Array, Array],
    n_columns: int,
    resources: Resources,
) -> TopK:
    matrix, listed = queries.matrix, None
    if matrix.n_rows == 1 and not plan.is_forced():
        return scatter_one(queries, index, skip, fold, k, n_columns)
    threads = thread_count(resources.threads)
    work = work_of(matrix, np.arange(matrix.n_rows), index.column_sizes)
    may_sweep = index.rows is not None and matrix.n_rows >= _FEWEST_FOR_A_PANEL
    may_sweep = may_sweep and plan.is_worth_a_panel(int(work.sum()))
    if (
        selves is not None
        and may_sweep
        and (choices := storages_within(resources, k, fold, matrix, index.stored))
    ):
        order = np.argsort(-work, kind="stable")
        per_entry = plan.entry_cost(fold, choices[0].column_bytes, matrix.n_columns)
        if head := plan.head_for(work[order], index.n_rows, index.stored.n_entries, k, fold, per_entry):
            task = Task(head, fold, k, n_columns, threads)
            lists = sweep_for(
                queries, PreparedRows(index.stored, index.row_stats), order, selves, choices, task
            )
            listed, work[order[:head]] = (lists, order[:head]), 0
    postings = sparse_of(index.postings if work.any() else index.stored)
    return scatter_all(queries, index, postings, work, work, skip, listed, fold, k, n_columns, threads)
