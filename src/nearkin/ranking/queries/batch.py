"""`QueryBatch`: the users whom a model is asked about, and what is known of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings
from nearkin.data.sequences import Sequences

Seen = Literal["exclude", "allow", "only"]
"""What a list does with the items in the user's own history."""
Unknown = Literal["error", "popular"]
"""What a user gets whom the model does not know."""
SEEN, UNKNOWN = get_args(Seen), get_args(Unknown)


@dataclass(eq=False)
class QueryBatch:
    """Some users to score. Users and items are positions in the model's `ratings.user_ids` and `item_ids`.

    Attributes
    ----------
    ratings : Ratings
        What the model was fitted on.
    users : array
        Each user's position, or -1 for one whom the model does not know. A user may come several times.
    history : Matrix
        A row for each user, with one merged value for each of their items.
    seen : {"exclude", "allow", "only"}
        What the lists will do with those items. The caller applies it; a model need not.
    given : Sequences or None
        The events that the caller gave. Models read `events`, which holds these.
    keeps_stored : bool
        False where `given` takes the place of the stored events.
    profile : dict or None
        {column: value}, which describes the user, in a batch of one.
    is_anonymous : bool
        True in a batch of one for which the caller named no user.
    """

    ratings: Ratings
    users: Array
    history: Matrix
    seen: Seen = "exclude"
    given: Sequences | None = None
    keeps_stored: bool = True
    profile: Mapping[str, object] | None = None
    is_anonymous: bool = False

    @property
    def n_users(self) -> int:
        """How many users there are."""
        return len(self.users)

    @property
    def is_as_fitted(self) -> bool:
        """Whether each history is just what the model was fitted on."""
        return self.given is None

    @property
    def are_strangers(self) -> Array:
        """Mark the users of whom nothing is known."""
        return np.asarray((self.users < 0) & (self.given is None and self.profile is None))

    @property
    def skipped(self) -> Matrix:
        """The items that `seen` keeps out of each user's list."""
        if self.seen == "exclude":
            return self.history
        return Matrix.of_ones(np.zeros(self.n_users + 1, np.int64), np.empty(0), self.history.n_columns)

    @cached_property
    def events(self) -> Sequences:
        """Each user's events, oldest first, with repeats. They have times if the fitted data has."""
        if self.given is not None and not self.keeps_stored:
            return self.given
        known = np.flatnonzero(self.users >= 0)
        stored = ragged.placed(self.ratings.sequences.take(self.users[known]), known, self.n_users)
        return stored if self.given is None else followed_by(stored, self.given)

    @cached_property
    def moments(self) -> Array | None:
        """For each entry of `history`, the time or step of its last event; None without any order."""
        ratings, history = self.ratings, self.history
        if self.given is None and (stored := ratings.moments) is not None:
            if self.n_users == 1:
                return stored[ratings.matrix.indptr[self.users.item()] :][: history.n_entries]
            return np.asarray(stored[ranges(ratings.matrix.indptr[self.users], history.sizes)])
        if self.given is None:
            return None
        events = self.events
        if self.n_users == 1 and not self.keeps_stored and len(events.items) == history.n_entries:
            return np.asarray(events.moments[events.items.argsort()])
        last = merged(Matrix(events.indptr, events.items, events.moments, history.n_columns), adds_up=False)
        moments = np.full(history.n_entries, np.nan)
        _, here, there = np.intersect1d(cells_of(history), cells_of(last), True, return_indices=True)
        moments[here] = last.values[there]
        return moments

    def take(self, chosen: Array) -> "QueryBatch":
        """Some of the users, by their places in this batch."""
        given = None if self.given is None else self.given.take(chosen)
        return replace(self, users=self.users[chosen], history=self.history.take(chosen), given=given)


def fitted_users(ratings: Ratings, users: Array, seen: Seen = "exclude") -> QueryBatch:
    """A batch of users with their stored histories. An unknown one, -1, has an empty history."""
    matrix = ratings.matrix
    if len(users) and (first := users.item(0)) >= 0 and (len(users) == 1 or (np.diff(users) == 1).all()):
        return QueryBatch(ratings, users, matrix.between(first, first + len(users)), seen)
    known = np.flatnonzero(users >= 0)
    return QueryBatch(ratings, users, ragged.placed(matrix.take(users[known]), known, len(users)), seen)


def with_recent(queries: QueryBatch, recent: Sequences) -> QueryBatch:
    """Add a row of newer events to each user's history. They merge by the rule of the fitted data."""
    ratings = queries.ratings
    if ratings.rules.merge == "mean":  # a mean cannot be extended without the events behind it
        history = merged_as_fitted(followed_by(queries.events, recent), ratings)
    else:
        added = Matrix(recent.indptr, recent.items, recent.values, ratings.n_items)
        history = merged(ragged.joined(queries.history, added), ratings.rules.merge == "sum")
    given = recent if queries.given is None else followed_by(queries.given, recent)
    return replace(queries, history=history, given=given)


def without_returns(query: QueryBatch) -> QueryBatch:
    """Drop one user's returns, and the items that were wholly returned, as a fit does."""
    history, events = query.history.keep(query.history.values > 0), query.events
    is_kept = (events.values > 0) & np.isin(events.items, history.indices)
    kept = ragged.keep(events._replace(times=events.moments), is_kept)
    kept = kept._replace(times=None if events.times is None else kept.moments)
    return replace(query, history=history, given=kept, keeps_stored=False)


def merged_as_fitted(events: Sequences, ratings: Ratings) -> Matrix:
    """Merge each user's events about an item by the rule of `ratings`."""
    rows, rule = Matrix(events.indptr, events.items, events.values, ratings.n_items), ratings.rules.merge
    entries = merged(rows, rule == "sum")
    if rule != "mean":
        return entries
    _, entry, counts = np.unique(cells_of(rows), return_inverse=True, return_counts=True)
    return entries.with_values(np.bincount(entry, rows.values, len(counts)) / counts)


def followed_by(earlier: Sequences, later: Sequences) -> Sequences:
    """Each user's events in `earlier`, and then those in `later`."""
    both = ragged.joined(*(events._replace(times=events.moments) for events in (earlier, later)))
    return both._replace(times=None if earlier.times is None else both.moments)


def merged(events: Matrix, adds_up: bool) -> Matrix:
    """Sort each row by item, and keep the last value of a repeated item, or else their sum."""
    cells = cells_of(events)
    order = cells.argsort(kind="stable")
    cells, values = cells[order], events.values[order]
    is_last = np.ones(len(cells), bool)
    is_last[:-1] = cells[1:] != cells[:-1]
    if not adds_up:
        return Matrix(events.indptr, events.indices[order], values, events.n_columns).keep(is_last)
    totals = np.bincount(offsets_of(is_last)[:-1], values)
    summed = Matrix(
        offsets_of(is_last)[events.indptr], events.indices[order][is_last], totals, events.n_columns
    )
    return summed if (totals != 0).all() else summed.keep(totals != 0)  # all of it was returned


def cells_of(matrix: Matrix) -> Array:
    """One number for each entry, which sorts by row and then by column."""
    return np.asarray(matrix.entry_rows().astype(np.int64) * matrix.n_columns + matrix.indices)
