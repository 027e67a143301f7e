"""The lists of a graph after its rows changed: equal to a new search, from far less work.

A pair's score depends only on the two rows' statistics and their values in shared columns. So it can differ
in two cases. One of the rows has *changed*, as an item does with a new rating. Or both rows have a column
that is *reweighted*, as a user's is under a metric that weighs users by their activity. Only such pairs are
scored again, and merged into the old lists.
"""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, TopK, revise, top_k_among, top_k_for
from nearkin.engine.merge import merged, merged_after_moves
from nearkin.metrics.metric import Metric, flipped
from nearkin.scale.blocks import is_built_in
from nearkin.search.space import ALL, Space

# Searching one row costs many times its share of a full search, which runs in panels and meets each
# pair once. Past these shares of the rows or of the entries, a full search is faster.
_MOST_ROWS = 1 / 32
_MOST_ENTRIES = 1 / 16
_ALWAYS_WORTH_IT = 4


def revised(
    best: TopK, old_rows: Ratings, rows: Ratings, metric: Metric, k: int, threads: int | None
) -> TopK:
    """The lists of `rows`, given those of `old_rows`."""
    new = Space.of(rows, metric)
    if (
        not (old_rows.n_ratings and rows.n_ratings)
        or not is_built_in(metric.prepare)  # what it made of the old rows cannot be had again
        or (rows.n_items != old_rows.n_items and "columns" in metric.reads)
    ):
        return new.top_k(k, threads)
    was = old_rows.user_ids.positions(rows.user_ids).astype(np.int64)
    now = rows.user_ids.positions(old_rows.user_ids).astype(np.int32)
    changed, group = _affected(Space.of(old_rows, metric), new, was)
    if _is_much(rows, changed) or len(group) ** 2 > max(len(best.scores), _ALWAYS_WORTH_IT**2):
        return new.top_k(k, threads)

    sources = np.flatnonzero(changed)
    offered = _as_candidates(new, sources, threads)
    arrived = revise.arrivals(best, was, now, offered, changed, k)
    lists, moves = np.where(changed, -1, was), np.where(changed[now], -1, now).astype(np.int32)
    sizes = revise.sizes_after(best, lists, moves, arrived, k)

    finished: list[tuple[Array, TopK]] = []  # rows whose new lists are known in full
    if metric.symmetric:
        finished.append((sources, ragged.head(offered, k)))
        sizes[sources] = 0
    if len(group):  # its rows also lose each other, and take each other back with their new scores
        mutual, own_moves = _among(new, group, threads), np.where(np.isin(moves, group), -1, moves)
        askers = was[group][ragged.owners(mutual)]
        mutual = ragged.keep(mutual, revise.reaches(best, askers, now, mutual.positions, mutual.scores, k))
        entering = merged(ragged.take(arrived, group), mutual, k)
        sizes[group] = revise.sizes_after(best, was[group], own_moves, entering, k)
        of_group = merged_after_moves(best, was[group], own_moves, entering, np.maximum(sizes[group], 0))
        finished.append((group, of_group))
    stale = np.flatnonzero(sizes < 0)
    finished.append((stale, new.top_k_at(stale, k, threads)))

    for positions, found in finished:
        lists[positions], sizes[positions] = -1, found.sizes
    arrived = ragged.head(arrived, np.where(lists < 0, 0, k))
    for positions, found in finished:
        arrived = ragged.joined(arrived, ragged.placed(found, positions, len(was)))
    return merged_after_moves(best, lists, moves, arrived, sizes)


def _affected(old: Space, new: Space, was: Array) -> tuple[Array, Array]:
    """A mask of the changed rows, and the positions of the others that have a reweighted column."""
    old_ids, ids = old.rows.item_ids, new.rows.item_ids
    columns = None if ids == old_ids else ids.positions(old_ids)
    changed, reweighted = revise.differences(old.candidates, new.candidates, was, columns)
    if new.queries is not new.candidates:
        more_rows, more_columns = revise.differences(old.queries, new.queries, was, columns)
        changed, reweighted = changed | more_rows, reweighted | more_columns
    sharing = revise.rows_with(new.candidates.matrix, reweighted)
    if new.metric.on_rows is not None:  # a function of whole rows sees more than the shared columns
        changed |= sharing
    return changed, np.flatnonzero(sharing & ~changed).astype(np.int32)


def _is_much(rows: Ratings, changed: Array) -> bool:
    """Whether a full search is faster than one of the changed rows."""
    count, entries = int(changed.sum()), int(rows.matrix.sizes[changed].sum())
    return count > _ALWAYS_WORTH_IT and (
        count > _MOST_ROWS * rows.n_users or entries > _MOST_ENTRIES * rows.n_ratings
    )


def _as_candidates(space: Space, positions: Array, threads: int | None) -> TopK:
    """For each of some rows, the score that every other row gives it."""
    if space.metric.symmetric:
        return space.top_k_at(positions, None, threads)
    asked, index = space.candidates.take(positions), Index.of(space.queries)
    return top_k_for(asked, index, flipped(space.metric), ALL, selves=positions, resources=Resources(threads))


def _among(space: Space, positions: Array, threads: int | None) -> TopK:
    """All the matches that some rows have among themselves."""
    candidates = space.candidates.take(positions)
    queries = candidates if space.queries is space.candidates else space.queries.take(positions)
    best = top_k_among(queries, Index.of(candidates), space.metric, ALL, Resources(threads))
    return best._replace(positions=positions[best.positions])
