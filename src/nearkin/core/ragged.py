"""Lists of unequal length, stored back to back.

These functions take any named tuple whose first field is `indptr` and whose other fields are arrays
with a cell for each entry. List i is at `indptr[i]:indptr[i + 1]`.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.core.arrays import Array, offsets_of, ranges

R = TypeVar("R", bound=tuple[Any, ...])


class Positions(NamedTuple):
    """Lists of int32 positions, in any order."""

    indptr: Array
    positions: Array


def sizes(lists: tuple[Any, ...]) -> Array:
    return np.asarray(lists[0][1:] - lists[0][:-1])


def owners(lists: tuple[Any, ...]) -> Array:
    """The list of each entry."""
    return np.repeat(np.arange(len(lists[0]) - 1), sizes(lists))


def take(lists: R, chosen: Array) -> R:
    """The chosen lists, in the order given."""
    starts = lists[0][chosen]
    return _gathered(lists, starts, lists[0][chosen + 1] - starts)


def keep(lists: R, mask: Array) -> R:
    """The entries that `mask` marks."""
    return (
        lists
        if mask.all()
        else _like(lists, offsets_of(mask)[lists[0]], [array[mask] for array in lists[1:]])
    )


def head(lists: R, n: Array | int) -> R:
    """The first `n` entries of each list."""
    held = sizes(lists)
    return lists if (held <= n).all() else _gathered(lists, lists[0][:-1], np.minimum(held, n))


def placed(lists: R, places: Array, count: int) -> R:
    """`count` lists: these at the ascending `places`, and empty ones between."""
    spread = np.zeros(count, np.int64)
    spread[places] = sizes(lists)
    return _like(lists, offsets_of(spread), lists[1:])


def joined(first: R, second: R) -> R:
    """Each list of `first`, followed by the same list of `second`."""
    if not len(second[1]):
        return first
    indptr = first[0] + second[0]
    if len(indptr) == 2:
        return _like(first, indptr, map(np.concatenate, zip(first[1:], second[1:], strict=True)))
    is_first = np.ones(indptr[-1], bool)
    is_first[ranges(indptr[:-1] + sizes(first), sizes(second))] = False
    arrays = [np.empty(indptr[-1], array.dtype) for array in first[1:]]
    for array, early, late in zip(arrays, first[1:], second[1:], strict=True):
        array[is_first], array[~is_first] = early, late
    return _like(first, indptr, arrays)


def stacked(parts: list[R]) -> R:
    """The lists of every part, one part after another."""
    if len(parts) == 1:
        return parts[0]
    arrays = [np.concatenate(column) for column in list(zip(*parts, strict=True))[1:]]
    return _like(parts[0], offsets_of(np.concatenate([sizes(part) for part in parts])), arrays)


def _gathered(lists: R, starts: Array, lengths: Array) -> R:
    entries = ranges(starts, lengths)
    return _like(lists, offsets_of(lengths), [array[entries] for array in lists[1:]])


def _like(lists: R, indptr: Array, arrays: Any) -> R:
    kind: Any = type(lists)
    made: R = kind(indptr, *arrays)
    return made
