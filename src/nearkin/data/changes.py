"""New ratings from old ones: added and removed events, and other sets of ids."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data import merging
from nearkin.data.entries import Parts
from nearkin.data.events import GUEST, EventLog, pair_keys, recoded
from nearkin.data.ratings import Ratings, Source, titles_in
from nearkin.data.splicing import FEW, Edits, edited, find_cells
from nearkin.reading import sources
from nearkin.reading.columns import LINE_NUMBERS, Columns

if TYPE_CHECKING:
    from nearkin.features.table import Features

_FEWEST_TO_TELL_THE_SCALE = 20

Pairs = tuple[Array, Array]
"""The positions of some users, and of an item for each."""


def updated(ratings: Ratings, add: object = None, remove: object = None, by_time: bool = True) -> Ratings:
    """Remove all events of the (row, column) pairs in `remove`, and then append the events of `add`.

    Both are anything that `Ratings` takes. New events merge with old ones by the rules of `ratings`, so
    the result is what reading all events at once would give. Removing what is not there does nothing.
    An id that loses its last event goes too, just as if it had never been in the data.
    """
    if ratings.is_transposed and ratings.source.log is not None:
        return updated(ratings.T, *(None if one is None else Ratings(one).T for one in (add, remove))).T
    users, items, added, source = _events_in(add)
    if dict(source.origins).get("basket") == LINE_NUMBERS:  # a second file's first line is a new basket
        users = _numbered_after(ratings, len(users))
        added = added._replace(basket_ids=users)
    if _are_all_guests(source, ratings):
        users, added = Ids.counting(0), added._replace(users=np.full(added.n_events, GUEST, np.int32))
    rules = ratings.rules
    if rules.merge is None:  # these ratings came as a matrix, or are empty
        known = ratings.log if ratings.n_events else added
        rules = merging.rules_for(known, kind=rules.kind or (None if ratings.n_events else source.rules.kind))
    wide = widened(ratings, users, items)
    added = _fitting(added, ratings)._replace(
        users=recoded(added.users, users, wide.user_ids), items=recoded(added.items, items, wide.item_ids)
    )
    _check_scale(added, ratings, wide)
    removed = _pairs_in(remove, wide)
    titles = _joined_titles(ratings.titles, source.titles)
    new = _appended(wide, wide.source._replace(rules=rules, titles=titles), added, removed)
    return _without_emptied(new, wide) if len(removed[0]) else new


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


def _events_in(given: object) -> tuple[Ids, Ids, EventLog, Source]:
    """The users, the items and the events of anything that `Ratings` takes, not yet merged."""
    if not isinstance(given, Ratings | Columns):
        given = sources.columns_of([] if given is None else given, sources.Layout())
    if isinstance(given, Columns):
        source = Source(merging.Rules(kind=given.feedback), None, titles_in(given), (*given.origins.items(),))
        return given.users[0], given.items[0], EventLog.from_columns(given), source
    ratings = given if isinstance(given, Ratings) else Ratings.from_columns(given)
    return ratings.user_ids, ratings.item_ids, ratings.log, ratings.source


def _pairs_in(given: object, ratings: Ratings) -> Pairs:
    """The pairs of `given` whose user and item `ratings` knows."""
    users, items, log, _ = _events_in(given)
    rows, columns = recoded(log.users, users, ratings.user_ids), recoded(log.items, items, ratings.item_ids)
    is_known = (rows >= 0) & (columns >= 0)
    return rows[is_known], columns[is_known]


def _fitting(added: EventLog, ratings: Ratings) -> EventLog:
    """Refuse events that are not of the data's kind. A 1 among clicks is just a click."""
    if not added.n_events:
        return EventLog(added.users, added.items)
    if added.values is not None and not np.isfinite(added.values).all():
        raise InputError(
            f"An added value is {added.values[~np.isfinite(added.values)][0]}: it must be finite."
        )
    if not ratings.n_events or ratings.rules.merge == "sum":
        return added
    if ratings.has_values and added.values is None:
        raise InputError("These ratings have values, so each added row needs one: (user, item, rating).")
    if not ratings.has_values and added.values is not None and (added.values != 1).any():
        raise InputError("This data has no rating values, so an added row is just (user, item).")
    return added if ratings.has_values else added._replace(values=None)


def _appended(ratings: Ratings, source: Source, added: EventLog, removed: Pairs) -> Ratings:
    """Merge again only the pairs that have a new event, and splice those into the matrix."""
    touched = added.without_guests()[:2]
    earlier = _events_of(ratings, touched)
    earlier = earlier.take(~np.isin(pair_keys(*earlier[:2]), pair_keys(*removed)))
    events = earlier.followed_by(added) if ratings.n_events else added
    cells = merging.merged(events, ratings.user_ids, ratings.item_ids, source.rules)
    if source.log is not None or not merging.adds_nothing(events, cells):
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

    new = Ratings.from_parts(spliced(ratings.parts, edits), ratings.is_transposed, False, source)
    if "T" in vars(ratings) and len(cleared[0]) <= FEW:
        new.adopt_transpose(spliced(ratings.T.parts, edits.T))  # far cheaper than transposing again
    return new


def _events_of(ratings: Ratings, pairs: Pairs) -> EventLog:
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


def _check_scale(added: EventLog, ratings: Ratings, wide: Ratings) -> None:
    """Refuse stars that lie off the scale of `ratings`. `wide` has the ids of the added events."""
    is_settled = ratings.n_ratings >= _FEWEST_TO_TELL_THE_SCALE and not ratings.are_vectors
    if added.values is None or not is_settled or ratings.rules.merge == "sum":
        return
    if (is_off := ratings.feedback.off_scale(added.values)).any():
        at, (_, low, high) = int(is_off.argmax()), ratings.feedback
        user = wide.user_ids[added.users[at]] if added.users[at] >= 0 else None
        raise InputError(
            f"The rating {added.values[at]:g} of user {user!r} for item {wide.item_ids[added.items[at]]!r} "
            f"is off the scale of {low:g} to {high:g}. Correct it or, if these are counts, fit again with ",
            Option("feedback", "counts"),
            ".",
        )


def _numbered_after(ratings: Ratings, count: int) -> Ids:
    """`count` whole numbers above those that are ids of users or baskets."""
    baskets = ratings.log.basket_ids if ratings.has_baskets else None
    known = (str(id) for ids in (ratings.user_ids, baskets or ()) for id in ids)
    last = max((int(id) for id in known if id.isascii() and id.isdigit() and len(id) < 18), default=0)
    return Ids(np.arange(count, dtype=np.int64) + last + 1)


def _are_all_guests(added: Source, ratings: Ratings) -> bool:
    """Whether a batch had no customer at all, so that reading took its orders for the users."""

    def has_orders_as_users(origins: dict[str, str]) -> bool:
        return "basket" in origins and origins["basket"] == origins.get("user")

    has_customers = ratings.has_baskets and not has_orders_as_users(ratings.origins)
    return has_customers and has_orders_as_users(dict(added.origins))


def _joined_titles(old: "Features | None", new: "Features | None") -> "Features | None":
    """The titles of both. An item keeps the title that it has."""
    if old is None or new is None:
        return old or new
    import pyarrow as pa
    import pyarrow.compute as pc

    ids = old.ids.union(new.ids)
    titles = pc.coalesce(*(table.title_array(table.ids.positions(ids)) for table in (old, new)))
    return old.from_parts(ids, pa.Table.from_arrays([titles], ["title"]), "title")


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
