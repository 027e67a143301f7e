"""`Trending`: what is popular lately."""

from dataclasses import dataclass

from nearkin.core.resources import Resources
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.shared import SharedScores
from nearkin.ranking.weighting.popularity import most_liked_lately
from nearkin.recommenders.recommender import Recommender


@dataclass(eq=False, kw_only=True)
class Trending(Recommender):
    """Recommend what many users took up lately: the list for strangers, and a baseline to beat.

    An item's score is the number of users who liked it, where a like counts half once a fiftieth of all
    likes have come after it. There is nothing to set. On data without times it equals `Popular`.

    Examples
    --------
    >>> old = [(f"u{n}", "fan", 1, "2024-07-01") for n in range(9)]
    >>> new = [(f"v{n}", "scarf", 1, "2024-12-01") for n in range(6)]
    >>> [one.id for one in nk.Trending().fit(old + new).recommend(history=[])]
    ['scarf', 'fan']
    """

    name = "trending"
    score_threshold = 0.0
    scores_every_item = False

    def train(self, resources: Resources) -> None:
        self.fill_in = most_liked_lately(self.ratings, self.feedback)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> SharedScores:
        return SharedScores(self.fill_in, queries.n_users)
