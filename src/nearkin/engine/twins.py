"""Rows of one entry that are equal as queries, and so can share one search.

In very sparse data most rows are such twins: all the items that only one user rated, and rated alike.
"""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.engine.parts import PreparedRows

_FEWEST_ROWS = 1000  # fewer are searched faster than they are grouped
_MIX = np.uint64(0x9E3779B97F4A7C15)  # odd, with no pattern: a product's high bits depend on all bits


class Twins(NamedTuple):
    """Row `members[i]` belongs to group `groups[i]`, for which row `leaders[groups[i]]` can stand."""

    members: Array
    groups: Array
    leaders: Array


def twins_in(rows: PreparedRows) -> Twins | None:
    """The groups of two or more equal rows; None if they are too few to save time."""
    matrix = rows.matrix
    if matrix.n_rows < _FEWEST_ROWS or len(singles := np.flatnonzero(matrix.sizes == 1)) < _FEWEST_ROWS:
        return None
    entries = matrix.indptr[singles]
    columns = matrix.indices[entries].astype(np.uint64)
    values, stats = matrix.values[entries].astype(np.float64), rows.row_stats.stats[singles]
    traits = columns, values.view(np.uint64), stats.view(np.uint64)
    # The hash only brings equal rows together. A collision splits a group, and never joins two.
    hashes = ((traits[1] >> np.uint64(7)) + traits[2]) * _MIX >> np.uint64(32)
    order = np.argsort(columns << np.uint64(32) | hashes)
    follows = np.logical_and.reduce([trait[order[1:]] == trait[order[:-1]] for trait in traits])
    follows, leads = np.append(False, follows), np.append(follows, False)
    if follows.sum() < _FEWEST_ROWS:
        return None
    is_first, is_member, singles = leads & ~follows, leads | follows, singles[order]
    return Twins(singles[is_member], np.cumsum(is_first)[is_member] - 1, singles[is_first])
