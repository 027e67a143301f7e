"""The terms of a graph filter's score: which signals a history sends, and which traits an item has.

A history sends two or three signals, which weigh its items in different ways. Each goes through every term
of `engine.propagation`. All of that has two sets of weights, for short and for long histories, and a user
gets a mix of the two. So the terms' weights have the shape (2, signals, hops).

The constants here were chosen on validation splits of the sets in docs/accuracy.md.
"""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.engine import propagation
from nearkin.engine.propagation import Walk
from nearkin.ranking.fitting.weight_fitting import Examples, Weights

_USER_DAMPING = 10
_TINY = 1e-30  # float32 can round a trait to 0 under high powers
_DEGREE_POWERS = (0.4, 0.1)  # how much each signal holds back the popular items of a history
_LEAN = 0.1  # gained 1% or more on five splits by order, and lost about 1% on a random one
_FIRST_TERMS = (1.5, -0.5)  # 2W - W²
_FIRST_TRAITS = (0.7, 0.0, 0.0, 0.0, 0.0)


class Histories(NamedTuple):
    """Some users' items with their strengths and, where a signal should use it, each entry's recency."""

    strengths: Matrix
    recency: Array | None


class FilterGraph(NamedTuple):
    """All that a graph filter derives from the ratings, but for its weights."""

    walk: Walk
    traits: Array
    """A row for each trait, and a column for each item. The last row is the trend."""
    typical_size: float
    """The length of history that gets an even mix of the weights for short and for long ones."""

    def scores(self, histories: Histories, weights: Array, factors: Array) -> Array:
        """Score every item for up to `LANES` histories. `factors` holds a multiplier for each item."""
        scores = propagation.filtered(self.walk, histories.strengths, self._coefficients(histories, weights))
        scores *= factors
        return scores

    def contributions(self, histories: Histories, weights: Array, item: int) -> Array:
        """Split each history's sum of terms for `item` into a part for each of its entries."""
        coefficients = self._coefficients(histories, weights)
        return propagation.contributions(self.walk, histories.strengths.indices, coefficients, item)

    def examples(self, histories: Histories, hits: Matrix, hops: int) -> Examples:
        """Work out each term and trait for the candidates in `hits`, which has a row for each history."""
        signals = map(histories.strengths.with_values, self._signals(histories))
        terms = np.vstack([propagation.terms_at(self.walk, signal, hits, hops) for signal in signals])
        shares = np.repeat(self._length_shares(histories), hits.sizes, axis=1).astype(np.float32)
        return Examples(hits, np.vstack([terms * share for share in shares]), self.traits[:, hits.indices])

    def _signals(self, histories: Histories) -> Array:
        """Return each signal's value for each entry. A signal has a length of 1 before the items' scales."""
        strengths = histories.strengths
        degrees = self.walk.by_item.sizes[strengths.indices] + 1.0
        signals = [strengths.values * degrees**-power for power in _DEGREE_POWERS]
        if histories.recency is not None:
            signals.append(signals[0] * histories.recency)
        lengths = np.sqrt([strengths.per_entry(strengths.row_sums(signal**2)) for signal in signals])
        scales = np.sqrt(self.walk.item_scales[strengths.indices])
        return np.asarray(signals / np.where(lengths > 0, lengths, 1) * scales)

    def _length_shares(self, histories: Histories) -> Array:
        """Return each history's share of the weights for short ones, and of those for long ones."""
        sizes = histories.strengths.sizes
        return np.asarray([np.full(len(sizes), self.typical_size), sizes] / (sizes + self.typical_size))

    def _coefficients(self, histories: Histories, weights: Array) -> Array:
        """Mix the signals by the terms' weights, into one for each hop that has any weight."""
        signals = self._signals(histories)
        shares = np.repeat(self._length_shares(histories), histories.strengths.sizes, axis=1)
        weights = weights.reshape(len(shares), len(signals), -1)
        n_hops = np.flatnonzero(weights.any(axis=(0, 1))).max(initial=0) + 1
        coefficients = np.zeros((n_hops, signals.shape[1]))
        # No matrix product, whose rounding would depend on what else is in the batch.
        for length, signal in np.ndindex(weights.shape[:2]):
            coefficients += weights[length, signal, :n_hops, None] * (shares[length] * signals[signal])
        return coefficients


def filter_graph(
    links: Matrix, trends: Array, *, user_power: float, item_power: float, damping: float
) -> FilterGraph:
    """Build the graph of users and the items that they took an interest in. `trends` has a ratio an item."""
    degrees = links.T.sizes
    is_linked, at_least_one = degrees > 0, np.maximum(degrees, 1)
    walk = propagation.walk_of(
        links,
        (links.sizes + float(_USER_DAMPING)) ** -user_power,
        (at_least_one + float(damping)) ** -item_power,
    )
    traits = [
        1 / walk.item_scales,
        degrees + 1.0,
        # Whether the item's users have few items or many.
        links.column_sums(links.per_entry(walk.user_scales)) / at_least_one,
        # How much it receives when every item sends.
        propagation.stepped(walk, np.sqrt(walk.item_scales)),
        propagation.local_density(walk),
    ]
    logs = np.zeros((len(traits), links.n_columns))
    typical_size = 1.0
    if links.n_entries:
        linked = np.log(np.array(traits)[:, is_linked] + _TINY)
        logs[:, is_linked] = linked - linked.mean(axis=1, keepdims=True)
        typical_size = float(np.median(links.sizes[links.sizes > 0]))
    return FilterGraph(walk, np.vstack([logs, np.log(trends)]), typical_size)


def first_weights(hops: int, has_recency: bool, trend: float) -> Weights:
    """Return the weights that a fit starts from, and that data too small for a fit keeps."""
    terms = np.zeros((2, len(_DEGREE_POWERS) + has_recency, hops))
    terms[:, -1 if has_recency else 0, : len(_FIRST_TERMS)] = _FIRST_TERMS[:hops]
    return Weights(terms.ravel(), np.array([*_FIRST_TRAITS, trend]))


def leaning_popular(weights: Weights) -> Weights:
    """Favor popular items a little more than a fit on randomly held-out events does.

    What users take later is more popular than a random part of what they took so far.
    """
    traits = weights.traits.copy()
    traits[0] += _LEAN
    return weights._replace(traits=traits)
