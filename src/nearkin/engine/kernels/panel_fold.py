"""The two loops of the panel traversal that hold a metric's own code, and are compiled for each.

A panel's cells are floats, unless the data allows something narrower that is just as exact. Where values
are small multiples of one unit, as stars are, sums of products run on one-byte codes in 16-bit integers.
Where all the values of a column are alike, as in clicks, weighted or not, a bit for each cell will do.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.marks import Constant, linked
from nearkin.engine.fold import COUNTS_ONLY, IS_SYMMETRIC, N_SUMS, PARAMS, START, STEP_PARAMS, Scoring, step
from nearkin.engine.kernels.intrinsics import (
    add_codes,
    add_lanes,
    add_where,
    as_state,
    load_state,
    on_stack,
    prefetch,
    store_state,
)
from nearkin.engine.kernels.selection import key_for
from nearkin.engine.parts import RowStats
from nearkin.metrics.metric import Pair

LANES = 64
_AHEAD = uint64(3)
_MOST_IN_A_BYTE = uint64(255)
_LINES_AHEAD = 48

fold_row: Any = Constant("fold_row")
"""`fold_floats`, `fold_codes` or `fold_bits`."""
STATE_CELLS: Any = Constant("STATE_CELLS")
"""The floats that the states of all of a panel's lanes take."""
CELL_BYTES: Any = Constant("CELL_BYTES")
"""Of the panel; so also the cache lines that a column takes."""
IS_FULL: Any = Constant("IS_FULL")
"""No cell of the panel is missing."""
IS_FLIPPED: Any = Constant("IS_FLIPPED")
"""The panel holds candidates, and the streamed rows are the queries."""

Entries = tuple[Any, Any, Any]
"""Where a row's band starts and stops, and where the next row's starts."""


class Stream(NamedTuple):
    """The streamed rows, cut into bands of columns. Band b of row r starts at entry `bands[b, r]`."""

    bands: Array
    indices: Array
    cells: Array
    """Each entry's value, as the panel holds values. With bits, each column's product."""


class Codes(NamedTuple):
    """How one-byte codes stand for values. A code is 0 if missing, else one more than the value in units."""

    unit: float
    run: int
    """How many products of codes fit in 16 bits."""


class Ranked(NamedTuple):
    """What is known of rows in order of size, padded by a panel's width."""

    as_query: RowStats
    as_candidate: RowStats
    positions: Array
    """Each row's position among the candidates; -1 for a query that is not one of them."""


@linked
def fold_rows(
    band: int,
    span: tuple[int, int],
    panel: Array,
    rows: Stream,
    states: Array,
    overlaps: Array,
    codes: Codes,
    params: Array,
) -> None:
    """Fold one band of a span of streamed rows against all lanes. Band 0 starts the states."""
    starts, stops, last = rows.bands[band], rows.bands[band + 1], uint64(rows.bands.shape[1] - 1)
    for at in range(uint64(span[1] - span[0])):
        row = uint64(span[0]) + at
        if row + _AHEAD <= last:
            prefetch(rows.indices, starts[row + _AHEAD])
            prefetch(rows.cells, starts[row + _AHEAD])
        entries = starts[row], stops[row], starts[row + uint64(row < last)]
        fold_row(panel, rows, entries, states[at], overlaps[at], band == 0, codes, params)


@linked
def score_rows(
    first: int,
    span: tuple[int, int],
    states: Array,
    overlaps: Array,
    lanes: Ranked,
    streamed: Ranked,
    scoring: Scoring,
    keys: Array,
) -> None:
    """Finish the states of a span of streamed rows.

    `keys[:, 0]` has the lanes as queries. `keys[:, 1]` has the reverse, unless the metric is symmetric.
    """
    params, width, rules = load_state(scoring.params, 0, 1, PARAMS), scoring.n_columns, scoring.rules
    for at in range(uint64(span[1] - span[0])):
        row = uint64(span[0]) + at
        size = streamed.as_candidate.sizes[row]
        query_stat, candidate_stat = streamed.as_query.stats[row], streamed.as_candidate.stats[row]
        for lane in range(uint64(LANES)):
            state, overlap = load_state(states[at], lane, LANES, START), float64(overlaps[at, lane])
            own = uint64(first) + lane
            own_size = lanes.as_query.sizes[own]
            pair = Pair(overlap, own_size, size, lanes.as_query.stats[own], candidate_stat, width)
            keys[at, 0, lane] = key_for(state, pair, params, rules)
            if not IS_SYMMETRIC:
                pair = Pair(overlap, size, own_size, query_stat, lanes.as_candidate.stats[own], width)
                keys[at, 1, lane] = key_for(state, pair, params, rules)


