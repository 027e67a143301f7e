"""How a recommender compares users or items when the caller names no metric.

The constants were chosen on validation splits of the sets in docs/accuracy.md. But for the one step from
sparse to dense, no weight moves with a total, so a new rating changes only the rows that it touches.
"""

from typing import NamedTuple

import numpy as np

from nearkin import metrics
from nearkin.data.events import GUEST
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric

# A plain power of the degree cannot both hold blockbusters back and keep one-rating items out, so
# these are damped and shrunk. Only in denser data do blockbusters share users with everything.
SPARSE_WEIGHTS = {"a": 0.9, "b": 0.35, "g": 0.9, "damping": 8.0}
DENSE_WEIGHTS = {"a": 1.0, "b": 0.6, "g": 0.7, "damping": 15.0}
ITEM_SHRINK = 2
_DENSE_FROM = 0.002
_FEWEST_REPEATS = 0.01

_JUST_ABOVE_ZERO = 1e-300


class Weighting(NamedTuple):
    """The rows to compare, and the metric to compare them by."""

    rows: Ratings
    metric: Metric


def only_positive(metric: Metric) -> Metric:
    """Keep only matches above 0, since a dislike of an item's opposite is no vote for the item."""
    return metric.limited(min_score=max(metric.min_score, _JUST_ABOVE_ZERO))


def interests(ratings: Ratings, feedback: Feedback) -> Ratings:
    """Drop the dislikes, and replace every other value by 1."""
    if feedback.kind == "clicks" and ratings.matrix.extent == (1, 1):
        return ratings
    kept = (
        ratings if feedback.kind == "clicks" else ratings.keep(feedback.strengths(ratings.matrix.values) > 0)
    )
    return kept.with_values(np.ones(kept.n_ratings))


def without_quantities(ratings: Ratings) -> Ratings:
    """Replace counts by 1. In a cosine of quantities, one bulk order outweighs all other customers."""
    return interests(ratings, ratings.feedback) if ratings.feedback.kind == "counts" else ratings


def is_dense(ratings: Ratings) -> bool:
    """Say whether users have a large share of the items. Ids with no rating do not count."""
    matrix = ratings.matrix
    cells = int(np.count_nonzero(matrix.sizes)) * int(np.count_nonzero(matrix.column_sizes))
    return ratings.n_ratings >= _DENSE_FROM * cells


def has_repeats(ratings: Ratings) -> bool:
    """Say whether users come back to items. A few stray duplicates do not count."""
    most = (1 + _FEWEST_REPEATS) * ratings.n_ratings
    return ratings.n_events > most and int(np.count_nonzero(ratings.log.users != GUEST)) > most


def for_items(ratings: Ratings, feedback: Feedback) -> Weighting:
    """Choose how items compare for recommending."""
    items = interests(ratings, feedback).T
    metric = metrics.degree_weighted(**(DENSE_WEIGHTS if is_dense(items) else SPARSE_WEIGHTS))
    return Weighting(items, metric.limited(shrink=ITEM_SHRINK))


def for_users(ratings: Ratings, feedback: Feedback) -> Weighting:
    """Choose how users compare."""
    return Weighting(interests(ratings, feedback), metrics.cosine)


def for_similar_items(ratings: Ratings, feedback: Feedback) -> Weighting:
    """Choose how items compare for lists of look-alikes, which hold blockbusters back more."""
    return Weighting(
        interests(ratings, feedback).T, only_positive(metrics.asymmetric_cosine(0.4).limited(shrink=10))
    )
