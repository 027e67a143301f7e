"""Fit recommenders on one half of a split and measure them on the other."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin import recommenders
from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_count
from nearkin.core.progress import report
from nearkin.evaluation.intervals import Interval, interval_of, resampled_means
from nearkin.evaluation.measures import Lists, Scores, lists_of, score_lists
from nearkin.evaluation.results import Comparison, Evaluation
from nearkin.evaluation.truth import Truth, also_in
from nearkin.evaluation.variety import variety
from nearkin.reading.arrow import numpy_of

BASELINE = "popular"
ERRORS: dict[str, Callable[[Array], float]] = {
    "rmse": lambda errors: float(np.sqrt(np.mean(errors**2))),
    "mae": lambda errors: float(np.mean(np.abs(errors))),
}


def evaluate(
    model: Any,
    train: Any,
    test: Any,
    n: int = 10,
    *,
    like: float | None = None,
    fill: bool = True,
    lists: bool = True,
    seed: int = 0,
    item_info: Any = None,
    user_info: Any = None,
    feedback: Any = None,
) -> Evaluation:
    """Measure a recommender, or one named as in "item-knn:k=50", on held-out ratings.

    If it is unfitted, a copy is fitted on `train` with `item_info`, `user_info` and `feedback`. Top-`n` lists
    are drawn from the whole catalogue without the user's training items; an unknown user gets popular
    items, and `fill` tops up short lists with them. `like` is the lowest test rating that is a hit.
    `lists=False` measures only the errors of predicted ratings. `seed` drives the bootstrap.
    """
    truth, n, seed = Truth(train, test, like, feedback), check_count("n", n), check_count("seed", seed, 0)
    model = _fitted(_checked(model, lists, truth), truth, item_info, user_info)
    popular = score_lists(lists_from(_popular(truth), truth, n), truth, n) if lists else None
    return _measured(model, truth, n, fill, lists, seed, popular)


def compare(
    models: Mapping[str, Any],
    train: Any,
    test: Any,
    n: int = 10,
    *,
    like: float | None = None,
    fill: bool = True,
    lists: bool = True,
    seed: int = 0,
    item_info: Any = None,
    user_info: Any = None,
    feedback: Any = None,
) -> Comparison:
    """`evaluate` for each of {name: model}, best first, with a row for `Popular` as the baseline."""
    if not isinstance(models, Mapping) or not models or not all(isinstance(name, str) for name in models):
        raise InputError("compare takes a mapping of names to models, such as {'knn': ItemKNN()}.")
    truth, n, seed = Truth(train, test, like, feedback), check_count("n", n), check_count("seed", seed, 0)
    models = {name: _checked(model, lists, truth) for name, model in models.items()}
    popular = _measured(_popular(truth), truth, n, True, True, seed, None) if lists else None
    found = {}
    for done, (name, model) in enumerate(models.items()):
        report("Evaluating", done / len(models))
        found[name] = _measured(
            _fitted(model, truth, item_info, user_info), truth, n, fill, lists, seed, popular
        )
    report("Evaluating", 1)
    if popular is None:
        return Comparison(dict(sorted(found.items(), key=lambda pair: pair[1]["rmse"])), truth, n, None)
    baseline = _baseline_name(found, popular)
    found.setdefault(baseline, replace(popular, popular=popular))
    return Comparison(dict(sorted(found.items(), key=lambda pair: -pair[1]["ndcg"])), truth, n, baseline)


def _baseline_name(found: Mapping[str, Evaluation], popular: Evaluation) -> str:
    """The caller's own "popular" is the baseline if it did just as plain `Popular` does."""
    name = BASELINE
    while name in found and not np.array_equal(found[name].per_user["ndcg"], popular.per_user["ndcg"]):
        name += " (plain)"
    return name


def _checked(model: Any, lists: bool, truth: Truth) -> Any:
    """Refuse what cannot be measured before anything is fitted."""
    model = recommenders.by_name(model) if isinstance(model, str) else model
    if not isinstance(model, recommenders.Recommender):
        raise InputError(f"Expected a recommender such as ItemKNN(), not {model!r:.80}.")
    if not lists and not _predicts(model, truth):
        raise InputError("With lists=False the model must predict ratings, and the data must have them.")
    if model.is_fitted and (leaked := np.count_nonzero(also_in(truth.test, model.ratings))):
        raise InputError(
            f"This model was fitted on {leaked:,} of the test ratings, so its figures would be false. "
            "Pass it unfitted, or fit it on the training half alone."
        )
    return model


def _predicts(model: Any, truth: Truth) -> bool:
    return hasattr(model, "predict_all") and truth.train.has_values and truth.test.has_values


def _fitted(model: Any, truth: Truth, item_info: Any, user_info: Any) -> Any:
    """Fits a copy, so that the caller's model can go on to the next fold."""
    if model.is_fitted:
        return model
    return copy(model).fit(truth.train, item_info, user_info, feedback=truth.feedback_kind)


def _popular(truth: Truth) -> Any:
    return recommenders.by_name(BASELINE).fit(truth.train, feedback=truth.feedback_kind)


def lists_from(model: Any, truth: Truth, n: int, fill: bool = True) -> Lists:
    table = model.recommend_all(n=n, users=truth.user_ids, fill=fill, unknown="popular")
    return lists_of(table, truth, n)


def _measured(
    model: Any, truth: Truth, n: int, fill: bool, with_lists: bool, seed: int, popular: Scores | None
) -> Evaluation:
    figures: dict[str, float] = {}
    per_user: Mapping[str, Any] = {}
    intervals: dict[str, Interval] = {}
    lists = lists_from(model, truth, n, fill) if with_lists else None
    if lists is not None:
        scores = score_lists(lists, truth, n)
        figures, per_user = {**scores, **variety(lists, truth, seed)}, scores.per_user
        resampled = resampled_means(np.stack(list(per_user.values())), seed)
        intervals = dict(zip(per_user, map(interval_of, resampled), strict=True))
    if _predicts(model, truth):
        for name, (figure, interval) in _error_figures(rating_errors(model, truth), truth, seed).items():
            figures[name], intervals[name] = figure, interval
    users = truth.user_ids if with_lists else truth.test.user_ids.subset(truth.test.matrix.sizes > 0)
    figures["cold_users"] = float(np.mean(truth.history_sizes(users) == 0))
    return Evaluation(figures, per_user, intervals, truth, n, seed, lists, popular)


def rating_errors(model: Any, truth: Truth) -> Array:
    """Of every test rating, liked or not, with fallbacks included."""
    predicted = model.predict_all(truth.test.to_arrow().select(["user", "item"]))
    return np.asarray(numpy_of(predicted["rating"]) - truth.test.matrix.values)


def _error_figures(errors: Array, truth: Truth, seed: int) -> dict[str, tuple[float, Interval]]:
    matrix = truth.test.matrix
    sums = np.stack([matrix.row_sums(errors**2), matrix.row_sums(np.abs(errors)), matrix.sizes])
    squares, misses, counts = resampled_means(sums[:, matrix.sizes > 0], seed)
    return {
        "rmse": (ERRORS["rmse"](errors), interval_of(np.sqrt(squares / counts))),
        "mae": (ERRORS["mae"](errors), interval_of(misses / counts)),
    }
