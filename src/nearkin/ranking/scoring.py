"""Scores as a product: each piece of evidence about a user casts weighted votes for items.

For `ItemKNN` the evidence is the user's items and the votes are their neighbors; for `UserKNN` it is
similar users and their ratings. Every recommender's best n come from the engine in this one way.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.ragged import Positions
from nearkin.engine import Index, PreparedRows, TopK, top_k_for
from nearkin.engine.fold import TOTAL
from nearkin.engine.parts import RowStats, Sparse, row_stats_of

SECOND_VOTERS = 150

_ONE_ZERO = frozen(np.zeros(1))


class Reason(NamedTuple):
    """One part of a score."""

    id: Any
    """The item or the user behind it; None for a term such as a baseline."""
    contribution: float
    kind: str
    """"item", "user", or what the term is."""


def as_records(reasons: list[list[Reason]]) -> list[list[dict[str, Any]]]:
    """For JSON and Arrow. Where some ids are numbers and others text, all are text."""
    if len({type(one.id) for some in reasons for one in some} - {type(None)}) > 1:
        reasons = [
            [one if one.id is None else one._replace(id=str(one.id)) for one in some] for some in reasons
        ]
    return [[one._asdict() for one in some] for some in reasons]


def votes_of(by_evidence: Matrix) -> Index:
    """Row e holds the votes that evidence e casts. Its columns may be in any order."""
    ones = np.ones(by_evidence.n_columns)
    return Index(row_stats_of(ones, ones), columns=by_evidence)


def matrix_of(best: TopK, n_columns: int) -> Matrix:
    """Lists of matches as the rows of a matrix, with the columns in the order of the lists."""
    return Matrix(best.indptr, best.positions, best.scores, n_columns)


def as_votes(scores: Matrix) -> tuple[Matrix, Index]:
    """Scores that are already worked out: each user's only evidence is their own row."""
    count = scores.n_rows
    return Matrix(np.arange(count + 1), np.arange(count), np.ones(count), count), votes_of(scores)


def dense_rows(scores: Array) -> Matrix:
    """A 2-D array of scores, in which NaN is no score."""
    scored = ~np.isnan(scores)
    columns = np.broadcast_to(np.arange(scores.shape[1], dtype=np.int32), scores.shape)
    if scored.all():
        return Matrix(
            np.arange(len(scores) + 1) * scores.shape[1], columns.ravel(), scores.ravel(), scores.shape[1]
        )
    return Matrix(offsets_of(scored.sum(axis=1)), columns[scored], scores[scored], scores.shape[1])


def top_items(
    evidence: Matrix, votes: Index, n: int, skip: Positions, allowed: Array | None, threads: int | None
) -> TopK:
    """Each user's `n` items with the highest totals."""
    if allowed is not None:  # a total times NaN is no match
        votes = replace(
            votes, row_stats=RowStats(votes.row_stats.sizes, frozen(np.where(allowed, 1.0, np.nan)))
        )
    unused = _ONE_ZERO if evidence.n_rows == 1 else frozen(np.zeros(evidence.n_rows))
    return top_k_for(
        PreparedRows(evidence, RowStats(unused, unused)), votes, TOTAL, n, skip=skip, threads=threads
    )


def with_second_hop(history: Matrix, votes: Index, weight: float, threads: int | None) -> Matrix:
    """Each history, followed by its best candidates, which share `weight` times its likes by their scores."""
    top = top_items(history, votes, SECOND_VOTERS, Positions(history.indptr, history.indices), None, threads)
    candidates = matrix_of(ragged.keep(top, top.scores > 0), history.n_columns)
    likes, totals = history.row_sums(np.maximum(history.values, 0)), candidates.row_sums(candidates.values)
    shares = candidates.values / candidates.per_entry(totals) * candidates.per_entry(weight * likes)
    both = ragged.joined(
        Sparse(history.indptr, history.indices, history.values.astype(np.float64, copy=False)),
        Sparse(candidates.indptr, candidates.indices, shares),
    )
    return Matrix(*both, history.n_columns)


def contributions(evidence: Matrix, votes: Index, item: int) -> tuple[Array, Array]:
    """Which of one user's evidence votes for `item`, and how much each adds."""
    cast = votes.postings.take(evidence.indices)
    for_item = cast.indices == item
    voters = cast.entry_rows()[for_item]
    return evidence.indices[voters], evidence.values[voters] * cast.values[for_item].astype(np.float64)
