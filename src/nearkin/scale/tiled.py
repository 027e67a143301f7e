"""Planning a search of all rows: in one piece if it fits, or else in tiles, here or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.core.memory import budget_for, check_budget
from nearkin.core.progress import report
from nearkin.core.threads import thread_count
from nearkin.data.ratings import Ratings
from nearkin.engine import PreparedRows, TopK
from nearkin.engine.compiling.fingerprint import is_fixed
from nearkin.metrics.metric import Metric
from nearkin.metrics.rows import Rows, Table, slabs_of
from nearkin.scale import sizing
from nearkin.scale.partitions import Partitions, Spread
from nearkin.scale.runners import Runner
from nearkin.scale.tiles import Block, Tiling, lists_by_block
from nearkin.search.space import Preparation, Space

_UNLIMITED_TASK = 2**31  # for workers that have no limit
_LONG_ROW = 256


@dataclass(frozen=True, eq=False)
class Search:
    """The best `k` matches of every row, among the rows of `against` or else among their own."""

    rows: Ratings
    against: Ratings | None
    metric: Metric
    k: int
    threads: int | None
    cap: int | None

    @property
    def known(self) -> Ratings:
        return self.rows if self.against is None else self.against

    @cached_property
    def space(self) -> Space:
        return Space.of(self.known, self.metric, keep=self.against is not None)

    def whole(self) -> TopK | None:
        """All lists from one call of the engine, or None where that would pass the budget."""
        tables = [self.rows] if self.against is None else [self.rows, self.against]
        needs = partial(
            sizing.whole_bytes,
            sum(table.n_users for table in tables),
            self.known.n_items,
            sum(table.n_ratings for table in tables),
            threads=thread_count(self.threads),
        )
        roughly = needs(self.rows.n_users * min(self.k, self.known.n_users))
        budget = budget_for(roughly, self.cap)
        # A large k says little on sparse data, so there it is worth counting who can meet whom.
        if roughly > budget and (self.cap or needs(0) > budget or needs(int(self.matches.sum())) > budget):
            return None
        if self.against is None:
            return self.space.among(self.metric, self.k, self.threads)
        return self.space.of_others(self.rows, self.metric, self.k, self.threads)

    @cached_property
    def matches(self) -> Array:
        """At most how many matches each row gets."""
        sizes = self.known.matrix.column_sizes
        if self.against is None:
            others = sizes - 1
        else:
            others = np.append(sizes, 0)[self.against.item_ids.positions(self.rows.item_ids)]
        return sizing.most_matches(slabs_of(self.rows.matrix), others, min(self.k, self.known.n_users))

    def tiled(self, runner: Runner, keeps: bool, in_order: bool = False) -> "Tiled":
        """`keeps` says that the caller gathers all lists, and `in_order` that they come in row order."""
        threads, budget = _share(runner, self.threads, self.cap)
        asking = sizing.Load(self.rows.matrix.sizes, self.matches)
        offered = asking if self.against is None else sizing.Load(self.known.matrix.sizes, 0)
        results, held = int(self.matches.sum()) * sizing.RESULT_BYTES, 0
        meets_once = self.against is None and not in_order
        if not runner.is_local:
            if keeps:
                check_budget(2 * results, budget_for(2 * results, None), "The results", sizing.STREAM)
        elif keeps:
            held = 2 * results  # by block, and then once more in row order
        else:
            meets_once = meets_once and 2 * results < budget
            held = results * meets_once
        width = self.known.n_items
        loads = [asking] if offered is asking else [asking, offered]
        room = sizing.tile_room(loads, width, threads, budget, held)
        cut = partial(sizing.blocks_of, n_columns=width, threads=threads, room=room, slots=runner.slots)
        blocks = queried = cut(offered, by_size=meets_once)

        def load(at: int) -> Any:
            rows = _rows_at(self.known, blocks[at])
            return runner.hold(_block(self.space.preparation, blocks[at], self.space.table, rows))

        def load_others(at: int) -> Any:
            side, n_columns = self.space.aligned(_rows_at(self.rows, queried[at]))
            side = _portable(side)
            return runner.hold(Block(queried[at], side, side, n_columns))

        others = None
        if self.against is not None:
            queried = cut(asking, by_size=False)
            others = load_others, len(queried)
        tiling = Tiling(self.metric, self.k, threads, room)
        lists = lists_by_block(runner, tiling, others, (runner.loader(load), len(blocks)), meets_once)
        return Tiled(runner, self.rows.user_ids, self.known.user_ids, queried, lists)


@dataclass(frozen=True, eq=False)
class Tiled:
    """A planned search. Nothing runs until `lists` is read."""

    runner: Runner
    ids: Ids
    neighbor_ids: Ids
    blocks: list[Array]
    lists: Iterator[Any]
    """A handle for each block."""
    finish: Callable[[], None] = lambda: None

    def results(self, handles: Iterator[Any] | None = None) -> Iterator[tuple[Array, Any]]:
        """Each block's positions, and its lists or what `handles` makes of them."""
        report("Matching", 0.0)
        for at, value in enumerate(self.runner.results(handles or self.lists)):
            report("Matching", (at + 1) / len(self.blocks))
            yield self.blocks[at], value
        self.finish()


