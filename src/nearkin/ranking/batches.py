"""Lists for many users, in blocks that fit the memory budget, here or on a Dask cluster.

The unit of memory is a cell: one score, or one entry of a list.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import Option, check_choice
from nearkin.core.ids import Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.core.memory import budget_for, check_budget
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.engine import TopK
from nearkin.ranking import lists
from nearkin.ranking.filtering.filters import Filters
from nearkin.ranking.lists import Scorer, lists_for, pool_size
from nearkin.ranking.queries.batch import UNKNOWN, QueryBatch, Seen, fitted_users
from nearkin.ranking.queries.id_lists import listed
from nearkin.ranking.results import lists_table
from nearkin.ranking.scores.votes import Votes
from nearkin.scale.runners import Runner, runner_for

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROW_BYTES = 48
_CELL_BYTES = 96
_ENTRIES_PER_CELL = 3  # so many entries of a history take the room of a cell
_BLOCKS_PER_SLOT = 4


class Users(NamedTuple):
    """The users that a caller asks about, in the caller's order."""

    ids: Ids
    """Distinct ids, which hold those of the users."""
    places: Array
    """Each user's position in `ids`."""
    positions: Array
    """Each user's position in the model, or -1."""

    @classmethod
    def of(cls, users: Any, known: Ids, unknown: str) -> "Users":
        """Look up some ids, or all that are known if `users` is None."""
        check_choice("unknown", unknown, UNKNOWN)
        if users is None:
            return cls(known, np.arange(len(known)), np.arange(len(known)))
        ids, places = (
            (users, np.arange(len(users))) if isinstance(users, Ids) else encode(listed(users, "users"))
        )
        positions = known.positions(ids)[places]
        if (positions >= 0).all():
            return cls(known, positions, positions)
        if unknown == "error":
            known.position(ids[places[positions.argmin()]], "user")
        return cls(ids, places, positions)


def list_tables(
    model: Scorer, users: Users, n: int, seen: Seen, filters: Filters, resources: Resources, keeps_all: bool
) -> Iterator["pa.Table"]:
    """Yield the lists of fitted users, a table for each block. With `keeps_all`, the caller holds all."""
    ratings, client = model.ratings, resources.client
    n_allowed = ratings.n_items if filters.allowed is None else int(filters.allowed.sum())
    held = keeps_all * len(users.places) * min(n, n_allowed) * _TABLE_ROW_BYTES
    cells = np.append(ratings.matrix.sizes, 0)[users.positions] // _ENTRIES_PER_CELL
    cells += model.cells_per_user(min(pool_size(n, filters), n_allowed))
    each_task = Resources(resources.threads if client is None else resources.threads or 1, resources.memory)
    with runner_for(client) as runner:
        blocks = blocks_within(cells, held, resources.memory, runner)
        if len(blocks) == 1 and client is None:  # this lets the engine report its own progress
            found = iter([_lists(users.positions, n, seen, filters, each_task, model)])
        else:
            handle = runner.hold(model)
            tasks = (partial(_lists, users.positions[b], n, seen, filters.take(b), each_task) for b in blocks)
            found = runner.results(runner.run(task, handle) for task in tasks)
        for done, (block, best) in enumerate(zip(blocks, found, strict=True)):
            if len(blocks) > 1:
                report("Recommending", (done + 1) / len(blocks))
            yield lists_table(best, users.ids, users.places[block], ratings.item_ids, model.name)


def lists_in_blocks(
    model: Scorer, queries: QueryBatch, n: int, filters: Filters, resources: Resources
) -> TopK:
    """Make the lists of a query batch of any size, in this process."""
    size = min(pool_size(n, filters), queries.history.n_columns)
    return ragged.stacked(
        [
            lists_for(model, queries.take(block), n, filters.take(block), resources)
            for block in _local_blocks(model, queries, size, resources)
        ]
    )


def best_users(model: Scorer, queries: QueryBatch, item: int, n: int, resources: Resources) -> TopK:
    """Find the `n` users of a batch who have the highest scores for one item."""
    n_users, n_items = model.ratings.n_users, model.ratings.n_items
    if not n or not queries.n_users:
        return TopK.empty(np.zeros(1, np.int64))
    scores = np.concatenate(
        [
            model.score_batch(queries.take(block), resources).at(
                Matrix.of_ones(np.arange(len(block) + 1), np.full(len(block), item), n_items)
            )
            for block in _local_blocks(model, queries, 1, resources)
        ]
    )
    row = Matrix(np.array([0, len(scores)]), queries.users, scores, n_users)
    return Votes.of_rows(row.keep(scores > model.score_threshold)).top(n, ragged.head(row, 0))


def _lists(users: Array, n: int, seen: Seen, filters: Filters, resources: Resources, model: Scorer) -> TopK:
    return lists_for(model, fitted_users(model.ratings, users, seen), n, filters, resources)


def _local_blocks(model: Scorer, queries: QueryBatch, n: int, resources: Resources) -> Iterator[Array]:
    cells = queries.history.sizes // _ENTRIES_PER_CELL + model.cells_per_user(n)
    blocks = blocks_within(cells, 0, resources.memory, Runner())
    for done, block in enumerate(blocks):
        yield block
        if len(blocks) > 1:
            report("Recommending", (done + 1) / len(blocks))


def blocks_within(cells: Array, held: int, memory: int | None, runner: Runner) -> list[Array]:
    """Cut users, who need so many `cells` each, into runs that fit beside `held` bytes of results."""
    before, most = offsets_of(np.maximum(cells, 1)), lists.CELLS_AT_ONCE
    largest = int(cells.max(initial=0)) * _CELL_BYTES
    budget = budget_for(held + largest + min(int(before[-1]), most) * _CELL_BYTES, memory)
    advice = "Raise ", Option("memory"), ", ask for shorter lists, or stream them with recommend_blocks."
    check_budget(held + largest, budget, "These recommendations", *advice)
    most = min(most, (memory or runner.task_memory or budget) // _CELL_BYTES, (budget - held) // _CELL_BYTES)
    if not runner.is_local:
        most = min(most, int(before[-1]) // (runner.slots * _BLOCKS_PER_SLOT))
    cuts = [0]
    while cuts[-1] < len(cells):
        cuts.append(max(cuts[-1] + 1, int(before.searchsorted(before[cuts[-1]] + most, "right")) - 1))
    return np.split(np.arange(len(cells)), cuts[1:-1])
