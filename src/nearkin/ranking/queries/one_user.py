"""The query batch of the one user whom a call asks about."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from nearkin.core.errors import InputError, Option, check_choice
from nearkin.core.ids import Id
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.data.sequences import Sequences
from nearkin.ranking.queries.batch import (
    SEEN,
    UNKNOWN,
    QueryBatch,
    Seen,
    Unknown,
    fitted_users,
    with_recent,
    without_returns,
)
from nearkin.ranking.queries.histories import History, events_from, with_history


class Fitted(Protocol):
    """What is needed of a model to read a question. `recommenders.model.Model` describes each member."""

    default_seen: Seen
    reads_profiles: bool

    @property
    def ratings(self) -> Ratings: ...
    @property
    def feedback(self) -> Feedback: ...
    @property
    def latest_moment(self) -> float: ...


def one_user(
    model: Fitted,
    user: Id | None,
    history: History | None,
    recent: History | None,
    profile: Mapping[str, object] | None,
    seen: Seen | None,
    unknown: Unknown,
) -> QueryBatch:
    """Check the arguments of `recommend` that say who is asked about, and make a batch of that user."""
    ratings, seen = model.ratings, seen_for(model, seen)
    if unknown != "error":
        check_choice("unknown", unknown, UNKNOWN)
    if user is None and history is None and recent is None and profile is None:
        raise InputError("Give a user, or a history of items.")
    position = -1 if user is None else ratings.user_ids.find(user)
    if position < 0 and user is not None and unknown == "error" and history is None and profile is None:
        ratings.user_ids.position(user, "user")  # which raises, and suggests near ids

    if history is None:
        query = fitted_users(ratings, np.array([position]), seen)
    else:
        events = events_from(history, "history", ratings, model.feedback, model.latest_moment)
        query = with_history(ratings, np.array([position]), events, seen)
        # A mapping holds totals and no events, so a value below 0 in it is a dislike.
        if type(history) is list or not isinstance(history, Mapping):
            query = _netted(query, events)
    if recent is not None:
        latest = model.latest_moment if history is None else events.moments.max(initial=model.latest_moment)
        newer = events_from(recent, "recent", ratings, model.feedback, latest)
        query = _netted(with_recent(query, newer), newer)
    if profile is not None:
        _check_profile(model, profile)
        query.profile = profile
    query.is_anonymous = user is None
    return query


def seen_for(model: Fitted, seen: Seen | None) -> Seen:
    """The caller's choice, or else the model's default."""
    if seen is None:
        return model.default_seen
    check_choice("seen", seen, SEEN)
    return seen


def _netted(query: QueryBatch, given: Sequences) -> QueryBatch:
    """Apply any returns among the events that were just given."""
    has_returns = query.ratings.rules.nets_returns and min(given.values.tolist(), default=1) <= 0
    return without_returns(query) if has_returns else query


def _check_profile(model: Fitted, profile: object) -> None:
    if not model.reads_profiles:
        raise InputError(
            f"{type(model).__name__} does not compare profiles, so leave out ",
            Option("profile"),
            ", or use DemographicKNN or a hybrid with it.",
        )
    if not isinstance(profile, Mapping) or not profile:
        raise InputError(f"A profile maps columns to values, such as {{'age': 31}}, not {profile!r:.60}.")
