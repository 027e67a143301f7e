"""Metrics of how two rows rise and fall together in their n shared columns."""

import math
from dataclasses import replace

import numpy as np

from nearkin.core.arrays import Array
from nearkin.metrics.catalogue import MINUS_ONE_TO_ONE, finishing, fixed
from nearkin.metrics.metric import Metric, Pair, Params, State
from nearkin.metrics.numerics import snapped
from nearkin.metrics.rows import Prepared, Rows, in_safe_range, scale_free

_FEW = 256  # up to here, ranking by comparing all with all is faster than sorting


def normalized(product: float, x_squares: float, y_squares: float) -> float:
    """Σxy / sqrt(Σx² Σy²); NaN where a row is flat, or so nearly that only noise is left."""
    squares = x_squares * y_squares
    return snapped(product / np.sqrt(squares)) if squares > 1e-290 else math.nan


def add_shifted_moments(state: State, x: float, y: float, params: Params) -> State:
    """Sums taken from the first shared values: exact for stars, and immune to a common offset."""
    x_origin, y_origin, x_sum, y_sum, xx, yy, xy = state
    is_first = x_origin != x_origin
    x_origin = x if is_first else x_origin
    y_origin = y if is_first else y_origin
    x, y = x - x_origin, y - y_origin
    return (x_origin, y_origin, x_sum + x, y_sum + y, xx + x * x, yy + y * y, xy + x * y)


def add_moments(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + x * y, state[1] + x * x, state[2] + y * y)


@finishing(
    (math.nan, math.nan, 0, 0, 0, 0, 0),
    add_shifted_moments,
    prepare=scale_free,
    bounds=MINUS_ONE_TO_ONE,
    from_sums=True,
)
def pearson(state: State, pair: Pair, params: Params) -> float:
    """The correlation over shared columns, with means taken over those columns.

    Stars from raters of differing strictness; add shrink or min_overlap.
    """
    _, _, x_sum, y_sum, xx, yy, xy = state
    n = pair.overlap
    return normalized(n * xy - x_sum * y_sum, n * xx - x_sum * x_sum, n * yy - y_sum * y_sum)


@finishing((0, 0, 0), add_moments, prepare=scale_free, bounds=MINUS_ONE_TO_ONE)
def corated_cosine(state: State, pair: Pair, params: Params) -> float:
    """Σxy / sqrt(Σx² Σy²) over shared columns.

    Matching Surprise's cosine; any one shared column scores 1.
    """
    return normalized(state[0], state[1], state[2])


def less_baselines(rows: Rows, params: Params) -> Prepared:
    return in_safe_range(rows.matrix.with_values(rows.baseline_residuals()))


@finishing((0, 0, 0), add_moments, prepare=less_baselines, needs_table=True, bounds=MINUS_ONE_TO_ONE)
def pearson_baseline(state: State, pair: Pair, params: Params) -> float:
    """corated_cosine of rating - (mean + user bias + item bias), times (n-1) / (n-1+100).

    The most accurate neighbors for predicting stars.
    """
    return normalized(state[0], state[1], state[2]) * (pair.overlap - 1) / (pair.overlap + 99)


def centered_ranks(values: Array) -> Array:
    """Twice each value's rank less twice the mean rank: how many are below it, less how many above."""
    if len(values) > _FEW:
        ordered = np.sort(values)
        below, not_above = np.searchsorted(ordered, values), np.searchsorted(ordered, values, side="right")
        return np.asarray(below + not_above - len(values))
    ranks = np.empty(len(values), np.int64)
    for at in range(len(values)):
        value, rank = values[at], 0
        for other in range(len(values)):
            rank += int(values[other] < value) - int(values[other] > value)
        ranks[at] = rank
    return ranks


def rank_correlation(x: Array, y: Array) -> float:
    if len(x) < 2:
        return math.nan
    x_ranks, y_ranks = centered_ranks(x), centered_ranks(y)
    state: State = (0.0, 0.0, 0.0)
    for at in range(len(x)):
        state = add_moments(state, float(x_ranks[at]), float(y_ranks[at]), ())
    return normalized(state[0], state[1], state[2])


spearman = fixed(
    "spearman",
    """pearson of the ranks among shared columns, with tied ranks averaged.

    Ratings of which only the order can be trusted. The slowest metric.
    """,
    replace(Metric.from_function(rank_correlation, symmetric=True), bounds=MINUS_ONE_TO_ONE),
)
