"""Metrics built on Σxy over whole rows, where a missing entry counts as 0."""

import math

import numpy as np

from nearkin.core.errors import InputError, check_number
from nearkin.data.totals import centered_rows
from nearkin.metrics.catalogue import MINUS_ONE_TO_ONE, family, finishing
from nearkin.metrics.metric import STATS, Metric, Pair, Params, State, add_product
from nearkin.metrics.numerics import snapped
from nearkin.metrics.rows import Prepared, Rows, in_safe_range, norms, scale_free


def over_norms(state: State, pair: Pair) -> float:
    return state[0] / (pair.x_stat * pair.y_stat)  # a zero vector gives 0 / 0, which is NaN


def over_stats(state: State, pair: Pair, params: Params) -> float:
    return unless_overflowed(over_norms(state, pair))


def unless_overflowed(score: float) -> float:
    return score if abs(score) < math.inf else math.nan


@finishing((0.0,), add_product, geometry="dot")
def dot(state: State, pair: Pair, params: Params) -> float:
    """Σxy.

    Vectors that are already weighted or of unit length.
    """
    return unless_overflowed(state[0])


@finishing((0.0,), add_product, STATS, prepare=scale_free, bounds=MINUS_ONE_TO_ONE, geometry="cosine")
def cosine(state: State, pair: Pair, params: Params) -> float:
    """Σxy / (‖x‖ ‖y‖) over whole rows.

    The first thing to try: clicks, stars, text and embeddings.
    """
    return over_norms(state, pair)


@finishing((0.0,), add_product, STATS, bounds=(-1 / 3, 1.0))
def tanimoto(state: State, pair: Pair, params: Params) -> float:
    """Σxy / (‖x‖² + ‖y‖² - Σxy) over whole rows.

    jaccard for weighted data: rows of unlike length score low.
    """
    squares = pair.x_stat * pair.x_stat + pair.y_stat * pair.y_stat
    return state[0] / (squares - state[0]) if (squares > 1e-290) & (squares < math.inf) else math.nan


def less_row_means(rows: Rows, params: Params) -> Prepared:
    return in_safe_range(rows.matrix.with_values(centered_rows(rows.matrix)[1]))


def less_column_means(rows: Rows, params: Params) -> Prepared:
    rises = rows.values - rows.of_column(rows.table.column_lows, rows.values)
    return in_safe_range(rows.matrix.with_values(rises - rows.of_column(rows.table.column_rises, 0.0)))


@finishing((0.0,), add_product, STATS, prepare=less_row_means, bounds=MINUS_ONE_TO_ONE, geometry="cosine")
def centered_cosine(state: State, pair: Pair, params: Params) -> float:
    """cosine after taking off each row's mean.

    Users by their stars: like pearson, but a small overlap scores low.
    """
    return snapped(over_norms(state, pair))


@finishing(
    (0.0,),
    add_product,
    STATS,
    prepare=less_column_means,
    needs_table=True,
    bounds=MINUS_ONE_TO_ONE,
    geometry="cosine",
)
def adjusted_cosine(state: State, pair: Pair, params: Params) -> float:
    """cosine after taking off each column's mean.

    Items by their stars, allowing for each user's strictness.
    """
    return snapped(over_norms(state, pair))


def with_norm_powers(rows: Rows, params: Params) -> Prepared:
    (alpha,) = params
    return rows.matrix.values, norms(rows.matrix) ** (2 * alpha if rows.are_queries else 2 - 2 * alpha)


@family
def asymmetric_cosine(alpha: float = 0.5) -> Metric:
    """Σxy / (‖x‖^(2 alpha) ‖y‖^(2 - 2 alpha)) over whole rows.

    Clicks, with a dial: a higher alpha favors popular candidates.
    """
    alpha = check_number("alpha", alpha, 0, 1)
    return Metric(
        (0.0,), add_product, over_stats, (alpha,), with_norm_powers, symmetric=alpha == 0.5, reads=STATS
    )


def over_degrees(rows: Rows, params: Params) -> Prepared:
    a, b, g, damping = params
    # Half of the column's weight goes on each side, so that one sum serves both directions.
    weights = np.maximum(rows.table.column_sizes, 1) ** (-g / 2)
    values = rows.values * rows.of_column(weights, 1.0) if g else rows.matrix.values
    return values, (rows.sizes + damping) ** (a if rows.are_queries else b)


@family
def degree_weighted(a: float = 0.5, b: float = 0.5, g: float = 1.0, damping: float = 0.0) -> Metric:
    """Σ(xy / deg(column)^g) / ((deg(x) + damping)^a (deg(y) + damping)^b), where deg counts entries.

    Recommending from clicks: a user who clicks everything says little.
    """
    powers = (check_number(name, value, 0, 8) for name, value in (("a", a), ("b", b), ("g", g)))
    params = (*powers, check_number("damping", damping, 0, 1e9))
    return Metric(
        (0.0,), add_product, over_stats, params, over_degrees, symmetric=a == b, needs_table=True, reads=STATS
    )


def as_walk(rows: Rows, params: Params) -> Prepared:
    alpha, beta = params
    if rows.matrix.extent[0] < 0:
        raise InputError(f"rp3beta needs values of 0 or more, but the lowest is {rows.matrix.extent[0]:g}.")
    if rows.are_queries:
        return np.ones(rows.matrix.n_entries), rows.sizes**alpha
    sums = rows.of_column(rows.table.column_sums, rows.values)
    return (rows.values / np.where(sums > 0, sums, 1.0)) ** alpha, rows.sizes**beta


@family
def rp3beta(alpha: float = 1.0, beta: float = 0.5) -> Metric:
    """Σ(y / (column's sum * deg(x)))^alpha / deg(y)^beta over shared columns.

    Recommending by a random walk, with popular items held back by beta.
    """
    params = check_number("alpha", alpha, 0, 8), check_number("beta", beta, 0, 8)
    return Metric((0.0,), add_product, over_stats, params, as_walk, needs_table=True, reads=STATS)
