"""Scoring one candidate after another on a part of the training data that is held out for that."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.core.errors import NoRoomError
from nearkin.data.ratings import Ratings
from nearkin.evaluation.asking import Fitter, lists_from, predictions_from
from nearkin.evaluation.defaults import Halves, usual_split
from nearkin.evaluation.lookup import at_positions
from nearkin.evaluation.measures import ACCURACY, Measure, score_lists, score_predictions
from nearkin.evaluation.splits import Method, split
from nearkin.evaluation.truth import Truth
from nearkin.recommenders import ItemKNN, Recommender

_HELD_OUT, _SMALLEST_SHARE, _LARGEST_SHARE = 50_000, 0.1, 0.2  # the best settings move with density
_MOST_CASES = 30_000
_FEWEST_KEPT = 10
_NEARLY_AS_GOOD = 0.995


class Candidate(NamedTuple):
    """An unfitted model to try."""

    model: Recommender
    may_prune: bool = False
    """Whether to try smaller values of `k` too, and keep the best."""


class Outcome(NamedTuple):
    """How a candidate did. The score is NaN if it did not fit in memory."""

    model: Recommender
    score: float
    seconds: float


def validation_split(ratings: Ratings, method: Method | None, seed: int) -> Halves:
    """Hold out a fifth of the events, and down to a tenth of large data."""
    share = min(max(_HELD_OUT / max(ratings.n_events, 1), _SMALLEST_SHARE), _LARGEST_SHARE)
    if method is None:
        return usual_split(ratings, share, seed)
    return Halves(*split(ratings, method, None if method == "last" else share, seed), method)


def sampled(test: Ratings, n_cases: int, seed: int) -> Ratings:
    """The events of some of the users, since so many cases are enough to rank the candidates."""
    if n_cases <= _MOST_CASES:
        return test
    is_chosen = np.random.default_rng(seed).random(test.n_users) < _MOST_CASES / n_cases
    return test.keep_events(at_positions(is_chosen, test.log.users, False))


@dataclass(frozen=True, eq=False)
class Validation:
    """The split and its truth, which are made once for all the candidates."""

    truth: Truth
    measure: Measure
    n: int
    fitter: Fitter

    @property
    def for_lists(self) -> bool:
        """Whether lists are judged, and so whether a higher score is better."""
        return self.measure in ACCURACY

    def merit(self, outcome: Outcome) -> float:
        """The score as a number from 0 that is higher for a better model; -inf where there is none."""
        if math.isnan(outcome.score):
            return -math.inf
        return outcome.score if self.for_lists else 1 / max(outcome.score, 1e-12)

    def tried(self, candidate: Candidate) -> Outcome:
        """Fit and measure one candidate."""
        began, model = time.monotonic(), candidate.model
        try:
            fitted = self.fitter.fitted(model, self.truth)
            if candidate.may_prune and isinstance(fitted, ItemKNN):
                k, score = self._best_pruning(fitted)
                model = model.unfitted(k=k)
            else:
                score = self._score(fitted)
        except NoRoomError:
            score = math.nan
        return Outcome(model, score, time.monotonic() - began)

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

    def _score(self, model: Recommender) -> float:
        truth, resources = self.truth, self.fitter.resources
        if self.for_lists:
            return score_lists(lists_from(model, truth, self.n, True, resources), truth, self.n)[self.measure]
        return score_predictions(predictions_from(model, truth), truth)[self.measure]
