"""Sentences that say what a comparison was measured on."""

from collections.abc import Sequence

import numpy as np

from nearkin.evaluation.lookup import items_per_user
from nearkin.evaluation.order import follows_histories, moments_of
from nearkin.evaluation.splits import spelled_time
from nearkin.evaluation.truth import Truth

_GOALS = {"all": "", "next-item": "each next item of ", "next-basket": "each next basket of "}
_FEW_USERS = 20
_REPEATS = {"exclude": "are no hits", "allow": "count as hits too", "only": "are the only hits"}


def split_sentence(truths: Sequence[Truth], for_lists: bool) -> str:
    """How the halves were cut. It is read off the halves, which may have been made anywhere."""
    cuts = [_cut_in_time(truth) for truth in truths]
    if all(cuts):
        how = "a cut in time, with the test" if len(cuts) == 1 else f"{len(cuts)} cuts in time, with tests"
        return f"Split: {how} from {', '.join(cuts)}."
    folds = f", in {len(truths)} folds" if len(truths) > 1 else ""
    off = " and ".join(truths[-1].unsuited_settings)
    caveat = f" That is no forecast, so automatic weighting by {off} is off." if off and for_lists else ""
    return f"Split: {_what_is_held_out(truths[-1])} are held out{folds}.{caveat}"


def data_sentence(truths: Sequence[Truth], name: str | None) -> str:
    """The size of the halves."""
    train, test = truths[-1].train, truths[-1].test
    unit = "rating" if train.has_values and train.n_events == train.n_ratings else "event"
    return (
        f"Data: {f'{name}. ' if name else ''}{'The last fold trained' if len(truths) > 1 else 'Trained'} on "
        f"{_counted(train.n_events, unit)} of {_counted(train.n_users, 'user')} and "
        f"{_counted(train.n_items, 'item')}, and tested on {test.n_events:,}."
    )


def hits_sentence(truths: Sequence[Truth], n: int, n_users: int) -> str:
    """Whose lists were judged, and what counted as a hit."""
    truth, n_cases = truths[-1], sum(truth.n_cases for truth in truths)
    cases = "" if n_cases == n_users else f" ({n_cases:,} cases)"
    text = f"Judged: top-{n} lists for {_GOALS[truth.goal]}{_counted(n_users, 'user')}{cases}."
    if n_users < _FEW_USERS:
        text += " That is too few to trust the figures."
    if truth.given:
        count = f"{truth.given:,}" if truth.given >= 1 else f"{truth.given:.0%}"
        text += f" The first {count} of each user's test events are given as history."
    if truth.like is not None:
        text += f" A hit has a value of {truth.like:g} or more."
    share = float(np.mean([truth.cases.repeat_share for truth in truths]))
    if share or truth.seen != "exclude":
        among = f" ({share:.1%} of the test)" if share else ""
        text += f" Items that a user already had{among} {_REPEATS[truth.seen]}."
    return text


def cold_sentence(truth: Truth, share: float) -> str:
    """The share of cold users, and what a model knows of them."""
    are_told = truth.goal != "all" or truth.given
    known_by = ", and are known by their earlier test events alone" if are_told else ""
    return f"Cold users: {share:.1%} have nothing in training{known_by}." if share else "Cold users: none."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _cut_in_time(truth: Truth) -> str:
    """The time of the first test event, if every training event is older; else ""."""
    if truth.train.log.times is None or truth.test.log.times is None:
        return ""
    before, after = moments_of(truth.train), moments_of(truth.test)
    return (
        spelled_time(after.min())
        if before is not None and after is not None and before.max() < after.min()
        else ""
    )


def _what_is_held_out(truth: Truth) -> str:
    train, test = truth.train, truth.test
    if not items_per_user(truth.train, test.user_ids)[test.matrix.sizes > 0].any():
        return "whole users"
    if truth.new_item_share == 1:
        return "whole items"
    return "each user's latest events" if follows_histories(train, test) else "some of each user's events"
