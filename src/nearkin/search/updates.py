"""The lists of a graph after its rows changed: equal to a new search, from far less work."""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, TopK, revise, top_k_for
from nearkin.metrics.metric import Metric, flipped
from nearkin.scale.blocks import is_built_in
from nearkin.search.space import Space

# Searching one row costs many times its share of a full search, which runs in panels and meets each
# pair once. Past these shares of the rows or of the entries, a full search is faster.
_MOST_ROWS = 1 / 32
_MOST_ENTRIES = 1 / 16
_ALWAYS_WORTH_IT = 4


def revised(
    best: TopK, old_rows: Ratings, rows: Ratings, metric: Metric, k: int, threads: int | None
) -> TopK:
    """A pair's score depends only on its two prepared rows, so only pairs with a changed row can differ."""
    if not is_built_in(metric.prepare):  # what it made of the old rows cannot be had again
        return Space.new(rows, metric).top_k(k, threads)
    old, new = Space.of(old_rows, metric), Space.of(rows, metric)
    if (
        not old_rows.n_ratings
        or not rows.n_ratings
        or (rows.n_items != old_rows.n_items and "columns" in metric.reads)
    ):
        return new.top_k(k, threads)
    was, now = old_rows.user_ids.positions(rows.user_ids), rows.user_ids.positions(old_rows.user_ids)
    columns = None if rows.item_ids == old_rows.item_ids else rows.item_ids.positions(old_rows.item_ids)
    changed = revise.changed_rows(old.candidates, new.candidates, was, columns)
    if new.queries is not new.candidates:
        changed |= revise.changed_rows(old.queries, new.queries, was, columns)
    if _is_much(rows, changed):
        return new.top_k(k, threads)

    sources, everyone = np.flatnonzero(changed), rows.n_users
    if metric.symmetric:
        offered = new.top_k_at(sources, everyone, threads)
    else:
        asked, index = new.candidates.take(sources), Index.of(new.queries)
        offered = top_k_for(
            asked, index, flipped(metric), everyone, selves=sources, resources=Resources(threads)
        )
    stays = np.where((now >= 0) & ~changed[now], now, -1).astype(np.int32)
    arrived = revise.arrivals(best, was, now, offered, changed, k)
    sizes = revise.sizes_after(best, was, stays, arrived, k)

    if metric.symmetric:
        stale = np.flatnonzero((sizes < 0) & ~changed)
        both = ragged.stacked([ragged.head(offered, k), new.top_k_at(stale, k, threads)])
        fresh = ragged.take(both, np.argsort(np.append(sources, stale)))
    else:
        fresh = new.top_k_at(np.flatnonzero(sizes < 0), k, threads)
    return revise.merged(best, was, stays, arrived, sizes, fresh)


def _is_much(rows: Ratings, changed: Array) -> bool:
    count, entries = int(changed.sum()), int(rows.matrix.sizes[changed].sum())
    return count > _ALWAYS_WORTH_IT and (
        count > _MOST_ROWS * rows.n_users or entries > _MOST_ENTRIES * rows.n_ratings
    )
