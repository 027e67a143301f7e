"""What lists are judged against: for each case, the held-out items that count as hits."""

import numbers
from functools import cached_property
from typing import get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option, check_choice, check_count, check_number, warn
from nearkin.core.matrix import Matrix
from nearkin.data import changes
from nearkin.data.feedback import Kind
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.evaluation.cases import Cases, Goal, one_per_user, step_by_step
from nearkin.evaluation.lookup import at_positions, entries_at, entries_in, items_per_user, users_per_item
from nearkin.evaluation.order import are_returns, follows_histories, is_forecast
from nearkin.ranking.queries.batch import Seen


class Truth:
    """A split, made ready once for any number of calls to `score_lists`.

    Parameters
    ----------
    train, test : Ratings, or anything that it takes
        The halves. Their users and items may differ.
    like, feedback, seen, goal, given, seed
        As in `evaluate`.

    Attributes
    ----------
    train : Ratings
        The training half, without the users and items that have no event in it.
    test : Ratings
        The test half.
    like : float or None
        The lowest test value that is a hit, or None if all are.
    user_ids : Ids
        The users who have something to find. They are the ones who are judged.
    n_cases : int
        How many lists are judged. With the goal "all", one for each of `user_ids`.
    """

    def __init__(
        self,
        train: RatingsLike,
        test: RatingsLike,
        like: float | None = None,
        feedback: Kind | None = None,
        *,
        seen: Seen = "exclude",
        goal: Goal = "all",
        given: float = 0,
        seed: int = 0,
    ) -> None:
        check_choice("seen", seen, get_args(Seen))
        check_choice("goal", goal, get_args(Goal))
        self.seen, self.goal, self.given = seen, goal, _checked_given(given)
        self.seed = check_count("seed", seed, 0)
        train, self.test = Ratings(train, feedback=feedback), Ratings(test, feedback=feedback)
        # After a split, an id with no training event is one of the test's: a model must not learn of it.
        self.train = changes.without_idle(train, train.user_ids, train.item_ids)
        if seen != "exclude":
            self.test = _without_returns_of(self.train, self.test)
        if not self.train.n_ratings or not self.test.n_ratings:
            raise InputError(f"There are no ratings to {'test' if self.train.n_ratings else 'train'} on.")
        self.is_repeat = entries_in(self.train, self.test) >= 0
        """For each entry of `test`, whether `train` has that user and item too."""
        self._check_repeats()
        self.like = self._usual_like() if like is None else self._checked_like(like)
        is_set = {"seen": seen != "exclude", "goal": goal != "all", "given": given, "like": like is not None}
        self.list_options = [Option(name) for name in is_set if is_set[name]]
        """The caller's options that have no bearing on predicted ratings."""
        self.cases = self._cases()
        judged, self.case_users = np.unique(self.cases.users, return_inverse=True)
        self.user_ids, self.n_cases = self.test.user_ids.subset(judged), len(self.case_users)

    def __repr__(self) -> str:
        return f"<Truth: {self.n_cases:,} cases of {len(self.user_ids):,} users>"

    @cached_property
    def unseen(self) -> Matrix:
        """The test ratings whose user and item are not in `train` too. Only those can be predicted."""
        return self.test.matrix.keep(~self.is_repeat)

    @cached_property
    def is_cold(self) -> Array:
        """For each case, whether its user has no training rating."""
        return np.asarray(self.history_sizes == self.cases.n_told)

    @cached_property
    def history_sizes(self) -> Array:
        """For each case, the number of the user's training ratings plus that of the events it is told of."""
        return np.asarray(items_per_user(self.train, self.user_ids)[self.case_users] + self.cases.n_told)

    @cached_property
    def new_item_share(self) -> float:
        """The share of the test ratings whose item has no training rating."""
        is_new = users_per_item(self.train, self.test.item_ids) == 0
        return float(self.test.matrix.column_sizes[is_new].sum() / self.test.n_ratings)

    @cached_property
    def unsuited_settings(self) -> list[str]:
        """The settings that tell what is wanted now, where this split asks what was wanted in the past."""
        train, test = self.train, self.test
        is_unsuited = {
            "recency": train.has_order and test.has_order and not follows_histories(train, test),
            "trend": not is_forecast(train, test),
        }
        return [name for name in is_unsuited if is_unsuited[name]]

    def check_has_cases(self) -> None:
        """Refuse to judge lists where nobody has anything to find, and name the likely cause."""
        if self.n_cases:
            return
        if self.like is not None and self.like > self.test.matrix.extent[1]:
            raise InputError(
                "No test rating is high enough to be a hit. Set a lower one with ", Option("like"), "."
            )
        if self.seen == "only":
            raise InputError(
                "Nobody has an item again in the test data, as ", Option("seen", "only"), " needs."
            )
        raise InputError("No user has a new, liked item in the test data, after the events that are given.")

    def _cases(self) -> Cases:
        liked = self.test.matrix.values >= (-np.inf if self.like is None else self.like)
        if self.goal == "all" and not self.given:
            return one_per_user(self.test, liked, self.is_repeat, self.seen)
        cases = step_by_step(self.test, liked, self.is_repeat, self.seen, self.goal, self.given, self.seed)
        # The first event of a new user comes next after nothing.
        is_known = items_per_user(self.train, self.test.user_ids)[cases.users] > 0
        return cases.keep(is_known | (cases.n_told > 0))

    def _check_repeats(self) -> None:
        """A log has pairs on both sides of a cut. In a table of ratings, they mean overlapping halves."""
        train, test = self.train, self.test
        is_log = train.feedback.kind == "counts" or (
            train.feedback.kind == "clicks" and (test.has_order or train.n_events > train.n_ratings)
        )
        if self.is_repeat.all() and (self.seen == "exclude" or _is_within(test, train)):
            remedy = (", or count repeats as hits with ", Option("seen", "allow")) if is_log else ()
            remedy = remedy if self.seen == "exclude" else ()
            raise InputError(
                "Every test rating is also in the training data. Hold some out with a split", *remedy, "."
            )
        if self.is_repeat.any() and self.seen == "exclude" and not is_log:
            count = f"{self.is_repeat.sum():,} of {test.n_ratings:,}"
            warn(f"Left out {count} test ratings whose user and item are in training too.")

    def _checked_like(self, like: float) -> float:
        if not self.test.has_values:
            raise InputError(
                Option("like"), " is the lowest rating that is a hit, but the test has no ratings."
            )
        return check_number("like", like)

    def _usual_like(self) -> float | None:
        """Taken from the training half where it can be: a small test half may not show the whole scale."""
        values = self.test.matrix.values
        liked = (self.test if self.train.feedback.kind == "clicks" else self.train).feedback.liked(values)
        return None if liked.all() or not self.test.has_values else float(values[liked].min(initial=np.inf))


def _without_returns_of(train: Ratings, test: Ratings) -> Ratings:
    """A return of an item that the user had before may undo the earlier purchase, so it cancels no repeat."""
    if not (returns := are_returns(test)).any():
        return test
    log = test.log
    users = at_positions(train.user_ids.positions(test.user_ids), log.users, -1)
    items = train.item_ids.positions(test.item_ids)[log.items]
    return test.keep_events(~returns | (entries_at(train.matrix, users, items) < 0))


def _is_within(test: Ratings, train: Ratings) -> bool:
    """Whether test ratings whose pairs are all in `train` are those very ratings, and not later ones."""
    same = entries_in(train, test)
    if test.times is not None and train.times is not None:
        return bool((test.times <= train.times[same]).all())
    return test.n_events == train.n_events and np.array_equal(test.matrix.values, train.matrix.values[same])


def _checked_given(given: float) -> float:
    is_number = isinstance(given, numbers.Real) and not isinstance(given, bool)
    if is_number and (0 <= given < 1 or (isinstance(given, numbers.Integral) and 0 <= given < 2**63)):
        return given
    raise InputError(f"given must be a share below 1 or a whole number of events, not {given!r:.60}.")
