"""Setting and clearing a few cells of a matrix, in one copy of its arrays."""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.data.entries import Parts

FEW = 64  # up to so many edits are cheaper by slices than by masks


class Edits(NamedTuple):
    """Cells to clear, and cells to set. Each is (rows, columns)."""

    cleared: tuple[Array, Array]
    written: tuple[Array, Array]
    values: Array
    times: Array | None

    @property
    def T(self) -> "Edits":
        return self._replace(cleared=self.cleared[::-1], written=self.written[::-1])


def edited(parts: Parts, edits: Edits) -> Parts:
    """Clear some cells, and then set some."""
    matrix = parts.matrix
    order = np.lexsort(edits.written[::-1])
    new_rows, new_columns = edits.written[0][order], edits.written[1][order]
    rows, columns = np.append(new_rows, edits.cleared[0]), np.append(new_columns, edits.cleared[1])
    places, is_there = find_cells(matrix, rows, columns)
    dropped, first = np.unique(places[is_there], return_index=True)
    inserted = places[: len(order)]
    growth = np.bincount(new_rows, minlength=matrix.n_rows) - np.bincount(
        rows[is_there][first], minlength=matrix.n_rows
    )

    values = edits.values[order]
    if (values.astype(matrix.values.dtype) == values).all():
        values = values.astype(matrix.values.dtype)
    indices = _spliced(matrix.indices, dropped, inserted, new_columns.astype(np.int32))
    new = Matrix(
        matrix.indptr + offsets_of(growth),
        indices,
        _spliced(matrix.values, dropped, inserted, values),
        matrix.n_columns,
    )
    times = None
    if parts.times is not None or edits.times is not None:
        old_times = np.full(matrix.n_entries, np.nan) if parts.times is None else parts.times
        new_times = np.full(len(order), np.nan) if edits.times is None else edits.times[order]
        times = _spliced(old_times, dropped, inserted, new_times)
    return parts._replace(matrix=new, times=times, n_repeats=0)


def find_cells(matrix: Matrix, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Where each cell is among the entries, or would go; and whether it is there. Row -1 has no cell."""
    places, is_there = np.empty(len(rows), np.int64), np.empty(len(rows), bool)
    rows, columns = (np.ascontiguousarray(side, np.int32) for side in (rows, columns))
    _bisect_rows(matrix.indptr, matrix.indices, rows, columns, places, is_there)
    return places, is_there


@kernel
def _bisect_rows(
    indptr: Array, indices: Array, rows: Array, columns: Array, places: Array, is_there: Array
) -> None:
    for at in range(len(rows)):
        low, end = indptr[max(rows[at], 0)], indptr[rows[at] + 1]
        high = end
        while low < high:
            middle = (low + high) >> 1
            if indices[middle] < columns[at]:
                low = middle + 1
            else:
                high = middle
        places[at], is_there[at] = low, low < end and indices[low] == columns[at]


def _spliced(array: Array, dropped: Array, inserted: Array, new: Array) -> Array:
    """`array` without the cells at `dropped`, and with `new` put before the cells at `inserted`."""
    if len(dropped) + len(inserted) > FEW:
        kept = np.delete(array.astype(np.result_type(array, new), copy=False), dropped)
        return np.insert(kept, inserted - dropped.searchsorted(inserted), new)
    events = [(place, False, at) for at, place in enumerate(inserted.tolist())]
    pieces, start = [], 0
    for place, drops, at in sorted([*events, *((place, True, 0) for place in dropped.tolist())]):
        pieces += [array[start:place], new[at : at + (not drops)]]
        start = place + drops
    return np.concatenate([*pieces, array[start:]])
