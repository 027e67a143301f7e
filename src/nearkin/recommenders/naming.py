"""Recommenders written as text, such as "item-knn:k=50" or "item-knn+content-knn:weight=0.5"."""

import re
from typing import Any

from nearkin.core.errors import InputError
from nearkin.core.specs import call_with, look_up, parse_spec
from nearkin.recommenders.buy_again import BuyAgain
from nearkin.recommenders.content import ContentKNN
from nearkin.recommenders.demographic import DemographicKNN
from nearkin.recommenders.ease import EASE
from nearkin.recommenders.graph_filter import GraphFilter
from nearkin.recommenders.hybrid import LEARNED, Hybrid
from nearkin.recommenders.item_knn import ItemKNN
from nearkin.recommenders.next_item import NextItem
from nearkin.recommenders.popular import Popular
from nearkin.recommenders.predictors.baseline import Baseline
from nearkin.recommenders.predictors.rating_knn import RatingKNN
from nearkin.recommenders.predictors.slope_one import SlopeOne
from nearkin.recommenders.recommender import Recommender
from nearkin.recommenders.trending import Trending
from nearkin.recommenders.user_knn import UserKNN

MODELS: dict[str, type[Recommender]] = {
    kind.name: kind
    for kind in (
        ItemKNN,
        UserKNN,
        GraphFilter,
        NextItem,
        BuyAgain,
        EASE,
        Popular,
        Trending,
        ContentKNN,
        DemographicKNN,
        RatingKNN,
        Baseline,
        SlopeOne,
    )
}

_HYBRID = "item-knn+content-knn:weight=0.5"
_BLEND = re.compile(r"\+(?=\s*[A-Za-z])")  # not the + of 1e+3


def by_name(text: str, **more: Any) -> Recommender:
    """An unfitted recommender. `a+b` blends, with a `weight` setting for each; `a/b` is a chain.

    `more` are settings too, for every model in the text that has them.
    """
    text = _HYBRID if text == Hybrid.name else text
    is_alone = "/" not in text and not _BLEND.search(text)
    links = [_blend(link, more, is_alone) for link in text.split("/")]
    return links[0] if len(links) == 1 else Hybrid(links, mode="chain")


def _blend(text: str, more: dict[str, Any], strict: bool) -> Recommender:
    specs = [parse_spec(part) for part in _BLEND.split(text)]
    if len(specs) == 1:
        return _one(*specs[0], more, strict)
    weights = [settings.pop("weight", None) for _, settings in specs]
    models = [_one(*spec, more, strict) for spec in specs]
    if LEARNED not in weights:
        return Hybrid(models, [1.0 if weight is None else weight for weight in weights])
    if any(weight not in (None, LEARNED) for weight in weights):
        raise InputError(f"With weight={LEARNED}, every weight is learned: leave the others out of {text!r}.")
    return Hybrid(models, LEARNED)


def _one(name: str, settings: dict[str, Any], more: dict[str, Any], strict: bool) -> Recommender:
    by_class = {kind.__name__.lower(): kind for kind in MODELS.values()}
    kind = by_class.get(name.lower()) or look_up(name, MODELS, "model")
    if isinstance(columns := settings.get("columns"), str):
        settings["columns"] = [column.strip() for column in columns.split(",")]
    # Any model's lists take threads, whether or not its fit does.
    fitting = {key: more[key] for key in more if key in kind().settings or (strict and key != "threads")}
    return call_with(kind, {**settings, **fitting})
