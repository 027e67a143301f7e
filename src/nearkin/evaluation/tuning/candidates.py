"""The recommenders that tuning tries. Each is written as text, just as `--model` takes it."""

from collections.abc import Callable
from typing import Any

from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.recommenders.defaults import DENSE_WEIGHTS, ITEM_SHRINK, SPARSE_WEIGHTS

Family = Callable[[Any, "Shape"], str]
"""Draws one model's settings from an Optuna trial."""

_MOST_KEPT, _MOST_KEPT_IN_ALL = 800, 40_000_000
_SECOND_HOPS, _FINALISTS = (-0.25, -0.15, -0.35), 3
_MOST_ITEMS_FOR_EASE = 8_000  # its time grows with the cube of the items


class Shape:
    """What the candidates need to know of the data."""

    def __init__(self, ratings: Ratings, feedback: Feedback) -> None:
        self.n_items = ratings.n_items
        self.most_kept = max(50, min(_MOST_KEPT, _MOST_KEPT_IN_ALL // ratings.n_items))
        """The largest `k` worth its memory. A trial prunes from there."""
        lowest_interest = feedback.neutral if feedback.kind == "stars" else 1e-30
        has_dislikes = feedback.kind != "clicks" and ratings.matrix.extent[0] < lowest_interest
        self.interests = f"binarize:threshold={lowest_interest!r},drop=true" if has_dislikes else "binarize"
        """The normalizer that leaves a 1 for every entry but the dislikes."""
        self.values = [self.interests]
        if feedback.kind != "clicks":
            self.values += ["log", "center" if feedback.kind == "stars" else "log,log"]


def spec(name: str, **settings: Any) -> str:
    """Three digits are as many as a search can tell apart."""

    def spelled(value: Any) -> str:
        text = f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)
        return f"({text})" if ":" in text or "," in text else text

    return name + ":" + ",".join(f"{key}={spelled(value)}" for key, value in settings.items())


def by_degrees(trial: Any, shape: Shape) -> str:
    metric = spec(
        "degree_weighted",
        a=trial.suggest_float("a", 0.5, 1.4),
        b=trial.suggest_float("b", 0.1, 0.9),
        g=trial.suggest_float("g", 0.0, 1.3),
        damping=trial.suggest_float("damping", 1.0, 200.0, log=True),
    )
    shrink = trial.suggest_int("degree shrink", 0, 4)
    return spec("item-knn", k=shape.most_kept, metric=metric, normalize=shape.interests, shrink=shrink)


def by_walks(trial: Any, shape: Shape) -> str:
    alpha, beta = trial.suggest_float("alpha", 0.2, 1.4), trial.suggest_float("beta", 0.0, 0.9)
    metric, keep = spec("rp3beta", alpha=alpha, beta=beta), _keep(trial)
    return spec("item-knn", k=shape.most_kept, metric=metric, normalize=shape.interests, keep=keep)


def by_items(trial: Any, shape: Shape) -> str:
    return spec("item-knn", k=shape.most_kept, **_likeness(trial, shape, "item"), keep=_keep(trial))


def by_users(trial: Any, shape: Shape) -> str:
    return spec(
        "user-knn", k=trial.suggest_int("users", 10, 600, log=True), **_likeness(trial, shape, "user")
    )


def by_least_squares(trial: Any, shape: Shape) -> str:
    return spec("ease", l2=trial.suggest_float("l2", 10.0, 10_000.0, log=True))


def _keep(trial: Any) -> str:
    return str(trial.suggest_categorical("keep", ["history", "target"]))


def _likeness(trial: Any, shape: Shape, rows: str) -> dict[str, Any]:
    """A weighting, a metric and a shrinkage. Users and items each have settings of their own."""
    steps = trial.suggest_categorical(f"{rows} values", shape.values)
    weighting = trial.suggest_categorical(f"{rows} weighting", ["none", "tfidf", "bm25"])
    if weighting != "none":
        steps += "," + spec(weighting, by=rows)
    metric = trial.suggest_categorical(f"{rows} metric", ["asymmetric_cosine", "tanimoto", "dot"])
    if metric == "asymmetric_cosine":
        metric = spec(metric, alpha=trial.suggest_float(f"{rows} alpha", 0.1, 0.9))
    shrink = trial.suggest_int(f"{rows} shrink", 1, 101, log=True) - 1
    return {"metric": metric, "normalize": steps, "shrink": shrink}


def by_near_ratings(trial: Any, shape: Shape) -> str:
    return spec(
        "rating-knn",
        by=trial.suggest_categorical("by", ["item", "user"]),
        metric=trial.suggest_categorical("metric", ["pearson_baseline", "pearson", "centered_cosine", "msd"]),
        center=trial.suggest_categorical("center", ["baseline", "mean", "zscore"]),
        k=trial.suggest_int("k", 10, 300, log=True),
        shrink=trial.suggest_int("shrink", 1, 1001, log=True) - 1,
        min_overlap=trial.suggest_int("min_overlap", 1, 10, log=True),
    )


def by_biases(trial: Any, shape: Shape) -> str:
    users, items = (trial.suggest_float(f"{side} damping", 0.5, 50.0, log=True) for side in ("user", "item"))
    return spec("baseline", user_damping=users, item_damping=items)


def families(shape: Shape, for_lists: bool) -> dict[str, Family]:
    rankers = [by_degrees, by_walks, by_items, by_users]
    if shape.n_items <= _MOST_ITEMS_FOR_EASE:
        rankers.append(by_least_squares)
    return {one.__name__: one for one in (rankers if for_lists else [by_near_ratings, by_biases])}


def defaults(for_lists: bool) -> list[str]:
    """What a user would have had without tuning. The winner is never worse on the validation data."""
    return ["item-knn", "popular"] if for_lists else ["rating-knn", "baseline", "slope-one"]


def first_guesses(for_lists: bool) -> list[dict[str, Any]]:
    """A sound start for each family, so that none is dropped for an unlucky first draw."""
    if not for_lists:
        near = {"metric": "pearson_baseline", "center": "baseline", "k": 40, "shrink": 1, "min_overlap": 1}
        return [{"family": "by_near_ratings", "by": by, **near} for by in ("item", "user")] + [
            {"family": "by_biases", "user damping": 4.0, "item damping": 4.0}
        ]
    cosines = [
        {
            "family": f"by_{rows}s",
            f"{rows} weighting": "tfidf",
            f"{rows} metric": "asymmetric_cosine",
            f"{rows} alpha": 0.5,
            f"{rows} shrink": 3,
        }
        for rows in ("item", "user")
    ]
    return [
        {"family": "by_degrees", **DENSE_WEIGHTS, "degree shrink": ITEM_SHRINK},
        {"family": "by_degrees", **SPARSE_WEIGHTS, "degree shrink": ITEM_SHRINK},
        {"family": "by_walks", "alpha": 0.8, "beta": 0.3, "keep": "history"},
        {**cosines[0], "keep": "history"},
        {**cosines[1], "users": 100},
        {"family": "by_least_squares", "l2": 250.0},
    ]


def with_second_hops(ranked: list[str]) -> list[str]:
    """A second hop makes a trial several times slower, so only the best item models get one."""
    finalists = [text for text in ranked if text.startswith("item-knn")][:_FINALISTS]
    return [
        f"{text}{',' if ':' in text else ':'}second_hop={weight}"
        for weight in _SECOND_HOPS
        for text in finalists
    ]
