"""Merging two sets of top-k lists, for tiles and for updates."""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.engine.parts import TopK

_UNMOVED = np.empty(0, np.int32)


def merged(first: TopK, second: TopK, k: int) -> TopK:
    """Each query's best `k` of two lists of different candidates, by score and then by position."""
    sizes = np.minimum(first.sizes + second.sizes, k)
    return merged_after_moves(first, np.arange(len(sizes)), _UNMOVED, second, sizes)


def merged_after_moves(old: TopK, old_lists: Array, moves: Array, new: TopK, sizes: Array) -> TopK:
    """For each query q, the best `sizes[q]` of its list in `new` and of list `old_lists[q]` in `old`.

    An `old_lists` of -1 means no old list. `moves` gives each old candidate's position now, or -1 to
    drop it. It keeps their order, and is empty if none has moved.
    """
    best = TopK.empty(sizes)
    _merge(old, old_lists.astype(np.int64, copy=False), moves, new, best)
    return best


@kernel
def _merge(old: TopK, old_lists: Array, moves: Array, new: TopK, best: TopK) -> None:
    for query in range(len(old_lists)):
        listed = old_lists[query]
        at, end = (old.indptr[listed], old.indptr[listed + 1]) if listed >= 0 else (0, 0)
        other, other_end = new.indptr[query], new.indptr[query + 1]
        for to in range(np.uint64(best.indptr[query]), np.uint64(best.indptr[query + 1])):
            while at < end and _moved(moves, old.positions[np.uint64(at)]) < 0:
                at += 1
            if at < end:
                position, score = _moved(moves, old.positions[np.uint64(at)]), old.scores[np.uint64(at)]
                if other == other_end or (score, position) > (new.scores[other], new.positions[other]):
                    best.positions[to], best.scores[to] = position, score
                    best.overlaps[to] = old.overlaps[np.uint64(at)]
                    at += 1
                    continue
            best.positions[to], best.scores[to] = new.positions[other], new.scores[other]
            best.overlaps[to] = new.overlaps[other]
            other += 1


def _moved(moves: Array, position: int) -> int:
    return moves[np.uint32(position)] if len(moves) else position
