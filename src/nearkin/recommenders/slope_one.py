"""Slope One (Lemire and Maclachlan 2005): how much higher people rate one item than another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.metrics.metric import Metric, Pair, Params, State
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason
from nearkin.recommenders import averaging
from nearkin.recommenders.rating_predictor import Estimates, RatingPredictor
from nearkin.search.matches import ALL
from nearkin.search.space import Space


def _add_difference(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + (x - y),)


def _per_rater(state: State, pair: Pair, params: Params) -> float:
    return state[0] / pair.overlap


_MEAN_DIFFERENCE = Metric((0.0,), _add_difference, _per_rater)


@dataclass(eq=False, kw_only=True)
class SlopeOne(RatingPredictor):
    """The user's mean, plus the mean over their items of how much higher the target is rated.

    With `weighted`, it is the mean of each of their ratings plus that difference, weighted by how many
    users rated both items.
    """

    name = "slope-one"

    weighted: bool = False
    threads: int | None = None

    @property
    def _sources(self) -> tuple[str, ...]:
        return self.name, "user mean", "global mean"

    @cached_property
    def _mean(self) -> float:
        return float(self.ratings.matrix.values.mean(dtype=np.float64))

    def _near(self, items: Array) -> averaging.Near:
        best = Space.of(self.ratings.T, _MEAN_DIFFERENCE).of_rows(items, _MEAN_DIFFERENCE, ALL, self.threads)
        weights = best.overlaps.astype(np.float64) if self.weighted else np.ones(len(best.scores))
        return averaging.Near(best.indptr, best.positions, weights, best.scores)

    def _centered(self, history: Matrix) -> tuple[Array, Matrix]:
        """Each user's mean, and what each of their ratings adds to it."""
        means = history.row_sums(history.values) / np.maximum(history.sizes, 1)
        return means, history.with_values((history.values - history.per_entry(means)) * self.weighted)

    def _estimates(self, asked: QueryBatch, who: Array, items: Array) -> Estimates:
        is_known = (items >= 0) & (asked.history.sizes[who] > 0)
        means, centered = self._centered(asked.history)
        ratings, counts = np.full(len(who), self._mean), np.zeros(len(who), np.int32)
        rises, counts[is_known] = averaging.weighted_means(
            self._near, items[is_known], who[is_known], centered, ALL, self.threads
        )
        ratings[is_known] = means[who[is_known]] + rises
        return Estimates(ratings, counts, np.where(counts > 0, 0, 2 - is_known))

    def _terms(self, asked: QueryBatch, item: int) -> list[Reason]:
        if not asked.history.n_entries:
            return [Reason(None, self._mean, "global mean")]
        means, centered = self._centered(asked.history)
        voters, shares = averaging.shares(self._near(np.array([item])), *centered.row(0), ALL)
        terms = [
            Reason(*pair, "item")
            for pair in zip(self.ratings.item_ids.at(voters), shares.tolist(), strict=True)
        ]
        return [*terms, Reason(None, means.item(), "user mean")]
