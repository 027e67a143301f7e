"""How good top-n lists are. An item is relevant or not, and every judged user counts equally."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_count
from nearkin.core.ids import Ids, encode
from nearkin.evaluation.truth import Truth, at_positions, holds
from nearkin.reading.arrow import is_number, numpy_of, table_of
from nearkin.reading.id_columns import encode_column
from nearkin.reading.sources import is_frame

ACCURACY = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")


class Lists(NamedTuple):
    """The judged users' lists in the form that is quickest to score."""

    items: Array
    """A row for each of `Truth.user_ids`, best first: positions in `item_ids`, or -1 for an empty place."""
    item_ids: Ids

    def of(self, row: int) -> list[Any]:
        return self.item_ids.at(self.items[row][self.items[row] >= 0])


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, float]):
    """A mapping from the name of each measure to its value."""

    figures: Mapping[str, float]
    per_user: Mapping[str, Array]
    """For the measures of accuracy, each user's value, in the order of `Truth.user_ids`."""

    def __getitem__(self, measure: str) -> float:
        return self.figures[measure]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(f'{name} {self[name]:.4g}' for name in self)}>"


def score_lists(lists: Any, truth: Truth, n: int = 10) -> Scores:
    """Precision, recall, nDCG, MAP, MRR and hit rate of ready-made lists, cut at `n`.

    `lists` is a table of user, rank (from 1) and item as `recommend_all` gives, a mapping from each user
    to items in order, or `Lists`. A judged user with no list scores 0. A repeated item hits only once.
    """
    n = check_count("n", n)
    if not len(truth.user_ids):
        raise InputError(
            "No test rating is high enough to count as a hit. Set a lower bar with like (--like)."
        )
    rows, places = _hits(lists_of(lists, truth, n), truth)
    sizes = truth.relevant.sizes

    def per_user(per_hit: Array | None) -> Array:
        return np.bincount(rows, per_hit, len(sizes)).astype(np.float64)

    hits = per_user(None)
    earlier_hits = np.arange(len(rows)) - (np.cumsum(hits) - hits)[rows]
    ideal_lengths = np.minimum(sizes, min(n, int(sizes.max())))
    ideal_gains = np.cumsum(1 / np.log2(np.arange(ideal_lengths.max()) + 2))
    values = {
        "precision": hits / n,
        "recall": hits / sizes,
        "ndcg": per_user(1 / np.log2(places + 2)) / ideal_gains[ideal_lengths - 1],
        "map": per_user((earlier_hits + 1) / (places + 1)) / sizes,
        "mrr": per_user((earlier_hits == 0) / (places + 1)),
        "hit_rate": np.minimum(hits, 1),
    }
    return Scores({name: float(each.mean()) for name, each in values.items()}, values)


def lists_of(lists: Any, truth: Truth, n: int) -> Lists:
    """Any form that `score_lists` takes as `Lists`, cut at `n`. Other users' lists are left out."""
    if isinstance(lists, Lists):
        if lists.items.ndim != 2 or len(lists.items) != len(truth.user_ids):
            raise InputError(f"Lists needs {len(truth.user_ids):,} rows, one for each judged user.")
        return lists._replace(items=lists.items[:, :n])
    if isinstance(lists, Mapping):
        ranks = np.array([rank for items in lists.values() for rank in range(1, len(items) + 1)], np.int64)
        user_ids, users = encode(user for user, items in lists.items() for _ in items)
        item_ids, items = encode(item for items in lists.values() for item in items)
    else:
        (user_ids, users), ranks, (item_ids, items) = _columns(lists)
    rows = truth.user_ids.positions(user_ids)[users]
    if not (kept := (rows >= 0) & (ranks <= n)).all():
        rows, ranks, items = rows[kept], ranks[kept], items[kept]
    width = int(ranks.max(initial=0))
    grid = np.full(len(truth.user_ids) * width, -1, np.int32)
    grid[rows * width + ranks - 1] = items
    if np.count_nonzero(grid >= 0) < len(items):
        raise InputError("A user's list has two items at the same rank.")
    return Lists(grid.reshape(len(truth.user_ids), width), item_ids)


def _columns(frame: Any) -> tuple[tuple[Ids, Array], Array, tuple[Ids, Array]]:
    table = table_of(frame) if is_frame(frame) else None
    if table is None or not {"user", "rank", "item"} <= set(table.column_names):
        raise InputError("Lists are a table with columns user, rank and item, or a mapping of user to items.")
    users, items = encode_column(table["user"]), encode_column(table["item"])
    if min(users[1].min(initial=0), items[1].min(initial=0)) < 0:
        raise InputError("A row of the lists has no user or no item.")
    ranks = numpy_of(table["rank"]) if is_number(table["rank"]) else np.zeros(len(table))
    if not ranks.min(initial=1) >= 1 or (ranks.dtype.kind == "f" and (ranks % 1 != 0).any()):
        raise InputError("The ranks of the lists must be whole numbers that start at 1.")
    return users, ranks.astype(np.int64, copy=False), items


def _hits(lists: Lists, truth: Truth) -> tuple[Array, Array]:
    """The row and the place of every hit, in reading order."""
    height, width = lists.items.shape
    in_test = truth.test.item_ids.positions(lists.item_ids).astype(np.int32)
    columns = at_positions(in_test, lists.items.ravel(), -1)
    rows = np.repeat(np.arange(height, dtype=np.int32), width)
    found = np.flatnonzero(holds(truth.relevant, rows, columns))
    pairs = rows[found].astype(np.int64) << 32 | columns[found]
    found = found[np.sort(np.unique(pairs, return_index=True)[1])]
    return rows[found], found % max(width, 1)
