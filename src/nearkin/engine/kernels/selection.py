"""Keeping the best k of many candidates, with hardly a branch to mispredict.

A candidate is a key and a tag. The key is its score's, with the top bits of its position in the free
low bits. The tag is its position and then its overlap. So (key, tag) orders by score and then by
id, and the key alone nearly does. A threshold is a key that at least k candidates are known to reach.
Arrays of keys have 64 spare cells at the end, since they are compared 64 at a time.
"""

from typing import Any

import numpy as np
from numpy import int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.marks import linked
from nearkin.engine.fold import admits, finish
from nearkin.engine.kernels.intrinsics import as_score, at_least, lowest_bit, on_stack, tally_below
from nearkin.metrics.metric import Pair, Params, State
from nearkin.metrics.scores import FREE_BITS, NO_MATCH, Rules, ranking_key

ONE = uint64(1)
ALL_BITS = uint64(2**64 - 1)
TOP = int64(2**63 - 1)
RUN = 128
"""Up to this many are sorted by counting, for each, the keys above it. More are first dealt into buckets."""
_BUCKETS, _GROUP = 256, 32
_MOST_SPANS = 2 * _BUCKETS * 16  # each dealing settles at least 7 of the 64 + 31 bits


def tie_shift(n_candidates: int) -> int:
    """How far a position is shifted down to fit a key's free bits."""
    return max(0, n_candidates.bit_length() - FREE_BITS)


def slack_for(k: int) -> int:
    """How many more than k a cut may leave: finding the exact threshold would cost more than it saves."""
    return k // 8 + 2


def key_for(state: State, pair: Pair, params: Params, rules: Rules) -> Any:
    """The key of a folded pair, without its position."""
    key = ranking_key(as_score(finish(state, pair, params)), pair.overlap, rules)
    return key if admits(pair) else NO_MATCH


def tag_for(position: Any, overlap: Any) -> Any:
    """The tag of a candidate."""
    return (int64(position) << 32) | int64(overlap)


def first_bits(count: Any) -> Any:
    """A mask of the lowest `count` of 64 bits."""
    return ALL_BITS if count >= 64 else (ONE << uint64(count)) - ONE


@linked
def find_threshold(keys: Array, count: Any, k: int, floor: Any) -> int:
    """A threshold that from k to k + slack of the keys reach, unless ties or the floor prevent it."""
    low, high, pivot = floor, TOP, floor
    while True:
        # Both ends of the bisection snap to real keys, so a run of ties costs no extra rounds.
        reached, least_above, most_below, most = 0, TOP, NO_MATCH, NO_MATCH
        for at in range(uint64(count)):
            key = keys[at]
            reached += key >= pivot
            least_above = min(least_above, key if key >= pivot else TOP)
            most_below = max(most_below, NO_MATCH if key >= pivot else key)
            most = max(most, key)
        if reached >= k:
            low, high = least_above, min(high, most)
            if reached <= k + slack_for(k):
                return low
        else:
            high = most_below
        if low >= high:
            return low
        pivot = (low >> 1) + (high >> 1) + 1


def rough_threshold(keys: Array, count: Any, k: int, floor: Any, spare: Array) -> Any:
    """A threshold from the best key of each of about 3k groups: k of those are k distinct candidates."""
    groups = (3 * k + 63) // 64 * 64
    if count <= k + slack_for(k):
        return floor
    if count < 2 * groups:
        return find_threshold(keys, count, k, floor)
    for group in range(uint64(groups)):
        spare[group] = keys[group]
    for start in range(groups, count, groups):
        for group in range(uint64(min(groups, count - start))):
            spare[group] = max(spare[group], keys[uint64(start) + group])
    return find_threshold(spare, groups, k, floor)


