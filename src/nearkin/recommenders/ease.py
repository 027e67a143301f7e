"""`EASE` (Steck 2019), with the degree weights of Park et al. (2025): item weights from one linear fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.memory import check_room
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.dense import DenseScores
from nearkin.ranking.scores.votes import Reason
from nearkin.recommenders import defaults
from nearkin.recommenders.recommender import Recommender

_BLOCK = 512
_MOST_ITEMS_IN_FLOAT64 = 4096


class _Settings(NamedTuple):
    l2: float
    user_power: float = 0.0
    item_power: float = 0.0
    dropout: float = 0.0


_USUAL = _Settings(100.0, 0.3, 0.15, 0.5)  # chosen on validation splits of the sets in docs/accuracy.md


@dataclass(eq=False, kw_only=True)
class EASE(Recommender):
    """Recommend by item-to-item weights that best rebuild each user's items from their other items.

    X is the 0/1 matrix of users by items, u holds the users' degrees divided by their mean, and d the items'
    degrees. With P the inverse of Xᵀ diag(u ** -user_power) X + diag(l2 + d * dropout / (1 - dropout)),
    item i votes -P[i, j] / P[j, j] * ((d[i] + 1) / (d[j] + 1)) ** item_power for item j.

    It holds an array of items by items, and refuses to start if that will not fit in memory. An update fits
    it anew.

    Parameters
    ----------
    l2 : float, optional
        How strongly all weights are pulled to 0; by default 100. If you name it, the three settings below
        default to 0, which is Steck's plain EASE.
    user_power : float, optional
        How much less a user with many items counts; by default 0.3.
    item_power : float, optional
        How much popular items are held back in lists; by default 0.15.
    dropout : float, optional
        From 0 to 0.99: pulls the weights of popular items to 0 harder; by default 0.5.

    Examples
    --------
    >>> nk.EASE().fit(nk.datasets.critics()).recommend("Toby", n=1)[0].id
    'The Night Listener'
    """

    name = "ease"
    score_threshold = 0.0

    l2: float | None = None
    user_power: float | None = None
    item_power: float | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        usual = _USUAL if self.l2 is None else _Settings(self.l2)
        named = {name: value for name in _Settings._fields if (value := getattr(self, name)) is not None}
        l2, user_power, item_power, dropout = usual._replace(**named)
        self._settings = _Settings(
            check_number("l2", l2, 1e-6),
            check_number("user_power", user_power, 0, 2),
            check_number("item_power", item_power, -1, 1),
            check_number("dropout", dropout, 0, 0.99),
        )

    def train(self, resources: Resources) -> None:
        n = self.ratings.n_items
        dtype = np.dtype(np.float64 if n <= _MOST_ITEMS_IN_FLOAT64 else np.float32)
        n_bytes = (n + 6 * min(n, _BLOCK)) * n * dtype.itemsize
        check_room(n_bytes, f"EASE on {n:,} items", "GraphFilter needs far less.", budget=resources.memory)
        links = defaults.interests(self.ratings, self.feedback).matrix
        self._weights = _item_weights(links, self._settings, dtype)

    def retrain(self, old: Self, resources: Resources) -> None:
        if old.ratings is self.ratings:
            self._weights = old._weights
        else:
            self.train(resources)

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights}

    def restore(self, state: Mapping[str, Any]) -> None:
        if state["weights"].shape != (self.ratings.n_items,) * 2:
            raise InputError("its weights do not fit its items")
        self._weights = state["weights"]

    def cells_per_user(self, n: int) -> int:
        return n  # only one block of users has all its scores at a time

    def score_batch(self, queries: QueryBatch, resources: Resources) -> DenseScores:
        return DenseScores(queries, self._score_block, threads=resources.threads)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        items, values = query.history.row(0)
        amounts = (self.feedback.strengths(values) * self._weights[items, item]).tolist()
        ids = self.ratings.item_ids.at(items)
        return [Reason(id, amount, "item") for id, amount in zip(ids, amounts, strict=True)]

    def _score_block(self, queries: QueryBatch) -> Array:
        strengths = self.feedback.strengths(queries.history.values).astype(self._weights.dtype)
        return np.asarray(queries.history.to_scipy(strengths) @ self._weights)


def _item_weights(links: Matrix, settings: _Settings, dtype: np.dtype[Any]) -> Array:
    """Solve for the weights that `EASE` describes. They are made in place, in one array."""
    n, degrees, sizes = links.n_columns, links.column_sizes, links.per_entry(links.sizes)
    mean_size = links.n_entries / max(int(np.count_nonzero(links.sizes)), 1)
    by_user = links.to_scipy(((sizes / mean_size) ** -settings.user_power).astype(dtype))
    by_item, weights = links.to_scipy(np.ones(links.n_entries, dtype)).T.tocsr(), np.empty((n, n), dtype)
    for start in range(0, n, _BLOCK):
        (by_item[start : start + _BLOCK] @ by_user).toarray(out=weights[start : start + _BLOCK])
    weights[np.diag_indices(n)] += settings.l2 + degrees * settings.dropout / (1 - settings.dropout)
    negate_inverse(weights)
    scales = ((degrees + 1.0) ** settings.item_power).astype(dtype)
    weights /= -weights.diagonal() * scales
    weights *= scales[:, None]
    np.fill_diagonal(weights, 0)
    return weights


def negate_inverse(matrix: Array) -> None:
    """Turn a symmetric positive definite matrix into minus its inverse, in place, by block sweeps.

    LAPACK's `potrf` and `potri` take the same n³ operations. But SciPy holds the GIL throughout them, so
    for minutes there would be no progress, no Ctrl-C and no answer from a service. Here LAPACK inverts one
    block at a time, and BLAS does the rest. Only the lower triangle is kept up to date until the end.
    """
    n = len(matrix)
    blocks = [slice(start, min(start + _BLOCK, n)) for start in range(0, n, _BLOCK)]
    scratch = np.empty(min(n, _BLOCK) * n, matrix.dtype)
    for done, pivot in enumerate(blocks):
        column = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
        inverse = np.linalg.inv(column[pivot].astype(np.float64))
        inverse = ((inverse + inverse.T) / 2).astype(matrix.dtype)
        swept = column @ inverse
        for rows in blocks:
            if rows != pivot:
                part = matrix[rows, : rows.stop]
                part -= np.matmul(
                    swept[rows], column[: rows.stop].T, out=scratch[: part.size].reshape(part.shape)
                )
        matrix[pivot, : pivot.start] = swept[: pivot.start].T
        matrix[pivot.start :, pivot] = swept[pivot.start :]
        matrix[pivot, pivot] = -inverse
        report("Solving for EASE's weights", (done + 1) / len(blocks))
    for rows in blocks:
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
