"""The caller's own ids, kept in the order that settles ties.

An id is known by its spelling, so 7 and "7" are the same id and "007" is another. Ids that spell
plain integers come first, by value; the rest follow in text order. A position is a place in that order.
"""

import re
from bisect import bisect
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, arrow_array, arrow_texts, frozen
from nearkin.core.errors import InputError, UnknownIdError, did_you_mean

Id = Hashable

PLAIN_INTEGER = r"0|-?[1-9][0-9]{0,99}"
_spells_integer = re.compile(PLAIN_INTEGER).fullmatch
_INT64 = range(-(2**63), 2**63)
# Comparing spellings is slow, so a large catalogue offers only ids that sort near the unknown one.
_MOST_COMPARED = 20_000


class Ids(Sequence[Any]):
    """An immutable sequence of distinct ids. Build one with `encode` or `Ids.of`."""

    def __init__(self, values: Array) -> None:
        """`values` is int64 or holds objects, and is already distinct and in order."""
        self.values = frozen(values)

    @classmethod
    def of(cls, ids: Iterable[Id]) -> "Ids":
        return encode(ids)[0]

    @classmethod
    def counting(cls, count: int) -> "Ids":
        """The ids 0, 1, 2, ..., for data that has none of its own."""
        return cls(np.arange(count, dtype=np.int64))

    @cached_property
    def are_integers(self) -> bool:
        return bool(self.values.dtype == np.int64)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, position: Any) -> Any:
        return self.values[position].tolist() if isinstance(position, slice) else self.values.item(position)

    def __iter__(self) -> Iterator[Any]:
        ids: list[Any] = self.values.tolist()
        return iter(ids)

    def __contains__(self, id: object) -> bool:
        return self.find(id) >= 0

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Ids):
            return self is other or np.array_equal(self.values, other.values)
        return isinstance(other, list | tuple | range) and list(self) == list(other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.values,)

    def __repr__(self) -> str:
        return f"Ids([{', '.join(map(repr, self[:6]))}{', ...' if len(self) > 6 else ''}])"

    def find(self, id: object) -> int:
        """The position of `id`, or -1."""
        if not self.are_integers:
            return self._by_spelling.get(id if type(id) is str else str(_plain(id)), -1)
        number = id if type(id) is int else _as_integer(id)
        if number is None or number not in _INT64:
            return -1
        position = int(self.values.searchsorted(number))
        return position if position < len(self.values) and self.values.item(position) == number else -1

    def position(self, id: object, kind: str = "id") -> int:
        """The position of `id`, or an error that calls it a `kind` and suggests near ids."""
        if (position := self.find(id)) < 0:
            raise UnknownIdError(f"Unknown {kind} {_plain(id)!r}.{self._suggestions(id)}")
        return position

    def positions(self, ids: Iterable[Id]) -> Array:
        """The position of each id, with -1 for an unknown one."""
        if type(ids) is Ids and ids == self:
            return np.arange(len(self))
        wanted = ids.values if type(ids) is Ids else ids
        if isinstance(wanted, (list, tuple, set, frozenset)) and set(map(type, wanted)) == {int}:
            with suppress(OverflowError):
                wanted = np.fromiter(wanted, np.int64, len(wanted))
        if self.are_integers and len(self) and isinstance(wanted, np.ndarray) and wanted.dtype.kind == "i":
            found = self.values.searchsorted(wanted)
            found[self.values.take(found, mode="clip") != wanted] = -1
            return found
        return np.fromiter(
            map(self.find, wanted.tolist() if isinstance(wanted, np.ndarray) else wanted), np.int64
        )

    def at(self, positions: Array) -> list[Any]:
        """The ids at some positions."""
        ids: list[Any] = self.values[positions].tolist()
        return ids

    def subset(self, kept: Array) -> "Ids":
        """The ids that a mask, or ascending positions, pick."""
        values = self.values[kept]
        return Ids(values if self.are_integers else _pack(values.tolist()))

    def union(self, other: "Ids") -> "Ids":
        """The ids of both. Where both hold an id, this one's type of it is kept."""
        new = other.values[self.positions(other) < 0]
        return Ids.of(np.concatenate([self.values, new])) if len(new) else self

    def to_arrow(self, positions: Array | None = None) -> Any:
        """The ids, or those at some positions, as Arrow int64 or as their spellings."""
        if self.are_integers:
            return arrow_array(self.values if positions is None else self.values[positions])
        return self._spellings if positions is None else self._spellings.take(arrow_array(positions))

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return dict(zip(map(str, self), range(len(self)), strict=True))

    @cached_property
    def _spellings(self) -> Any:
        return arrow_texts(map(str, self))

    def _suggestions(self, id: object) -> str:
        middle = bisect(self, _order(_plain(id)), key=_order)
        reach = _MOST_COMPARED // 2 if len(self) > _MOST_COMPARED else len(self)
        return did_you_mean(str(id)[:200], map(str, self[max(0, middle - reach) : middle + reach]))


