"""Telling whether a source already holds a logged event, so that none counts twice.

An export seldom spells an event just as it was posted: times are rounded or local, and rows may be totals.
So events are counted, and not compared. When one is logged, it notes a `Mark`: the amount of like events
that there are with it. A later source holds the event if it has at least that amount.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.data.events import GUEST, EventLog, pair_keys
from nearkin.data.ratings import Ratings
from nearkin.service.log.edits import Event, weight_of

SLACK = 86_400.0
"""By how many seconds an export's time may differ from the logged one."""


class Mark(NamedTuple):
    since: float
    """Older events do not count, so an export may drop them."""
    amount: float


class SourceEvents:
    """The events of a source, by user and item."""

    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings

    def mark_for(self, event: Event, earlier: Iterable[tuple[Event, Mark]]) -> Mark:
        """The mark of a new event.

        `earlier` are the logged events that this source lacks, newest first, which share the new one's
        user, item and kind, and its basket if it `goes_by_basket`.
        """
        last = next((mark for other, mark in earlier if self._count_together(event, other, mark)), None)
        if last is None:
            # A time of arrival says nothing of the export's time, except that it is news to this source.
            since = event.time - SLACK if event.is_dated else min(event.time - SLACK, self._newest)
            last = Mark(since, self._amount(event, since))
        return Mark(last.since, last.amount + self._size(event))

    def goes_by_basket(self, event: Event) -> bool:
        """Whether an event is told from others by its basket, and not by its time."""
        return event.basket is not None and self._ratings.has_baskets

    def _count_together(self, event: Event, other: Event, mark: Mark) -> bool:
        """Whether `_amount` would count an earlier event with this one."""
        is_timeless = self._log.times is None or self.goes_by_basket(event) or not event.is_dated
        if not is_timeless and not (mark.since <= event.time and abs(event.time - other.time) <= SLACK):
            return False
        if not self._adds_up:
            return event.value == other.value
        return event.kind is not None or ((event.value or 1) < 0) == ((other.value or 1) < 0)

    def holds(self, event: Event, mark: Mark) -> bool:
        """Whether this source has the event."""
        return self._amount(event, mark.since) >= mark.amount * (1 - 1e-9)

    def _size(self, event: Event) -> float:
        return abs(event.value) if self._adds_up and event.value is not None else 1.0

    def _amount(self, event: Event, since: float) -> float:
        """The total size of the events that share this one's user, item, basket, kind and sign."""
        log, rows = self._log, self._rows_of(event)
        if not len(rows):
            return 0.0
        is_like = np.ones(len(rows), bool)
        if event.basket is not None and log.basket_ids is not None and log.baskets is not None:
            basket = log.basket_ids.find(event.basket)
            is_like &= (log.baskets[rows] == basket) & (basket >= 0)
        elif log.times is not None:
            is_like &= ~((log.times[rows] < since) | (log.times[rows] > event.time + SLACK))
        if event.kind is not None and log.kinds is not None:
            is_like &= (self._weights == weight_of(event.kind, self._ratings.rules.weights))[log.kinds[rows]]
        if log.values is None:
            return float(is_like.sum())
        values, value = log.values[rows], 1.0 if event.value is None else event.value
        if not self._adds_up:
            return float((is_like & (values == value)).sum())
        if event.kind is None:  # a kind tells a return, whatever its sign
            is_like &= (values < 0) == (value < 0)
        return float(np.abs(values[is_like]).sum())

    def _rows_of(self, event: Event) -> Array:
        user = GUEST if event.user is None else self._ratings.user_ids.find(event.user)
        item = self._ratings.item_ids.find(event.item)
        if item < 0 or (user < 0 and event.user is not None):
            return np.empty(0, np.int64)
        (keys, order), key = self._index, int(pair_keys(np.array(user), np.array(item)))
        return order[keys.searchsorted(key) : keys.searchsorted(key, "right")]

    @property
    def _adds_up(self) -> bool:
        return self._ratings.rules.merge == "sum"

    @cached_property
    def _log(self) -> EventLog:
        return self._ratings.log

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        keys = pair_keys(self._log.users, self._log.items)
        order = keys.argsort(kind="stable")
        return keys[order], order

    @cached_property
    def _weights(self) -> Array:
        """Of each kind. Kinds are told apart by these, so a "purchase" may be exported as a "sale"."""
        kinds = [*map(str, self._log.kind_ids or ()), None]
        return np.array([weight_of(kind, self._ratings.rules.weights) for kind in kinds])

    @cached_property
    def _newest(self) -> float:
        times = self._log.times
        return -np.inf if times is None else float(np.fmax.reduce(times, initial=-np.inf))
