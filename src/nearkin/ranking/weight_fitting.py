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
_MOST_STEPS, _TOLERANCE = 60, 2e-6
_SAMPLE = 50_000  # candidates enough to see how the terms vary together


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


def fit_weights(examples: Examples, start: Weights, *, nonnegative: bool = False) -> Weights:
    """Return the weights that best rank the hits, searching from `start`.

    With `nonnegative`, no term gets a weight below 0. Only the ratios of the terms' weights have a meaning.
    """
    if np.count_nonzero(examples.hits.values) < _FEWEST_HITS:
        return start
    from scipy.optimize import minimize

    examples, n_terms = _standardized(examples, start), len(start.terms)
    # The search moves along axes on which the scores change alike, so it needs few steps.
    axes = np.eye(n_terms + len(start.traits) + 1)
    axes[:n_terms, :n_terms] = _even_axes(examples.terms, rotate=not nonnegative) / _LINEAR_BELOW
    axes[n_terms:-1, n_terms:-1] = _even_axes(examples.traits, rotate=True)
    origin = np.concatenate([start.terms, np.zeros(len(start.traits)), [_FIRST_SHARPNESS]])
    pull = _PULL_TO_START / np.count_nonzero(examples.hits.values)

    def objective(moves: Array) -> tuple[float, Array]:
        loss, gradient = softmax_loss(examples, origin + axes @ moves)
        return loss + pull * float(moves @ moves), gradient @ axes + 2 * pull * moves

    lowest = np.full(len(origin), -np.inf)
    if nonnegative:
        lowest[:n_terms] = -start.terms / axes.diagonal()[:n_terms]
    lowest[-1] = -_FIRST_SHARPNESS  # a sharpness below 0 would reward the reverse order
    found = minimize(
        objective,
        np.zeros(len(origin)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(bound, np.inf) for bound in lowest],
        options={"maxiter": _MOST_STEPS, "ftol": _TOLERANCE},
    )
    best = origin + axes @ found.x
    terms = np.maximum(best[:n_terms], 0) if nonnegative else best[:n_terms]
    return Weights(terms, start.traits + best[n_terms:-1]) if terms.any() else start


def softmax_loss(examples: Examples, point: Array) -> tuple[float, Array]:
    """Return the loss and its gradient. `point` is the terms' weights, the traits' and a sharpness."""
    hits, n_terms, sharpness = examples.hits, len(examples.terms), float(point[-1])
    factors = np.exp(np.minimum(_weighted_sum(point[n_terms:-1], examples.traits), 20))
    scores = _weighted_sum(point[:n_terms], examples.terms) * factors
    # asinh is a logarithm that also takes scores of 0 and below.
    logs = np.arcsinh(scores)
    logits = sharpness * (logs - hits.per_entry(reduce_runs(np.maximum, logs, hits.indptr)))
    odds = np.exp(logits)
    totals, wanted = hits.per_entry(hits.row_sums(odds)), hits.per_entry(hits.row_sums(hits.values))
    loss = (hits.values * (np.log(totals) - logits)).sum()
    by_logit = (wanted * odds / totals - hits.values).astype(scores.dtype)
    by_score = by_logit * sharpness / np.hypot(scores, 1)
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
        hits.with_values(hits.values / hits.values.sum()),
        np.multiply(examples.terms, scales, dtype=np.float32),
        (traits - traits.mean(axis=1, keepdims=True)).astype(np.float32),
    )


def _even_axes(rows: Array, rotate: bool) -> Array:
    """Return mixes of `rows`, as columns, that have a mean square of 1 and, if `rotate`, are orthogonal."""
    sample = rows[:, :: rows.shape[1] // _SAMPLE + 1].astype(np.float64)
    moments = np.einsum("in,jn->ij", sample, sample) / sample.shape[1]
    sizes, axes = np.linalg.eigh(moments) if rotate else (moments.diagonal(), np.eye(len(rows)))
    # A mix that is nearly 0 for every candidate says nothing, and must not be blown up.
    return np.asarray(axes / np.sqrt(sizes + (1e-5 * sizes.max(initial=0) or 1)))


def _weighted_sum(weights: Array, rows: Array) -> Array:
    return np.asarray(np.einsum("k,kn->n", weights.astype(rows.dtype), rows))
