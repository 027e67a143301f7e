"""What was written to the service: single events, and the net effect of many."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.ids import PLAIN_INTEGER, Ids, encode
from nearkin.data import changes
from nearkin.data.entries import assemble
from nearkin.data.ratings import Ratings
from nearkin.recommenders.recommender import Data

_spells_integer = re.compile(PLAIN_INTEGER).fullmatch


class Event(NamedTuple):
    """A rating. With no rating, the removal of one; with no item either, the forgetting of the user."""

    user: str
    item: str | None = None
    rating: float | None = None
    time: float | None = None
    """When a rating arrived, in seconds since 1970. Without it, time decay would take it for the oldest."""


class Edits(NamedTuple):
    """Applied in this order: forget, remove, add. Applying them twice changes nothing more."""

    forgotten: frozenset[str]
    """Digests, so that no id of a forgotten user is kept."""
    removed: Ratings
    added: Ratings

    @classmethod
    def of(cls, events: Iterable[Event], forgotten: Iterable[str] = ()) -> "Edits":
        latest: dict[str, dict[str, Event]] = {}
        digests = set(forgotten)
        for event in events:
            if event.item is None:
                latest.pop(event.user, None)
                digests.add(digest(event.user))
            else:
                latest.setdefault(event.user, {})[event.item] = event
        net = [event for theirs in latest.values() for event in theirs.values()]
        return cls(
            frozenset(digests),
            _table([event for event in net if event.rating is None]),
            _table([event for event in net if event.rating is not None]),
        )

    def then(self, later: "Edits") -> "Edits":
        return Edits(
            self.forgotten | later.forgotten,
            changes.updated(later._forgetting(self.removed), later.removed, later.added),
            changes.updated(later._forgetting(self.added), later.added, later.removed, by_time=False),
        )

    @property
    def is_empty(self) -> bool:
        return not (self.forgotten or self.removed.n_ratings or self.added.n_ratings)

    def applied_to(self, data: Data) -> Data:
        info = data.user_info
        if info is not None and self.forgotten:
            info = info.subset(~self._are_forgotten(info.ids))
        added = self.added
        if data.ratings.times is None:
            added = Ratings.from_parts(added.parts._replace(times=None), check=False)
        # The order of arrival decides: a clock that is behind must not cost an acknowledged rating.
        ratings = changes.updated(self._forgetting(data.ratings), added, self.removed, by_time=False)
        return data._replace(ratings=ratings, user_info=info)

    def _forgetting(self, ratings: Ratings) -> Ratings:
        if not self.forgotten or not (gone := self._are_forgotten(ratings.user_ids)).any():
            return ratings
        left = changes.updated(ratings, remove=ratings.keep(ratings.matrix.per_entry(gone)))
        # A user who had no rating to lose is still listed.
        listed = np.isin(np.arange(left.n_users), left.user_ids.positions(ratings.user_ids.subset(gone)))
        return changes.reindexed(left, left.user_ids.subset(~listed), left.item_ids)

    def _are_forgotten(self, users: Ids) -> Array:
        return np.fromiter((digest(str(user)) in self.forgotten for user in users), bool, len(users))


def digest(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()


def _table(events: list[Event]) -> Ratings:
    """Not read as rows, where a user called "user" who rates "item" would be refused as a header."""
    if not events:
        return Ratings([])
    users, items, ratings, times = zip(*events, strict=True)
    values, stamps = (None if ratings[0] is None else np.array(column, float) for column in (ratings, times))
    return Ratings.from_parts(
        assemble(encode(map(_typed, users)), encode(map(_typed, items)), values, stamps)
    )


def _typed(id: str) -> int | str:
    """A new id that spells an integer must not turn a table of integer ids into one of text."""
    return int(id) if _spells_integer(id) else id
