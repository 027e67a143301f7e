"""Recommenders written as text, such as "item-knn:k=50" or "item-knn+content-knn:weight=0.5"."""

import re
from itertools import accumulate, pairwise
from typing import Any

from nearkin.core.errors import InputError, Option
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
_CHAIN = re.compile("/")
_BLEND = re.compile(r"\+(?=\s*[A-Za-z])")  # not the + of 1e+3


def by_name(text: str, **more: object) -> Recommender:
    """Make an unfitted recommender from text, as `--model` does.

    Parameters
    ----------
    text : str
        A name and any settings, such as "item-knn:k=50". `a+b` blends, with a `weight` setting for each,
        and `a/b` is a chain. A value that holds `,`, `+` or `/` goes in parentheses.
    **more
        Further settings, for every model in the text that has them.

    Returns
    -------
    Recommender
    """
    text = _HYBRID if text == Hybrid.name else text
    specs = [[parse_spec(part) for part in _split(link, _BLEND)] for link in _split(text, _CHAIN)]
    known = {name for link in specs for model, _ in link for name in _kind(model)().settings}
    for name in more.keys() - known - {"threads"}:  # any model's lists take threads
        raise InputError(f"{text} has no setting {name!r}.")
    links = [_blend(link, more) for link in specs]
    return links[0] if len(links) == 1 else Hybrid(links, mode="chain")


def _split(text: str, mark: re.Pattern[str]) -> list[str]:
    """Cut at the marks that are outside parentheses."""
    depths = list(accumulate((character == "(") - (character == ")") for character in text))
    cuts = [found.start() for found in mark.finditer(text) if depths[found.start()] <= 0]
    return [text[start + 1 : stop] for start, stop in pairwise([-1, *cuts, len(text)])]


def _blend(specs: list[tuple[str, dict[str, Any]]], more: dict[str, Any]) -> Recommender:
    if len(specs) == 1:
        return _one(*specs[0], more)
    weights = [settings.pop("weight", None) for _, settings in specs]
    models = [_one(*spec, more) for spec in specs]
    if LEARNED not in weights:
        return Hybrid(models, [1.0 if weight is None else weight for weight in weights])
    if any(weight not in (None, LEARNED) for weight in weights):
        raise InputError(f"With weight={LEARNED}, every weight is learned: leave the others out.")
    return Hybrid(models, LEARNED)


def _kind(name: str) -> type[Recommender]:
    by_class = {kind.__name__.lower(): kind for kind in MODELS.values()}
    return by_class.get(name.lower()) or look_up(name, MODELS, "model")


def _one(name: str, settings: dict[str, Any], more: dict[str, Any]) -> Recommender:
    kind = _kind(name)
    if isinstance(columns := settings.get("columns"), str):
        settings["columns"] = [column.strip() for column in columns.split(",")]
    theirs = {key: value for key, value in more.items() if key in kind().settings}
    for key in theirs.keys() & settings.keys():
        if theirs[key] != settings[key]:
            raise InputError(f"{name} has {key}={settings[key]} already, so leave out ", Option(key), ".")
    return call_with(kind, settings | theirs)
