"""The rules by which a user's events about one item become one value."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option, check_choice, warn
from nearkin.core.ids import Ids
from nearkin.data.entries import Duplicates, Parts, assemble
from nearkin.data.events import EventLog, pair_keys
from nearkin.data.feedback import Kind, Scale, feedback_of
from nearkin.data.weights import Weights, amounts_of, checked_weights

_FEWEST_TO_TELL_COUNTS = 20  # a handful of low stars look just like quantities
_MOST_STARS = 10


class Rules(NamedTuple):
    """How events merge and what their values mean. These stay with the data through updates and files."""

    merge: Duplicates | None = None
    """"latest", "sum" or "mean". None while no event has come to decide it."""
    duplicates: Duplicates | None = None
    """The merge that the caller asked for, if any."""
    kind: Kind | None = None
    """The kind of feedback, where it is settled. Otherwise the values tell it."""
    weights: Weights = ()
    scale: Scale | None = None
    """The scale of stars, where a model file fixed it. Otherwise the values tell it."""

    @property
    def nets_returns(self) -> bool:
        """Whether a pair whose sum is not above 0 counts as no interest."""
        return self.merge == "sum" and self.has_amounts

    @property
    def has_amounts(self) -> bool:
        """Whether events are quantities or weighted kinds, even if only "any or none" is used of them."""
        return self.kind == "counts" or (self.kind == "clicks" and self.merge == "sum")

    def values_of(self, log: EventLog) -> Array | None:
        """What each event brings to its pair: its stars, or its quantity times the weight of its kind."""
        return amounts_of(log, self.weights) if self.has_amounts else log.values


def rules_for(
    log: EventLog,
    duplicates: Duplicates | None = None,
    weights: Mapping[str, float] | None = None,
    kind: Kind | None = None,
    named: Kind | None = None,
) -> Rules:
    """Choose the rules for some events: the latest for stars and clicks, and the net sum for counts.

    `kind` is what the caller says that the values are, and `named` what the name of their column says.
    """
    check_choice("duplicates", duplicates, (None, *get_args(Duplicates)))
    check_choice("feedback", kind, (None, *get_args(Kind)))
    own_weights = () if weights is None else checked_weights(weights, log)
    merge = None if duplicates == "error" else duplicates
    if kind == "clicks" and merge is None and (named == "counts" or log.kinds is not None):
        merge = "sum"  # what was sent back is no click
    kind = kind or named
    if kind is None and (log.kinds is not None or (merge == "sum" and log.values is None)):
        kind = "counts"
    if own_weights and not Rules(merge, kind=kind).has_amounts:
        raise InputError(Option("weights"), f" applies to counts, and these values are {kind}.")
    are_counts = kind == "counts" if kind else merge in (None, "sum") and _look_like_counts(log)
    if kind is None and are_counts and _has_no_lone_negatives(log):
        kind = "counts"
    if merge is None and (log.n_events or kind):
        merge = "sum" if are_counts else "latest"
    return Rules(merge, duplicates, kind, own_weights)


def rules_for_matrix(parts: Parts, stated: Rules) -> Rules:
    """Choose the rules for entries that came without events. Only whole numbers are taken for totals."""
    values = parts.matrix.values
    are_measures = parts.are_vectors or (stated.kind is None and (values != np.floor(values)).any())
    if are_measures or not parts.has_values:
        return stated._replace(merge="latest")
    return rules_for(EventLog.from_matrix(parts.matrix, True), kind=stated.kind)._replace(scale=stated.scale)


def merged(log: EventLog, user_ids: Ids, item_ids: Ids, rules: Rules) -> Parts:
    """The matrix of some events. Guests have no row in it."""
    log = log.without_guests()
    values = rules.values_of(log)
    parts = assemble(
        (user_ids, log.users), (item_ids, log.items), values, log.times, rules.merge, rules.nets_returns
    )
    return parts._replace(has_values=True) if rules.merge == "sum" else parts


def log_to_keep(log: EventLog, parts: Parts) -> EventLog | None:
    """The events, or None if the matrix that was merged from them holds all that they say."""
    has_more = any(array is not None for array in (log.steps, log.baskets, log.kinds))
    has_same_values = parts.has_values == (log.values is not None)
    return log if has_more or not has_same_values or log.n_events != parts.matrix.n_entries else None


def report_repeats(log: EventLog, parts: Parts, rules: Rules, is_kind_stated: bool) -> None:
    """Tell of repeats where they may be a mistake. Among clicks and known counts they are normal."""
    is_log = log.values is None or log.kinds is not None or log.baskets is not None or is_kind_stated
    are_normal = is_log and (rules.merge == "sum" or log.values is None or rules.kind == "clicks")
    if not parts.n_repeats or (rules.duplicates != "error" and (rules.duplicates or are_normal)):
        return
    keys = np.sort(pair_keys(*log.without_guests()[:2]))
    user, item = divmod(int(keys[(keys[1:] == keys[:-1]).argmax()]), 2**32)
    found = (
        f"Found {parts.n_repeats:,} repeated rating{'s' * (parts.n_repeats > 1)}, "
        f"the first of user {parts.user_ids[user]!r} and item {parts.item_ids[item]!r}. "
    )
    if rules.duplicates == "error":
        raise InputError(found, "To merge them, set ", Option("duplicates"), " to latest, sum or mean.")
    done = (
        "The values look like counts, so they add up" if rules.merge == "sum" else "The latest of each counts"
    )
    warn(found, done, "; set ", Option("duplicates"), " to latest, sum, mean or error.")


def _look_like_counts(log: EventLog) -> bool:
    if log.values is None or not log.n_events:
        return False
    kind, _, high = feedback_of(log.values)
    return kind == "counts" and (log.n_events >= _FEWEST_TO_TELL_COUNTS or high > _MOST_STARS)


def _has_no_lone_negatives(log: EventLog) -> bool:
    """In a table with no repeat, a value of 0 or less takes nothing back, and must not be dropped."""
    if log.values is None or log.values.min() > 0:
        return True
    keys = np.sort(pair_keys(log.users, log.items))
    return bool((keys[1:] == keys[:-1]).any())
