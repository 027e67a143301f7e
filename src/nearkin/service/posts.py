"""From posted events and items to changes. What the model could not take is refused before it is logged."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from nearkin.core.errors import InputError
from nearkin.data.feedback import usual_top
from nearkin.data.weights import Weights
from nearkin.features.table import Features
from nearkin.reading.sources import seconds_of
from nearkin.recommenders import Recommender
from nearkin.service import schemas
from nearkin.service.log.edits import Event, ItemChange, digest, weight_of
from nearkin.service.log.item_table import column_for, extended
from nearkin.service.log.source_events import SLACK

MOST_COLUMNS = 200
_LARGEST_COUNT = 1e15
_TICK = 1e-6  # seconds, to keep the order within one request. A basket has no order.


class Intake(NamedTuple):
    """The events that a source takes. A stray value would shift its scale, and so everybody's lists."""

    kind: str
    """"clicks", "stars" or "counts"."""
    low: float
    high: float
    merge: str | None = None
    weights: Weights | None = None
    """None where the source has no kinds of event."""
    latest_time: float = 0.0
    users_are_baskets: bool = False
    """Whether the source names no customers, so that each order stands for a user."""

    @classmethod
    def of(cls, model: Recommender) -> "Intake":
        """Stars reach a usual top that is one step away, since a small table may lack the best mark."""
        ratings, (kind, low, high) = model.ratings, model.feedback
        rules, log = ratings.rules, ratings.source.log
        weights = None if log is None or log.kinds is None else rules.weights
        users_are_baskets = ratings.has_baskets and ratings.origins.get("basket", "") == ratings.origins.get(
            "user"
        )
        rest = rules.merge, weights, model.latest_moment, users_are_baskets
        if rules.merge == "sum":
            return cls("counts", -_LARGEST_COUNT, _LARGEST_COUNT, *rest)
        if not ratings.has_values or (kind == "clicks" and (low == 1 or low < high)):
            return cls("clicks", 1.0, 1.0, *rest)
        if kind == "counts":
            return cls(kind, -_LARGEST_COUNT if low < 0 else 0.0, _LARGEST_COUNT, *rest)
        if kind == "clicks":  # a few ratings, all of 5, are stars
            return cls("stars", min(low, 1.0), usual_top(high), *rest)
        return cls(kind, low, usual_top(high) if usual_top(high) <= high + 1 else high, *rest)

    def checked(self, value: float | None, place: str) -> float | None:
        """The value to log, which is None for a click. `place` names it in an error."""
        low, high = self.low, self.high
        if value is None and self.merge == "sum":
            return 1.0
        if low == high and value in (None, low):
            return None
        if value is None or not low <= value <= high:
            wanted = f"from {low:g} to {high:g}" if low < high else f"{low:g} or left out"
            raise InputError(f"{place}: must be {wanted}, not {'missing' if value is None else value}.")
        return value

    def events(self, posted: Sequence[schemas.Rating]) -> list[Event]:
        """Check some posted events. Those without a time get that of their arrival."""
        now, events = time.time(), []
        given = iter(_seconds([one.time for one in posted if one.time is not None]))
        for at, one in enumerate(posted):
            if one.user is None and one.basket is None:
                raise InputError(f"body.{at}.user: Field required, except for a guest's line with a basket.")
            is_dated = one.time is not None
            when = next(given) if is_dated else now + at * _TICK * (one.basket is None)
            if not when <= max(now, self.latest_time) + SLACK:
                raise InputError(f"body.{at}.time: {one.time!r:.60} is blank, or lies in the future.")
            value, kind = self._valued(self.checked(one.rating, f"body.{at}.rating"), one.event, at)
            user, item, basket, key = (_text(id) for id in (one.user, one.item, one.basket, one.key))
            if self.users_are_baskets:
                if user and basket and user != basket:
                    raise InputError(
                        f"body.{at}.user: the source has orders and no customers, so give only the basket."
                    )
                user = basket = user or basket
            key = key and digest(json.dumps([key, user, item, basket, kind]))
            replaces = self.merge in ("latest", None) and value is not None and not is_dated and bool(user)
            events.append(Event(user, str(item), value, when, basket, kind, is_dated, replaces, key))
        return events

    def _valued(self, value: float | None, kind: str | None, at: int) -> tuple[float | None, str | None]:
        """An event's value and kind. Plain quantities are all purchases, and their returns are negative."""
        if kind is None:
            return value, None
        if self.merge != "sum" or value is None:
            raise InputError(f"body.{at}.event: the source holds {self.kind}, which are of no kind.")
        try:
            weight = weight_of(kind, self.weights or ())
        except InputError:
            raise InputError(f"body.{at}.event: the source has no weight for {kind!r:.60}.") from None
        if self.weights is not None:
            return value, kind
        if abs(weight) != weight_of("purchase", ()):
            raise InputError(f"body.{at}.event: the source has no kinds, so send only purchases and returns.")
        return value if weight > 0 else -abs(value), None


def item_changes(posted: Sequence[schemas.Item], info: Features | None) -> list[ItemChange]:
    """Check some posted items against the columns of the item table."""
    table = pa.table({}) if info is None else info.table
    changes, columns = [], dict[str, list[Any]]()
    for one in posted:
        cells = {**one.features, **one.model_dump(include={"title", "available"}, exclude_unset=True)}
        changes.append(ItemChange(str(one.id), cells))
        for name, value in cells.items():
            columns.setdefault(column_for(name, info), []).append(value)
    if (new := columns.keys() - set(table.column_names)) and len(new) + table.num_columns > MOST_COLUMNS:
        raise InputError(f"New columns may bring the item table to at most {MOST_COLUMNS}.")
    for name, values in columns.items():
        extended(pa.nulls(0) if name in new else table[name].slice(0, 0), name, values)
    return changes


def _seconds(times: list[Any]) -> list[float]:
    try:
        return list(seconds_of(times).tolist()) if times else []
    except InputError as error:
        raise InputError("body: a time cannot be read. ", *error.args) from error


def _text(id: object) -> str | None:
    return None if id is None else str(id)
