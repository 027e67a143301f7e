"""The two loops of the scatter traversal that hold a metric's own code, and are compiled for each."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.marks import linked
from nearkin.core.matrix import Matrix
from nearkin.engine.fold import (
    COUNTS_ONLY,
    NEEDS_ARRAYS,
    PARAMS,
    START,
    STEP_PARAMS,
    Scoring,
    on_shared,
    step,
)
from nearkin.engine.kernels.intrinsics import as_score, as_state, load_state, prefetch, store_state
from nearkin.engine.kernels.selection import ONE, key_for
from nearkin.metrics.metric import Pair

_AHEAD = uint64(3)
_MOST_FETCHED = uint64(128)


class Slots(NamedTuple):
    """The pairs of one query. Slot 0 means "not met", unless the query is direct."""

    of_candidate: Array
    owners: Array
    """The candidate of each slot."""
    overlaps: Array
    states: Array
    """The first number of every slot's state, then the second, and so on."""


@linked
def fold_postings(
    query: Any, direct: bool, slots: Slots, rows: Matrix, postings: Matrix, lined_up: Any, scoring: Scoring
) -> int:
    """Fold each posting of a query's columns into its candidate's slot. Returns the first free slot."""
    of_candidate, owners, overlaps, states = slots
    free, params = ONE, load_state(scoring.params, 0, 1, STEP_PARAMS)
    for entry in range(rows.indptr[query], rows.indptr[query + ONE]):
        look_ahead(entry, rows.indices, postings)
        column, x = uint64(rows.indices[entry]), float64(rows.values[entry])
        for at in range(postings.indptr[column], postings.indptr[column + ONE]):
            slot = candidate = uint64(postings.indices[at])
            if not direct:
                slot = uint64(of_candidate[candidate])
                is_new = uint64(slot == 0)
                slot |= free & (uint64(0) - is_new)
                owners[free], of_candidate[candidate] = candidate, slot
                free += is_new
            overlaps[slot] += 1
            if not COUNTS_ONLY:
                state, y = load_state(states, slot, len(overlaps), START), float64(postings.values[at])
                store_state(states, slot, len(overlaps), as_state(step(state, x, y, params), START))
    if NEEDS_ARRAYS:
        apply_to_shared(query, direct, free, slots, rows, postings, lined_up, scoring.rules.min_overlap)
    return int64(free)  # type: ignore[return-value]


def look_ahead(entry: Any, columns: Array, postings: Matrix) -> None:
    """Prefetch a later entry's postings, and the offsets of one later still: they lie all over memory."""
    if entry + _AHEAD + _AHEAD < uint64(len(columns)):
        prefetch(postings.indptr, columns[entry + _AHEAD + _AHEAD])
        column = uint64(columns[entry + _AHEAD])
        at, stop = postings.indptr[column], postings.indptr[column + ONE]
        stop = stop if stop < at + _MOST_FETCHED else at + _MOST_FETCHED
        while at < stop:
            prefetch(postings.indices, at)
            if not COUNTS_ONLY:
                prefetch(postings.values, at)
                prefetch(postings.values, at + uint64(8))
            at += uint64(16)


def apply_to_shared(
    query: Any,
    direct: bool,
    free: Any,
    slots: Slots,
    rows: Matrix,
    postings: Matrix,
    lined_up: tuple[Array, Array],
    least: float,
) -> None:
    """Walk the postings again to line up each candidate's shared values, and score those arrays."""
    (ends, shared), overlaps = lined_up, slots.overlaps
    xs, ys = shared[: len(shared) // 2], shared[len(shared) // 2 :]
    total, n_slots = 0, uint64(min(len(ends), len(overlaps))) if direct else free
    for slot in range(n_slots):
        ends[slot] = total
        total += overlaps[slot]
    for entry in range(rows.indptr[query], rows.indptr[query + ONE]):
        column = uint64(rows.indices[entry])
        for at in range(postings.indptr[column], postings.indptr[column + ONE]):
            slot = postings.indices[at] if direct else slots.of_candidate[postings.indices[at]]
            xs[uint64(ends[slot])], ys[uint64(ends[slot])] = rows.values[entry], postings.values[at]
            ends[slot] += 1
    for slot in range(n_slots):
        if overlaps[slot] >= least:
            start, stop = ends[slot] - overlaps[slot], ends[slot]
            slots.states[slot] = as_score(on_shared(xs[start:stop], ys[start:stop]))


@linked
def score_slots(
    direct: bool,
    span: tuple[Any, Any],
    slots: Slots,
    own: tuple[float, float],
    others: tuple[Array, Array],
    scoring: Scoring,
    tie_shift: int,
    scored: Array,
) -> None:
    """Put the keys of a span of slots at the front of `scored`, and reset their states.

    `own` is the query's size and statistic, and `others` holds those of the span's candidates.
    """
    (start, end), (sizes, stats), (_, owners, overlaps, states) = span, others, slots
    stride, params = len(overlaps), load_state(scoring.params, 0, 1, PARAMS)
    for at in range(end - start):
        slot = start + at
        pair = Pair(
            float64(np.int32(overlaps[slot])), own[0], sizes[at], own[1], stats[at], scoring.n_columns
        )
        key = key_for(load_state(states, slot, stride, START), pair, params, scoring.rules)
        scored[at] = key | int64((slot if direct else uint64(owners[slot])) >> uint64(tie_shift))
    for slot in range(start, end):
        store_state(states, slot, stride, START)
