"""Setting up and running the panel traversal."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.core.threads import share_out
from nearkin.engine import plan
from nearkin.engine.compiling.compiler import call, kernel
from nearkin.engine.fold import Fold
from nearkin.engine.kernels import layouts
from nearkin.engine.kernels.panel import LANES, Ranked, Sweep, Workspace, lay_out, sweep
from nearkin.engine.kernels.selection import tie_shift
from nearkin.engine.kernels.shortlists import Shortlists, new_shortlists
from nearkin.engine.parts import PreparedRows, RowStats, Sparse
from nearkin.engine.storage import Arranged, Storage, arranged

_MOST_CARRIED = 4096


class Task(NamedTuple):
    """The first `head` rows of an order go through panels."""

    head: int
    fold: Fold
    k: int
    n_columns: int
    threads: int


def sweep_among(
    queries: PreparedRows, candidates: PreparedRows, order: Array, choices: list[Storage], task: Task
) -> Shortlists:
    """The head meets all the rows of one table. Shortlist i is that of row `order[i]`."""
    one_sum = has_one_sum(task.fold, queries.matrix, candidates.matrix, choices)
    rows = arranged(
        choices, None if one_sum else (queries.matrix, order), (candidates.matrix, order), task.threads
    )
    known = ranked(queries.row_stats, candidates.row_stats, order, order)
    lists = new_shortlists(len(order), task.k, len(order), task.fold.rules.min_key)
    sweep_all(rows, known, known, lists, task, is_triangle=True, to_streamed=one_sum)
    if not one_sum:
        swapped = rows._replace(laid=rows.streamed, streamed=rows.laid)
        sweep_all(swapped, known, known, lists, task, is_triangle=True, to_lanes=False)
    return lists


def sweep_for(
    queries: PreparedRows,
    candidates: PreparedRows,
    order: Array,
    selves: Array,
    choices: list[Storage],
    task: Task,
) -> Shortlists:
    """The head of the queries meets all candidates. Shortlist i is that of query `order[i]`."""
    head, others = order[: task.head], by_size(candidates.matrix.sizes)
    rows = arranged(choices, (queries.matrix, head), (candidates.matrix, others), task.threads)
    lanes = ranked(queries.row_stats, queries.row_stats, head, selves[head])
    streamed = ranked(candidates.row_stats, candidates.row_stats, others, others)
    lists = new_shortlists(task.head, task.k, len(others), task.fold.rules.min_key)
    sweep_all(rows, lanes, streamed, lists, task, to_streamed=False)
    return lists


def by_size(sizes: Array) -> Array:
    """Largest first; among equals the highest position, as it wins ties and so raises the bar early."""
    keys = sizes << 32 | np.arange(len(sizes))
    keys.sort()
    return keys[::-1] & 0xFFFFFFFF


def has_one_sum(fold: Fold, as_queries: Matrix, as_candidates: Matrix, choices: list[Storage]) -> bool:
    """Whether one fold of a pair serves both directions."""
    if fold.metric.symmetric or fold.counts_only or (choices and choices[0].in_bits):
        return True
    return fold.sums_products and (
        as_queries is as_candidates or np.array_equal(as_queries.values, as_candidates.values)
    )


def ranked(as_query: RowStats, as_candidate: RowStats, order: Array, positions: Array) -> Ranked:
    padded = np.concatenate([order, np.zeros(LANES, order.dtype)])
    return Ranked(
        as_query.take(padded),
        as_candidate.take(padded),
        np.concatenate([positions, padded[-LANES:]], dtype=np.int32),
    )


def sweep_all(
    arranged: Arranged,
    lanes: Ranked,
    streamed: Ranked,
    lists: Shortlists,
    task: Task,
    is_triangle: bool = False,
    to_lanes: bool = True,
    to_streamed: bool = True,
) -> None:
    """Lay out each panel of the head, stream the rows past it, and offer the scores to `lists`."""
    (storage, laid, rows, width, is_full), fold = arranged, task.fold
    n_rows, unit = len(rows.indptr) - 1, 1 / storage.scale
    directions = is_triangle, to_lanes, to_streamed
    job = Sweep(
        task.k,
        float(task.n_columns),
        tie_shift(n_rows),
        *directions,
        unit,
        storage.run,
        fold.rules,
        fold.metric.params,
    )
    flags = {
        "STATE_CELLS": LANES * fold.width,
        "IN_INTEGERS": storage.dtype == np.uint8,
        "IN_BITS": storage.in_bits,
        "CELL_BYTES": np.dtype(storage.dtype).itemsize,
        "IS_FULL": is_full,
        "IS_SYMMETRIC": fold.metric.symmetric,
        "IS_FLIPPED": not to_lanes and not fold.sums_products,
    }
    blocks, n_bands = _blocks(arranged, task, is_triangle)
    blank = storage.dtype(np.nan if np.dtype(storage.dtype).kind == "f" else 0)

    def workspace(width: int) -> Workspace:
        own, carried = new_shortlists(LANES, task.k, n_rows, 0), min(_MOST_CARRIED, n_rows) * (n_bands > 1)
        states, overlaps = np.empty((carried, LANES * fold.width)), np.empty((carried, LANES), np.int32)
        panel, spare = (
            _aligned(width * storage.column_cells, blank),
            np.empty(2 * own.keys.shape[1], np.int64),
        )
        return Workspace(panel, own, spare, states, overlaps)

    arguments, example = (rows, _bands(rows, width, n_bands), lanes, streamed, lists, job), workspace(0)
    run = kernel(sweep, (0, 0, 0, 0, example, *arguments), fold, **flags)
    put = kernel(lay_out, (example.panel, laid, 0, 0, blank, False), IN_BITS=storage.in_bits)

    def work(mine: Iterator[tuple[int, int, int, int]]) -> None:
        space, held = workspace(width), (0, 0)
        for first, n_lanes, begin, end in mine:
            if held != (first, first + n_lanes):
                put(space.panel, laid, *held, blank, True)
                held = (first, first + n_lanes)
                put(space.panel, laid, *held, blank, False)
            run(first, n_lanes, begin, end, space, *arguments)

    share_out(blocks, work, task.threads, "Matching the largest rows")


def _blocks(arranged: Arranged, task: Task, is_triangle: bool) -> tuple[list[tuple[int, int, int, int]], int]:
    """Each block's first lane, count of lanes and span of streamed rows; and the number of bands."""
    indptr, column_bytes = arranged.streamed.indptr, arranged.storage.column_bytes
    n_rows, per_entry = len(indptr) - 1, plan.entry_cost(task.fold, column_bytes, arranged.width)
    costs = indptr * per_entry + np.arange(n_rows + 1) * plan.ROW_COST
    firsts = np.arange(0, task.head, LANES)
    begins = firsts if is_triangle else np.zeros_like(firsts)
    target = plan.block_cost(float((costs[-1] - costs[begins]).sum()), task.threads)
    n_entries = float((indptr[-1] - indptr[begins]).sum()) / float((n_rows - begins).sum())
    n_bands = plan.band_count(arranged.width * column_bytes, n_entries * per_entry)
    longest = n_rows if n_bands == 1 else _MOST_CARRIED
    blocks = [
        (first, min(LANES, task.head - first), start, min(start + longest, stop))
        for first, begin in zip(firsts[::-1].tolist(), begins[::-1].tolist(), strict=True)
        for span_start, stop in plan.blocks(costs, begin, n_rows, 2 * target)
        for start in range(span_start, stop, longest)
    ]
    return blocks, n_bands


def _bands(rows: Sparse, width: int, n_bands: int) -> Array:
    """Where each of so many equal bands of columns starts in each row, and where the last ends."""
    bands = np.empty((n_bands + 1, len(rows.indptr) - 1), np.uint64)
    bands[0], bands[-1] = rows.indptr[:-1], rows.indptr[1:]
    if n_bands > 1:
        call(layouts.find_bands, rows.indices, width, bands)
    return bands


def _aligned(length: int, blank: Any) -> Array:
    """A filled array that starts on a cache line, so that no load straddles two."""
    cells = np.full(length + 64, blank)
    skipped = -cells.ctypes.data % 64 // cells.itemsize
    return cells[skipped : skipped + length]
