"""`NextItem`: what comes next, from the order of events."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.errors import InputError, Option, check_count, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.engine import TopK
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.ranking.scores.voter_groups import RowArrays, VoterGroup, VoterGroups, self_votes
from nearkin.ranking.scores.votes import Votes, matrix_of
from nearkin.ranking.weighting.recency import steps_back
from nearkin.recommenders import defaults
from nearkin.recommenders.item_graph import ItemGraph
from nearkin.recommenders.model import Data
from nearkin.recommenders.order_metric import follows, positions_in_histories
from nearkin.recommenders.time_aware import Auto, Powers, TimeAware, check_auto, chosen

_HOP_STEPS = 10  # only an item at most this many steps back takes a second hop
_HOP_VOTERS = 10  # and only this many of its followers vote in it
_MOST_HOP_VOTERS = 2 * _HOP_STEPS * _HOP_VOTERS  # ties let twice as many items be that recent


class _Numbers(NamedTuple):
    """What "auto" stands for. All were chosen on validation splits of the sets in docs/time.md."""

    backward: float
    popularity_penalty: float
    second_hop: float
    repeat: float
    damping: float


# In a visit people go back and forth among a few similar things. Over months they move on.
_FOR_VISITS = _Numbers(backward=0.8, popularity_penalty=0.45, second_hop=3.0, repeat=0.7, damping=6.0)
_FOR_HISTORIES = _Numbers(backward=0.4, popularity_penalty=0.3, second_hop=0.0, repeat=0.7, damping=20.0)
_MOST_ITEMS_IN_A_VISIT = 20

_HIGHEST = {"backward": 1, "popularity_penalty": 8, "second_hop": 100, "repeat": 100}


@dataclass(eq=False, kw_only=True)
class NextItem(TimeAware, ItemGraph):
    """Recommend what comes next, for a user or an anonymous visit.

    It keeps, for each item, the `k` items that most often come soon after it. The items of a history vote
    for these, the latest most strongly. The data needs times, or a column of steps.

    Parameters
    ----------
    k : int or None
        How many followers to keep for each item. None keeps all.
    window : float
        A pair of items with this many others between them counts half.
    backward : float or "auto"
        How much "y came before x" counts for y following x, from 0 to 1.
    popularity_penalty : float or "auto"
        The power of a follower's popularity by which its weight is divided.
    second_hop : float or "auto"
        The best followers of each recent item vote too, together this many times as strongly as the item.
    repeat : float or "auto"
        The vote of each item for itself, which shows with `seen="allow"`. "auto" is 0 if nothing repeats.
    recency : float or "auto"
        An item that is s steps back weighs s ** -recency. "auto" is 1.2.
    trend : float or "auto"
        The power of each item's trend, as in `ItemKNN`. "auto" is 0.25, where the data shows a trend.
    threads : int, optional
        How many threads to use; by default all.

    Examples
    --------
    >>> films = ["Alien", "Aliens", "Alien 3"]
    >>> log = [(user, film, 1, f"2024-05-0{day + 1}") for user in "pq" for day, film in enumerate(films)]
    >>> [one.id for one in nk.NextItem().fit(log).recommend(history=["Aliens"])]
    ['Alien 3', 'Alien']
    """

    name = "next-item"

    k: int | None = 100
    window: float = 2.0
    backward: Auto = "auto"
    popularity_penalty: Auto = "auto"
    second_hop: Auto = "auto"
    repeat: Auto = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        self._check_time_settings()
        if self.k is not None:
            check_count("k", self.k)
        check_number("window", self.window, 1e-3, 1e6)
        for name, highest in _HIGHEST.items():
            check_auto(name, getattr(self, name), highest)
        thread_count(self.threads)

    def completed(self, data: Data) -> Data:
        if not data.ratings.has_order and data.ratings.n_ratings:
            raise InputError(
                "NextItem learns from the order of events, and these have none. Give them a column of times "
                "or of steps, and name it with ",
                Option("time"),
                " if it is not found. Without an order, use ItemKNN.",
            )
        return super().completed(data)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        history, moments = queries.history, queries.moments
        steps = np.ones(history.n_entries) if moments is None else steps_back(history, moments)
        weights = steps**-self._recency_power
        if self.feedback.kind != "clicks":  # a large quantity says no more about what comes next
            weights *= np.minimum(self.feedback.strengths(history.values), 1.0)
        return self._voters.votes(_evidence(history, weights, steps, self._kept, self._numbers))

    def cells_per_user(self, n: int) -> int:
        return n + _MOST_HOP_VOTERS * bool(self._numbers.second_hop)

    @property
    def _automatic_powers(self) -> Powers:
        return Powers(recency=1.2, trend=0.25)

    @cached_property
    def _numbers(self) -> _Numbers:
        """The settings, with "auto" worked out. Visits are short histories in which items come again."""
        ratings = self.ratings
        has_repeats = defaults.has_repeats(ratings)
        are_short = ratings.n_ratings <= _MOST_ITEMS_IN_A_VISIT * np.count_nonzero(ratings.matrix.sizes)
        automatic = _FOR_VISITS if has_repeats and are_short else _FOR_HISTORIES
        automatic = automatic if has_repeats else automatic._replace(repeat=0.0)
        return automatic._replace(
            **{name: chosen(getattr(self, name), getattr(automatic, name)) for name in _HIGHEST}
        )

    @cached_property
    def _compared(self) -> defaults.Weighting:
        moments = np.empty(0) if self.ratings.moments is None else self.ratings.moments
        numbers = self._numbers
        metric = follows(self.window, numbers.backward, numbers.popularity_penalty, numbers.damping)
        return defaults.Weighting(
            positions_in_histories(self.ratings, moments, self.feedback).T, defaults.only_positive(metric)
        )

    @cached_property
    def _voters(self) -> VoterGroups:
        ids = self.ratings.item_ids
        followers = VoterGroup("item", ids, matrix_of(self._kept, len(ids)))
        return VoterGroups(
            [followers, self_votes(ids, np.full(len(ids), self._numbers.repeat))], self._trend_factors
        )


def _evidence(history: Matrix, weights: Array, steps: Array, followers: TopK, numbers: _Numbers) -> Matrix:
    """List each user's voters: their items, the same as voters for themselves, and the second hop's."""
    room = 2 * history.n_entries
    if numbers.second_hop:
        room += min(history.n_entries * _HOP_VOTERS, history.n_rows * _MOST_HOP_VOTERS)
    indptr, voters, values = np.zeros(history.n_rows + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    rows, output = (history.indptr, history.indices, weights), (indptr, voters, values)
    count = _list_voters(rows, steps, followers, numbers.second_hop, numbers.repeat > 0, output)
    return Matrix(indptr, voters[:count], values[:count], 2 * history.n_columns)


@kernel
def _list_voters(
    rows: RowArrays, steps: Array, followers: TopK, second_hop: float, repeats: bool, output: RowArrays
) -> int:
    (starts, items, weights), (indptr, voters, values) = rows, output
    n_items, count = len(followers.indptr) - 1, 0
    for user in range(len(starts) - 1):
        for entry in range(starts[user], starts[user + 1]):
            item, weight = items[entry], weights[entry]
            voters[count], values[count] = item, weight
            count += 1
            if repeats:
                voters[count], values[count] = n_items + item, weight
                count += 1
            if second_hop > 0 and steps[entry] <= _HOP_STEPS:
                first = followers.indptr[item]
                last, total = min(followers.indptr[item + 1], first + _HOP_VOTERS), 0.0
                for at in range(first, last):
                    total += followers.scores[at]
                for at in range(first, last):
                    voters[count] = followers.positions[at]
                    values[count] = weight * second_hop * followers.scores[at] / total
                    count += 1
        indptr[user + 1] = count
    return count
