"""`ItemGraph`: the base of the recommenders that store each item's top-k neighbors."""

from functools import cached_property
from typing import Any, ClassVar, Self

from nearkin.core import ragged
from nearkin.core.errors import InputError, check_count
from nearkin.core.resources import Resources
from nearkin.engine import TopK
from nearkin.metrics.metric import Metric
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.votes import Reason
from nearkin.recommenders.defaults import Weighting
from nearkin.recommenders.recommender import Recommender
from nearkin.search.graph import Graph
from nearkin.search.matches import graph_of
from nearkin.search.space import ALL


class ItemGraph(Recommender):
    """Finds, updates and saves the neighbors. A subclass says how items compare, and how neighbors vote."""

    k: int | None

    score_threshold = 0.0
    scores_every_item = False
    scoring_settings: ClassVar[tuple[str, ...]] = ("second_hop", "recency", "trend", "repeat")
    """The settings that change scores and leave the graph as it is."""

    @cached_property
    def _compared(self) -> Weighting:
        """The items as rows, and the metric between them."""
        raise NotImplementedError

    @property
    def _graph_metric(self) -> Metric:
        return self._compared.metric

    @property
    def graph(self) -> Graph:
        """Each item's kept neighbors."""
        return Graph(self._compared.rows, None, self._graph_metric, self.k or ALL, self._kept)

    def pruned(self, k: int | None, **changed: Any) -> Self:
        """Make the model that a fit with a smaller `k` would give, without a new search.

        Parameters
        ----------
        k : int or None
            At most this model's own.
        **changed
            New values for settings that leave the graph as it is, such as `recency` and `trend`.

        Returns
        -------
        Recommender
            A new, fitted model.
        """
        if (ALL if k is None else check_count("k", k)) > (self.k or ALL):
            raise InputError(f"This model kept {self.k} neighbors, so it cannot be pruned to {k}.")
        if others := sorted(set(changed) - set(self.scoring_settings).intersection(self.settings)):
            raise InputError(f"pruned cannot change {others[0]}. Fit a new model instead.")
        state = ragged.head(self._kept, k or ALL)._asdict()
        return self.unfitted(k=k, **changed).restored(self.data, state, self.list_rules)

    def train(self, resources: Resources) -> None:
        self._kept = graph_of(self._compared.rows, self._graph_metric, self.k, resources).best

    def retrain(self, old: Self, resources: Resources) -> None:
        if old.ratings is self.ratings:
            self._kept = old._kept
        else:
            self._kept = old.graph.moved_to(self._compared.rows, self._graph_metric, resources.threads).best

    def state(self) -> dict[str, Any]:
        return self._kept._asdict()

    def restore(self, state: Any) -> None:
        self._kept = TopK(**state).checked(self.ratings.n_items, self.ratings.n_items)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        """Sum up as "second hop" the votes of the items that are not in the history."""
        own, direct, indirect = set(self.ratings.item_ids.at(query.history.indices)), [], 0.0
        for reason in super().reasons(query, item):
            if reason.kind == "item" and reason.id not in own:
                indirect += reason.contribution
            else:
                direct.append(reason)
        return [*direct, Reason(None, indirect, "second hop")]
