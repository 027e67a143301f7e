"""Bootstrap intervals. Users are resampled, not events, since one user's events are not independent."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, frozen
from nearkin.core.ids import Ids

RESAMPLES = 1000
# More users are resampled in this many random groups, which gives the same interval at a fixed cost.
MOST_GROUPS = 2000
# With fewer users who tell two models apart, even a clean sweep happens by chance over 5% of the time.
FEWEST_DIFFERING = 6

Verdict = Literal["better", "worse", "too close to call"]


class Interval(NamedTuple):
    """A 95% interval, from `low` to `high`."""

    low: float
    high: float


class Difference(NamedTuple):
    """One model's measure minus another's, on the same users.

    Attributes
    ----------
    mean : float
        The difference.
    low, high : float
        Its 95% interval.
    verdict : {"better", "worse", "too close to call"}
        How the first model did.
    """

    mean: float
    low: float
    high: float
    verdict: Verdict


class UserTotals(NamedTuple):
    """One measure, summed over each user's cases or test ratings. Their mean is the measure."""

    user_ids: Ids
    totals: Array
    counts: Array
    are_squares: bool = False
    """True for RMSE, which is the root of the mean."""

    @property
    def value(self) -> float:
        """The measure over all users."""
        return float(self._ratio(self.totals.sum(), self.counts.sum()))

    @property
    def per_user(self) -> Array:
        """The measure of each user alone."""
        return self._ratio(self.totals, self.counts)

    def resampled(self, seed: int) -> Array:
        """The measure in each resample. The same users and seed give the same resamples."""
        groups, times_drawn = _draws(len(self.counts), seed)
        totals, counts = (times_drawn @ np.bincount(groups, each) for each in (self.totals, self.counts))
        return self._ratio(totals, counts)

    def _ratio(self, totals: Array, counts: Array) -> Array:
        return np.asarray(np.sqrt(totals / counts) if self.are_squares else totals / counts)


def summed(folds: Sequence[UserTotals]) -> UserTotals:
    """Add up the totals of several splits. A user who is in several still counts as one user."""
    ids = reduce(Ids.union, (fold.user_ids for fold in folds))
    users = np.concatenate([ids.positions(fold.user_ids) for fold in folds])
    totals = np.bincount(users, np.concatenate([fold.totals for fold in folds]))
    counts = np.bincount(users, np.concatenate([fold.counts for fold in folds]))
    return UserTotals(ids, totals, counts, folds[0].are_squares)


def interval_of(resampled: Array) -> Interval:
    """The middle 95% of the resampled values."""
    return Interval(*np.quantile(resampled, [0.025, 0.975]).tolist())


def paired(ours: UserTotals, theirs: UserTotals, seed: int, lower_is_better: bool = False) -> Difference:
    """The difference between two models, with both measured on the same resamples."""
    low, high = interval_of(ours.resampled(seed) - theirs.resampled(seed))
    verdict: Verdict = "too close to call"
    if (low > 0 or high < 0) and np.count_nonzero(ours.totals != theirs.totals) >= FEWEST_DIFFERING:
        verdict = "better" if (high < 0 if lower_is_better else low > 0) else "worse"
    return Difference(ours.value - theirs.value, low, high, verdict)


@lru_cache(maxsize=1)
def _draws(n_users: int, seed: int) -> tuple[Array, Array]:
    """Each user's group, and how often each resample draws each group."""
    random, n_groups = np.random.default_rng(seed), min(n_users, MOST_GROUPS)
    drawn = random.integers(n_groups, size=(RESAMPLES, n_groups))
    times_drawn = np.stack([np.bincount(row, minlength=n_groups) for row in drawn])
    return frozen(random.permutation(n_users) % n_groups), frozen(times_drawn, np.float64)
