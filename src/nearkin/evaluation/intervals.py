"""Bootstrap intervals. Users are resampled, not ratings, since one user's ratings are not independent."""

from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array

RESAMPLES = 1000
# With fewer users who tell two models apart, even a clean sweep happens by chance over 5% of the time.
FEWEST_DIFFERING = 6

Verdict = Literal["better", "worse", "too close to call"]


class Interval(NamedTuple):
    """A 95% interval."""

    low: float
    high: float


class Difference(NamedTuple):
    """One model's measure minus another's on the same users, with its 95% interval."""

    mean: float
    low: float
    high: float
    verdict: Verdict


def resampled_means(per_user: Array, seed: int) -> Array:
    """The mean of each row of `per_user` in each of many resamples of its columns."""
    random, count = np.random.default_rng(seed), per_user.shape[1]
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    return np.stack([per_user @ times_drawn for times_drawn in draws], axis=1) / int(count)


def interval_of(resampled: Array) -> Interval:
    return Interval(*np.quantile(resampled, [0.025, 0.975]).tolist())


def paired(ours: Array, theirs: Array, seed: int) -> Difference:
    gains = ours - theirs
    low, high = interval_of(resampled_means(gains[None], seed)[0])
    is_clear = (low > 0 or high < 0) and np.count_nonzero(gains) >= FEWEST_DIFFERING
    verdict: Verdict = "too close to call" if not is_clear else "better" if low > 0 else "worse"
    return Difference(float(gains.mean()), low, high, verdict)
