"""`Scores`: what a model thinks of every item for a batch of users, in a form that yields the best few.

There are three forms. `Votes`, here, is a sparse product. `dense.DenseScores` is an array, made a block
of users at a time. `shared.SharedScores` is one ranking for all. Each gives lists in the engine's order:
by score, rounded to 40 bits, and then by position, both descending.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.engine import Index, TopK
from nearkin.engine.parts import row_stats_of
from nearkin.ranking.scores.top_totals import top_totals, wanted_totals

SECOND_VOTERS = 150
"""How many of a user's best candidates vote in a second hop."""


class Reason(NamedTuple):
    """One part of a score.

    Attributes
    ----------
    id : int, str or None
        The item or the user behind it; None for a term such as a baseline.
    contribution : float
        What it adds to the score.
    kind : str
        "item", "user", or what the term is.
    """

    id: Any
    contribution: float
    kind: str


def as_records(reasons: list[list[Reason]]) -> list[list[dict[str, Any]]]:
    """Turn reasons into dicts for JSON and Arrow. Mixed kinds of ids all become text."""
    if len({type(one.id) for some in reasons for one in some} - {type(None)}) > 1:
        reasons = [
            [one if one.id is None else one._replace(id=str(one.id)) for one in some] for some in reasons
        ]
    return [[one._asdict() for one in some] for some in reasons]


class Scores:
    """The scores of a batch of users. A new form writes `as_votes`, and any other that it does faster."""

    def as_votes(self) -> "Votes":
        """The same scores as a sparse product."""
        raise NotImplementedError

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        """Each user's `n` best items, among those that `allowed` marks and their row of `skip` lacks."""
        return self.as_votes().top(n, skip, allowed, threads)

    def at(self, wanted: Matrix) -> Array:
        """The score of each entry of `wanted`, which has a row for each user. NaN is no score."""
        return self.as_votes().at(wanted)

    def only(self, wanted: Matrix) -> "Votes":
        """The scores of the entries of `wanted`, and no others."""
        values = self.at(wanted)
        return Votes.of_rows(ragged.keep(wanted.with_values(values), ~np.isnan(values)))

    def reasons(self, item: int, name: str) -> list[Reason]:
        """The parts of an item's score, in a batch of one user. A score with no parts goes by `name`."""
        score = self.at(Matrix.of_ones(np.array([0, 1]), np.array([item]), item + 1)).item()
        return [] if np.isnan(score) else [Reason(None, score, name)]


@dataclass(eq=False)
class Votes(Scores):
    """Scores as a sparse product: each piece of evidence about a user casts weighted votes for items.

    For `ItemKNN` the evidence is the user's items, and the votes are their neighbors. For `UserKNN` it is
    similar users, and the votes are their ratings. An item that gets no vote has no score.

    Parameters
    ----------
    evidence : Matrix
        Users by voters: the weight of each voter for each user.
    index : Index
        Voters by items, from `votes_of`. Make it once, when the model learns.
    voter_ids : Ids, optional
        The ids of the voters, with which a score is explained voter by voter.
    voter_kind : str
        What the voters are: "item" or "user".
    """

    evidence: Matrix
    index: Index
    voter_ids: Ids | None = None
    voter_kind: str = "item"

    @classmethod
    def of_rows(cls, scores: Matrix) -> "Votes":
        """Wrap a sparse matrix of finished scores, users by items: each user is their own only voter."""
        count, scores = scores.n_rows, scores.with_values(scores.values + np.float64(0))  # -0.0 is no vote
        return cls(Matrix(np.arange(count + 1), np.arange(count), np.ones(count), count), votes_of(scores))

    @property
    def factors(self) -> Array:
        """What each item's total is multiplied by."""
        return self.index.row_stats.stats

    def as_votes(self) -> "Votes":
        return self

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        return top_totals(self.evidence, self.index, n, skip, allowed, threads)

    def at(self, wanted: Matrix) -> Array:
        totals, found = np.full(self.index.n_rows, -0.0), np.empty(wanted.n_entries)
        wanted_totals(self.evidence, self.index.postings, wanted.indptr, wanted.indices, totals, found)
        return np.asarray(found * self.factors[wanted.indices])

    def reasons(self, item: int, name: str) -> list[Reason]:
        if self.voter_ids is None:
            return super().reasons(item, name)
        cast = self.index.postings.take(self.evidence.indices)
        is_for_item = cast.indices == item
        voters = cast.entry_rows()[is_for_item]
        amounts = self.evidence.values[voters] * cast.values[is_for_item].astype(np.float64)
        ids = self.voter_ids.at(self.evidence.indices[voters])
        return [
            Reason(id, amount, self.voter_kind)
            for id, amount in zip(ids, (amounts * self.factors[item]).tolist(), strict=True)
        ]


def votes_of(by_voter: Matrix, factors: Array | None = None) -> Index:
    """Index the votes that each voter casts for items. A row's columns may be in any order.

    With `factors`, each item's total is multiplied by its factor.
    """
    ones = np.ones(by_voter.n_columns)
    return Index(row_stats_of(ones, ones if factors is None else factors), columns=by_voter)


def matrix_of(best: TopK, n_columns: int) -> Matrix:
    """Turn lists of matches into the rows of a matrix, with the columns in the order of the lists."""
    return Matrix(best.indptr, best.positions, best.scores, n_columns)


def with_rows(lists: TopK, rows: Array, new: TopK) -> TopK:
    """Put `new` lists in the place of some rows."""
    chosen = np.arange(len(lists.indptr) - 1)
    chosen[rows] = len(chosen) + np.arange(len(rows))
    return ragged.take(ragged.stacked([lists, new]), chosen)


def with_second_hop(history: Matrix, index: Index, weight: float, threads: int | None) -> Matrix:
    """Add each user's best candidates to their history. They share `weight` times its likes, by score."""
    top = Votes(history, index).top(SECOND_VOTERS, history, None, threads)
    candidates = matrix_of(ragged.keep(top, top.scores > 0), history.n_columns)
    likes, totals = history.row_sums(np.maximum(history.values, 0)), candidates.row_sums(candidates.values)
    shares = candidates.values / candidates.per_entry(totals) * candidates.per_entry(weight * likes)
    return ragged.joined(history, candidates.with_values(shares))
