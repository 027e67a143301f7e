"""The kernels behind `Votes`: add up each user's votes, and keep the highest totals or the wanted ones.

Totals are added in the order of the evidence, with a cell for each item, so threads and blocks never change
a bit. Few totals can reach a short list, so each is compared with a threshold before anything else is
done with it. Those that pass go through the engine's selection, and so get its rounding and order of ties.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.core.threads import map_in_threads, thread_count
from nearkin.engine import Index, TopK
from nearkin.engine.kernels.intrinsics import on_stack, prefetch
from nearkin.engine.kernels.selection import ALL_BITS, ONE, cut, sort, tie_shift
from nearkin.metrics.numerics import bits_of
from nearkin.metrics.scores import NO_MATCH, key_of, score_of

ROUNDING = 2.0**-38
"""Scores that differ by less than this share may tie once they are rounded."""

_NO_VOTE = bits_of(-0.0)  # adding any number to -0.0 changes its bits
_EVERY_ITEM = np.empty(0, bool)
_SCAN_FROM = 0.15  # with this many votes for each item, a scan of all totals beats a second walk
_GROUP_SIZE = 4
_GROUP = uint64(_GROUP_SIZE)
_SPAN = 64
_LEADING = uint64(2)
_AHEAD, _MOST_FETCHED = uint64(2), uint64(128)
_BLOCKS_PER_THREAD, _FEWEST_ENTRIES, _MOST_ENTRIES, _MOST_RESULTS = 16, 2_000, 100_000, 1_000_000


class Scratch(NamedTuple):
    """One thread's memory. Between two users, every total is -0.0."""

    totals: Array
    factors: Array
    """Empty where all are 1."""
    keys: Array
    tags: Array
    spare: Array
    tie_shift: int


