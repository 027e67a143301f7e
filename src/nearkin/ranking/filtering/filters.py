"""`Filters`: what a list may hold, from the options that a caller gives."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError, check_choice, check_count, check_number, warn
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings
from nearkin.ranking.filtering.item_columns import AVAILABLE, ItemColumns
from nearkin.ranking.queries.id_lists import known_positions, mask_of

Items: TypeAlias = Iterable[Id] | Id
"""Ids in any collection, a column of a data frame, an earlier list of results, or a single id."""
ItemsByUser: TypeAlias = Items | Mapping[Any, Iterable[Id]]
Where: TypeAlias = Mapping[str, object]


class Caps(NamedTuple):
    """The groups that each item belongs to, and how many items of each group a list may hold."""

    groups: Matrix
    limits: Array


class Filters(NamedTuple):
    """The options of a list, in positions."""

    allowed: Array | None = None
    """A mask over the items, if any are ruled out for everyone."""
    excluded: Matrix | None = None
    """For each user, items to leave out."""
    candidates: Matrix | None = None
    """For each user, the only items to choose from, each once."""
    caps: Caps | None = None
    diversity: float = 0.0
    fill: bool = True

    def take(self, users: Array) -> "Filters":
        """The filters of some of the users."""
        excluded, candidates = (
            None if lists is None else lists.take(users) for lists in (self.excluded, self.candidates)
        )
        return self._replace(excluded=excluded, candidates=candidates)

    def excluding(self, more: Matrix) -> "Filters":
        """The filters, with more items left out for each user."""
        return self._replace(excluded=more if self.excluded is None else ragged.joined(self.excluded, more))


def filters_of(
    columns: ItemColumns,
    users: Any,
    available: Array | None,
    exclude: ItemsByUser | None = None,
    only: ItemsByUser | None = None,
    where: Where | None = None,
    cap: Mapping[str, int] | None = None,
    diversity: float = 0.0,
    fill: bool = True,
) -> Filters:
    """Check the options of a list and turn them into positions.

    `users` are the ids of those asked about. `available` applies unless `where` names its column.
    """
    items, allowed, excluded, candidates = columns.items, available, None, None
    if where is not None:
        _check_mapping("where", where, "what it must hold, such as {'genre': 'Drama'}")
        if any(str(name).casefold() == AVAILABLE for name in where):
            allowed = None
        for name, condition in where.items():
            allowed = both(allowed, columns.meeting(name, condition))
    if only is not None and isinstance(only, Mapping) and _is_by_user(only, items):
        candidates = _by_user(items, only, users, "only")
    elif only is not None:
        allowed = both(allowed, mask_of(items, only, "only"))
    if exclude is not None and type(exclude) is not list and isinstance(exclude, Mapping):
        excluded = _by_user(items, exclude, users, "exclude")
    elif exclude is not None:
        allowed = both(allowed, mask_of(items, exclude, "exclude", mark=False))
    if type(diversity) is not float or diversity:
        diversity = check_number("diversity", diversity, 0, 1)
    if fill is not True:
        check_choice("fill", fill, (True, False))
    return Filters(
        allowed, excluded, candidates, None if cap is None else _caps(columns, cap), diversity, fill
    )


def both(allowed: Array | None, more: Array) -> Array:
    """The items that two masks allow. None allows all."""
    return more if allowed is None else allowed & more


def _check_mapping(name: str, value: object, meaning: str) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} maps a column to {meaning}, not {value!r:.60}.")


def _is_by_user(only: Mapping[Any, Any], items: Ids) -> bool:
    """Tell {user: items} from a mapping whose keys are the items, such as {item: amount in stock}."""
    if isinstance(only, Ratings) or (only and not any(key in items for key in only)):
        return not all(isinstance(value, Number) for value in only.values())
    return any(
        any(key in items for key in value)
        if isinstance(value, Mapping)
        else isinstance(value, Collection) and not isinstance(value, str)
        for value in only.values()
    )


def _by_user(items: Ids, given: Mapping[Any, Any], users: Any, name: str) -> Matrix:
    """A row of distinct items for each of `users`. It is empty for a user whom `given` lacks."""
    if len(users) == 1 and users[0] is None:
        raise InputError(f"{name} maps users to items, but no user is named here. Give a list of items.")
    keys, places = encode(list(given))
    lists = [np.empty(0, np.int32)] * (len(keys) + 1)
    rows = keys.positions(users)
    is_asked = np.isin(places, rows)
    for place, (key, theirs), asked in zip(places.tolist(), given.items(), is_asked.tolist(), strict=True):
        if isinstance(theirs, Number):
            raise InputError(
                f"{name} maps each user to a list of items, but has {key!r}: {theirs!r}. "
                "If its keys are the items, pass list(...) of it."
            )
        if asked:
            lists[place] = np.union1d(lists[place], known_positions(items, theirs, name))
    if len(users) > 1 and len(keys) and not is_asked.any():
        warn(f"{name} maps users to items, but none of its keys, such as {keys[0]!r}, is among these users.")
    chosen = [lists[row] for row in rows.tolist()]
    indptr = offsets_of(np.fromiter(map(len, chosen), np.int64, len(chosen)))
    return Matrix.of_ones(indptr, np.concatenate([lists[-1], *chosen]), len(items))


def _caps(columns: ItemColumns, cap: Mapping[str, int]) -> Caps | None:
    """The groups of all capped columns, numbered one column after another."""
    _check_mapping("cap", cap, "the most items of one value, such as {'genre': 2}")
    caps = None
    for name, most in cap.items():
        names, groups = columns.labels(name)
        limits = np.full(len(names), check_count(f"The cap on {name!r}", most))
        if caps is not None:
            limits = np.append(caps.limits, limits)
            earlier = Matrix.of_ones(caps.groups.indptr, caps.groups.indices, len(limits))
            later = Matrix.of_ones(groups.indptr, groups.indices + len(caps.limits), len(limits))
            groups = ragged.joined(earlier, later)
        caps = Caps(groups, limits)
    return caps
