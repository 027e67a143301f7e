"""The scores of several models as one: added up by weight, or listed one model after another.

Each model's scores are first divided by its best score for that user, so that all are on one scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.engine import Index, TopK
from nearkin.ranking.lists import Scorer
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.dense import DenseScores
from nearkin.ranking.scores.votes import Scores, Votes, matrix_of, votes_of


def best_scores(scores: Scores, queries: QueryBatch, threads: int | None) -> Array:
    """Return each user's best score among the items that `seen` leaves, or 1 if none is above 0."""
    top = scores.top(1, queries.skipped, None, threads)
    best = reduce_runs(np.add, np.maximum(top.scores, 0), top.indptr)
    return np.where(best > 0, best, 1.0)


@dataclass(eq=False)
class Blend:
    """A weighted sum of models."""

    parts: Sequence[Scorer]
    weights: Array
    """A row for each model, and a column for each item."""
    is_dense: bool
    """Whether to add up arrays, on several threads at once. Otherwise the sum is one sparse product."""
    _stack: tuple[list[Index], Index] | None = None

    def scores(self, queries: QueryBatch, resources: Resources) -> Scores:
        """Score a batch of users."""
        if self.is_dense:
            score_block = partial(self._dense_sum, resources=resources._replace(threads=1))
            return DenseScores(queries, score_block, threads=resources.threads)
        parts = [part.score_batch(queries, resources).as_votes() for part in self.parts]
        firsts = np.cumsum([0, *(votes.evidence.n_columns for votes in parts)]).tolist()
        evidence = []
        for votes, first in zip(parts, firsts, strict=False):
            own = votes.evidence
            scaled = own.values / own.per_entry(best_scores(votes, queries, resources.threads))
            evidence.append(Matrix(own.indptr, own.indices + first, scaled, firsts[-1]))
        return Votes(reduce(ragged.joined, evidence), self._stacked(parts))

    def _stacked(self, parts: list[Votes]) -> Index:
        """Index the weighted votes of all models. Most cast the same for everyone, so the index is kept."""
        indexes, kept = [votes.index for votes in parts], self._stack
        if kept is None or kept[0] != indexes:
            rows = []
            for votes, weights in zip(parts, self.weights, strict=True):
                cast = votes.index.postings
                rows.append(cast.with_values(cast.values * (votes.factors * weights)[cast.indices]))
            kept = self._stack = indexes, votes_of(ragged.stacked(rows))
        return kept[1]

    def _dense_sum(self, queries: QueryBatch, resources: Resources) -> Array:
        total, skipped = np.zeros((queries.n_users, self.weights.shape[1])), queries.skipped
        for part, weights in zip(self.parts, self.weights, strict=True):
            scores = _as_array(part.score_batch(queries, resources), total.shape)
            _add_scaled(scores, skipped, weights, np.empty(skipped.sizes.max(initial=0)), total)
        return total


def _as_array(scores: Scores, shape: tuple[int, ...]) -> Array:
    """Lay scores out as a new float64 array of users by items. No score is 0 or NaN."""
    if isinstance(scores, DenseScores):
        return np.array(scores.as_array(), np.float64, order="C")
    votes, array = scores.as_votes(), np.zeros(shape)
    _add_votes(votes.evidence, votes.index.postings, array)
    array *= votes.factors
    return array


@kernel
def _add_votes(evidence: Matrix, votes: Matrix, totals: Array) -> None:
    for user in range(len(totals)):
        for entry in range(evidence.indptr[user], evidence.indptr[user + 1]):
            voter, weight = np.int64(evidence.indices[entry]), np.float64(evidence.values[entry])
            for at in range(votes.indptr[voter], votes.indptr[voter + 1]):
                totals[user, votes.indices[at]] += weight * votes.values[at]


@kernel
def _add_scaled(scores: Array, skipped: Matrix, weights: Array, scratch: Array, totals: Array) -> None:
    """Add each user's scores to their totals, times `weights`, and divided as `best_scores` says."""
    for user in range(len(totals)):
        row, start, stop = scores[user], skipped.indptr[user], skipped.indptr[user + 1]
        for entry in range(start, stop):
            scratch[entry - start], row[skipped.indices[entry]] = row[skipped.indices[entry]], 0.0
        best = 0.0
        for score in row:
            best = score if score > best else best
        for entry in range(start, stop):
            row[skipped.indices[entry]] = scratch[entry - start]
        scale = 1 / best if best > 0 else 1.0
        for item in range(np.uint64(len(row))):
            totals[user, item] += row[item] * scale * weights[item] if row[item] == row[item] else 0.0


@dataclass(eq=False)
class Chain(Scores):
    """One model's items, and then the next one's. A model is asked only about users who need more."""

    parts: Sequence[Scorer]
    queries: QueryBatch
    resources: Resources

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        n_users, n_items = self.queries.n_users, self.queries.history.n_columns
        best = TopK.empty(np.zeros(n_users, np.int64))
        for n_later, part in zip(reversed(range(len(self.parts))), self.parts, strict=True):
            if not len(short := np.flatnonzero(best.sizes < n)):
                break
            queries, taken = self.queries.take(short), ragged.joined(skip, matrix_of(best, n_items))
            scores = part.score_batch(queries, self.resources)
            more = scores.top(n, taken.take(short), allowed, threads)
            more = ragged.keep(more, more.scores > 0)
            # Scaled scores are at most 1, so adding the number of later models keeps the order.
            scaled = more.scores / np.repeat(best_scores(scores, queries, threads), more.sizes)
            more = ragged.placed(more._replace(scores=n_later + scaled), short, n_users)
            best = ragged.head(ragged.joined(best, more), n)
        return best

    def as_votes(self) -> Votes:
        n_items = self.queries.history.n_columns
        everything = self.top(n_items, self.queries.skipped, None, self.resources.threads)
        return Votes.of_rows(matrix_of(everything, n_items))
