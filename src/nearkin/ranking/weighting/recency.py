"""Recency: the later an item came in a history, the more it says of what the user wants now.

Age is counted in items, not in days, so one rule serves a visit of minutes and a customer of years.
"""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix

RECENCY = 0.5
"""The default power of `recency_weights`, chosen on validation cuts in time."""

_LONGEST_COUNTED = 256  # up to this length, comparing all pairs is less work than a call to sort


def recency_weights(history: Matrix, moments: Array, power: float = RECENCY) -> Array:
    """Weigh each entry of `history` by (steps back) ** -power. The latest item of a row weighs 1."""
    return np.asarray(steps_back(history, moments) ** -power)


def steps_back(history: Matrix, moments: Array) -> Array:
    """Rank the entries of each row from the latest, which is 1. `moments` has a time or step for each.

    Entries of one moment share the mean of their ranks, so neither their ids nor a file's order decides.
    An unknown moment, NaN, is the oldest.
    """
    moments, steps = np.fmax(moments, -np.inf, dtype=np.float64), np.empty(len(moments))
    if _rank_short_rows(history.indptr, moments, steps):
        for row in np.flatnonzero(history.sizes > _LONGEST_COUNTED).tolist():
            span = slice(history.indptr[row], history.indptr[row + 1])
            steps[span] = ranks_from_latest(moments[span])
    return steps


def ranks_from_latest(moments: Array) -> Array:
    """Rank moments from the latest, which is 1. Equal moments share the mean of their ranks."""
    _, groups, sizes = np.unique(moments, return_inverse=True, return_counts=True)
    return np.asarray((len(moments) - np.cumsum(sizes) + (sizes + 1) / 2)[groups])


@kernel
def _rank_short_rows(indptr: Array, moments: Array, steps: Array) -> int:
    """Fill in `steps` for the short rows, and return how many rows were too long."""
    n_long = 0
    for row in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        if indptr[row + 1] - indptr[row] > _LONGEST_COUNTED:
            n_long += 1
            continue
        for entry in range(start, stop):
            half_steps = np.int64(1)
            for other in range(start, stop):
                half_steps += np.int64(moments[other] > moments[entry])
                half_steps += np.int64(moments[other] >= moments[entry])
            steps[entry] = half_steps / 2
    return n_long
