"""Trend: how much an item is liked lately, against how much it was liked over the whole log.

The clock is the log itself. A like fades with the number of likes that came after it, so no unit of
time needs choosing, and neither a quiet month nor one wrong date upsets the result.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.metrics.scores import rounded
from nearkin.ranking.weighting.recency import ranks_from_latest

TREND = 1.2
"""The default power of `Trend.factors`, chosen on validation cuts in time, as was the half-life."""

_HALF_LIFE = 0.02  # as a share of all likes
_HALVINGS = 9  # a like fades no further, so old likes still rank the items that have no new ones
_STANDARD_ERRORS = 3


class Trend(NamedTuple):
    """How each item is doing lately."""

    recent: Array
    """Each item's likes, faded by age."""
    ratios: Array
    """Those over what they would be if the item's likes were spread over time as all likes are."""
    is_real: bool
    """Whether items rise and fall by more than chance."""

    def factors(self, power: float = TREND) -> Array:
        """Give what to multiply each item's score by. It is above 1 for an item on the rise."""
        return np.asarray(self.ratios**power)


def trend_of(ratings: Ratings, feedback: Feedback) -> Trend | None:
    """Measure the trend of every item, or return None for ratings without times.

    A like dates from when the user first took the item, so an item that only its regulars keep buying
    is not popular lately. In a log with repeats, the ratio is the geometric mean of that of the likes
    and that of all events.
    """
    if ratings.times is None:
        return None
    is_like = feedback.liked(ratings.matrix.values)
    if not is_like.any():
        return None
    items = ratings.matrix.indices[is_like]
    if ratings.n_events == ratings.n_ratings:
        return _trend_in(items, ratings.times[is_like], ratings.n_items)
    likes, events = _trend_in(items, _first_times(ratings)[is_like], ratings.n_items), ratings.sequences
    is_liked = feedback.liked(events.values)
    if not is_liked.any():
        return likes
    of_events = _trend_in(events.items[is_liked], events.moments[is_liked], ratings.n_items)
    return likes._replace(ratios=np.sqrt(likes.ratios * of_events.ratios))


def _trend_in(items: Array, times: Array, n_items: int) -> Trend:
    """Measure the trends in some events."""
    weights, counts = _faded(np.fmax(times, -np.inf)), np.bincount(items, minlength=n_items)
    recent = rounded(np.bincount(items, weights, n_items))
    smoothing = _smoothing(recent[counts > 0], counts[counts > 0], weights)
    added = smoothing or 1.0
    return Trend(recent, (recent + added) / (counts * weights.mean() + added), smoothing is not None)


def _faded(times: Array) -> Array:
    """Weigh each like by how many came after it. Only the latest need sorting: the rest have faded fully."""
    half_life = max(_HALF_LIFE * len(times), math.sqrt(len(times)))  # a small log needs a larger share
    n_old = max(len(times) - math.ceil(_HALVINGS * half_life) - 1, 0)
    latest = np.flatnonzero(times >= np.partition(times, n_old)[n_old])
    weights = np.full(len(times), 0.5**_HALVINGS)
    weights[latest] = np.exp2(-np.minimum((ranks_from_latest(times[latest]) - 1) / half_life, _HALVINGS))
    return weights


def _smoothing(recent: Array, likes: Array, weights: Array) -> float | None:
    """Estimate how many likes to add to both sides of a ratio. None if items differ only by chance.

    This is a chi-squared test, and the moment estimate of a gamma prior on the ratios.
    """
    mean = weights.mean()
    squares = np.square(weights - mean)
    variance = squares.mean()
    if variance < 1e-12:
        return None
    excess = (np.square(recent - likes * mean) / (likes * variance)).sum() - len(likes)
    kurtosis = np.square(squares).mean() / variance**2
    if excess <= _STANDARD_ERRORS * math.sqrt((2 + max(kurtosis - 3, 0) / likes).sum()):
        return None
    return max(1.0, float(weights.sum() / excess))


def _first_times(ratings: Ratings) -> Array:
    """Find the time of the first event behind each entry of the matrix."""
    matrix, events, times = ratings.matrix, ratings.sequences, np.empty(ratings.n_ratings)
    by_item = np.zeros(ratings.n_items)
    _gather_firsts(events.indptr, events.items, events.moments, matrix.indptr, matrix.indices, by_item, times)
    return times


@kernel
def _gather_firsts(
    event_starts: Array,
    event_items: Array,
    event_times: Array,
    row_starts: Array,
    row_items: Array,
    by_item: Array,
    times: Array,
) -> None:
    for user in range(len(row_starts) - 1):
        for event in range(event_starts[user + 1] - 1, event_starts[user] - 1, -1):  # the oldest writes last
            by_item[event_items[event]] = event_times[event]
        for entry in range(row_starts[user], row_starts[user + 1]):
            times[entry] = by_item[row_items[entry]]
