"""Choosing a varied list from a ranked pool: caps per category, and maximal marginal relevance."""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, frozen
from nearkin.engine import TopK
from nearkin.engine.plan import run_loop
from nearkin.ranking.filters import Caps

ALIKE_KEPT = 100
"""A listed item holds back this many of the items most like it."""


def spread(pool: TopK, n: int, caps: Caps | None, diversity: float, alike: TopK) -> TopK:
    """Up to `n` of each pool. `alike` has a list for every item, which may be empty."""
    n_items = len(alike.indptr) - 1
    if caps is None:
        caps = Caps(
            ragged.Positions(np.zeros(n_items + 1, np.int64), np.empty(0, np.int32)), np.empty(0, np.int64)
        )
    picked = np.full((len(pool.indptr) - 1, n), -1)
    given = TopK(*map(frozen, pool)), TopK(*map(frozen, alike)), ragged.Positions(*map(frozen, caps.groups))
    working = caps.limits.copy(), np.zeros(n_items), np.zeros(len(pool.scores), bool)
    run_loop(_pick, len(pool.scores) * n // 10, *given, diversity, *working, picked)
    entries = picked[picked >= 0]
    return TopK(TopK.empty((picked >= 0).sum(axis=1)).indptr, *(array[entries] for array in pool[1:]))


def _pick(
    pool: TopK,
    alike: TopK,
    groups: ragged.Positions,
    diversity: float,
    room: Array,
    likeness: Array,
    is_out: Array,
    picked: Array,
) -> None:
    for user in range(len(picked)):
        for place in range(picked.shape[1]):
            at = _next_best(pool, user, groups, diversity, room, likeness, is_out)
            if at < 0:
                break
            picked[user, place], is_out[at] = at, True
            _note(pool.positions[at], alike, groups, room, likeness, False)
        for place in range(picked.shape[1]):
            if picked[user, place] >= 0:
                _note(pool.positions[picked[user, place]], alike, groups, room, likeness, True)


def _next_best(
    pool: TopK,
    user: int,
    groups: ragged.Positions,
    diversity: float,
    room: Array,
    likeness: Array,
    is_out: Array,
) -> int:
    best, best_value = -1, -np.inf
    for at in range(pool.indptr[user], pool.indptr[user + 1]):
        item = pool.positions[at]
        for member in range(groups.indptr[item], groups.indptr[item + 1]):
            is_out[at] |= room[groups.positions[member]] == 0
        if is_out[at]:
            continue
        if diversity == 0 or pool.overlaps[at] == 0:  # a fill-in never passes one of the model's picks
            return at if best < 0 else best
        relevance = pool.scores[at] / max(abs(pool.scores[pool.indptr[user]]), 1e-300)
        value = (1 - diversity) * relevance - diversity * likeness[item]
        if value > best_value:
            best, best_value = at, value
    return best


def _note(item: int, alike: TopK, groups: ragged.Positions, room: Array, likeness: Array, undo: bool) -> None:
    """Count a picked item against its groups and against the items like it."""
    for member in range(groups.indptr[item], groups.indptr[item + 1]):
        room[groups.positions[member]] += 1 if undo else -1
    for at in range(alike.indptr[item], alike.indptr[item + 1]):
        other, share = alike.positions[at], alike.scores[at] / alike.scores[alike.indptr[item]]
        likeness[other] = 0.0 if undo else max(likeness[other], share)
