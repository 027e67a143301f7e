"""Slope One (Lemire and Maclachlan 2005): how much higher people rate one item than another."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_choice
from nearkin.core.matrix import Matrix
from nearkin.core.threads import thread_count
from nearkin.data.totals import centered_rows
from nearkin.metrics.metric import Metric, Pair, Params, State
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.votes import Reason
from nearkin.recommenders.predictors import averaging
from nearkin.recommenders.predictors.rating_predictor import Estimates, RatingPredictor
from nearkin.search.space import ALL, Space


def _add_difference(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + (x - y),)


def _per_rater(state: State, pair: Pair, params: Params) -> float:
    return state[0] / pair.overlap


_MEAN_DIFFERENCE = Metric((0.0,), _add_difference, _per_rater)


@dataclass(eq=False, kw_only=True)
class SlopeOne(RatingPredictor):
    """Predict a rating as the user's mean, plus how much higher others rate the item than the user's items.

    Parameters
    ----------
    weighted : bool, default False
        Average each of the user's ratings plus that difference, weighted by how many rated both items.
    threads : int, optional
        By default, every core.

    Examples
    --------
    >>> nk.SlopeOne().fit(nk.datasets.critics()).predict("Toby", "Just My Luck").neighbors
    3
    """

    name = "slope-one"

    weighted: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        check_choice("weighted", self.weighted, (True, False))
        thread_count(self.threads)

    @property
    def _sources(self) -> tuple[str, ...]:
        return self.name, "user mean", "global mean"

    @cached_property
    def _mean(self) -> float:
        return float(self.ratings.matrix.values.mean(dtype=np.float64))

    def _neighbors(self, items: Array, threads: int | None) -> averaging.Neighbors:
        """Find all items that share a rater with each of `items`, and the mean difference to each."""
        best = Space.of(self.ratings.T, _MEAN_DIFFERENCE).top_k_at(items, None, threads)
        weights = best.overlaps.astype(np.float64) if self.weighted else np.ones(len(best.scores))
        return best._replace(scores=weights), best.scores

    def _centered(self, history: Matrix) -> tuple[Array, Matrix]:
        """Each user's mean, and what each of their ratings adds to it."""
        means, deviations = centered_rows(history)
        return means, history.with_values(deviations * self.weighted)

    def _estimates(self, queries: QueryBatch, who: Array, items: Array, threads: int | None) -> Estimates:
        is_known = (items >= 0) & (queries.history.sizes[who] > 0)
        means, centered = self._centered(queries.history)
        ratings, counts = np.full(len(who), self._mean), np.zeros(len(who), np.int32)
        rises, counts[is_known] = averaging.weighted_means(
            partial(self._neighbors, threads=threads), items[is_known], who[is_known], centered, ALL, threads
        )
        ratings[is_known] = means[who[is_known]] + rises
        return Estimates(ratings, counts, np.where(counts > 0, 0, 2 - is_known))

    def _terms(self, queries: QueryBatch, item: int) -> list[Reason]:
        if not queries.history.n_entries:
            return [Reason(None, self._mean, "global mean")]
        means, centered = self._centered(queries.history)
        voters, shares = averaging.shares(
            self._neighbors(np.array([item]), self.threads), *centered.row(0), ALL
        )
        terms = [
            Reason(*pair, "item")
            for pair in zip(self.ratings.item_ids.at(voters), shares.tolist(), strict=True)
        ]
        return [*terms, Reason(None, means.item(), "user mean")]
