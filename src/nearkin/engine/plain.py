"""The traversal in plain Python: for tiny jobs, and for functions that cannot be compiled."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.progress import report
from nearkin.engine.parts import Index, PreparedRows, TopK
from nearkin.metrics.metric import Metric, Pair
from nearkin.metrics.scores import ranking_key, rules_of, score_of

Shared = list[tuple[Any, Any]]


def plain_top_k(
    queries: PreparedRows, index: Index, metric: Metric, k: int, n_columns: int, skip: tuple[Array, Array]
) -> TopK:
    """Each query's top k, with the same bits as the compiled traversals."""
    rules, (skip_indptr, skip_indices) = rules_of(metric), skip
    lists = []
    with np.errstate(all="ignore"):  # as in compiled code, 1 / 0 is infinite
        for query in range(queries.matrix.n_rows):
            skipped = set(skip_indices[skip_indptr[query] : skip_indptr[query + 1]].tolist())
            keyed = [
                (ranking_key(score, pair.overlap, rules), candidate, int(pair.overlap))
                for candidate, pair, score in scored(queries, query, index, metric, n_columns, skipped)
                if metric.admits is None or metric.admits(pair)
            ]
            lists.append(sorted((entry for entry in keyed if entry[0] >= rules.min_key), reverse=True)[:k])
            report("Matching", (query + 1) / queries.matrix.n_rows)
        entries = [entry for entries in lists for entry in entries]
        scores = np.array([score_of(key) for key, _, _ in entries], np.float64)
    positions, overlaps = (np.array([entry[at] for entry in entries], np.int32) for at in (1, 2))
    return TopK(
        offsets_of(np.array([len(entries) for entries in lists], np.int64)), positions, scores, overlaps
    )


def scored(
    queries: PreparedRows, query: int, index: Index, metric: Metric, n_columns: int, skipped: set[int]
) -> Iterator[tuple[int, Pair, float]]:
    """Each candidate that shares a column with the query, and what `finish` gives for it."""
    met: defaultdict[int, Shared] = defaultdict(list)
    columns, values = queries.matrix.row(query)
    for column, x in zip(columns.tolist(), values.astype(np.float64), strict=True):
        candidates, ys = index.postings.row(column)
        for candidate, y in zip(candidates.tolist(), ys.astype(np.float64), strict=True):
            met[candidate].append((x, y))
    (x_sizes, x_stats), (y_sizes, y_stats), width = queries.row_stats, index.row_stats, np.float64(n_columns)
    params = tuple(map(np.float64, metric.params))
    for candidate, shared in met.items():
        if candidate in skipped:
            continue
        pair = Pair(
            np.float64(len(shared)),
            x_sizes[query],
            y_sizes[candidate],
            x_stats[query],
            y_stats[candidate],
            width,
        )
        if metric.on_rows is not None:
            assert queries.mappings is not None and index.mappings is not None  # noqa: PT018
            state: Any = (metric.on_rows(queries.mappings[query], index.mappings[candidate]),)
        elif metric.on_shared is not None:
            state = (metric.on_shared(*np.array(shared).T.copy()),)
        else:
            state = _fold(metric, shared, params)
        yield candidate, pair, _as_score(metric.finish(state, pair, params))


def _fold(metric: Metric, shared: Shared, params: tuple[Any, ...]) -> Any:
    state = tuple(map(np.float64, metric.start))
    for x, y in shared:
        stepped = metric.step(state, x, y, params)
        if not isinstance(stepped, tuple) or len(stepped) != len(state):
            raise InputError(f"A metric's step must return a tuple as long as its start, not {stepped!r}.")
        state = tuple(map(np.float64, stepped))
    return state


def _as_score(score: Any) -> float:
    try:
        return np.float64(math.nan if score is None else float(score))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A metric must give a number, or NaN or None for undefined, not {score!r}."
        ) from error
