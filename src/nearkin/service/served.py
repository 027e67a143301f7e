"""`Served`: a model, and what the service works out from it once and not for each request."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.features.table import Features
from nearkin.features.titles import TitleIndex
from nearkin.ranking.filtering.item_columns import ItemColumns
from nearkin.recommenders import NextItem, Popular, RatingKNN, RatingPredictor, Recommender
from nearkin.service.log.edits import typed

Titles = dict[str, str | None]

# The work of these models follows from the length of a history. That of others is not known beforehand.
_PREDICTABLE = ("item-knn", "content-knn", "next-item", "popular", "trending")
_QUICK_STEPS = 300_000  # hold the event loop for about a millisecond


@dataclass(frozen=True, eq=False)
class Served:
    model: Recommender

    def warmed(self, earlier: "Served | None") -> "Served":
        """Build the indexes that quick requests use, so that none of those has to wait for them."""
        model, ratings = self.model, self.model.ratings
        if earlier is not None and earlier.item_table is self.item_table:
            vars(self)["item_titles"] = earlier.item_titles
            if earlier.model.ratings.item_ids is ratings.item_ids and "item_index" in vars(earlier):
                vars(self)["item_index"] = earlier.item_index
        if ratings.n_ratings:
            user = ratings.user_ids[ratings.matrix.sizes.argmax()]
            item = ratings.item_ids[ratings.matrix.column_sizes.argmax()]
            model.recommend(user, exclude=[item])
            model.recommend(user, recent=[item])
            for history in ([item], {item: ratings.matrix.values.min()}, []):
                model.recommend(history=history)
            model.similar_items(item, exclude=[item])
        _ = self.item_titles, self._steps_to_compare, ratings.user_ids.find("")
        return self

    def is_quick_list(self, user: str | None, n_given: int) -> bool:
        """Whether a list costs less than handing it to a thread. `n_given` counts the request's items."""
        model, ratings = self.model, self.model.ratings
        if model.name not in _PREDICTABLE:
            return False
        at = -1 if user is None else ratings.user_ids.find(typed(user))
        size = n_given + model.cells_per_user(0) + (ratings.matrix.sizes.item(at) if at >= 0 else 0)
        return bool(size * (getattr(model, "k", 1) or ratings.n_items) <= _QUICK_STEPS)

    def is_quick_match(self, item: str) -> bool:
        """The same for the model's own similar items."""
        steps, at = self._steps_to_compare, self.model.ratings.item_ids.find(typed(item))
        return steps is not None and at >= 0 and bool(steps.item(at) <= _QUICK_STEPS)

    @property
    def item_table(self) -> Features | None:
        """The table that has the items' titles."""
        info = self.model.item_info
        return info if info is not None and info.title_column else self.model.ratings.titles

    @cached_property
    def item_titles(self) -> Titles | None:
        return _titles_in(self.item_table)

    @cached_property
    def user_titles(self) -> Titles | None:
        return _titles_in(self.model.user_info)

    @cached_property
    def unavailable(self) -> frozenset[str]:
        """The items that lists leave out, also those that no event has named yet."""
        if (info := self.model.item_info) is None or (mask := ItemColumns(info.ids, info).available) is None:
            return frozenset()
        return frozenset(map(str, info.ids.subset(~mask)))

    @cached_property
    def item_index(self) -> TitleIndex:
        return TitleIndex(self.model.ratings.item_ids, self.item_table)

    @cached_property
    def user_index(self) -> TitleIndex:
        return TitleIndex(self.model.ratings.user_ids, self.model.user_info)

    @cached_property
    def predictor(self) -> RatingPredictor:
        """The model if it predicts ratings, and else what `nearkin predict` uses by default."""
        model = self.model
        return (
            model
            if isinstance(model, RatingPredictor)
            else RatingKNN().fit(model.ratings, feedback=model.data.kind)
        )

    @cached_property
    def by_order(self) -> "Served":
        """The same data in a model of what comes next."""
        if not self.model.ratings.has_order:
            raise InputError("This data has no times or steps, so nothing is known to come next.")
        data, is_one = self.model.data, isinstance(self.model, NextItem)
        return self if is_one else self._beside(NextItem().fit(*data[:2], feedback=data.kind))

    @cached_property
    def by_basket(self) -> "Served":
        """The same items in a model whose users are the baskets."""
        if not self.model.ratings.has_baskets:
            raise InputError("This data has no baskets.")
        return self._beside(Popular().fit(self.model.ratings.baskets, self.model.item_info))

    def _beside(self, model: Recommender) -> "Served":
        served = Served(model)
        vars(served)["item_titles"] = self.item_titles
        return served

    @cached_property
    def _steps_to_compare(self) -> Array | None:
        """For each item, how many entries a search for its like visits."""
        if self.model.name not in _PREDICTABLE:
            return None
        matrix = self.model.item_similarity.rows.matrix
        return matrix.row_sums(matrix.column_sizes.astype(np.float32)[matrix.indices])


def _titles_in(info: Features | None) -> Titles | None:
    if info is None or not info.title_column:
        return None
    return dict(zip(map(str, info.ids), info.titles(info.ids), strict=True))
