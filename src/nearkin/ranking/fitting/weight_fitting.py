"""Fitting the few weights of a score, so that held-out items come first among a user's candidates.

The score of a candidate is a weighted sum of its terms, times exp(a weighted sum of its item's traits).
The weights minimize a softmax loss over each user's candidates.

Long sums go through `einsum` and not BLAS, whose last bits depend on its number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix

FEWEST_RATINGS = 1000
"""On less data a fit would follow chance, so models keep the weights that they start from."""

_FEWEST_HITS = 50  # the same, for held-out items among the candidates
_MOST_DRIFT = 0.1

# These were chosen on validation splits of the sets in docs/accuracy.md.
_LINEAR_BELOW = 0.3  # times a user's typical score; the softmax sees higher scores on a log scale
_FIRST_SHARPNESS = 2.0
_PULL_TO_START = 5.0
_MOST_STEPS, _FLAT_ENOUGH = 60, 5e-4
_LARGEST_LOG = 12  # keeps a wild step of the search within float32
_SAMPLE = 20_000  # candidates enough to see how the terms vary together


class Weights(NamedTuple):
    """A weight for each term of a score, and for each trait of an item."""

    terms: Array
    traits: Array

    def factors(self, traits: Array) -> Array:
        """Return what the sum of terms is multiplied by, for each column of `traits`."""
        return np.asarray(np.exp(_weighted_sum(self.traits, traits)))


class LearnedWeights(NamedTuple):
    """Weights, and the number of ratings that the data had when they were fitted."""

    weights: Weights
    n_ratings: int

    def still_suits(self, n_ratings: int) -> bool:
        """Whether the data is so near its size of then that an update can keep the weights."""
        return self.n_ratings >= FEWEST_RATINGS and abs(n_ratings / self.n_ratings - 1) <= _MOST_DRIFT

    def state(self) -> dict[str, Any]:
        """Return the plain values that a model file keeps."""
        return {**self.weights._asdict(), "n_ratings": self.n_ratings}

    @classmethod
    def restored(cls, state: Any, like: Weights) -> "LearnedWeights":
        """Take back what `state` gave, if it has the shape of `like`."""
        weights = Weights(*(np.array(state[name], np.float64) for name in Weights._fields))
        for ours, expected in zip(weights, like, strict=True):
            if ours.shape != expected.shape or not np.isfinite(ours).all():
                raise InputError("its learned weights do not fit its settings")
        return cls(weights, int(state["n_ratings"]))


class Examples(NamedTuple):
    """Some users' candidates. `terms` and `traits` have a column for each entry of `hits`."""

    hits: Matrix
    """Users by candidates: 0, or how much it counts that this held-out item comes first."""
    terms: Array
    traits: Array

    @classmethod
    def stacked(cls, parts: "list[Examples]") -> "Examples":
        """Join the examples of several groups of users."""
        hits, terms, traits = zip(*parts, strict=True)
        return cls(ragged.stacked(list(hits)), np.hstack(terms), np.hstack(traits))


def fit_weights(examples: Examples, start: Weights, *, positive: bool = False) -> Weights:
    """Return the weights that best rank the hits, searching from `start`.

    With `positive`, every term's weight stays above 0. Only the ratios of those weights have a meaning.
    """
    if np.count_nonzero(examples.hits.values) < _FEWEST_HITS:
        return start
    from scipy.optimize import minimize

    examples, n_terms = _standardized(examples, start), len(start.terms)
    origin = np.concatenate([start.terms, np.zeros(len(start.traits)), [_FIRST_SHARPNESS]])
    # The search moves along axes on which the scores change alike, so it needs few steps.
    axes = np.eye(len(origin))
    axes[n_terms:-1, n_terms:-1] = _even_axes(examples.traits)
    if not positive:
        axes[:n_terms, :n_terms] = _even_axes(examples.terms) / _LINEAR_BELOW
    is_by_factor = np.array([positive] * n_terms + [False] * len(start.traits) + [True])
    pull = _PULL_TO_START / np.count_nonzero(examples.hits.values)

    def point_after(moves: Array) -> Array:
        scaled = origin * np.exp(np.minimum(moves, _LARGEST_LOG))
        return np.asarray(np.where(is_by_factor, scaled, origin + axes @ moves))

    def objective(moves: Array) -> tuple[float, Array]:
        point = point_after(moves)
        loss, gradient = softmax_loss(examples, point)
        gradient = np.where(is_by_factor, gradient * point, gradient @ axes)
        return loss + pull * float(moves @ moves), gradient + 2 * pull * moves

    # Not L-BFGS-B, which has bounds but wakes all of BLAS's threads at each step.
    options = {"maxiter": _MOST_STEPS, "gtol": _FLAT_ENOUGH}
    best = point_after(minimize(objective, np.zeros(len(origin)), jac=True, method="BFGS", options=options).x)
    return Weights(best[:n_terms], start.traits + best[n_terms:-1])


