"""What users with similar ratings liked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.core.arrays import offsets_of
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK
from nearkin.ranking.queries import QueryBatch
from nearkin.recommenders import defaults
from nearkin.recommenders.neighborhood import UserNeighborhood, histories_of, similar_users
from nearkin.search.space import ALL


@dataclass(eq=False, kw_only=True)
class UserKNN(UserNeighborhood):
    """User-based collaborative filtering. `metric` and `normalize` work as in `ItemKNN`."""

    name = "user-knn"

    normalize: Any = None

    def _weighting(self, ratings: Ratings) -> defaults.Weighting:
        if self.metric is None and self.normalize is None:
            return defaults.for_users(ratings, self.feedback)
        return defaults.Weighting(self._normalized(ratings, self.normalize), self._named_metric)

    @cached_property
    def _compared(self) -> defaults.Weighting:
        rows, metric = self._weighting(self.ratings)
        return defaults.Weighting(rows, self._limited(metric))

    def train(self, resources: Resources) -> None:
        self._compared  # noqa: B018

    def _neighbors(self, queries: QueryBatch, resources: Resources) -> TopK:
        histories = None if queries.is_as_fitted else self._weighed(queries)
        return similar_users(queries, self._compared, histories, self.k or ALL, resources.threads)

    def _weighed(self, queries: QueryBatch) -> Ratings:
        histories = histories_of(queries, self.ratings)
        if self.normalize is None:
            return self._weighting(histories).rows
        # A normalizer may read the whole table, so the histories are weighed as its newest rows.
        old, new, times = self.ratings.matrix, queries.history, self.ratings.times
        indptr = offsets_of(np.append(old.sizes, new.sizes))
        both = Matrix(
            indptr, np.append(old.indices, new.indices), np.append(old.values, new.values), old.n_columns
        )
        if times is not None:
            times = np.append(times, np.full(new.n_entries, np.fmax.reduce(times, initial=np.nan)))
        parts = self.ratings.parts._replace(user_ids=Ids.counting(both.n_rows), matrix=both, times=times)
        weighed = self._weighting(Ratings.from_parts(parts, check=False)).rows.matrix
        return Ratings.from_parts(histories.parts._replace(matrix=weighed.between(old.n_rows, both.n_rows)))
