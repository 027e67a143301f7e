"""`RatingPredictor`: the calls that every predictor of ratings answers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError, check_choice
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings
from nearkin.engine import Index
from nearkin.ranking import scoring
from nearkin.ranking.queries import QueryBatch, fitted_users
from nearkin.ranking.scoring import Reason
from nearkin.reading import sources
from nearkin.recommenders.recommender import Data, Recommender

# A prediction from a handful of ratings is often the top mark, so lists hold only items with this
# many ratings; in a small table, one for each so many users.
_ENOUGH_RATINGS = 20
_USERS_PER_RATING = 20


class Prediction(NamedTuple):
    rating: float
    neighbors: int
    """How many neighbors it rests on."""
    source: str
    """The predictor's name; or, where it fell back, "baseline", "user mean", "item mean" or "global mean"."""


class Estimates(NamedTuple):
    ratings: Array
    """Not yet clipped to the scale."""
    neighbors: Array
    sources: Array
    """Places in `RatingPredictor._sources`: the predictor itself is first, and the global mean last."""


class RatingPredictor(Recommender):
    """A recommender that predicts ratings. Its lists rank well-known items by their predicted rating."""

    def predict(self, user: Id, item: Id, *, unknown: str = "error") -> Prediction:
        """One rating. With `unknown="fallback"` an unknown user or item gets a marked fallback."""
        check_choice("unknown", unknown, ("error", "fallback"))
        users, items = self.ratings.user_ids, self.ratings.item_ids
        if unknown == "error":
            users.position(user, "user"), items.position(item, "item")
        found = self._predicted(np.array([users.find(user)]), np.array([items.find(item)]))
        return Prediction(found.ratings.item(), found.neighbors.item(), self._sources[found.sources.item()])

    def predict_all(self, pairs: Any) -> Any:
        """An Arrow table of user, item, rating, neighbors and source, in the order of `pairs`.

        `pairs` is `Ratings`, a user and item table, or a list of pairs. Unknown ids get marked fallbacks.
        """
        import pyarrow as pa

        (users, rows), (items, columns) = _pairs(pairs)
        found = self._predicted(
            self.ratings.user_ids.positions(users)[rows], self.ratings.item_ids.positions(items)[columns]
        )
        sources, codes = encode(self._sources)
        arrays = [
            users.to_arrow(rows),
            items.to_arrow(columns),
            *map(arrow_array, found[:2]),
            sources.to_arrow(codes[found.sources]),
        ]
        return pa.Table.from_arrays(arrays, ["user", "item", "rating", "neighbors", "source"])

    @property
    def _sources(self) -> tuple[str, ...]:
        raise NotImplementedError

    def _estimates(self, asked: QueryBatch, who: Array, items: Array) -> Estimates:
        """For each pair of a place in `asked` and an item, which is -1 if unknown."""
        raise NotImplementedError

    def _terms(self, asked: QueryBatch, item: int) -> list[Reason]:
        """The parts of one estimate."""
        raise NotImplementedError

    def _completed(self, data: Data) -> Data:
        if not data.ratings.has_values or not data.ratings.n_ratings:
            raise InputError(
                f"{type(self).__name__} predicts ratings, and this data has none. Use ItemKNN for clicks."
            )
        return data

    def _predicted(self, users: Array, items: Array) -> Estimates:
        distinct, who = np.unique(users, return_inverse=True)
        found = self._estimates(fitted_users(self.ratings, distinct), who, items)
        return found._replace(ratings=np.clip(found.ratings, *self.ratings.matrix.extent))

    def _votes(self, asked: QueryBatch) -> tuple[Matrix, Index]:
        return scoring.as_votes(self._votes_for(asked, self._listable(np.arange(self.ratings.n_items))))

    def _listable(self, items: Array) -> Array:
        matrix = self.ratings.matrix
        enough = max(1, min(_ENOUGH_RATINGS, matrix.n_rows // _USERS_PER_RATING))
        return np.compress(matrix.column_sizes[items] >= enough, items)

    def _votes_for(self, asked: QueryBatch, items: Array) -> Matrix:
        """Each user's estimates for some items, less those that fell back."""
        matrix = self.ratings.matrix
        who = np.repeat(np.arange(asked.n_users), len(items))
        found = self._estimates(asked, who, np.tile(items, asked.n_users))
        ratings = np.where((found.sources == 0) & (asked.history.sizes[who] > 0), found.ratings, np.nan)
        scores = scoring.dense_rows(np.clip(ratings, *matrix.extent).reshape(asked.n_users, len(items)))
        return Matrix(scores.indptr, items[scores.indices], scores.values, matrix.n_columns)

    def _reasons(self, asked: QueryBatch, item: int) -> list[Reason]:
        if item not in self._votes_for(asked, self._listable(np.array([item]))).indices:
            return []  # in a list it can only be a fill-in
        terms = self._terms(asked, item)
        total = sum(term.contribution for term in terms)
        return [
            *terms,
            Reason(None, float(np.clip(total, *self.ratings.matrix.extent)) - total, "limit of the scale"),
        ]


def _pairs(pairs: Any) -> list[tuple[Ids, Array]]:
    if isinstance(pairs, Ratings):
        return [(pairs.user_ids, pairs.matrix.entry_rows()), (pairs.item_ids, pairs.matrix.indices)]
    if sources.is_frame(pairs):
        from nearkin.reading.arrow import table_of
        from nearkin.reading.frames import long_entries
        from nearkin.reading.sheet import Sheet

        entries = long_entries(Sheet(table_of(pairs)), sources.Layout(rating=False, time=False))
        return [entries.users, entries.items]
    rows = (
        pairs.tolist()
        if isinstance(pairs, np.ndarray)
        else list(pairs)
        if isinstance(pairs, Iterable)
        else [pairs]
    )
    for place, row in enumerate(rows):
        if not isinstance(row, tuple | list) or len(row) < 2:
            raise InputError(f"Pair {place} is {row!r:.60}: give (user, item) pairs.")
    return [encode([row[at] for row in rows]) for at in (0, 1)]
