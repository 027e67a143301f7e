"""Telling whether a source already holds a logged event, so that none counts twice.

An export seldom spells an event just as it was posted: times are rounded or local, and rows may be totals.
So events are counted, and not compared. When one is logged, it notes a `Mark`: the amount of like events
that there are with it. A later source holds the event if it has at least that amount.
A total hides its returns, so there it holds the events up to the one that brought the pair to that total.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain, islice
from math import isclose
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
    total: float | None = None
    """The pair's net quantity after the event, where the source could be one of totals."""


class SourceEvents:
    """The events of a source, by user and item."""

    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings

    def mark_for(self, event: Event, earlier: Iterable[tuple[Event, Mark]]) -> Mark:
        """The mark of a new event.

        `earlier` are the logged events that this source lacks, newest first, which share the new one's
        user, item and kind, and its basket if it `goes_by_basket`.
        """
        earlier = iter(earlier)
        newest = list(islice(earlier, 1))
        like = (mark for other, mark in chain(newest, earlier) if self._count_together(event, other, mark))
        last, total = next(like, None), None
        if self._may_be_totals and event.user is not None:
            before = newest[0][1].total if newest else None
            total = (self._total(event) if before is None else before) + _quantity(event)
        if last is None:
            # A time of arrival says nothing of the export's time, except that it is news to this source.
            since = event.time - SLACK if event.is_dated else min(event.time - SLACK, self._newest)
            last = Mark(since, self._amount(event, since))
        return Mark(last.since, last.amount + self._size(event), total)

    def mark_if_exported(self, event: Event, logged: Iterable[Event]) -> Mark | None:
        """The mark of an event that reached this source before it was posted, or None for any other.

        The source must have that very line, in the same basket or else at the same time, and more than
        the events `logged` there account for.
        """
        if not (self.goes_by_basket(event) or (event.is_dated and self._log.times is not None)):
            return None
        since = event.time - SLACK
        rows = self._like_rows(event, since)
        if not self.goes_by_basket(event) and self._log.times is not None:
            rows = rows[self._log.times[rows] == event.time]
        if self._size(event) not in (sizes := self._sizes(rows)):
            return None
        posted = sum(self._size(other) for other in (event, *logged) if self._are_alike(event, other))
        return Mark(since, self._amount(event, since)) if _reaches(sizes.sum(), posted) else None

    def held_among(self, logged: Mapping[int, tuple[Event, Mark]]) -> set[int]:
        """The numbers of those logged events, given oldest first, that this source has."""
        held, by_pair = set(), dict[tuple[str | None, str], list[int]]()
        for number, (event, mark) in logged.items():
            if _reaches(self._amount(event, mark.since), mark.amount):
                held.add(number)
            if mark.total is not None and self._may_be_totals:
                by_pair.setdefault(event[:2], []).append(number)
        for numbers in by_pair.values():
            if (count := self._count_in_total([logged[number] for number in numbers])) is not None:
                held.difference_update(numbers)
                held.update(numbers[:count])
        return held

    def goes_by_basket(self, event: Event) -> bool:
        """Whether an event is told from others by its basket, and not by its time."""
        return event.basket is not None and self._ratings.has_baskets

    def _count_together(self, event: Event, other: Event, mark: Mark) -> bool:
        """Whether `_amount` would count an earlier event with this one."""
        is_timeless = self._log.times is None or self.goes_by_basket(event) or not event.is_dated
        if not is_timeless and not (mark.since <= event.time and abs(event.time - other.time) <= SLACK):
            return False
        return self._are_alike(event, other)

    def _are_alike(self, event: Event, other: Event) -> bool:
        """Whether two events of one pair and kind have the same stars, or quantities of the same sign."""
        if not self._adds_up:
            return event.value == other.value
        return event.kind is not None or (_quantity(event) < 0) == (_quantity(other) < 0)

    def _count_in_total(self, logged: list[tuple[Event, Mark]]) -> int | None:
        """How many of a pair's events this source's total takes in, or None if that cannot be told."""
        first, totals = logged[0][0], [mark.total or 0.0 for _, mark in logged]
        if len(self._rows_of(first)) > 1:
            return None
        total, has_returns = self._total(first), any(_quantity(event) < 0 for event, _ in logged)
        steps = enumerate([totals[0] - _quantity(first), *totals])
        count = next((count for count, step in steps if isclose(step, total, abs_tol=1e-9)), None)
        # An unchanged row may also be a new line in an export that has dropped an equal, older one.
        return count if count or has_returns else None

    def _total(self, event: Event) -> float:
        rows, values = self._rows_of(event), self._log.values
        return float(len(rows) if values is None else values[rows].sum())

    def _size(self, event: Event) -> float:
        return abs(_quantity(event)) if self._adds_up else 1.0

    def _amount(self, event: Event, since: float) -> float:
        return float(self._sizes(self._like_rows(event, since)).sum())

    def _sizes(self, rows: Array) -> Array:
        values = self._log.values
        return np.abs(values[rows]) if self._adds_up and values is not None else np.ones(len(rows))

    def _like_rows(self, event: Event, since: float) -> Array:
        """The events that share this one's user, item, basket, kind and sign."""
        log, rows = self._log, self._rows_of(event)
        if not len(rows):
            return rows
        is_like = np.ones(len(rows), bool)
        if event.basket is not None and log.basket_ids is not None and log.baskets is not None:
            basket = log.basket_ids.find(event.basket)
            is_like &= (log.baskets[rows] == basket) & (basket >= 0)
        elif log.times is not None:
            is_like &= ~((log.times[rows] < since) | (log.times[rows] > event.time + SLACK))
        if event.kind is not None and log.kinds is not None:
            is_like &= (self._weights == weight_of(event.kind, self._ratings.rules.weights))[log.kinds[rows]]
        if log.values is not None and not self._adds_up:
            is_like &= log.values[rows] == _quantity(event)
        elif log.values is not None and event.kind is None:  # a kind tells a return, whatever its sign
            is_like &= (log.values[rows] < 0) == (_quantity(event) < 0)
        return rows[is_like]

    def _rows_of(self, event: Event) -> Array:
        """The events of a user and an item. A guest's go by basket, since the export may name a customer."""
        item, baskets = self._ratings.item_ids.find(event.item), self._log.basket_ids
        if event.user is not None:
            owner, (keys, order) = self._ratings.user_ids.find(event.user), self._by_user
        elif event.basket is not None and baskets is not None:
            owner, (keys, order) = baskets.find(event.basket), self._by_basket
        else:
            owner, (keys, order) = GUEST, self._by_user
        if item < 0 or (owner < 0 and event.user is not None):
            return np.empty(0, np.int64)
        key = int(pair_keys(np.array(owner), np.array(item)))
        return order[keys.searchsorted(key) : keys.searchsorted(key, "right")]

    @property
    def _may_be_totals(self) -> bool:
        return self._adds_up and self._log.baskets is None and self._log.kinds is None

    @property
    def _adds_up(self) -> bool:
        return self._ratings.rules.merge == "sum"

    @cached_property
    def _log(self) -> EventLog:
        return self._ratings.log

    @cached_property
    def _by_user(self) -> tuple[Array, Array]:
        return _sorted(pair_keys(self._log.users, self._log.items))

    @cached_property
    def _by_basket(self) -> tuple[Array, Array]:
        assert self._log.baskets is not None
        return _sorted(pair_keys(self._log.baskets, self._log.items))

    @cached_property
    def _weights(self) -> Array:
        """Of each kind. Kinds are told apart by these, so a "purchase" may be exported as a "sale"."""
        kinds = [*map(str, self._log.kind_ids or ()), None]
        return np.array([weight_of(kind, self._ratings.rules.weights) for kind in kinds])

    @cached_property
    def _newest(self) -> float:
        times = self._log.times
        return -np.inf if times is None else float(np.fmax.reduce(times, initial=-np.inf))


def _sorted(keys: Array) -> tuple[Array, Array]:
    order = keys.argsort(kind="stable")
    return keys[order], order


def _quantity(event: Event) -> float:
    return 1.0 if event.value is None else event.value


def _reaches(amount: float, wanted: float) -> bool:
    return bool(amount >= wanted * (1 - 1e-9))  # sums of fractions round
