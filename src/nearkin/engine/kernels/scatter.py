"""The traversal for small rows: walk the postings of each of a query's columns.

Each candidate that a query meets gets the next free slot, so that states lie side by side and are
finished many at a time. A query that will meet a good share of all candidates is direct: it skips that
lookup, and uses positions as slots. Only `fold_postings` and `score_slots` depend on the metric.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.compiling.marks import linked
from nearkin.core.matrix import Matrix
from nearkin.engine.fold import Scoring
from nearkin.engine.kernels.intrinsics import at_least, lowest_bit
from nearkin.engine.kernels.scatter_fold import Slots, fold_postings, score_slots
from nearkin.engine.kernels.selection import (
    ONE,
    cut,
    first_bits,
    rough_threshold,
    slack_for,
    sort,
    tag_for,
)
from nearkin.engine.kernels.shortlists import Shortlists
from nearkin.engine.parts import RowStats, TopK
from nearkin.metrics.scores import score_of

_CHUNK = 1024  # so many slots are scored at a time, which keeps their keys in the fastest cache
_CHUNK_PER_MATCH = 8


class Job(NamedTuple):
    """The settings of one search."""

    k: int
    tie_shift: int
    direct_from: int
    """How many postings make a query direct."""
    reads_sizes: bool
    start: Array
    scoring: Scoring


class Queries(NamedTuple):
    """What is known of each query, beside its entries."""

    row_stats: RowStats
    skip_indptr: Array
    skip_indices: Array
    """The candidates that each query must not match."""
    shortlist: Array
    """Which of the panel's shortlists each query has, or -1."""
    n_complete: int
    """The shortlists before this one are complete, so their queries walk no postings."""
    copies: Array
    """Which list of `shared` each query copies, without itself, or -1. Empty if none does."""
    shared: TopK


class Scratch(NamedTuple):
    """One thread's memory. `slots` is left as it was found."""

    slots: Slots
    scored: Array
    keys: Array
    tags: Array
    spare: Array
    met: RowStats
    shared: Array


def most_keys(n_candidates: int, k: int) -> int:
    """A round number above what a query can hold at once: two chunks, and its list so far."""
    return min(n_candidates, 1 << (2 * max(_CHUNK, _CHUNK_PER_MATCH * k) + 3 * k + 16).bit_length())