def top_totals(
    evidence: Matrix, index: Index, n: int, skip: Matrix, allowed: Array | None, threads: int | None
) -> TopK:
    """Find each user's `n` highest totals, among the items that `allowed` marks and `skip` lacks."""
    n_users, n_items = len(evidence.indptr) - 1, index.postings.n_columns
    arguments = evidence, index, max(1, min(n, n_items)), skip, _EVERY_ITEM if allowed is None else allowed
    if n_users <= 1:
        return _top_between(0, n_users, *arguments)
    entries = evidence.n_entries // (thread_count(threads) * _BLOCKS_PER_THREAD)
    n_blocks = evidence.n_entries // min(max(entries, _FEWEST_ENTRIES), _MOST_ENTRIES)
    step = min(-(-n_users // max(n_blocks, 1)), _MOST_RESULTS // arguments[2] + 1)

    def top_from(first: int) -> TopK:
        return _top_between(first, min(first + step, n_users), *arguments)

    return ragged.stacked(map_in_threads(top_from, range(0, n_users, step), threads, "Recommending"))


def _top_between(
    first: int, last: int, evidence: Matrix, index: Index, n: int, skip: Matrix, allowed: Array
) -> TopK:
    room, n_keys = (last - first) * n, 256 if n < 50 else 1 << (2 * n + 160).bit_length()
    top = TopK(
        np.empty(last - first + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
        np.empty(room, np.int32),
    )
    spare = index.spare_scratch.setdefault(n_keys, [])
    try:
        scratch = spare.pop()
    except IndexError:
        scratch = _new_scratch(index, n_keys)
    # Only the offsets and indices of `skip` go in, so that its type of value compiles nothing.
    found = _top(first, evidence, index.postings, skip.indptr, skip.indices, allowed, n, scratch, top)
    spare.append(scratch)
    return top if found == room else TopK(top.indptr, *(array[:found].copy() for array in top[1:]))


def _new_scratch(index: Index, n_keys: int) -> Scratch:
    """The arrays by item are padded, since they are scanned in whole spans."""
    factors = index.row_stats.stats
    size = (len(factors) // _SPAN + 1) * _SPAN
    factors = np.empty(0) if (factors == 1).all() else np.resize(factors, size)
    keys, tags, spare = (np.empty(n_keys * times, np.int64) for times in (1, 1, 2))
    return Scratch(np.full(size, -0.0), factors, keys, tags, spare, tie_shift(size))


@kernel
def _top(
    first: int,
    evidence: Matrix,
    votes: Matrix,
    skip_starts: Array,
    skipped: Array,
    allowed: Array,
    n: int,
    scratch: Scratch,
    top: TopK,
) -> int:
    """Fill `top` with the lists of the users from `first` on. Returns how many entries they have."""
    totals, keys, tags, to = scratch.totals, scratch.keys, scratch.tags, 0
    job, top.indptr[0] = (allowed, n, scratch.tie_shift), 0
    for row in range(len(top.indptr) - 1):
        entries = evidence.indptr[first + row], evidence.indptr[first + row + 1]
        n_votes = _add_up(entries, evidence, votes, totals)
        for at in range(skip_starts[first + row], skip_starts[first + row + 1]):
            totals[skipped[at]] = -0.0
        # Neighbors are listed best first, so each voter's first few raise the threshold early.
        kept = _walk(entries, evidence, votes, _LEADING, (0, int64(NO_MATCH), -np.inf), job, scratch)
        if n_votes >= _SCAN_FROM * len(totals):
            kept = _scan(_tightened(kept, n, scratch), job, scratch)
        else:
            kept = _walk(entries, evidence, votes, ALL_BITS, _tightened(kept, n, scratch), job, scratch)
        sort(keys, tags, kept[0], scratch.spare)
        for at in range(min(kept[0], n)):
            top.positions[to], top.scores[to], top.overlaps[to] = tags[at], score_of(keys[at]), 1
            to += 1
        top.indptr[row + 1] = to
    return to


def _add_up(entries: Any, evidence: Matrix, votes: Matrix, totals: Array) -> Any:
    """Add the votes of some entries of the evidence to `totals`, and count them."""
    n_votes = uint64(0)
    for entry in range(entries[0], entries[1]):
        _fetch_ahead(entry, evidence.indices, votes)
        voter, weight = uint64(evidence.indices[entry]), float64(evidence.values[entry])
        n_votes += votes.indptr[voter + ONE] - votes.indptr[voter]
        for at in range(votes.indptr[voter], votes.indptr[voter + ONE]):
            totals[votes.indices[at]] += weight * float64(votes.values[at])
    return n_votes


def _fetch_ahead(entry: Any, voters: Array, votes: Matrix) -> None:
    """Prefetch a later voter's votes, and the offsets of one later still: they lie all over memory."""
    if entry + _AHEAD + _AHEAD < uint64(len(voters)):
        prefetch(votes.indptr, voters[entry + _AHEAD + _AHEAD])
        voter = uint64(voters[entry + _AHEAD])
        at = votes.indptr[voter]
        stop = min(votes.indptr[voter + ONE], at + _MOST_FETCHED)
        while at < stop:
            prefetch(votes.indices, at)
            prefetch(votes.values, at)
            prefetch(votes.values, at + uint64(8))
            at += uint64(16)


def _walk(
    entries: Any, evidence: Matrix, votes: Matrix, most: Any, kept: Any, job: Any, scratch: Scratch
) -> Any:
    """Offer and reset the totals of each voter's first `most` items. `kept` is as in `_offered`."""
    totals, factors = scratch.totals, scratch.factors
    for entry in range(entries[0], entries[1]):
        voter = uint64(evidence.indices[entry])
        at = votes.indptr[voter]
        stop = at + min(votes.indptr[voter + ONE] - at, most)
        while at < stop:
            at = _skip_low(at, stop, votes.indices, totals, factors, kept[2])
            end = min(at + _GROUP, stop)
            while at < end:
                item = uint64(votes.indices[at])
                total, totals[item] = totals[item], -0.0
                score = _score(total, item, factors)
                if score >= kept[2] and bits_of(total) != _NO_VOTE:
                    kept = _offered(item, score, kept, job, scratch)
                at += ONE
    return kept


def _skip_low(at: Any, stop: Any, items: Array, totals: Array, factors: Array, lowest: float) -> Any:
    """Reset the totals of some items a group at a time, up to a group in which one reaches `lowest`."""
    group = on_stack(_GROUP_SIZE, np.uint64)
    while at + _GROUP <= stop:
        highest = -np.inf
        for lane in range(_GROUP):
            group[lane] = items[at + lane]
        for lane in range(_GROUP):
            score = _score(totals[group[lane]], group[lane], factors)
            highest = score if score > highest else highest
        if highest >= lowest:
            break
        for lane in range(_GROUP):
            totals[group[lane]] = -0.0
        at += _GROUP
    return at


def _scan(kept: Any, job: Any, scratch: Scratch) -> Any:
    """Offer and reset all totals. Most spans hold nothing to offer, which a few vector operations show."""
    totals, factors = scratch.totals, scratch.factors
    for span in range(len(totals) // _SPAN - 1, -1, -1):  # downwards, since a higher position wins a tie
        start, reached = uint64(_SPAN * span), int64(0)
        for lane in range(uint64(_SPAN)):
            reached |= int64(_score(totals[start + lane], start + lane, factors) >= kept[2])
        for item in range(start, start + uint64(_SPAN * reached)):
            score = _score(totals[item], item, factors)
            if score >= kept[2] and bits_of(totals[item]) != _NO_VOTE:
                kept = _offered(item, score, kept, job, scratch)
        for lane in range(uint64(_SPAN)):
            totals[start + lane] = -0.0
    return kept


def _score(total: float, item: Any, factors: Array) -> Any:
    return total * factors[item] if len(factors) else total


def _offered(item: Any, score: float, kept: Any, job: Any, scratch: Scratch) -> Any:
    """Keep an item, if it is allowed and may be among the best.

    `kept` is how many are kept, the key that n of them reach, and a score below which none reaches that key.
    """
    (count, threshold, lowest), (allowed, n, shift) = kept, job
    key = key_of(score) | int64(item) >> shift
    if key < threshold or (len(allowed) and not allowed[item]):
        return kept
    scratch.keys[count], scratch.tags[count] = key, item
    kept = count + 1, threshold, lowest
    return _tightened(kept, n, scratch) if count > 2 * n + 32 else kept


def _tightened(kept: Any, n: int, scratch: Scratch) -> Any:
    """Drop all but about the best `n`, and raise the threshold to theirs."""
    if kept[0] <= n:
        return kept
    count, threshold = cut(scratch.keys, scratch.tags, kept[0], n, kept[1], scratch.spare)
    score = score_of(threshold)
    return count, threshold, score * (1 - ROUNDING if score > 0 else 1 + ROUNDING)


@kernel
def wanted_totals(
    evidence: Matrix, votes: Matrix, wanted_starts: Array, wanted: Array, totals: Array, found: Array
) -> None:
    """Put each user's wanted totals in `found`, with NaN for no vote. All `totals` are -0.0."""
    for user in range(len(evidence.indptr) - 1):
        entries = evidence.indptr[user], evidence.indptr[user + 1]
        _add_up(entries, evidence, votes, totals)
        for at in range(wanted_starts[user], wanted_starts[user + 1]):
            found[at] = np.nan if bits_of(totals[wanted[at]]) == _NO_VOTE else totals[wanted[at]]
        for entry in range(entries[0], entries[1]):
            voter = uint64(evidence.indices[entry])
            for vote in range(votes.indptr[voter], votes.indptr[voter + ONE]):
                totals[votes.indices[vote]] = -0.0
