"""Tuples and mappings as columns. They have no header, so a value's place gives its role."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import encode
from nearkin.reading.columns import Columns
from nearkin.reading.matrices import is_numeric, numbers_of, rated_cells
from nearkin.reading.names import RANKS_PER_TIER, role_of, words_of
from nearkin.reading.numeric_times import seconds_of_numbers

_SAMPLE = 30
# Unlike "student" or "wine", nobody has these as ids.
_PLAIN_NAMES = {"user", "customer", "item", "product", "movie", "sku", "isbn", "asin"}


def from_mapping(source: Mapping[Any, Any], missing: float | None) -> Columns:
    """Read a mapping from each user to {item: rating}, or to a collection of items."""
    items: list[Any] = []
    values: list[Any] = []
    sizes = []
    given = list(map(by_label, source.values()))
    for user, row in zip(source, given, strict=True):
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise InputError(
                f"User {user!r} has {row!r}: give a mapping of items to ratings, or a list of items."
            )
        held = list(row)
        if isinstance(row, list | tuple | np.ndarray) and any(map(_is_fraction, held[:_SAMPLE])):
            raise InputError(
                f"User {user!r} has {row!r:.40}, which are not items. For vectors, use Ratings.from_vectors."
            )
        items += held
        values += row.values() if isinstance(row, Mapping) else [1.0] * len(held)
        sizes.append(len(held))
    user_ids, positions = encode(source)
    rows = np.repeat(positions, sizes)
    try:
        numbers = numbers_of(values)
    except InputError as error:
        at = next(at for at, value in enumerate(values) if not is_numeric(value))
        place = f"of user {user_ids[rows[at]]!r} for item {items[at]!r}"
        raise InputError(f"The rating {values[at]!r} {place} is not a number.") from error
    has_values = any(isinstance(row, Mapping) for row in given)
    return Columns((user_ids, rows), encode(items), numbers if has_values else None).rated(missing)


def from_rows(source: Iterable[Any], missing: float | None) -> Columns:
    """Read rows of (user, item[, rating[, time]])."""
    rows = list(source)
    width = _width(rows[0]) if rows else 2
    for place, row in enumerate(rows):
        if (type(row) is not tuple or len(row) != width or place == 0) and not 2 <= _width(row) == width <= 4:
            raise InputError(
                f"Row {place} is {row!r:.80}: rows are (user, item[, rating[, time]]), all of one length. "
                "For vectors, pass a NumPy array or use Ratings.from_vectors."
            )
    if rows and all(isinstance(cell, str) for cell in rows[0]) and are_column_names(rows[0]):
        raise InputError(f"Row 0 is {rows[0]!r:.80}, which is a header. Leave it out, or use nearkin.read.")
    users, items, *rest = ([row[at] for row in rows] for at in range(width))
    values = numbers_of(rest[0]) if rest and any(value is not None for value in rest[0]) else None
    times = seconds_of(rest[1]) if len(rest) > 1 else None
    return Columns(encode(users), encode(items), values, times).without_filler(missing).rated(missing)


def seconds_of(times: Sequence[Any]) -> Array:
    """Convert Python times to seconds since 1970, by the rule for a table's times. None becomes NaN."""
    if set(map(type, times)) <= {int, float, type(None)}:
        cells = seconds_of_numbers(numbers_of(times, "time"))
    else:
        from nearkin.reading.arrow import column_of, plain_column  # plain numbers do not pay for Arrow
        from nearkin.reading.times import seconds_in

        cells = seconds_in(plain_column(column_of(times)))
    if cells.bad.any():
        at = int(cells.bad.argmax())
        raise InputError(f"The time {times[at]!r:.60}, at position {at}, ", *cells.fault, ".")
    return cells.values


def are_column_names(keys: Iterable[Any]) -> bool:
    """Whether the keys of a dict, or the cells of a row, plainly name columns of users and of items."""
    names = [key for key in keys if isinstance(key, str)]
    roles = {role for role, rank in map(role_of, names) if rank < RANKS_PER_TIER}
    if "item" not in roles or roles.isdisjoint(("user", "basket")):
        return False
    words = {word for name in names for word in words_of(name)}
    return len(roles - {""}) > 2 or "id" in words or not _PLAIN_NAMES.isdisjoint(words)


def is_series(value: object) -> bool:
    """Whether this is a pandas Series. Asking does not import pandas."""
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def by_label(row: Any, keep_zeros: bool = False) -> Any:
    """Turn a pandas Series of ratings under ids into {id: rating}. Anything else stays as it is."""
    if not is_series(row) or row.dtype.kind not in "biuf" or role_of(str(row.name)).name == "item":
        return row
    index = row.index
    are_row_numbers = row.name is not None or index.tolist() == list(range(len(row)))
    if index.dtype.kind in "iu" and index.name is None and are_row_numbers:
        return row
    if not index.is_unique:
        raise InputError(f"The Series has the label {index[index.duplicated()].tolist()[0]!r} twice.")
    values = row.to_numpy(np.float64, na_value=np.nan)
    rated = ~np.isnan(values) if keep_zeros else rated_cells(values, None)
    return dict(zip(index[rated].tolist(), values[rated].tolist(), strict=True))


def _is_fraction(value: object) -> bool:
    return isinstance(value, float | np.floating) and bool(value % 1 > 0)


def _width(row: Any) -> int:
    is_row = hasattr(row, "__getitem__") and hasattr(row, "__len__")
    return len(row) if is_row and not isinstance(row, str | bytes | Mapping) else 0
