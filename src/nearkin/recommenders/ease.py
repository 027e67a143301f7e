"""EASE (Steck 2019): item-to-item weights from one regularized least-squares fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_number
from nearkin.core.memory import check_room
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.ranking.dense import DenseScores
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason
from nearkin.recommenders.recommender import Recommender

_BLOCK = 1024
_MOST_ITEMS_IN_FLOAT64 = 4096


@dataclass(eq=False, kw_only=True)
class EASE(Recommender):
    """With P the inverse of XᵀX + l2·I, item i votes -P[i, j] / P[j, j] for item j.

    It holds one items-by-items array, and refuses to start if that will not fit in memory.
    """

    name = "ease"

    l2: float = 250.0

    score_threshold = 0.0

    def __post_init__(self) -> None:
        check_number("l2", self.l2, 1e-6)

    def train(self, resources: Resources) -> None:
        n = self.ratings.n_items
        dtype = np.dtype(np.float64 if n <= _MOST_ITEMS_IN_FLOAT64 else np.float32)
        check_room(
            (n + 6 * _BLOCK) * n * dtype.itemsize,
            f"EASE on {n:,} items",
            "ItemKNN needs far less.",
            budget=resources.memory,
        )
        matrix = self.ratings.matrix
        likes = matrix.to_scipy((self.feedback.strengths(matrix.values) > 0).astype(dtype))
        by_item, weights = likes.T.tocsr(), np.empty((n, n), dtype)
        for start in range(0, n, _BLOCK):
            (by_item[start : start + _BLOCK] @ likes).toarray(out=weights[start : start + _BLOCK])
        weights[np.diag_indices(n)] += self.l2
        negate_inverse(weights)
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        self._weights = weights

    def retrain(self, old: "EASE", resources: Resources) -> None:
        if old.ratings is self.ratings:
            self._weights = old._weights
        else:
            self.train(resources)

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights}

    def restore(self, state: Any) -> None:
        if state["weights"].shape != (self.ratings.n_items,) * 2:
            raise InputError("its weights do not fit its items")
        self._weights = state["weights"]

    def score_batch(self, queries: QueryBatch, resources: Resources) -> DenseScores:
        return DenseScores(queries, self._score_block, threads=resources.threads)

    def _score_block(self, queries: QueryBatch) -> Array:
        strengths = self.feedback.strengths(queries.history.values).astype(self._weights.dtype)
        return np.asarray(queries.history.to_scipy(strengths) @ self._weights)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        seen, values = query.history.row(0)
        amounts = self.feedback.strengths(values) * self._weights[seen, item]
        return [
            Reason(*pair, "item")
            for pair in zip(self.ratings.item_ids.at(seen), amounts.tolist(), strict=True)
        ]


def negate_inverse(matrix: Array) -> None:
    """Turn a symmetric positive definite matrix into minus its inverse, in place, by block sweeps.

    It takes the same n³ operations as LAPACK's Cholesky route, but in steps that let progress and
    Ctrl-C through. Only the lower triangle is kept up to date until the end.
    """
    n = len(matrix)
    spans = [slice(start, min(start + _BLOCK, n)) for start in range(0, n, _BLOCK)]
    product = np.empty(min(n, _BLOCK) * n, matrix.dtype)
    for done, pivot in enumerate(spans):
        column = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
        inverse = np.linalg.inv(column[pivot].astype(np.float64))
        inverse = ((inverse + inverse.T) / 2).astype(matrix.dtype)
        swept = column @ inverse
        for rows in spans:
            part = matrix[rows, : rows.stop]
            if rows != pivot:
                part -= np.matmul(
                    swept[rows], column[: rows.stop].T, out=product[: part.size].reshape(part.shape)
                )
        matrix[pivot, : pivot.start], matrix[pivot.start :, pivot] = (
            swept[: pivot.start].T,
            swept[pivot.start :],
        )
        matrix[pivot, pivot] = -inverse
        report("Solving for EASE's weights", (done + 1) / len(spans))
    for rows in spans:
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
