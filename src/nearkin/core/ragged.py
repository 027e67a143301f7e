"""Operations on lists of unequal length that are stored back to back: the rows of a `Matrix` or a `TopK`.

Each has `indptr`, and arrays with a cell for each entry. List i is at `indptr[i]:indptr[i + 1]`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.core.matrix import Matrix


class Ragged(Protocol):
    """A `Matrix`, or a named tuple that begins with `indptr`."""

    @property
    def indptr(self) -> Array: ...


R = TypeVar("R", bound=Ragged)


def sizes(lists: Ragged) -> Array:
    """The length of each list."""
    return np.asarray(lists.indptr[1:] - lists.indptr[:-1])


def owners(lists: Ragged) -> Array:
    """The list of each entry."""
    return np.repeat(np.arange(len(lists.indptr) - 1), sizes(lists))


def take(lists: R, chosen: Array) -> R:
    """The chosen lists, in the order given."""
    starts = lists.indptr[chosen]
    return _gathered(lists, starts, lists.indptr[chosen + 1] - starts)


def keep(lists: R, mask: Array) -> R:
    """The entries that `mask` marks."""
    if mask.all():
        return lists
    return _like(lists, offsets_of(mask)[lists.indptr], [array[mask] for array in _entries(lists)])


def head(lists: R, n: Array | int) -> R:
    """The first `n` entries of each list."""
    held = sizes(lists)
    return lists if (held <= n).all() else _gathered(lists, lists.indptr[:-1], np.minimum(held, n))


def placed(lists: R, places: Array, count: int) -> R:
    """`count` lists: these at the ascending `places`, and empty ones between."""
    lengths = np.zeros(count, np.int64)
    lengths[places] = sizes(lists)
    return _like(lists, offsets_of(lengths), _entries(lists))


def joined(first: R, second: R) -> R:
    """Each list of `first`, followed by the same list of `second`."""
    if not second.indptr[-1]:
        return first
    indptr, pairs = first.indptr + second.indptr, list(zip(_entries(first), _entries(second), strict=True))
    if len(indptr) == 2:
        return _like(first, indptr, map(np.concatenate, pairs))
    is_first = np.ones(indptr[-1], bool)
    is_first[ranges(indptr[:-1] + sizes(first), sizes(second))] = False
    arrays = [np.empty(indptr[-1], np.result_type(*pair)) for pair in pairs]
    for array, (early, late) in zip(arrays, pairs, strict=True):
        array[is_first], array[~is_first] = early, late
    return _like(first, indptr, arrays)


def stacked(parts: Sequence[R]) -> R:
    """The lists of every part, one part after another."""
    if len(parts) == 1:
        return parts[0]
    arrays = map(np.concatenate, zip(*map(_entries, parts), strict=True))
    return _like(parts[0], offsets_of(np.concatenate([sizes(part) for part in parts])), arrays)


def _gathered(lists: R, starts: Array, lengths: Array) -> R:
    entries = ranges(starts, lengths)
    return _like(lists, offsets_of(lengths), [array[entries] for array in _entries(lists)])


def _entries(lists: Any) -> tuple[Array, ...]:
    """The arrays that have a cell for each entry."""
    return (lists.indices, lists.values) if isinstance(lists, Matrix) else lists[1:]


def _like(lists: R, indptr: Array, entries: Iterable[Array]) -> R:
    """Lists of the same type, with other contents."""
    kind: Any = type(lists)
    made: R = kind(indptr, *entries, lists.n_columns) if isinstance(lists, Matrix) else kind(indptr, *entries)
    return made
