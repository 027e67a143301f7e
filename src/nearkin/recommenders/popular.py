"""The same list for everyone, less what each has seen."""

from dataclasses import dataclass
from functools import cached_property

from nearkin.core.errors import check_number
from nearkin.core.resources import Resources
from nearkin.data import normalize
from nearkin.metrics.scores import rounded
from nearkin.ranking.popularity import most_liked
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.shared import Ranking, SharedScores
from nearkin.recommenders.recommender import Recommender


@dataclass(eq=False, kw_only=True)
class Popular(Recommender):
    """An item's score is how many users liked it. With `half_life`, a like counts half after so many days."""

    name = "popular"

    half_life: float | None = None

    score_threshold = 0.0
    scores_every_item = False

    def __post_init__(self) -> None:
        if self.half_life is not None:
            check_number("half_life", self.half_life, 1e-9)

    @cached_property
    def _ranking(self) -> Ranking:
        if self.half_life is None:
            return most_liked(self.ratings, self.feedback)
        likes = self.ratings.with_values(self.feedback.liked(self.ratings.matrix.values))
        faded = normalize.time_decay(likes, self.half_life).matrix
        return Ranking(rounded(faded.column_sums(faded.values)))

    def train(self, resources: Resources) -> None:
        self._ranking  # noqa: B018

    def score_batch(self, queries: QueryBatch, resources: Resources) -> SharedScores:
        return SharedScores(self._ranking, queries.n_users)
