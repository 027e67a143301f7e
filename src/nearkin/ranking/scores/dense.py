"""`DenseScores`: a score for every user and item, worked out for one block of users at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix
from nearkin.core.threads import map_in_threads
from nearkin.engine import TopK
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.top_totals import ROUNDING
from nearkin.ranking.scores.votes import Scores, Votes

T = TypeVar("T")

_GROUPS_PER_PLACE, _FEWEST_GROUPS = 8, 512


@dataclass(eq=False)
class DenseScores(Scores):
    """Scores as an array of users by items. Only one block of it for each thread exists at a time.

    Parameters
    ----------
    queries : QueryBatch
        The users to score.
    score_block : callable
        Takes a `QueryBatch` of at most `block_size` users and returns their scores: an array of users by
        items, in any memory order, with NaN for no score. Several threads may call it at once.
    block_size : int, default 64
        How many users go in one block.
    threads : int, optional
        How many blocks `at` and `as_votes` work on at once. By default, one for each core.
    """

    queries: QueryBatch
    score_block: Callable[[QueryBatch], Array]
    block_size: int = 64
    threads: int | None = None

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        def best_of(scores: Array, start: int, stop: int) -> TopK:
            skipped, scores = skip.between(start, stop), scores.copy(order="K")
            scores[skipped.entry_rows(), skipped.indices] = np.nan
            if allowed is not None:
                scores[:, ~allowed] = np.nan
            contenders = sparse_rows(scores, scores >= _thresholds(scores, n)[:, None])
            return Votes.of_rows(contenders).top(n, skipped, None, 1)

        return ragged.stacked(self._by_block(best_of, threads or self.threads))

    def at(self, wanted: Matrix) -> Array:
        def gathered(scores: Array, start: int, stop: int) -> Array:
            theirs = wanted.between(start, stop)
            return np.asarray(scores[theirs.entry_rows(), theirs.indices], np.float64)

        return np.concatenate(self._by_block(gathered, self.threads))

    def as_array(self) -> Array:
        """All the scores at once, as an array of users by items."""
        return np.concatenate(self._by_block(lambda scores, start, stop: scores, self.threads))

    def as_votes(self) -> Votes:
        scores = self.as_array()
        return Votes.of_rows(sparse_rows(scores, ~np.isnan(scores)))

    def _by_block(self, use: Callable[[Array, int, int], T], threads: int | None) -> list[T]:
        """Score each block of users, and return what `use` makes of the scores and the block's bounds."""
        n_users, n_items = self.queries.n_users, self.queries.history.n_columns

        def work(start: int) -> T:
            stop = min(start + self.block_size, n_users)
            scores = np.asarray(self.score_block(self.queries.take(np.arange(start, stop))))
            if scores.shape != (stop - start, n_items):
                raise InputError(
                    f"The scores of {stop - start} users and {n_items} items have shape {scores.shape}."
                )
            return use(scores if scores.dtype.char in "fd" else scores.astype(np.float64), start, stop)

        return map_in_threads(work, range(0, max(n_users, 1), self.block_size), threads, "Recommending")


def _thresholds(scores: Array, n: int) -> Array:
    """For each row, a score that its `n` best all reach.

    The maxima of `n` groups of columns are `n` different scores, and finding them takes one quick pass.
    """
    n_rows, n_items = scores.shape
    n_groups = max(_GROUPS_PER_PLACE * n, _FEWEST_GROUPS)
    if n >= n_items:
        return np.full(n_rows, -np.inf, scores.dtype)
    if (depth := n_items // n_groups) > 1:
        scores = np.fmax.reduce(scores[:, : depth * n_groups].reshape(n_rows, depth, n_groups), axis=1)
    nth = np.partition(np.fmax(scores, -np.inf), -n, axis=1)[:, -n]
    return np.asarray(nth * np.where(nth > 0, 1 - ROUNDING, 1 + ROUNDING), scores.dtype)


def sparse_rows(scores: Array, kept: Array) -> Matrix:
    """The cells of a 2-D array that `kept` marks, as a sparse matrix."""
    n_rows, n_columns = scores.shape
    rows, columns = np.divmod(np.flatnonzero(kept), max(n_columns, 1))
    return Matrix(offsets_of(np.bincount(rows, minlength=n_rows)), columns, scores[rows, columns], n_columns)
