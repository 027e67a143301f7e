"""The best candidates so far for each of many queries, to which several threads add."""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.marks import linked
from nearkin.core.memory import check_room
from nearkin.engine.kernels.intrinsics import exchange, release
from nearkin.engine.kernels.selection import cut, slack_for

_LOCKED = -1


class Shortlists(NamedTuple):
    """Keys and tags as in `selection`, a row for each query. A count of -1 is a held lock."""

    keys: Array
    tags: Array
    counts: Array
    thresholds: Array


def new_shortlists(n_queries: int, k: int, n_candidates: int, floor: int) -> Shortlists:
    """Empty lists, whose thresholds start at `floor`."""
    room = min(2 * k + slack_for(k) + 8, n_candidates + 1)
    check_room(n_queries * (16 * room + 16 * min(k, room)), "The results", "Ask for fewer matches.")
    keys, tags = (np.empty((n_queries + 64 // room + 1, room), np.int64) for _ in range(2))
    return Shortlists(keys, tags, np.zeros(n_queries, np.int32), np.full(n_queries + 64, floor, np.int64))


def lock(lists: Shortlists, listed: Any) -> Any:
    """Wait for a shortlist, and return its count."""
    count = exchange(lists.counts, listed, _LOCKED)
    while count == _LOCKED:
        count = exchange(lists.counts, listed, _LOCKED)
    return int64(count)


def add(lists: Shortlists, listed: Any, count: Any, key: Any, tag: Any, k: int, spare: Array) -> Any:
    """Add a candidate to a list of `count`, cut the list if it is then full, and return its new count."""
    lists.keys[listed, uint64(count)], lists.tags[listed, uint64(count)] = key, tag
    if count + 1 < lists.keys.shape[1]:
        return count + 1
    count, lists.thresholds[listed] = cut(
        lists.keys[listed], lists.tags[listed], count + 1, k, lists.thresholds[listed], spare
    )
    return count


@linked
def move(own: Shortlists, n_lanes: int, lists: Shortlists, first: int, k: int, spare: Array) -> None:
    """Add a thread's own lists to the shared ones from `first` on."""
    for lane in range(uint64(n_lanes)):
        listed = uint64(first) + lane
        count = lock(lists, listed)
        for at in range(uint64(own.counts[lane])):
            if own.keys[lane, at] >= lists.thresholds[listed]:
                count = add(lists, listed, count, own.keys[lane, at], own.tags[lane, at], k, spare)
        lists.thresholds[listed] = max(lists.thresholds[listed], own.thresholds[lane])
        release(lists.counts, listed, count)
