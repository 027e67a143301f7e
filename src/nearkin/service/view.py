"""What a reader sees: a whole model, and the acknowledged events that it has yet to learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nearkin.core.errors import UnknownIdError
from nearkin.recommenders import Recommender
from nearkin.recommenders.recommender import Data
from nearkin.service.edits import Edits, Event


class Pending(NamedTuple):
    """One user's events, as their net effect."""

    is_forgotten: bool
    latest: dict[str, Event]
    """By item."""


@dataclass(frozen=True)
class View:
    """Never changed, only replaced, so a request that takes one needs no lock."""

    model: Recommender
    commits: tuple[Sequence[Event], ...] = ()
    n_events: int = 0
    pending: Mapping[str, Pending] = field(default_factory=dict)

    def after(self, *commits: Sequence[Event]) -> "View":
        touched: dict[str, Pending] = {}
        for events in commits:
            for event in events:
                user, item = event.user, event.item
                if item is None:
                    touched[user] = Pending(True, {})
                    continue
                if user not in touched:
                    is_forgotten, latest = self.pending.get(user) or (False, {})
                    touched[user] = Pending(is_forgotten, dict(latest))
                touched[user].latest[item] = event
        n_events = self.n_events + sum(map(len, commits))
        return View(self.model, self.commits + commits, n_events, {**self.pending, **touched})

    def ratings_of(self, user: str) -> dict[str, float]:
        """By the spelling of each item, and up to the last acknowledged write."""
        fitted, (is_forgotten, newer) = self.model.ratings, self.pending.get(user) or (False, {})
        older = fitted[user] if user in fitted and not is_forgotten else {}
        merged: dict[str, float | None] = {str(item): rating for item, rating in older.items()}
        merged |= {item: event.rating for item, event in newer.items()}
        ratings = {item: rating for item, rating in merged.items() if rating is not None}
        stays = user in fitted and not is_forgotten and (not newer or self.has_profile(user))
        if not ratings and not stays:
            raise unknown_user(user)
        return ratings

    def has_profile(self, user: str) -> bool:
        return self.model.user_info is not None and user in self.model.user_info.ids

    def fresh_history(self, user: str) -> dict[str, float] | None:
        """None where the model is up to date about this user."""
        if user in self.pending:
            return self.ratings_of(user)
        if user not in self.model.ratings:
            raise unknown_user(user)
        return None

    def data_for(self, user: str) -> Data:
        """The model's data, with this one user brought up to date."""
        if self.fresh_history(user) is None:
            return self.model.data
        is_forgotten, newer = self.pending[user]
        events = [Event(user)] * is_forgotten + list(newer.values())
        return Edits.of(events).applied_to(self.model.data)


def unknown_user(user: str) -> UnknownIdError:
    """Without the library's suggestions, which would give other users' ids away."""
    return UnknownIdError(f"Unknown user {user!r}.")
