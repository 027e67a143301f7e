"""`BuyAgain`: what a customer will want again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import check_count, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import thread_count
from nearkin.data.sequences import Sequences
from nearkin.ranking.queries.batch import QueryBatch, merged
from nearkin.ranking.scores.voter_groups import VoterGroup, VoterGroups, self_votes, side_by_side
from nearkin.ranking.scores.votes import Votes, matrix_of
from nearkin.recommenders import defaults
from nearkin.recommenders.neighborhood import cells_for_neighbors, histories_of, similar_users
from nearkin.recommenders.time_aware import Powers, TimeAware

_PRIOR_PURCHASES = 5  # an item's repeat rate starts from this many purchases at the rate of all items


@dataclass(eq=False, kw_only=True)
class BuyAgain(TimeAware):
    """Recommend what a customer buys often and bought lately, and what similar customers buy.

    A customer's habit for an item is the number of their orders that held it, the latest counting most.
    The score is that habit times the item's repeat rate, plus `similar` times the mean habit of similar
    customers. Lists hold the customer's own items by default; `seen="only"` gives nothing else.

    Parameters
    ----------
    k : int or None
        How many similar customers vote. None takes all who share an item.
    similar : float
        The weight of their habits. At 0 only the customer's own items score.
    recency : float or "auto"
        The order that is s orders back weighs s ** -recency. "auto" is 0.5.
    trend : float or "auto"
        The power of each item's trend, as in `ItemKNN`. "auto" is 0.5, where the data shows a trend.
    threads : int, optional
        How many threads to use; by default all.

    Examples
    --------
    >>> log = [{"user": "ann", "item": "tea", "date": f"2024-0{month}-01"} for month in (1, 2, 3)]
    >>> log.append({"user": "ann", "item": "kettle", "date": "2024-01-01"})
    >>> [one.id for one in nk.BuyAgain().fit(log).recommend("ann")]
    ['tea', 'kettle']
    """

    name = "buy-again"
    score_threshold = 0.0
    scores_every_item = False
    default_seen = "allow"

    k: int | None = 100
    similar: float = 0.3
    threads: int | None = None

    def __post_init__(self) -> None:
        self._check_time_settings()
        if self.k is not None:
            check_count("k", self.k)
        check_number("similar", self.similar, 0, 1e6)
        thread_count(self.threads)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Votes:
        given = None
        if not queries.is_as_fitted:
            given = defaults.interests(histories_of(queries, self.ratings), self.feedback)
        neighbors = similar_users(queries, self._compared, given, self.k, resources.threads)
        users = matrix_of(neighbors, self.ratings.n_users)
        shares = users.values / users.per_entry(users.row_sums(users.values))
        evidence = side_by_side(users.with_values(self.similar * shares), self._habits(queries.events))
        return self._voters.votes(evidence)

    def cells_per_user(self, n: int) -> int:
        return n + cells_for_neighbors(self.k, self.ratings)

    @property
    def _automatic_powers(self) -> Powers:
        return Powers(recency=0.5, trend=0.5)

    @cached_property
    def _compared(self) -> defaults.Weighting:
        rows, metric = defaults.for_users(self.ratings, self.feedback)
        return defaults.Weighting(rows, defaults.only_positive(metric))

    @cached_property
    def _voters(self) -> VoterGroups:
        users = VoterGroup("user", self.ratings.user_ids, self._habits(self.ratings.sequences))
        return VoterGroups(
            [users, self_votes(self.ratings.item_ids, self._repeat_rates())], self._trend_factors
        )

    @cached_property
    def _has_repeats(self) -> bool:
        return defaults.has_repeats(self.ratings)

    def _habits(self, events: Sequences) -> Matrix:
        """Sum each user's purchases of each item, weighed by how many orders back they are."""
        strengths = self.feedback.strengths(events.values)
        if self.feedback.kind == "counts" and self._has_repeats and self.ratings.log.kinds is None:
            strengths = np.sign(strengths)  # on validation data, how often said more than how many
        weights = strengths * _orders_back(events) ** -self._recency_power
        purchases = Matrix(events.indptr, events.items, weights, self.ratings.n_items)
        return merged(purchases.keep(self._are_purchases(events)), adds_up=True)

    def _are_purchases(self, events: Sequences) -> Array:
        """Mark the events that count: a second line for an item in one order is no second purchase."""
        counts = np.ones(len(events.items), bool)
        if self.ratings.has_order and self.ratings.log.kinds is None:
            counts[1:] = _starts_an_order(events)[1:] | (events.items[1:] != events.items[:-1])
        return counts

    def _repeat_rates(self) -> Array:
        """The share of each item's purchases that were repeats: high for tea, low for kettles."""
        ratings, events = self.ratings, self.ratings.sequences
        purchases = np.bincount(events.items[self._are_purchases(events)], minlength=ratings.n_items)
        repeats = np.maximum(purchases - ratings.matrix.column_sizes, 0)
        if not self._has_repeats or not repeats.any():  # a table of totals cannot tell
            return np.ones(ratings.n_items)
        overall = repeats.sum() / purchases.sum()
        return np.asarray((repeats + _PRIOR_PURCHASES * overall) / (purchases + _PRIOR_PURCHASES))


def _starts_an_order(events: Sequences) -> Array:
    """Mark the first of each user's events at each moment. Events of one moment are one order."""
    is_start = np.ones(len(events.items), bool)
    is_start[1:] = events.moments[1:] != events.moments[:-1]
    is_start[events.indptr[:-1][events.sizes > 0]] = True
    return is_start


def _orders_back(events: Sequences) -> Array:
    """Number each event by its order, from the user's latest, which is 1."""
    so_far = offsets_of(_starts_an_order(events))
    return np.asarray(np.repeat(so_far[events.indptr[1:]], events.sizes) - so_far[1:] + 1.0)
