"""`ItemKNN`: items like those that the user liked, judged by who else liked them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.engine import Index
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.voter_groups import VoterGroup, VoterGroups
from nearkin.ranking.scores.votes import Votes, votes_of
from nearkin.ranking.weighting.recency import RECENCY
from nearkin.ranking.weighting.trend import TREND
from nearkin.recommenders import defaults
from nearkin.recommenders.neighborhood import ItemNeighborhood
from nearkin.recommenders.recommender import Normalize
from nearkin.recommenders.time_aware import Powers, TimeAware, with_trending_voter

# In dense data a long history votes a little for everything, and the trend alone would then decide.
# This power of the similarities keeps the close neighbors ahead. It was chosen on validation cuts in time.
_SHARPENING = 1.5
# An old history needs the trend to bring it up to date, but a visit is up to date, and the full trend would
# bury what goes with its items. This power was chosen on the rest of baskets and visits in validation cuts.
_TREND_OF_A_VISIT = 0.25


@dataclass(eq=False, kw_only=True)
class ItemKNN(TimeAware, ItemNeighborhood):
    """Recommend items like those that the user liked: item-based collaborative filtering.

    An item's score is the sum, over the user's history, of strength times similarity. By default the
    weighting is chosen from the data, and so are `recency` and `trend`. Naming a `metric` or `normalize`
    turns all of that off: the metric then sees the ratings just as `normalize` leaves them.

    Parameters
    ----------
    metric : str, Metric or callable, optional
        How two items compare. It is cosine if only `normalize` is given.
    k : int or None
        How many neighbors to keep for each item. None keeps all.
    min_overlap : int, optional
        The fewest users that two neighbors share.
    shrink : float, optional
        Multiplies a similarity by n / (n + shrink), where n users are shared.
    min_score : float, optional
        The lowest similarity of a neighbor. It is always above 0.
    threads : int, optional
        How many threads to use; by default all.
    keep : {"history", "target"}
        Whose `k` best neighbors count: those of each item in the history, or of each recommended item.
    second_hop : float
        The best candidates vote too, together this many times as strongly as the history.
    recency : float or "auto"
        An item that is s steps back in the history weighs s ** -recency. "auto" is 0.5 on data with an order.
    trend : float or "auto"
        A score is multiplied by (the item's recent likes / those expected) ** trend. "auto" is 1.2 on data
        whose times show items rising and falling. At 0 the fill-in ignores time too.
    normalize : str, callable or list of them, optional
        What to do to the ratings before they are compared, such as "log,bm25".

    Examples
    --------
    >>> likes = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scones"], "cy": ["beer"]}
    >>> nk.ItemKNN().fit(likes).recommend("ann", n=1)[0].id
    'scones'
    """

    name = "item-knn"
    settings_if_absent: ClassVar[dict[str, Any]] = {"recency": 0, "trend": 0}

    k: int | None = 200
    normalize: Normalize = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_time_settings()

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        votes = super().score_batch(queries, resources)
        if self._with_trending is None:
            return votes
        if self.trend == "auto" and self._is_visit(queries):
            return Votes(votes.evidence, self._index_for_visits, self.ratings.item_ids, "item")
        return self._with_trending.votes(with_trending_voter(votes.evidence, queries.history))

    @cached_property
    def item_similarity(self) -> defaults.Weighting:
        return (
            defaults.for_similar_items(self.ratings, self.feedback) if self._is_automatic else self._compared
        )

    @property
    def _is_automatic(self) -> bool:
        return self.metric is None and self.normalize is None

    @property
    def _automatic_powers(self) -> Powers:
        return Powers(RECENCY, TREND) if self._is_automatic else Powers(0.0, 0.0)

    def _weighting(self) -> defaults.Weighting:
        if self._is_automatic:
            return defaults.for_items(self.ratings, self.feedback)
        return defaults.Weighting(self._normalized(self.ratings, self.normalize).T, self._named_metric)

    def _evidence(self, queries: QueryBatch) -> Matrix:
        evidence = super()._evidence(queries)
        return self._by_recency(evidence, queries.moments) if self._recency_power else evidence

    def _item_votes(self) -> Matrix:
        votes = super()._item_votes()
        if self._is_automatic and self._trend_factors is not None and defaults.is_dense(self.ratings):
            return _sharpened(votes)
        return votes

    @cached_property
    def _index(self) -> Index:
        return votes_of(self._item_votes(), self._trend_factors)

    def _is_visit(self, queries: QueryBatch) -> bool:
        """Whether an anonymous history is wholly newer than the fitted data."""
        given = queries.given if queries.is_anonymous else None
        return given is not None and bool(given.moments.min(initial=np.inf) > self.latest_moment)

    @cached_property
    def _index_for_visits(self) -> Index:
        assert self._trend is not None
        return votes_of(self._index.postings, self._trend.factors(_TREND_OF_A_VISIT))

    @cached_property
    def _with_trending(self) -> VoterGroups | None:
        """The items as voters, and a trending voter who casts as much as the mean item of a history."""
        if self._trend_factors is None or not self._is_automatic:
            return None
        votes = self._index.postings
        total = np.average(votes.row_sums(votes.values), weights=self.ratings.matrix.column_sizes)
        items = VoterGroup("item", self.ratings.item_ids, votes)
        return VoterGroups([items, self._trending_voter(float(total))], self._trend_factors)


def _sharpened(votes: Matrix) -> Matrix:
    """Shift each item's votes toward its closest neighbors. Their total stays the same."""
    powers = votes.values**_SHARPENING
    shares = powers / votes.per_entry(votes.row_sums(powers))
    return votes.with_values(shares * votes.per_entry(votes.row_sums(votes.values)))
