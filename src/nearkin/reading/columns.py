"""What reading gives: columns with roles, or a ready matrix. Nothing has been merged yet."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from nearkin.core.arrays import Array
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix

Coded = tuple[Ids, Array]
"""A column of ids: the distinct ones, and each row's int32 position among them. -1 is a blank."""


class Columns(NamedTuple):
    """The good rows of a source in their order, with an array for each role that it has."""

    users: Coded
    """A blank user is a guest."""
    items: Coded
    values: Array | None = None
    """Never NaN."""
    times: Array | None = None
    """Seconds since 1970 as float64; NaN where unknown."""
    steps: Array | None = None
    """Each event's place in its visit, as float64."""
    baskets: Coded | None = None
    kinds: Coded | None = None
    """The kind of each event, such as "view" or "purchase"."""
    feedback: Literal["stars", "counts"] | None = None
    """What the name of the column of values says that they are."""
    titles: Any = None
    """Arrow text with a title or null for each id of `items`."""
    origins: Mapping[str, str] = MappingProxyType({})
    """Where each role was found, in words."""


class Grid(NamedTuple):
    """A source that was already a matrix of users by items."""

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    has_values: bool = True
