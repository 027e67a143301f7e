"""`GraphFilter`: scores that spread over the graph of users and items, with weights fitted to the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_count, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.memory import check_room
from nearkin.core.resources import Resources
from nearkin.core.threads import map_in_threads, thread_count
from nearkin.engine.kernels.propagation import LANES
from nearkin.ranking.fitting.graph_terms import (
    FilterGraph,
    Histories,
    filter_graph,
    first_weights,
    leaning_popular,
)
from nearkin.ranking.fitting.holdout import MOST_DRAWS, MOST_USERS, HeldOut, Method, draws, method_for
from nearkin.ranking.fitting.weight_fitting import (
    FEWEST_RATINGS,
    Examples,
    LearnedWeights,
    Weights,
    fit_weights,
)
from nearkin.ranking.queries.batch import QueryBatch, fitted_users
from nearkin.ranking.scores.dense import DenseScores
from nearkin.ranking.scores.votes import Reason
from nearkin.ranking.weighting.recency import recency_weights
from nearkin.ranking.weighting.trend import TREND
from nearkin.recommenders import defaults
from nearkin.recommenders.time_aware import Powers, TimeAware

_MOST_HOPS = 12  # beyond this, float32 cannot tell the terms apart
_HELD_SHARE = 0.1
_CANDIDATES = 100
_PILOT_USERS = 1000
_LARGE_AUDIENCE = 1000  # one walk back from the item then replaces one for each user, but rounds differently
_BYTES_PER_RATING = 64  # the graph both ways, and a copy of the data without the held-out events
_FITTING = "Fitting the filter's weights"


@dataclass(eq=False, kw_only=True)
class _FilterScores(DenseScores):
    """Dense scores, with a shortcut for many users' scores for one item, as in `audience`."""

    parts_of: Callable[[QueryBatch, int], Array]

    def at(self, wanted: Matrix) -> Array:
        if wanted.n_entries < _LARGE_AUDIENCE or np.ptp(wanted.indices):
            return super().at(wanted)
        parts = self.parts_of(self.queries, wanted.indices.item(0))
        return wanted.per_entry(self.queries.history.row_sums(parts))


