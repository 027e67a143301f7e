"""What `Ratings` takes from Python: mappings, rows, frames, SciPy and NumPy."""

import datetime
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.reading.columns import Columns, Grid
from nearkin.reading.names import role_of

_MOST_COLUMNS = 30


@dataclass(frozen=True)
class Layout:
    """How the caller says a source is laid out. None means "work it out", and False "there is none"."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    time: str | int | None = None
    duplicates: Any = None  # unused: data/ merges
    missing: float | None = None
    wide: bool | None = None
    ignore: tuple[str | int, ...] = ()
    skip_bad_rows: bool = False


def columns_of(source: Any, layout: Layout) -> Columns | Grid:
    source = _columns_as_table(source)
    if isinstance(source, Iterator) and not is_frame(source):
        source = list(source)
    are_records = (
        isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source)
    )
    if are_records or is_frame(source):
        from nearkin.reading.arrow import table_of_records  # only a table pays for importing Arrow
        from nearkin.reading.frames import from_frame

        return from_frame(table_of_records(source) if are_records else source, layout)
    if replace(layout, duplicates=None, missing=None, wide=None) != Layout():
        raise InputError("Only a data frame or a list of dicts has columns to choose, or bad rows to skip.")
    if is_sparse(source):
        return from_sparse(source.copy(), layout.missing)
    if layout.wide and isinstance(source, list | tuple):
        source = numbers_of(source)
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return _from_array(source, layout)
    if isinstance(source, Mapping):
        return _from_mapping(source, layout)
    if isinstance(source, str | bytes | os.PathLike):
        raise InputError(f"Ratings takes data, not a file name: use nearkin.read({source!r}).")
    if isinstance(source, Iterable):
        return _from_rows(source, layout)
    raise InputError(
        f"Cannot make ratings from {type(source).__name__}: give a mapping, rows, a table or a matrix."
    )


def _columns_as_table(source: Any) -> Any:
    """Named columns that are not yet a frame: a dict of lists, a record array, a Series by user and item."""
    if _is_series(source) and source.index.nlevels == 2:
        names = [name or usual for name, usual in zip(source.index.names, ("user", "item"), strict=True)]
        return source.rename_axis(names).to_frame(source.name or "rating")
    if isinstance(source, np.ndarray) and source.dtype.names and _name_both(source.dtype.names):
        source = {name: source[name] for name in source.dtype.names}
    if not isinstance(source, Mapping) or not _name_both(islice(source, _MOST_COLUMNS)):
        return source
    if not all(isinstance(part, list | tuple | range) or hasattr(part, "shape") for part in source.values()):
        return source
    if len(set(map(len, source.values()))) > 1:
        raise InputError(f"The columns {list(source)!r:.80} have unequal lengths.")
    import pyarrow as pa

    from nearkin.reading.arrow import column_of

    return pa.table({str(name): column_of(part) for name, part in source.items()})


def _name_both(names: Iterable[Any]) -> bool:
    roles = (role_of(name) for name in names if isinstance(name, str))
    return {role for role, rank in roles if rank < 3} >= {"user", "item"}


def _is_series(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def by_label(row: Any, keep_zeros: bool = False) -> Any:
    """A pandas Series of ratings under ids as {id: rating}; anything else, a frame's column too, as it is."""
    if not _is_series(row) or row.dtype.kind not in "biuf" or role_of(str(row.name))[0] == "item":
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


def is_sparse(source: object) -> bool:
    # Whoever has a SciPy matrix has imported it, but another thread may be halfway through doing so.
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and bool(issparse(source))


def from_sparse(source: Any, missing: float | None = None) -> Columns | Grid:
    """Shares the memory of a CSR matrix where it can. A stored 0 is a rating; a stored NaN is not."""
    if source.ndim != 2:
        raise InputError(f"A sparse matrix of ratings has two dimensions, not {source.ndim}.")
    if max(source.shape) >= 2**31:
        raise InputError(f"A matrix has fewer than 2**31 rows and columns; this one is {source.shape}.")
    users, items = Ids.counting(source.shape[0]), Ids.counting(source.shape[1])
    rows = None if source.format == "coo" else source.tocsr()  # from COO, SciPy would sum the repeats
    if rows is not None and missing is None and rows.has_canonical_format:
        matrix = Matrix(rows.indptr, rows.indices, numbers_of(rows.data), len(items))
        return Grid(users, items, matrix, source.dtype != bool)
    entries = source.tocoo()
    values = None if source.dtype == bool and entries.data.all() else numbers_of(entries.data)
    return _rated((users, entries.row), (items, entries.col), values, None, Layout(missing=missing))


def from_table(table: Array, present: Array, users: Ids, items: Ids) -> Grid:
    """The cells of a full table that `present` marks. Its rows and columns are in the order of the ids."""
    columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)[present]
    return Grid(
        users, items, Matrix(offsets_of(present.sum(axis=1)), columns, table[present], table.shape[1])
    )


def rated_cells(table: Array, missing: float | None) -> Array:
    """Blanks are missing, and so is `missing`. With no blank and no `missing`, zeros are."""
    present: Array = ~np.isnan(table)
    if missing is None and present.all():
        missing = 0
    return present if missing is None else present & (table != missing)


