"""`UserKNN`: what users with similar ratings liked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nearkin.core import ragged
from nearkin.core.ids import Ids
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, TopK
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.voter_groups import VoterGroup, VoterGroups
from nearkin.ranking.scores.votes import Votes, votes_of
from nearkin.ranking.weighting.recency import RECENCY
from nearkin.recommenders import defaults
from nearkin.recommenders.neighborhood import UserNeighborhood, histories_of, similar_users
from nearkin.recommenders.recommender import Normalize
from nearkin.recommenders.time_aware import Powers, TimeAware, with_trending_voter

# Both were chosen on validation cuts in time.
_TREND = 0.8
_TRENDING_PER_NEIGHBOR = 0.5


@dataclass(eq=False, kw_only=True)
class UserKNN(TimeAware, UserNeighborhood):
    """Recommend what similar users liked: user-based collaborative filtering.

    An item's score is the sum, over the `k` most similar users, of similarity times strength. As in
    `ItemKNN`, naming a `metric` or `normalize` turns off all that is chosen from the data.

    Parameters
    ----------
    metric : str, Metric or callable, optional
        How two users compare. By default it is the cosine of the sets of items that they did not dislike.
    k : int or None
        How many similar users vote. None takes all.
    min_overlap : int, optional
        The fewest items that two neighbors share.
    shrink : float, optional
        Multiplies a similarity by n / (n + shrink), where n items are shared.
    min_score : float, optional
        The lowest similarity of a neighbor. It is always above 0.
    threads : int, optional
        How many threads to use; by default all.
    recency : float or "auto"
        An item that is s steps back in a history weighs s ** -recency: in a neighbor's votes and, unless a
        metric is named, in the search for neighbors. "auto" is 0.5 on data with an order.
    trend : float or "auto"
        The power of each item's trend, as in `ItemKNN`. "auto" is 0.8, where the data shows a trend.
    normalize : str, callable or list of them, optional
        What to do to the ratings before they are compared, such as "center".

    Examples
    --------
    >>> likes = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scones"], "cy": ["beer"]}
    >>> nk.UserKNN().fit(likes).explain("ann", "scones")[0].id
    'bob'
    """

    name = "user-knn"
    settings_if_absent: ClassVar[dict[str, Any]] = {"recency": 0, "trend": 0}

    normalize: Normalize = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_time_settings()

    def train(self, resources: Resources) -> None:
        rows, metric = self._weighting(self.ratings)
        self._compared = defaults.Weighting(rows, self._limited(metric))

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        votes = super().score_batch(queries, resources)
        if self._with_trending is None:
            return votes
        return self._with_trending.votes(with_trending_voter(votes.evidence, queries.history))

    @property
    def _is_automatic(self) -> bool:
        return self.metric is None and self.normalize is None

    @property
    def _automatic_powers(self) -> Powers:
        return Powers(RECENCY, _TREND) if self._is_automatic else Powers(0.0, 0.0)

    def _weighting(self, ratings: Ratings) -> defaults.Weighting:
        if self._is_automatic:
            return defaults.for_users(ratings, self.feedback)
        return defaults.Weighting(self._normalized(ratings, self.normalize), self._named_metric)

    def _neighbors(self, queries: QueryBatch, resources: Resources) -> TopK:
        return similar_users(queries, self._compared, self._query_rows(queries), self.k, resources.threads)

    def _query_rows(self, queries: QueryBatch) -> Ratings | None:
        """Weigh the histories for the search; None where the stored rows serve."""
        if self._is_automatic and self._recency_power:
            is_interest = self.feedback.strengths(queries.history.values) > 0
            weights = self._by_recency(queries.history.with_values(is_interest * 1.0), queries.moments)
            return histories_of(queries, self.ratings).with_values(weights.values).keep(is_interest)
        if queries.is_as_fitted:
            return None
        histories = histories_of(queries, self.ratings)
        return self._weighting(histories).rows if self.normalize is None else self._as_newest_rows(histories)

    def _as_newest_rows(self, histories: Ratings) -> Ratings:
        """Normalize histories as the newest rows of the fitted table, which a normalizer may read whole."""
        old, times = self.ratings.matrix, self.ratings.times
        both = ragged.stacked([old, histories.matrix])
        if times is not None:
            times = np.append(times, np.full(histories.n_ratings, self.latest_moment))
        parts = self.ratings.parts._replace(user_ids=Ids.counting(both.n_rows), matrix=both, times=times)
        weighed = self._weighting(Ratings.from_parts(parts, check=False)).rows.matrix
        return Ratings.from_parts(histories.parts._replace(matrix=weighed.between(old.n_rows, both.n_rows)))

    @cached_property
    def _index(self) -> Index:
        votes = self._by_recency(self._strengths(self.ratings.matrix), self.ratings.moments)
        return votes_of(votes, self._trend_factors)

    @cached_property
    def _with_trending(self) -> VoterGroups | None:
        """The users as voters, and a trending voter whose say grows with the number of neighbors."""
        if self._trend_factors is None or not self._is_automatic:
            return None
        users = VoterGroup("user", self.ratings.user_ids, self._index.postings)
        total = _TRENDING_PER_NEIGHBOR * min(self.k or self.ratings.n_users, self.ratings.n_users)
        return VoterGroups([users, self._trending_voter(total)], self._trend_factors)
