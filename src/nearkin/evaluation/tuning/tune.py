"""`tune`: search for the recommender that does best on data held out from the ratings given."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, get_args

from nearkin.core.errors import InputError, Option, check_choice, check_count, import_extra
from nearkin.core.memory import Memory
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.data.feedback import Kind
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.evaluation import defaults, describing
from nearkin.evaluation.asking import Fitter, can_predict
from nearkin.evaluation.cases import Goal
from nearkin.evaluation.measures import ERRORS, Measure, label_of
from nearkin.evaluation.splits import Method
from nearkin.evaluation.truth import Truth
from nearkin.evaluation.tuning.results import Trial, Tuning
from nearkin.evaluation.tuning.search import Budget, Search
from nearkin.evaluation.tuning.spelling import text_of
from nearkin.evaluation.tuning.validation import Validation, sampled, validation_split
from nearkin.features.table import FeaturesLike
from nearkin.ranking.queries.batch import Seen
from nearkin.recommenders import Hybrid, Recommender, by_name
from nearkin.scale.runners import runner_for

if TYPE_CHECKING:
    from distributed import Client


def tune(
    ratings: RatingsLike,
    n: int = 10,
    *,
    models: Sequence[Recommender | str] | None = None,
    measure: Measure = "ndcg",
    seen: Seen = "exclude",
    goal: Goal | None = None,
    split: Method | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    patience: int | None = 12,
    seed: int = 0,
    like: float | None = None,
    item_info: "FeaturesLike | None" = None,
    user_info: "FeaturesLike | None" = None,
    feedback: Kind | None = None,
    threads: int | None = None,
    memory: Memory = None,
    client: "Client | None" = None,
) -> Tuning:
    """Search for the recommender and the settings that do best on some data.

    Each candidate is fitted on most of `ratings` and measured on the rest, so keep your test data out.

    Parameters
    ----------
    ratings : Ratings, or anything that it takes
        The data.
    n : int, default 10
        The length of the lists.
    models : list of Recommender or str, optional
        The models to search. A setting that you change stays, and the others are searched. "hybrid" adds
        learned blends of the best. By default, all that suit the data.
    measure : str, default "ndcg"
        A measure of accuracy, or "rmse" or "mae" for predicted ratings.
    seen, like
        As in `evaluate`.
    goal : {"all", "next-item", "next-basket"}, optional
        As in `evaluate`. By default "next-item" for short visits, and otherwise "all".
    split : {"time", "last", "random", "users", "items"}, optional
        How validation data is held out. By default a cut in time, if that can tell models apart.
    trials, seconds : optional
        No trial starts after so many, or so long. With neither, after 80 trials or 280 seconds.
    patience : int or None, default 12
        A group of settings is given up after so many trials without a gain. None never gives one up.
    seed : int, default 0
        The same seed and `trials` try the same models.
    item_info, user_info, feedback, memory : optional
        As in `Recommender.fit`. The tables bring in the models that read them.
    threads : int, optional
        For each trial. By default one for each core, or one on a cluster.
    client : distributed.Client, optional
        A Dask cluster, on which several trials run at once.

    Returns
    -------
    Tuning
        The leaderboard, and the winner as `best`.

    Examples
    --------
    >>> ratings = {user: range(user % 2, 20, 2) for user in range(30)}
    >>> nk.tune(ratings, n=5, models=["item-knn"], trials=3).best.name
    'item-knn'
    """
    check_choice("measure", measure, get_args(Measure))
    check_choice("split", split, (None, *get_args(Method)))
    budget, starts = Budget.of(trials, seconds, patience), _checked_models(models)
    n, seed, ratings = check_count("n", n), check_count("seed", seed, 0), Ratings(ratings, feedback=feedback)
    resources = Resources.of(threads if client is None else threads or 1, memory)
    fitter, for_lists = Fitter.of(item_info, user_info, resources), measure not in ERRORS
    if not for_lists and not ratings.has_values:
        raise InputError(f"{measure} measures predicted ratings, and this data has only clicks.")

    with _quiet_optuna(), runner_for(client) as runner:
        train, test, split = validation_split(ratings, split, seed)
        goal = goal or (defaults.usual_goal(train, test) if for_lists else "all")
        given = defaults.usual_given(split, goal, fitter.user_info) if for_lists else 0
        truth = Truth(train, test, like, seen=seen, goal=goal, given=given, seed=seed)
        if (fewer := sampled(test, truth.n_cases, seed)) is not test:
            truth = Truth(train, fewer, like, seen=seen, goal=goal, given=given, seed=seed)
        starts = starts or _usual_models(truth, fitter, for_lists)
        _check_measurable(starts, truth, measure)
        search = Search(Validation(truth, measure, n, fitter), budget, runner)
        search.run(starts, blends=for_lists and (models is None or Hybrid.name in models))
    report("Tuning", 1)
    if not (ranked := search.ranked(search.outcomes)):
        raise InputError("None of the models that were tried fits in memory. Raise ", Option("memory"), ".")
    leaderboard = tuple(Trial(text_of(model), score, seconds) for model, score, seconds in ranked)
    return Tuning(leaderboard, measure, _summary(search), ranked[0].model)


def _checked_models(models: Sequence[Recommender | str] | None) -> list[Recommender]:
    """The caller's models, unfitted. The bare name "hybrid" is no model, but a request for blends."""
    if models is None:
        return []
    if not isinstance(models, list | tuple) or not all(isinstance(one, Recommender | str) for one in models):
        raise InputError(Option("models"), f" takes a list such as ['item-knn', EASE()], not {models!r:.60}.")
    named = [one for one in models if one != Hybrid.name]
    if len(named) < (1 if len(named) == len(models) else 2):
        raise InputError(Option("models"), " needs a model to search, and two or more beside 'hybrid'.")
    return [by_name(one) if isinstance(one, str) else one.unfitted() for one in named]


