"""`RatingPredictor`: the calls that every predictor of ratings answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError, check_choice
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.ranking.queries.batch import QueryBatch, fitted_users
from nearkin.ranking.scores.votes import Reason, Scores, Votes
from nearkin.reading import sources
from nearkin.recommenders.model import Data
from nearkin.recommenders.recommender import Recommender

if TYPE_CHECKING:
    import pyarrow as pa

# A prediction from a handful of ratings is often the top mark, so lists hold only items with this
# many ratings; in a small table, one for each so many users.
_ENOUGH_RATINGS = 20
_USERS_PER_RATING = 20


class Prediction(NamedTuple):
    """One predicted rating.

    Attributes
    ----------
    rating : float
        It lies within the range of the fitted ratings.
    neighbors : int
        How many neighbors it rests on.
    source : str
        The predictor's name; or, where it fell back, "baseline", "user mean", "item mean" or "global mean".
    """

    rating: float
    neighbors: int
    source: str


class Estimates(NamedTuple):
    """Predictions for many pairs, as arrays."""

    ratings: Array
    """Not yet clipped to the scale."""
    neighbors: Array
    sources: Array
    """Places in `RatingPredictor._sources`: the predictor itself is first, and the global mean last."""


class RatingPredictor(Recommender):
    """A recommender that predicts ratings. Its lists rank well-known items by their predicted rating."""

    def predict(self, user: Id, item: Id, *, unknown: Literal["error", "fallback"] = "error") -> Prediction:
        """Predict one rating.

        Parameters
        ----------
        user, item : id
            Who would rate what.
        unknown : {"error", "fallback"}, default "error"
            What an unknown user or item gets. A fallback is named in the result's `source`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> model = nk.RatingKNN(metric="pearson", k=None, center=None).fit(nk.datasets.critics())
        >>> round(model.predict("Toby", "The Night Listener").rating, 2)
        3.35
        """
        check_choice("unknown", unknown, ("error", "fallback"))
        users, items = self.ratings.user_ids, self.ratings.item_ids
        if unknown == "error":
            users.position(user, "user"), items.position(item, "item")
        found = self._predicted(np.array([users.find(user)]), np.array([items.find(item)]))
        return Prediction(found.ratings.item(), found.neighbors.item(), self._sources[found.sources.item()])

    def predict_all(self, pairs: object) -> "pa.Table":
        """Predict many ratings. Unknown ids get fallbacks.

        Parameters
        ----------
        pairs
            A list of (user, item) pairs, a table with those columns, or `Ratings`.

        Returns
        -------
        pyarrow.Table
            The columns user, item, rating, neighbors and source, in the order of `pairs`.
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

    def _estimates(self, queries: QueryBatch, who: Array, items: Array, threads: int | None) -> Estimates:
        """Predict for each pair of a place in `queries` and an item, which is -1 if unknown."""
        raise NotImplementedError

    def _terms(self, queries: QueryBatch, item: int) -> list[Reason]:
        """Split one estimate into its parts."""
        raise NotImplementedError

    def completed(self, data: Data) -> Data:
        if not data.ratings.has_values or not data.ratings.n_ratings:
            raise InputError(
                f"{type(self).__name__} predicts ratings, and this data has none. Use ItemKNN for clicks."
            )
        return data

    def _predicted(self, users: Array, items: Array) -> Estimates:
        distinct, who = np.unique(users, return_inverse=True)
        found = self._estimates(fitted_users(self.ratings, distinct), who, items, self._resources.threads)
        return found._replace(ratings=np.clip(found.ratings, *self.ratings.matrix.extent))

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores:
        return PredictedScores(self, queries, resources.threads)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        if np.isnan(
            self._list_scores(query, np.zeros(1, np.int64), np.array([item]), self._resources.threads)
        ):
            return []  # in a list it can only be a fill-in
        terms = self._terms(query, item)
        total = sum(term.contribution for term in terms)
        clipped = float(np.clip(total, *self.ratings.matrix.extent))
        return [*terms, Reason(None, clipped - total, "limit of the scale")]

    @cached_property
    def _is_listable(self) -> Array:
        """Mark the items that have enough ratings to be in a list."""
        matrix = self.ratings.matrix
        return matrix.column_sizes >= max(1, min(_ENOUGH_RATINGS, matrix.n_rows // _USERS_PER_RATING))

    def _list_scores(self, queries: QueryBatch, who: Array, items: Array, threads: int | None) -> Array:
        """The predictions by which lists rank some pairs; NaN for a fallback or a little-known item."""
        found = self._estimates(queries, who, items, threads)
        counts = (found.sources == 0) & (queries.history.sizes[who] > 0) & self._is_listable[items]
        return np.where(counts, np.clip(found.ratings, *self.ratings.matrix.extent), np.nan)


@dataclass(eq=False)
class PredictedScores(Scores):
    """Predicted ratings as the scores of a batch."""

    model: RatingPredictor
    queries: QueryBatch
    threads: int | None

    def at(self, wanted: Matrix) -> Array:
        return self.model._list_scores(self.queries, wanted.entry_rows(), wanted.indices, self.threads)

    def as_votes(self) -> Votes:
        items, n_users = np.flatnonzero(self.model._is_listable), self.queries.n_users
        indptr, n_items = np.arange(n_users + 1) * len(items), self.queries.history.n_columns
        every_pair = Matrix.of_ones(indptr, np.tile(items.astype(np.int32), n_users), n_items)
        return self.only(every_pair)


def _pairs(pairs: Any) -> list[tuple[Ids, Array]]:
    """The users and the items of some pairs, each as distinct ids and a position for every pair."""
    if isinstance(pairs, Ratings):
        return [(pairs.user_ids, pairs.matrix.entry_rows()), (pairs.item_ids, pairs.matrix.indices)]
    if sources.is_frame(pairs):
        return list(sources.pairs_of(pairs))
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
