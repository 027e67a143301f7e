"""New ratings from old ones: added and removed events, and other sets of ids."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data import merging
from nearkin.data.additions import Batch, batch_of, fitted_to
from nearkin.data.building import Source, title_table
from nearkin.data.entries import Parts
from nearkin.data.events import EventLog, pair_keys, recoded
from nearkin.data.ratings import Ratings
from nearkin.data.splicing import FEW, Edits, edited, find_cells

if TYPE_CHECKING:
    from nearkin.features.table import Features

Pairs = tuple[Array, Array]
"""The positions of some users, and of an item for each."""


def updated(ratings: Ratings, add: object = None, remove: object = None) -> Ratings:
    """Remove all events of the (row, column) pairs in `remove`, and then append the events of `add`.

    Both are anything that `Ratings` takes. New events merge with old ones by the rules of `ratings`, so
    the result is what reading all events at once would give. Removing what is not there does nothing.
    An id that loses its last event goes too, just as if it had never been in the data.
    """
    batches = (batch_of(given, ratings.is_transposed) for given in (add, remove))
    return _updated(ratings.T, *batches).T if ratings.is_transposed else _updated(ratings, *batches)


def without_row(ratings: Ratings, position: int) -> Ratings:
    """Remove one row with all its events, and the columns and baskets that only it had."""
    kept = ratings.keep_events(ratings.log.users != position)
    items = _still_used(kept.item_ids, _event_counts(ratings)[1], _event_counts(kept)[1])
    return reindexed(kept, kept.user_ids.subset(np.arange(kept.n_users) != position), items)


def reindexed(ratings: Ratings, user_ids: Ids, item_ids: Ids) -> Ratings:
    """The same events under other sets of ids, which hold every id that has an event."""
    if user_ids is ratings.user_ids and item_ids is ratings.item_ids:
        return ratings
    old, log = ratings.matrix, ratings.source.log
    indptr = old.indptr
    if user_ids is not ratings.user_ids:
        indptr = offsets_of(np.append(old.sizes, 0)[ratings.user_ids.positions(user_ids)])
    matrix = Matrix(indptr, recoded(old.indices, ratings.item_ids, item_ids), old.values, len(item_ids))
    if log is not None:
        sides = [(ratings.user_ids, user_ids), (ratings.item_ids, item_ids)]
        users, items = sides[::-1] if ratings.is_transposed else sides
        log = log._replace(users=recoded(log.users, *users), items=recoded(log.items, *items))
        log = log.without_unused_baskets() if len(user_ids) < ratings.n_users else log
    parts = ratings.parts._replace(user_ids=user_ids, item_ids=item_ids, matrix=matrix)
    return Ratings.from_parts(parts, ratings.is_transposed, False, ratings.source._replace(log=log))


def widened(ratings: Ratings, user_ids: Ids | None = None, item_ids: Ids | None = None) -> Ratings:
    """Add ids, as rows and columns that have no entry."""
    users = ratings.user_ids if user_ids is None else ratings.user_ids.union(user_ids)
    items = ratings.item_ids if item_ids is None else ratings.item_ids.union(item_ids)
    return reindexed(ratings, users, items)


def without_idle(ratings: Ratings, user_ids: Ids | None, item_ids: Ids | None) -> Ratings:
    """Remove those of some ids that have no event."""

    def kept(ids: Ids, counts: Array, suspects: Ids | None) -> Ids:
        if suspects is None or counts.all():
            return ids
        return ids.subset((counts > 0) | (suspects.positions(ids) < 0))

    by_user, by_item = _event_counts(ratings)
    users, items = kept(ratings.user_ids, by_user, user_ids), kept(ratings.item_ids, by_item, item_ids)
    return reindexed(ratings, users, items)


def _updated(ratings: Ratings, add: Batch, remove: Batch) -> Ratings:
    """`updated` for ratings whose rows are users."""
    add = fitted_to(ratings, add)
    titles = _joined_titles(ratings.titles, add.source.titles)
    source = ratings.source._replace(rules=_settled_rules(ratings, add), titles=titles)
    wide = widened(ratings, add.user_ids, add.item_ids)
    added, (users, items) = _in_positions_of(wide, add), _in_positions_of(wide, remove)[:2]
    is_known = (users >= 0) & (items >= 0)
    new = _appended(wide, source._replace(log=wide.source.log), added, (users[is_known], items[is_known]))
    return _without_emptied(new, wide) if is_known.any() else new


def _settled_rules(ratings: Ratings, add: Batch) -> merging.Rules:
    """The rules of `ratings`. Empty ratings have none yet, and take those of their first events."""
    if ratings.rules.merge is not None:
        return ratings.rules
    theirs = add.source.rules
    return theirs if theirs.merge else merging.rules_for(add.log, kind=theirs.kind)


def _in_positions_of(ratings: Ratings, batch: Batch) -> EventLog:
    """A batch's events by the positions of `ratings`, with -1 for an id that it lacks."""
    users = recoded(batch.log.users, batch.user_ids, ratings.user_ids)
    return batch.log._replace(users=users, items=recoded(batch.log.items, batch.item_ids, ratings.item_ids))


