"""What reading gives: columns with roles, or a ready matrix. Nothing has been merged yet."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import Option
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix

Coded = tuple[Ids, Array]
"""A column of ids: the distinct ones, and each row's int32 position among them. -1 is a blank."""

Message = tuple[str | Option, ...]
"""Part of the text of an error or a warning."""

LINE_NUMBERS = "line numbers"
"""The origin of baskets that have no ids of their own, and are numbered from the top of their source."""

_SMALLEST_SHEET = 3


class Cells(NamedTuple):
    """A column that was read as numbers or as times."""

    values: Array
    """NaN for a blank or bad cell."""
    bad: Array
    fault: Message
    """What is wrong with the first bad cell."""

    @property
    def are_mostly_good(self) -> bool:
        """Whether more cells have a value than are bad."""
        return bool(np.count_nonzero(~np.isnan(self.values)) > np.count_nonzero(self.bad))

    @property
    def are_remarks(self) -> Any:
        """For each column of a 2-D array, whether it has several words and no number."""
        return (np.count_nonzero(self.bad, axis=0) > 1) & np.isnan(self.values).all(axis=0)

    def take(self, positions: Array) -> "Cells":
        """The cells at some positions."""
        return Cells(self.values[positions], self.bad[positions], self.fault)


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
    is_by_position: bool = False
    """True where there was no header to tell the roles."""

    def take(self, kept: Array) -> "Columns":
        """Keep the rows that a mask marks. The ids stay."""
        if kept.all():
            return self
        changed: dict[str, Any] = {}
        for name in ("users", "items", "values", "times", "steps", "baskets", "kinds"):
            if (column := getattr(self, name)) is not None:
                changed[name] = (column[0], column[1][kept]) if isinstance(column, tuple) else column[kept]
        return self._replace(**changed)

    def rated(self, missing: float | None) -> "Columns":
        """Leave out the rows whose value is NaN or `missing`, so that they never replace a real rating."""
        if self.values is None:
            return self
        is_rated = ~np.isnan(self.values)
        return self.take(is_rated if missing is None else is_rated & (self.values != missing))

    def without_filler(self, missing: float | None) -> "Columns":
        """Leave out the zeros of a melted sheet: a row for every pair, holding 0 or 1, or mostly 0."""
        (user_ids, users), (item_ids, items), values = self[:3]
        if values is None or missing is not None or min(len(user_ids), len(item_ids)) < _SMALLEST_SHEET:
            return self
        if len(values) != len(user_ids) * len(item_ids) or self.times is not None or self.baskets is not None:
            return self
        is_zero = values == 0
        are_clicks = bool((is_zero | (values == 1)).all())
        is_complete = np.bincount(users.astype(np.int64) * len(item_ids) + items).max() == 1
        if not is_complete or np.isnan(values).any() or not (are_clicks or is_zero.mean() > 0.5):
            return self
        filled = self.take(~is_zero)
        return filled._replace(values=None, feedback=None) if are_clicks and is_zero.any() else filled


class Grid(NamedTuple):
    """A source that was already a matrix of users by items."""

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    has_values: bool = True