@linked
def cut(keys: Array, tags: Array, count: Any, k: int, threshold: Any, spare: Array) -> tuple[int, int]:
    """Drop all but about the best k, in place. Returns how many are left, and their threshold."""
    threshold = find_threshold(keys, count, k, threshold)
    kept = uint64(0)
    for start in range(0, count, 64):
        mask = at_least(keys, start, threshold) & first_bits(count - start)
        while mask:
            at = uint64(start) + lowest_bit(mask)
            mask &= mask - ONE
            keys[kept], tags[kept] = keys[at], tags[at]
            kept += ONE
    if int64(kept) <= k + slack_for(k):
        return int64(kept), threshold
    sort(keys, tags, int64(kept), spare)
    return k, threshold


@linked
def sort(keys: Array, tags: Array, count: Any, spare: Array) -> None:
    """Best first, in place. `spare` has room for twice `count`."""
    spans, ends = on_stack(_MOST_SPANS, np.int64), on_stack(_BUCKETS, np.int64)
    spans[0], spans[1], top = 0, count, 2
    while top:
        top -= 2
        start, stop = spans[top], spans[top + 1]
        if stop - start <= RUN:
            sort_run(keys[start:], tags[start:], stop - start)
            continue
        deal(keys[start:], tags[start:], uint64(stop - start), ends, spare)
        begin = 0
        for bucket in range(_BUCKETS):  # small neighbors are sorted together
            if bucket == _BUCKETS - 1 or (ends[bucket] > begin and ends[bucket + 1] - begin > _GROUP):
                spans[top], spans[top + 1] = start + begin, start + ends[bucket]
                top, begin = top + 2, ends[bucket]


def deal(keys: Array, tags: Array, count: Any, ends: Array, spare: Array) -> None:
    """Into buckets of equal ranges of keys, best first; or of tags, if all keys are equal."""
    low, high = extent(keys, count)
    by, old_by = keys, spare
    if low == high:
        by, old_by = tags, spare[count:]
        low, high = extent(tags, count)
    shift = uint64(0)
    while uint64(high - low) >> shift >= uint64(_BUCKETS):
        shift += ONE
    for bucket in range(_BUCKETS):
        ends[bucket] = 0
    for at in range(count):
        spare[at], spare[count + at] = keys[at], tags[at]
    for at in range(count):
        ends[uint64(high - by[at]) >> shift] += 1
    total = 0
    for bucket in range(_BUCKETS):
        ends[bucket], total = total, total + ends[bucket]
    for at in range(count):
        place = uint64(high - old_by[at]) >> shift
        to = uint64(ends[place])
        keys[to], tags[to], ends[place] = spare[at], spare[count + at], to + ONE


def extent(numbers: Array, count: Any) -> tuple[Any, Any]:
    """The lowest and the highest of the first `count`."""
    low = high = numbers[0]
    for at in range(count):
        low, high = min(low, numbers[at]), max(high, numbers[at])
    return low, high


def sort_run(keys: Array, tags: Array, count: Any) -> None:
    """Sort up to RUN candidates."""
    old_keys, old_tags = on_stack(RUN, np.int64), on_stack(RUN, np.int64)
    ranks, taken, above = on_stack(RUN, np.uint64), on_stack(RUN, np.uint64), on_stack(32, np.float64)
    for at in range(uint64(count)):
        old_keys[at], old_tags[at], taken[at] = keys[at], tags[at], 0
    for start in range(0, count, 32):
        for lane in range(32):
            above[lane] = 0
        for other in range(uint64(count)):
            tally_below(above, old_keys, start, old_keys[other])
        for lane in range(32):
            ranks[uint64(start + lane)] = int64(above[lane])
    for at in range(uint64(count)):
        rank, tag = ranks[at], old_tags[at]
        place = rank + taken[rank]
        taken[rank] += ONE
        keys[place] = old_keys[at]
        while place > rank and tags[place - ONE] < tag:  # equal keys share a rank
            tags[place] = tags[place - ONE]
            place -= ONE
        tags[place] = tag