def _appended(ratings: Ratings, source: Source, added: EventLog, removed: Pairs) -> Ratings:
    """Merge again only the pairs that have a new event, and splice those into the matrix."""
    touched = added.without_guests()[:2]
    earlier = _events_of(ratings, touched)
    earlier = earlier.take(~np.isin(pair_keys(*earlier[:2]), pair_keys(*removed)))
    events = earlier.followed_by(added) if ratings.n_events else added
    cells = merging.merged(events, ratings.user_ids, ratings.item_ids, source.rules)
    if source.log is not None or merging.log_to_keep(events, cells) is not None:
        source = source._replace(
            log=_without_pairs(ratings, removed).followed_by(added) if ratings.n_events else added
        )

    cleared = np.append(removed[0], touched[0]), np.append(removed[1], touched[1])
    edits = Edits(
        cleared, (cells.matrix.entry_rows(), cells.matrix.indices), cells.matrix.values, cells.times
    )
    has_values = cells.has_values if added.n_events else ratings.has_values

    def spliced(parts: Parts, edits: Edits) -> Parts:
        return edited(parts, edits)._replace(has_values=has_values)

    new = Ratings.from_parts(spliced(ratings.parts, edits), False, False, source)
    if "T" in vars(ratings) and len(cleared[0]) <= FEW:
        new.adopt_transpose(spliced(ratings.T.parts, edits.T))  # far cheaper than transposing again
    return new


def _events_of(ratings: Ratings, pairs: Pairs) -> EventLog:
    """The events of some pairs."""
    if ratings.source.log is not None:
        return ratings.log.take(ratings.log.of_pairs(*pairs, ratings.n_users))
    places, is_there = find_cells(ratings.matrix, *pairs)
    entries, first = np.unique(places[is_there], return_index=True)
    return EventLog(
        pairs[0][is_there][first],
        pairs[1][is_there][first],
        ratings.matrix.values[entries] if ratings.has_values else None,
        None if ratings.times is None else ratings.times[entries],
    )


def _without_pairs(ratings: Ratings, pairs: Pairs) -> EventLog:
    log = ratings.log
    if not len(pairs[0]):
        return log
    is_kept = np.ones(log.n_events, bool)
    is_kept[log.of_pairs(*pairs, ratings.n_users)] = False
    return log.take(is_kept).without_unused_baskets()


def _joined_titles(old: "Features | None", new: "Features | None") -> "Features | None":
    """The titles of both. An item keeps the title that it has."""
    if old is None or new is None:
        return old or new
    import pyarrow.compute as pc

    ids = old.ids.union(new.ids)
    titles = pc.coalesce(*(table.title_array(table.ids.positions(ids)) for table in (old, new)))
    return title_table(ids, titles)


def _event_counts(ratings: Ratings) -> tuple[Array, Array]:
    """How many events each row has, and each column."""
    if ratings.source.log is None:
        return ratings.matrix.sizes, ratings.matrix.column_sizes
    log = ratings.log
    by_user = np.bincount(log.users + 1, minlength=ratings.n_users + 1)[1:]
    return by_user, np.bincount(log.items, minlength=ratings.n_items)


def _without_emptied(new: Ratings, old: Ratings) -> Ratings:
    counts = zip((new.user_ids, new.item_ids), _event_counts(old), _event_counts(new), strict=True)
    return reindexed(new, *(_still_used(*side) for side in counts))


def _still_used(ids: Ids, counts_before: Array, counts_after: Array) -> Ids:
    emptied = (counts_before > 0) & (counts_after == 0)
    return ids.subset(~emptied) if emptied.any() else ids
