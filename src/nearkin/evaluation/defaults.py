"""What `tune` and the commands choose when they are not told: the split, the goal and the models."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nearkin.core.errors import InputError
from nearkin.data.ratings import Ratings
from nearkin.evaluation.cases import Goal
from nearkin.evaluation.lookup import items_per_user
from nearkin.evaluation.order import has_times, moments_of
from nearkin.evaluation.splits import Method, split
from nearkin.evaluation.truth import Truth
from nearkin.features.table import Features

GIVEN_OF_HELD_OUT_USERS = 0.5
PREDICTORS = ("rating-knn", "baseline")

_BLEND = "item-knn+content-knn:weight=learned"
_ENOUGH_KNOWN_USERS = 500
_MOST_COLD = 0.5
_MANY_NEW = 0.2
_LONGEST_VISIT = 24 * 60 * 60
_MOST_GRAPH_WORK = 1e10
_MOST_ITEMS_FOR_EASE = 12_000  # its time grows with the cube of the items


class Halves(NamedTuple):
    """A split, and how it was made."""

    train: Ratings
    test: Ratings
    method: Method


def usual_split(ratings: Ratings, size: float, seed: int) -> Halves:
    """The most honest split that can tell models apart. `size` is a share, or a number of events per user.

    That is a cut in time, unless it leaves few users on both sides: all models treat cold users alike.
    """
    is_share = size < 1
    if is_share and has_times(ratings):
        train, test = split(ratings, "time", size, seed)
        if _has_enough_known_users(train, test) or are_visits(ratings):
            return Halves(train, test, "time")
    if is_share and are_visits(ratings):
        return Halves(*split(ratings, "users", size, seed), "users")
    if (moments := moments_of(ratings)) is not None and moments.min() < moments.max():
        with suppress(InputError):  # where each user has one basket, none has a last one to give
            return Halves(*split(ratings, "last", size, seed), "last")
    return Halves(*split(ratings, "random", size, seed), "random")


def usual_goal(train: Ratings, test: Ratings) -> Goal:
    """A held-out visit has no past, so all that can be asked of it is what comes next."""
    return "next-item" if not _has_enough_known_users(train, test) and are_visits(test) else "all"


def usual_given(method: Method | None, goal: Goal, user_info: Features | None) -> float:
    """Of a held-out user without a profile, a model must be shown something."""
    return GIVEN_OF_HELD_OUT_USERS if method == "users" and goal == "all" and user_info is None else 0


def baselines_for(truth: Truth) -> list[str]:
    """The names of the models that give everyone the same list."""
    return ["popular", "trending"] if has_times(truth.train) else ["popular"]


def fill_in_for(truth: Truth) -> str:
    """The name of the baseline whose list tops up the others."""
    return "popular" if "trend" in truth.unsuited_settings else baselines_for(truth)[-1]


def suited_models(
    truth: Truth, item_info: Features | None, user_info: Features | None, thorough: bool = False
) -> list[str]:
    """The names of the models that are worth trying on a split. Only `thorough` admits the slower ones."""
    train = truth.train
    needs_content = _has_features(item_info) and truth.new_item_share >= _MANY_NEW
    if truth.new_item_share == 1:  # no other model could score a hit
        return ["item-knn", "content-knn", _BLEND] if needs_content else ["item-knn"]
    if not truth.history_sizes.any():  # only a profile could tell one user from another
        return ["item-knn", "demographic-knn"] if _has_features(user_info) else ["item-knn"]
    # `GraphFilter` passes over the ratings for each list, and for each of the users that it learns from.
    graph_work = (truth.n_cases + min(12_000, 3 * train.n_users + 4_000)) * train.n_ratings
    suits = {
        "item-knn": True,
        "user-knn": truth.goal != "next-item",
        "next-item": train.has_order and "recency" not in truth.unsuited_settings,
        "buy-again": truth.seen != "exclude",
        "graph-filter": graph_work <= _MOST_GRAPH_WORK * (10 if thorough else 1),
        "ease": thorough and train.n_items <= _MOST_ITEMS_FOR_EASE,
        "content-knn": needs_content or (thorough and _has_features(item_info)),
        _BLEND: needs_content,
        "demographic-knn": _has_features(user_info)
        and (thorough or truth.is_cold.sum() >= _MANY_NEW * truth.n_cases),
    }
    return [name for name, is_suited in suits.items() if is_suited]


def are_visits(ratings: Ratings) -> bool:
    """Whether the users are short visits, whose clicks come one after another."""
    if not ratings.has_order or ratings.feedback.kind == "stars":
        return False
    events = ratings.sequences
    several = np.flatnonzero(events.sizes > 1)
    spans = events.moments[events.indptr[several + 1] - 1] - events.moments[events.indptr[several]]
    return bool(len(spans) and 0 < np.median(spans) < _LONGEST_VISIT)


def _has_features(table: Features | None) -> bool:
    return table is not None and any(name != table.title_column for name in table.table.column_names)


def _has_enough_known_users(train: Ratings, test: Ratings) -> bool:
    in_train = items_per_user(train, test.user_ids)
    is_known = in_train[test.matrix.sizes > 0] > 0
    return bool(is_known.sum() >= min(_ENOUGH_KNOWN_USERS, max((1 - _MOST_COLD) * len(is_known), 1)))