def _usual_models(truth: Truth, fitter: Fitter, for_lists: bool) -> list[Recommender]:
    """What a user would have had without tuning, so the winner is never worse on the validation data."""
    if not for_lists:
        return [by_name(name) for name in (*defaults.PREDICTORS, "slope-one")]
    suited = defaults.suited_models(truth, fitter.item_info, fitter.user_info, thorough=True)
    return [by_name(name) for name in (*suited, defaults.fill_in_for(truth))]


def _check_measurable(models: Sequence[Recommender], truth: Truth, measure: Measure) -> None:
    if measure not in ERRORS:
        truth.check_has_cases()
    elif truth.list_options:
        raise InputError(truth.list_options[0], f" applies to lists, and not to {measure}.")
    elif unable := [model.name for model in models if not can_predict(model, truth)]:
        raise InputError(f"{unable[0]} predicts no rating of this split, so it has no {measure}.")


def _summary(search: Search) -> tuple[str, ...]:
    validation, truth = search.validation, search.validation.truth
    winner, untuned = search.ranked(search.outcomes)[0], search.ranked(search.untuned)[:1]
    label = label_of(validation.measure) + (f"@{validation.n}" if validation.for_lists else "")
    ending = "its budget was spent" if search.budget.spent(search.started) >= 1 else "nothing more improved"
    hits = (
        [describing.hits_sentence([truth], validation.n, len(truth.user_ids))] if validation.for_lists else []
    )
    return (
        f"Winner: {text_of(winner.model)}, with {label} {winner.score:.4f} on the validation data.",
        *(f"Best without tuning: {text_of(one.model)}, with {one.score:.4f}." for one in untuned),
        describing.split_sentence([truth], validation.for_lists),
        *hits,
        f"Search: ended after {search.started} trial{'s' * (search.started > 1)}, when {ending}.",
    )


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
