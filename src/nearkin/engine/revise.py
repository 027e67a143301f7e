"""Bringing lists of matches up to date after a few rows changed."""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.engine.merge import merged_after_moves
from nearkin.engine.parts import PreparedRows, Sparse, TopK, sparse_of
from nearkin.engine.plan import run_loop


def changed_rows(old: PreparedRows, new: PreparedRows, was: Array, columns: Array | None) -> Array:
    """Which new rows the metric would see differently. Row r was old row `was[r]`, or -1.

    `columns` gives each old column's new position, if any moved.
    """
    changed = (
        (was < 0)
        | (old.row_stats.sizes[was] != new.row_stats.sizes)
        | (old.row_stats.stats[was] != new.row_stats.stats)
    )
    before = sparse_of(old.matrix)
    if columns is not None:
        before = before._replace(indices=frozen(columns.astype(np.int32)[old.matrix.indices]).view(np.uint32))
    run_loop(_compare, new.matrix.n_entries // 10, before, sparse_of(new.matrix), was, changed)
    return np.asarray(changed)


def _compare(old: Sparse, new: Sparse, was: Array, changed: Array) -> None:
    for row in range(len(was)):
        if not changed[row]:
            there, here, differences = old.indptr[was[row]], new.indptr[row], 0
            for at in range(new.indptr[row + 1] - here):
                differences += (old.indices[there + at] != new.indices[here + at]) | (
                    old.values[there + at] != new.values[here + at]
                )
            changed[row] = differences > 0


def arrivals(old: TopK, was: Array, now: Array, offered: TopK, changed: Array, k: int) -> TopK:
    """Turn round the lists of the changed rows: for each other row, those that belong in its list.

    Below the last entry of a full list nothing is known, so an offer must reach that entry.
    """
    rows, sources = offered.positions, np.flatnonzero(changed).astype(np.int32)[ragged.owners(offered)]
    wanted = ~changed[rows]
    if (is_full := wanted & (old.sizes[was[rows]] >= k)).any():
        last = old.indptr[was[rows] + 1] - 1
        bar, barrier = old.scores[last], now[old.positions[last]]
        wanted &= (
            ~is_full
            | (offered.scores > bar)
            | ((offered.scores == bar) & (sources >= barrier) & (barrier >= 0))
        )
    rows, *arrays = (array[wanted] for array in (rows, sources, offered.scores, offered.overlaps))
    order = np.lexsort((-arrays[0], -arrays[1], rows))
    return TopK(offsets_of(np.bincount(rows, minlength=len(was))), *(array[order] for array in arrays))


def sizes_after(old: TopK, was: Array, stays: Array, arrived: TopK, k: int) -> Array:
    """Each list's new length; -1 for a full one that lost entries and must be searched again.

    `stays` gives each old row's new position, or -1 if it changed or went.
    """
    sizes = np.empty(len(was), np.int64)
    run_loop(_count, len(old.positions) // 10, old, was, stays, arrived.indptr, k, sizes)
    return sizes


def _count(old: TopK, was: Array, stays: Array, arrived: Array, k: int, sizes: Array) -> None:
    for row in range(len(was)):
        sizes[row] = -1
        if was[row] >= 0 and stays[was[row]] >= 0:
            first, last, size = (
                old.indptr[was[row]],
                old.indptr[was[row] + 1],
                arrived[row + 1] - arrived[row],
            )
            for at in range(np.uint64(first), np.uint64(last)):
                size += stays[np.uint32(old.positions[at])] >= 0
            if size >= k or last - first < k:
                sizes[row] = min(size, k)


def merged(old: TopK, was: Array, stays: Array, arrived: TopK, sizes: Array, fresh: TopK) -> TopK:
    """The new lists. `fresh` has one for each row whose size is -1."""
    redone = np.flatnonzero(sizes < 0)
    arrived = ragged.joined(
        ragged.head(arrived, np.maximum(sizes, 0)), ragged.placed(fresh, redone, len(sizes))
    )
    lengths = sizes.copy()
    lengths[redone] = fresh.sizes
    return merged_after_moves(old, np.where(sizes < 0, -1, was), stays, arrived, lengths)
