"""`ContentKNN`: items whose descriptions are like those that the user liked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Ids
from nearkin.core.resources import Resources
from nearkin.data import changes
from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric
from nearkin.ranking.filtering.item_columns import availability_column, describe_alike, without_availability
from nearkin.recommenders.defaults import Weighting
from nearkin.recommenders.model import Data
from nearkin.recommenders.neighborhood import ItemNeighborhood
from nearkin.search.space import rows_from

if TYPE_CHECKING:
    from nearkin.features.table import Features


@dataclass(eq=False, kw_only=True)
class ContentKNN(ItemNeighborhood):
    """Recommend items whose descriptions are like those that the user liked, also unrated ones.

    It reads the `item_info` that is given to `fit`.

    Parameters
    ----------
    columns : list or dict, optional
        The columns that describe an item, or {column: weight}. By default all count alike, but for ids,
        addresses and the like.
    vectors : dict, array or Ratings, optional
        Embeddings to compare in place of the table: {item: vector}, or `Ratings.from_vectors(array, ids)`.
    metric : str, Metric or function, default "cosine"
        How descriptions are compared.
    k : int or None, default 100
        How many neighbors each item keeps. None keeps all.
    min_overlap, shrink, min_score, keep, second_hop, threads : optional
        As in `ItemKNN`.

    Examples
    --------
    >>> films = {"Superman Returns": {"kind": "action"}, "Dune": {"kind": "action"}, "Up": {"kind": "kids"}}
    >>> model = nk.ContentKNN(columns=["kind"]).fit(nk.datasets.critics(), films)
    >>> model.recommend("Toby")[0].id
    'Dune'
    """

    name = "content-knn"
    similarity_settings = ()

    columns: Sequence[str] | Mapping[str, float] | None = None
    vectors: Mapping[Any, Any] | Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.vectors, Mapping | np.ndarray) and not isinstance(self.vectors, Ratings):
            self.vectors = Ratings.from_vectors(self.vectors)
        if self.vectors is not None and not isinstance(self.vectors, Ratings):
            raise InputError("vectors takes {item: vector}, or Ratings.from_vectors(array, ids).")

    def completed(self, data: Data) -> Data:
        ids = (
            self.vectors.user_ids
            if isinstance(self.vectors, Ratings)
            else needed_table(self, data.item_info, "item").ids
        )
        return data._replace(ratings=changes.widened(data.ratings, item_ids=ids))

    def train(self, resources: Resources) -> None:
        # The constructor cannot refuse these, since a model file may hold them.
        if self.vectors is not None and self.columns is not None:
            raise InputError(
                "With ", Option("vectors"), ", no table is read: leave out ", Option("columns"), "."
            )
        if availability_column(self.item_info) in list(self.columns or ()):
            raise InputError(
                "Whether an item is available says nothing of what it is like: leave out that column."
            )
        super().train(resources)

    def retrain(self, old: Self, resources: Resources) -> None:
        if describe_alike(old.item_info, self.item_info) and old.ratings.item_ids == self.ratings.item_ids:
            self.restore(old.state())  # ratings do not change what items are like
        else:
            super().train(resources)

    def _weighting(self) -> Weighting:
        from nearkin.data.vectorize import vectorize

        if not isinstance(vectors := self.vectors, Ratings):
            info = needed_table(self, self.item_info, "item")
            is_ignored = self.columns is None and self.list_rules.hides_unavailable
            vectors = vectorize(without_availability(info) if is_ignored else info, self.columns)
        rows = described(vectors, self.ratings.item_ids, self._named_metric, are_items=True)
        return Weighting(rows, self._named_metric)


def needed_table(model: object, info: "Features | None", kind: str) -> "Features":
    """Refuse to go on without the table of users or of items."""
    if info is None:
        raise InputError(
            f"{type(model).__name__} needs a table of {kind}s: give ", Option(f"{kind}_info"), "."
        )
    return info


def described(vectors: Ratings, ids: Ids, metric: Metric, are_items: bool) -> Ratings:
    """Lay vectors out with a row for each of `ids`, which is empty for an id with no description."""
    rows = changes.reindexed(rows_from(vectors, metric), ids, vectors.item_ids)
    return Ratings.from_parts(rows.parts, are_items, check=False)
