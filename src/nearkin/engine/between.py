"""Two blocks of rows against each other, for a search in tiles."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import CannotCompileError
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.engine import plan
from nearkin.engine.fold import Fold, fold_of
from nearkin.engine.kernels.shortlists import new_shortlists
from nearkin.engine.parts import Index, PreparedRows, RowStats, TopK, row_stats_of
from nearkin.engine.run import top_k_for
from nearkin.engine.run_panel import Task, by_size, has_one_sum, ranked, sweep_all
from nearkin.engine.run_scatter import Listed, Search, scatter_all
from nearkin.engine.storage import Storage, arranged, storages_within
from nearkin.metrics.metric import Metric

Both = tuple[PreparedRows, PreparedRows]
"""The same rows as queries and as candidates."""

_SAMPLE = 2**16


def top_k_between(
    first: Both, second: Both, metric: Metric, k: int, resources: Resources
) -> tuple[TopK, TopK]:
    """The best of `second` for each row of `first`, and the reverse. Where it can, one fold serves both."""
    sides = (*first, *second)
    (few, _), (many, _) = first, second
    if few.matrix.n_rows > many.matrix.n_rows:
        to_first, to_second = top_k_between(second, first, metric, k, resources)
        return to_second, to_first
    fold = fold_of(metric, all(side.matrix.extent == (1.0, 1.0) for side in sides))
    if choices := _storages_that_pay(first, second, fold, k, resources):
        with suppress(CannotCompileError):
            return _swept(
                first, second, choices, fold, min(k, many.matrix.n_rows), thread_count(resources.threads)
            )
    return (
        top_k_for(few, Index.of(second[1]), metric, k, resources=resources),
        top_k_for(many, Index.of(first[1]), metric, k, resources=resources),
    )


def _storages_that_pay(first: Both, second: Both, fold: Fold, k: int, resources: Resources) -> list[Storage]:
    """The storages to try; none where scattering is cheaper, or the only way."""
    laid, streamed = first[0].matrix, second[1].matrix
    if (
        fold.metric.on_rows
        or not (laid.n_entries and streamed.n_entries)
        or plan.prefers_plain(laid.n_entries, lambda: False)
        or not all(
            has_one_sum(fold, queries.matrix, others.matrix, []) for queries, others in (first, second)
        )
        or not (choices := storages_within(resources, k, fold, laid, streamed))
    ):
        return []
    # The work of one row, counted for both directions. The plan's own choice then decides for all alike.
    work = _sampled_sizes(laid) @ _sampled_sizes(streamed) / laid.n_rows
    each = np.full(laid.n_rows, int(2 * work))
    per_entry = plan.entry_cost(fold, choices[0].column_bytes, laid.n_columns)
    head = plan.head_for(each, 2 * streamed.n_rows, streamed.n_entries, k, fold, per_entry)
    return choices if 2 * head > laid.n_rows else []


def _sampled_sizes(matrix: Matrix) -> Array:
    """The size of each column; of a large matrix, as a sample tells it."""
    if matrix.n_entries <= 4 * _SAMPLE:
        return np.bincount(matrix.indices, minlength=matrix.n_columns)
    sample = matrix.indices[np.random.default_rng(0).integers(matrix.n_entries, size=_SAMPLE)]
    return np.bincount(sample, minlength=matrix.n_columns) * (matrix.n_entries / _SAMPLE)


def _swept(
    first: Both, second: Both, choices: list[Storage], fold: Fold, k: int, threads: int
) -> tuple[TopK, TopK]:
    """The rows of both are numbered as one table, in which `first` is the head and is not streamed."""
    laid, streamed = first[0].matrix, second[1].matrix
    head, n, width = laid.n_rows, laid.n_rows + streamed.n_rows, laid.n_columns
    laid_order, streamed_order = by_size(laid.sizes), by_size(streamed.sizes)
    rows = arranged(choices, (laid, laid_order), (streamed, streamed_order), threads)
    pattern = rows.streamed.pattern
    pattern = replace(pattern, indptr=np.concatenate([np.zeros(head, np.int64), pattern.indptr]))
    rows = rows._replace(streamed=rows.streamed._replace(pattern=pattern))
    order = np.concatenate([laid_order, head + streamed_order])
    as_query, as_candidate = (_joined(a.row_stats, b.row_stats) for a, b in zip(first, second, strict=True))
    known, lists = ranked(as_query, as_candidate, order, order), new_shortlists(n, k, n, fold.rules.min_key)
    sweep_all(rows, known, known, lists, Task(head, fold, k, width, threads))
    del rows

    # With no postings left to walk, scatter only sorts the shortlists.
    nothing = Matrix(np.zeros(n + 1), laid.indices[:0], laid.values[:0], width)
    queries, none = PreparedRows(nothing, as_query), np.zeros(n, np.int64)
    search = Search(
        queries, Index.of(queries), fold, k, (nothing.indptr, nothing.indices), width, Resources(threads)
    )
    indptr, positions, scores, overlaps = scatter_all(search, nothing, none, none, Listed(lists, order, n))
    cut = indptr[head]
    return (
        TopK(indptr[: head + 1], positions[:cut] - np.int32(head), scores[:cut], overlaps[:cut]),
        TopK(indptr[head:] - cut, positions[cut:], scores[cut:], overlaps[cut:]),
    )


def _joined(first: RowStats, second: RowStats) -> RowStats:
    return row_stats_of(*map(np.concatenate, zip(first, second, strict=True)))
