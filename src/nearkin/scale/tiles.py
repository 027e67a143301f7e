"""A search as tiles. Each is a pure function of two blocks of rows, and their lists merge by exact top-k."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from nearkin.core.resources import Resources
from nearkin.engine import Index, PreparedRows, TopK
from nearkin.engine.merge import merged
from nearkin.engine.parts import row_stats_of
from nearkin.engine.pruning import best_among, best_between, best_for
from nearkin.metrics.metric import Metric
from nearkin.scale.blocks import Block
from nearkin.scale.planning import TilePlan
from nearkin.scale.runners import Handle, Runner


def within(metric: Metric, k: int, resources: Resources, block: Block) -> TopK:
    """The best matches of a block's rows among themselves."""
    queries, candidates = _opened(block)
    return _located(best_among(queries, Index.of(candidates), metric, k, resources), block)


def one_way(metric: Metric, k: int, resources: Resources, asking: Block, block: Block) -> TopK:
    """The best matches in `block` for the rows of `asking`."""
    queries, index = _opened(asking)[0], Index.of(_opened(block)[1])
    return _located(best_for(queries, index, metric, k, resources, asking.n_columns), block)


def both_ways(metric: Metric, k: int, resources: Resources, first: Block, second: Block) -> tuple[TopK, TopK]:
    """The best matches in `second` for the rows of `first`, and the reverse."""
    to_first, to_second = best_between(_opened(first), _opened(second), metric, k, resources)
    return _located(to_first, second), _located(to_second, first)


def lists_by_block(
    runner: Runner,
    tiles: TilePlan,
    metric: Metric,
    k: int,
    load: Callable[[int], Handle],
    load_queries: Callable[[int], Handle] | None = None,
) -> Iterator[Handle]:
    """Run the tiles, and yield the finished lists of each block of queries in turn.

    `load` gives a block of candidates by its number. With no `load_queries`, those are the queries too.
    """
    job, lists = (metric, k, tiles.resources), dict[int, Handle]()

    def add(at: int, found: Handle, way: int | None = None) -> None:
        lists[at] = runner.run(partial(_with_more, k, way), lists.get(at), found, urgent=True)

    for at in range(len(tiles.query_blocks)):
        queries = (load_queries or load)(at)
        for other in range(at if tiles.meets_once else 0, len(tiles.blocks)):
            if other == at and load_queries is None:
                add(at, runner.run(partial(within, *job), queries))
            elif tiles.meets_once:
                found = runner.run(partial(both_ways, *job), queries, load(other))
                add(at, found, 0)
                add(other, found, 1)
            else:
                add(at, runner.run(partial(one_way, *job), queries, load(other)))
        yield lists.pop(at)


def _with_more(k: int, way: int | None, so_far: TopK | None, found: Any) -> TopK:
    """Merge what a tile found into a block's lists. `way` picks one of the two results of `both_ways`."""
    more: TopK = found if way is None else found[way]
    return more if so_far is None else merged(so_far, more, k)


def _opened(block: Block) -> tuple[PreparedRows, PreparedRows]:
    """The block's queries and candidates as new objects, so that what a tile caches is freed with it."""

    def twin(rows: PreparedRows) -> PreparedRows:
        matrix = rows.matrix.between(0, len(block.positions))
        return PreparedRows(matrix, row_stats_of(*rows.row_stats), rows.mappings)

    queries = twin(block.queries)
    return queries, queries if block.candidates is block.queries else twin(block.candidates)


def _located(best: TopK, block: Block) -> TopK:
    """Turn positions in `block` into positions in the whole table."""
    return best._replace(positions=block.positions[best.positions])
