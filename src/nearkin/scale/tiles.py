"""A search as tiles. Each is a pure function of two blocks of rows, and their lists merge by exact top-k."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, ranges
from nearkin.engine import Index, PreparedRows, TopK, plan, top_k_among, top_k_for
from nearkin.engine.between import merged, top_k_between
from nearkin.engine.fold import fold_of
from nearkin.engine.parts import row_stats_of
from nearkin.engine.storage import storages
from nearkin.metrics.metric import Metric
from nearkin.scale.runners import Runner
from nearkin.scale.sizing import ENTRY_BYTES, SHORTLIST_BYTES


class Block(NamedTuple):
    """Some rows as the metric prepared them."""

    positions: Array
    """Their places in the whole table. They ascend, so a tile settles ties as the whole would."""
    queries: PreparedRows
    candidates: PreparedRows
    n_columns: int

    def opened(self) -> tuple[PreparedRows, PreparedRows]:
        """Twins of both sides, so that what a tile derives from them is freed with it."""

        def twin(side: PreparedRows) -> PreparedRows:
            return PreparedRows(
                side.matrix.between(0, len(self.positions)), row_stats_of(*side.row_stats), side.mappings
            )

        queries = twin(self.queries)
        return queries, queries if self.candidates is self.queries else twin(self.candidates)

    def located(self, best: TopK) -> TopK:
        return best._replace(positions=self.positions[best.positions])


class Tiling(NamedTuple):
    metric: Metric
    k: int
    threads: int
    room: int
    """The bytes that one tile may take."""


def within(tiling: Tiling, block: Block) -> TopK:
    queries, candidates = block.opened()
    with _in_room(tiling, candidates, candidates):
        return block.located(top_k_among(queries, Index.of(candidates), *tiling[:3]))


def one_way(tiling: Tiling, asking: Block, block: Block) -> TopK:
    queries, candidates = asking.opened()[0], block.opened()[1]
    metric, k, threads, _ = tiling
    with _in_room(tiling, queries, candidates):
        best = top_k_for(
            queries, Index.of(candidates), metric, k, n_columns=asking.n_columns, threads=threads
        )
    return block.located(best)


def both_ways(tiling: Tiling, first: Block, second: Block) -> tuple[TopK, TopK]:
    sides = first.opened(), second.opened()
    with _in_room(tiling, sides[0][0], sides[1][1]):
        to_first, to_second = top_k_between(*sides, tiling.metric, tiling.k, tiling.threads)
    return second.located(to_first), first.located(to_second)


def _in_room(tiling: Tiling, queries: PreparedRows, candidates: PreparedRows) -> AbstractContextManager[None]:
    """A panel is as wide as the table. Where there is no room for one, every row is scattered."""
    matrices = queries.matrix, candidates.matrix
    choices = storages(fold_of(tiling.metric, False), *matrices)
    n_rows, n_entries = sum(one.n_rows for one in matrices), sum(one.n_entries for one in matrices)
    panels = tiling.threads * matrices[0].n_columns * (choices[0].column_bytes if choices else 0)
    needed = panels + n_rows * min(tiling.k, n_rows) * SHORTLIST_BYTES + n_entries * ENTRY_BYTES
    return nullcontext() if needed <= tiling.room else plan.forced(head=0)


def _with_more(k: int, way: int | None, so_far: TopK | None, found: Any) -> TopK:
    more: TopK = found if way is None else found[way]
    return more if so_far is None else merged(so_far, more, k)


def lists_by_block(
    runner: Runner,
    tiling: Tiling,
    asking: tuple[Callable[[int], Any], int] | None,
    offered: tuple[Callable[[int], Any], int],
    meets_once: bool,
) -> Iterator[Any]:
    """A handle to the finished lists of each block of queries, in turn.

    `asking` and `offered` say how to load a block and how many there are; with no `asking`, the offered
    rows are the queries too. `meets_once` halves the tiles, but holds unfinished lists for all blocks.
    """
    load, count = offered
    load_queries, n_asking = asking or offered
    lists: dict[int, Any] = {}

    def add(at: int, found: Any, way: int | None = None) -> None:
        lists[at] = runner.run(partial(_with_more, tiling.k, way), lists.get(at), found, urgent=True)

    for at in range(n_asking):
        queries = load_queries(at)
        for other in range(at if meets_once else 0, count):
            if other == at and asking is None:
                add(at, runner.run(partial(within, tiling), queries))
            elif meets_once:
                found = runner.run(partial(both_ways, tiling), queries, load(other))
                add(at, found, 0)
                add(other, found, 1)
            else:
                add(at, runner.run(partial(one_way, tiling), queries, load(other)))
        yield lists.pop(at)


def in_row_order(parts: list[tuple[Array, TopK]], n_rows: int) -> TopK:
    """One `TopK` from the lists of blocks of rows. It empties `parts` as it goes."""
    sizes = np.zeros(n_rows, np.int64)
    for rows, lists in parts:
        sizes[rows] = lists.sizes
    best = TopK.empty(sizes)
    while parts:
        rows, lists = parts.pop()
        places = ranges(best.indptr[rows], lists.sizes)
        for whole, part in zip(best[1:], lists[1:], strict=True):
            whole[places] = part
    return best
