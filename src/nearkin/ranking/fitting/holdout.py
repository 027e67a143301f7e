"""Holding out some of a model's own training events, on which it then fits its weights."""

from typing import Literal, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.data.events import GUEST, pair_keys
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK

Method = Literal["time", "last", "random"]
"""What is held out: all events after one cut in time, each user's latest, or any."""

MOST_USERS = 4000
"""Enough for a few dozen weights. It also bounds the work of a fit on large data."""

MOST_DRAWS = 5

_FEWEST_USERS = 300


class HeldOut(NamedTuple):
    """The ratings that are left to train on, and what some users liked beyond those."""

    train: Ratings
    users: Array
    """Positions, in random order. Each has a history in `train`, and a target."""
    targets: Matrix
    """A row for every user of the ratings, with the held-out items that they liked."""

    def hits(self, users: Array, candidates: TopK | Matrix) -> Matrix:
        """Return some users' candidates, with 0 for a miss and a weight above 0 for a target.

        A user with many targets counts for more than one with few, but not in proportion.
        """
        targets = self.targets.take(users)
        items = candidates.positions if isinstance(candidates, TopK) else candidates.indices
        owners = ragged.owners(candidates)
        is_hit = np.isin(pair_keys(owners, items), pair_keys(targets.entry_rows(), targets.indices))
        return Matrix(candidates.indptr, items, is_hit / np.sqrt(targets.sizes[owners]), targets.n_columns)


def method_for(ratings: Ratings, heeds_trend: bool, heeds_recency: bool) -> Method:
    """Choose the events to hold out, so that they can show what a model's use of time is worth."""
    if heeds_trend and ratings.times is not None:
        return "time"
    return "last" if heeds_recency and ratings.has_order else "random"


def draws(
    ratings: Ratings, feedback: Feedback, method: Method, share: float, item_share: float = 0.0
) -> list[HeldOut]:
    """Call `hold_out` once or, at random and with few users, several times. None is without users."""
    first = hold_out(ratings, feedback, method, share, 0, item_share)
    if not len(first.users):
        return []
    seeds = range(1, min(MOST_USERS // len(first.users), MOST_DRAWS) if method == "random" else 0)
    more = (hold_out(ratings, feedback, method, share, seed, item_share) for seed in seeds)
    return [first, *(held for held in more if len(held.users))]


def hold_out(
    ratings: Ratings, feedback: Feedback, method: Method, share: float, seed: int = 0, item_share: float = 0.0
) -> HeldOut:
    """Hold out a `share` of the events, and choose up to `MOST_USERS` users to judge by them.

    Where too few users are active on both sides of a cut, "time" gives way to "last", and that to "random".
    `item_share` of the items also lose all their events, and so stand in for new items.
    """
    random, log = np.random.default_rng(seed), ratings.log
    is_held = is_later = _after_one_cut(ratings, share) if method == "time" else None
    if is_held is None:
        is_later = None if method == "random" else _latest_of_each(ratings, share)
        is_drawn = random.random(log.n_events) < share if is_later is None else is_later
        # The other users keep all their events, so the model differs less from the final one.
        chosen = random.permutation(_on_both_sides(ratings, is_drawn))[:MOST_USERS]
        is_held = is_drawn & np.isin(log.users, chosen)
    is_asked = np.isin(np.arange(ratings.n_users), log.users[is_held])
    is_of_new_item = (random.random(ratings.n_items) < item_share)[log.items]
    # Where the test is of what comes later, a new item's past is no target either.
    is_target = is_held | is_of_new_item if is_later is None else is_held
    train, later = ratings.keep_events(~is_held & ~is_of_new_item), ratings.keep_events(is_target).matrix
    targets = later.keep(feedback.liked(later.values))
    users = np.flatnonzero(is_asked & (targets.sizes > 0) & (train.matrix.sizes > 0))
    return HeldOut(train, random.permutation(users)[:MOST_USERS], targets)


def _on_both_sides(ratings: Ratings, is_held: Array) -> Array:
    """Return the users who have both held-out events and others."""
    users = ratings.log.users
    held, kept = (users[mask & (users != GUEST)] for mask in (is_held, ~is_held))
    return np.flatnonzero(np.minimum(*(np.bincount(one, minlength=ratings.n_users) for one in (held, kept))))


def _after_one_cut(ratings: Ratings, share: float) -> Array | None:
    """Mark the latest events of the whole log, or return None if too few users have some before and after."""
    if (times := ratings.log.times) is None:
        return None
    is_held: Array = times > np.quantile(np.fmax(times, -np.inf), 1 - share, method="lower")
    return is_held if len(_on_both_sides(ratings, is_held)) >= _FEWEST_USERS else None


def _latest_of_each(ratings: Ratings, share: float) -> Array | None:
    """Mark each user's latest events, by whole moments. Return None if few users have two moments."""
    sequences, log = ratings.sequences, ratings.log
    is_active = sequences.sizes > 0
    firsts = sequences.indptr[1:] - np.ceil(share * sequences.sizes).astype(np.int64)
    cuts = np.full(ratings.n_users + 1, np.inf)  # the last cell is for guests
    cuts[:-1][is_active] = sequences.moments[firsts[is_active]]
    is_held: Array = log.moments >= cuts[log.users]
    enough = min(_FEWEST_USERS, np.count_nonzero(is_active) / 2)
    return is_held if len(_on_both_sides(ratings, is_held)) >= enough else None
