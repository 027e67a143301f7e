"""SciPy matrices and NumPy arrays as a `Grid`."""

import sys
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix, check_structure
from nearkin.reading.columns import Columns, Grid


def is_sparse(source: object) -> bool:
    """Whether this is a SciPy sparse matrix. Asking does not import SciPy."""
    # Whoever has a SciPy matrix has imported it, but another thread may be halfway through doing so.
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and bool(issparse(source))


def from_sparse(source: Any, missing: float | None = None, copy: bool = False) -> Columns | Grid:
    """Read a SciPy matrix. A stored 0 is a rating. Without `copy`, a CSR matrix may share its memory."""
    if source.ndim != 2:
        raise InputError(f"A sparse matrix of ratings has two dimensions, not {source.ndim}.")
    if max(source.shape) >= 2**31:
        raise InputError(f"A matrix has fewer than 2**31 rows and columns; this one is {source.shape}.")
    _check_indices(source)
    users, items = Ids.counting(source.shape[0]), Ids.counting(source.shape[1])
    rows = None if source.format == "coo" else source.tocsr(copy=copy)  # from COO, SciPy would sum repeats
    if rows is not None and source.format == "bsr" and source.blocksize != (1, 1):
        rows = rows.copy()
        rows.eliminate_zeros()  # blocks are padded with them
    if rows is not None and missing is None and rows.has_canonical_format:
        matrix = Matrix(rows.indptr, rows.indices, numbers_of(rows.data), len(items))
        return Grid(users, items, matrix, source.dtype != bool)
    entries = (source if rows is None else rows).tocoo(copy=copy)
    values = None if source.dtype == bool and entries.data.all() else numbers_of(entries.data)
    return Columns((users, entries.row), (items, entries.col), values).rated(missing)


def from_table(table: Array, present: Array, users: Ids, items: Ids) -> Grid:
    """Take the cells of a 2-D array that `present` marks. Its axes are in the order of the ids."""
    height, width = table.shape
    places = np.arange(width, dtype=np.int32)
    if present.all():  # as embeddings are: plain copies are much quicker than masks
        return Grid(
            users,
            items,
            Matrix(np.arange(height + 1) * width, np.tile(places, height), table.flatten(), width),
        )
    columns = np.broadcast_to(places, table.shape)[present]
    return Grid(users, items, Matrix(offsets_of(present.sum(axis=1)), columns, table[present], width))


def rated_cells(table: Array, missing: float | None) -> Array:
    """Mark the cells that hold a rating: all but blanks and `missing`. With neither, all but zeros."""
    present: Array = ~np.isnan(table)
    if missing is None and present.all():
        missing = 0
    return present if missing is None else present & (table != missing)


def numbers_of(values: Any, what: str = "rating") -> Array:
    """Convert Python or NumPy values to floats, with NaN for None and for a masked cell. float32 stays."""
    if "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray):  # importing it is slow
        return np.where(np.ma.getmaskarray(values), np.nan, numbers_of(values.data, what))
    if getattr(values, "dtype", np.dtype(float)).kind in "cMm":
        raise InputError(f"A {what} is a real number, not {values.dtype}.")
    try:
        return np.asarray(values, np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        place, value = next(((at, one) for at, one in enumerate(values) if not is_numeric(one)), (0, values))
        raise InputError(f"The {what} {value!r}, at position {place}, is not a number.") from error


def is_numeric(value: Any) -> bool:
    """Whether `numbers_of` takes a value."""
    try:
        return value is None or float(value) is not None
    except (TypeError, ValueError, OverflowError):
        return False


def _check_indices(source: Any) -> None:
    """Refuse indices outside the shape. SciPy builds such a matrix, and its own conversions then crash."""
    height, width = source.shape
    if source.format == "coo":
        for indices, size in ((source.row, height), (source.col, width)):
            check_structure(np.array([0, len(indices)]), indices, source.data, size)
    elif source.format == "lil":
        _check_indices(source.tocsr())
    elif source.format in ("csr", "csc", "bsr"):
        block = source.blocksize if source.format == "bsr" else (1, 1)
        runs, size = (width, height) if source.format == "csc" else (height // block[0], width // block[1])
        if len(source.indptr) != runs + 1:
            raise InputError("The sparse matrix is damaged: its offsets do not fit its shape.")
        values = source.data[:, 0, 0] if source.format == "bsr" else source.data
        check_structure(source.indptr, source.indices, values, size)
