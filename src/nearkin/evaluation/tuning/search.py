"""The search: each model as it is, then the families that show most promise, then costly finishing steps."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from nearkin.core.errors import check_count, check_number
from nearkin.core.progress import report
from nearkin.evaluation.tuning.families import Family, families_for
from nearkin.evaluation.tuning.spelling import changed_settings, rounded, text_of
from nearkin.evaluation.tuning.validation import Candidate, Outcome, Validation
from nearkin.recommenders import Hybrid, ItemKNN, Recommender
from nearkin.recommenders.naming import MODELS
from nearkin.scale.runners import Runner

if TYPE_CHECKING:
    from optuna import Study

DEFAULT_TRIALS, DEFAULT_SECONDS = 80, 280.0
_ROUND = 4  # trials are drawn so many at a time, so that a small cluster tries what one machine would
_RANDOM_DRAWS = 4
_BEFORE_FINISHING = 0.8
_HOPED_GAIN = 0.15  # what tuning may add to a family's first result; the hope shrinks with each trial
_LEAST_GAIN = 1.001
_SECOND_HOPS = (-0.25, -0.15, -0.35)
_MOST_BLENDED = 4
_LEAST_GAIN_OF_A_BLEND = 1.005  # it costs as much as all its parts, so a tie goes to the single model


class Budget(NamedTuple):
    """When the search ends."""

    trials: float
    seconds: float
    patience: float
    began: float

    @classmethod
    def of(cls, trials: int | None, seconds: float | None, patience: int | None) -> "Budget":
        """Check the caller's limits, and start the clock."""
        if trials is None and seconds is None:
            trials, seconds = DEFAULT_TRIALS, DEFAULT_SECONDS
        return cls(
            math.inf if trials is None else check_count("trials", trials),
            math.inf if seconds is None else check_number("seconds", seconds, 0),
            math.inf if patience is None else check_count("patience", patience),
            time.monotonic(),
        )

    def spent(self, started: int) -> float:
        """The share that is used up. The first trial always runs."""
        elapsed = time.monotonic() - self.began
        return started and max(started / self.trials, elapsed / max(self.seconds, 1e-9))


@dataclass
class _Branch:
    """The search of one family, from one of the caller's models."""

    start: Recommender
    family: Family
    study: "Study"
    outcomes: list[Outcome] = field(default_factory=list)
    best_merit: float = -math.inf
    since_gain: int = 0

    @property
    def hope(self) -> float:
        """The merit that more trials might reach."""
        return self.best_merit * (1 + _HOPED_GAIN / math.sqrt(max(len(self.outcomes), 1)))


