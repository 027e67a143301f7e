"""How good top-n lists are. An item is relevant or not, and every case counts equally."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_count
from nearkin.evaluation.intervals import UserTotals
from nearkin.evaluation.lists import AnyLists, Lists, lists_of
from nearkin.evaluation.lookup import at_positions, entries_at, first_of_each_pair
from nearkin.evaluation.truth import Truth

Measure = Literal["precision", "recall", "ndcg", "map", "mrr", "hit_rate", "rmse", "mae"]
ERRORS = ("rmse", "mae")
ACCURACY = tuple(measure for measure in get_args(Measure) if measure not in ERRORS)

_LABELS = {"ndcg": "nDCG", "map": "MAP", "mrr": "MRR", "rmse": "RMSE", "mae": "MAE"}


def label_of(measure: str) -> str:
    """A measure's name as people write it."""
    return _LABELS.get(measure, measure.replace("_", " "))


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, float]):
    """A read-only mapping from the name of each measure to its value, as `score_lists` gives.

    Attributes
    ----------
    figures : mapping of str to float
        The values.
    totals : mapping
        Each user's part in the measures of accuracy and of error. `per_user` is easier to read.
    """

    figures: Mapping[str, float]
    totals: Mapping[str, UserTotals]

    @property
    def per_user(self) -> dict[str, Array]:
        """For each measure of accuracy, each user's value, in the order of `Truth.user_ids`."""
        return {name: self.totals[name].per_user for name in ACCURACY if name in self.totals}

    def __getitem__(self, measure: str) -> float:
        return self.figures[measure]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(f'{name} {self[name]:.4g}' for name in self)}>"


def score_lists(lists: AnyLists, truth: Truth, n: int = 10) -> Scores:
    """Measure ready-made lists, exactly as they are.

    A judged user with no list scores 0, and an item that is listed twice hits once. To set such lists
    beside nearkin's models on equal terms, give them to `compare`.

    Parameters
    ----------
    lists : mapping, data frame or Lists
        A mapping from each user to items, best first: ids, `Recommendation`s, (item, score) pairs or
        {item: score}. Or a table of users and items, ordered by its column of ranks, or else of scores,
        or else by its rows.
    truth : Truth
        What counts as a hit.
    n : int, default 10
        Where each list is cut.

    Returns
    -------
    Scores
        precision, recall, ndcg, map, mrr and hit_rate.

    Examples
    --------
    >>> from nearkin.evaluation import Truth, score_lists
    >>> truth = Truth({"ann": ["tea"], "bob": ["jam"]}, {"ann": ["jam"]})
    >>> score_lists({"ann": ["scone", "jam"]}, truth)["mrr"]
    0.5
    """
    n = check_count("n", n)
    if not isinstance(truth, Truth):
        raise InputError(f"Lists are scored against Truth(train, test), not {truth!r:.60}.")
    truth.check_has_cases()
    rows, places = _hits(lists_of(lists, truth, n), truth)
    sizes = truth.cases.relevant.sizes

    def per_case(per_hit: Array | None) -> Array:
        return np.bincount(rows, per_hit, len(sizes)).astype(np.float64)

    hits = per_case(None)
    earlier_hits = np.arange(len(rows)) - (np.cumsum(hits) - hits)[rows]
    ideal_lengths = np.minimum(sizes, min(n, int(sizes.max())))
    ideal_gains = np.cumsum(1 / np.log2(np.arange(ideal_lengths.max()) + 2))
    values = {
        "precision": hits / n,
        "recall": hits / sizes,
        "ndcg": per_case(1 / np.log2(places + 2)) / ideal_gains[ideal_lengths - 1],
        "map": per_case((earlier_hits + 1) / (places + 1)) / sizes,
        "mrr": per_case((earlier_hits == 0) / (places + 1)),
        "hit_rate": np.minimum(hits, 1),
    }
    counts = np.bincount(truth.case_users)
    totals = {
        name: UserTotals(truth.user_ids, np.bincount(truth.case_users, each), counts)
        for name, each in values.items()
    }
    return Scores({name: each.value for name, each in totals.items()}, totals)


def score_predictions(predicted: Array, truth: Truth) -> Scores:
    """RMSE and MAE of a prediction for each entry of `truth.unseen`."""
    matrix = truth.unseen
    errors, tested = predicted - matrix.values, matrix.sizes > 0
    users, counts = truth.test.user_ids.subset(tested), matrix.sizes[tested]
    totals = {
        "rmse": UserTotals(users, matrix.row_sums(errors**2)[tested], counts, are_squares=True),
        "mae": UserTotals(users, matrix.row_sums(np.abs(errors))[tested], counts),
    }
    return Scores({name: each.value for name, each in totals.items()}, totals)


def _hits(lists: Lists, truth: Truth) -> tuple[Array, Array]:
    """The row and the place of every hit, in reading order."""
    height, width = lists.items.shape
    in_test = truth.test.item_ids.positions(lists.item_ids).astype(np.int32)
    columns = at_positions(in_test, lists.items.ravel(), -1)
    rows = np.repeat(np.arange(height, dtype=np.int32), width)
    found = np.flatnonzero(entries_at(truth.cases.relevant, rows, columns) >= 0)
    found = found[first_of_each_pair(rows[found], columns[found])]
    return rows[found], found % max(width, 1)
