"""A read-only sparse matrix by rows, in which a stored 0 is an entry like any other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of, ranges, reduce_runs
from nearkin.core.compiling.kernel import kernel
from nearkin.core.errors import InputError

_FEW_ENTRIES = 256  # so few need no kernel, and a tiny table loads none


def check_structure(indptr: Array, indices: Array, values: Array, n_columns: int) -> None:
    """Refuse arrays that make no compressed sparse matrix. Kernels follow them without looking.

    Call it on arrays from outside before their indices are narrowed to 32 bits. It takes one pass.
    """
    if any(array.ndim != 1 for array in (indptr, indices, values)) or len(indices) != len(values):
        raise InputError("The sparse matrix is damaged: it does not have one value for each index.")
    if not len(indptr) or indptr[0] != 0 or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any():
        raise InputError("The sparse matrix is damaged: its offsets do not rise from 0 to its last entry.")
    if not 0 <= n_columns < 2**31:
        raise InputError(f"A sparse matrix has at most {2**31 - 1:,} columns, not {n_columns:,}.")
    if len(indices) and indices.view(f"u{indices.itemsize}").max() >= n_columns:  # negatives wrap around
        wrong = indices[(indices < 0) | (indices >= n_columns)][0]
        raise InputError(f"The sparse matrix is damaged: it has index {wrong}, outside 0 to {n_columns - 1}.")


@dataclass(frozen=True, eq=False)
class Matrix:
    """Row r holds `values[indptr[r]:indptr[r + 1]]`, in the columns that `indices` gives, ascending.

    `indptr` is int64 and `indices` int32. `values` is float32 if it came so, else float64. A matrix that
    only holds lists, for `ragged` or for a kernel that says so, may have its columns in any order.
    """

    KERNEL_FIELDS: ClassVar = ("indptr", "indices", "values")

    indptr: Array
    indices: Array
    values: Array
    n_columns: int

    def __post_init__(self) -> None:
        value_type = np.float32 if self.values.dtype.char == "f" else np.float64
        vars(self).update(
            indptr=frozen(self.indptr, np.int64),
            indices=frozen(self.indices, np.int32),
            values=frozen(self.values, value_type),
        )

    @classmethod
    def of_ones(cls, indptr: Array, indices: Array, n_columns: int) -> "Matrix":
        """Lists of positions, as a matrix whose every entry is 1."""
        return cls(indptr, indices, np.ones(len(indices), np.float32), n_columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self.indptr, self.indices, self.values, self.n_columns)

    @property
    def n_rows(self) -> int:
        """How many rows there are."""
        return len(self.indptr) - 1

    @property
    def n_entries(self) -> int:
        """How many entries there are."""
        return len(self.indices)

    @cached_property
    def sizes(self) -> Array:
        """How many entries each row has."""
        return frozen(self.indptr[1:] - self.indptr[:-1])

    @cached_property
    def column_sizes(self) -> Array:
        """How many entries each column has."""
        if "T" in vars(self):
            return self.T.sizes
        if self.n_entries <= _FEW_ENTRIES:
            return frozen(np.bincount(self.indices, minlength=self.n_columns))
        sizes = np.zeros(self.n_columns, np.int64)
        _count(self.indices.view(np.uint32), sizes)
        return frozen(sizes)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The lowest and the highest value; NaN if any value is."""
        return (float(self.values.min()), float(self.values.max())) if self.n_entries else (0.0, 0.0)

    @cached_property
    def T(self) -> "Matrix":
        """The same entries by columns."""
        return self.adopt_transpose(Matrix(*self.by_columns(self.values), self.n_rows))

    def adopt_transpose(self, flipped: "Matrix") -> "Matrix":
        """Make each the other's `T`. The way back leads to a twin, since a cycle would be freed late."""
        vars(self)["T"] = flipped
        vars(flipped)["T"] = Matrix(self.indptr, self.indices, self.values, self.n_columns)
        return flipped

    def by_columns(self, per_entry: Array) -> tuple[Array, Array, Array]:
        """The offsets and row numbers of the transpose, and `per_entry` in its order."""
        if self.n_entries <= _FEW_ENTRIES:
            order = self.indices.argsort(kind="stable")
            return offsets_of(self.column_sizes), self.entry_rows()[order], per_entry[order]
        return self.rows_by_columns(np.arange(self.n_rows), self.column_sizes, per_entry)

    def rows_by_columns(
        self, rows: Array, column_sizes: Array, per_entry: Array
    ) -> tuple[Array, Array, Array]:
        """`by_columns` of some ascending rows, whose columns have these sizes. `per_entry` may be empty."""
        ends = np.zeros(self.n_columns + 2, np.int64)
        np.add.accumulate(column_sizes, out=ends[2:])
        total, bits = ends.item(-1), f"u{per_entry.itemsize}"  # as bits, so that all types share a kernel
        owners, moved = np.empty(total, np.int32), np.empty(total * bool(len(per_entry)), per_entry.dtype)
        source = self.indptr.view(np.uint64), self.indices.view(np.uint32), frozen(per_entry).view(bits)
        _transpose(*source, rows, ends[1:].view(np.uint64), owners, moved.view(bits))
        return ends[:-1], owners, moved

    def row(self, position: int) -> tuple[Array, Array]:
        """One row's columns and values."""
        span = slice(self.indptr[position], self.indptr[position + 1])
        return self.indices[span], self.values[span]

    def per_entry(self, per_row: Array) -> Array:
        """Each row's number, once for each of its entries."""
        return np.repeat(per_row, self.sizes)

    def entry_rows(self) -> Array:
        """The row of each entry."""
        return self.per_entry(np.arange(self.n_rows, dtype=np.int32))

    def row_sums(self, per_entry: Array) -> Array:
        """The sum of each row's numbers, in float64."""
        return reduce_runs(np.add, per_entry, self.indptr)

    def column_sums(self, per_entry: Array) -> Array:
        """The sum of each column's numbers, in float64."""
        return np.bincount(self.indices, per_entry, self.n_columns).astype(np.float64, copy=False)

    def with_values(self, values: Array) -> "Matrix":
        """The same entries with other values."""
        return self if values is self.values else Matrix(self.indptr, self.indices, values, self.n_columns)

    def between(self, start: int, stop: int) -> "Matrix":
        """The rows from `start` up to `stop`, without a copy of their entries."""
        span = slice(self.indptr.item(start), self.indptr.item(stop))
        indptr = self.indptr[start : stop + 1] - span.start
        indptr.setflags(write=False)
        part = object.__new__(
            Matrix
        )  # the arrays are already right, and a query for one row would feel __init__
        vars(part).update(
            indptr=indptr, indices=self.indices[span], values=self.values[span], n_columns=self.n_columns
        )
        return part

    def take(self, rows: Array) -> "Matrix":
        """The given rows, in the given order."""
        if len(rows) == 1:
            return self.between(rows.item(), rows.item() + 1)
        starts = self.indptr[rows]
        sizes = self.indptr[rows + 1] - starts
        entries = ranges(starts, sizes)
        return Matrix(offsets_of(sizes), self.indices[entries], self.values[entries], self.n_columns)

    def keep(self, mask: Array) -> "Matrix":
        """Only the entries where `mask` is true. The shape stays."""
        if mask.shape != self.indices.shape or mask.dtype != bool:
            raise ValueError("A mask holds True or False for each entry.")
        count, bits = int(np.count_nonzero(mask)), f"u{self.values.itemsize}"
        indptr, indices = np.empty_like(self.indptr), np.empty(count + 1, np.int32)
        values, source = (
            np.empty(count + 1, self.values.dtype),
            (self.indptr, self.indices, self.values.view(bits)),
        )
        _keep(*source, frozen(mask), indptr, indices, values.view(bits))
        return Matrix(indptr, indices[:count], values[:count], self.n_columns)

    def to_scipy(self, values: Array | None = None) -> Any:
        """A CSR array that shares this matrix's read-only memory."""
        from scipy.sparse import csr_array

        # SciPy wants one index type, and would widen `indices` to match 64-bit offsets.
        indptr = self.indptr.astype(np.int32) if self.n_entries < 2**31 else self.indptr
        data = self.values if values is None else values
        return csr_array((data, self.indices, indptr), shape=(self.n_rows, self.n_columns))


@kernel
def _keep(
    indptr: Array, indices: Array, values: Array, mask: Array, ends: Array, kept: Array, kept_values: Array
) -> None:
    """Copy the marked entries. Each is written before its mark is read, so outputs need a spare cell."""
    to, ends[0] = np.uint64(0), 0
    for row in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            kept[to], kept_values[to] = indices[at], values[at]
            to += np.uint64(mask[at])
        ends[row + 1] = to


@kernel
def _count(indices: Array, sizes: Array) -> None:
    for at in range(len(indices)):
        sizes[indices[at]] += 1


@kernel
def _transpose(
    indptr: Array, indices: Array, values: Array, rows: Array, ends: Array, owners: Array, moved: Array
) -> None:
    """Deal the entries of `rows` out to their columns. `ends` comes as where each column starts."""
    for place in range(len(rows)):
        row = rows[place]
        for at in range(indptr[row], indptr[row + 1]):
            to = ends[indices[at]]
            ends[indices[at]], owners[to] = to + np.uint64(1), row
            if len(moved):
                moved[to] = values[at]
