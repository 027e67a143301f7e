"""Putting events in order, so that neither the order of a file's rows nor an item's id decides anything."""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.data.events import pair_keys
from nearkin.data.ratings import Ratings
from nearkin.evaluation.lookup import at_positions, run_starts

_NEARLY_ALL = 0.99  # two baskets of one user can overlap in time
_LATELY = 0.9


def moments_of(ratings: Ratings) -> Array | None:
    """Each event's time or, failing that, its step. An unknown time is -inf: it counts as old."""
    known = ratings.log.moments
    if known is None or np.isnan(known).all():
        return None
    return np.where(np.isnan(known), -np.inf, known)


def has_times(ratings: Ratings) -> bool:
    """Whether the events have at least two different times."""
    times = ratings.log.times
    known = np.zeros(0) if times is None else times[~np.isnan(times)]
    return bool(len(known) and known.min() < known.max())


def is_forecast(train: Ratings, test: Ratings) -> bool:
    """Whether most test events are as new as the latest tenth of the training events, or newer."""
    before, after = train.log.times, test.log.times
    if before is None or after is None or np.isnan(before).all():
        return True  # nothing says otherwise
    return bool(np.mean(after < np.nanquantile(before, _LATELY)) < 0.5)


def follows_histories(train: Ratings, test: Ratings) -> bool:
    """Whether the test events are known to come after their own user's training events."""
    before, after = moments_of(train), moments_of(test)
    if before is None or after is None:
        return False
    counted, tested = ~are_returns(train) & (train.log.users >= 0), test.log.users >= 0
    latest = np.full(train.n_users, -np.inf)
    np.maximum.at(latest, train.log.users[counted], before[counted])
    latest = at_positions(latest, train.user_ids.positions(test.user_ids), -np.inf)
    return bool(np.mean(latest[test.log.users[tested]] <= after[tested]) >= _NEARLY_ALL)


def are_returns(ratings: Ratings) -> Array:
    """For each event, whether it takes back a purchase."""
    log = ratings.log
    if log.values is None or not ratings.rules.nets_returns:
        return np.zeros(len(log.users), bool)
    return np.asarray(log.values < 0)


def by_pair(ratings: Ratings) -> Array:
    """The positions of all but the guests' events, by user, then item, then oldest first."""
    log = ratings.log
    events = np.flatnonzero(log.users >= 0)
    pairs = pair_keys(log.users[events], log.items[events])
    if (np.diff(pairs) > 0).all():
        return events
    # Of a purchase and its return at one moment, the purchase comes first.
    ties = [log.baskets, None if log.values is None else -log.values, moments_of(ratings)]
    return events[np.lexsort([*(key[events] for key in ties if key is not None), pairs])]


def by_user(ratings: Ratings, events: Array, random: np.random.Generator, moments: Array | None) -> Array:
    """`events` by user, then by `moments`, with ties in random order. With `moments`, baskets stay whole."""
    users = ratings.log.users[events].astype(np.int64)
    shuffled = users << 32 | random.integers(2**32, size=len(events))
    if moments is None:
        return events[np.argsort(shuffled, kind="stable")]
    keys = [shuffled, moments[events]]
    if (baskets := baskets_of(ratings, events)) is not None:
        began = np.full(baskets.max(initial=-1) + 1, np.inf)
        np.minimum.at(began, baskets, moments[events])
        keys += [random.permutation(len(began))[baskets], began[baskets]]
    return events[np.lexsort([*keys, users])]


def baskets_of(ratings: Ratings, events: Array) -> Array | None:
    """A number from 0 for each event's user and basket. An event outside any basket gets one of its own."""
    log = ratings.log
    if log.baskets is None:
        return None
    baskets = log.baskets[events]
    keys = np.where(baskets < 0, -1 - np.arange(len(events)), pair_keys(log.users[events], baskets))
    return np.asarray(np.unique(keys, return_inverse=True)[1])


def basket_starts(ratings: Ratings, events: Array, otherwise: Array) -> Array:
    """Where a new basket begins in the result of `by_user`. Without baskets, where `otherwise` changes."""
    baskets = baskets_of(ratings, events)
    return run_starts(ratings.log.users[events], otherwise if baskets is None else baskets)
