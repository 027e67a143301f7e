"""The traversal for large rows: lay 64 of them out densely, and stream other rows past them.

Each lane folds its own pair, so a scalar `step` vectorizes without changing a bit. Where values are
small multiples of one unit, as stars and clicks are, a sum of products, or Pearson's sums, run on one-byte
codes in 16-bit integers. Where all the values of a column are alike, as in clicks, weighted or not, a bit for
each cell will do. Both are exact, and keep the panel small enough for the cache.

A panel that is too large for that is taken a band of columns at a time, with the streamed rows'
states carried from band to band.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core.arrays import Array
from nearkin.engine.fold import (
    CELL_BYTES,
    COUNTS_ONLY,
    IN_BITS,
    IN_INTEGERS,
    IS_FLIPPED,
    IS_FULL,
    IS_SYMMETRIC,
    N_SUMS,
    START,
    STATE_CELLS,
    step,
)
from nearkin.engine.kernels.intrinsics import (
    add_codes,
    add_where,
    as_state,
    at_least,
    load_state,
    lowest_bit,
    on_stack,
    prefetch,
    release,
    store_state,
)
from nearkin.engine.kernels.selection import ONE, first_bits, key_for, tag_for
from nearkin.engine.kernels.shortlists import Shortlists, add, lock, move
from nearkin.engine.parts import RowStats, Sparse
from nearkin.metrics.metric import Pair, Params
from nearkin.metrics.scores import Rules

LANES = 64
_AHEAD = uint64(3)
_MOST_IN_A_BYTE = uint64(255)
_LINES_AHEAD = 48

Ending = tuple[Any, Any]
"""The entry at which a row's band stops, and that at which the next row's starts."""


class Workspace(NamedTuple):
    """One thread's memory."""

    panel: Array
    own: Shortlists
    """The lanes' matches gather here, where they need no lock."""
    spare: Array
    carried_states: Array
    carried_overlaps: Array


class Ranked(NamedTuple):
    """What is known of rows in order of size, padded by a panel's width."""

    as_query: RowStats
    as_candidate: RowStats
    positions: Array
    """Each row's position among the candidates; -1 for a query that is not one of them."""


class Sweep(NamedTuple):
    k: int
    n_columns: float
    tie_shift: int
    is_triangle: bool
    """The lanes are among the streamed rows, and meet only those after them."""
    to_lanes: bool
    to_streamed: bool
    unit: float
    """What one step of a code is worth."""
    run: int
    """How many products of codes fit in 16 bits."""
    rules: Rules
    params: Params


def lay_out(panel: Array, rows: Sparse, first: int, last: int, blank: Any, erase: bool) -> None:
    for row in range(uint64(first), uint64(last)):
        lane = row - uint64(first)
        for at in range(rows.indptr[row], rows.indptr[row + ONE]):
            column = uint64(rows.indices[at])
            if IN_BITS:
                panel[column] = blank if erase else panel[column] | ONE << lane
            else:
                panel[column * uint64(LANES) + lane] = blank if erase else rows.values[at]


