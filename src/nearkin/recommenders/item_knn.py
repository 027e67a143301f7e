"""Items like those that the user liked, judged by who else liked them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nearkin.recommenders import defaults
from nearkin.recommenders.neighborhood import ItemNeighborhood


@dataclass(eq=False, kw_only=True)
class ItemKNN(ItemNeighborhood):
    """Item-based collaborative filtering.

    With no `metric` and no `normalize`, the weighting is chosen from the data. Naming either turns
    that off: the metric, cosine by default, then sees the ratings just as `normalize` leaves them.
    """

    name = "item-knn"

    k: int | None = 200
    normalize: Any = None

    @property
    def _is_automatic(self) -> bool:
        return self.metric is None and self.normalize is None

    def _weighting(self) -> defaults.Weighting:
        if self._is_automatic:
            return defaults.for_items(self.ratings, self.feedback)
        return defaults.Weighting(self._normalized(self.ratings, self.normalize).T, self._named_metric)

    @cached_property
    def item_similarity(self) -> defaults.Weighting:
        return (
            defaults.for_similar_items(self.ratings, self.feedback) if self._is_automatic else self._compared
        )
