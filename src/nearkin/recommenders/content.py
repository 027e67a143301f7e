"""Recommenders that compare descriptions: of items, or of users."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.core import ragged
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.data import changes
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, TopK, top_k_for
from nearkin.features.table import Features
from nearkin.ranking.queries import QueryBatch
from nearkin.recommenders.defaults import Weighting
from nearkin.recommenders.neighborhood import ItemNeighborhood, UserNeighborhood
from nearkin.recommenders.recommender import Data
from nearkin.search.matches import ALL
from nearkin.search.space import Space, rows_from


@dataclass(eq=False, kw_only=True)
class ContentKNN(ItemNeighborhood):
    """Items whose descriptions are like those that the user liked, also items that nobody has rated.

    It reads `item_info`, given to `fit`. `columns` picks from it: a list of names, or {name: weight}.
    Or give `vectors`, such as embeddings: {item: vector}, or `Ratings` with a row for each item.
    """

    name = "content-knn"
    _compares_by = ()

    columns: Any = None
    vectors: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.vectors, Mapping | np.ndarray) and not isinstance(self.vectors, Ratings):
            self.vectors = Ratings.from_vectors(self.vectors)
        if self.vectors is not None and not isinstance(self.vectors, Ratings):
            raise InputError("vectors takes {item: vector}, or Ratings.from_vectors(array, ids).")

    def _completed(self, data: Data) -> Data:
        described = (
            self.vectors.user_ids if self.vectors is not None else _needed(self, data.item_info, "item").ids
        )
        return data._replace(ratings=changes.widened(data.ratings, item_ids=described))

    def _weighting(self) -> Weighting:
        from nearkin.data.vectorize import vectorize

        vectors = vectorize(self.item_info, self.columns) if self.vectors is None else self.vectors
        return _described(vectors, self.ratings.item_ids, self, is_transposed=True)

    def _relearn(self, old: "ContentKNN") -> None:
        if old.item_info is self.item_info and old.ratings.item_ids == self.ratings.item_ids:
            self._kept = old._kept  # ratings do not change what items are like
        self.learn()


@dataclass(eq=False, kw_only=True)
class DemographicKNN(UserNeighborhood):
    """What users with a similar profile liked, also for a user who has rated nothing.

    It reads `user_info`, given to `fit`. `columns` picks from it: a list of names, or {name: weight}.
    """

    name = "demographic-knn"
    _compares_by = ()

    columns: Any = None

    def _completed(self, data: Data) -> Data:
        return data._replace(
            ratings=changes.widened(data.ratings, user_ids=_needed(self, data.user_info, "user").ids)
        )

    @cached_property
    def _profiles(self) -> tuple[Space, Index]:
        from nearkin.data.vectorize import vectorize

        vectors = vectorize(self.user_info, self.columns, titles=False)
        space = Space.of(*_described(vectors, self.ratings.user_ids, self, is_transposed=False))
        profiles, facts, mappings = space.candidates
        # Users who have rated nothing have no votes, and must not take the place of those who have.
        return space, Index(
            facts, profiles.keep(profiles.per_entry(self.ratings.matrix.sizes > 0)), None, mappings
        )

    def learn(self) -> None:
        self._profiles  # noqa: B018

    def _neighbors(self, asked: QueryBatch) -> TopK:
        (space, raters), known = self._profiles, np.flatnonzero(asked.users >= 0)
        users, metric = asked.users[known], self._limited(self._named_metric)
        best = top_k_for(
            space.queries.take(users), raters, metric, self.k or ALL, selves=users, threads=self.threads
        )
        return ragged.placed(best, known, asked.n_users)


def _needed(model: Any, info: Features | None, kind: str) -> Features:
    if info is None:
        raise InputError(
            f"{type(model).__name__} needs a table of {kind}s: give {kind}_info (--{kind}-info) to fit."
        )
    return info


def _described(
    vectors: Ratings, ids: Ids, model: ContentKNN | DemographicKNN, is_transposed: bool
) -> Weighting:
    """A row for each of `ids`; an empty one for those with no description."""
    rows = changes.reindexed(rows_from(vectors, model._named_metric), ids, vectors.item_ids)
    return Weighting(Ratings.from_parts(rows.parts, is_transposed, check=False), model._named_metric)