def numbers_of(values: Any, what: str = "rating") -> Array:
    """Floats, with NaN for None and for a masked cell. float32 stays float32."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, numbers_of(values.data, what))
    if getattr(values, "dtype", np.dtype(float)).kind in "cMm":
        raise InputError(f"A {what} is a real number, not {values.dtype}.")
    try:
        return np.asarray(values, np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        place, value = next(
            ((at, value) for at, value in enumerate(values) if not _is_number(value)), (0, values)
        )
        raise InputError(f"The {what} {value!r}, at position {place}, is not a number.") from error


def _is_number(value: Any) -> bool:
    try:
        return value is None or float(value) is not None
    except (TypeError, ValueError, OverflowError):
        return False


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value % 1 > 0)


def _from_array(array: Array, layout: Layout) -> Columns | Grid:
    if layout.wide is None and array.shape[1] == 3 and array.dtype.kind in "biuf":
        raise InputError(
            "An array with 3 columns can be read two ways. Pass wide=False if its rows are "
            "(user, item, rating), or wide=True if it is a table of users by three items."
        )
    if layout.wide is False or (layout.wide is None and array.dtype.kind in "OUS"):
        return _from_rows(array.tolist(), layout)
    table = numbers_of(array)
    parts = from_table(table, rated_cells(table, layout.missing), *map(Ids.counting, table.shape))
    return parts._replace(has_values=array.dtype != bool)


def _from_mapping(source: Mapping[Any, Any], layout: Layout) -> Columns:
    """Each user maps to {item: rating}, or to a collection of items."""
    items: list[Any] = []
    values: list[Any] = []
    sizes = []
    rows_given = list(map(by_label, source.values()))
    for user, row in zip(source, rows_given, strict=True):
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise InputError(
                f"User {user!r} has {row!r}: give a mapping of items to ratings, or a list of items."
            )
        held = list(row)
        if isinstance(row, list | tuple | np.ndarray) and any(map(_is_fraction, held[:_MOST_COLUMNS])):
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
        at = next(at for at, value in enumerate(values) if not _is_number(value))
        place = f"of user {user_ids[rows[at]]!r} for item {items[at]!r}"
        raise InputError(f"The rating {values[at]!r} {place} is not a number.") from error
    has_values = any(isinstance(row, Mapping) for row in rows_given)
    return _rated((user_ids, rows), encode(items), numbers if has_values else None, None, layout)


def _from_rows(source: Iterable[Any], layout: Layout) -> Columns:
    rows = list(source)
    width = _width(rows[0]) if rows else 2
    for place, row in enumerate(rows):
        if (type(row) is not tuple or len(row) != width or place == 0) and not 2 <= _width(row) == width <= 4:
            raise InputError(
                f"Row {place} is {row!r:.80}: rows are (user, item[, rating[, time]]), all of one length. "
                "For vectors, pass a NumPy array or use Ratings.from_vectors."
            )
    if rows and _name_both(rows[0]):
        raise InputError(f"Row 0 is {rows[0]!r:.80}, which is a header. Leave it out, or use nearkin.read.")
    users, items, *rest = ([row[at] for row in rows] for at in range(width))
    values = numbers_of(rest[0]) if rest and any(value is not None for value in rest[0]) else None
    times = numbers_of([_seconds(time) for time in rest[1]], "time") if len(rest) > 1 else None
    return _rated(encode(users), encode(items), values, times, layout)


def _rated(
    users: tuple[Ids, Array],
    items: tuple[Ids, Array],
    values: Array | None,
    times: Array | None,
    layout: Layout,
) -> Columns:
    """Leaves out NaN first, so that a missing rating never replaces a real one."""
    if values is not None and layout.missing is not None:
        values = np.where(values == layout.missing, np.nan, values)
    if values is not None and not (rated := ~np.isnan(values)).all():
        users, items = (users[0], users[1][rated]), (items[0], items[1][rated])
        values, times = values[rated], None if times is None else times[rated]
    return Columns(users, items, values, times)


def _width(row: Any) -> int:
    return (
        len(row)
        if hasattr(row, "__getitem__")
        and hasattr(row, "__len__")
        and not isinstance(row, str | bytes | Mapping)
        else 0
    )


def _seconds(time: Any) -> Any:
    """Seconds since 1970 for a date or a time, which is UTC unless it says otherwise."""
    if type(time).__name__ == "NaTType":
        return None
    if isinstance(time, np.datetime64):
        return (time - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if isinstance(time, str) and not _is_number(time):
        try:
            time = datetime.datetime.fromisoformat(time)
        except ValueError:
            return time
    if isinstance(time, datetime.datetime):
        return (time if time.tzinfo else time.replace(tzinfo=datetime.UTC)).timestamp()
    if isinstance(time, datetime.date):
        return _seconds(datetime.datetime.combine(time, datetime.time()))
    return time


def is_frame(source: object) -> bool:
    """True for a table of pandas, Polars, Arrow, DuckDB or whatever else speaks Arrow."""
    return hasattr(type(source), "__arrow_c_stream__") or hasattr(type(source), "collect_schema")


def several(columns: Iterable[str | int] | int) -> tuple[str | int, ...]:
    """One column or many, as a tuple."""
    return (columns,) if isinstance(columns, str | int) else tuple(columns)
