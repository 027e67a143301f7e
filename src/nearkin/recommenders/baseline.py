"""The overall mean, plus how generous the user is, plus how well liked the item is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_count, check_number
from nearkin.core.matrix import Matrix
from nearkin.data.baseline import ITEM_DAMPING, ROUNDS, USER_DAMPING, Biases, fit_biases
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason
from nearkin.recommenders.rating_predictor import Estimates, RatingPredictor


def user_biases(biases: Biases, history: Matrix, damping: float = USER_DAMPING) -> Array:
    """The last step of the fit, for any histories."""
    left = history.values.astype(np.float64) - biases.mean - biases.columns[history.indices]
    return np.asarray(history.row_sums(left) / np.maximum(damping + history.sizes, 1.0))


@dataclass(eq=False, kw_only=True)
class Baseline(RatingPredictor):
    """Each bias is damped as if it had so many more ratings at the mean."""

    name = "baseline"

    user_damping: float = USER_DAMPING
    item_damping: float = ITEM_DAMPING
    rounds: int = ROUNDS

    def __post_init__(self) -> None:
        check_number("user_damping", self.user_damping, 0)
        check_number("item_damping", self.item_damping, 0)
        check_count("rounds", self.rounds)

    @cached_property
    def _biases(self) -> Biases:
        return fit_biases(self.ratings.matrix, False, self.user_damping, self.item_damping, self.rounds)

    def learn(self) -> None:
        self._biases  # noqa: B018

    @property
    def _sources(self) -> tuple[str, ...]:
        return self.name, "user mean", "item mean", "global mean"

    def _estimates(self, asked: QueryBatch, who: Array, items: Array) -> Estimates:
        of_user = user_biases(self._biases, asked.history, self.user_damping)[who]
        ratings = self._biases.mean + of_user + np.append(self._biases.columns, 0.0)[items]
        return Estimates(
            ratings, np.zeros(len(who), np.int32), (items < 0) + 2 * (asked.history.sizes[who] == 0)
        )

    def _terms(self, asked: QueryBatch, item: int) -> list[Reason]:
        return [
            Reason(None, self._biases.mean, "global mean"),
            Reason(None, user_biases(self._biases, asked.history, self.user_damping).item(), "user bias"),
            Reason(None, self._biases.columns.item(item), "item bias"),
        ]
