"""Bringing top-k lists up to date after a few rows changed.

Throughout, new row r was old row `was[r]`, and old row r is now row `now[r]`. Either is -1 for none.
"""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.engine.parts import PreparedRows, TopK


def differences(
    old: PreparedRows, new: PreparedRows, was: Array, columns: Array | None
) -> tuple[Array, Array]:
    """Mark the *changed* rows and the *reweighted* columns.

    A changed row is new, or has other columns or another statistic. In a reweighted column, some other row
    has another value. `columns` gives each old column's new position, if any moved.
    """
    changed = (
        (was < 0)
        | (old.row_stats.sizes[was] != new.row_stats.sizes)
        | (old.row_stats.stats[was] != new.row_stats.stats)
    )
    before, reweighted = old.matrix, np.zeros(new.matrix.n_columns, bool)
    if columns is not None:  # a column that went is -1, which equals no column that is left
        before = Matrix(before.indptr, columns[before.indices], before.values, new.matrix.n_columns)
    _compare(before, new.matrix, was, changed, reweighted)
    return changed, reweighted


@kernel
def _compare(old: Matrix, new: Matrix, was: Array, changed: Array, reweighted: Array) -> None:
    for row in range(len(was)):
        if changed[row]:
            continue
        there, here, moved, altered = old.indptr[was[row]], new.indptr[row], 0, 0
        for at in range(new.indptr[row + 1] - here):
            moved += old.indices[there + at] != new.indices[here + at]
            altered += old.values[there + at] != new.values[here + at]
        changed[row] = moved > 0
        if altered and not moved:
            for at in range(new.indptr[row + 1] - here):
                if old.values[there + at] != new.values[here + at]:
                    reweighted[new.indices[here + at]] = True


def rows_with(matrix: Matrix, columns: Array) -> Array:
    """Mark the rows that have any of the marked `columns`."""
    rows = np.zeros(matrix.n_rows, bool)
    if columns.any():
        _mark_rows(matrix, columns, rows)
    return rows


@kernel
def _mark_rows(matrix: Matrix, columns: Array, rows: Array) -> None:
    for row in range(len(rows)):
        count = 0
        for at in range(matrix.indptr[row], matrix.indptr[row + 1]):
            count += columns[matrix.indices[at]]
        rows[row] = count > 0


def reaches(old: TopK, lists: Array, now: Array, candidates: Array, scores: Array, k: int) -> Array:
    """Whether each candidate, with its score, may enter the old list that `lists` names for it.

    Nothing is known of what lies below the last entry of a full list, so a candidate must reach that entry.
    """
    is_full = old.sizes[lists] >= k
    if not is_full.any():
        return ~is_full
    last = old.indptr[lists + 1] - 1
    lowest, holder = old.scores[last], now[old.positions[last]]
    return np.asarray(
        ~is_full | (scores > lowest) | ((scores == lowest) & (candidates >= holder) & (holder >= 0))
    )


def arrivals(old: TopK, was: Array, now: Array, offered: TopK, changed: Array, k: int) -> TopK:
    """For each unchanged row, the changed rows that may enter its list, best first.

    `offered` lists, for each changed row, the score that every other row gives it.
    """
    rows, sources = offered.positions, np.flatnonzero(changed).astype(np.int32)[ragged.owners(offered)]
    wanted = ~changed[rows] & reaches(old, was[rows], now, sources, offered.scores, k)
    rows, *arrays = (array[wanted] for array in (rows, sources, offered.scores, offered.overlaps))
    order = np.lexsort((-arrays[0], -arrays[1], rows))
    return TopK(offsets_of(np.bincount(rows, minlength=len(was))), *(array[order] for array in arrays))


def sizes_after(old: TopK, lists: Array, moves: Array, arrived: TopK, k: int) -> Array:
    """The length of each of the old `lists`, less the candidates that `moves` drops, plus `arrived`.

    It is -1 where `lists` is, and for a full list that falls short: such a row must be searched again.
    """
    sizes = np.full(len(lists), -1, np.int64)
    _count(old, lists, moves, arrived.indptr, k, sizes)
    return sizes


@kernel
def _count(old: TopK, lists: Array, moves: Array, arrived: Array, k: int, sizes: Array) -> None:
    for row in range(len(lists)):
        if lists[row] >= 0:
            first, last = old.indptr[lists[row]], old.indptr[lists[row] + 1]
            size = arrived[row + 1] - arrived[row]
            for at in range(np.uint64(first), np.uint64(last)):
                size += moves[np.uint32(old.positions[at])] >= 0
            if size >= k or last - first < k:
                sizes[row] = min(size, k)
