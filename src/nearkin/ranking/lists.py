"""The one path from a model's scores to finished lists: filters, fill-in, caps and diversity.

Lists are `TopK` tuples. An overlap of 0 marks a fill-in, for which the model had no evidence.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK
from nearkin.ranking.filtering.diversity import SIMILAR_KEPT, diversify, items_outside, users_by_full_groups
from nearkin.ranking.filtering.filters import Caps, Filters, both
from nearkin.ranking.queries.batch import QueryBatch, cells_of
from nearkin.ranking.scores.shared import Ranking, SharedScores
from nearkin.ranking.scores.votes import Scores, matrix_of, with_rows

CELLS_AT_ONCE = 4_000_000
"""About how many scores or results one block of users may hold."""

_POOL_PER_PLACE, _SMALLEST_POOL = 5, 50
_CELLS_PER_CALL = 2000  # one more call costs about as much as ranking this many candidates


class Scorer(Protocol):
    """What this package needs of a model. `recommenders.model.Model` describes each member."""

    @property
    def name(self) -> str: ...
    @property
    def ratings(self) -> Ratings: ...
    @property
    def score_threshold(self) -> float: ...
    @property
    def fill_in(self) -> Ranking: ...
    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores: ...
    def cells_per_user(self, n: int) -> int: ...
    def nearest_items(self, items: Array, n: int, resources: Resources) -> TopK: ...


def lists_for(model: Scorer, queries: QueryBatch, n: int, filters: Filters, resources: Resources) -> TopK:
    """Make each user's list of `n`. `batches.lists_in_blocks` does so for batches of any size."""
    n_items = queries.history.n_columns
    n = min(n, n_items)
    if n == 0 or queries.n_users == 0:
        return TopK.empty(np.zeros(queries.n_users, np.int64))
    if queries.seen == "only":
        filters = filters._replace(candidates=_in_both(queries.history, filters.candidates))
    if filters.caps is None and not filters.diversity:
        return _ranked(model, queries, n, filters, resources)

    size = min(pool_size(n, filters), n_items)
    pool = _ranked(model, queries, size, filters, resources)
    items = np.unique(pool.positions) if filters.diversity else np.empty(0, np.int32)
    similar = ragged.placed(model.nearest_items(items, SIMILAR_KEPT, resources), items, n_items)
    picks = diversify(pool, n, filters.caps, filters.diversity, similar)
    if filters.caps is None:
        return picks
    short = np.flatnonzero((picks.sizes < n) & (pool.sizes == size))
    return _topped_up(model, queries, picks, short, n, filters, filters.caps, resources)


def pool_size(n: int, filters: Filters) -> int:
    """From how many candidates a list of `n` is picked at first."""
    return n if filters.caps is None and not filters.diversity else max(n * _POOL_PER_PLACE, _SMALLEST_POOL)


def blocks_of(count: int, cells_each: int) -> Iterator[Array]:
    """Cut `count` positions into runs that hold at most `CELLS_AT_ONCE` cells."""
    step = max(1, CELLS_AT_ONCE // max(cells_each, 1))
    return (np.arange(start, min(start + step, count)) for start in range(0, max(count, 1), step))


def _ranked(model: Scorer, queries: QueryBatch, n: int, filters: Filters, resources: Resources) -> TopK:
    """List the model's own picks; then the fill-in; and last the items that the model counts against."""
    threshold, n_users = model.score_threshold, len(queries.users)
    scored = _top(model.score_batch(queries, resources), queries, n, filters, resources)
    all_pass = n_users == 1 and len(scored.scores) and scored.scores.item(-1) > threshold
    picks = scored if all_pass else ragged.keep(scored, scored.scores > threshold)
    if len(picks.scores) == n * n_users:
        return picks
    short = np.flatnonzero((picks.sizes < n) & (filters.fill | queries.are_strangers))
    if not len(short):
        return picks

    if len(short) < n_users:
        queries, filters, scored = queries.take(short), filters.take(short), ragged.take(scored, short)
    n_items = queries.history.n_columns
    if (scored.sizes == n).any():  # the cut may have hidden some of those that count against
        scored = _top(model.score_batch(queries, resources), queries, n_items, filters, resources)
    has_verdict = matrix_of(ragged.keep(scored, scored.scores != threshold), n_items)
    popular = _top(
        SharedScores(model.fill_in, len(short)), queries, n, filters.excluding(has_verdict), resources
    )
    popular = popular._replace(scores=np.zeros(len(popular.scores)))
    against = ragged.keep(scored, scored.scores < threshold)
    extra = ragged.head(ragged.joined(popular, against), n - picks.sizes[short])
    extra = extra._replace(overlaps=np.zeros_like(extra.overlaps))
    return ragged.joined(picks, ragged.placed(extra, short, n_users))


def _top(scores: Scores, queries: QueryBatch, n: int, filters: Filters, resources: Resources) -> TopK:
    """Each user's `n` best scores among the items that the filters allow."""
    skip = queries.skipped if filters.excluded is None else ragged.joined(queries.skipped, filters.excluded)
    if filters.candidates is not None:
        scores = scores.only(filters.candidates)
    return scores.top(n, skip, filters.allowed, resources.threads)


def _in_both(lists: Matrix, others: Matrix | None) -> Matrix:
    """The entries of each row that the same row of `others` has too."""
    return lists if others is None else lists.keep(np.isin(cells_of(lists), cells_of(others)))


def _topped_up(
    model: Scorer,
    queries: QueryBatch,
    picks: TopK,
    short: Array,
    n: int,
    filters: Filters,
    caps: Caps,
    resources: Resources,
) -> TopK:
    """Go on down the ranking for the `short` users, whose caps used their pool up.

    Users with the same full groups are asked again without those groups' items, so that nobody walks the
    whole catalogue. Where few users have that in common, a larger pool for all is cheaper.
    """
    n_items, size = queries.history.n_columns, pool_size(n, filters)
    no_similar = TopK.empty(np.zeros(n_items, np.int64))
    while len(short):
        by_full = users_by_full_groups(ragged.take(picks, short), caps)
        if (len(by_full) - 1) * _CELLS_PER_CALL > len(short) * size:
            by_full, size = {(): list(range(len(short)))}, 4 * size
        parts, asked, has_more = [], [], []
        for full, members in by_full.items():
            allowed = both(filters.allowed, items_outside(full, caps))
            for block in blocks_of(len(members), model.cells_per_user(size)) if allowed.any() else ():
                users = short[members][block]
                earlier = ragged.take(picks, users)
                theirs = filters.take(users)._replace(allowed=allowed).excluding(matrix_of(earlier, n_items))
                pool = _ranked(model, queries.take(users), min(size, n_items), theirs, resources)
                parts.append(diversify(ragged.joined(earlier, pool), n, caps, 0.0, no_similar))
                asked.append(users)
                has_more.append((parts[-1].sizes < n) & (pool.sizes == size))
        if not asked:
            break
        users = np.concatenate(asked)
        picks, short = with_rows(picks, users, ragged.stacked(parts)), users[np.concatenate(has_more)]
    return picks
