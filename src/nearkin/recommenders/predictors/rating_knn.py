"""Ratings predicted from the nearest users who rated the item, or the nearest items that the user rated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_choice
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.data.totals import Biases, Table, centered_rows
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.votes import Reason
from nearkin.recommenders.defaults import Weighting
from nearkin.recommenders.neighborhood import Neighborhood, histories_of, similar_users
from nearkin.recommenders.predictors import averaging
from nearkin.recommenders.predictors.baseline import user_biases
from nearkin.recommenders.predictors.rating_predictor import Estimates, RatingPredictor
from nearkin.recommenders.recommender import MetricLike
from nearkin.search.space import ALL, Space


class Levels(NamedTuple):
    """A user's or an item's share of the expected rating, and their unit of deviation from it."""

    offsets: Array
    units: Array


@dataclass(eq=False, kw_only=True)
class RatingKNN(Neighborhood, RatingPredictor):
    """Predict a rating as the similarity-weighted mean of the `k` nearest neighbors that have one.

    Neighbors are chosen anew for each prediction. Only those of positive similarity count, and nobody is
    their own neighbor.

    Parameters
    ----------
    by : {"user", "item"}, default "user"
        Whether the neighbors are users who rated the item, or items that the user rated.
    center : {"mean", "zscore", "baseline", None}, default "mean"
        What is averaged: deviations from each row's mean, those as z-scores, deviations from the
        baseline, or plain ratings.
    metric : str, Metric or function, default "pearson_baseline"
        How rows are compared.
    k : int or None, default 40
        The most neighbors of one prediction. None takes all.
    min_overlap, shrink, min_score : optional
        As in `neighbors`.
    threads : int, optional
        By default, every core.

    Examples
    --------
    >>> model = nk.RatingKNN(metric="pearson").fit(nk.datasets.critics())
    >>> model.predict("Toby", "The Night Listener").neighbors
    5
    """

    name = "rating-knn"

    metric: MetricLike = "pearson_baseline"
    k: int | None = 40
    by: Literal["user", "item"] = "user"
    center: Literal["mean", "zscore", "baseline"] | None = "mean"

    score_threshold = -np.inf
    scores_every_item = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("by", self.by, ("user", "item"))
        check_choice("center", self.center, (None, "mean", "zscore", "baseline"))

    def train(self, resources: Resources) -> None:
        self._item_levels  # noqa: B018

    @property
    def _sources(self) -> tuple[str, ...]:
        fallback = {None: "global mean", "baseline": "baseline"}.get(self.center, f"{self.by} mean")
        return self.name, fallback, "global mean"

    @cached_property
    def _compared(self) -> Weighting:
        return Weighting(
            self.ratings if self.by == "user" else self.ratings.T, self._limited(self._named_metric)
        )

    @cached_property
    def _biases(self) -> Biases:
        return Table(self.ratings.matrix).biases

    @cached_property
    def _overall(self) -> tuple[float, float]:
        values = self.ratings.matrix.values
        return float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64)) or 1.0

    def _own_levels(self, rows: Matrix) -> Levels:
        if self.center is None:
            return _flat(rows.n_rows)
        means, deviations = centered_rows(rows)
        means[rows.sizes == 0] = self._overall[0]
        if self.center == "mean":
            return Levels(means, np.ones(rows.n_rows))
        spreads = np.sqrt(rows.row_sums(deviations**2) / np.maximum(rows.sizes, 1))
        return Levels(means, np.where(spreads > 0, spreads, self._overall[1]))

    def _user_levels(self, history: Matrix) -> Levels:
        if self.center == "baseline":
            return Levels(self._biases.mean + user_biases(self._biases, history), np.ones(history.n_rows))
        return self._own_levels(history) if self.by == "user" else _flat(history.n_rows)

    @cached_property
    def _item_levels(self) -> Levels:
        """Each item's level, and one more at the end, for an unknown item."""
        if self.center == "baseline":
            levels = Levels(self._biases.columns, np.ones(self.ratings.n_items))
        else:
            levels = (
                self._own_levels(self.ratings.matrix.T) if self.by == "item" else _flat(self.ratings.n_items)
            )
        return Levels(np.append(levels.offsets, 0.0), np.append(levels.units, 1.0))

    def _deviations(self, history: Matrix) -> Matrix:
        users, items = self._user_levels(history), self._item_levels
        expected = history.per_entry(users.offsets) + items.offsets[history.indices]
        return history.with_values(
            (history.values - expected) / (history.per_entry(users.units) * items.units[history.indices])
        )

    @cached_property
    def _deviations_by_item(self) -> Matrix:
        return self._deviations(self.ratings.matrix).T

    def _neighbors(self, queries: QueryBatch, rows: Array, threads: int | None) -> averaging.Neighbors:
        """Find all neighbors of some items, or of the users at some places in the batch."""
        if self.by == "item":
            best = Space.of(*self._compared).top_k_at(rows, None, threads)
        else:
            few = queries.take(rows)
            histories = None if few.is_as_fitted else histories_of(few, self.ratings)
            best = similar_users(few, self._compared, histories, ALL, threads)
        return best, np.zeros(len(best.scores))

    def _oriented(self, queries: QueryBatch, who: Array, items: Array) -> tuple[Array, Array, Matrix]:
        """The rows whose neighbors count, the targets, and each target's deviations by row."""
        return (
            (who, items, self._deviations_by_item)
            if self.by == "user"
            else (items, who, self._deviations(queries.history))
        )

    def _estimates(self, queries: QueryBatch, who: Array, items: Array, threads: int | None) -> Estimates:
        is_known = (items >= 0) & (queries.history.sizes[who] > 0)
        means, counts = np.zeros(len(who)), np.zeros(len(who), np.int32)
        means[is_known], counts[is_known] = averaging.weighted_means(
            lambda rows: self._neighbors(queries, rows, threads),
            *self._oriented(queries, who[is_known], items[is_known]),
            self.k or ALL,
            threads,
        )
        users, of_items = self._user_levels(queries.history), self._item_levels
        ratings = (
            users.offsets[who] + of_items.offsets[items] + means * users.units[who] * of_items.units[items]
        )
        sources = np.where(counts > 0, 0, 1)
        if self.center != "baseline":
            has_nothing = counts == 0 if self.center is None else ~is_known
            ratings[has_nothing], sources[has_nothing] = self._overall[0], 2
        return Estimates(ratings, counts, sources)

    def _terms(self, queries: QueryBatch, item: int) -> list[Reason]:
        pair = np.zeros(1, np.int64), np.array([item])
        rows, targets, raters = self._oriented(queries, *pair)
        voters, shares = averaging.shares(
            self._neighbors(queries, rows, self.threads), *raters.row(targets[0]), self.k or ALL
        )
        shares *= self._user_levels(queries.history).units[0] * self._item_levels.units[item]
        ids = self._compared.rows.user_ids.at(voters)
        terms = [Reason(id, share, self.by) for id, share in zip(ids, shares.tolist(), strict=True)]
        if self.center is None and terms:
            return terms
        return [
            *terms,
            Reason(
                None,
                self._estimates(queries, *pair, self.threads).ratings.item() - float(shares.sum()),
                self._sources[1],
            ),
        ]


def _flat(count: int) -> Levels:
    return Levels(np.zeros(count), np.ones(count))
