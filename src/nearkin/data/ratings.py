"""`Ratings`: who rated or bought what, immutable and sparse, under the caller's own ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nearkin.core.arrays import Array, arrow_array, frozen
from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.data import merging
from nearkin.data.entries import Duplicates, Parts, assemble
from nearkin.data.events import EventLog
from nearkin.data.feedback import Feedback, Kind, feedback_of
from nearkin.data.merging import Rules
from nearkin.data.results import Tabular
from nearkin.data.sequences import Sequences, sequences_of
from nearkin.data.splicing import find_cells
from nearkin.data.weights import amounts_of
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


class Source(NamedTuple):
    """What a `Ratings` knows beyond its matrix. Transposing leaves it as it is."""

    rules: Rules = Rules()
    log: EventLog | None = None
    """None for a plain table, in which each entry is one event."""
    titles: "Features | None" = None
    origins: tuple[tuple[str, str], ...] = ()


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
            made = _merged_again(source, duplicates, weights, feedback, missing)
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
            return _merged_again(cls.from_parts(Parts(*columns)), duplicates, weights, feedback)
        log, kind = EventLog.from_columns(columns), feedback or columns.feedback
        rules = merging.rules_for(log, duplicates, weights, kind)
        parts = merging.merged(log, columns.users[0], columns.items[0], rules)
        merging.report_repeats(log, parts, rules, is_kind_stated=kind is not None)
        kept = None if merging.adds_nothing(log, parts) else log
        return cls.from_parts(
            parts, source=Source(rules, kept, titles_in(columns), (*columns.origins.items(),))
        )

    @classmethod
    def from_parts(
        cls, parts: Parts, is_transposed: bool = False, check: bool = True, source: Source | None = None
    ) -> "Ratings":
        """Wrap parts without a copy. `check=False` skips the pass that looks for NaN and infinity."""
        parts, ratings = _finite(parts) if check else parts, cls.__new__(cls)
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
        rows: Any = vectors
        if isinstance(vectors, Mapping):
            if ids is not None:
                raise InputError("A mapping of vectors has its own ids, so leave out ", Option("ids"), ".")
            ids, rows = list(vectors), list(vectors.values())
        if isinstance(rows, list | tuple) and len(lengths := set(map(np.size, rows))) > 1:
            raise InputError(f"Vectors have one length; these have {min(lengths)} and {max(lengths)}.")
        table = sources.numbers_of(rows, "value")
        if table.ndim != 2:
            raise InputError(f"Vectors form a 2-D array, not one of shape {table.shape}.")
        row_ids = Ids.counting(len(table))
        if ids is not None:
            row_ids, positions = encode(ids)
            if not len(row_ids) == len(positions) == len(table):
                raise InputError(f"{len(table)} vectors need as many distinct ids, not {len(row_ids)}.")
            table = table[np.argsort(positions)]
        grid = sources.from_table(table, ~np.isnan(table), row_ids, Ids.counting(table.shape[1]))
        return cls.from_parts(Parts(*grid, are_vectors=True))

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
        """How many events there are before merging, guests' and returns included."""
        return self.n_ratings if self.source.log is None else self.source.log.n_events

    @property
    def row_kind(self) -> str:
        """What messages call a row."""
        return "item" if self.is_transposed else "user"

    @property
    def rules(self) -> Rules:
        """How the events are merged."""
        return self.source.rules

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
        kind = self.rules.kind or (None if self.has_values else "clicks")
        found = feedback_of(self.matrix.values, kind)
        return Feedback("stars", *self.rules.scale) if found.kind == "stars" and self.rules.scale else found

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
        if self.source.log is not None and self.rules.kind == "counts":
            log = log._replace(values=amounts_of(log, self.rules.weights))
            if self.rules.nets_returns and log.values is not None and log.values.min(initial=1) <= 0:
                log = log.take((log.values > 0) & find_cells(self.matrix, log.users, log.items)[1])
        return sequences_of(log, self.n_users)

    @cached_property
    def baskets(self) -> "Ratings":
        """Ratings with a row for each basket, guests' too, and a 1 for each item that is in it."""
        log = self.source.log
        if log is None or log.baskets is None or log.basket_ids is None:
            raise InputError("This data has no baskets. Choose their column with ", Option("basket"), ".")
        log, items = log.take(log.baskets >= 0), self.user_ids if self.is_transposed else self.item_ids
        assert log.basket_ids is not None and log.baskets is not None  # noqa: PT018
        amounts = amounts_of(log, self.rules.weights) if self.rules.kind == "counts" else None
        held = assemble((log.basket_ids, log.baskets), (items, log.items), amounts, None, "sum", True).matrix
        filled = held.sizes > 0  # an invoice of returns is no basket
        matrix = Matrix(np.unique(held.indptr), held.indices, np.ones(held.n_entries), len(items))
        parts = Parts(log.basket_ids.subset(filled), items, matrix, has_values=False)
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

    def keep(self, mask: Array) -> "Ratings":
        """Keep only some entries, with their events. Every id stays, also one with no entry left.

        Parameters
        ----------
        mask : array of bool
            Whether to keep each entry, in the order of `matrix`.

        Returns
        -------
        Ratings
        """
        log = self.source.log
        if log is not None and not mask.all():
            rows, columns = (log.items, log.users) if self.is_transposed else (log.users, log.items)
            log = log.take(~find_cells(self.matrix.keep(~mask), rows, columns)[1])
        times = None if self.times is None else self.times[mask]
        parts = self.parts._replace(matrix=self.matrix.keep(mask), times=times, n_repeats=0)
        return Ratings.from_parts(parts, self.is_transposed, False, self.source._replace(log=log))

    def keep_events(self, mask: Array) -> "Ratings":
        """Keep only some events, and merge those by the same rules. Every id stays.

        Parameters
        ----------
        mask : array of bool
            Whether to keep each event, in the order of `events` and `log`.

        Returns
        -------
        Ratings
        """
        if self.source.log is None:
            return self.keep(mask)
        log = self.log.take(mask)
        parts = merging.merged(log, self.user_ids, self.item_ids, self.rules)
        source = self.source._replace(log=log.swapped() if self.is_transposed else log)
        return Ratings.from_parts(parts, self.is_transposed, False, source)

    def events(self) -> "pa.Table":
        """List the events before merging.

        Returns
        -------
        pyarrow.Table
            user (null for a guest) and item, and where known: value, time, step, basket and event.
        """
        import pyarrow as pa

        log = self.log
        columns = {
            "user": _ids_column(self.user_ids, log.users),
            "item": _ids_column(self.item_ids, log.items),
            "value": None if log.values is None else arrow_array(log.values),
            "time": None if log.times is None else arrow_array(log.times),
            "step": None if log.steps is None else arrow_array(log.steps),
            "basket": _ids_column(log.basket_ids, log.baskets),
            "event": _ids_column(log.kind_ids, log.kinds),
        }
        known = {name: column for name, column in columns.items() if column is not None}
        return pa.Table.from_arrays(list(known.values()), list(known))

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