def sweep(
    first: int,
    n_lanes: int,
    begin: int,
    end: int,
    space: Workspace,
    rows: Sparse,
    bands: Array,
    lanes: Ranked,
    streamed: Ranked,
    lists: Shortlists,
    job: Sweep,
) -> None:
    """Stream the rows from `begin` up to `end` past the panel of the `n_lanes` rows from `first`.

    Band b of row r starts at entry `bands[b, r]`.
    """
    panel, own, spare = space[:3]
    states, overlaps = on_stack(STATE_CELLS, np.float64), on_stack(LANES, np.int32)
    for_lanes, for_row = on_stack(LANES, np.int64), on_stack(LANES, np.int64)
    sizes, ties = on_stack(LANES, np.float64), on_stack(LANES, np.int64)
    query_stats, candidate_stats = on_stack(LANES, np.float64), on_stack(LANES, np.float64)
    for lane in range(LANES):
        at = uint64(first + lane)
        sizes[lane], ties[lane] = lanes.as_query.sizes[at], int64(lanes.positions[at]) >> job.tie_shift
        query_stats[lane], candidate_stats[lane] = lanes.as_query.stats[at], lanes.as_candidate.stats[at]
        own.counts[lane], own.bars[lane] = 0, lists.bars[at]

    n_bands = len(bands) - 1
    for band in range(n_bands):
        for row in range(uint64(begin), uint64(end)):
            later, carried = row + _AHEAD, row - uint64(begin)
            if later < uint64(end):
                prefetch(rows.indices, bands[band, later])
                if not IN_BITS:
                    prefetch(rows.values, bands[band, later])
                if job.to_streamed and band == n_bands - 1:  # another core may have written that list last
                    prefetch(lists.keys[later], lists.counts[later])
                    prefetch(lists.tags[later], lists.counts[later])
            if band > 0:
                copy_states(space.carried_states[carried], space.carried_overlaps[carried], states, overlaps)
            start, stop = bands[band, row], bands[band + 1, row]
            resume = bands[band, min(row + ONE, uint64(end - 1))]
            if IN_BITS:
                fold_bits(panel, rows, start, stop, states, overlaps, band == 0)
            elif IN_INTEGERS:
                fold_codes(panel, rows, start, (stop, resume), states, overlaps, band == 0, job)
            else:
                fold_floats(panel, rows, start, (stop, resume), states, overlaps, band == 0, job.params)
            if band < n_bands - 1:
                copy_states(states, overlaps, space.carried_states[carried], space.carried_overlaps[carried])
                continue

            position, size = int64(streamed.positions[row]), streamed.as_candidate.sizes[row]
            query_stat, candidate_stat = streamed.as_query.stats[row], streamed.as_candidate.stats[row]
            for lane in range(LANES):
                state, overlap = load_state(states, lane, LANES, START), float64(overlaps[lane])
                pair = Pair(overlap, sizes[lane], size, query_stats[lane], candidate_stat, job.n_columns)
                key = key_for(state, pair, job.params, job.rules)
                for_lanes[lane] = key | (position >> job.tie_shift)
                if not IS_SYMMETRIC:
                    pair = Pair(overlap, size, sizes[lane], query_stat, candidate_stats[lane], job.n_columns)
                    key = key_for(state, pair, job.params, job.rules)
                for_row[lane] = key | ties[lane]

            meets = first_bits(min(n_lanes, int64(row) - first) if job.is_triangle else n_lanes)
            mask = at_least(for_lanes, 0, own.bars) & meets if job.to_lanes else uint64(0)
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - ONE
                if lanes.positions[uint64(first) + lane] != position:
                    tag = tag_for(position, overlaps[lane])
                    own.counts[lane] = add(
                        own, lane, int64(own.counts[lane]), for_lanes[lane], tag, job.k, spare
                    )
            # A bar is read without the lock. It only rises, so a stale one just lets more through.
            mask = at_least(for_row, 0, lists.bars[row]) & meets if job.to_streamed else uint64(0)
            if mask:
                count = lock(lists, row)
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - ONE
                    tag = tag_for(lanes.positions[uint64(first) + lane], overlaps[lane])
                    count = add(lists, row, count, for_row[lane], tag, job.k, spare)
                release(lists.counts, row, count)

    for lane in range(uint64(n_lanes)):
        move(own, lane, lists, uint64(first) + lane, job.k, spare)


def copy_states(states: Array, overlaps: Array, to_states: Array, to_overlaps: Array) -> None:
    for cell in range(STATE_CELLS):
        to_states[cell] = states[cell]
    for lane in range(LANES):
        to_overlaps[lane] = overlaps[lane]


