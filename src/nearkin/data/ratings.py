"""`Ratings`: who rated or bought what, immutable and sparse, under the caller's own ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nearkin.core.arrays import Array, frozen
from nearkin.core.display import MOST_ROWS
from nearkin.core.errors import InputError
from nearkin.core.ids import Id, Ids
from nearkin.core.matrix import Matrix
from nearkin.data import building, merging
from nearkin.data.building import Source
from nearkin.data.entries import Duplicates, Parts
from nearkin.data.events import GUEST, EventLog
from nearkin.data.feedback import Feedback, Kind, feedback_of
from nearkin.data.merging import Rules
from nearkin.data.results import Tabular, table_as_html, with_titles
from nearkin.data.sequences import Sequences, sequences_of
from nearkin.data.splicing import find_cells
from nearkin.reading import sources
from nearkin.reading.columns import Columns, Grid
from nearkin.reading.options import Layout, LayoutName

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array, sparray, spmatrix

    from nearkin.features.table import Features

RatingsLike: TypeAlias = (
    "Ratings | Mapping[Any, Iterable[Any]] | Iterable[Sequence[Any] | Mapping[str, Any]] "
    "| sources.Frame | Array | sparray | spmatrix"
)
"""Whatever `Ratings` takes."""


class Ratings(Tabular, Mapping[Any, Mapping[Any, float]]):
    """A read-only mapping from each user to {item: value}, merged from a log of events.

    What is not stored is missing, not 0. Of repeated stars the latest counts. Quantities and counts add
    up, less returns. The events are kept, so splits and updates work on them.

    Parameters
    ----------
    source
        A dict of dicts or of sets, rows of (user, item[, rating[, time]]), a data frame, a SciPy matrix,
        a NumPy array, or other `Ratings` to merge in another way.
    user, item, rating, time, basket, event : str or int, optional
        A frame's columns, by name or position, where their names do not tell. False means "there is none".
    duplicates : {"latest", "sum", "mean", "error"}, optional
        What a repeated pair means. By default that follows from the kind of feedback.
    weights : dict, optional
        What each kind of event is worth, such as ``{"view": 1, "purchase": 5}``.
    feedback : {"stars", "counts", "clicks"}, optional
        What the values are. By default their column's name tells, or else the values themselves.
    missing : float, optional
        A value that stands for "not rated".
    layout : {"long", "wide", "baskets", "lists"}, optional
        What a row holds: one rating, a user's ratings of all items, the items of a basket, or a user and
        then their items. The last two are never guessed.
    wide : bool, optional
        Short for the layout "wide" or "long".
    ignore : list, optional
        A frame's columns to leave out.
    skip_bad_rows : bool
        Warn of a frame's bad rows and go on, and do not raise.

    Examples
    --------
    >>> orders = nk.Ratings([("ann", "tea", 12), ("ann", "tea", 1), ("bob", "jam", 2)], feedback="counts")
    >>> dict(orders["ann"]), orders.n_ratings, orders.n_events
    ({'tea': 13.0}, 2, 3)
    """

    user_ids: Ids
    item_ids: Ids
    matrix: Matrix
    """Users by items, by position in `user_ids` and `item_ids`."""
    has_values: bool
    """False for clicks, where every entry counts as 1."""
    times: Array | None
    """Each entry's latest time in the order of `matrix`, as float64 seconds; NaN where unknown."""
    n_repeats: int
    """How many rows of the source repeated an earlier pair."""
    are_vectors: bool
    """True for `from_vectors`, where a 0 is a value but not a member of a set."""
    is_transposed: bool
    """True for `.T`, whose rows are items."""
    source: Source

    def __init__(
        self,
        source: RatingsLike,
        *,
        user: str | int | None = None,
        item: str | int | None = None,
        rating: str | int | None = None,
        time: str | int | None = None,
        basket: str | int | None = None,
        event: str | int | None = None,
        duplicates: Duplicates | None = None,
        weights: Mapping[str, float] | None = None,
        feedback: Kind | None = None,
        missing: float | None = None,
        layout: LayoutName | None = None,
        wide: bool | None = None,
        ignore: Iterable[str | int] | str | int = (),
        skip_bad_rows: bool = False,
    ) -> None:
        roles = {"user": user, "item": item, "rating": rating, "time": time, "basket": basket, "event": event}
        how = Layout.of(roles, layout, wide, missing, ignore, skip_bad_rows)
        if not isinstance(source, Ratings):
            made = Ratings.from_columns(sources.columns_of(source, how), duplicates, weights, feedback)
        elif how != Layout(missing=missing):
            raise InputError("These are Ratings already, so they have no columns to choose or rows to skip.")
        else:
            made = source._merged_again(duplicates, weights, feedback, missing)
        vars(self).update(vars(made))

    @classmethod
    def from_columns(
        cls,
        columns: Columns | Grid,
        duplicates: Duplicates | None = None,
        weights: Mapping[str, float] | None = None,
        feedback: Kind | None = None,
    ) -> "Ratings":
        """Merge what reading found. The other arguments are those of `Ratings`."""
        if isinstance(columns, Grid):
            return cls.from_parts(Parts(*columns))._merged_again(duplicates, weights, feedback)
        parts, source = building.from_columns(columns, duplicates, weights, feedback)
        return cls.from_parts(parts, source=source)

    @classmethod
    def from_parts(
        cls, parts: Parts, is_transposed: bool = False, check: bool = True, source: Source | None = None
    ) -> "Ratings":
        """Wrap parts without a copy. `check=False` skips the pass that looks for NaN and infinity."""
        parts, ratings = building.finite(parts) if check else parts, cls.__new__(cls)
        times = None if parts.times is None else frozen(parts.times)
        vars(ratings).update(parts._asdict(), times=times, is_transposed=is_transposed)
        vars(ratings)["source"] = source or Source()
        return ratings

    @classmethod
    def from_vectors(
        cls, vectors: ArrayLike | Mapping[Any, ArrayLike], ids: Iterable[Id] | None = None
    ) -> "Ratings":
        """Make rows of numbers such as embeddings, in which 0 is a value and only NaN is missing.

        Parameters
        ----------
        vectors
            A 2-D array, or a mapping from each id to its vector.
        ids : optional
            An id for each row of an array. By default they are numbered from 0.

        Returns
        -------
        Ratings
        """
        return cls.from_parts(building.from_vectors(vectors, ids))

    def _merged_again(
        self,
        duplicates: Duplicates | None,
        weights: Mapping[str, float] | None,
        kind: Kind | None,
        missing: float | None = None,
    ) -> "Ratings":
        """The same events under other rules. What is not given stays as it was."""
        if (
            duplicates is None
            and weights is None
            and missing is None
            and kind in (None, self.source.rules.kind)
        ):
            return self
        if self.is_transposed:
            return self.T._merged_again(duplicates, weights, kind, missing).T
        parts, source = building.merged_again(self.parts, self.source, duplicates, weights, kind, missing)
        return Ratings.from_parts(parts, False, False, source)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Ratings cannot be changed; make new ones.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Ratings.from_parts, (self.parts, self.is_transposed, False, self.source)

    @property
    def parts(self) -> Parts:
        """The ids and the matrix, without the events behind them."""
        return Parts(*(getattr(self, name) for name in Parts._fields))

    @property
    def n_users(self) -> int:
        """How many rows there are."""
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        """How many columns there are."""
        return len(self.item_ids)

    @property
    def n_ratings(self) -> int:
        """How many pairs of a user and an item have a value."""
        return self.matrix.n_entries

    @property
    def n_events(self) -> int:
        """How many events there are before merging, guests' and returns included. `T` shows no guests."""
        return self.n_ratings if self.source.log is None else self.log.n_events

    @property
    def row_kind(self) -> str:
        """What messages call a row."""
        return "item" if self.is_transposed else "user"

    @cached_property
    def rules(self) -> Rules:
        """How the events are merged, and how new ones will be."""
        stated = self.source.rules
        return stated if stated.merge or not self.n_ratings else merging.rules_for_matrix(self.parts, stated)

    @property
    def titles(self) -> "Features | None":
        """The items' titles, where the source had a column of them."""
        return self.source.titles

    @property
    def origins(self) -> dict[str, str]:
        """Where in the source each role was found, in words."""
        return dict(self.source.origins)

    @property
    def log(self) -> EventLog:
        """The events as arrays of positions. `events` gives them under their ids."""
        if (log := self.source.log) is None:
            return EventLog.from_matrix(self.matrix, self.has_values, self.times)
        return log.swapped() if self.is_transposed else log

    @property
    def has_order(self) -> bool:
        """Whether times or steps say which event came first."""
        return self.times is not None or (self.source.log is not None and self.source.log.steps is not None)

    @property
    def has_baskets(self) -> bool:
        """Whether events say which order or basket they were in."""
        return self.source.log is not None and self.source.log.baskets is not None

    @cached_property
    def feedback(self) -> Feedback:
        """Whether the values are stars, counts or clicks, and their scale."""
        stated = self.source.rules
        found = feedback_of(self.matrix.values, stated.kind or (None if self.has_values else "clicks"))
        return Feedback("stars", *stated.scale) if found.kind == "stars" and stated.scale else found

    @cached_property
    def moments(self) -> Array | None:
        """Each entry's latest time in the order of `matrix` or, where there are no times, its latest step."""
        if self.times is not None or not self.has_order:
            return self.times
        log = self.log._replace(times=self.log.steps)
        return merging.merged(log, self.user_ids, self.item_ids, self.rules).times

    @cached_property
    def sequences(self) -> Sequences:
        """Each user's events, oldest first. Returns, and what was wholly returned, are left out."""
        log = self.log.without_guests()
        if self.source.log is not None and self.rules.has_amounts:
            log = log._replace(values=self.rules.values_of(log))
            if self.rules.nets_returns and log.values is not None and log.values.min(initial=1) <= 0:
                log = log.take((log.values > 0) & find_cells(self.matrix, log.users, log.items)[1])
        return sequences_of(log, self.n_users)

    @cached_property
    def baskets(self) -> "Ratings":
        """Ratings with a row for each basket, guests' too, and a 1 for each item that is in it."""
        parts = building.by_basket(self.source, self.user_ids if self.is_transposed else self.item_ids)
        return Ratings.from_parts(parts, check=False, source=Source(titles=self.titles))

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
        vars(self)["T"] = flipped = Ratings.from_parts(parts, not self.is_transposed, False, self.source)
        return flipped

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
        """Equal ratings have the same ids and the same values; times and events do not count."""
        if not isinstance(other, Ratings):
            return super().__eq__(other)
        return (self.user_ids, self.item_ids) == (other.user_ids, other.item_ids) and all(
            np.array_equal(getattr(self.matrix, name), getattr(other.matrix, name))
            for name in ("indptr", "indices", "values")
        )

    def __repr__(self) -> str:
        rows, columns = ("items", "users") if self.is_transposed else ("users", "items")
        events = f", from {self.n_events:,} events" * (self.n_events != self.n_ratings)
        return (
            f"<Ratings: {self.n_ratings:,} in {self.n_users:,} {rows} x {self.n_items:,} {columns}{events}>"
        )

    def _repr_html_(self) -> str:
        shown = self.matrix.keep(np.arange(self.n_ratings) < MOST_ROWS)
        times = None if self.times is None else self.times[:MOST_ROWS]
        table = Ratings.from_parts(self.parts._replace(matrix=shown, times=times), check=False).to_arrow()
        if self.is_transposed:
            table = table.rename_columns(["item", "user", *table.column_names[2:]])
        return table_as_html(repr(self), with_titles(table, {"item": self.titles}), self.n_ratings)

    def with_values(self, values: Array) -> "Ratings":
        """Give the same entries other values. The result is a plain table, with no events behind it.

        Parameters
        ----------
        values : array
            A value for each entry, in the order of `matrix`.

        Returns
        -------
        Ratings
        """
        parts = self.parts._replace(matrix=self.matrix.with_values(values), has_values=True)
        return Ratings.from_parts(parts, self.is_transposed, source=Source(titles=self.titles))

    def keep(self, mask: ArrayLike) -> "Ratings":
        """Keep only some entries, with their events. Every id stays, also one with no entry left.

        Parameters
        ----------
        mask : array of bool
            Whether to keep each entry, in the order of `matrix`.

        Returns
        -------
        Ratings
        """
        log, mask = self.source.log, _checked_mask(mask, self.n_ratings, "entry")
        if log is not None and not mask.all():
            rows, columns = (log.items, log.users) if self.is_transposed else (log.users, log.items)
            log = log.take(~find_cells(self.matrix.keep(~mask), rows, columns)[1])
        source = self.source._replace(log=log)
        return Ratings.from_parts(
            self.parts.keep(mask)._replace(n_repeats=0), self.is_transposed, False, source
        )

    def keep_events(self, mask: ArrayLike) -> "Ratings":
        """Keep only some events, and merge those by the same rules. Every id stays.

        Parameters
        ----------
        mask : array of bool
            Whether to keep each event, in the order of `events` and `log`.

        Returns
        -------
        Ratings
        """
        log, mask = self.source.log, _checked_mask(mask, self.n_events, "event")
        if log is None:
            return self.keep(mask)
        if self.is_transposed:
            is_kept = log.users == GUEST  # the mask does not cover these
            is_kept[~is_kept] = mask
            return self.T.keep_events(is_kept).T
        log = log.take(mask)
        parts = merging.merged(log, self.user_ids, self.item_ids, self.rules)
        parts = parts._replace(are_vectors=self.are_vectors)
        return Ratings.from_parts(parts, False, False, self.source._replace(log=log))

    def events(self) -> "pa.Table":
        """List the events before merging.

        Returns
        -------
        pyarrow.Table
            user (null for a guest) and item, and where known: value, time, step, basket and event.
        """
        return self.log.to_arrow(self.user_ids, self.item_ids)

    def to_scipy(self) -> "csr_array":
        """Copy the values into a sparse array.

        Returns
        -------
        scipy.sparse.csr_array
            Rows are in the order of `user_ids`, and columns in that of `item_ids`.
        """
        return self.matrix.to_scipy().copy()

    def to_arrow(self) -> "pa.Table":
        """List the merged entries.

        Returns
        -------
        pyarrow.Table
            user, item and, where there are any, rating and time.
        """
        table = Ratings.from_parts(self.parts, check=False).events()
        return table.rename_columns({"value": "rating"} if self.has_values else {})


def as_ratings(source: object) -> Ratings:
    """`source` itself if it is `Ratings`, or else `Ratings` of it."""
    return source if isinstance(source, Ratings) else Ratings(source)


def _checked_mask(mask: ArrayLike, count: int, noun: str) -> Array:
    found = np.asarray(mask)
    if found.shape != (count,) or (count and found.dtype != bool):
        raise InputError(
            f"The mask needs True or False for each {noun}, {count:,} in all, "
            f"and not {found.dtype} of shape {found.shape}."
        )
    return found.astype(bool, copy=False)
