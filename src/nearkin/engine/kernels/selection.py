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
from nearkin.engine.kernels.intrinsics import (
    as_score,
    at_least,
    highest_bit,
    lowest_bit,
    on_stack,
    sort_network,
)
from nearkin.metrics.metric import Pair, Params, State
from nearkin.metrics.scores import FREE_BITS, NO_MATCH, Rules, ranking_key

ONE = uint64(1)
ALL_BITS = uint64(2**64 - 1)
TOP = int64(2**63 - 1)
RUN = 128
"""Up to this many go through a sorting network. More are first dealt into buckets."""
_SHORT_RUN = 32
_INDEX_BITS = uint64(7)
_BUCKETS, _GROUP = 256, 128
_MOST_SPANS = 2 * _BUCKETS * 16  # each dealing settles at least 7 of the 64 + 31 bits


def tie_shift(n_candidates: int) -> int:
    """How far a position is shifted down to fit a key's free bits."""
    return max(0, n_candidates.bit_length() - FREE_BITS)


def slack_for(k: int) -> int:
    """How many more than k a cut may leave: finding the exact threshold would cost more than it saves."""
    return k // 4 + 2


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
def find_threshold(keys: Array, count: Any, k: int, floor: int) -> int:
    """A threshold that from k to k + slack of the keys reach, unless ties or the floor prevent it."""
    reached, low, _ = tally(keys, count, floor)
    if reached <= k + slack_for(k):
        return low if reached >= k else floor
    high, at_low, above_high, wanted = low, reached, 0, k + slack_for(k) // 2
    for at in range(uint64(count)):
        high = keys[at] if keys[at] > high else high
    while low < high:
        # Keys thin out towards the top, so the pivot is lower than an even spread would have it.
        share = 1 - np.sqrt((wanted - above_high) / (at_low - above_high))
        share = 0.1 if share < 0.1 else 0.7 if share > 0.7 else share
        pivot = int64(uint64(low) + uint64(share * np.float64(uint64(high) - uint64(low))) + ONE)
        reached, least_above, most_below = tally(keys, count, pivot)
        # Both ends snap to real keys, so a run of ties costs no extra rounds.
        if reached < k:
            high, above_high = most_below, reached
        elif reached > k + slack_for(k):
            low, at_low = least_above, reached
        else:
            return least_above
    return low


def tally(keys: Array, count: Any, pivot: Any) -> tuple[int, int, int]:
    """How many keys reach `pivot`, the least of those, and the most of the others, where there are any."""
    reached, least, most, turn = 0, TOP, NO_MATCH, uint64(NO_MATCH) - uint64(pivot)
    for at in range(uint64(count)):
        turned = int64(uint64(keys[at]) + turn)  # the pivot becomes the lowest, and all below it wrap around
        reached += keys[at] >= pivot
        least, most = turned if turned < least else least, turned if turned > most else most
    return reached, int(int64(uint64(least) - turn)), int(int64(uint64(most) - turn))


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
        return int(int64(kept)), threshold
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
            if stop - start > 1:
                sort_run(keys[start:], tags[start:], uint64(stop - start))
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
    shift = excess_bits(uint64(high) - uint64(low), uint64(8))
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
    """Sort up to RUN candidates: by position, and then by the leading bits of their keys.

    Each pass sorts 32-bit numbers, whose low bits say where they came from. An insertion sort then
    settles what the leading bits could not, which is seldom anything.
    """
    old_keys, old_tags = on_stack(RUN, np.int64), on_stack(RUN, np.int64)
    leads, by_position, by_key = on_stack(RUN, np.uint32), on_stack(RUN, np.uint32), on_stack(RUN, np.uint32)
    low, high = extent(keys, count)
    shift, index = excess_bits(uint64(high) - uint64(low), uint64(32) - _INDEX_BITS), uint64(RUN - 1)
    for unused in range(RUN):
        by_position[unused] = by_key[unused] = 0xFFFFFFFF
    for at in range(count):
        old_keys[at], old_tags[at] = keys[at], tags[at]
        leads[at] = (uint64(high) - uint64(keys[at])) >> shift << _INDEX_BITS
        by_position[at] = ~uint64(tags[at]) >> uint64(32) << _INDEX_BITS | at
    sort_numbers(by_position, count)
    for at in range(count):
        by_key[at] = leads[by_position[at] & index] | at
    sort_numbers(by_key, count)
    for at in range(count):
        source, to = by_position[by_key[at] & index] & index, uint64(at)
        key, tag = old_keys[source], old_tags[source]
        while to and (keys[to - ONE] < key) | (keys[to - ONE] == key) & (tags[to - ONE] < tag):
            keys[to], tags[to] = keys[to - ONE], tags[to - ONE]
            to -= ONE
        keys[to], tags[to] = key, tag


@linked
def sort_numbers(numbers: Array, count: Any) -> None:
    """Sort `count` numbers, ascending. The rest of the RUN that there are must be no lower."""
    if count <= _SHORT_RUN:
        sort_network(numbers, _SHORT_RUN)
    else:
        sort_network(numbers, RUN)


def excess_bits(number: Any, bits: Any) -> Any:
    """How far `number` must be shifted down to fit so many bits."""
    return highest_bit(number >> bits << ONE | ONE)
