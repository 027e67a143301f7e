"""From what `finish` returns to a key that ranks, and back.

Ties are the common case in ratings, so rounding noise must not settle them. A score is rounded to
40 mantissa bits, and its key is an int64 that sorts as it does, with the low 12 bits free.
These functions run both as plain Python and inside the compiled engine.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.metrics.metric import Metric
from nearkin.metrics.numerics import bits_of, float_of

FREE_BITS = 12
NO_MATCH = np.int64(-(2**63))
"""Below the key of every score."""

_HALF = 1 << (FREE_BITS - 1)
_KEPT = -(1 << FREE_BITS)


class Rules(NamedTuple):
    """A metric's range and limits, as plain numbers."""

    low: float
    high: float
    shrink: float
    min_overlap: float
    min_key: int


def rules_of(metric: Metric) -> Rules:
    """The rules of a metric."""
    low, high = metric.bounds
    return Rules(
        float(low), float(high), metric.shrink, float(metric.min_overlap), int(key_of(metric.min_score))
    )


def key_of(score: float) -> Any:
    """The key of a score."""
    rounded = (bits_of(abs(score)) + _HALF) & _KEPT
    return -rounded if score < 0 else rounded


def ranking_key(score: float, overlap: float, rules: Rules) -> Any:
    """The key of a score once it is clamped and shrunk; NO_MATCH if it is NaN or rests on too little."""
    counts = (score == score) & (overlap >= rules.min_overlap)
    score = score if score > rules.low else rules.low
    score = score if score < rules.high else rules.high
    if rules.shrink > 0:
        score = score * overlap / (overlap + rules.shrink)
    return key_of(score) if counts else NO_MATCH


def score_of(key: Any) -> float:
    """The score that a key stands for: a short decimal where one has that key, so 0.4 stays 0.4."""
    key = key & _KEPT
    score = -float_of(-key) if key < 0 else float_of(key)
    short = np.rint(score * 1e9) / 1e9
    return short if key_of(short) == key else score  # type: ignore[no-any-return]


def rounded(scores: Array) -> Array:
    """The same rounding, for an array of scores of 0 or more that did not come from the engine."""
    return np.asarray((scores.view(np.int64) + _HALF) & _KEPT).view(np.float64)