def tiled_partitions(
    source: Partitions,
    metric: Metric,
    k: int,
    threads: int | None,
    cap: int | None,
    runner: Runner,
    in_order: bool,
) -> Tiled:
    threads, budget = _share(runner, threads, cap)
    spread, preparation = Spread(source, runner, budget), Preparation.of(metric)
    n_rows, width = spread.shape
    load = sizing.Load(spread.sizes, np.full(n_rows, min(k, n_rows)))
    room = sizing.tile_room([load], width, threads, budget, 0)
    cut = partial(sizing.blocks_of, load, width, threads, room, runner.slots)
    spread.slab_rows = cut(by_size=False)
    blocks = spread.slab_rows if in_order else cut(by_size=True)

    _work_out_totals(preparation, spread)
    totals = runner.hold(spread.totals())

    def block(at: int) -> Any:
        return runner.run(
            partial(_block, preparation, blocks[at]), totals, spread.block_at(blocks[at]), urgent=True
        )

    loaded = [block(at) for at in range(len(blocks))]
    spread.entries.clear()  # Dask may now drop them, and reads the files again if it loses a block
    lists = lists_by_block(
        runner, Tiling(metric, k, threads, room), None, (loaded.__getitem__, len(blocks)), not in_order
    )
    return Tiled(runner, spread.ids, spread.ids, blocks, lists, spread.report_repeats)


def _work_out_totals(preparation: Preparation, table: Table) -> None:
    """Preparing one made-up entry makes the metric ask for the totals that it reads."""
    entry = Matrix(np.arange(2), np.zeros(1), np.ones(1), table.shape[1])
    with np.errstate(all="ignore"):
        for are_queries in (False, True):
            rows = Rows(entry, table, are_queries, positions=np.zeros(1, np.int32))
            preparation.prepare(rows, preparation.params)


def _share(runner: Runner, threads: int | None, cap: int | None) -> tuple[int, int]:
    """The threads and the memory of one task."""
    if runner.is_local:
        return thread_count(threads), budget_for(2**63, cap)
    return thread_count(1 if threads is None else threads), cap or runner.task_memory or _UNLIMITED_TASK


def _block(preparation: Preparation, positions: Array, table: Table, rows: Ratings) -> Block:
    def side(are_queries: bool) -> PreparedRows:
        prepared = preparation.side(rows, table, are_queries, positions=positions)
        if not is_fixed(preparation.prepare) and len(positions) > 1:
            half = _rows_at(rows, np.arange(len(positions) // 2))
            _check_starts(prepared, preparation.side(half, table, are_queries, None, positions[: len(half)]))
        return _portable(prepared)

    candidates = side(False)
    return Block(positions, candidates if preparation.symmetric else side(True), candidates, rows.n_items)


def _check_starts(block: PreparedRows, first_rows: PreparedRows) -> None:
    """A `prepare` that reads other rows, such as by their mean, would give each block a scale of its own."""
    pairs = (
        (block.matrix.values, first_rows.matrix.values),
        (block.row_stats.stats, first_rows.row_stats.stats),
    )
    if not all(np.allclose(whole[: len(part)], part, 1e-9, 0, equal_nan=True) for whole, part in pairs):
        raise InputError(
            "This search runs in tiles, but what the metric's prepare makes of a row depends on the other "
            "rows that it is given. Take totals from rows.table, or normalize the ratings beforehand."
        )


def _portable(side: PreparedRows) -> PreparedRows:
    """Read-only mappings cannot be pickled."""
    if side.mappings is None:
        return side
    return side._replace(mappings=np.fromiter(map(dict, side.mappings), object, len(side.mappings)))


def _rows_at(rows: Ratings, positions: Array) -> Ratings:
    """Some rows, at ascending positions. Only their own entries are read."""
    whole, sizes = rows.matrix, rows.matrix.sizes[positions]
    if len(positions) and positions[-1] - positions[0] < len(positions):
        matrix = whole.between(positions[0], positions[-1] + 1)
    elif sizes.sum() > _LONG_ROW * len(positions):  # copying row by row is then faster than by entry
        indices, values = map(np.concatenate, zip(*map(whole.row, positions.tolist()), strict=True))
        matrix = Matrix(offsets_of(sizes), indices, values, whole.n_columns)
    else:
        matrix = whole.take(positions)
    parts = rows.parts._replace(user_ids=rows.user_ids.subset(positions), matrix=matrix, times=None)
    return Ratings.from_parts(parts, rows.is_transposed, check=False)
