"""New ratings from old ones: added, changed and removed entries, and other sets of ids."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data.entries import Parts
from nearkin.data.ratings import Ratings

_FEW = 64  # up to so many edits are cheaper by slices than by masks


class _Edits(NamedTuple):
    """Cells to clear, and cells to set. Each is (rows, columns)."""

    cleared: tuple[Array, Array]
    written: tuple[Array, Array]
    values: Array
    times: Array | None

    @property
    def T(self) -> "_Edits":
        return self._replace(cleared=self.cleared[::-1], written=self.written[::-1])


def reindexed(ratings: Ratings, user_ids: Ids, item_ids: Ids) -> Ratings:
    """The same entries under other sets of ids, which hold every id that has an entry."""
    if user_ids is ratings.user_ids and item_ids is ratings.item_ids:
        return ratings
    old = ratings.matrix
    indptr, indices = old.indptr, old.indices
    if user_ids is not ratings.user_ids:
        places = ratings.user_ids.positions(user_ids)
        indptr = offsets_of(np.append(old.sizes, 0)[places])
    if item_ids is not ratings.item_ids:
        indices = item_ids.positions(ratings.item_ids).astype(np.int32)[indices]
    matrix = Matrix(indptr, indices, old.values, len(item_ids))
    parts = ratings.parts._replace(user_ids=user_ids, item_ids=item_ids, matrix=matrix)
    return Ratings.from_parts(parts, ratings.is_transposed, check=False)


def widened(ratings: Ratings, user_ids: Ids | None = None, item_ids: Ids | None = None) -> Ratings:
    """With these ids too, as rows and columns that have no entry."""
    users = ratings.user_ids if user_ids is None else ratings.user_ids.union(user_ids)
    return reindexed(
        ratings, users, ratings.item_ids if item_ids is None else ratings.item_ids.union(item_ids)
    )


def without_idle(ratings: Ratings, user_ids: Ids | None, item_ids: Ids | None) -> Ratings:
    """Without those of these ids that have no entry."""

    def kept(ids: Ids, sizes: Array, suspects: Ids | None) -> Ids:
        if suspects is None or sizes.all():
            return ids
        return ids.subset((sizes > 0) | (suspects.positions(ids) < 0))

    users = kept(ratings.user_ids, ratings.matrix.sizes, user_ids)
    return reindexed(ratings, users, kept(ratings.item_ids, ratings.matrix.column_sizes, item_ids))


def updated(
    ratings: Ratings, add: Any = None, remove: Iterable[Any] | None = None, by_time: bool = True
) -> Ratings:
    """Without the (row, column) pairs of `remove`, and then with `add`, which is anything `Ratings` takes.

    An added rating replaces that of the same pair, unless `by_time` and their times say that it is older.
    Removing what is not there does nothing. An id that loses its last entry goes too, just as if it had
    never been in the data.
    """
    added = Ratings([] if add is None else add, duplicates="latest")
    removed = Ratings([] if remove is None else remove, duplicates="latest")
    if added.n_ratings and ratings.has_values and ratings.n_ratings and not added.has_values:
        raise InputError("These ratings have values, so each added row needs one: (user, item, rating).")
    if not ratings.has_values and ratings.n_ratings and added.n_ratings and added.matrix.extent != (1, 1):
        raise InputError("This data has no rating values, so an added row is just (user, item).")
    wide = widened(ratings, added.user_ids, added.item_ids)
    rows, columns = _cells(wide, removed)
    cleared = rows[(rows >= 0) & (columns >= 0)], columns[(rows >= 0) & (columns >= 0)]
    edits = _Edits(cleared, _cells(wide, added), added.matrix.values, added.times)
    edits = _without_outdated(edits, wide) if by_time else edits
    has_values = ratings.has_values if ratings.n_ratings else added.has_values
    new = Ratings.from_parts(
        _edited(wide, edits)._replace(has_values=has_values), wide.is_transposed, check=False
    )
    if wide is ratings and "T" in vars(ratings) and added.n_ratings + removed.n_ratings <= _FEW:
        flipped = _edited(ratings.T, edits.T)._replace(has_values=has_values)
        new.adopt_transpose(flipped)  # far cheaper than transposing again
    if not len(cleared[0]):
        return new
    users = _still_used(new.user_ids, wide.matrix.sizes, new.matrix.sizes)
    return reindexed(new, users, _still_used(new.item_ids, wide.matrix.column_sizes, new.matrix.column_sizes))


def without_row(ratings: Ratings, position: int) -> Ratings:
    """Without one row, and without the columns that only it had."""
    kept = ratings.keep(ratings.matrix.entry_rows() != position)
    items = _still_used(kept.item_ids, ratings.matrix.column_sizes, kept.matrix.column_sizes)
    return reindexed(kept, kept.user_ids.subset(np.arange(kept.n_users) != position), items)


def _without_outdated(edits: _Edits, ratings: Ratings) -> _Edits:
    if edits.times is None or ratings.times is None or not ratings.n_ratings:
        return edits
    places, is_there = _places(ratings.matrix, *edits.written)
    cleared, is_cleared = _places(ratings.matrix, *edits.cleared)
    stays = is_there & ~np.isin(places, cleared[is_cleared])
    kept = ~(stays & (edits.times < ratings.times.take(places, mode="clip")))
    written = edits.written[0][kept], edits.written[1][kept]
    return _Edits(edits.cleared, written, edits.values[kept], edits.times[kept])


def _still_used(ids: Ids, sizes_before: Array, sizes_after: Array) -> Ids:
    emptied = (sizes_before > 0) & (sizes_after == 0)
    return ids.subset(~emptied) if emptied.any() else ids


def _cells(ratings: Ratings, entries: Ratings) -> tuple[Array, Array]:
    rows = entries.matrix.per_entry(ratings.user_ids.positions(entries.user_ids))
    return rows, ratings.item_ids.positions(entries.item_ids)[entries.matrix.indices]


def _edited(ratings: Ratings, edits: _Edits) -> Parts:
    matrix = ratings.matrix
    order = np.lexsort(edits.written[::-1])
    new_rows, new_columns = edits.written[0][order], edits.written[1][order]
    rows, columns = np.append(new_rows, edits.cleared[0]), np.append(new_columns, edits.cleared[1])
    places, is_there = _places(matrix, rows, columns)
    dropped, first = np.unique(places[is_there], return_index=True)
    inserted = places[: len(order)]
    growth = np.bincount(new_rows, minlength=matrix.n_rows) - np.bincount(
        rows[is_there][first], minlength=matrix.n_rows
    )

    values = edits.values[order]
    if (values.astype(matrix.values.dtype) == values).all():
        values = values.astype(matrix.values.dtype)
    indices = _spliced(matrix.indices, dropped, inserted, new_columns.astype(np.int32))
    edited = Matrix(
        matrix.indptr + offsets_of(growth),
        indices,
        _spliced(matrix.values, dropped, inserted, values),
        matrix.n_columns,
    )
    times = None
    if ratings.times is not None or edits.times is not None:
        old_times = np.full(matrix.n_entries, np.nan) if ratings.times is None else ratings.times
        new_times = np.full(len(order), np.nan) if edits.times is None else edits.times[order]
        times = _spliced(old_times, dropped, inserted, new_times)
    return ratings.parts._replace(matrix=edited, times=times, n_repeats=0)


def _places(matrix: Matrix, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Where each cell is among the entries, or would go; and whether it is there. All bisect together."""
    low, high = matrix.indptr[rows], matrix.indptr[rows + 1]
    if not matrix.n_entries:
        return low, np.zeros(len(rows), bool)
    end = high
    while (is_open := low < high).any():
        middle = (low + high) // 2
        goes_up = is_open & (matrix.indices.take(middle, mode="clip") < columns)
        low, high = np.where(goes_up, middle + 1, low), np.where(goes_up, high, middle)
    return low, (low < end) & (matrix.indices.take(low, mode="clip") == columns)


def _spliced(array: Array, dropped: Array, inserted: Array, new: Array) -> Array:
    """`array` without the cells at `dropped`, and with `new` put before the cells at `inserted`."""
    if len(dropped) + len(inserted) > _FEW:
        kept = np.delete(array.astype(np.result_type(array, new), copy=False), dropped)
        return np.insert(kept, inserted - dropped.searchsorted(inserted), new)
    events = [(place, False, at) for at, place in enumerate(inserted.tolist())]
    pieces, start = [], 0
    for place, drops, at in sorted([*events, *((place, True, 0) for place in dropped.tolist())]):
        pieces += [array[start:place], new[at : at + (not drops)]]
        start = place + drops
    return np.concatenate([*pieces, array[start:]])
