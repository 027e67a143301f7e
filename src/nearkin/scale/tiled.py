"""A search of all rows in tiles: of ratings in memory, or of files that only the workers read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, ranges
from nearkin.core.ids import Ids
from nearkin.core.memory import budget_for, check_budget
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.data.totals import Table
from nearkin.engine import TopK
from nearkin.engine.pruning import expected_matches
from nearkin.metrics.metric import Metric
from nearkin.scale import planning
from nearkin.scale.blocks import Block, aligned, block_of, picklable, rows_at
from nearkin.scale.census import Census
from nearkin.scale.cluster_table import ClusterTable
from nearkin.scale.runners import Handle, Runner
from nearkin.scale.tiles import lists_by_block


@dataclass(frozen=True, eq=False)
class BlockResults:
    """The lists of a search, a block of rows at a time. Tiles run only as the lists are read."""

    runner: Runner
    ids: Ids
    neighbor_ids: Ids
    blocks: list[Array]
    """The positions of the rows of each block."""
    lists: Iterator[Handle]
    """The `TopK` of each block."""

    def read(self, handles: Iterator[Handle] | None = None) -> Iterator[tuple[Array, Any]]:
        """Yield each block's positions with its lists, or with the value of its member of `handles`."""
        report("Matching", 0.0)
        for at, value in enumerate(self.runner.results(handles or self.lists)):
            report("Matching", (at + 1) / len(self.blocks))
            yield self.blocks[at], value

    def gathered(self, memory: int | None) -> TopK:
        """All lists in row order. They are refused once they outgrow the budget, as a join's can."""
        if len(self.blocks) == 1:
            only: TopK = next(self.runner.results(self.lists))
            return only
        parts, sizes, n_bytes = [], np.zeros(len(self.ids), np.int64), 0
        for rows, lists in self.read():
            parts.append((rows, lists))
            sizes[rows] = lists.sizes
            n_bytes += len(lists.scores) * planning.RESULT_BYTES
            budget = budget_for(n_bytes, memory if self.runner.is_local else None)
            check_budget(n_bytes, budget, "The results so far", planning.STREAM)
        best = TopK.empty(sizes)
        while parts:
            rows, lists = parts.pop()
            places = ranges(best.indptr[rows], lists.sizes)
            for whole, part in zip(best[1:], lists[1:], strict=True):
                whole[places] = part
        return best


def tiled_ratings(
    rows: Ratings,
    against: Ratings | None,
    metric: Metric,
    k: int,
    runner: Runner,
    resources: Resources,
    delivery: planning.Delivery,
) -> BlockResults:
    """Search ratings that this process holds. Blocks are prepared here, as they are needed."""
    known = rows if against is None else against
    # Gathered lists must fit in memory anyway. A stream's need not, so it plans for the worst.
    planned_k = expected_matches(metric, k) if delivery == "all at once" else k
    table, matches = Table(known.matrix, known.is_transposed), planning.most_matches(rows, against, planned_k)
    against_sizes = None if against is None else against.matrix.sizes
    tiles = planning.plan_tiles(
        rows.matrix.sizes, matches, against_sizes, known.n_items, runner, resources, delivery
    )

    def load(at: int) -> Handle:
        return runner.hold(block_of(metric, tiles.blocks[at], table, rows_at(known, tiles.blocks[at])))

    def load_queries(at: int) -> Handle:
        queries, n_columns = aligned(metric, rows_at(rows, tiles.query_blocks[at]), known, table)
        queries = picklable(queries)
        return runner.hold(Block(tiles.query_blocks[at], queries, queries, n_columns))

    lists = lists_by_block(
        runner, tiles, metric, k, runner.loader(load), None if against is None else load_queries
    )
    return BlockResults(runner, rows.user_ids, known.user_ids, tiles.query_blocks, lists)


def tiled_partitions(
    census: Census, metric: Metric, k: int, runner: Runner, resources: Resources, delivery: planning.Delivery
) -> BlockResults:
    """Search files on a cluster. The workers read them and prepare the blocks."""
    table = ClusterTable(census, runner)
    n_rows, n_columns = table.shape
    matches = np.full(n_rows, min(k, n_rows))
    plan = partial(planning.plan_tiles, census.sizes, matches, None, n_columns, runner, resources)
    tiles, totals = plan(delivery), runner.hold(table.totals_for(metric, plan("in row order").blocks))
    blocks = [
        runner.run(partial(block_of, metric, positions), totals, rows, urgent=True)
        for positions, rows in zip(tiles.blocks, table.blocks(tiles.blocks), strict=True)
    ]
    lists = lists_by_block(runner, tiles, metric, k, blocks.__getitem__)
    return BlockResults(runner, census.row_ids, census.row_ids, tiles.blocks, lists)
