"""The changes that clients send, and the net effect of many on a model's data."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.ids import PLAIN_INTEGER, Ids, encode
from nearkin.data import changes
from nearkin.data.ratings import Ratings
from nearkin.data.weights import Weights, weights_of_kinds
from nearkin.reading.columns import Coded, Columns
from nearkin.recommenders.model import Data
from nearkin.service.log.item_table import with_cells

_spells_integer = re.compile(PLAIN_INTEGER).fullmatch


class Event(NamedTuple):
    """A rating, a click, a purchase or a return."""

    user: str | None
    """None for a guest."""
    item: str
    value: float | None = None
    time: float = 0.0
    basket: str | None = None
    kind: str | None = None
    is_dated: bool = False
    """Whether the client gave `time`. Otherwise it is the time of arrival."""
    replaces: bool = False
    """Whether it takes the place of the pair's earlier events, as a new number of stars does."""
    key: str | None = None
    """A digest by which a retry is known."""


class Removal(NamedTuple):
    """The end of all events of one user about one item."""

    user: str
    item: str


class Forgetting(NamedTuple):
    """The end of all that is known about a user."""

    user: str


class ItemChange(NamedTuple):
    """A new item, or news of a known one."""

    item: str
    cells: Mapping[str, Any]
    """By column of the item table."""


Change = Event | Removal | Forgetting | ItemChange


class Edits(NamedTuple):
    """The net effect of some changes. It applies in the order of the fields."""

    forgotten: frozenset[str] = frozenset()
    """Digests, so that no id of a forgotten user is kept."""
    removed: Sequence[Removal] = ()
    events: Sequence[Event] = ()
    cells: Mapping[str, Mapping[str, Any]] | None = None
    """By item, and then by column."""

    @classmethod
    def of(cls, history: Sequence[Change]) -> "Edits":
        """Sum up changes, given oldest first."""
        forgotten: set[str | None] = set()
        removed: set[tuple[str | None, str]] = set()
        events, cells = [], dict[str, Mapping[str, Any]]()
        for change in reversed(history):  # so that what undoes an event is known when it is met
            if isinstance(change, ItemChange):
                cells[change.item] = {**change.cells, **cells.get(change.item, {})}
            elif isinstance(change, Forgetting):
                forgotten.add(change.user)
            elif change.user not in forgotten and (pair := (change.user, change.item)) not in removed:
                if isinstance(change, Event):
                    events.append(change)
                if isinstance(change, Removal) or change.replaces:
                    removed.add(pair)
        removals = [Removal(str(user), item) for user, item in removed]
        return cls(frozenset(digest(str(user)) for user in forgotten), removals, events[::-1], cells)

    @property
    def is_empty(self) -> bool:
        return not any(self)

    def applied_to(self, data: Data) -> Data:
        """A model's data after these edits."""
        users, items = data.user_info, data.item_info
        if users is not None and self.forgotten:
            users = users.subset(~self._are_forgotten(users.ids))
        if self.cells:
            items = with_cells(
                items or data.ratings.titles, {typed(id): row for id, row in self.cells.items()}
            )
        return data._replace(ratings=self.ratings_after(data.ratings), item_info=items, user_info=users)

    def ratings_after(self, ratings: Ratings) -> Ratings:
        """Some ratings after these edits."""
        if self.forgotten and (gone := self._are_forgotten(ratings.user_ids)).any():
            ratings = _without_users(ratings, gone)
        if not (self.events or self.removed):
            return ratings
        removed = Columns(_coded(one.user for one in self.removed), _coded(one.item for one in self.removed))
        added = _columns(self.events, ratings)
        return changes.updated(_with_scale_for(ratings, added.values), added, removed)

    def _are_forgotten(self, users: Ids) -> Array:
        return np.fromiter((digest(str(user)) in self.forgotten for user in users), bool, len(users))


@lru_cache(maxsize=256)
def weight_of(kind: str | None, weights: Weights) -> float:
    """What an event of some kind is worth. A kind with no weight is refused."""
    return 1.0 if kind is None else weights_of_kinds(Ids.of([kind]), weights)[0]


def digest(text: str) -> str:
    """What the log keeps in place of a forgotten id, or of a key."""
    return hashlib.sha256(text.encode()).hexdigest()


def typed(id: str) -> int | str:
    """An id as a number if it spells one, so that it does not turn a table of integer ids into text."""
    return int(id) if _spells_integer(id) else id


def _without_users(ratings: Ratings, gone: Array) -> Ratings:
    log, users = ratings.log, ratings.user_ids
    theirs = log.take(np.append(gone, False)[log.users])  # the last cell is for guests
    left = changes.updated(ratings, remove=Columns((users, theirs.users), (ratings.item_ids, theirs.items)))
    return changes.without_idle(left, users.subset(gone), None)  # one who had no event is still listed


def _with_scale_for(ratings: Ratings, values: Array | None) -> Ratings:
    """Make room for stars that fit the source's scale. Other writes may have narrowed that of `ratings`."""
    if values is None or ratings.rules.merge == "sum" or not ratings.feedback.off_scale(values).any():
        return ratings
    _, low, high = ratings.feedback
    rules = ratings.rules._replace(scale=(min(low, float(values.min())), max(high, float(values.max()))))
    return Ratings.from_parts(ratings.parts, check=False, source=ratings.source._replace(rules=rules))


def _columns(events: Sequence[Event], ratings: Ratings) -> Columns:
    """Events as columns. Where the ratings have steps and no times, a time serves as a late step."""
    values, baskets, kinds = ([getattr(one, name) for one in events] for name in ("value", "basket", "kind"))
    has_values = ratings.has_values and any(value is not None for value in values)
    times = np.array([one.time for one in events], float)
    return Columns(
        users=_coded(one.user for one in events),
        items=_coded(one.item for one in events),
        values=np.array([1 if value is None else value for value in values], float) if has_values else None,
        times=None if ratings.times is None else times,
        steps=times if ratings.has_order and ratings.times is None else None,
        baskets=_coded(baskets) if any(baskets) else None,
        kinds=_coded(kinds) if any(kinds) else None,
    )


def _coded(column: Iterable[str | None]) -> Coded:
    cells = list(column)
    ids, known = encode(typed(cell) for cell in cells if cell is not None)
    positions = np.full(len(cells), -1, np.int32)
    positions[np.array([cell is not None for cell in cells], bool)] = known
    return ids, positions
