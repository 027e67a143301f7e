"""Picking a varied list from a ranked pool: caps on categories, and maximal marginal relevance."""

from collections import defaultdict

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.engine import TopK
from nearkin.ranking.filtering.filters import Caps

SIMILAR_KEPT = 100
"""A listed item holds back this many of the items most like it."""


def diversify(pool: TopK, n: int, caps: Caps | None, diversity: float, similar: TopK) -> TopK:
    """Pick up to `n` items of each user's pool. `similar` has a list for every item, which may be empty."""
    n_items = len(similar.indptr) - 1
    if caps is None:
        caps = Caps(Matrix.of_ones(np.zeros(n_items + 1), np.empty(0), 0), np.empty(0, np.int64))
    picked = np.full((len(pool.indptr) - 1, n), -1)
    scratch = caps.limits.copy(), np.zeros(n_items), np.zeros(len(pool.scores), bool)
    _pick(pool, similar, caps.groups.indptr, caps.groups.indices, diversity, *scratch, picked)
    entries = picked[picked >= 0]
    return TopK(offsets_of((picked >= 0).sum(axis=1)), *(array[entries] for array in pool[1:]))


def users_by_full_groups(picks: TopK, caps: Caps) -> dict[tuple[int, ...], list[int]]:
    """Sort users by the groups of which their list can take no more."""
    groups, n_groups = caps.groups.take(picks.positions), max(len(caps.limits), 1)
    owners = groups.per_entry(np.repeat(np.arange(len(picks.sizes)), picks.sizes))
    cells, counts = np.unique(owners * n_groups + groups.indices, return_counts=True)
    full = cells[counts >= caps.limits[cells % n_groups]]
    starts, numbers = full.searchsorted(np.arange(len(picks.indptr)) * n_groups).tolist(), full % n_groups
    users = defaultdict(list)
    for user in range(len(picks.sizes)):
        users[tuple(numbers[starts[user] : starts[user + 1]].tolist())].append(user)
    return users


def items_outside(groups: tuple[int, ...], caps: Caps) -> Array:
    """Mark the items that belong to none of some groups."""
    is_outside = np.ones(caps.groups.n_rows, bool)
    is_outside[caps.groups.entry_rows()[np.isin(caps.groups.indices, groups)]] = False
    return is_outside


@kernel
def _pick(
    pool: TopK,
    similar: TopK,
    group_starts: Array,
    groups: Array,
    diversity: float,
    room: Array,
    penalties: Array,
    is_out: Array,
    picked: Array,
) -> None:
    """Fill each row of `picked` with entries of the pool. `room` and `penalties` end as they began."""
    for user in range(len(picked)):
        for place in range(picked.shape[1]):
            at = _next_best(pool, user, group_starts, groups, diversity, room, penalties, is_out)
            if at < 0:
                break
            picked[user, place], is_out[at] = at, True
            _count(pool.positions[at], similar, group_starts, groups, room, penalties, False)
        for place in range(picked.shape[1]):
            if picked[user, place] >= 0:
                item = pool.positions[picked[user, place]]
                _count(item, similar, group_starts, groups, room, penalties, True)


def _next_best(
    pool: TopK,
    user: int,
    group_starts: Array,
    groups: Array,
    diversity: float,
    room: Array,
    penalties: Array,
    is_out: Array,
) -> int:
    """The entry of a user's pool to pick next, or -1."""
    best, best_value = -1, -np.inf
    for at in range(pool.indptr[user], pool.indptr[user + 1]):
        item = pool.positions[at]
        for member in range(group_starts[item], group_starts[item + 1]):
            is_out[at] |= room[groups[member]] == 0
        if is_out[at]:
            continue
        if diversity == 0 or pool.overlaps[at] == 0:  # a fill-in never passes one of the model's picks
            return at if best < 0 else best
        relevance = pool.scores[at] / max(abs(pool.scores[pool.indptr[user]]), 1e-300)
        value = (1 - diversity) * relevance - diversity * penalties[item]
        if value > best_value:
            best, best_value = at, value
    return best


def _count(
    item: int, similar: TopK, group_starts: Array, groups: Array, room: Array, penalties: Array, undo: bool
) -> None:
    """Count a picked item against its groups and against the items like it."""
    for member in range(group_starts[item], group_starts[item + 1]):
        room[groups[member]] += 1 if undo else -1
    for at in range(similar.indptr[item], similar.indptr[item + 1]):
        other, share = similar.positions[at], similar.scores[at] / similar.scores[similar.indptr[item]]
        penalties[other] = 0.0 if undo else max(penalties[other], share)
