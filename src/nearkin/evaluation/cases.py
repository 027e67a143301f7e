"""Cutting the test half into cases. A case is one list to make: for whom, after what, to find what."""

from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.core.errors import InputError, Option
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings
from nearkin.evaluation import order
from nearkin.evaluation.lookup import entries_at, place_in_run, run_starts, start_of_run
from nearkin.ranking.queries.batch import Seen

Goal = Literal["all", "next-item", "next-basket"]


class Cases(NamedTuple):
    """Cases in the order of their users. Case c is told of the test events `events[starts[c]:stops[c]]`."""

    users: Array
    """Positions in the test half's users."""
    relevant: Matrix
    """Cases by the test half's items."""
    events: Array
    """Positions in the test half's log: by user, and then oldest first."""
    starts: Array
    stops: Array
    first_events: Array
    """For each entry of the test half, the first place in `events` that has its user and item."""
    repeat_share: float
    """The share of the liked test items that their user already had, whether or not those count."""

    @property
    def n_told(self) -> Array:
        """How many test events each case is told of."""
        return np.asarray(self.stops - self.starts)

    def told(self, cases: Array) -> tuple[Array, Array]:
        """The events that some cases are told of: each one's place in `cases`, and in the test half's log."""
        sizes = self.stops[cases] - self.starts[cases]
        return np.repeat(np.arange(len(cases)), sizes), self.events[ranges(self.starts[cases], sizes)]

    def keep(self, mask: Array) -> "Cases":
        """Only the cases that `mask` marks."""
        rows = np.flatnonzero(mask)
        return self._replace(
            users=self.users[rows],
            relevant=self.relevant.take(rows),
            starts=self.starts[rows],
            stops=self.stops[rows],
        )


def one_per_user(test: Ratings, liked: Array, in_train: Array, seen: Seen) -> Cases:
    """Each user has to find all their test items. `liked` and `in_train` mark entries of `test`."""
    relevant, nothing = test.matrix.keep(liked & _counts(in_train, seen)), np.zeros(test.n_users, np.int64)
    never_told, share = np.zeros(test.n_ratings, np.int8), _share(in_train[liked])
    cases = Cases(np.arange(test.n_users), relevant, nothing[:0], nothing, nothing, never_told, share)
    return cases.keep(relevant.sizes > 0)


def step_by_step(
    test: Ratings, liked: Array, in_train: Array, seen: Seen, goal: Goal, given: float, seed: int
) -> Cases:
    """Cases that are told of the user's earlier test events. The first `given` are never to be found."""
    log, moments = test.log, order.moments_of(test)
    if moments is None and goal != "all":
        raise InputError(Option("goal", goal), " needs times or steps, and the test data has none.")
    events = order.by_pair(test)
    entries = entries_at(test.matrix, log.users, log.items)
    events = events[(entries[events] >= 0) & ~order.are_returns(test)[events]]
    events = order.by_user(test, events, np.random.default_rng(seed), moments)
    users, entries = log.users[events], entries[events]

    sizes = np.bincount(users)[users]
    is_given = place_in_run(users) < (given if given >= 1 else np.ceil(given * sizes))
    if goal == "next-item":
        begins = np.ones(len(events), bool)
    else:
        begins = run_starts(users, is_given)
        if goal == "next-basket" and moments is not None:
            begins |= order.basket_starts(test, events, moments[events])

    first_events = np.full(test.n_ratings, len(events))
    np.minimum.at(first_events, entries, np.arange(len(events)))
    is_repeat = in_train[entries] | (first_events[entries] < start_of_run(begins))
    is_open = liked[entries] & ~is_given
    wanted = is_open & _counts(is_repeat, seen)
    pairs = np.unique((np.cumsum(begins) - 1)[wanted] << 32 | log.items[events[wanted]])
    stops = np.flatnonzero(begins)
    counts = np.bincount(pairs >> 32, minlength=len(stops))
    relevant = Matrix(offsets_of(counts), pairs & 0xFFFFFFFF, np.ones(len(pairs)), test.n_items)
    starts = start_of_run(run_starts(users))[stops]
    cases = Cases(users[stops], relevant, events, starts, stops, first_events, _share(is_repeat[is_open]))
    return cases.keep(counts > 0)


def _share(mask: Array) -> float:
    return np.count_nonzero(mask) / max(len(mask), 1)


def _counts(is_repeat: Array, seen: Seen) -> Array:
    """Which of some items can be hits."""
    return {"exclude": ~is_repeat, "allow": np.ones_like(is_repeat), "only": is_repeat}[seen]
