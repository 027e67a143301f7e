"""Scoring one candidate after another on a part of the training data that is held out for that."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.errors import NoRoomError
from nearkin.data.ratings import Ratings
from nearkin.evaluation.measures import ACCURACY, score_lists
from nearkin.evaluation.running import ERRORS, lists_from, rating_errors
from nearkin.evaluation.splits import Method, split, usual_method
from nearkin.evaluation.truth import Truth
from nearkin.recommenders import ItemKNN, by_name

_HELD_OUT, _SMALLEST_SHARE, _LARGEST_SHARE = 50_000, 0.1, 0.2  # the best settings move with density
_MOST_USERS = 30_000
_ENOUGH_KNOWN_USERS = 500
_FEWEST_KEPT = 10
_NEARLY_AS_GOOD = 0.995


class Trial(NamedTuple):
    model: str
    """As `--model` and `evaluate` take it."""
    score: float
    """On the validation data; NaN if the model did not fit in memory."""
    seconds: float


def validation_split(ratings: Ratings, method: Method, seed: int) -> tuple[Ratings, Ratings]:
    """Of very many users, a sample is enough to rank the candidates."""
    share = min(max(_HELD_OUT / max(ratings.n_ratings, 1), _SMALLEST_SHARE), _LARGEST_SHARE)
    train, held = split(ratings, method, None if method == "last" else share, seed)
    users = np.flatnonzero(held.matrix.sizes)
    if len(users) <= _MOST_USERS:
        return train, held
    sampled = np.zeros(held.n_users, bool)
    sampled[np.random.default_rng(seed).choice(users, _MOST_USERS, replace=False)] = True
    return train, held.keep(held.matrix.per_entry(sampled))


def usual_split(ratings: Ratings, seed: int) -> Method:
    """A cut in time often leaves too few users on both sides to tell models apart."""
    if usual_method(ratings) != "time":
        return "random"
    before, after = (half.matrix.sizes > 0 for half in validation_split(ratings, "time", seed))
    return "time" if (before & after).sum() >= _ENOUGH_KNOWN_USERS else "last"


@dataclass(frozen=True, eq=False)
class Validation:
    """The split and its truth are made once, and so is what metrics prepare from the training part."""

    truth: Truth
    measure: str
    n: int
    threads: int | None
    done: dict[str, Trial] = field(default_factory=dict)

    @property
    def for_lists(self) -> bool:
        return self.measure in ACCURACY

    def tried(self, text: str) -> Trial:
        if text not in self.done:
            began = time.monotonic()
            self.done[text] = Trial(*self._best_form(text), time.monotonic() - began)
        return self.done[text]

    def _best_form(self, text: str) -> tuple[str, float]:
        model = by_name(text)
        if "threads" in model.settings:
            model = model.unfitted(threads=self.threads)
        try:
            model.fit(self.truth.train, feedback=self.truth.feedback_kind)
        except NoRoomError:
            return text, float("nan")
        if not isinstance(model, ItemKNN) or f"k={model.k}" not in text:
            return text, self._score(model)
        k, score = self._best_pruning(model)
        return text.replace(f"k={model.k}", f"k={k}", 1), score

    def _best_pruning(self, model: ItemKNN) -> tuple[int, float]:
        """One search serves every smaller k: halve it until the score clearly falls. Ties go low."""
        k, scores = model.k or 0, {}
        while k >= _FEWEST_KEPT:
            model = model.pruned(k)
            scores[k] = self._score(model)
            if scores[k] < _NEARLY_AS_GOOD * max(scores.values()):
                break
            k //= 2
        return max(reversed(scores.items()), key=lambda pair: pair[1])

    def _score(self, model: Any) -> float:
        if self.for_lists:
            return score_lists(lists_from(model, self.truth, self.n), self.truth, self.n)[self.measure]
        return ERRORS[self.measure](rating_errors(model, self.truth))
