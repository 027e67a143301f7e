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


def centered_ranks(values: Array, work: Array, to: int) -> None:
    """Put twice each value's rank, less twice the mean rank, in `work[to]`. `work[2:4]` is scratch.

    That is how many values are below it, less how many are above.
    """
    n = len(values)
    if n <= _FEW:
        for at in range(n):
            value, rank = values[at], 0
            for other in range(n):
                rank += int(values[other] < value) - int(values[other] > value)
            work[to, at] = rank
        return
    order, start = sorted_order(values, work[2], work[3]), 0
    for stop in range(1, n + 1):
        if stop == n or values[order[stop]] != values[order[start]]:
            for at in range(start, stop):
                work[to, order[at]] = start + stop - n
            start = stop


def sorted_order(values: Array, order: Array, spare: Array) -> Array:
    """`np.argsort` as a merge sort in two given arrays. NumPy's would take seconds to compile."""
    n, width = len(values), 1
    for at in range(n):
        order[at] = at
    while width < n:
        for start in range(0, n, 2 * width):
            left, right = start, start + width
            middle, stop = right, right + width if right + width < n else n
            for to in range(start, stop):
                from_left = right >= stop or (left < middle and values[order[left]] <= values[order[right]])
                spare[to] = order[left if from_left else right]
                left, right = left + from_left, right + (not from_left)
        order, spare, width = spare, order, 2 * width
    return order


def rank_correlation(x: Array, y: Array) -> float:
    if len(x) < 2:
        return math.nan
    work = np.empty((4, len(x)), np.int64)
    centered_ranks(x, work, 0)
    centered_ranks(y, work, 1)
    state: State = (0.0, 0.0, 0.0)
    for at in range(len(x)):
        state = add_moments(state, float(work[0, at]), float(work[1, at]), ())
    return normalized(state[0], state[1], state[2])


spearman = fixed(
    "spearman",
    """pearson of the ranks among shared columns, with tied ranks averaged.

    Ratings of which only the order can be trusted. The slowest metric.
    """,
    replace(Metric.from_function(rank_correlation, symmetric=True), bounds=MINUS_ONE_TO_ONE),
)
