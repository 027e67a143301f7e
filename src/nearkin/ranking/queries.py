"""Whom a recommender is asked about."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_choice, warn
from nearkin.core.ids import Id, Ids
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features
from nearkin.reading.arrow import table_of
from nearkin.reading.sources import by_label, is_frame

_NAMED = 5


class QueryBatch(NamedTuple):
    users: Array
    """Each one's position among the fitted users, or -1."""
    history: Matrix
    """Each one's ratings, as they were given, over the model's items."""
    is_as_fitted: bool = True
    """False where the caller gave a history in place of the fitted one."""

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def seen(self) -> ragged.Positions:
        return ragged.Positions(self.history.indptr, self.history.indices)

    def take(self, chosen: Array) -> "QueryBatch":
        return QueryBatch(self.users[chosen], self.history.take(chosen), self.is_as_fitted)


def fitted_users(ratings: Ratings, users: Array) -> QueryBatch:
    """Users by position. An unknown one, -1, has an empty history."""
    matrix = ratings.matrix
    if len(users) and (first := users.item(0)) >= 0 and (len(users) == 1 or (np.diff(users) == 1).all()):
        return QueryBatch(users, matrix.between(first, first + len(users)))
    known = matrix.take(users[users >= 0])
    indptr = ragged.placed(
        ragged.Positions(known.indptr, known.indices), np.flatnonzero(users >= 0), len(users)
    ).indptr
    return QueryBatch(users, Matrix(indptr, known.indices, known.values, matrix.n_columns))


def one_user(ratings: Ratings, user: Id | None, history: Any, like: float, unknown: str) -> QueryBatch:
    """A fitted user, a history, or a user whose history is given afresh."""
    check_choice("unknown", unknown, ("error", "popular"))
    if user is None and history is None:
        raise InputError("Give a user, or a history of items.")
    must_exist = unknown == "error" and history is None
    position = (
        -1
        if user is None
        else ratings.user_ids.position(user, "user")
        if must_exist
        else ratings.user_ids.find(user)
    )
    if history is None:
        return fitted_users(ratings, np.array([position]))
    return QueryBatch(np.array([position]), _history(ratings.item_ids, history, like), is_as_fitted=False)


def listed(ids: Any, name: str) -> Any:
    """Ids from any collection. A lone id counts as a list of one."""
    if (type(ids) is list and ids and type(ids[0]) in (int, str)) or isinstance(ids, Ids | np.ndarray):
        return ids
    if isinstance(ids, Features):
        return ids.ids
    if hasattr(ids, "columns") and is_frame(ids):
        table = table_of(ids)
        if table.num_columns != 1 and len(ids.columns) != 1:
            raise InputError(f"{name} takes one column of ids, not a table of {table.column_names}.")
        ids = table.columns[-1]
    if hasattr(ids, "to_pylist"):
        return ids.to_pylist()
    if isinstance(ids, str | int | np.integer):
        return [ids]
    if not isinstance(ids, Iterable):
        raise InputError(f"{name} takes a list of ids, not {ids!r:.60}.")
    ids = list(ids)
    if ids and isinstance(ids[0], list | dict | set):
        raise InputError(f"{name} takes a list of ids, but holds {ids[0]!r:.60}.")
    is_result = ids and getattr(ids[0], "_fields", ())[:2] == ("id", "score")  # an earlier list of ours
    return [getattr(one, "id", one) for one in ids] if is_result else ids


def _history(items: Ids, history: Any, like: float) -> Matrix:
    history = by_label(history)
    rated = history if isinstance(history, Mapping) else dict.fromkeys(listed(history, "history"))
    values = [like if value is None else value for value in rated.values()]
    if set(map(type, values)) <= {int, float}:  # the usual history needs none of the checks below
        places, numbers = items.positions(list(rated)), np.array(values, np.float64)
        order = places.argsort()
        if (np.diff(places[order], prepend=-1) > 0).all() and np.isfinite(numbers).all():
            return Matrix(np.array([0, len(order)]), places[order], numbers[order], len(items))
    given = Ratings({"history": dict(zip(rated, values, strict=True))}, duplicates="latest")
    places = items.positions(given.item_ids)[given.matrix.indices]
    if (is_unknown := places < 0).any():
        skipped = given.item_ids.at(given.matrix.indices[is_unknown])
        more = f" and {len(skipped) - _NAMED:,} more" if len(skipped) > _NAMED else ""
        warn(f"Skipped what the model does not know: {', '.join(map(repr, skipped[:_NAMED]))}{more}.")
    known = ~is_unknown
    return Matrix(np.array([0, known.sum()]), places[known], given.matrix.values[known], len(items))
