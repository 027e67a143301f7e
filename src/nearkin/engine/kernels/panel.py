"""The traversal for large rows: lay 64 of them out densely, and stream other rows past them.

Each of the 64 is a SIMD lane, and folds its own pair, so a scalar `step` vectorizes without changing a
bit. A panel that is too large for the cache is taken a band of columns at a time, and the streamed rows'
states are carried from band to band. Only `fold_rows` and `score_rows` depend on the metric.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.compiling.marks import linked
from nearkin.core.matrix import Matrix
from nearkin.engine.fold import Scoring
from nearkin.engine.kernels.intrinsics import at_least, lowest_bit, on_stack, prefetch, release
from nearkin.engine.kernels.panel_fold import LANES, Codes, Ranked, Stream, fold_rows, score_rows
from nearkin.engine.kernels.selection import ONE, first_bits, tag_for
from nearkin.engine.kernels.shortlists import Shortlists, add, lock, move

BATCH = 8
"""So many streamed rows are folded and scored in one call, while their states fit the fastest cache."""


class Workspace(NamedTuple):
    """One thread's memory, beside its panel. The last three have a row for each streamed row at hand."""

    own: Shortlists
    """The lanes' matches gather here, where they need no lock."""
    spare: Array
    states: Array
    overlaps: Array
    keys: Array


class Sweep(NamedTuple):
    """The settings of one pass of rows past panels."""

    k: int
    tie_shift: int
    is_triangle: bool
    """The lanes are among the streamed rows, and meet only those after them."""
    to_lanes: bool
    to_streamed: bool
    is_symmetric: bool
    codes: Codes
    scoring: Scoring


@kernel
def lay_out(
    panel: Array, rows: Matrix, cells: Array, first: int, last: int, blank: Array, erase: bool
) -> None:
    """Write the cells of the rows from `first` up to `last` into their lanes, or `blank[0]` to erase them."""
    for row in range(uint64(first), uint64(last)):
        for at in range(rows.indptr[row], rows.indptr[row + ONE]):
            cell = uint64(rows.indices[at]) * uint64(LANES) + row - uint64(first)
            panel[cell] = blank[0] if erase else cells[at]


@kernel
def lay_out_bits(panel: Array, rows: Matrix, first: int, last: int, erase: bool) -> None:
    """`lay_out` for a panel that has a bit for each cell."""
    for row in range(uint64(first), uint64(last)):
        for at in range(rows.indptr[row], rows.indptr[row + ONE]):
            column = rows.indices[at]
            panel[column] = uint64(0) if erase else panel[column] | ONE << row - uint64(first)


@kernel
def sweep(
    first: int,
    n_lanes: int,
    begin: int,
    end: int,
    panel: Array,
    space: Workspace,
    rows: Stream,
    lanes: Ranked,
    streamed: Ranked,
    lists: Shortlists,
    job: Sweep,
) -> None:
    """Stream the rows from `begin` up to `end` past the panel of the `n_lanes` rows from `first`."""
    last_band, params = len(rows.bands) - 2, job.scoring.params
    for lane in range(LANES):
        space.own.counts[lane], space.own.thresholds[lane] = 0, lists.thresholds[first + lane]
    for band in range(last_band):
        fold_rows(band, (begin, end), panel, rows, space.states, space.overlaps, job.codes, params)
    for start in range(begin, end, BATCH):
        span, at = (start, start + BATCH if start + BATCH < end else end), start - begin if last_band else 0
        if job.to_streamed:  # another core may have written these lists last
            for row in range(uint64(span[0]), uint64(span[1])):
                prefetch(lists.keys[row], lists.counts[row])
                prefetch(lists.tags[row], lists.counts[row])
        states, overlaps = space.states[at:], space.overlaps[at:]
        fold_rows(last_band, span, panel, rows, states, overlaps, job.codes, params)
        score_rows(first, span, states, overlaps, lanes, streamed, job.scoring, space.keys)
        offer(first, n_lanes, span, overlaps, space, lanes.positions, streamed.positions, lists, job)
    move(space.own, n_lanes, lists, first, job.k, space.spare)


@linked
def offer(
    first: int,
    n_lanes: int,
    span: tuple[int, int],
    overlaps: Array,
    space: Workspace,
    lane_positions: Array,
    row_positions: Array,
    lists: Shortlists,
    job: Sweep,
) -> None:
    """Add the scored pairs of a span of streamed rows to the shortlists whose thresholds they reach."""
    own, spare, positions = space.own, space.spare, lane_positions[first:]
    ties, keys = on_stack(LANES, np.int64), on_stack(LANES, np.int64)
    for lane in range(LANES):
        ties[lane] = int64(positions[lane]) >> job.tie_shift
    for at in range(uint64(span[1] - span[0])):
        row, counts = uint64(span[0]) + at, overlaps[at]
        position, before = int64(row_positions[row]), int64(row) - first
        meets = first_bits(before if job.is_triangle and before < n_lanes else n_lanes)
        if job.to_lanes:
            scored, tie = space.keys[at, 0], position >> job.tie_shift
            for lane in range(LANES):
                keys[lane] = scored[lane] | tie
            mask = at_least(keys, 0, own.thresholds) & meets
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - ONE
                if positions[lane] != position:
                    tag = tag_for(position, counts[lane])
                    own.counts[lane] = add(own, lane, int64(own.counts[lane]), keys[lane], tag, job.k, spare)
        if job.to_streamed:
            scored = space.keys[at, uint64(not job.is_symmetric)]
            for lane in range(LANES):
                keys[lane] = scored[lane] | ties[lane]
            # A threshold is read without the lock. It only rises, so a stale one just lets more through.
            mask = at_least(keys, 0, lists.thresholds[row]) & meets
            if mask:
                count = lock(lists, row)
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - ONE
                    tag = tag_for(positions[lane], counts[lane])
                    count = add(lists, row, count, keys[lane], tag, job.k, spare)
                release(lists.counts, row, count)
