"""The overall mean, plus how generous the user is, plus how well liked the item is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_count, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.data.totals import ITEM_DAMPING, ROUNDS, USER_DAMPING, Biases, Table
from nearkin.engine import TopK
from nearkin.ranking.filtering.filters import both
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.shared import Ranking
from nearkin.ranking.scores.top_totals import ROUNDING
from nearkin.ranking.scores.votes import Reason, Scores, matrix_of, with_rows
from nearkin.recommenders.predictors.rating_predictor import Estimates, PredictedScores, RatingPredictor

_MARGIN = 2


def user_biases(biases: Biases, history: Matrix, damping: float = USER_DAMPING) -> Array:
    """Work out the bias of each of some histories, as the last step of the fit does."""
    return biases.of_rows(history, biases.columns[history.indices], damping)


@dataclass(eq=False, kw_only=True)
class Baseline(RatingPredictor):
    """Predict a rating as the overall mean, plus a bias of the user, plus a bias of the item.

    Parameters
    ----------
    user_damping, item_damping : float, default 15 and 10
        Each bias is damped as if it had so many more ratings at the mean.
    rounds : int, default 10
        How often the biases of items and of users are fitted in turn.

    Examples
    --------
    >>> nk.Baseline().fit(nk.datasets.critics()).predict("Toby", "Just My Luck").source
    'baseline'
    """

    name = "baseline"

    user_damping: float = USER_DAMPING
    item_damping: float = ITEM_DAMPING
    rounds: int = ROUNDS

    def __post_init__(self) -> None:
        check_number("user_damping", self.user_damping, 0)
        check_number("item_damping", self.item_damping, 0)
        check_count("rounds", self.rounds)

    def train(self, resources: Resources) -> None:
        self._biases = Table(self.ratings.matrix).fit_biases(
            self.user_damping, self.item_damping, self.rounds
        )

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores:
        return _BaselineScores(self, queries, resources.threads, self._by_bias)

    def cells_per_user(self, n: int) -> int:
        return _MARGIN * n

    @cached_property
    def _by_bias(self) -> Ranking:
        return Ranking(self._biases.columns)

    @property
    def _sources(self) -> tuple[str, ...]:
        return self.name, "user mean", "item mean", "global mean"

    def _estimates(self, queries: QueryBatch, who: Array, items: Array, threads: int | None) -> Estimates:
        of_user = user_biases(self._biases, queries.history, self.user_damping)[who]
        ratings = self._biases.mean + of_user + np.append(self._biases.columns, 0.0)[items]
        return Estimates(
            ratings, np.zeros(len(who), np.int32), (items < 0) + 2 * (queries.history.sizes[who] == 0)
        )

    def _terms(self, queries: QueryBatch, item: int) -> list[Reason]:
        return [
            Reason(None, self._biases.mean, "global mean"),
            Reason(None, user_biases(self._biases, queries.history, self.user_damping).item(), "user bias"),
            Reason(None, self._biases.columns.item(item), "item bias"),
        ]


@dataclass(eq=False)
class _BaselineScores(PredictedScores):
    """All users rank items by the same biases, so a list needs the scores of only the first few."""

    by_bias: Ranking

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        return self._top(n, _MARGIN * n, skip, both(allowed, self.model._is_listable))

    def _top(self, n: int, reach: int, skip: Matrix, allowed: Array) -> TopK:
        """Rank each user's first `reach` items, and look further where a tie runs past them."""
        first = matrix_of(self.by_bias.top(reach, skip, allowed), skip.n_columns)
        scored = self.only(first)
        best, values = scored.top(n, skip, None, self.threads), scored.index.postings
        cut = np.flatnonzero(values.sizes == reach)
        last, nth = values.values[values.indptr[cut + 1] - 1], best.scores[best.indptr[cut + 1] - 1]
        if not len(tied := cut[last >= nth - ROUNDING * np.abs(nth)]):
            return best
        further = replace(self, queries=self.queries.take(tied))._top(n, 4 * reach, skip.take(tied), allowed)
        return with_rows(best, tied, further)
