"""The same list for everyone, less what each has seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.errors import check_number
from nearkin.core.matrix import Matrix
from nearkin.data import normalize
from nearkin.engine import Index, TopK
from nearkin.metrics.scores import rounded
from nearkin.ranking import scoring
from nearkin.ranking.popularity import Ranking, ranking_of, top_unseen
from nearkin.ranking.queries import QueryBatch
from nearkin.recommenders.recommender import Recommender


@dataclass(eq=False, kw_only=True)
class Popular(Recommender):
    """An item's score is how many users liked it. With `half_life`, a like counts half after so many days."""

    name = "popular"

    half_life: float | None = None

    _floor = 0.0
    _scores_every_item = False

    def __post_init__(self) -> None:
        if self.half_life is not None:
            check_number("half_life", self.half_life, 1e-9)

    @cached_property
    def _ranking(self) -> Ranking:
        if self.half_life is None:
            return self._popularity
        likes = self.ratings.with_values(self.feedback.liked(self.ratings.matrix.values))
        faded = normalize.time_decay(likes, self.half_life).matrix
        return ranking_of(rounded(faded.column_sums(faded.values)))

    @cached_property
    def _index(self) -> Index:
        return scoring.votes_of(scoring.dense_rows(self._ranking.scores[None]))

    def learn(self) -> None:
        self._ranking  # noqa: B018

    def _votes(self, asked: QueryBatch) -> tuple[Matrix, Index]:
        return scoring.dense_rows(np.ones((asked.n_users, 1))), self._index

    def _best(
        self, asked: QueryBatch, n: int, skip: ragged.Positions, allowed: Array | None, threads: int | None
    ) -> TopK:
        return top_unseen(self._ranking, n, skip, allowed)
