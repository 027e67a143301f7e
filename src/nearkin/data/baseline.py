"""The baseline of a rating: the overall mean, plus a user's bias, plus an item's."""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix

USER_DAMPING = 15.0
ITEM_DAMPING = 10.0
ROUNDS = 10


class Biases(NamedTuple):
    mean: float
    rows: Array
    columns: Array

    def per_entry(self, matrix: Matrix) -> Array:
        """The baseline of each entry of the matrix that the biases were fitted to."""
        baselines: Array = self.mean + matrix.per_entry(self.rows) + self.columns[matrix.indices]
        return baselines


def fit_biases(
    matrix: Matrix,
    rows_are_items: bool = False,
    user_damping: float = USER_DAMPING,
    item_damping: float = ITEM_DAMPING,
    rounds: int = ROUNDS,
) -> Biases:
    """Alternate, items first: a bias is Σ(rating - mean - the other bias) / (damping + count)."""
    values = matrix.values.astype(np.float64, copy=False)
    mean = float(values.mean()) if len(values) else 0.0
    centered = values - mean
    pattern = matrix.to_scipy(np.ones(len(values)))
    by_row = (matrix.row_sums(centered), matrix.sizes, pattern)
    by_column = (matrix.column_sums(centered), matrix.column_sizes, pattern.T)
    user, item = (by_column, by_row) if rows_are_items else (by_row, by_column)

    def biases(side: tuple[Array, Array, Array], others: Array, damping: float) -> Array:
        sums, sizes, entries = side
        fitted: Array = (sums - entries @ others) / np.maximum(damping + sizes, 1.0)
        return fitted

    users, items = np.zeros(len(user[0])), np.zeros(len(item[0]))
    for _ in range(rounds):
        items = biases(item, users, item_damping)
        users = biases(user, items, user_damping)
    return Biases(mean, items, users) if rows_are_items else Biases(mean, users, items)
