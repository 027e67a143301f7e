"""What tuning searches. A family is a few settings of one model, which are drawn together."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nearkin.evaluation.truth import Truth
from nearkin.evaluation.tuning.spelling import spec
from nearkin.recommenders.defaults import DENSE_WEIGHTS, ITEM_SHRINK, SPARSE_WEIGHTS

if TYPE_CHECKING:
    from optuna import Trial as Draw

Settings = dict[str, Any]

_MOST_KEPT, _MOST_KEPT_IN_ALL = 800, 40_000_000


class Family(NamedTuple):
    """The settings that `draw` gives are laid over the best ones so far of the same model."""

    model: str
    draw: Callable[["Draw", Truth], Settings]
    guesses: tuple[Mapping[str, Any], ...]
    """The first draws, so that no family is dropped for an unlucky start."""


def families_for(truth: Truth) -> list[Family]:
    """Every family for a split. A model's time settings come before the rest, which build on them."""
    cosine = {"weighting": "tfidf", "metric": "asymmetric_cosine", "alpha": 0.5, "shrink": 3}
    near = {"metric": "pearson_baseline", "center": "baseline", "k": 40, "shrink": 1, "min_overlap": 1}
    times = ({"recency": 0.5, "trend": 1.0}, {"recency": 0.3, "trend": 0.3}, {"recency": 0.0, "trend": 0.0})
    degrees = tuple({**weights, "shrink": ITEM_SHRINK} for weights in (DENSE_WEIGHTS, SPARSE_WEIGHTS))
    order = {"k": 200, "window": 2, "backward": 0.7, "popularity_penalty": 0.4}
    shape = {"hops": 6, "damping": 10.0, "item_power": 1.0, "user_power": 1.0}
    visit = {"recency": 1.2, "second hop": 3.0, "repeat": 0.7, "trend": 0.25}
    return [
        *(Family(name, _time, times) for name in ("item-knn", "user-knn") if _can_tell_recency(truth)),
        Family("item-knn", _degrees, degrees),
        Family("item-knn", _walks, ({"alpha": 0.8, "beta": 0.3, "keep": "history"},)),
        Family("item-knn", _item_similarity, ({**cosine, "keep": "history"},)),
        Family("user-knn", _user_similarity, ({**cosine, "k": 100},)),
        Family("next-item", _next_item_votes, ({**visit, "hops": 2}, {**visit, "hops": 1})),
        Family("next-item", _next_item_graph, (order,)),
        Family("buy-again", _buy_again, ({"k": 100, "recency": 0.5, "similar": 0.3, "trend": 0.5},)),
        Family(
            "graph-filter", _graph_shape, ({**shape, "hops": 8}, {**shape, "item_power": 0.8, "damping": 3.0})
        ),
        Family("ease", _least_squares, ({"l2": 10.0, "user_power": 0.3, "item_power": 0.2, "dropout": 0.6},)),
        *(Family(name, _neighbor_count, ({"k": 30},)) for name in ("content-knn", "demographic-knn")),
        Family("rating-knn", _near_ratings, ({"by": "item", **near}, {"by": "user", **near})),
        Family("baseline", _biases, ({"user_damping": 4.0, "item_damping": 4.0},)),
    ]