def new_scratch(n_candidates: int, start: Array, n_keys: int, most_shared: int) -> Scratch:
    """Memory for queries that hold `n_keys` at once. A function of arrays also needs `most_shared` pairs."""
    size, n_keys = (n_candidates // 512 + 1) * 512 + 72, n_keys + 128  # no multiple of the cache's way size
    counts, keys = np.zeros((3, size), np.uint32), np.empty((5, n_keys), np.int64)
    slots = Slots(counts[0], counts[1], counts[2], start.repeat(size))
    met = RowStats(np.empty(n_keys), np.empty(n_keys))
    return Scratch(slots, keys[0], keys[1], keys[2], keys[3:].ravel(), met, np.empty(2 * most_shared))


@kernel
def scatter(
    first: int,
    last: int,
    scratch: Scratch,
    rows: Matrix,
    postings: Matrix,
    queries: Queries,
    candidates: RowStats,
    lists: Shortlists,
    job: Job,
    top: TopK,
    found: Array,
) -> None:
    """Match the queries from `first` up to `last`, and count each one's matches in `found`.

    `top` has room for each query. The matches lie back to back from the start of the first one's room.
    """
    to = top.indptr[first]
    for query in range(uint64(first), uint64(last)):
        count = 0
        if len(queries.copies) and queries.copies[query] >= 0:
            count = copy_list(queries.shared, queries.copies[query], int64(query), job.k, top, to)
        elif top.indptr[query] < top.indptr[query + ONE]:
            work, end = int64(0), 0
            if not 0 <= queries.shortlist[query] < queries.n_complete:
                for entry in range(rows.indptr[query], rows.indptr[query + ONE]):
                    column = uint64(rows.indices[entry])
                    work += int64(postings.indptr[column + ONE] - postings.indptr[column])
            direct = bool(work >= job.direct_from)
            if work:
                lined_up = scratch.scored, scratch.shared
                end = fold_postings(query, direct, scratch.slots, rows, postings, lined_up, job.scoring)
                end = len(candidates.sizes) if direct else end
            count = select(query, direct, end, scratch, queries, candidates, lists, job, top, to)
        found[query] = count
        to += count


@linked
def copy_list(shared: TopK, listed: int, own: Any, k: int, top: TopK, to: int) -> int:
    """Write the first `k` matches of a list, other than `own`, from `to` on. Returns how many."""
    start, size = shared.indptr[listed], shared.indptr[listed + 1] - shared.indptr[listed]
    before = size
    for at in range(uint64(size)):
        before = min(before, int64(at) if shared.positions[uint64(start) + at] == own else size)
    count = min(k, size - (before < size))
    before = min(before, count)
    for source, target, n in ((start, to, before), (start + before + 1, to + before, count - before)):
        for at in range(uint64(n)):
            top.positions[uint64(target) + at] = shared.positions[uint64(source) + at]
            top.scores[uint64(target) + at] = shared.scores[uint64(source) + at]
            top.overlaps[uint64(target) + at] = 1
    return count


@linked
def select(
    query: Any,
    direct: bool,
    end: Any,
    scratch: Scratch,
    queries: Queries,
    candidates: RowStats,
    lists: Shortlists,
    job: Job,
    top: TopK,
    to: Any,
) -> int:
    """Write the top k of a query's shortlist and slots before `end`, from `to` on. Returns how many."""
    keys, tags, slots = scratch.keys, scratch.tags, scratch.slots
    count, threshold = 0, job.scoring.rules.min_key
    if queries.shortlist[query] >= 0:
        listed = uint64(queries.shortlist[query])
        count, threshold = lists.counts[listed], lists.thresholds[listed]
        for at in range(uint64(count)):
            keys[at], tags[at] = lists.keys[listed, at], lists.tags[listed, at]
    for at in range(queries.skip_indptr[query], queries.skip_indptr[query + ONE] if end else 0):
        skipped = np.uint32(queries.skip_indices[uint64(at)])
        slot = uint64(skipped if direct else slots.of_candidate[skipped])
        slots.overlaps[slot] = 0
        for member in range(len(job.start)):
            slots.states[slot + uint64(member * len(slots.overlaps))] = job.start[member]
    own = queries.row_stats.sizes[query], queries.row_stats.stats[query]
    begin, chunk = 0 if direct else 1, max(_CHUNK, _CHUNK_PER_MATCH * job.k)
    while end > begin:  # downwards, since a higher position wins a tie and so raises the threshold early
        start = end - chunk if end - begin >= 2 * chunk else begin
        span = uint64(start), uint64(end)
        if direct:
            others = candidates.sizes[start:], candidates.stats[start:]
        else:
            others = scratch.met.sizes, scratch.met.stats
            release_slots(span, slots, candidates, scratch.met, job.reads_sizes)
        score_slots(direct, span, slots, own, others, job.scoring, job.tie_shift, scratch.scored)
        count, threshold = collect(direct, span, count, threshold, scratch, job)
        end = start
    if count > job.k + slack_for(job.k):
        count, threshold = cut(keys, tags, count, job.k, threshold, scratch.spare)
    sort(keys, tags, count, scratch.spare)
    count = count if count < job.k else job.k
    write(keys, tags, uint64(count), top, uint64(to))
    return count


def release_slots(span: Any, slots: Slots, candidates: RowStats, met: RowStats, reads_sizes: bool) -> None:
    """Take some slots from their candidates, and line up those candidates' statistics in `met`."""
    for slot in range(span[0], span[1]):
        owner = slots.owners[slot]
        slots.of_candidate[owner], met.stats[slot - span[0]] = 0, candidates.stats[owner]
        if reads_sizes:
            met.sizes[slot - span[0]] = candidates.sizes[owner]


def collect(direct: bool, span: Any, count: Any, threshold: Any, scratch: Scratch, job: Job) -> Any:
    """Add the keys in `scored` that may be among the top k, and reset their slots' overlaps.

    Returns the new count and threshold.
    """
    (start, end), scored, keys, tags = span, scratch.scored, scratch.keys, scratch.tags
    length, slots = int64(end - start), scratch.slots
    if count > 2 * job.k + 8:
        count, threshold = cut(keys, tags, count, job.k, threshold, scratch.spare)
    elif count < job.k:
        threshold = rough_threshold(scored, length, job.k, threshold, scratch.spare)
    to = uint64(count)
    for word in range(0, length, 64):
        mask = at_least(scored, word, threshold) & first_bits(length - word)
        while mask:
            at = uint64(word) + lowest_bit(mask)
            mask &= mask - ONE
            position = start + at if direct else uint64(slots.owners[start + at])
            keys[to] = scored[at]
            tags[to] = tag_for(position, slots.overlaps[start + at])
            to += ONE
    for slot in range(start, end):
        slots.overlaps[slot] = 0
    return int64(to), threshold


def write(keys: Array, tags: Array, count: Any, top: TopK, to: Any) -> None:
    """Turn keys and tags back into scores, positions and overlaps."""
    for at in range(count):
        top.scores[to + at] = score_of(keys[at])
    for at in range(count):
        top.positions[to + at], top.overlaps[to + at] = tags[at] >> 32, tags[at] & 0xFFFFFFFF
