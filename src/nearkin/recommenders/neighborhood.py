"""The bases of the recommenders that find neighbors by a metric: of items, or of users."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from nearkin import metrics
from nearkin.core import ragged
from nearkin.core.errors import InputError, check_choice, check_count, check_number
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.data import changes
from nearkin.data.normalize import normalizer_of
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, TopK
from nearkin.metrics.metric import Metric, flipped
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.votes import SECOND_VOTERS, Votes, matrix_of, votes_of, with_second_hop
from nearkin.recommenders.defaults import Weighting, only_positive
from nearkin.recommenders.item_graph import ItemGraph
from nearkin.recommenders.recommender import MetricLike, Normalize, Recommender
from nearkin.search.space import Space

_NEIGHBORS_PER_CELL = 2


@dataclass(eq=False, kw_only=True)
class Neighborhood(Recommender):
    """The settings that say who is a neighbor. They mean what they do in `neighbors`."""

    metric: MetricLike = None
    k: int | None = 100
    min_overlap: int | None = None
    shrink: float | None = None
    min_score: float | None = None
    threads: int | None = None

    score_threshold = 0.0
    scores_every_item = False
    similarity_settings: ClassVar[tuple[str, ...]] = (
        "metric",
        "normalize",
        "min_overlap",
        "shrink",
        "min_score",
    )

    def __post_init__(self) -> None:
        self._limited(self._named_metric)
        normalizer_of(getattr(self, "normalize", None))
        thread_count(self.threads)
        if self.k is not None:
            check_count("k", self.k)

    @property
    def _named_metric(self) -> Metric:
        return metrics.get("cosine" if self.metric is None else self.metric)

    def _limited(self, metric: Metric) -> Metric:
        """Apply this model's limits to a metric."""
        return only_positive(metric.limited(self.min_overlap, self.shrink, self.min_score))

    def _strengths(self, ratings: Matrix) -> Matrix:
        """Replace each value by how much it counts for its item."""
        return ratings.with_values(self.feedback.strengths(ratings.values))

    def _normalized(self, ratings: Ratings, steps: Normalize) -> Ratings:
        """Apply normalizers, and keep every id in its place."""
        normalized = normalizer_of(steps)(ratings)
        if not isinstance(normalized, Ratings):
            raise InputError(f"A normalizer returns Ratings, not {type(normalized).__name__}.")
        if (normalized.user_ids, normalized.item_ids) == (ratings.user_ids, ratings.item_ids):
            return normalized
        return changes.reindexed(normalized, ratings.user_ids, ratings.item_ids)


@dataclass(eq=False, kw_only=True)
class ItemNeighborhood(Neighborhood, ItemGraph):
    """Scores an item by the sum, over the user's history, of strength times similarity."""

    keep: Literal["history", "target"] = "history"
    second_hop: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("keep", self.keep, ("history", "target"))
        check_number("second_hop", self.second_hop, -10, 10)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        evidence = self._evidence(queries)
        if self.second_hop:
            evidence = with_second_hop(evidence, self._index, self.second_hop, resources.threads)
        return Votes(evidence, self._index, self.ratings.item_ids, "item")

    def cells_per_user(self, n: int) -> int:
        return n + SECOND_VOTERS * bool(self.second_hop)

    @cached_property
    def item_similarity(self) -> Weighting:
        return self._compared

    def _weighting(self) -> Weighting:
        """Give the items as rows, and the metric between them before this model's limits."""
        raise NotImplementedError

    @cached_property
    def _compared(self) -> Weighting:
        rows, metric = self._weighting()
        return Weighting(rows, self._limited(metric))

    @property
    def _graph_metric(self) -> Metric:
        return flipped(self._compared.metric) if self.keep == "target" else self._compared.metric

    def _evidence(self, queries: QueryBatch) -> Matrix:
        """Weigh the items of each history."""
        are_ones = queries.is_as_fitted and self.feedback == ("clicks", 1, 1)
        return queries.history if are_ones else self._strengths(queries.history)

    def _item_votes(self) -> Matrix:
        """Give the votes of each item for its neighbors."""
        votes = matrix_of(self._kept, self.ratings.n_items)
        return votes.T if self.keep == "target" else votes

    @cached_property
    def _index(self) -> Index:
        return votes_of(self._item_votes())


@dataclass(eq=False, kw_only=True)
class UserNeighborhood(Neighborhood):
    """Scores an item by the sum, over the `k` most similar users, of similarity times strength.

    Neighbors are found when a list is made, so there is nothing to store or to update.
    """

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        similar = matrix_of(self._neighbors(queries, resources), self.ratings.n_users)
        return Votes(similar, self._index, self.ratings.user_ids, "user")

    def cells_per_user(self, n: int) -> int:
        return n + cells_for_neighbors(self.k, self.ratings)

    def _neighbors(self, queries: QueryBatch, resources: Resources) -> TopK:
        """Find the fitted users most like each user of a batch."""
        raise NotImplementedError

    @cached_property
    def _index(self) -> Index:
        return votes_of(self._strengths(self.ratings.matrix))


def similar_users(
    queries: QueryBatch, fitted: Weighting, histories: Ratings | None, k: int | None, threads: int | None
) -> TopK:
    """Find the `k` fitted users most like each user of a batch: by `histories`, or by stored rows."""
    space = Space.of(*fitted)
    if histories is not None:
        return space.top_k_for(histories, k, threads, selves=queries.users)
    if queries.n_users == fitted.rows.n_users and (queries.users == np.arange(queries.n_users)).all():
        return space.top_k(k, threads)
    known = np.flatnonzero(queries.users >= 0)
    return ragged.placed(space.top_k_at(queries.users[known], k, threads), known, queries.n_users)


def cells_for_neighbors(k: int | None, ratings: Ratings) -> int:
    """Count the room that one user's similar users take, in the unit of `cells_per_user`."""
    return min(k or ratings.n_users, ratings.n_users) // _NEIGHBORS_PER_CELL


def histories_of(queries: QueryBatch, ratings: Ratings) -> Ratings:
    """Turn a batch's histories into ratings of their own, over the model's items."""
    parts = ratings.parts._replace(user_ids=Ids.counting(queries.n_users), matrix=queries.history, times=None)
    return Ratings.from_parts(parts, check=False)
