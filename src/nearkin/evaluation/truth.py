"""What lists are judged against: for each user, the held-out items that count as hits."""

from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_number, warn
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data import changes
from nearkin.data import feedback as feedbacks
from nearkin.data.ratings import Ratings, as_ratings


class Truth:
    """A split, made ready once for any number of calls to `score_lists`. The halves' ids may differ.

    A test item is relevant if its rating is at least `like`. By default that is what counts as a like
    in `train`: every click, counts above 0, and stars above the middle of their scale.
    `feedback` is as in `fit`.
    """

    train: Ratings
    """Without any user or item that has no rating in it."""
    test: Ratings
    """Without any pair that is also in `train`."""
    like: float | None
    """The lowest test rating that is a hit, or None if all are."""
    user_ids: Ids
    """The users who have a relevant item. They are the ones who are judged."""
    relevant: Matrix
    """Those users by `test.item_ids`."""

    def __init__(self, train: Any, test: Any, like: float | None = None, feedback: Any = None) -> None:
        self.feedback_kind, train = feedback, as_ratings(train)
        # After a split, an id with no training rating is one of the test's: a model must not learn of it.
        self.train = changes.without_idle(train, train.user_ids, train.item_ids)
        self.test = _unseen(as_ratings(test), self.train)
        if not self.train.n_ratings or not self.test.n_ratings:
            raise InputError(f"There are no ratings to {'test' if self.train.n_ratings else 'train'} on.")
        if like is not None and not self.test.has_values:
            raise InputError("like is the lowest rating that counts as a hit, but the test has no ratings.")
        self.like = (
            _usual_like(self.train, self.test, feedback) if like is None else check_number("like", like)
        )
        matrix = self.test.matrix
        liked = matrix if self.like is None else matrix.keep(matrix.values >= self.like)
        judged = np.flatnonzero(liked.sizes)
        self.user_ids, self.relevant = self.test.user_ids.subset(judged), liked.take(judged)

    def history_sizes(self, users: Ids) -> Array:
        """How many training ratings each user has; 0 for a cold user."""
        return at_positions(self.train.matrix.sizes, self.train.user_ids.positions(users), 0)

    def popularity(self, items: Ids) -> Array:
        """How many training ratings each item has."""
        return at_positions(self.train.matrix.column_sizes, self.train.item_ids.positions(items), 0)


def at_positions(values: Array, positions: Array, otherwise: int) -> Array:
    """`values[positions]`, with `otherwise` where a position is -1."""
    return np.append(values, np.array(otherwise, values.dtype))[positions]


def holds(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """Whether the matrix has an entry at each (row, column). It has none where either is -1."""
    if not len(rows) or not matrix.n_entries:
        return np.zeros(len(rows), bool)
    found: Array = matrix.to_scipy(np.ones(matrix.n_entries, bool))[rows, columns]
    found &= (rows >= 0) & (columns >= 0)
    return found


def also_in(ratings: Ratings, other: Ratings) -> Array:
    """For each entry of `ratings`, whether `other` has that user and item."""
    rows = ratings.matrix.per_entry(other.user_ids.positions(ratings.user_ids))
    return holds(other.matrix, rows, other.item_ids.positions(ratings.item_ids)[ratings.matrix.indices])


def _unseen(test: Ratings, train: Ratings) -> Ratings:
    """A pair in both halves could never be listed, and its rating would be no prediction."""
    seen = also_in(test, train)
    if not seen.any():
        return test
    if seen.all():
        raise InputError("Every test rating is also in the training data. Hold some out with a split.")
    warn(f"Left out {seen.sum():,} of {len(seen):,} test ratings whose user and item are in training too.")
    return test.keep(~seen)


def _usual_like(train: Ratings, test: Ratings, kind: Any) -> float | None:
    """Taken from the training half where it can be: a small test half may not show the whole scale."""
    scale = feedbacks.of(train, kind)
    liked = (feedbacks.of(test, kind) if scale.kind == "clicks" else scale).liked(test.matrix.values)
    if liked.all() or not test.has_values:
        return None
    return float(test.matrix.values[liked].min(initial=np.inf))
