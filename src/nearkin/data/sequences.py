"""`Sequences`: each user's events in order of time."""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.data.events import EventLog


class Sequences(NamedTuple):
    """The events of user u, oldest first, are at `indptr[u]:indptr[u + 1]`. An item may come again."""

    indptr: Array
    items: Array
    """int32 positions in `item_ids`."""
    values: Array
    """Each event's stars, or its quantity times its weight. A click is 1."""
    moments: Array
    """Times or steps. Events of one moment have no true order, and are listed by item."""
    times: Array | None = None
    """`moments`, where those are times."""

    @property
    def sizes(self) -> Array:
        return np.diff(self.indptr)

    def take(self, users: Array) -> "Sequences":
        """The sequences of some users, in the given order."""
        starts = self.indptr[users]
        sizes = self.indptr[users + 1] - starts
        chosen = ranges(starts, sizes)
        moments = self.moments[chosen]
        times = None if self.times is None else moments
        return Sequences(offsets_of(sizes), self.items[chosen], self.values[chosen], moments, times)


def sequences_of(log: EventLog, n_users: int) -> Sequences:
    """Sort events by user and moment. An unknown moment is the oldest; with none known, all are 0."""
    moments = np.zeros(log.n_events) if log.moments is None else log.moments
    if np.isnan(moments).any():
        moments = np.fmax(moments, np.nan_to_num(np.fmin.reduce(moments)))
    order = _order(log.users, moments, log.items)
    values = np.ones(log.n_events) if log.values is None else log.values[order].astype(np.float64, copy=False)
    indptr, moments = offsets_of(np.bincount(log.users, minlength=n_users)), moments[order]
    return Sequences(indptr, log.items[order], values, moments, None if log.times is None else moments)


def _order(*keys: Array) -> Array:
    """As `np.lexsort` with the first key leading. NumPy sorts plain integers many times faster."""
    count = len(keys[0])
    bits = count.bit_length()
    order = np.arange(count)
    for key in reversed(keys):
        packed = _small_integers(key, 63 - bits)[order] << bits | np.arange(count)
        packed.sort()
        order = order[packed & ((1 << bits) - 1)]
    return order


def _small_integers(key: Array, bits: int) -> Array:
    """Integers of at most `bits` bits, in the same order as `key`."""
    above = key - key.min(initial=0)
    if above.max(initial=0) < 2.0**bits and ((whole := above.astype(np.int64)) == above).all():
        return np.asarray(whole)
    return np.unique(key, return_inverse=True)[1]
