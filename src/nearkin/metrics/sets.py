"""Metrics of the sets A and B of columns that two rows have, which share n."""

import math
from collections.abc import Callable
from typing import Any

from nearkin.core.errors import check_number
from nearkin.metrics.catalogue import ZERO_TO_ONE, family, finishing, fixed
from nearkin.metrics.metric import SIZES, Finish, Metric, Pair, Params, State, keep
from nearkin.metrics.numerics import log_ratio
from nearkin.metrics.rows import Prepared, Rows


def with_sizes(rows: Rows, params: Params) -> Prepared:
    return rows.matrix.values, rows.sizes


def _on_sets(high: float = 1.0, reads: tuple[str, ...] = SIZES, **options: Any) -> Callable[[Finish], Metric]:
    return finishing((), keep, reads, prepare=with_sizes, on_sets=True, bounds=(0.0, high), **options)


@_on_sets(high=math.inf, reads=())
def cooccurrence(state: State, pair: Pair, params: Params) -> float:
    """n, the number of shared columns.

    "Often bought together". It favors the popular.
    """
    return pair.overlap


@_on_sets()
def jaccard(state: State, pair: Pair, params: Params) -> float:
    """n / |A or B|: shared columns over the columns that either has.

    Tags, baskets and clicks.
    """
    return pair.overlap / (pair.x_size + pair.y_size - pair.overlap)


@_on_sets()
def dice(state: State, pair: Pair, params: Params) -> float:
    """2n / (|A| + |B|).

    The order of jaccard, with higher scores.
    """
    return 2 * pair.overlap / (pair.x_size + pair.y_size)


def weighted_differences(state: State, pair: Pair, params: Params) -> float:
    n = pair.overlap
    return n / (n + (params[0] * (pair.x_size - n) + params[1] * (pair.y_size - n)))


@family
def tversky(alpha: float = 1.0, beta: float = 1.0) -> Metric:
    """n / (n + alpha |A - B| + beta |B - A|).

    Containment: alpha=1, beta=0 gives the share of A that B covers.
    """
    params = check_number("alpha", alpha, 0), check_number("beta", beta, 0)
    return Metric(
        (),
        keep,
        weighted_differences,
        params,
        with_sizes,
        alpha == beta,
        ZERO_TO_ONE,
        on_sets=True,
        reads=SIZES,
    )


def share_of_query(state: State, pair: Pair, params: Params) -> float:
    return pair.overlap / pair.x_size


confidence = fixed(
    "confidence",
    """n / |A|: the share of the query's columns that the candidate has too.

    Baskets: of those who bought this, how many bought that. It favors the popular.
    """,
    Metric((), keep, share_of_query, prepare=with_sizes, bounds=ZERO_TO_ONE, on_sets=True, reads=("x_size",)),
)


@_on_sets(high=math.inf, reads=(*SIZES, "columns"), needs_table=True)
def lift(state: State, pair: Pair, params: Params) -> float:
    """n N / (|A| |B|), with N columns in all: how many times more often two rows meet than by chance.

    Baskets: what is bought together. Add min_overlap, or rare items win.
    """
    return pair.overlap * pair.columns / (pair.x_size * pair.y_size)


def not_below_chance(pair: Pair) -> bool:
    """G² rewards rows that avoid each other too, and those are not alike."""
    return pair.overlap * pair.columns >= pair.x_size * pair.y_size


def surprise(count: float, row: float, column: float, total: float) -> float:
    """One cell's term of G²: its count times the log of how far that is from the expected count."""
    return count * log_ratio(max(count * total, 1.0), max(row * column, 1.0))  # type: ignore[no-any-return]


@_on_sets(reads=(*SIZES, "columns"), admits=not_below_chance, needs_table=True)
def log_likelihood(state: State, pair: Pair, params: Params) -> float:
    """1 - 1 / (1 + G²) of the 2x2 table of counts (Dunning 1993). Below chance is never a match.

    Clicks and purchases, where popular items meet by chance.
    """
    n, a, b, total = pair.overlap, pair.x_size, pair.y_size, pair.columns
    agreeing = surprise(n, a, b, total) + surprise(total - a - b + n, total - a, total - b, total)
    differing = surprise(a - n, a, total - b, total) + surprise(b - n, total - a, b, total)
    g2 = 2 * (agreeing + differing)
    return g2 / (1 + g2)
