"""`TimeAware`: the `recency` and `trend` settings that several recommenders share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.errors import InputError, Option, check_number
from nearkin.core.matrix import Matrix
from nearkin.ranking.scores.shared import Ranking
from nearkin.ranking.scores.voter_groups import RowArrays, VoterGroup
from nearkin.ranking.weighting.popularity import most_liked
from nearkin.ranking.weighting.recency import recency_weights
from nearkin.ranking.weighting.trend import Trend, trend_of
from nearkin.recommenders.model import Data
from nearkin.recommenders.recommender import Recommender

Auto: TypeAlias = float | Literal["auto"]
"""A number, or "auto" to have it chosen from the data."""

_HIGHEST_POWER = 8
_TRENDING_ITEMS = 100


class Powers(NamedTuple):
    """What "auto" stands for in a model, on data that has an order and a trend."""

    recency: float
    trend: float


def check_auto(name: str, setting: Auto, highest: float) -> None:
    """Refuse a setting that is neither "auto" nor a number from 0 to `highest`."""
    if not isinstance(setting, str):
        check_number(name, setting, 0, highest)
    elif setting != "auto":
        raise InputError(Option(name), f' takes "auto" or a number from 0 to {highest}, not {setting!r:.60}.')


def chosen(setting: Auto, automatic: float) -> float:
    """The number that a setting stands for."""
    return automatic if setting == "auto" else float(setting)


@dataclass(eq=False, kw_only=True)
class TimeAware(Recommender):
    """A recommender that weighs a history by recency, and an item by its trend.

    Both apply when a list is made. Neither is part of what the model stores, so an update stays local.
    """

    recency: Auto = "auto"
    trend: Auto = "auto"

    def _check_time_settings(self) -> None:
        check_auto("recency", self.recency, _HIGHEST_POWER)
        check_auto("trend", self.trend, _HIGHEST_POWER)

    def completed(self, data: Data) -> Data:
        if self.trend not in ("auto", 0) and data.ratings.times is None and data.ratings.n_ratings:
            raise InputError(Option("trend"), " needs times, and these ratings have none. Leave it out.")
        return super().completed(data)

    @cached_property
    def fill_in(self) -> Ranking:
        if self.trend == 0 or self._trend is None or not self.list_rules.fills_by_trend:
            return most_liked(self.ratings, self.feedback)
        return Ranking(self._trend.recent)

    @property
    def _automatic_powers(self) -> Powers:
        raise NotImplementedError

    @cached_property
    def _recency_power(self) -> float:
        return chosen(self.recency, self._automatic_powers.recency if self.ratings.has_order else 0.0)

    @cached_property
    def _trend(self) -> Trend | None:
        return trend_of(self.ratings, self.feedback)

    @cached_property
    def _trend_factors(self) -> Array | None:
        """What each item's score is multiplied by; None where the trend plays no part."""
        power = chosen(self.trend, self._automatic_powers.trend)
        if not power or self._trend is None or (self.trend == "auto" and not self._trend.is_real):
            return None
        return self._trend.factors(power)

    def _by_recency(self, rows: Matrix, moments: Array | None) -> Matrix:
        """Multiply each entry by its recency weight."""
        if not self._recency_power or moments is None:
            return rows
        return rows.with_values(rows.values * recency_weights(rows, moments, self._recency_power))

    def _trending_voter(self, total: float) -> VoterGroup:
        """One voter who shares `total` among the items most liked lately. See `with_trending_voter`."""
        assert self._trend_factors is not None
        items = self.fill_in.order[:_TRENDING_ITEMS]
        items = items[self.fill_in.scores[items] > 0]
        likes = self.fill_in.scores[items]
        votes = total * likes / likes.sum() / self._trend_factors[items]  # these likes hold the trend already
        return VoterGroup(
            "trending", None, Matrix(np.array([0, len(items)]), items, votes, self.ratings.n_items)
        )


def with_trending_voter(evidence: Matrix, history: Matrix) -> Matrix:
    """Add the trending voter, with a weight of 1 / (length of the history): a short one says too little."""
    room = evidence.n_entries + evidence.n_rows
    indptr, voters, weights = (
        np.zeros(evidence.n_rows + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    values = evidence.values.astype(np.float64, copy=False)
    rows = evidence.indptr, evidence.indices, values
    count = _append_voter(rows, history.indptr, evidence.n_columns, (indptr, voters, weights))
    return Matrix(indptr, voters[:count], weights[:count], evidence.n_columns + 1)


@kernel
def _append_voter(old: RowArrays, history_starts: Array, voter: int, new: RowArrays) -> int:
    (old_starts, old_voters, old_weights), (starts, voters, weights), count = old, new, 0
    for user in range(len(starts) - 1):
        for entry in range(old_starts[user], old_starts[user + 1]):
            voters[count], weights[count] = old_voters[entry], old_weights[entry]
            count += 1
        length = history_starts[user + 1] - history_starts[user]
        if length:
            voters[count], weights[count] = voter, 1 / length
            count += 1
        starts[user + 1] = count
    return count
