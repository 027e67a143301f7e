"""Reading the events of an update, and fitting them to the ratings that they join."""

from typing import NamedTuple

import numpy as np

from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Ids
from nearkin.data.building import Source, source_of
from nearkin.data.events import GUEST, EventLog
from nearkin.data.ratings import Ratings
from nearkin.reading import sources
from nearkin.reading.columns import LINE_NUMBERS, Columns
from nearkin.reading.options import Layout

_FEWEST_TO_TELL_THE_SCALE = 20


class Batch(NamedTuple):
    """Some events that are not yet merged, with the ids that their positions refer to."""

    user_ids: Ids
    item_ids: Ids
    log: EventLog
    source: Source


def batch_of(given: object, items_first: bool = False) -> Batch:
    """Read `Columns`, or anything that `Ratings` takes. With `items_first`, rows are (item, user)."""
    if isinstance(given, Ratings) and given.is_transposed and items_first:
        return batch_of(given.T)
    if not isinstance(given, Ratings | Columns):
        given = sources.columns_of([] if given is None else given, Layout())
    if isinstance(given, Columns):
        batch = Batch(given.users[0], given.items[0], EventLog.from_columns(given), source_of(given))
    else:
        ratings = given if isinstance(given, Ratings) else Ratings.from_columns(given)
        batch = Batch(ratings.user_ids, ratings.item_ids, ratings.log, ratings.source)
    if not items_first:
        return batch
    return Batch(batch.item_ids, batch.user_ids, batch.log.swapped(), Source(batch.source.rules))


def fitted_to(ratings: Ratings, batch: Batch) -> Batch:
    """Give new events the form of the old ones, or refuse them if they are of another sort."""
    if not batch.log.n_events:
        return batch._replace(log=EventLog(batch.log.users, batch.log.items))
    values = batch.log.values
    if values is not None and not np.isfinite(values).all():
        raise InputError(f"An added value is {values[~np.isfinite(values)][0]}: it must be finite.")
    if not ratings.n_events:
        return batch
    batch = _with_steps(_with_baskets(batch, ratings), ratings)
    has_kinds = ratings.source.log is not None and ratings.source.log.kinds is not None
    if ratings.rules.merge == "sum" or (has_kinds and ratings.rules.has_amounts):
        return batch
    if not ratings.has_values:
        return batch._replace(log=_as_clicks(batch.log, has_kinds))
    if values is None and ratings.rules.kind != "clicks":
        raise InputError("These ratings have values, so each added row needs one: (user, item, rating).")
    _check_scale(batch, ratings)
    return batch


def _with_baskets(batch: Batch, ratings: Ratings) -> Batch:
    """Settle whose the baskets are, where the batch or the ratings have their baskets for users."""
    log, old, new = batch.log, ratings.origins, dict(batch.source.origins)
    if new.get("basket") == LINE_NUMBERS and batch.user_ids is not ratings.user_ids:
        numbers = _numbered_after(ratings, len(batch.user_ids))  # a second file's first line is a new basket
        log = log._replace(baskets=log.users, basket_ids=numbers)
        batch = batch._replace(user_ids=numbers, log=log)
    if _are_users_baskets(old):
        own = log._replace(baskets=log.users, basket_ids=batch.user_ids)
        return batch._replace(log=own) if log.baskets is None else batch
    if not _are_users_baskets(new) or old.get("user") == new["user"]:
        return batch
    if ratings.has_baskets:  # a batch of nothing but guests
        guests = log._replace(users=np.full(log.n_events, GUEST, np.int32))
        return batch._replace(user_ids=Ids.counting(0), log=guests)
    if "user" in old and new["user"] != LINE_NUMBERS:
        raise InputError(
            f"The added rows name no user, only a basket in {new['basket']}. ",
            *("If that column holds the users, read the rows with ", Option("user"), "."),
        )
    return batch


def _are_users_baskets(origins: dict[str, str]) -> bool:
    return "basket" in origins and origins["basket"] == origins.get("user")


def _numbered_after(ratings: Ratings, count: int) -> Ids:
    """`count` whole numbers above those that are ids of users or baskets."""
    baskets = ratings.log.basket_ids if ratings.has_baskets else None
    known = (str(id) for ids in (ratings.user_ids, baskets or ()) for id in ids)
    last = max((int(id) for id in known if id.isascii() and id.isdigit() and len(id) < 18), default=0)
    return Ids(np.arange(count, dtype=np.int64) + last + 1)


def _with_steps(batch: Batch, ratings: Ratings) -> Batch:
    """Where only steps order the old events, new ones that have no step come after their user's last."""
    old, log = ratings.source.log, batch.log
    if old is None or old.steps is None or old.times is not None:
        return batch
    if log.steps is None:
        last = np.zeros(ratings.n_users + 2)  # the two extra cells are for guests and for new users
        np.fmax.at(last, old.users + 1, old.steps)
        known = ratings.user_ids.positions(batch.user_ids)
        starts = np.append(last[np.where(known < 0, -1, known + 1)], last[0])[log.users]
        order = np.lexsort((log.users,) if log.times is None else (log.times, log.users))
        places = np.empty(log.n_events)
        places[order] = np.arange(log.n_events) - log.users[order].searchsorted(log.users[order])
        log = log._replace(steps=starts + places + 1)
    return batch._replace(log=log._replace(times=None))  # times would outrank the steps of all old events


def _as_clicks(log: EventLog, has_kinds: bool) -> EventLog:
    """Refuse what plain clicks cannot express. A value of 1 is just a click."""
    if log.values is not None and (log.values != 1).any():
        raise InputError("This data has no rating values, so an added row is just (user, item).")
    if log.kinds is not None and not has_kinds:
        raise InputError(
            "This data has no kinds of event, so a return would count like a purchase. Fit again on events ",
            *("that have kinds, or read the added rows with ", Option("event", False), "."),
        )
    return log._replace(values=None)


def _check_scale(batch: Batch, ratings: Ratings) -> None:
    """Refuse stars that lie off the scale of `ratings`."""
    log = batch.log
    if log.values is None or ratings.n_ratings < _FEWEST_TO_TELL_THE_SCALE or ratings.are_vectors:
        return
    if (is_off := ratings.feedback.off_scale(log.values)).any():
        at, (_, low, high) = int(is_off.argmax()), ratings.feedback
        user = batch.user_ids[log.users[at]] if log.users[at] != GUEST else None
        raise InputError(
            f"The rating {log.values[at]:g} of user {user!r} for item {batch.item_ids[log.items[at]]!r} "
            f"is off the scale of {low:g} to {high:g}. Correct it or, if these are counts, fit again with ",
            *(Option("feedback", "counts"), "."),
        )
