"""Lists of similar items, under the filters that lists of recommendations take."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.ids import Ids
from nearkin.core.resources import Resources
from nearkin.engine import TopK
from nearkin.ranking.batches import blocks_within
from nearkin.ranking.scores.votes import with_rows
from nearkin.scale.runners import runner_for
from nearkin.search.graph import matches_table

if TYPE_CHECKING:
    import pyarrow as pa

Nearest: TypeAlias = Callable[[Array, int, Resources], TopK]
"""Finds the `n` items most like each of some items."""

_FIRST_MARGIN = 16


def nearest_allowed(
    items: Array, n: int, allowed: Array | None, resources: Resources, nearest: Nearest, reach: int = 0
) -> TopK:
    """Find the `n` allowed items most like each of `items`, by looking further for those that fall short."""
    if allowed is None:
        return nearest(items, n, resources)
    reach = reach or 2 * n + _FIRST_MARGIN
    found = nearest(items, reach, resources)
    best = ragged.head(ragged.keep(found, allowed[found.positions]), n)
    short = np.flatnonzero((best.sizes < n) & (found.sizes == reach))
    return (
        with_rows(best, short, nearest_allowed(items[short], n, allowed, resources, nearest, 8 * reach))
        if len(short)
        else best
    )


def similar_tables(
    nearest: Nearest, ids: Ids, n: int, allowed: Array | None, resources: Resources
) -> Iterator["pa.Table"]:
    """Yield every item's similar items, a table for each block of items."""
    n = min(n, len(ids))
    # Where few items are allowed, a search must look that much further.
    reach = n if allowed is None else min(4 * n * len(ids) // max(int(allowed.sum()), 1), len(ids))
    each_task = Resources(resources.threads or (None if resources.client is None else 1), resources.memory)
    with runner_for(resources.client) as runner:
        blocks, handle = (
            blocks_within(np.full(len(ids), reach), 0, resources.memory, runner),
            runner.hold(nearest),
        )
        tasks = (partial(nearest_allowed, block, n, allowed, each_task) for block in blocks)
        for block, best in zip(
            blocks, runner.results(runner.run(task, handle) for task in tasks), strict=True
        ):
            yield matches_table(best, ids, ids, block)
