"""`EventLog`: the rows of a source before the repeats of a user and an item are merged."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, arrow_array, frozen
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.reading.columns import Coded, Columns

if TYPE_CHECKING:
    import pyarrow as pa

GUEST = -1
ARRAYS = ("users", "items", "values", "times", "steps", "baskets", "kinds")


class EventLog(NamedTuple):
    """Parallel arrays with a cell for each event, in the order of arrival. None is a role that is absent."""

    users: Array
    """int32 positions in the ratings' `user_ids`, or `GUEST`."""
    items: Array
    values: Array | None = None
    """Stars or quantities, before any weight. A return is negative."""
    times: Array | None = None
    """Seconds since 1970; NaN where unknown."""
    steps: Array | None = None
    """The order within a visit; NaN where unknown."""
    baskets: Array | None = None
    """Positions in `basket_ids`, or -1."""
    kinds: Array | None = None
    """Positions in `kind_ids`, or -1."""
    basket_ids: Ids | None = None
    kind_ids: Ids | None = None

    @classmethod
    def from_columns(cls, columns: Columns) -> "EventLog":
        """The events that reading found."""
        basket_ids, baskets = columns.baskets or (None, None)
        kind_ids, kinds = columns.kinds or (None, None)
        users, items = (side[1].astype(np.int32, copy=False) for side in (columns.users, columns.items))
        numbers = columns.values, columns.times, columns.steps
        return cls(users, items, *numbers, baskets, kinds, basket_ids, kind_ids)

    @classmethod
    def from_matrix(cls, matrix: Matrix, has_values: bool, times: Array | None = None) -> "EventLog":
        """One event for each entry of a matrix."""
        return cls(matrix.entry_rows(), matrix.indices, matrix.values if has_values else None, times)

    @property
    def n_events(self) -> int:
        return len(self.items)

    @property
    def moments(self) -> Array | None:
        """What puts events in order: their times, or else their steps."""
        return self.steps if self.times is None else self.times

    def take(self, chosen: Array) -> "EventLog":
        """The events that a mask, or positions, pick."""
        arrays = {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}
        return self._replace(**{name: array[chosen] for name, array in arrays.items()})

    def without_guests(self) -> "EventLog":
        return self if self.users.min(initial=0) != GUEST else self.take(self.users != GUEST)

    def swapped(self) -> "EventLog":
        """The same events with items in the place of users, for transposed ratings. Guests are left out."""
        known = self.without_guests()
        return known._replace(users=known.items, items=known.users)

    def followed_by(self, later: "EventLog") -> "EventLog":
        """Both logs as one. A role that only one has is unknown in the other, and a value there is 1."""
        logs = self, later

        def numbers(name: str, unknown: float) -> Array | None:
            if all(getattr(log, name) is None for log in logs):
                return None
            return np.concatenate([_or_filled(getattr(log, name), log, unknown) for log in logs])

        def coded(ids_name: str, name: str) -> tuple[Ids | None, Array | None]:
            each = [getattr(log, ids_name) for log in logs]
            if not (known := [ids for ids in each if ids is not None]):
                return None, None
            union = known[0].union(known[-1])
            parts = [
                _or_filled(None if ids is None else recoded(getattr(log, name), ids, union), log, -1)
                for log, ids in zip(logs, each, strict=True)
            ]
            return union, np.concatenate(parts, dtype=np.int32)

        (basket_ids, baskets), (kind_ids, kinds) = coded("basket_ids", "baskets"), coded("kind_ids", "kinds")
        return EventLog(
            users=np.concatenate([self.users, later.users], dtype=np.int32),
            items=np.concatenate([self.items, later.items], dtype=np.int32),
            values=numbers("values", 1.0),
            times=numbers("times", np.nan),
            steps=numbers("steps", np.nan),
            baskets=baskets,
            kinds=kinds,
            basket_ids=basket_ids,
            kind_ids=kind_ids,
        )

    def without_unused_baskets(self) -> "EventLog":
        """Drop the ids of the baskets that no event is in."""
        if self.basket_ids is None or self.baskets is None:
            return self
        ids, baskets = compacted((self.basket_ids, self.baskets))
        return self._replace(basket_ids=ids, baskets=baskets)

    def of_pairs(self, users: Array, items: Array, n_users: int) -> Array:
        """The positions of the events of some (user, item) pairs."""
        is_asked = np.zeros(n_users + 1, bool)  # the last cell is for guests
        is_asked[users] = True
        theirs = np.flatnonzero(is_asked[self.users])
        return theirs[np.isin(pair_keys(self.users[theirs], self.items[theirs]), pair_keys(users, items))]

    def to_arrow(self, user_ids: Ids, item_ids: Ids) -> "pa.Table":
        """The events under their ids, with a column for each role that they have."""
        import pyarrow as pa

        numbers = {"value": self.values, "time": self.times, "step": self.steps}
        columns = {
            "user": _ids_column(user_ids, self.users),
            "item": _ids_column(item_ids, self.items),
            **{name: arrow_array(array) for name, array in numbers.items() if array is not None},
            "basket": _ids_column(self.basket_ids, self.baskets),
            "event": _ids_column(self.kind_ids, self.kinds),
        }
        known = {name: column for name, column in columns.items() if column is not None}
        return pa.Table.from_arrays(list(known.values()), list(known))


def pair_keys(users: Array, items: Array) -> Array:
    """One int64 for each pair, which sorts by user and then by item."""
    return np.asarray(users.astype(np.int64) << 32 | items)


def recoded(positions: Array, old: Ids, new: Ids) -> Array:
    """Positions in `old` as positions in `new`. -1 stays -1."""
    return positions if new is old else np.append(new.positions(old), -1).astype(np.int32)[positions]


def compacted(column: Coded) -> Coded:
    """A column of ids without the ids that no row holds."""
    ids, positions = column
    is_used = np.zeros(len(ids) + 1, bool)
    is_used[positions] = True
    if is_used[:-1].all():
        return column
    return ids.subset(is_used[:-1]), np.append(np.cumsum(is_used[:-1]) - 1, -1).astype(np.int32)[positions]


def _or_filled(array: Array | None, log: EventLog, unknown: float) -> Array:
    return np.full(log.n_events, unknown) if array is None else array


def _ids_column(ids: Ids | None, positions: Array | None) -> Any:
    """The ids at some positions as Arrow, with null for -1."""
    if ids is None or positions is None:
        return None
    if positions.min(initial=0) >= 0:
        return ids.to_arrow(positions)
    import pyarrow as pa

    buffers = [pa.py_buffer(np.packbits(positions >= 0, bitorder="little")), pa.py_buffer(frozen(positions))]
    return ids.to_arrow().take(pa.Array.from_buffers(pa.int32(), len(positions), buffers))