class Search:
    """One run of the search. `outcomes` grows as it goes."""

    def __init__(self, validation: Validation, budget: Budget, runner: Runner) -> None:
        self.validation, self.budget, self.runner = validation, budget, runner
        self.outcomes: list[Outcome] = []
        self.untuned: list[Outcome] = []
        self.started = 0
        self._handle = runner.hold(validation)
        self._branches: list[_Branch] = []
        self._known: dict[tuple[str, bool], Outcome] = {}

    def run(self, starts: Sequence[Recommender], blends: bool) -> None:
        """Search from some unfitted models, whose own settings stay. With `blends`, also blend the best."""
        self.untuned = self._try([Candidate(model) for model in starts])
        families = families_for(self.validation.truth)
        self._branches = [
            _Branch(start, family, self._study(family))
            for start in sorted(starts, key=self._untuned_merit, reverse=True)
            for family in families
            if type(start) is MODELS.get(family.model)
        ]
        for branch in self._branches:
            if self.budget.spent(self.started) < _BEFORE_FINISHING and not self._is_hopeless(branch.start):
                self._draw(branch, len(branch.family.guesses))
        self._follow_promise(_BEFORE_FINISHING)
        if blends:
            self._try_blends()
        self._try(self._with_second_hops(starts))
        self._follow_promise(1)

    def ranked(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The distinct models that fitted in memory, best first."""
        scored = {text_of(one.model): one for one in outcomes if not math.isnan(one.score)}
        return sorted(scored.values(), key=self.validation.merit, reverse=True)

    def _study(self, family: Family) -> "Study":
        import optuna

        seed = self.validation.truth.seed % 2**32
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=_RANDOM_DRAWS, multivariate=True, group=True
        )
        study = optuna.create_study(sampler=sampler, direction="maximize")
        for guess in family.guesses:
            study.enqueue_trial(dict(guess))
        return study

    def _is_hopeless(self, start: Recommender) -> bool:
        """Whether a model, untuned, is further behind than tuning could make up."""
        best = max(map(self.validation.merit, self.untuned))
        return self._untuned_merit(start) * (1 + 2 * _HOPED_GAIN) < best

    def _untuned_merit(self, start: Recommender) -> float:
        outcome = self._known.get((text_of(start), False))
        return -math.inf if outcome is None else self.validation.merit(outcome)

    def _follow_promise(self, share: float) -> None:
        """Draw from the most promising family, until `share` of the budget is spent or no family is left."""
        while self.budget.spent(self.started) < share:
            best = max((branch.best_merit for branch in self._branches), default=0)
            alive = [one for one in self._branches if one.outcomes and one.since_gain < self.budget.patience]
            branch = max(alive, key=lambda one: one.hope, default=None)
            if branch is None or branch.hope < best:
                return
            left = share * self.budget.trials - self.started
            self._draw(branch, max(math.ceil(min(max(_ROUND, self.runner.slots), left)), 1))

    def _draw(self, branch: _Branch, count: int) -> None:
        """Try some settings of a family, laid over the best that the model's families have found."""
        siblings = [one for other in self._branches if other.start is branch.start for one in other.outcomes]
        base = next((one.model for one in self.ranked(siblings)), branch.start)
        fixed, draws, candidates = changed_settings(branch.start), [], []
        for _ in range(count):
            draws.append(branch.study.ask())
            drawn = branch.family.draw(draws[-1], self.validation.truth)
            settings = {name: rounded(value) for name, value in drawn.items() if name not in fixed}
            candidates.append(Candidate(base.unfitted(**settings), may_prune="k" in settings))
        for draw, outcome in zip(draws, self._try(candidates), strict=False):
            merit = self.validation.merit(outcome)
            branch.study.tell(draw, merit)
            branch.outcomes.append(outcome)
            branch.since_gain = 0 if merit > _LEAST_GAIN * branch.best_merit else branch.since_gain + 1
            branch.best_merit = max(branch.best_merit, merit)

    def _with_second_hops(self, starts: Sequence[Recommender]) -> list[Candidate]:
        """A second hop makes a trial several times slower, so only the best `ItemKNN` gets one."""
        free = [
            one
            for one in starts
            if type(one) is ItemKNN and not one.second_hop and not self._is_hopeless(one)
        ]
        models = (one.model for one in self.ranked(self.outcomes))
        best = next((model for model in models if type(model) is ItemKNN and not model.second_hop), None)
        return [Candidate(best.unfitted(second_hop=hop)) for hop in _SECOND_HOPS] if free and best else []

    def _try_blends(self) -> None:
        """Blend the best model of each kind, two and then more, and keep the blends that clearly gain."""
        best: dict[str, Recommender] = {}
        for outcome in self.ranked(self.outcomes):
            best.setdefault(outcome.model.name, outcome.model)
        parts = [model for name, model in best.items() if name not in (Hybrid.name, "popular")]
        sizes = {min(size, len(parts)) for size in (2, _MOST_BLENDED)} - {0, 1}
        before, merit = list(self.outcomes), self.validation.merit
        needed = _LEAST_GAIN_OF_A_BLEND * max(map(merit, before))
        blended = self._try([Candidate(Hybrid(parts[:size], weights="learned")) for size in sorted(sizes)])
        self.outcomes = before + [outcome for outcome in blended if merit(outcome) > needed]

    def _try(self, candidates: Sequence[Candidate]) -> list[Outcome]:
        """The outcomes of as many candidates as the budget lets start. None is fitted twice."""
        keys: list[tuple[str, bool]] = []
        new: list[tuple[str, bool]] = []

        def tasks() -> Iterator[object]:
            for candidate in takewhile(self._may_start, candidates):
                keys.append(key := (text_of(candidate.model), candidate.may_prune))
                if key not in self._known and key not in new:
                    new.append(key)
                    yield self.runner.run(partial(_tried, candidate), self._handle)

        found = list(self.runner.results(tasks()))
        self._known.update(zip(new, found, strict=True))
        self.outcomes += found
        return [self._known[key] for key in keys]

    def _may_start(self, _: Candidate) -> bool:
        if (spent := self.budget.spent(self.started)) < 1:
            report("Tuning", spent)
            self.started += 1
        return spent < 1


def _tried(candidate: Candidate, validation: Validation) -> Outcome:
    return validation.tried(candidate)