def _merged_again(
    ratings: Ratings,
    duplicates: Duplicates | None,
    weights: Mapping[str, float] | None,
    kind: Kind | None,
    missing: float | None = None,
) -> Ratings:
    """The same events under other rules. What is not given stays as it was."""
    old = ratings.rules
    if duplicates is None and weights is None and missing is None and kind in (None, old.kind):
        return ratings
    if ratings.is_transposed:
        return _merged_again(ratings.T, duplicates, weights, kind, missing).T
    log = ratings.log
    if missing is not None and log.values is not None:
        log = log.take(log.values != missing)
    kind = kind or old.kind
    weights = (dict(old.weights) or None) if weights is None and kind == "counts" else weights
    rules = merging.rules_for(log, duplicates or old.duplicates, weights, kind)._replace(scale=old.scale)
    parts = merging.merged(log, ratings.user_ids, ratings.item_ids, rules)
    if duplicates == "error":
        merging.report_repeats(log, parts, rules, is_kind_stated=True)
    source = ratings.source._replace(rules=rules, log=None if merging.adds_nothing(log, parts) else log)
    return Ratings.from_parts(parts._replace(are_vectors=ratings.are_vectors), False, False, source)


def titles_in(columns: Columns) -> "Features | None":
    """The titles that reading found, as a table of items."""
    if columns.titles is None:
        return None
    import pyarrow as pa

    from nearkin.features.table import Features

    return Features.from_parts(columns.items[0], pa.Table.from_arrays([columns.titles], ["title"]), "title")


def _ids_column(ids: Ids | None, positions: Array | None) -> Any:
    """The ids at some positions as Arrow, with null for -1."""
    if ids is None or positions is None:
        return None
    if positions.min(initial=0) >= 0:
        return ids.to_arrow(positions)
    import pyarrow as pa

    buffers = [pa.py_buffer(np.packbits(positions >= 0, bitorder="little")), pa.py_buffer(frozen(positions))]
    return ids.to_arrow().take(pa.Array.from_buffers(pa.int32(), len(positions), buffers))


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
