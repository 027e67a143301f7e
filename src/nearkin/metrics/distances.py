"""Metrics of the gaps d = x - y in the n shared columns."""

import math

import numpy as np

from nearkin.core.errors import check_number
from nearkin.metrics.catalogue import ZERO_TO_ONE, family, finishing
from nearkin.metrics.metric import Metric, Pair, Params, State
from nearkin.metrics.numerics import power, whole_power


def add_square(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + (x - y) * (x - y),)


def add_gap(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + abs(x - y),)


def widest_gap(state: State, x: float, y: float, params: Params) -> State:
    return (max(state[0], abs(x - y)),)


def count_equal(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + 1.0 if x == y else state[0],)


@finishing((0.0,), add_square, bounds=ZERO_TO_ONE, geometry="distance")
def euclidean(state: State, pair: Pair, params: Params) -> float:
    """1 / (1 + sqrt(Σd²)) over shared columns.

    Dense vectors, and tables with few blanks.
    """
    return 1 / (1 + np.sqrt(state[0]))  # type: ignore[no-any-return]


@finishing((0.0,), add_square, bounds=ZERO_TO_ONE, geometry="distance")
def squared_euclidean(state: State, pair: Pair, params: Params) -> float:
    """1 / (1 + Σd²) over shared columns.

    The order of euclidean, with steeper weights.
    """
    return 1 / (1 + state[0])


@finishing((0.0,), add_gap, bounds=ZERO_TO_ONE)
def manhattan(state: State, pair: Pair, params: Params) -> float:
    """1 / (1 + Σ|d|) over shared columns.

    Dense rows in which one large gap should not dominate.
    """
    return 1 / (1 + state[0])


@finishing((0.0,), widest_gap, bounds=ZERO_TO_ONE)
def chebyshev(state: State, pair: Pair, params: Params) -> float:
    """1 / (1 + max|d|) over shared columns.

    Cases where the worst disagreement is all that counts.
    """
    return 1 / (1 + state[0])


@finishing((0.0,), add_square, bounds=ZERO_TO_ONE, geometry="distance")
def msd(state: State, pair: Pair, params: Params) -> float:
    """1 / (1 + Σd²/n) over shared columns.

    Predicting stars: unlike euclidean, a large overlap costs nothing.
    """
    return pair.overlap / (pair.overlap + state[0])


@finishing((0.0,), count_equal, bounds=ZERO_TO_ONE)
def agreement(state: State, pair: Pair, params: Params) -> float:
    """The share of shared columns with equal ratings.

    Votes, survey answers and other codes with no order.
    """
    return state[0] / pair.overlap


def add_whole_power(state: State, x: float, y: float, params: Params) -> State:
    return (state[0] + whole_power(abs(x - y), params[0]),)


def add_scaled_power(state: State, x: float, y: float, params: Params) -> State:
    """Sums in units of the widest gap so far, so that a high p cannot overflow."""
    (total, widest), gap = state, abs(x - y)
    share = power(min(gap, widest) / max(gap, widest, 1e-300), params[0])
    return (total * share + 1.0 if gap > widest else total + share, max(gap, widest))


def whole_root(state: State, pair: Pair, params: Params) -> float:
    return 1 / (1 + power(state[0], 1 / params[0]))  # type: ignore[no-any-return]


def scaled_root(state: State, pair: Pair, params: Params) -> float:
    return 1 / (1 + state[1] * power(state[0], 1 / params[0]))  # type: ignore[no-any-return]


@family
def minkowski(p: float = 3.0) -> Metric:
    """1 / (1 + (Σ|d|^p)^(1/p)) over shared columns.

    A dial from manhattan (p=1) through euclidean (2) to chebyshev (inf).
    """
    p = check_number("p", p, 0.01, math.inf)
    if special := {1.0: manhattan, 2.0: euclidean, math.inf: chebyshev}.get(p):
        return special
    if p.is_integer() and p <= 8:  # so low a power overflows only past a gap of 1e38
        return Metric((0.0,), add_whole_power, whole_root, (p,), symmetric=True, bounds=ZERO_TO_ONE, reads=())
    return Metric(
        (0.0, 0.0), add_scaled_power, scaled_root, (p,), symmetric=True, bounds=ZERO_TO_ONE, reads=()
    )