@dataclass(eq=False, kw_only=True)
class GraphFilter(TimeAware):
    """Recommend by spreading a history over the graph of users and items, with nothing to tune.

    One hop goes from items to their users, and on to those users' items. A score is a weighted sum over
    several hops, times a factor for the item. `fit` holds out some of its own data and learns these few
    dozen weights from it. Memory grows in proportion to the data, and one list passes over the ratings twice
    for each hop.

    An update rebuilds the graph. It keeps the weights until the number of ratings has moved by a tenth.

    Parameters
    ----------
    hops : int, default 6
        How far a history spreads, from 1 to 12.
    user_power : float, default 1
        A hop divides by (a user's number of items + 10) to this power.
    item_power : float, default 1
        A hop divides by (an item's number of users + `damping`) to this power.
    damping : float, default 10
        Keeps items with very few users from weighing too much.
    recency : float or "auto", default "auto"
        Where events have an order, weigh a history's items by (steps back) ** -recency. "auto" learns how
        much that should count, and 0 turns it off.
    trend : float or "auto", default "auto"
        Where events have times, multiply a score by the item's trend to this power. "auto" learns the power,
        and 0 turns it off.
    threads : int, optional
        By default, one for each core. The results are the same on any number.

    Examples
    --------
    >>> model = nk.GraphFilter().fit(nk.datasets.critics())
    >>> model.recommend("Toby", n=1)[0].id
    'The Night Listener'
    """

    name = "graph-filter"
    score_threshold = 0.0

    hops: int = 6
    user_power: float = 1.0
    item_power: float = 1.0
    damping: float = 10.0
    threads: int | None = None

    def __post_init__(self) -> None:
        self.hops = check_count("hops", self.hops)
        check_number("hops", self.hops, 1, _MOST_HOPS)
        check_number("user_power", self.user_power, 0, 2)
        check_number("item_power", self.item_power, 0, 2)
        check_number("damping", self.damping, 0, 1e6)
        self._check_time_settings()
        thread_count(self.threads)

    def train(self, resources: Resources) -> None:
        self._check_room(resources)
        weights = self._first_weights()
        if self.ratings.n_ratings >= FEWEST_RATINGS:
            weights = self._fitted_weights(weights, resources)
        self._adopt(LearnedWeights(weights, self.ratings.n_ratings))

    def retrain(self, old: Self, resources: Resources) -> None:
        was, now = ((one.feedback.kind, one._held_out_method, one._learns_recency) for one in (old, self))
        if was == now and old._learned.still_suits(self.ratings.n_ratings):
            self._adopt(old._learned)
        else:
            self.train(resources)

    def state(self) -> dict[str, Any]:
        return self._learned.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self._adopt(LearnedWeights.restored(state, self._first_weights()))

    def cells_per_user(self, n: int) -> int:
        return n  # only one panel of users has all its scores at a time

    def score_batch(self, queries: QueryBatch, resources: Resources) -> DenseScores:
        return _FilterScores(queries, self._score_block, LANES, resources.threads, parts_of=self._parts)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        if not query.history.n_entries:
            return []
        amounts = self._parts(query, item)
        # The walk back rounds differently from the score. The largest part takes up the difference.
        amounts[np.abs(amounts).argmax()] += self._score_block(query)[0, item] - amounts.sum()
        ids = self.ratings.item_ids.at(query.history.indices)
        return [Reason(id, amount, "item") for id, amount in zip(ids, amounts.tolist(), strict=True)]

    # Scoring.

    def _adopt(self, learned: LearnedWeights) -> None:
        """Take on some weights, and work out each item's factor under them."""
        factors = learned.weights.factors(self._graph.traits)
        if self._trend_factors is not None:
            factors *= self._trend_factors
        self._learned, self._factors = learned, factors.astype(np.float32)

    @cached_property
    def _graph(self) -> FilterGraph:
        links = defaults.interests(self.ratings, self.feedback).matrix
        trend = self._trend if self.trend == "auto" else None
        trends = trend.factors(1) if trend is not None and trend.is_real else np.ones(links.n_columns)
        return filter_graph(
            links, trends, user_power=self.user_power, item_power=self.item_power, damping=self.damping
        )

    @property
    def _automatic_powers(self) -> Powers:
        return Powers(0.0, 0.0)  # "auto" is learned with the other weights

    @cached_property
    def _learns_recency(self) -> bool:
        return self.recency == "auto" and self.ratings.has_order

    @property
    def _held_out_method(self) -> Method:
        return method_for(self.ratings, self.trend == "auto", self.recency == "auto")

    def _histories(self, queries: QueryBatch) -> Histories:
        history = queries.history
        strengths = history.with_values(self.feedback.strengths(history.values))
        if self._learns_recency:
            moments = np.zeros(history.n_entries) if queries.moments is None else queries.moments
            return Histories(strengths, recency_weights(history, moments))
        return Histories(
            self._by_recency(strengths, queries.moments) if self._recency_power else strengths, None
        )

    def _score_block(self, queries: QueryBatch) -> Array:
        return self._graph.scores(self._histories(queries), self._learned.weights.terms, self._factors)

    def _parts(self, queries: QueryBatch, item: int) -> Array:
        """Return what each entry of the histories adds to its user's score for `item`."""
        amounts = self._graph.contributions(self._histories(queries), self._learned.weights.terms, item)
        return np.asarray(amounts * self._factors[item])

    # Fitting.

    def _first_weights(self) -> Weights:
        return first_weights(self.hops, self._learns_recency, TREND)

    def _fitted_weights(self, start: Weights, resources: Resources) -> Weights:
        """Fit twice: a pilot on few users picks the kind of candidates that the final weights must rank."""
        if not (drawn := draws(self.ratings, self.feedback, self._held_out_method, _HELD_SHARE)):
            return start
        few = drawn[0]._replace(users=drawn[0].users[:_PILOT_USERS])
        pilot = fit_weights(Examples.stacked(self._examples(few, start, resources)), start)
        examples = Examples.stacked([one for held in drawn for one in self._examples(held, pilot, resources)])
        fitted = fit_weights(examples, start)
        return leaning_popular(fitted) if self._held_out_method == "random" else fitted

    def _examples(self, held: HeldOut, weights: Weights, resources: Resources) -> list[Examples]:
        """Describe the best candidates under `weights` of a model that has not seen the held-out events."""
        trial = self.holding(self.data._replace(ratings=held.train))
        trial.feedback, trial._learns_recency = self.feedback, self._learns_recency
        trial._adopt(LearnedWeights(weights, held.train.n_ratings))

        def examples_of(start: int) -> Examples:
            queries = fitted_users(held.train, held.users[start : start + LANES])
            best = DenseScores(queries, trial._score_block, LANES).top(_CANDIDATES, queries.skipped)
            return trial._graph.examples(trial._histories(queries), held.hits(queries.users, best), self.hops)

        return map_in_threads(examples_of, range(0, len(held.users), LANES), resources.threads, _FITTING)

    def _check_room(self, resources: Resources) -> None:
        ratings, n_terms = self.ratings, len(self._first_weights().terms)
        examples = min(MOST_DRAWS * ratings.n_users, MOST_USERS) * min(_CANDIDATES, ratings.n_items) * n_terms
        panels = thread_count(resources.threads) * LANES * (ratings.n_users + 3 * ratings.n_items)
        n_bytes = 4 * (3 * examples + panels) + _BYTES_PER_RATING * ratings.n_ratings
        check_room(n_bytes, "Fitting GraphFilter", "Use fewer threads, or ItemKNN.", budget=resources.memory)
