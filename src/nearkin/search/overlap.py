"""Choosing a `min_overlap` from the data, for metrics that give a high score on next to no evidence."""

import math

import numpy as np

from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric

# These see only the shared columns, so two rows that agree on two of them score as high as any can.
# Lift likewise favors the rarest pairs.
_BLIND_TO_OVERLAP = frozenset(
    {"euclidean", "squared_euclidean", "manhattan", "chebyshev", "minkowski", "msd", "agreement"}
    | {"pearson", "spearman", "corated_cosine", "lift"}
)
_SMALL_TABLE = 1000
_RANK, _SHARE = 10, 1 / 3
_FEWEST, _MOST = 3, 50  # two points always lie on a line; fifty are evidence enough (Herlocker et al. 1999)
_SAMPLED_ROWS = 9


def is_blind_to_overlap(metric: Metric) -> bool:
    """Whether a pair that shares next to nothing can get the metric's highest score."""
    is_limited = metric.min_overlap > 1 or metric.shrink > 0
    return (metric.name or "").partition(":")[0] in _BLIND_TO_OVERLAP and not is_limited


def least_overlap(
    rows: Ratings, metric: Metric, position: int | None = None, against: Ratings | None = None
) -> int:
    """The `min_overlap` for a caller who gave none: for the row at `position`, or for all rows.

    For one row it is a third of its tenth largest overlap, from 3 to 50, and never more than that overlap.
    For all rows it is that of a typical row, where rows count by their entries. It is the metric's own for
    small or full tables, and for a metric that already holds a thin overlap against a pair.
    """
    known = rows if against is None else against
    if (
        not is_blind_to_overlap(metric)
        or not rows.n_ratings
        or not _SMALL_TABLE <= known.n_ratings < known.n_users * known.n_items
    ):
        return metric.min_overlap
    if position is not None:
        return _for_row(rows, position, against)
    by_size = np.argsort(rows.matrix.sizes, kind="stable")
    middle = np.cumsum(rows.matrix.sizes[by_size]).searchsorted(rows.n_ratings / 2)
    typical = by_size[max(0, middle - _SAMPLED_ROWS // 2) :][:_SAMPLED_ROWS]
    return int(np.median([_for_row(rows, row, against) for row in typical.tolist()]))


def _for_row(rows: Ratings, position: int, against: Ratings | None) -> int:
    columns = rows.matrix.row(position)[0]
    if against is None:
        overlaps = np.bincount(rows.matrix.T.take(columns).indices, minlength=rows.n_users)
        overlaps[position] = 0
    else:
        places = against.item_ids.positions(rows.item_ids)[columns]
        overlaps = np.bincount(against.matrix.T.take(places[places >= 0]).indices)
    largest = np.sort(overlaps[overlaps > 0])[-_RANK:]
    reached = int(largest[0]) if len(largest) else 1
    return min(reached, _MOST, max(_FEWEST, math.ceil(reached * _SHARE)))
