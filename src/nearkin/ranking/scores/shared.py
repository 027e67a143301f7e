"""`Ranking` and `SharedScores`: one order of the items for all users, such as by popularity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.core.matrix import Matrix
from nearkin.engine import Index, TopK
from nearkin.ranking.scores.votes import Scores, Votes, votes_of


@dataclass(frozen=True, eq=False)
class Ranking:
    """The items in order of one float64 score each. Of equal scores, the higher position comes first.

    Round scores that are not whole numbers with `metrics.scores.rounded`, as the engine would.
    """

    scores: Array

    @cached_property
    def order(self) -> Array:
        """The items, best first."""
        return np.argsort(self.scores, kind="stable")[::-1].astype(np.int32)

    @cached_property
    def index(self) -> Index:
        """The scores as the votes of a single voter."""
        count = len(self.scores)
        return votes_of(Matrix(np.array([0, count]), np.arange(count), self.scores, count))

    def top(self, n: int, skip: Matrix, allowed: Array | None) -> TopK:
        """For each row of `skip`, the first `n` allowed items that it does not hold."""
        if skip.n_rows == 1:
            is_left = np.ones(len(self.scores), bool) if allowed is None else allowed.copy()
            is_left[skip.indices] = False
            items = self._first(min(n, len(is_left)), is_left)
            return TopK(np.array([0, len(items)]), items, self.scores[items], np.ones(len(items), np.int32))
        order = self.order if allowed is None else self.order[allowed[self.order]]
        n = min(n, len(order))
        lengths = np.minimum(skip.sizes + n, len(order))  # this far down, a user has n items left
        order = order[: lengths.max(initial=0)]
        rank_of = np.full(len(self.scores), len(order), np.int32)
        rank_of[order] = np.arange(len(order))
        indptr, owners, ranks = offsets_of(lengths), skip.entry_rows(), rank_of[skip.indices]
        is_left = np.ones(indptr[-1], bool)
        is_left[(indptr[owners] + ranks)[ranks < lengths[owners]]] = False
        items = order[ranges(np.zeros_like(lengths), lengths)[is_left]]
        left = TopK(offsets_of(is_left)[indptr], items, self.scores[items], np.ones(len(items), np.int32))
        return ragged.head(left, n)

    def _first(self, n: int, is_left: Array) -> Array:
        """The first `n` marked items, without a look at the whole ranking where they come early."""
        reach = 4 * n + 64
        while len(items := self.order[:reach][is_left[self.order[:reach]]]) < n and reach < len(is_left):
            reach *= 8
        return np.asarray(items[:n])


@dataclass(eq=False)
class SharedScores(Scores):
    """The same scores for each of `n_users` users."""

    ranking: Ranking
    n_users: int

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        return self.ranking.top(n, skip, allowed)

    def at(self, wanted: Matrix) -> Array:
        return np.asarray(self.ranking.scores[wanted.indices])

    def as_votes(self) -> Votes:
        count = self.n_users
        return Votes(Matrix(np.arange(count + 1), np.zeros(count), np.ones(count), 1), self.ranking.index)
