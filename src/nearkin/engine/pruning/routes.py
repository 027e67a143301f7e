"""Choosing between a pruned search and the full one. Every route gives the same bits."""

from collections.abc import Callable

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.engine.between import Both, top_k_between
from nearkin.engine.parts import Index, PreparedRows, TopK
from nearkin.engine.pruning import dense, prefix
from nearkin.engine.pruning.ranking import check_results
from nearkin.engine.run import top_k_among, top_k_for
from nearkin.metrics.catalogue import spec_of
from nearkin.metrics.metric import Metric

_FIRST_K = 32  # a join first asks for so many matches of each row
_LONG_LIST = 1024
_MATCH_BYTES = 56  # what the full search sets aside for each match that it might find
_BATCH_BYTES = 2**27
_BYTES_PER_THREAD = 2**24  # with less, there is no room for a pruned search's buffers
_SMALLEST_THRESHOLD = 1e-100  # a lower one only asks for positive scores, and leaves most pairs in


def expected_matches(metric: Metric, k: int) -> int:
    """How many matches of a row to plan memory for: `k`, or a few in a join.

    A join is a search whose lists are ended by a threshold, and not by `k`.
    """
    has_threshold = metric.min_score > _SMALLEST_THRESHOLD or metric.min_overlap > 1
    return _FIRST_K if has_threshold and k > _LONG_LIST else k


def best_among(queries: PreparedRows, index: Index, metric: Metric, k: int, resources: Resources) -> TopK:
    """`top_k_among`, by the fastest route."""

    def full_search(k: int) -> TopK:
        return top_k_among(queries, index, metric, k, resources)

    selves = np.arange(index.n_rows)
    return _best(full_search, queries, index, metric, k, resources, selves, queries.matrix.n_columns)


def best_for(
    queries: PreparedRows,
    index: Index,
    metric: Metric,
    k: int,
    resources: Resources,
    n_columns: int,
    selves: Array | None = None,
) -> TopK:
    """`top_k_for`, by the fastest route."""
    selves = np.full(queries.matrix.n_rows, -1) if selves is None else selves.astype(np.int64)

    def full_search(k: int) -> TopK:
        return top_k_for(queries, index, metric, k, selves=selves, n_columns=n_columns, resources=resources)

    return _best(full_search, queries, index, metric, k, resources, selves, n_columns)


def best_between(
    first: Both, second: Both, metric: Metric, k: int, resources: Resources
) -> tuple[TopK, TopK]:
    """`top_k_between`, by the fastest route."""
    may_prune = _has_bound(metric, resources) and (
        dense.applies(first[0], second[1], metric, k) or prefix.may_apply(first[0], second[1], metric)
    )
    if not may_prune and expected_matches(metric, k) == k:
        return top_k_between(first, second, metric, k, resources)
    n_columns = first[0].matrix.n_columns
    return (
        best_for(first[0], Index.of(second[1]), metric, k, resources, n_columns),
        best_for(second[0], Index.of(first[1]), metric, k, resources, n_columns),
    )


def _has_bound(metric: Metric, resources: Resources) -> bool:
    if metric.geometry is None or metric.admits is not None:
        return False
    if metric.name is not None and spec_of(metric) is None:  # an altered copy never made that promise
        return False
    return resources.memory is None or resources.memory >= _BYTES_PER_THREAD * thread_count(resources.threads)


def _best(
    full_search: Callable[[int], TopK],
    queries: PreparedRows,
    index: Index,
    metric: Metric,
    k: int,
    resources: Resources,
    selves: Array,
    n_columns: int,
) -> TopK:
    candidates, has_bound = PreparedRows(index.stored, index.row_stats), _has_bound(metric, resources)
    batch_bytes = min(_BATCH_BYTES, (resources.memory or 4 * _BATCH_BYTES) // 4)
    batch = max(1, batch_bytes // (_MATCH_BYTES * max(1, min(k, index.n_rows))))
    first_k = k if len(selves) <= batch else expected_matches(metric, k)

    if has_bound and dense.applies(queries, candidates, metric, first_k):
        best, redo = dense.search(
            queries, candidates, metric, first_k, selves, thread_count(resources.threads)
        )
        if 2 * len(redo) > len(selves):  # the full search meets each pair only once
            best, redo = full_search(first_k), redo[:0]
    elif has_bound and (prefixes := prefix.prefixes_that_pay(queries, candidates, metric)):
        return prefix.search(queries, candidates, prefixes, metric, k, selves, resources)
    else:
        best, redo = full_search(first_k), selves[:0]
    if first_k < k:
        redo = np.union1d(redo, np.flatnonzero(best.sizes == first_k))
    if not len(redo):
        return best

    parts, n_matches = [best], len(best.scores)
    for rows in np.split(redo, range(batch, len(redo), batch)):
        asked = queries.take(rows)
        found = top_k_for(
            asked, index, metric, k, selves=selves[rows], n_columns=n_columns, resources=resources
        )
        parts.append(TopK(*map(np.copy, found)))  # which frees the room that it did not use
        check_results(n_matches := n_matches + len(found.scores), resources.memory)
    lists = np.arange(len(selves))
    lists[redo] = len(selves) + np.arange(len(redo))
    return ragged.take(ragged.stacked(parts), lists)
