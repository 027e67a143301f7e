"""Weighted means over the nearest neighbors that rated a target, for many predictions at once.

No table of all similarities is kept. Pairs are grouped by their query row, and each block of those
rows gets all its neighbors from the engine, best first.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.progress import listening, report
from nearkin.core.threads import share_out, thread_count
from nearkin.engine import TopK
from nearkin.engine.plan import run_loop
from nearkin.metrics.numerics import bits_of
from nearkin.ranking.lists import blocks_of

_PAIRS_AT_ONCE = 4096


class Near(NamedTuple):
    """Each query's neighbors, best first: how much each weighs, and what is added to its ratings."""

    indptr: Array
    positions: Array
    weights: Array
    shifts: Array


def by_similarity(best: TopK) -> Near:
    return Near(best.indptr, best.positions, best.scores, np.zeros(len(best.scores)))


def weighted_means(
    near: Callable[[Array], Near], queries: Array, targets: Array, raters: Matrix, k: int, threads: int | None
) -> tuple[Array, Array]:
    """For each pair, the mean over the `k` nearest in the target's row of `raters`, and their count."""
    means, counts = np.zeros(len(queries)), np.zeros(len(queries), np.int32)
    order = np.argsort(queries, kind="stable")
    distinct, sizes = np.unique(queries, return_counts=True)
    offsets, rated = (
        offsets_of(sizes),
        (raters.indptr, raters.indices, frozen(raters.values.astype(np.float64, copy=False))),
    )
    blocks = list(blocks_of(len(distinct), raters.n_columns // 4)) if len(distinct) else []
    for done, block in enumerate(blocks):
        with listening(None):
            lists = Near(*map(frozen, near(distinct[block])))
        pairs = order[offsets[block[0]] : offsets[block[-1] + 1]]
        owners = np.repeat(np.arange(len(block)), sizes[block])
        _fill(
            lists,
            pairs,
            owners,
            frozen(targets.astype(np.int64, copy=False)),
            rated,
            raters,
            k,
            means,
            counts,
            threads,
        )
        report("Predicting", (done + 1) / len(blocks))
    return means, counts


def _fill(
    lists: Near,
    pairs: Array,
    owners: Array,
    targets: Array,
    rated: tuple[Array, Array, Array],
    raters: Matrix,
    k: int,
    means: Array,
    counts: Array,
    threads: int | None,
) -> None:
    def work(starts: Iterator[int]) -> None:
        n = raters.n_columns
        scratch = np.zeros(n, np.int32), np.zeros(n // 32 + 2, np.int64), np.empty(n + 1)
        for start in starts:
            mine = slice(start, start + _PAIRS_AT_ONCE)
            steps = int(raters.sizes[targets[pairs[mine]]].sum()) + len(lists.positions)
            run_loop(
                _average, steps, lists, pairs[mine], owners[mine], targets, *rated, k, *scratch, means, counts
            )

    share_out(range(0, len(pairs), _PAIRS_AT_ONCE), work, thread_count(threads))


def _average(
    near: Near,
    pairs: Array,
    owners: Array,
    targets: Array,
    indptr: Array,
    raters: Array,
    values: Array,
    k: int,
    rank_of: Array,
    ranks_met: Array,
    value_at: Array,
    means: Array,
    counts: Array,
) -> None:
    """Each rater sets the bit of its rank, so the nearest k are the lowest bits. Rank 0 is "no neighbor"."""
    for at in range(len(pairs)):
        pair, first, last = pairs[at], near.indptr[owners[at]], near.indptr[owners[at] + 1]
        if at == 0 or owners[at - 1] != owners[at]:
            for entry in range(first, last):
                rank_of[near.positions[entry]] = entry - first + 1
        for entry in range(np.uint64(indptr[targets[pair]]), np.uint64(indptr[targets[pair] + 1])):
            rank = np.uint32(rank_of[np.uint32(raters[entry])])
            value_at[rank] = values[entry]
            ranks_met[rank >> np.uint32(5)] |= np.int64(1) << np.int64(rank & 31)
        ranks_met[0] &= ~1
        total, weights, count = 0.0, 0.0, 0
        for word in range((last - first) // 32 + 1):
            bits, ranks_met[word] = ranks_met[word], 0
            while bits != 0 and count < k:
                place = 32 * word + (bits_of(bits & -bits) >> 52) - 1023
                bits &= bits - 1
                total += near.weights[first + place - 1] * (value_at[place] + near.shifts[first + place - 1])
                weights += near.weights[first + place - 1]
                count += 1
        means[pair], counts[pair] = total / weights if count else 0.0, count
        if at == len(pairs) - 1 or owners[at + 1] != owners[at]:
            for entry in range(first, last):
                rank_of[near.positions[entry]] = 0


def shares(near: Near, raters: Array, values: Array, k: int) -> tuple[Array, Array]:
    """The neighbors behind one query's mean, and the part of it that each gives."""
    used = np.flatnonzero(np.isin(near.positions, raters))[:k]
    ratings = values[raters.searchsorted(near.positions[used])] + near.shifts[used]
    return near.positions[used], near.weights[used] * ratings / near.weights[used].sum()
