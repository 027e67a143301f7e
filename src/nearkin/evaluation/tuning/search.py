"""`tune`: search for the recommender that does best on data held out from the ratings given."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from nearkin.core.errors import InputError, check_choice, check_count, check_number, import_extra
from nearkin.core.progress import report
from nearkin.core.threads import thread_count
from nearkin.data import feedback as feedbacks
from nearkin.data.ratings import as_ratings
from nearkin.evaluation.measures import ACCURACY
from nearkin.evaluation.running import ERRORS
from nearkin.evaluation.splits import Method
from nearkin.evaluation.truth import Truth
from nearkin.evaluation.tuning import candidates
from nearkin.evaluation.tuning.validation import Trial, Validation, validation_split
from nearkin.recommenders import Recommender, by_name
from nearkin.scale.runners import Runner, runner_for

DEFAULT_TRIALS, DEFAULT_SECONDS = 80, 280.0
_ROUND = 4  # trials are drawn so many at a time, so that a small cluster tries what one machine would
_GUESSES = 8
_BEFORE_SECOND_HOPS = 0.8


@dataclass(frozen=True)
class Tuning:
    leaderboard: tuple[Trial, ...]
    """Every model tried, best first."""
    measure: str

    @property
    def best(self) -> Recommender:
        """The winner, unfitted."""
        return by_name(self.leaderboard[0].model)

    def to_arrow(self) -> Any:
        """The leaderboard: rank, the measure, seconds and model."""
        import pyarrow as pa

        models, scores, seconds = map(list, zip(*self.leaderboard, strict=True))
        ranks = range(1, len(models) + 1)
        return pa.table({"rank": ranks, self.measure: scores, "seconds": seconds, "model": models})

    def __repr__(self) -> str:
        model, score, _ = self.leaderboard[0]
        return f"<Tuning of {len(self.leaderboard)} models: {self.measure} {score:.4f} by {model}>"


def tune(
    ratings: Any,
    n: int = 10,
    *,
    measure: str = "ndcg",
    trials: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    split: Method = "random",
    like: float | None = None,
    feedback: Any = None,
    threads: int | None = None,
    client: Any = None,
) -> Tuning:
    """Search recommenders and their settings for the best `measure` of top-`n` lists, or "rmse" or "mae".

    Each is fitted on most of `ratings` and measured on the rest, so keep your test data out of this call.
    No trial starts after `trials` of them or `seconds`; with neither, after 80 or 280 seconds.
    `client` is a Dask client on which several trials run at once.
    """
    check_choice("measure", measure, (*ACCURACY, *ERRORS))
    budget = _Budget.of(trials, seconds)
    n, seed, ratings = check_count("n", n), check_count("seed", seed, 0), as_ratings(ratings)
    thread_count(threads)
    if measure in ERRORS and not ratings.has_values:
        raise InputError(f"{measure} measures predicted ratings, and this data has only clicks.")
    with _quiet_optuna() as optuna, runner_for(client) as runner:
        truth = Truth(*validation_split(ratings, split, seed), like, feedback)
        validation = Validation(truth, measure, n, threads if client is None else threads or 1)
        sampler = optuna.samplers.TPESampler(
            seed=seed % 2**32, n_startup_trials=_GUESSES, multivariate=True, group=True
        )
        study = optuna.create_study(sampler=sampler, direction="minimize")
        ranked = _ranked(_search(study, validation, budget, runner), validation)
    report("Tuning", 1)
    if not ranked:
        raise InputError("None of the models that were tried fits in memory.")
    return Tuning(tuple(ranked), measure)


@dataclass(frozen=True)
class _Budget:
    trials: float
    seconds: float
    began: float

    @classmethod
    def of(cls, trials: int | None, seconds: float | None) -> "_Budget":
        if trials is None and seconds is None:
            trials, seconds = DEFAULT_TRIALS, DEFAULT_SECONDS
        return cls(
            math.inf if trials is None else check_count("trials", trials),
            math.inf if seconds is None else check_number("seconds", seconds, 0),
            time.monotonic(),
        )

    def spent(self, started: int) -> float:
        """The share that is used up. The first trial always runs."""
        elapsed = time.monotonic() - self.began
        return started and max(started / self.trials, elapsed / max(self.seconds, 1e-9))


def _loss(validation: Validation, trial: Trial) -> float:
    if math.isnan(trial.score):
        return math.inf
    return -trial.score if validation.for_lists else trial.score


def _search(study: Any, validation: Validation, budget: _Budget, runner: Runner) -> list[Trial]:
    truth, held, started = validation.truth, runner.hold(validation), 0
    shape = candidates.Shape(truth.train, feedbacks.of(truth.train, truth.feedback_kind))
    families = candidates.families(shape, validation.for_lists)
    for guess in candidates.first_guesses(validation.for_lists):
        if guess["family"] in families:
            study.enqueue_trial(guess)

    def may_start(_: str) -> bool:
        nonlocal started
        if (spent := budget.spent(started)) < 1:
            report("Tuning", spent)
            started += 1
        return spent < 1

    def results(texts: list[str]) -> Iterator[Trial]:
        return runner.results(runner.run(partial(_tried, text), held) for text in takewhile(may_start, texts))

    tried = list(results(candidates.defaults(validation.for_lists)))

    def sample_until(share: float) -> None:
        while budget.spent(started) < share:
            count = math.ceil(min(max(_ROUND, runner.slots), share * budget.trials - started))
            asked = [study.ask() for _ in range(max(count, 1))]
            texts = [families[one.suggest_categorical("family", list(families))](one, shape) for one in asked]
            for one, trial in zip(asked, results(texts), strict=False):
                study.tell(one, _loss(validation, trial))
                tried.append(trial)

    sample_until(_BEFORE_SECOND_HOPS)
    tried += results(candidates.with_second_hops([trial.model for trial in _ranked(tried, validation)]))
    sample_until(1)
    return tried


def _ranked(tried: list[Trial], validation: Validation) -> list[Trial]:
    scored = {trial.model: trial for trial in tried if not math.isnan(trial.score)}
    return sorted(scored.values(), key=partial(_loss, validation))


def _tried(text: str, validation: Validation) -> Trial:
    return validation.tried(text)


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)