def most_kept(truth: Truth) -> int:
    """The largest `k` of items that is worth its memory. A trial prunes from there."""
    return max(50, min(_MOST_KEPT, _MOST_KEPT_IN_ALL // truth.train.n_items))


def without_dislikes(truth: Truth) -> str:
    """The normalizer that leaves a 1 for every entry but the dislikes."""
    feedback = truth.train.feedback
    lowest = feedback.neutral if feedback.kind == "stars" else 1e-30
    has_dislikes = feedback.kind != "clicks" and truth.train.matrix.extent[0] < lowest
    return f"binarize:threshold={lowest!r},drop=true" if has_dislikes else "binarize"


def _trend(draw: "Draw", truth: Truth, most: float) -> Settings:
    can_tell = truth.train.times is not None and "trend" not in truth.unsuited_settings
    return {"trend": draw.suggest_float("trend", 0.0, most)} if can_tell else {}


def _can_tell_recency(truth: Truth) -> bool:
    return truth.train.has_order and "recency" not in truth.unsuited_settings


def _time(draw: "Draw", truth: Truth) -> Settings:
    return {"recency": draw.suggest_float("recency", 0.0, 1.5), **_trend(draw, truth, 1.6)}


def _degrees(draw: "Draw", truth: Truth) -> Settings:
    metric = spec(
        "degree_weighted",
        a=draw.suggest_float("a", 0.5, 1.4),
        b=draw.suggest_float("b", 0.1, 0.9),
        g=draw.suggest_float("g", 0.0, 1.3),
        damping=draw.suggest_float("damping", 1.0, 200.0, log=True),
    )
    shrink, normalize = draw.suggest_int("shrink", 0, 4), without_dislikes(truth)
    return {
        "k": most_kept(truth),
        "metric": metric,
        "normalize": normalize,
        "shrink": shrink,
        "keep": "history",
    }


def _walks(draw: "Draw", truth: Truth) -> Settings:
    metric = spec(
        "rp3beta", alpha=draw.suggest_float("alpha", 0.2, 1.4), beta=draw.suggest_float("beta", 0.0, 0.9)
    )
    normalize = without_dislikes(truth)
    return {
        "k": most_kept(truth),
        "metric": metric,
        "normalize": normalize,
        "shrink": None,
        "keep": _keep(draw),
    }


def _item_similarity(draw: "Draw", truth: Truth) -> Settings:
    return {"k": most_kept(truth), **_similarity(draw, truth, "item"), "keep": _keep(draw)}


def _user_similarity(draw: "Draw", truth: Truth) -> Settings:
    return {**_neighbor_count(draw, truth), **_similarity(draw, truth, "user")}


def _neighbor_count(draw: "Draw", truth: Truth) -> Settings:
    return {"k": draw.suggest_int("k", 10, 600, log=True)}


def _keep(draw: "Draw") -> object:
    return draw.suggest_categorical("keep", ["history", "target"])


def _similarity(draw: "Draw", truth: Truth, rows: str) -> Settings:
    """A way to weigh the values, a metric and a shrinkage."""
    by_kind = {"clicks": [], "stars": ["log", "center"], "counts": ["log", "log,log"]}
    steps = draw.suggest_categorical("values", [without_dislikes(truth), *by_kind[truth.train.feedback.kind]])
    weighting = draw.suggest_categorical("weighting", ["none", "tfidf", "bm25"])
    if weighting != "none":
        steps += "," + spec(weighting, by=rows)
    metric = draw.suggest_categorical("metric", ["asymmetric_cosine", "tanimoto", "dot"])
    if metric == "asymmetric_cosine":
        metric = spec(metric, alpha=draw.suggest_float("alpha", 0.1, 0.9))
    return {"metric": metric, "normalize": steps, "shrink": draw.suggest_int("shrink", 1, 101, log=True) - 1}


def _next_item_graph(draw: "Draw", truth: Truth) -> Settings:
    return {
        "k": draw.suggest_int("k", 30, 300, log=True),
        "window": draw.suggest_int("window", 1, 10, log=True),
        "backward": draw.suggest_float("backward", 0.2, 1.0),
        "popularity_penalty": draw.suggest_float("popularity_penalty", 0.15, 0.7),
    }


def _next_item_votes(draw: "Draw", truth: Truth) -> Settings:
    has_second_hop = draw.suggest_categorical("hops", [1, 2]) == 2
    return {
        "recency": draw.suggest_float("recency", 0.6, 2.0),
        "second_hop": draw.suggest_float("second hop", 0.2, 6.0, log=True) if has_second_hop else 0.0,
        **({} if truth.seen == "exclude" else {"repeat": draw.suggest_float("repeat", 0.2, 2.0, log=True)}),
        **_trend(draw, truth, 0.5),
    }


def _buy_again(draw: "Draw", truth: Truth) -> Settings:
    return {
        "k": draw.suggest_int("k", 30, 300, log=True),
        "similar": draw.suggest_float("similar", 0.05, 2.0, log=True),
        **({"recency": draw.suggest_float("recency", 0.0, 1.2)} if _can_tell_recency(truth) else {}),
        **_trend(draw, truth, 1.6),
    }


def _least_squares(draw: "Draw", truth: Truth) -> Settings:
    return {
        "l2": draw.suggest_float("l2", 1.0, 3000.0, log=True),
        "user_power": draw.suggest_float("user_power", 0.0, 0.6),
        "item_power": draw.suggest_float("item_power", -0.1, 0.4),
        "dropout": draw.suggest_float("dropout", 0.0, 0.8),
    }


def _graph_shape(draw: "Draw", truth: Truth) -> Settings:
    return {
        "hops": draw.suggest_int("hops", 4, 10),
        "damping": draw.suggest_float("damping", 1.0, 200.0, log=True),
        "item_power": draw.suggest_float("item_power", 0.4, 1.1),
        "user_power": draw.suggest_float("user_power", 0.4, 1.3),
    }


def _near_ratings(draw: "Draw", truth: Truth) -> Settings:
    return {
        "by": draw.suggest_categorical("by", ["item", "user"]),
        "metric": draw.suggest_categorical(
            "metric", ["pearson_baseline", "pearson", "centered_cosine", "msd"]
        ),
        "center": draw.suggest_categorical("center", ["baseline", "mean", "zscore"]),
        "k": draw.suggest_int("k", 10, 300, log=True),
        "shrink": draw.suggest_int("shrink", 1, 1001, log=True) - 1,
        "min_overlap": draw.suggest_int("min_overlap", 1, 10, log=True),
    }


def _biases(draw: "Draw", truth: Truth) -> Settings:
    return {name: draw.suggest_float(name, 0.5, 50.0, log=True) for name in ("user_damping", "item_damping")}