def softmax_loss(examples: Examples, point: Array) -> tuple[float, Array]:
    """Return the loss and its gradient. `point` is the terms' weights, the traits' and a sharpness."""
    hits, n_terms, sharpness = examples.hits, len(examples.terms), float(point[-1])
    factors = np.exp(np.minimum(_weighted_sum(point[n_terms:-1], examples.traits), _LARGEST_LOG))
    scores = _weighted_sum(point[:n_terms], examples.terms) * factors
    # This is asinh: a logarithm that also takes scores of 0 and below. `np.arcsinh` is far slower.
    roots = np.sqrt(scores * scores + 1)
    logs = np.copysign(np.log(np.abs(scores) + roots), scores)
    logs -= hits.per_entry(reduce_runs(np.maximum, logs, hits.indptr).astype(logs.dtype))
    odds, wanted = np.exp(sharpness * logs), hits.row_sums(hits.values)
    totals = np.maximum(hits.row_sums(odds), 1)  # the best candidate's odds are 1, but a user may have none
    loss = (wanted * np.log(totals)).sum() - sharpness * (hits.values * logs).sum(dtype=np.float64)
    by_logit = odds * hits.per_entry((wanted / totals).astype(odds.dtype)) - hits.values
    by_score = by_logit * sharpness / roots
    gradient = [
        np.einsum("kn,n->k", examples.terms, by_score * factors),
        np.einsum("kn,n->k", examples.traits, by_score * scores),
        [(by_logit * logs).sum()],
    ]
    return float(loss), np.concatenate(gradient, dtype=np.float64)


def _standardized(examples: Examples, start: Weights) -> Examples:
    """Put every user's scores under `start` on one scale, center the traits, and make the hits sum to 1."""
    hits, traits = examples.hits, examples.traits
    factors = start.factors(traits)
    scores = _weighted_sum(start.terms, examples.terms) * factors
    typical = np.sqrt(hits.row_sums(np.square(scores, dtype=np.float64)) / np.maximum(hits.sizes, 1))
    scales = factors / hits.per_entry(_LINEAR_BELOW * np.where(typical > 0, typical, 1))
    return Examples(
        hits.with_values((hits.values / hits.values.sum()).astype(np.float32)),
        np.multiply(examples.terms, scales, dtype=np.float32),
        (traits - traits.mean(axis=1, keepdims=True)).astype(np.float32),
    )


def _even_axes(rows: Array) -> Array:
    """Return mixes of `rows`, as columns, that are orthogonal and have a mean square of 1."""
    sample = rows[:, :: rows.shape[1] // _SAMPLE + 1].astype(np.float64)
    moments = np.einsum("in,jn->ij", sample, sample) / sample.shape[1]
    sizes, axes = np.linalg.eigh(moments)
    # A mix that is nearly 0 for every candidate says nothing, and must not be blown up.
    return np.asarray(axes / np.sqrt(sizes + (1e-5 * sizes.max(initial=0) or 1)))


def _weighted_sum(weights: Array, rows: Array) -> Array:
    return np.asarray(np.einsum("k,kn->n", weights.astype(rows.dtype), rows))
