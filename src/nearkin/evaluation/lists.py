"""Lists made anywhere, brought into the one form that is scored."""

from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Id, Ids, encode
from nearkin.evaluation.lookup import at_positions, entries_at, first_of_each_pair, place_in_run
from nearkin.evaluation.truth import Truth
from nearkin.reading.arrow import is_number, numpy_of, table_of
from nearkin.reading.id_columns import encode_column
from nearkin.reading.names import role_of
from nearkin.reading.sources import Frame, is_frame

_RANK_NAMES, _SCORE_NAMES = ("rank", "position"), ("score", "prediction", "rating")
_FORMS = "Lists are a mapping from user to items, or a table with columns user, item, and rank or score"


class Lists(NamedTuple):
    """A list for each case of a `Truth`, in the form that is quickest to score.

    Attributes
    ----------
    items : 2-D array of int
        A row for each case, best first: positions in `item_ids`, or -1 for an empty place. With the
        goal "all", the cases are `Truth.user_ids`.
    item_ids : Ids
        The items, such as `ratings.item_ids`.
    """

    items: Array
    item_ids: Ids

    def of(self, row: int) -> list[Any]:
        """The ids in one row."""
        return self.item_ids.at(self.items[row][self.items[row] >= 0])


AnyLists: TypeAlias = Lists | Mapping[Any, Iterable[Any]] | Frame


class _Entries(NamedTuple):
    """Lists as parallel arrays, with a cell for each listed item."""

    rows: Array
    places: Array
    """From 0."""
    items: Array
    item_ids: Ids


def is_lists(value: object) -> bool:
    """Whether a value has one of the forms that `lists_of` takes."""
    return isinstance(value, Lists | Mapping) or is_frame(value) or hasattr(value, "to_dict")


def lists_of(lists: AnyLists, truth: Truth, n: int) -> Lists:
    """Any form of lists as `Lists`, cut at `n`. The lists of users who are not judged are left out."""
    if isinstance(lists, Lists):
        _check_grid(lists, truth)
        return lists._replace(items=lists.items[:, :n])
    return _grid(_entries(lists, truth), truth.n_cases, n)


def on_equal_terms(lists: AnyLists, truth: Truth, fill_in: Lists, n: int, fill: bool) -> Lists:
    """Treat lists made elsewhere as a model's: apply `truth.seen`, then top up from `fill_in`.

    Without `fill`, only a cold user who has no list is topped up.
    """
    theirs = _entries(lists, truth)
    order = np.lexsort((theirs.places, theirs.rows))
    ids = theirs.item_ids.union(fill_in.item_ids)
    rows, items = theirs.rows[order], ids.positions(theirs.item_ids)[theirs.items[order]]
    if truth.seen != "allow":
        is_seen = _are_seen(truth, rows, items, ids)
        kept = is_seen if truth.seen == "only" else ~is_seen
        rows, items = rows[kept], items[kept]

    extra = _entries(fill_in, truth)
    is_filled = fill | (truth.is_cold & (np.bincount(rows, minlength=truth.n_cases) == 0))
    wanted = is_filled[extra.rows]
    rows = np.concatenate([rows, extra.rows[wanted]])
    items = np.concatenate([items, ids.positions(extra.item_ids)[extra.items[wanted]]])
    kept = first_of_each_pair(rows, items)
    kept = kept[np.argsort(rows[kept], kind="stable")]
    return _grid(_Entries(rows[kept], place_in_run(rows[kept]), items[kept], ids), truth.n_cases, n)


def _are_seen(truth: Truth, rows: Array, items: Array, item_ids: Ids) -> Array:
    """Whether each item is in its case's history: in training, or among the events that it is told of."""
    train, test, cases = truth.train, truth.test, truth.cases
    users = train.user_ids.positions(truth.user_ids)[truth.case_users[rows]]
    in_train = entries_at(train.matrix, users, train.item_ids.positions(item_ids)[items]) >= 0
    entries = entries_at(test.matrix, cases.users[rows], test.item_ids.positions(item_ids)[items])
    first_told = at_positions(cases.first_events, entries, len(cases.events))
    return np.asarray(in_train | (first_told < cases.stops[rows]))


def _grid(entries: _Entries, height: int, n: int) -> Lists:
    rows, places, items, item_ids = entries
    if not (kept := places < n).all():
        rows, places, items = rows[kept], places[kept], items[kept]
    width = int(places.max(initial=-1)) + 1
    grid = np.full(height * width, -1, np.int32)
    grid[rows * width + places] = items
    if np.count_nonzero(grid >= 0) < len(items):
        raise InputError("A user's list has two items at the same rank.")
    return Lists(grid.reshape(height, width), item_ids)


