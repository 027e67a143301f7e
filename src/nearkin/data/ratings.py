"""`Ratings`: who rated what, immutable and sparse, under the caller's own ids."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, arrow_array, frozen
from nearkin.core.errors import InputError
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.data.entries import Duplicates, Parts
from nearkin.reading import sources


class Ratings(Mapping[Any, Mapping[Any, float]]):
    """A read-only mapping from each user to {item: rating}. What is not stored is missing, not 0.

    `source` is a dict of dicts (or of sets), rows of (user, item[, rating[, time]]), a data frame,
    a SciPy matrix or a NumPy array. `user`, `item`, `rating` and `time` name a frame's columns.
    `duplicates` says what a repeated pair means: the "latest" (the default, with a warning), the
    "sum", the "mean" or an "error". `wide` says that the source is a full table of users by items,
    and `missing` which value stands for "not rated" there. `ignore` lists a frame's columns to leave
    out, and `skip_bad_rows` turns the error for its bad rows into a warning.
    """

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    """Users by items, by position in `user_ids` and `item_ids`."""
    has_values: bool
    """False for clicks or purchases, where every entry counts as 1."""
    times: Array | None
    """Each entry's time in the order of `matrix`, as float64 seconds; NaN where unknown."""
    n_repeats: int
    """How many rows of the source repeated an earlier pair."""
    are_vectors: bool
    """True for `from_vectors`, where a 0 is a value but not a member of a set."""
    is_transposed: bool
    """True for `.T`, whose rows are items."""

    def __init__(
        self,
        source: Any,
        *,
        user: str | int | None = None,
        item: str | int | None = None,
        rating: str | int | None = None,
        time: str | int | None = None,
        duplicates: Duplicates | None = None,
        missing: float | None = None,
        wide: bool | None = None,
        ignore: Iterable[str | int] = (),
        skip_bad_rows: bool = False,
    ) -> None:
        if isinstance(source, Ratings):
            self.__dict__.update(source.__dict__)
        else:
            layout = sources.Layout(
                user, item, rating, time, duplicates, missing, wide, sources.several(ignore), skip_bad_rows
            )
            self._adopt(_finite(sources.parts_of(source, layout)), False)

    @classmethod
    def from_parts(cls, parts: Parts, is_transposed: bool = False, check: bool = True) -> "Ratings":
        """Wrap parts without a copy. `check=False` skips the pass that looks for NaN and infinity."""
        ratings = cls.__new__(cls)
        ratings._adopt(_finite(parts) if check else parts, is_transposed)
        return ratings

    @classmethod
    def from_vectors(cls, vectors: Any, ids: Iterable[Id] | None = None) -> "Ratings":
        """Rows of numbers such as embeddings, in which 0 is a value and only NaN is missing.

        `vectors` is a 2-D array, whose rows `ids` may name, or a mapping from id to vector.
        """
        if isinstance(vectors, Mapping):
            ids, vectors = list(vectors), list(vectors.values())
        if isinstance(vectors, list | tuple) and len(lengths := set(map(np.size, vectors))) > 1:
            raise InputError(f"Vectors have one length; these have {min(lengths)} and {max(lengths)}.")
        table = sources.numbers_of(vectors, "value")
        if table.ndim != 2:
            raise InputError(f"Vectors form a 2-D array, not one of shape {table.shape}.")
        row_ids = Ids.counting(len(table))
        if ids is not None:
            row_ids, positions = encode(ids)
            if not len(row_ids) == len(positions) == len(table):
                raise InputError(f"{len(table)} vectors need as many distinct ids, not {len(row_ids)}.")
            table = table[np.argsort(positions)]
        parts = sources.from_table(table, ~np.isnan(table), row_ids, Ids.counting(table.shape[1]))
        return cls.from_parts(parts._replace(are_vectors=True))

    def _adopt(self, parts: Parts, is_transposed: bool) -> None:
        times = None if parts.times is None else frozen(parts.times)
        self.__dict__.update(parts._replace(times=times)._asdict(), is_transposed=is_transposed)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Ratings cannot be changed; make new ones.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Ratings.from_parts, (self.parts, self.is_transposed, False)

    @property
    def parts(self) -> Parts:
        return Parts(*(getattr(self, name) for name in Parts._fields))

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @property
    def n_ratings(self) -> int:
        return self.matrix.n_entries

    @property
    def row_kind(self) -> str:
        """What messages call a row."""
        return "item" if self.is_transposed else "user"

    @cached_property
    def T(self) -> "Ratings":
        """The same ratings with items as the rows."""
        times = None if self.times is None else self.matrix.by_columns(self.times)[2]
        parts = self.parts._replace(
            user_ids=self.item_ids, item_ids=self.user_ids, matrix=self.matrix.T, times=times
        )
        return self.adopt_transpose(parts)

    def adopt_transpose(self, parts: Parts) -> "Ratings":
        """Take ready-made parts for `T`."""
        self.matrix.adopt_transpose(parts.matrix)
        vars(self)["T"] = flipped = Ratings.from_parts(parts, not self.is_transposed, check=False)
        return flipped

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """Room for what other layers work out from these ratings, which lives as long as they do."""
        return {}

    def __getitem__(self, user: Id) -> Mapping[Any, float]:
        columns, values = self.matrix.row(self.user_ids.position(user, self.row_kind))
        return MappingProxyType(dict(zip(self.item_ids.at(columns), values.tolist(), strict=True)))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.user_ids)

    def __len__(self) -> int:
        return self.n_users

    def __contains__(self, user: object) -> bool:
        return user in self.user_ids

    def __eq__(self, other: object) -> bool:
        """Equal ratings have the same ids and the same values; times do not count."""
        if not isinstance(other, Ratings):
            return super().__eq__(other)
        return (self.user_ids, self.item_ids) == (other.user_ids, other.item_ids) and all(
            np.array_equal(getattr(self.matrix, name), getattr(other.matrix, name))
            for name in ("indptr", "indices", "values")
        )

    def __repr__(self) -> str:
        rows, columns = ("items", "users") if self.is_transposed else ("users", "items")
        return f"<Ratings: {self.n_ratings:,} in {self.n_users:,} {rows} x {self.n_items:,} {columns}>"

    def with_values(self, values: Array) -> "Ratings":
        """The same entries with other values, given in the order of `matrix`."""
        parts = self.parts._replace(matrix=self.matrix.with_values(values), has_values=True)
        return Ratings.from_parts(parts, self.is_transposed)

    def keep(self, mask: Array) -> "Ratings":
        """Only the entries where `mask` is true. Every id stays, also one with no entry left."""
        times = None if self.times is None else self.times[mask]
        parts = self.parts._replace(matrix=self.matrix.keep(mask), times=times, n_repeats=0)
        return Ratings.from_parts(parts, self.is_transposed, check=False)

    def to_scipy(self) -> Any:
        """A new CSR array, with rows in the order of `user_ids` and columns in that of `item_ids`."""
        return self.matrix.to_scipy().copy()

    def to_arrow(self) -> Any:
        """A long table: user, item and, where there are any, rating and time."""
        import pyarrow as pa

        columns = {
            "user": self.user_ids.to_arrow(self.matrix.entry_rows()),
            "item": self.item_ids.to_arrow(self.matrix.indices),
        }
        if self.has_values:
            columns["rating"] = arrow_array(self.matrix.values)
        if self.times is not None:
            columns["time"] = arrow_array(self.times)
        return pa.Table.from_arrays(list(columns.values()), list(columns))


def as_ratings(source: Any) -> Ratings:
    return source if isinstance(source, Ratings) else Ratings(source)


def _finite(parts: Parts) -> Parts:
    """Refuse infinity, and leave out NaN, which means "missing"."""
    matrix = parts.matrix
    if np.isfinite(matrix.extent).all():
        return parts
    if (infinite := np.isinf(matrix.values)).any():
        at = int(infinite.argmax())
        user, item = parts.user_ids[matrix.entry_rows()[at]], parts.item_ids[matrix.indices[at]]
        raise InputError(
            f"The value at row {user!r}, column {item!r} is {matrix.values[at]}: it must be finite."
        )
    known = ~np.isnan(matrix.values)
    return parts._replace(
        matrix=matrix.keep(known), times=None if parts.times is None else parts.times[known]
    )
