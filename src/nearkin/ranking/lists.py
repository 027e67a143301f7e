"""The one path from a recommender's scores to finished lists: filters, fill-in, caps and diversity.

Lists are `TopK` tuples. An overlap of 0 marks a fill-in, for which the model had no evidence.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.engine import TopK
from nearkin.ranking.diversity import ALIKE_KEPT, spread
from nearkin.ranking.filters import Filters
from nearkin.ranking.popularity import Ranking, top_unseen
from nearkin.ranking.queries import QueryBatch

CELLS_AT_ONCE = 4_000_000
"""About how many scores or results one block of users may hold."""

_POOL_PER_PLACE, _SMALLEST_POOL = 5, 50


class Scorer(Protocol):
    @property
    def _floor(self) -> float: ...
    @property
    def _popularity(self) -> Ranking: ...
    def _best(
        self, asked: QueryBatch, n: int, skip: ragged.Positions, allowed: Array | None, threads: int | None
    ) -> TopK: ...
    def _alike(self, items: Array, n: int) -> TopK: ...


def blocks_of(count: int, cells_each: int) -> Iterator[Array]:
    step = max(1, CELLS_AT_ONCE // max(cells_each, 1))
    return (np.arange(start, min(start + step, count)) for start in range(0, max(count, 1), step))


def lists_for(model: Scorer, asked: QueryBatch, n: int, filters: Filters, threads: int | None) -> TopK:
    n = min(n, asked.history.n_columns)
    if n == 0 or asked.n_users == 0:
        return TopK.empty(np.zeros(asked.n_users, np.int64))
    if filters.caps is None and not filters.diversity:
        return _ranked(model, asked, n, filters, threads)
    return _spread(model, asked, n, pool_size(n, filters), filters, threads)


def pool_size(n: int, filters: Filters) -> int:
    """From how many candidates a list of `n` is picked at first."""
    return n if filters.caps is None and not filters.diversity else max(n * _POOL_PER_PLACE, _SMALLEST_POOL)


def _ranked(model: Scorer, asked: QueryBatch, n: int, filters: Filters, threads: int | None) -> TopK:
    """The model's own picks; then popular items; and last those that it counts against."""
    skip = asked.seen if filters.excluded is None else ragged.joined(asked.seen, filters.excluded)
    scored = model._best(asked, n, skip, filters.allowed, threads)
    last_passes = asked.n_users == 1 and len(scored.scores) and scored.scores.item(-1) > model._floor
    picks = scored if last_passes else ragged.keep(scored, scored.scores > model._floor)
    if not filters.fill or len(picks.scores) == n * asked.n_users:
        return picks

    short = np.flatnonzero(picks.sizes < n)
    skip, scored = ragged.take(skip, short), ragged.take(scored, short)
    if (scored.sizes == n).any():  # the cut may have hidden some of those that count against
        scored = model._best(asked.take(short), asked.history.n_columns, skip, filters.allowed, threads)
    settled = ragged.keep(scored, scored.scores != model._floor)
    popular = top_unseen(
        model._popularity, n, ragged.joined(skip, ragged.Positions(*settled[:2])), filters.allowed
    )
    popular = popular._replace(scores=np.zeros(len(popular.scores)))
    extra = ragged.head(
        ragged.joined(popular, ragged.keep(scored, scored.scores < model._floor)), n - picks.sizes[short]
    )
    return ragged.joined(
        picks, ragged.placed(extra._replace(overlaps=np.zeros_like(extra.overlaps)), short, asked.n_users)
    )


def _spread(
    model: Scorer, asked: QueryBatch, n: int, pool: int, filters: Filters, threads: int | None
) -> TopK:
    """Pick from a pool of the best. Where caps use a pool up, try again with a larger one."""
    pool, parts = min(pool, asked.history.n_columns), []
    for block in blocks_of(asked.n_users, pool):
        candidates = _ranked(model, asked.take(block), pool, filters.take(block), threads)
        items = np.unique(candidates.positions) if filters.diversity else np.empty(0, np.int32)
        alike = ragged.placed(model._alike(items, ALIKE_KEPT), items, asked.history.n_columns)
        picks = spread(candidates, n, filters.caps, filters.diversity, alike)
        used_up = (picks.sizes < n) & (candidates.sizes == pool)
        if used_up.any() and pool < asked.history.n_columns:
            again = np.flatnonzero(used_up)
            wider = _spread(model, asked.take(block[again]), n, 4 * pool, filters.take(block[again]), threads)
            picks = ragged.joined(ragged.head(picks, n * ~used_up), ragged.placed(wider, again, len(block)))
        parts.append(picks)
    return ragged.stacked(parts)