def encode(ids: Iterable[Id]) -> tuple[Ids, Array]:
    """The distinct ids in order, and the int32 position of each given one among them."""
    if isinstance(ids, np.ndarray) and np.can_cast(ids.dtype, np.int64):
        return _encode_integers(ids)
    first_seen: dict[Id, int] = {}
    try:
        codes = [first_seen.setdefault(id, len(first_seen)) for id in ids]
    except TypeError as error:
        raise InputError(f"An id must be a number or text: {error}.") from error
    known, positions = _arrange([_plain(id) for id in first_seen])
    return known, positions[codes]


def is_compact(ids: Array) -> bool:
    """Whether some integers lie close enough to be encoded by a table, which is much faster than a sort."""
    return bool(len(ids)) and int(ids.max()) - int(ids.min()) <= 4 * len(ids)


def _encode_integers(ids: Array) -> tuple[Ids, Array]:
    if is_compact(ids):
        first = int(ids.min())
        steps = np.subtract(ids, first, dtype=np.int64)
        present = np.zeros(int(ids.max()) - first + 1, bool)
        present[steps] = True
        return Ids(np.flatnonzero(present) + first), (np.cumsum(present, dtype=np.int32) - 1)[steps]
    distinct, positions = np.unique(ids, return_inverse=True)
    return Ids(distinct.astype(np.int64)), positions.astype(np.int32)


def _arrange(distinct: list[Id]) -> tuple[Ids, Array]:
    """Put ids in order, and say where each went. Of 7 and "7", the number stands for both."""
    if any(id is None or id != id for id in distinct):
        raise InputError("An id is missing: it is None or NaN.")
    keys = [_order(id) for id in distinct]
    chosen: dict[tuple[int, Any], Id] = {}
    for key, id in zip(keys, distinct, strict=True):
        if isinstance(chosen.get(key, ""), str):
            chosen[key] = id
    places = {key: place for place, key in enumerate(sorted(chosen))}
    return Ids(_pack([chosen[key] for key in places])), np.array([places[key] for key in keys], np.int32)


def _pack(ids: list[Any]) -> Array:
    whole = all(type(id) is int and id in _INT64 for id in ids)
    return np.fromiter(ids, np.int64 if whole else object, len(ids))


def _plain(id: Any) -> Any:
    """Give an id a type that any file can hold. 7.0 becomes 7, as frames turn integers into floats."""
    if type(id) is int or type(id) is str:
        return id
    id = id.item() if isinstance(id, np.generic) else id
    if type(id).__name__ == "Decimal" and id.is_finite():
        return int(id) if id == int(id) else format(id.normalize(), "f")
    if type(id).__name__ == "UUID":
        return str(id)
    return int(id) if isinstance(id, float) and id.is_integer() else id


def _as_integer(id: object) -> int | None:
    spelling = str(_plain(id))
    return int(spelling) if _spells_integer(spelling) else None


def _order(id: Id) -> tuple[int, Any]:
    spelling = str(id)
    return (0, int(spelling)) if _spells_integer(spelling) else (1, spelling)