def _check_grid(lists: Lists, truth: Truth) -> None:
    items = lists.items
    if not isinstance(items, np.ndarray) or items.ndim != 2 or len(items) != truth.n_cases:
        raise InputError(f"Lists needs an array of {truth.n_cases:,} rows, one for each judged user or case.")
    if items.dtype.kind != "i" or not -1 <= items.min(initial=-1) <= items.max(initial=-1) < len(
        lists.item_ids
    ):
        raise InputError(
            f"Lists holds whole numbers from -1 to {len(lists.item_ids) - 1}: places in item_ids."
        )


def _entries(lists: Any, truth: Truth) -> _Entries:
    """The judged users' entries. Lists that match no user or no item are a mistake, not a score of 0."""
    if isinstance(lists, Lists):
        _check_grid(lists, truth)
        rows, places = np.nonzero(lists.items >= 0)
        return _Entries(rows, places, lists.items[rows, places], lists.item_ids)
    if not is_lists(lists):
        raise InputError(f"{_FORMS}, not {lists!r:.60}.")
    if truth.n_cases != len(truth.user_ids):
        goal = Option("goal", truth.goal)
        raise InputError("With ", goal, " a user has several cases. Give Lists, with a row for each case.")
    is_series = getattr(lists, "ndim", None) == 1
    user_ids, entries = (
        _from_mapping(lists) if is_series or isinstance(lists, Mapping) else _from_table(lists)
    )
    rows = truth.user_ids.positions(user_ids)
    if len(entries.rows):
        _check_known("user", user_ids, truth.train.user_ids, truth.test.user_ids)
        _check_known("item", entries.item_ids, truth.train.item_ids, truth.test.item_ids)
    rows = rows[entries.rows]
    if (judged := rows >= 0).all():
        return entries._replace(rows=rows)
    return _Entries(rows[judged], entries.places[judged], entries.items[judged], entries.item_ids)


def _check_known(kind: str, listed: Ids, *known: Ids) -> None:
    if all((ids.positions(listed) < 0).all() for ids in known):
        raise InputError(
            f"No {kind} of the lists is in the data: theirs start with {listed[:3]}, and the data's with "
            f"{known[0][:3]}. If they are row or column numbers, turn them back into ids."
        )


def _from_mapping(lists: Any) -> tuple[Ids, _Entries]:
    pairs = [(user, _ranked_ids(user, items)) for user, items in lists.items()]
    sizes = np.array([len(items) for _, items in pairs], np.int64)
    user_ids, users = encode(user for user, _ in pairs)
    item_ids, items = encode(item for _, items in pairs for item in items)
    places = place_in_run(np.repeat(np.arange(len(pairs)), sizes))
    return user_ids, _Entries(np.repeat(users, sizes), places, items, item_ids)


def _ranked_ids(user: Id, items: Any) -> list[Id]:
    """One user's items, best first."""
    if isinstance(items, Mapping):
        return sorted(items, key=items.__getitem__, reverse=True)
    if isinstance(items, str | Set) or not isinstance(items, Iterable):
        raise InputError(f"User {user!r} needs a list of items, best first, not {items!r:.60}.")
    return [item[0] if _is_scored(item) else item for item in items]


def _is_scored(item: object) -> bool:
    """True for (item, score), with or without more fields, as in a `Recommendation`."""
    return isinstance(item, tuple | list) and len(item) > 1 and isinstance(item[1], Real)


def _from_table(frame: Any) -> tuple[Ids, _Entries]:
    table = table_of(frame)
    (user_ids, users), (item_ids, items) = (
        encode_column(_id_column(table, role)) for role in ("user", "item")
    )
    if min(users.min(initial=0), items.min(initial=0)) < 0:
        raise InputError("A row of the lists has no user or no item.")
    if (ranks := _numbers(table, _RANK_NAMES)) is not None:
        if not ranks.min(initial=1) >= 1 or (ranks.dtype.kind == "f" and (ranks % 1 != 0).any()):
            raise InputError("The ranks of the lists must be whole numbers that start at 1.")
        return user_ids, _Entries(users, ranks.astype(np.int64) - 1, items, item_ids)
    scores = _numbers(table, _SCORE_NAMES)
    order = np.argsort(users, kind="stable") if scores is None else np.lexsort((-1.0 * scores, users))
    return user_ids, _Entries(users[order], place_in_run(users[order]), items[order], item_ids)


def _id_column(table: Any, role: str) -> Any:
    """The column whose name most surely says "user", or "item"."""
    named = sorted((role_of(name)[1], name) for name in table.column_names if role_of(name)[0] == role)
    if not named or (len(named) > 1 and named[0][0] == named[1][0]):
        raise InputError(f"{_FORMS}. Cannot tell which of {table.column_names} holds the {role}s.")
    return table[named[0][1]]


def _numbers(table: Any, names: tuple[str, ...]) -> Array | None:
    """The first of these columns that the table has, if any."""
    spelled = {name.casefold().removesuffix("s"): name for name in table.column_names}
    for name in (spelled[name] for name in names if name in spelled):
        if len(table) and (not is_number(table[name]) or table[name].null_count):
            raise InputError(f"The column {name!r} of the lists needs a number in every row.")
        return numpy_of(table[name])
    return None
