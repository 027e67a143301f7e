"""One user's `history` or `recent` events, from the forms in which callers give them."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option, warn
from nearkin.core.ids import Id, Ids
from nearkin.core.matrix import Matrix
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.data.sequences import Sequences
from nearkin.ranking.queries.batch import QueryBatch, Seen, merged_as_fitted
from nearkin.ranking.queries.id_lists import listed
from nearkin.reading import sources

History: TypeAlias = Iterable[Id] | Mapping[Any, float | None] | Id
"""Items, (item, value) or (item, value, time), oldest first; {item: value}; or one user's Ratings."""

_MOST_NAMED = 5


def events_from(given: Any, name: str, ratings: Ratings, feedback: Feedback, after: float) -> Sequences:
    """Read one user's events. Those without a time follow the moment `after`, a second apart.

    A set has no order, and neither has a mapping that is a whole `history`: all share one moment.
    """
    items, values, times, is_ordered = _parts_of(given, name, ratings.item_ids)
    positions = ratings.item_ids.positions(items)
    numbers = (
        np.full(len(items), feedback.like) if values is None else _numbers(values, items, name, feedback)
    )
    if times is not None and ratings.times is None:
        raise InputError(f"The model was fitted without times, so leave them out of {name}.")
    moments = (
        _seconds(times)
        if times
        else after + (np.arange(1, len(items) + 1) if is_ordered else np.ones(len(items)))
    )
    if times or not is_ordered:
        order = np.lexsort((positions, moments))
        items = [items[at] for at in order.tolist()]
        positions, numbers, moments = positions[order], numbers[order], moments[order]
    if -1 in positions.tolist() or (values is not None and np.isnan(numbers).any()):
        _warn_of_unknown([item for item, position in zip(items, positions, strict=True) if position < 0])
        kept = (positions >= 0) & ~np.isnan(numbers)
        positions, numbers, moments = positions[kept], numbers[kept], moments[kept]
    indptr, has_times = np.array([0, len(positions)]), ratings.times is not None
    return Sequences(indptr, positions.astype(np.int32), numbers, moments, moments if has_times else None)


def with_history(ratings: Ratings, user: Array, events: Sequences, seen: Seen) -> QueryBatch:
    """A batch of one user, whose `events` take the place of any that are stored."""
    order = events.items.argsort()
    history = Matrix(events.indptr, events.items[order], events.values[order], ratings.n_items)
    if len(set(events.items.tolist())) < len(order):
        history = merged_as_fitted(events, ratings)
    return QueryBatch(ratings, user, history, seen, events, False)


def _parts_of(given: Any, name: str, known: Ids) -> tuple[Any, list[Any] | None, list[Any] | None, bool]:
    """The items; their values and times, if given; and whether their order counts."""
    if type(given) is not list:
        given = events_of_one(given, name) if isinstance(given, Ratings) else sources.by_label(given)
        if isinstance(given, Mapping):
            return list(given), list(given.values()), None, name == "recent"
    items, is_ordered = listed(given, name), type(given) is list or not isinstance(given, Set)
    if tuple not in map(type, items):
        return items, None, None, is_ordered
    rows = [one if type(one) is tuple and one not in known else (one, None) for one in items]
    if (lengths := set(map(len, rows))) not in ({2}, {3}):
        raise InputError(f"{name} takes items, (item, value) pairs, or only (item, value, time) rows.")
    ids, values, *times = map(list, zip(*rows, strict=True))
    return ids, values, times[0] if lengths == {3} else None, is_ordered


def events_of_one(person: Ratings, name: str) -> Any:
    """One person's ratings as a list in order, or as a mapping if they have none."""
    if person.n_users != 1:
        raise InputError(f"{name} takes one person's ratings, but these are of {person.n_users:,} users.")
    _, positions, values, _, _ = person.sequences
    if not person.has_values:
        values = np.full(len(values), None)
    events = zip(person.item_ids.at(positions), values.tolist(), strict=True)
    if person.has_order:
        return list(events)
    return person[person.user_ids[0]] if person.has_values else dict(events)


def _numbers(values: list[Any], items: list[Any], name: str, feedback: Feedback) -> Array:
    """The values as floats. None is a like, and NaN is no event."""
    numbers = []
    for item, value in zip(items, values, strict=True):
        try:
            numbers.append(feedback.like if value is None else float(value))
        except (TypeError, ValueError, OverflowError):
            numbers.append(math.inf)
        if math.isinf(numbers[-1]):
            raise InputError(
                f"In {name}, the value of {item!r} is {value!r:.60}: it must be a finite number."
            )
    if feedback.kind == "clicks":
        _check_clicks({number for number in numbers if number == number} - {feedback.low}, name, feedback)
    return np.array(numbers, np.float64)


def _check_clicks(values: set[float], name: str, feedback: Feedback) -> None:
    """Refuse a dislike where every value would count as a click, and warn of other differences."""
    if values and min(values) <= 0:
        raise InputError(
            f"The model was fitted on clicks, so the value {min(values):g} in {name} cannot count as a "
            "dislike. Put such items in ",
            Option("exclude"),
            ".",
        )
    if values - {feedback.like, feedback.high}:
        warn(f"The model was fitted on clicks, so each item in {name} counts as one, whatever its value.")


def _seconds(times: list[Any]) -> Array:
    """Read times by the same rule as those of any ratings."""
    seconds = sources.seconds_of(times)
    if np.isnan(seconds).any():
        raise InputError("Give every event a time, or none of them.")
    return seconds


def _warn_of_unknown(items: list[Any]) -> None:
    if distinct := list(Ids.of(items)):
        more = f" and {len(distinct) - _MOST_NAMED:,} more" if len(distinct) > _MOST_NAMED else ""
        warn(f"Skipped what the model does not know: {', '.join(map(repr, distinct[:_MOST_NAMED]))}{more}.")