def fetch_column(panel: Array, rows: Sparse, at: Any, ending: Ending) -> None:
    """Start loading the column that the stream will need some lines after that of entry `at`."""
    if not IS_FULL:  # full rows read the panel in order
        (stop, resume), later = ending, at + uint64(_LINES_AHEAD // CELL_BYTES)
        later = min(later if later < stop else later - stop + resume, uint64(len(rows.indices) - 1))
        for line in range(CELL_BYTES):
            prefetch(panel, uint64(rows.indices[later]) * uint64(LANES) + uint64(line * LANES // CELL_BYTES))


def fold_floats(
    panel: Array,
    rows: Sparse,
    start: Any,
    ending: Ending,
    states: Array,
    overlaps: Array,
    is_first: bool,
    params: Params,
) -> None:
    stop = ending[0]
    if is_first:
        for lane in range(LANES):
            store_state(states, lane, LANES, START)
            overlaps[lane] = 0
    if IS_FULL:
        for lane in range(LANES):
            overlaps[lane] += int64(stop - start)
    for at in range(start, stop):
        fetch_column(panel, rows, at, ending)
        cells, y = uint64(rows.indices[at]) * uint64(LANES), float64(rows.values[at])
        for lane in range(LANES):
            x, state = float64(panel[cells + uint64(lane)]), load_state(states, lane, LANES, START)
            if IS_FULL or x == x:
                state = as_state(
                    step(state, y, x, params) if IS_FLIPPED else step(state, x, y, params), START
                )
            store_state(states, lane, LANES, state)
            if not IS_FULL:
                overlaps[lane] += x == x


def fold_codes(
    panel: Array,
    rows: Sparse,
    start: Any,
    ending: Ending,
    states: Array,
    overlaps: Array,
    is_first: bool,
    job: Sweep,
) -> None:
    if is_first:
        fold_run(panel, rows, start, ending, states, overlaps, True, job)
    later = start + uint64(job.run if is_first else 0)
    if later < ending[0]:
        for at in range(later, ending[0], uint64(job.run)):
            fold_run(panel, rows, at, ending, states, overlaps, False, job)


def fold_run(
    panel: Array,
    rows: Sparse,
    start: Any,
    ending: Ending,
    states: Array,
    overlaps: Array,
    is_first: bool,
    job: Sweep,
) -> None:
    """A code is 0 for a missing value, and otherwise one more than the value in units."""
    sums, counts = on_stack(STATE_CELLS, np.uint16), on_stack(LANES, np.uint8)
    for lane in range(LANES):
        counts[lane] = 0
    for cell in range(N_SUMS * LANES):
        sums[cell] = 0
    for at in range(start, min(ending[0], start + uint64(job.run))):
        fetch_column(panel, rows, at, ending)
        add_codes(counts, sums, panel, uint64(rows.indices[at]) * uint64(LANES), rows.values[at] - 1, N_SUMS)
    for lane in range(LANES):
        overlaps[lane] = counts[lane] + (0 if is_first else overlaps[lane])
    for member in range(N_SUMS):
        worth = job.unit if member < N_SUMS - 3 else job.unit * job.unit
        for lane in range(LANES):
            cell, total = STATE_CELLS - (N_SUMS - member) * LANES + lane, sums[member * LANES + lane] * worth
            states[cell] = total if is_first else total + states[cell]


def fold_bits(
    panel: Array, rows: Sparse, start: Any, stop: Any, states: Array, overlaps: Array, is_first: bool
) -> None:
    sums, counts = on_stack(LANES, np.float64), on_stack(LANES, np.uint8)
    for lane in range(LANES):
        overlaps[lane] = 0 if is_first else overlaps[lane]
        if not COUNTS_ONLY:
            sums[lane] = 0.0 if is_first else states[lane]
    while start < stop:
        for lane in range(LANES):
            counts[lane] = 0
        for at in range(start, min(stop, start + _MOST_IN_A_BYTE)):
            column = uint64(rows.indices[at])
            add_where(counts, panel[column], 1)
            if not COUNTS_ONLY:
                add_where(sums, panel[column], rows.values[column])
        for lane in range(LANES):
            overlaps[lane] += counts[lane]
        start += _MOST_IN_A_BYTE
    if not COUNTS_ONLY:
        for lane in range(LANES):
            states[lane] = sums[lane]
