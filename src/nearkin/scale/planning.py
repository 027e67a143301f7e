"""What a search needs of memory, and the plan of tiles for one that does not fit. Estimates err high."""

import math
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import Option
from nearkin.core.memory import budget_for, check_budget
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.data.ratings import Ratings
from nearkin.data.totals import slabs_of
from nearkin.engine.kernels.panel_fold import LANES
from nearkin.scale.runners import Runner

Delivery = Literal["all at once", "in row order", "in any order"]
"""How the caller takes the lists: gathered in memory, or as a stream of blocks."""

ENTRY_BYTES = 48
"""A copy of an entry, its prepared values, and then `prepare`'s temporaries or the engine's layouts."""
SHORTLIST_BYTES = 40
RESULT_BYTES = 16
STREAM = "Fewer matches need less, as does streaming them with neighbor_blocks or write_neighbors."

_MATCH_BYTES = SHORTLIST_BYTES + 3 * RESULT_BYTES  # found by a tile, held so far, and merged
_ROW_BYTES, _ROW_BYTES_PER_THREAD = 400, 120
_LINE_BYTES = 48  # the totals and the plan, for each row and each column of the whole table
_UNLIMITED_TASK = 2**31  # for workers that have no limit
_TILES_PER_SLOT = 8
_FEW_BLOCKS, _MOST_BLOCKS = 24, 1000
_SMALLEST_BLOCK_BYTES = 2**21


class TilePlan(NamedTuple):
    """How a search is cut up."""

    blocks: list[Array]
    """The positions of the candidates in each block."""
    query_blocks: list[Array]
    """The same for the queries. Without `against` this is `blocks` itself."""
    meets_once: bool
    """One tile serves both directions. That halves the tiles, but holds unfinished lists for all blocks."""
    resources: Resources
    """What one tile may use."""


def fits_in_one_piece(rows: Ratings, against: Ratings | None, k: int, resources: Resources) -> bool:
    """Whether one call of the engine can find `k` matches for every row within the budget."""
    tables, threads = [rows] if against is None else [rows, against], thread_count(resources.threads)
    known = tables[-1]
    fixed = (
        sum(table.n_ratings * ENTRY_BYTES + table.n_users * _row_bytes(threads) for table in tables)
        + known.n_items * _LINE_BYTES
        + _panel_bytes(known.n_items, threads)
    )
    per_match = SHORTLIST_BYTES + RESULT_BYTES
    at_most = fixed + rows.n_users * min(k, known.n_users) * per_match
    budget = budget_for(at_most, resources.memory)
    if at_most <= budget or resources.memory is not None or fixed > budget:
        return at_most <= budget
    # A large k says little on sparse data, so there it is worth counting who can meet whom.
    return fixed + int(most_matches(rows, against, k).sum()) * per_match <= budget


def most_matches(rows: Ratings, against: Ratings | None, k: int) -> Array:
    """A bound on each row's matches: no more than `k`, nor than the rows that share its columns."""
    if against is None:
        others, k = rows.matrix.column_sizes - 1, min(k, rows.n_users)
    else:
        others = np.append(against.matrix.column_sizes, 0)[against.item_ids.positions(rows.item_ids)]
        k = min(k, against.n_users)
    met = [slab.row_sums(others[slab.indices]) for _, slab in slabs_of(rows.matrix)]
    return np.asarray(np.minimum(np.concatenate(met), k), np.int64)


def task_share(runner: Runner, resources: Resources) -> tuple[int, int]:
    """The threads and the bytes that one task may use."""
    if runner.is_local:
        return thread_count(resources.threads), budget_for(2**63, resources.memory)
    return resources.threads or 1, resources.memory or runner.task_memory or _UNLIMITED_TASK


def plan_tiles(
    sizes: Array,
    matches: Array,
    against_sizes: Array | None,
    n_columns: int,
    runner: Runner,
    resources: Resources,
    delivery: Delivery,
) -> TilePlan:
    """Cut a search into blocks, given each row's entries (`sizes`) and at most how many `matches` it gets.

    It is refused if the budget is too small to work in.
    """
    threads, budget = task_share(runner, resources)
    results, held = int(matches.sum()) * RESULT_BYTES, 0
    meets_once = against_sizes is None and delivery != "in row order"
    if not runner.is_local:
        if delivery == "all at once":
            check_budget(2 * results, budget_for(2 * results, None), "The results", STREAM)
    elif delivery == "all at once":
        held = 2 * results  # by block, and then once more in row order
    else:
        meets_once = meets_once and 2 * results < budget
        held = results * meets_once

    weights = [sizes * ENTRY_BYTES + matches * _MATCH_BYTES + _row_bytes(threads)]
    if against_sizes is not None:
        weights.append(against_sizes * ENTRY_BYTES + _row_bytes(threads))
    fixed = held + (n_columns + sum(map(len, weights))) * _LINE_BYTES
    least = fixed + 3 * max(map(_smallest_block, weights))  # two blocks, and as much again for panels
    advice = STREAM if held else "Fewer matches need less."
    check_budget(least, budget, "Even in tiles, this search", "Raise ", Option("memory"), ". ", advice)

    tile_bytes = budget - fixed
    block_bytes = (tile_bytes - min(tile_bytes // 3, _panel_bytes(n_columns, threads))) // 2
    fewest = math.ceil(math.sqrt(2 * _TILES_PER_SLOT * runner.slots)) if runner.slots > 1 else 1
    # Rows of like size go together, so that in a tile small rows stream past large ones, as they do in
    # one piece. The smallest come first, as their tiles take longest.
    order = np.argsort(sizes, kind="stable") if meets_once else None
    cut = [_blocks(one, order, block_bytes, fewest) for one in weights]
    return TilePlan(cut[-1], cut[0], meets_once, Resources(threads, tile_bytes))


def _row_bytes(threads: int) -> int:
    return _ROW_BYTES + threads * _ROW_BYTES_PER_THREAD


def _panel_bytes(n_columns: int, threads: int) -> int:
    return threads * min(n_columns * LANES * 8, 2**28)


def _smallest_block(weights: Array) -> int:
    """The fewest bytes that a block may take, given the bytes of each row.

    Tiles grow with the square of the blocks. With many blocks that are tiny, or that fill no panel,
    setting the tiles up would take far longer than the search.
    """
    total = int(weights.sum())
    worthwhile = min(len(weights) // LANES, total // _SMALLEST_BLOCK_BYTES, _MOST_BLOCKS)
    return max(int(weights.max(initial=0)), total // max(worthwhile, _FEW_BLOCKS))


def _blocks(weights: Array, order: Array | None, most_bytes: int, fewest: int) -> list[Array]:
    """Cut the rows, taken in `order`, into at least `fewest` even blocks of up to `most_bytes`."""
    order = np.arange(len(weights)) if order is None else order
    before, cuts = offsets_of(weights[order]), [0]
    while (start := cuts[-1]) < len(order):
        left = int(before[-1] - before[start])
        even = math.ceil(left / max(fewest - len(cuts) + 1, math.ceil(left / most_bytes)))
        stop = int(before.searchsorted(before[start] + even))
        cuts.append(max(start + 1, stop - int(before[stop] - before[start] > most_bytes)))
    return [np.sort(rows).astype(np.int32) for rows in np.split(order, cuts[1:-1])]
