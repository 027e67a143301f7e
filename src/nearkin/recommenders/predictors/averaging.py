"""Weighted means over the nearest neighbors that rated a target, for many predictions at once.

No table of all similarities is kept. Pairs are grouped by their query row, and each block of those
rows gets all its neighbors from the engine, best first.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.core.progress import listening, report
from nearkin.core.threads import share_out, thread_count
from nearkin.engine import TopK
from nearkin.metrics.numerics import bits_of
from nearkin.ranking.lists import blocks_of

Neighbors: TypeAlias = tuple[TopK, Array]
"""Each query's neighbors, best first, with their weights as scores; and what to add to each one's rating."""

_PAIRS_AT_ONCE = 4096


def weighted_means(
    neighbors_of: Callable[[Array], Neighbors],
    queries: Array,
    targets: Array,
    raters: Matrix,
    k: int,
    threads: int | None,
) -> tuple[Array, Array]:
    """For each pair of a query and a target, average the `k` nearest in the target's row of `raters`.

    Returns the means, and how many neighbors each rests on.
    """
    means, counts = np.zeros(len(queries)), np.zeros(len(queries), np.int32)
    order, (distinct, sizes) = np.argsort(queries, kind="stable"), np.unique(queries, return_counts=True)
    offsets, targets, n = offsets_of(sizes), targets.astype(np.int64), raters.n_columns
    raters = raters.with_values(raters.values.astype(np.float64, copy=False))

    def average(block: Array) -> None:
        with listening(None):
            neighbors, shifts = neighbors_of(distinct[block])
        pairs = order[offsets[block[0]] : offsets[block[-1] + 1]]
        owners = np.repeat(np.arange(len(block)), sizes[block])

        def work(starts: Iterator[int]) -> None:
            scratch = np.zeros(n, np.int32), np.zeros(n // 32 + 2, np.int64), np.empty(n + 1)
            for start in starts:
                mine = slice(start, start + _PAIRS_AT_ONCE)
                _average(
                    neighbors, shifts, pairs[mine], owners[mine], targets, raters, k, *scratch, means, counts
                )

        share_out(range(0, len(pairs), _PAIRS_AT_ONCE), work, thread_count(threads))

    blocks = list(blocks_of(len(distinct), n // 4)) if len(distinct) else []
    for done, block in enumerate(blocks):
        average(block)
        report("Predicting", (done + 1) / len(blocks))
    return means, counts


@kernel
def _average(
    neighbors: TopK,
    shifts: Array,
    pairs: Array,
    owners: Array,
    targets: Array,
    raters: Matrix,
    k: int,
    rank_of: Array,
    ranks_met: Array,
    value_at: Array,
    means: Array,
    counts: Array,
) -> None:
    """Fill in `means` and `counts` for some pairs, whose `owners` are their queries' rows in `neighbors`.

    Each rater sets the bit of its rank, so the nearest k are the lowest bits. Rank 0 is "no neighbor".
    """
    for at in range(len(pairs)):
        pair, first, last = pairs[at], neighbors.indptr[owners[at]], neighbors.indptr[owners[at] + 1]
        if at == 0 or owners[at - 1] != owners[at]:
            for entry in range(first, last):
                rank_of[neighbors.positions[entry]] = entry - first + 1
        for rating in range(raters.indptr[targets[pair]], raters.indptr[targets[pair] + 1]):
            rank = np.uint32(rank_of[raters.indices[rating]])
            value_at[rank] = raters.values[rating]
            ranks_met[rank >> np.uint32(5)] |= np.int64(1) << np.int64(rank & 31)
        ranks_met[0] &= ~1
        total, weights, count = 0.0, 0.0, 0
        for word in range((last - first) // 32 + 1):
            bits, ranks_met[word] = ranks_met[word], 0
            while bits != 0 and count < k:
                place = 32 * word + (bits_of(bits & -bits) >> 52) - 1023
                bits &= bits - 1
                weight = neighbors.scores[first + place - 1]
                total += weight * (value_at[place] + shifts[first + place - 1])
                weights += weight
                count += 1
        means[pair], counts[pair] = total / weights if count else 0.0, count
        if at == len(pairs) - 1 or owners[at + 1] != owners[at]:
            for entry in range(first, last):
                rank_of[neighbors.positions[entry]] = 0


def shares(neighbors: Neighbors, raters: Array, values: Array, k: int) -> tuple[Array, Array]:
    """Find the neighbors behind one query's mean, and the part of it that each gives."""
    (_, positions, weights, _), shifts = neighbors
    used = np.flatnonzero(np.isin(positions, raters))[:k]
    ratings = values[raters.searchsorted(positions[used])] + shifts[used]
    return positions[used], weights[used] * ratings / weights[used].sum()
