"""`Popular`: the most liked items of all time."""

from dataclasses import dataclass

from nearkin.core.errors import check_number
from nearkin.core.resources import Resources
from nearkin.data import normalize
from nearkin.metrics.scores import rounded
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.shared import Ranking, SharedScores
from nearkin.ranking.weighting.popularity import most_liked
from nearkin.recommenders.recommender import Recommender


@dataclass(eq=False, kw_only=True)
class Popular(Recommender):
    """Recommend the items that most users liked: one list for everyone, less what each has seen.

    Parameters
    ----------
    half_life : float, optional
        A like counts half after this many days. `Trending` needs no such number.

    Examples
    --------
    >>> nk.Popular().fit({"ann": ["tea", "jam"], "bob": ["tea"], "cy": ["beer"]}).recommend("cy")[0][:2]
    ('tea', 2.0)
    """

    name = "popular"
    score_threshold = 0.0
    scores_every_item = False

    half_life: float | None = None

    def __post_init__(self) -> None:
        if self.half_life is not None:
            check_number("half_life", self.half_life, 1e-9)

    def train(self, resources: Resources) -> None:
        if self.half_life is None:
            self.fill_in = most_liked(self.ratings, self.feedback)
        else:
            likes = self.ratings.with_values(self.feedback.liked(self.ratings.matrix.values))
            faded = normalize.time_decay(likes, self.half_life).matrix
            self.fill_in = Ranking(rounded(faded.column_sums(faded.values)))

    def score_batch(self, queries: QueryBatch, resources: Resources) -> SharedScores:
        return SharedScores(self.fill_in, queries.n_users)