def fetch_column(panel: Array, indices: Array, at: Any, entries: Entries) -> None:
    """Prefetch the column that the stream will need some lines after that of entry `at`."""
    if not IS_FULL:  # full rows read the panel in order
        later, last = at + uint64(_LINES_AHEAD // CELL_BYTES), uint64(len(indices) - 1)
        later = later if later < entries[1] else later - entries[1] + entries[2]
        cells = uint64(indices[later if later < last else last]) * uint64(LANES)
        for line in range(CELL_BYTES):
            prefetch(panel, cells + uint64(line * LANES // CELL_BYTES))


def fold_floats(
    panel: Array,
    rows: Stream,
    entries: Entries,
    states: Array,
    overlaps: Array,
    is_first: bool,
    codes: Codes,
    params: Array,
) -> None:
    """Run the metric's `step` in each lane whose cell is not NaN."""
    held, counts = on_stack(STATE_CELLS, np.float64), on_stack(LANES, np.int32)
    settings = load_state(params, 0, 1, STEP_PARAMS)
    for lane in range(LANES):
        store_state(held, lane, LANES, START if is_first else load_state(states, lane, LANES, START))
        counts[lane] = (0 if is_first else overlaps[lane]) + IS_FULL * int64(entries[1] - entries[0])
    for at in range(entries[0], entries[1]):
        fetch_column(panel, rows.indices, at, entries)
        cells, y = uint64(rows.indices[at]) * uint64(LANES), float64(rows.cells[at])
        for lane in range(LANES):
            x, state = float64(panel[cells + uint64(lane)]), load_state(held, lane, LANES, START)
            if IS_FULL or x == x:
                stepped = step(state, y, x, settings) if IS_FLIPPED else step(state, x, y, settings)
                state = as_state(stepped, START)
            store_state(held, lane, LANES, state)
            if not IS_FULL:
                counts[lane] += x == x
    for lane in range(LANES):
        store_state(states, lane, LANES, load_state(held, lane, LANES, START))
        overlaps[lane] = counts[lane]


def fold_codes(
    panel: Array,
    rows: Stream,
    entries: Entries,
    states: Array,
    overlaps: Array,
    is_first: bool,
    codes: Codes,
    params: Array,
) -> None:
    """Sum one-byte codes, in runs short enough for 16 bits."""
    sums, counts = on_stack(STATE_CELLS, np.uint16), on_stack(LANES, np.uint8)
    start, run = entries[0], uint64(codes.run)
    while is_first or start < entries[1]:
        for lane in range(LANES):
            counts[lane] = 0
        for cell in range(N_SUMS * LANES):
            sums[cell] = 0
        for at in range(start, start + run if start + run < entries[1] else entries[1]):
            fetch_column(panel, rows.indices, at, entries)
            cells = uint64(rows.indices[at]) * uint64(LANES)
            add_codes(counts, sums, panel, cells, rows.cells[at] - 1, N_SUMS)
        add_lanes(overlaps, 0, counts, 0, 1, is_first)
        for member in range(N_SUMS):
            worth = codes.unit if member < N_SUMS - 3 else codes.unit * codes.unit
            add_lanes(states, STATE_CELLS - (N_SUMS - member) * LANES, sums, member * LANES, worth, is_first)
        start, is_first = start + run, False


def fold_bits(
    panel: Array,
    rows: Stream,
    entries: Entries,
    states: Array,
    overlaps: Array,
    is_first: bool,
    codes: Codes,
    params: Array,
) -> None:
    """Add each column's product in the lanes whose bit is set, counting in runs short enough for a byte."""
    sums, counts = on_stack(LANES, np.float64), on_stack(LANES, np.uint8)
    start, run = entries[0], _MOST_IN_A_BYTE
    if not COUNTS_ONLY:
        for lane in range(LANES):
            sums[lane] = 0.0
        if not is_first:
            add_lanes(sums, 0, states, 0, 1.0, True)
    while is_first or start < entries[1]:
        for lane in range(LANES):
            counts[lane] = 0
        for at in range(start, start + run if start + run < entries[1] else entries[1]):
            column = uint64(rows.indices[at])
            add_where(counts, panel[column], 1)
            if not COUNTS_ONLY:
                add_where(sums, panel[column], rows.cells[column])
        add_lanes(overlaps, 0, counts, 0, 1, is_first)
        start, is_first = start + run, False
    if not COUNTS_ONLY:
        add_lanes(states, 0, sums, 0, 1.0, True)
