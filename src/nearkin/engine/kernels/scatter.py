"""The traversal for small rows: walk the postings of each of a query's columns.

Each candidate that a query meets gets the next free slot, so that states lie side by side and are
finished many at a time. A query that will meet a good share of all candidates skips that lookup and
uses positions as slots.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core.arrays import Array
from nearkin.engine.fold import COUNTS_ONLY, NEEDS_ARRAYS, ONLY_TOTALS, READS_SIZES, START, on_shared, step
from nearkin.engine.kernels.intrinsics import (
    as_score,
    as_state,
    at_least,
    load_state,
    lowest_bit,
    prefetch,
    store_state,
)
from nearkin.engine.kernels.selection import ONE, cut, find_bar, first_bits, key_for, slack_for, sort, tag_for
from nearkin.engine.kernels.shortlists import Shortlists
from nearkin.engine.parts import RowStats, Sparse, TopK
from nearkin.metrics.metric import Pair, Params, State
from nearkin.metrics.numerics import bits_of
from nearkin.metrics.scores import Rules, score_of

_CHUNK = 1024  # so many slots are scored at a time, which keeps their keys in the fastest cache
_CHUNK_PER_MATCH = 8
_UNTOUCHED = bits_of(-0.0)
_AHEAD = uint64(3)
_MOST_FETCHED = uint64(128)


class Job(NamedTuple):
    k: int
    n_columns: float
    tie_shift: int
    direct_from: int
    """The work from which a query uses positions as slots."""
    rules: Rules
    params: Params


class Queries(NamedTuple):
    row_stats: RowStats
    work: Array
    """How many postings each query walks; 0 for one that the panel has finished."""
    skip_indptr: Array
    skip_indices: Array
    """The candidates that each query must not match."""
    shortlist: Array
    """Which of the panel's shortlists each query has, or -1."""


class Scratch(NamedTuple):
    """One thread's memory. `slots`, `overlaps` and `states` are left as they were found."""

    slots: Array
    owners: Array
    overlaps: Array
    states: Array
    scored: Array
    keys: Array
    tags: Array
    spare: Array
    sizes: Array
    stats: Array
    shared: Array


def most_keys(n_candidates: int, k: int) -> int:
    """A round number above what a query can hold at once: two chunks, and its list so far."""
    return min(n_candidates, 1 << (2 * max(_CHUNK, _CHUNK_PER_MATCH * k) + 3 * k + 16).bit_length())


