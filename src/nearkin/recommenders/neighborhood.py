"""The settings and steps that the recommenders built on a metric share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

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
from nearkin.ranking import scoring
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason, Votes
from nearkin.recommenders.defaults import Weighting, only_positive
from nearkin.recommenders.recommender import Recommender
from nearkin.search import Graph
from nearkin.search.matches import graph_of
from nearkin.search.space import ALL, Space

_NEIGHBORS_PER_CELL = 2


@dataclass(eq=False, kw_only=True)
class Neighborhood(Recommender):
    """`metric`, `min_overlap`, `shrink` and `min_score` are as in `neighbors`. `k=None` keeps all."""

    metric: Any = None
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
        return only_positive(metric.limited(self.min_overlap, self.shrink, self.min_score))

    def _strengths(self, ratings: Matrix) -> Matrix:
        return ratings.with_values(self.feedback.strengths(ratings.values))

    def _normalized(self, ratings: Ratings, steps: Any) -> Ratings:
        normalized = normalizer_of(steps)(ratings)
        if not isinstance(normalized, Ratings):
            raise InputError(f"A normalizer returns Ratings, not {type(normalized).__name__}.")
        if (normalized.user_ids, normalized.item_ids) == (ratings.user_ids, ratings.item_ids):
            return normalized
        return changes.reindexed(normalized, ratings.user_ids, ratings.item_ids)


@dataclass(eq=False, kw_only=True)
class ItemNeighborhood(Neighborhood):
    """An item's score is the sum, over the user's history, of strength times similarity.

    `keep="history"` keeps the `k` best neighbors of each item in the history; `keep="target"` lets each
    recommended item draw on its own `k` best. With a `second_hop`, the best candidates then vote too,
    together that many times as strongly as the history.
    """

    keep: str = "history"
    second_hop: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("keep", self.keep, ("history", "target"))
        check_number("second_hop", self.second_hop, -10, 10)

    def _weighting(self) -> Weighting:
        """The items as rows, and the metric between them."""
        raise NotImplementedError

    @cached_property
    def _compared(self) -> Weighting:
        rows, metric = self._weighting()
        return Weighting(rows, self._limited(metric))

    @property
    def _graph_metric(self) -> Metric:
        return flipped(self._compared.metric) if self.keep == "target" else self._compared.metric

    @property
    def graph(self) -> Graph:
        """Each item's kept neighbors."""
        return Graph(self._compared.rows, None, self._graph_metric, self.k or ALL, self._kept)

    def pruned(self, k: int) -> Self:
        """The model that a fit with a smaller `k` would give, without a new search."""
        if check_count("k", k) > (self.k or ALL):
            raise InputError(f"This model kept {self.k} neighbors, so it cannot be pruned to {k}.")
        state = ragged.head(self._kept, k)._asdict()
        return self.unfitted(k=k).restored(self.data, state, self.list_rules)

    def train(self, resources: Resources) -> None:
        self._keep(graph_of(self._compared.rows, self._graph_metric, self.k, resources).best)

    def retrain(self, old: Self, resources: Resources) -> None:
        if old.ratings is self.ratings:
            self._keep(old._kept)
        else:
            self._keep(old.graph.moved_to(self._compared.rows, self._graph_metric, resources.threads).best)

    def state(self) -> dict[str, Any]:
        return self._kept._asdict()

    def restore(self, state: Any) -> None:
        self._keep(TopK(**state).checked(self.ratings.n_items, self.ratings.n_items))

    def _keep(self, neighbors: TopK) -> None:
        """Store each item's neighbors, and index them as votes."""
        votes = scoring.matrix_of(neighbors, self.ratings.n_items)
        self._kept, self._index = neighbors, scoring.votes_of(votes.T if self.keep == "target" else votes)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        are_ones = queries.is_as_fitted and self.feedback == ("clicks", 1, 1)
        evidence = queries.history if are_ones else self._strengths(queries.history)
        if self.second_hop:
            evidence = scoring.with_second_hop(evidence, self._index, self.second_hop, resources.threads)
        return Votes(evidence, self._index, self.ratings.item_ids, "item")

    def cells_per_user(self, n: int) -> int:
        return n + scoring.SECOND_VOTERS * bool(self.second_hop)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        reasons, seen = super().reasons(query, item), set(self.ratings.item_ids.at(query.history.indices))
        indirect = sum(reason.contribution for reason in reasons if reason.id not in seen)
        return [*(reason for reason in reasons if reason.id in seen), Reason(None, indirect, "second hop")]

    @cached_property
    def item_similarity(self) -> Weighting:
        return self._compared


@dataclass(eq=False, kw_only=True)
class UserNeighborhood(Neighborhood):
    """An item's score is the sum, over the `k` most similar users, of similarity times strength.

    Neighbors are found when queries for, so there is nothing to store or to update.
    """

    def cells_per_user(self, n: int) -> int:
        return n + min(self.k or ALL, self.ratings.n_users) // _NEIGHBORS_PER_CELL

    def _neighbors(self, queries: QueryBatch, resources: Resources) -> TopK:
        raise NotImplementedError

    @cached_property
    def _index(self) -> Index:
        return scoring.votes_of(self._strengths(self.ratings.matrix))

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        similar = scoring.matrix_of(self._neighbors(queries, resources), self.ratings.n_users)
        return Votes(similar, self._index, self.ratings.user_ids, "user")


def similar_users(
    queries: QueryBatch, fitted: Weighting, histories: Ratings | None, k: int, threads: int | None
) -> TopK:
    """The `k` fitted users most like each of `queries`, or like `histories` where those are given afresh."""
    rows, metric = fitted
    space = Space.of(rows, metric)
    if histories is not None:
        return space.top_k_for(histories, k, threads, selves=queries.users)
    if queries.n_users == rows.n_users and (queries.users == np.arange(queries.n_users)).all():
        return space.top_k(k, threads)
    known = np.flatnonzero(queries.users >= 0)
    return ragged.placed(space.top_k_at(queries.users[known], k, threads), known, queries.n_users)


def histories_of(queries: QueryBatch, ratings: Ratings) -> Ratings:
    """The batch's histories as ratings of their own, over the model's items."""
    parts = ratings.parts._replace(user_ids=Ids.counting(queries.n_users), matrix=queries.history, times=None)
    return Ratings.from_parts(parts, check=False)
