"""What a reader sees: a whole model, and the acknowledged changes that it has yet to learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.errors import UnknownIdError
from nearkin.data.ratings import Ratings
from nearkin.recommenders.model import Data
from nearkin.service.log.edits import Change, Edits, Event, ItemChange, weight_of
from nearkin.service.served import Served
from nearkin.service.source import Source


class Entry(NamedTuple):
    """One item of a user's history."""

    item: Any
    value: float
    time: float | None


@dataclass(frozen=True)
class View:
    """Never changed, only replaced, so a request that takes one needs no lock."""

    source: Source
    served: Served
    commits: tuple[Sequence[Change], ...] = ()
    n_changes: int = 0
    pending: Mapping[str, Sequence[Change]] = field(default_factory=dict)
    """The changes of `commits`, by user."""

    def after(self, *commits: Sequence[Change]) -> "View":
        """This view with more changes."""
        touched: dict[str, list[Change]] = {}
        for change in (change for commit in commits for change in commit):
            if not isinstance(change, ItemChange) and change.user is not None:
                if change.user not in touched:
                    touched[change.user] = list(self.pending.get(change.user, ()))
                touched[change.user].append(change)
        n_changes, pending = self.n_changes + sum(map(len, commits)), {**self.pending, **touched}
        return View(self.source, self.served, self.commits + commits, n_changes, pending)

    def knows(self, user: str) -> bool:
        """Whether the model or the pending changes hold anything of a user."""
        model = self.served.model
        has_profile = model.user_info is not None and user in model.user_info.ids
        return user in model.ratings or user in self.pending or has_profile

    def is_quick_list(self, user: str | None, n_given: int) -> bool:
        """`Served.is_quick_list`, with the user's pending changes."""
        if user is not None and user in self.pending:
            n_given += len(self.pending[user])
            return self.served.is_quick_list(user, n_given) and self.recent_of(user) is not None
        return self.served.is_quick_list(user, n_given)

    def recent_of(self, user: str) -> list[tuple[str, float | None]] | None:
        """A user's pending (item, value) pairs, or None if some change does more than add to the history."""
        rules, recent = self.served.model.ratings.rules, list[tuple[str, float | None]]()
        for change in self.pending.get(user, ()):
            if not isinstance(change, Event) or rules.merge == "mean":
                return None
            if rules.merge != "sum":
                if change.is_dated and change.value is not None:  # it may be older than the pair's rating
                    return None
                recent.append((change.item, change.value))
            elif min(value := change.value or 0, weight := weight_of(change.kind, rules.weights)) > 0:
                recent.append((change.item, value * weight))
            else:
                return None
        return recent

    def data_for(self, user: str) -> Data:
        """The model's data, with this one user brought up to date. That copies the ratings."""
        data = self.served.model.data
        if pending := self.pending.get(user):
            data = Edits.of(pending).applied_to(data)
        if user not in data.ratings:
            raise unknown_user(user)
        return data

    def history_of(self, user: str) -> list[Entry]:
        """A user's items up to the last acknowledged write, oldest first where that is known."""
        return _entries(self.data_for(user).ratings, user)


def unknown_user(user: str) -> UnknownIdError:
    """Without the library's suggestions, which would give other users' ids away."""
    return UnknownIdError(f"Unknown user {user!r}.")


def _entries(ratings: Ratings, user: str) -> list[Entry]:
    matrix, at = ratings.matrix, ratings.user_ids.find(user)
    cells = np.arange(*matrix.indptr[at : at + 2])
    if (moments := ratings.moments) is not None:
        cells = cells[np.nan_to_num(moments[cells], nan=-np.inf).argsort(kind="stable")]
    times = [None] * len(cells) if ratings.times is None else ratings.times[cells].tolist()
    return list(map(Entry, ratings.item_ids.at(matrix.indices[cells]), matrix.values[cells].tolist(), times))