def new_scratch(n_candidates: int, start: State, n_keys: int, most_shared: int) -> Scratch:
    size, n_keys = (n_candidates // 512 + 1) * 512 + 72, n_keys + 128  # no multiple of the cache's way size
    slots, owners, overlaps = (np.zeros(size, np.uint32) for _ in range(3))
    scored, keys, tags, spare = (np.empty(n_keys * times, np.int64) for times in (1, 1, 1, 2))
    sizes, stats, shared = np.empty(n_keys), np.empty(n_keys), np.empty(2 * most_shared)
    states = np.repeat(np.array(start, float64), size)
    return Scratch(slots, owners, overlaps, states, scored, keys, tags, spare, sizes, stats, shared)


def scatter(
    first: int,
    last: int,
    scratch: Scratch,
    rows: Sparse,
    postings: Sparse,
    queries: Queries,
    candidates: RowStats,
    lists: Shortlists,
    job: Job,
    best: TopK,
    found: Array,
) -> None:
    """Match the queries from `first` up to `last`. Results lie back to back from `best.indptr[first]`."""
    keys, tags = scratch.keys, scratch.tags
    to = uint64(best.indptr[first])
    for query in range(uint64(first), uint64(last)):
        count: Any = int64(0)
        bar = job.rules.min_key
        if queries.shortlist[query] >= 0:
            listed = uint64(queries.shortlist[query])
            count, bar = int64(lists.counts[listed]), lists.bars[listed]
            for at in range(uint64(count)):
                keys[at], tags[at] = lists.keys[listed, at], lists.tags[listed, at]
        if queries.work[query] >= job.direct_from:
            count, bar = gather(query, True, count, bar, scratch, rows, postings, queries, candidates, job)
        elif queries.work[query] > 0:
            count, bar = gather(query, False, count, bar, scratch, rows, postings, queries, candidates, job)
        if count > job.k + slack_for(job.k):
            count, bar = cut(keys, tags, count, job.k, bar, scratch.spare)
        sort(keys, tags, count, scratch.spare)
        found[query] = min(count, job.k)
        for at in range(uint64(min(count, job.k))):
            best.scores[to + at] = score_of(keys[at])
            best.positions[to + at], best.overlaps[to + at] = tags[at] >> 32, tags[at] & 0xFFFFFFFF
        to += uint64(min(count, job.k))


def gather(
    query: Any,
    direct: bool,
    count: Any,
    bar: Any,
    scratch: Scratch,
    rows: Sparse,
    postings: Sparse,
    queries: Queries,
    candidates: RowStats,
    job: Job,
) -> tuple[Any, Any]:
    """Score all that one query meets, and add those that may be among its best to the `count` at hand."""
    end = fold_postings(query, direct, scratch, rows, postings, job.params)
    begin, end = (uint64(0), uint64(len(candidates.sizes))) if direct else (ONE, end)
    if NEEDS_ARRAYS:
        apply_to_shared(query, direct, begin, end, scratch, rows, postings, job.rules.min_overlap)
    for at in range(queries.skip_indptr[query], queries.skip_indptr[query + ONE]):
        skipped = queries.skip_indices[at]
        slot = skipped if direct else scratch.slots[skipped]
        scratch.overlaps[slot] = 0
        store_state(scratch.states, slot, len(scratch.overlaps), START)
    size, stat = queries.row_stats.sizes[query], queries.row_stats.stats[query]
    chunk = uint64(max(_CHUNK, _CHUNK_PER_MATCH * job.k))
    while end > begin:  # downwards, since a higher position wins a tie and so raises the bar early
        start = end - chunk if end - begin >= chunk + chunk else begin
        score_slots(direct, start, end, size, stat, scratch, candidates, job)
        count, bar = harvest(direct, start, end, count, bar, scratch, job.k)
        end = start
    return count, bar


def score_slots(
    direct: bool,
    start: Any,
    end: Any,
    size: float,
    stat: float,
    scratch: Scratch,
    candidates: RowStats,
    job: Job,
) -> None:
    """Put the keys of some slots at the front of `scored`, and reset their states."""
    owners, overlaps, states = scratch.owners[start:], scratch.overlaps[start:], scratch.states[start:]
    sizes, stats = (
        (candidates.sizes[start:], candidates.stats[start:]) if direct else (scratch.sizes, scratch.stats)
    )
    if not direct:
        for at in range(end - start):
            owner = owners[at]
            scratch.slots[owner], scratch.stats[at] = 0, candidates.stats[owner]
            if READS_SIZES:
                scratch.sizes[at] = candidates.sizes[owner]
    stride = len(scratch.overlaps)
    for at in range(end - start):
        overlap = float64(bits_of(states[at]) != _UNTOUCHED) if ONLY_TOTALS else float64(overlaps[at])
        pair = Pair(overlap, size, sizes[at], stat, stats[at], job.n_columns)
        key = key_for(load_state(states, at, stride, START), pair, job.params, job.rules)
        scratch.scored[at] = key | (int64(start + at if direct else uint64(owners[at])) >> job.tie_shift)
    for at in range(end - start):
        store_state(states, at, stride, START)


def harvest(
    direct: bool, start: Any, end: Any, count: Any, bar: Any, scratch: Scratch, k: int
) -> tuple[Any, Any]:
    """Add the keys in `scored` that may be among the best `k`, and reset their overlaps."""
    scored, keys, tags, length = scratch.scored, scratch.keys, scratch.tags, int64(end - start)
    if count > 2 * k + 8:
        count, bar = cut(keys, tags, count, k, bar, scratch.spare)
    elif count < k:
        bar = rough_bar(scored, length, k, bar, scratch.spare)
    to = uint64(count)
    for word in range(0, length, 64):
        mask = at_least(scored, word, bar) & first_bits(length - word)
        while mask:
            at = uint64(word) + lowest_bit(mask)
            mask &= mask - ONE
            position = start + at if direct else uint64(scratch.owners[start + at])
            keys[to], tags[to] = (
                scored[at],
                tag_for(position, 1 if ONLY_TOTALS else scratch.overlaps[start + at]),
            )
            to += ONE
    if not ONLY_TOTALS:
        for slot in range(start, end):
            scratch.overlaps[slot] = 0
    return int64(to), bar


def fold_postings(
    query: Any, direct: bool, scratch: Scratch, rows: Sparse, postings: Sparse, params: Params
) -> Any:
    """Returns the first slot left free. Slot 0 means "not met"."""
    slots, owners, overlaps, states = scratch.slots, scratch.owners, scratch.overlaps, scratch.states
    free = ONE
    for entry in range(rows.indptr[query], rows.indptr[query + ONE]):
        look_ahead(entry, rows, postings)
        column, x = uint64(rows.indices[entry]), float64(rows.values[entry])
        for at in range(postings.indptr[column], postings.indptr[column + ONE]):
            slot = candidate = uint64(postings.indices[at])
            if not direct:
                slot = uint64(slots[candidate])
                is_new = uint64(slot == 0)
                slot |= free & (uint64(0) - is_new)
                owners[free], slots[candidate] = candidate, slot
                free += is_new
            if not ONLY_TOTALS:
                overlaps[slot] += 1
            if not COUNTS_ONLY:
                state = step(
                    load_state(states, slot, len(overlaps), START), x, float64(postings.values[at]), params
                )
                store_state(states, slot, len(overlaps), as_state(state, START))
    return free


def look_ahead(entry: Any, rows: Sparse, postings: Sparse) -> None:
    """Postings lie all over memory, so fetch a later entry's, and the offsets of one later still."""
    if entry + _AHEAD + _AHEAD < uint64(len(rows.indices)):
        prefetch(postings.indptr, rows.indices[entry + _AHEAD + _AHEAD])
        column = uint64(rows.indices[entry + _AHEAD])
        start = postings.indptr[column]
        for at in range(start, min(postings.indptr[column + ONE], start + _MOST_FETCHED), uint64(16)):
            prefetch(postings.indices, at)
            if not COUNTS_ONLY:
                prefetch(postings.values, at)
                prefetch(postings.values, at + uint64(8))


def apply_to_shared(
    query: Any,
    direct: bool,
    begin: Any,
    end: Any,
    scratch: Scratch,
    rows: Sparse,
    postings: Sparse,
    least: float,
) -> None:
    """Walk the postings again to line up each candidate's shared values, and score those arrays."""
    ends, overlaps = scratch.scored, scratch.overlaps
    xs, ys = scratch.shared[: len(scratch.shared) // 2], scratch.shared[len(scratch.shared) // 2 :]
    total = 0
    for slot in range(begin, end):
        ends[slot] = total
        total += overlaps[slot]
    for entry in range(rows.indptr[query], rows.indptr[query + ONE]):
        column = uint64(rows.indices[entry])
        for at in range(postings.indptr[column], postings.indptr[column + ONE]):
            slot = postings.indices[at] if direct else scratch.slots[postings.indices[at]]
            xs[uint64(ends[slot])], ys[uint64(ends[slot])] = rows.values[entry], postings.values[at]
            ends[slot] += 1
    for slot in range(begin, end):
        if overlaps[slot] >= least:
            start, stop = ends[slot] - overlaps[slot], ends[slot]
            scratch.states[slot] = as_score(on_shared(xs[start:stop], ys[start:stop]))


def rough_bar(scored: Array, count: Any, k: int, floor: Any, spare: Array) -> Any:
    """A bar from the best key of each of about 3k groups: k of those are k distinct candidates."""
    groups = (3 * k + 63) // 64 * 64
    if count <= k + slack_for(k):
        return floor
    if count < 2 * groups:
        return find_bar(scored, count, k, floor)
    for group in range(uint64(groups)):
        spare[group] = scored[group]
    for start in range(groups, count, groups):
        for group in range(uint64(min(groups, count - start))):
            spare[group] = max(spare[group], scored[uint64(start) + group])
    return find_bar(spare, groups, k, floor)
