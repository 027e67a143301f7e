"""Setting up and running the panel traversal."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.core.threads import share_out
from nearkin.engine import plan
from nearkin.engine.fold import Fold
from nearkin.engine.kernels import layouts, panel_fold
from nearkin.engine.kernels.panel import BATCH, Sweep, Workspace, lay_out, lay_out_bits, sweep
from nearkin.engine.kernels.panel_fold import LANES, Codes, Ranked, Stream
from nearkin.engine.kernels.selection import tie_shift
from nearkin.engine.kernels.shortlists import Shortlists, new_shortlists
from nearkin.engine.parts import PreparedRows, RowStats
from nearkin.engine.storage import Arranged, Encoded, Storage, arranged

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
    """The rows, largest first. Among equals the highest position leads, since it wins ties."""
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
    """The statistics and the candidates' positions of the rows in `order`."""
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
    (storage, laid, rows, is_full), fold = arranged, task.fold
    n_rows, width = rows.pattern.n_rows, rows.pattern.n_columns
    directions = is_triangle, to_lanes, to_streamed, bool(fold.metric.symmetric)
    codes = Codes(1 / storage.scale, storage.run)
    job = Sweep(task.k, tie_shift(n_rows), *directions, codes, fold.scoring(task.n_columns))
    in_floats = np.dtype(storage.dtype).kind == "f"
    in_integers = panel_fold.fold_bits if storage.in_bits else panel_fold.fold_codes
    run = fold.bind(
        sweep,
        fold_row=panel_fold.fold_floats if in_floats else in_integers,
        STATE_CELLS=LANES * fold.width,
        CELL_BYTES=np.dtype(storage.dtype).itemsize,
        IS_FULL=is_full,
        IS_FLIPPED=not to_lanes and not fold.sums_products,
    )
    blocks, n_bands = _blocks(arranged, task, is_triangle)
    stream, blank = _stream(rows, n_bands), np.full(1, np.nan if in_floats else 0, storage.dtype)

    def put(panel: Array, held: tuple[int, int], erase: bool) -> None:
        if storage.in_bits:
            lay_out_bits(panel, laid.pattern, *held, erase)
        else:
            lay_out(panel, laid.pattern, laid.cells, *held, blank, erase)

    def work(mine: Iterator[tuple[int, int, int, int]]) -> None:
        panel, held = _aligned((width * storage.column_cells,), blank.dtype), (0, 0)
        panel[:] = blank
        space = _workspace(fold, task.k, n_rows, min(_MOST_CARRIED, n_rows) if n_bands > 1 else BATCH)
        for first, n_lanes, begin, end in mine:
            if held != (first, first + n_lanes):
                put(panel, held, True)
                held = (first, first + n_lanes)
                put(panel, held, False)
            run(first, n_lanes, begin, end, panel, space, stream, lanes, streamed, lists, job)

    share_out(blocks, work, task.threads, "Matching the largest rows")


def _workspace(fold: Fold, k: int, n_rows: int, n_held: int) -> Workspace:
    own = new_shortlists(LANES, k, n_rows, 0)
    states, overlaps = _aligned((n_held, LANES * fold.width), np.float64), _aligned((n_held, LANES), np.int32)
    spare, keys = np.empty(2 * own.keys.shape[1], np.int64), _aligned((BATCH, 2, LANES), np.int64)
    return Workspace(own, spare, states, overlaps, keys)


def _blocks(arranged: Arranged, task: Task, is_triangle: bool) -> tuple[list[tuple[int, int, int, int]], int]:
    """Each block's first lane, count of lanes and span of streamed rows; and the number of bands."""
    indptr, column_bytes = arranged.streamed.pattern.indptr, arranged.storage.column_bytes
    width = arranged.streamed.pattern.n_columns
    n_rows, per_entry = len(indptr) - 1, plan.entry_cost(task.fold, column_bytes, width)
    costs = indptr * per_entry + np.arange(n_rows + 1) * plan.ROW_COST
    firsts = np.arange(0, task.head, LANES)
    begins = firsts if is_triangle else np.zeros_like(firsts)
    target = plan.block_cost(float((costs[-1] - costs[begins]).sum()), task.threads)
    n_entries = float((indptr[-1] - indptr[begins]).sum()) / float((n_rows - begins).sum())
    n_bands = plan.band_count(width * column_bytes, n_entries * per_entry)
    longest = n_rows if n_bands == 1 else _MOST_CARRIED
    blocks = [
        (first, min(LANES, task.head - first), start, min(start + longest, stop))
        for first, begin in zip(firsts[::-1].tolist(), begins[::-1].tolist(), strict=True)
        for span_start, stop in plan.blocks(costs, begin, n_rows, 2 * target)
        for start in range(span_start, stop, longest)
    ]
    return blocks, n_bands


def _stream(rows: Encoded, n_bands: int) -> Stream:
    """The rows, cut into so many equal bands of columns."""
    pattern = rows.pattern
    bands, indices = np.empty((n_bands + 1, pattern.n_rows), np.uint64), pattern.indices.view(np.uint32)
    bands[0], bands[-1] = pattern.indptr[:-1], pattern.indptr[1:]
    layouts.find_bands(indices, pattern.n_columns, bands)
    return Stream(bands, indices, rows.cells)


def _aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no load straddles two."""
    cells = np.empty(math.prod(shape) + 64, dtype)
    skipped = -cells.ctypes.data % 64 // cells.itemsize
    return cells[skipped : skipped + math.prod(shape)].reshape(shape)
