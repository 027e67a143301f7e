"""Looking up positions and (user, item) pairs, where -1 stands for an unknown id."""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data.events import pair_keys
from nearkin.data.ratings import Ratings


def at_positions(values: Array, positions: Array, otherwise: float) -> Array:
    """`values[positions]`, with `otherwise` where a position is -1."""
    return np.append(values, np.array(otherwise, values.dtype))[positions]


def items_per_user(ratings: Ratings, users: Ids) -> Array:
    """How many items each of some users has; 0 for one whom the ratings do not know."""
    return at_positions(ratings.matrix.sizes, ratings.user_ids.positions(users), 0)


def users_per_item(ratings: Ratings, items: Ids) -> Array:
    """How many users each of some items has; 0 for one that the ratings do not know."""
    return at_positions(ratings.matrix.column_sizes, ratings.item_ids.positions(items), 0)


def entries_at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """The position of each (row, column) among the matrix's entries, or -1 where it has none."""
    found = np.empty(len(rows), np.int64)
    rows, columns = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(columns, np.int32)
    _search_rows(matrix.indptr, matrix.indices, rows, columns, found)
    return found


@kernel
def _search_rows(indptr: Array, indices: Array, rows: Array, columns: Array, found: Array) -> None:
    for at in range(len(rows)):
        found[at] = -1
        if rows[at] < 0 or columns[at] < 0 or indptr[rows[at]] == indptr[rows[at] + 1]:
            continue
        first, count = indptr[rows[at]], indptr[rows[at] + 1] - indptr[rows[at]]
        while count > 1:
            half = count >> 1
            first += half * (indices[first + half] <= columns[at])
            count -= half
        if indices[first] == columns[at]:
            found[at] = first


def entries_in(other: Ratings, ratings: Ratings) -> Array:
    """For each entry of `ratings`, the entry of `other` with the same user and item, or -1."""
    rows = ratings.matrix.per_entry(other.user_ids.positions(ratings.user_ids))
    return entries_at(other.matrix, rows, other.item_ids.positions(ratings.item_ids)[ratings.matrix.indices])


def first_of_each_pair(rows: Array, columns: Array) -> Array:
    """The positions, ascending, at which each distinct (row, column) first occurs."""
    return np.sort(np.unique(pair_keys(rows, columns), return_index=True)[1])


def run_starts(*keys: Array) -> Array:
    """True at the first cell, and wherever any of the keys differs from the cell before."""
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return starts


def start_of_run(starts: Array) -> Array:
    """For each cell, the position of the latest True in `starts`, up to and including that cell."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def place_in_run(keys: Array) -> Array:
    """0, 1, 2, ... along each run of equal keys."""
    return np.arange(len(keys)) - start_of_run(run_starts(keys))
