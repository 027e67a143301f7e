"""`GET /about`: which model this is, and all that the page needs to speak of its data."""

import inspect
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nearkin import __version__, metrics
from nearkin.data.ratings import Ratings
from nearkin.service.answers import OWN_METRIC
from nearkin.service.posts import Intake
from nearkin.service.view import View

_MOST_MARKS = 21
_SAMPLED_VALUES = 100_000
_NOUNS = {
    "play": "play|listen|song|track|artist",
    "purchase": "quant|qty|order|invoice|purchas|customer|basket",
}
_NOUNS |= {"view": "view|click|visit|session"}


def about(view: View) -> dict[str, Any]:
    source, model = view.source, view.served.model
    ratings, intake = model.ratings, source.intake
    meanings = {name: _meaning(make) for name, make in metrics.CATALOGUE.items()}
    return {
        "model": model.name,
        "settings": {name: _plain(value) for name, value in model.settings.items()},
        "source": source.loader.path.name,
        "checksum": source.fingerprint,
        "fitted_at": datetime.fromtimestamp(source.fitted_at, UTC),
        "loaded_at": datetime.fromtimestamp(source.loaded_at, UTC),
        "version": __version__,
        "users": ratings.n_users,
        "items": ratings.n_items,
        "ratings": ratings.n_ratings,
        "events": ratings.n_events,
        "feedback": model.feedback._asdict(),
        "marks": _marks(ratings, intake) if intake.kind == "stars" else [],
        "noun": "rating" if intake.kind == "stars" else _noun(ratings, intake),
        "has_baskets": ratings.has_baskets,
        "has_order": ratings.has_order,
        "metrics": [OWN_METRIC, *metrics.CATALOGUE],
        "meanings": {OWN_METRIC: f"What this {model.name} model takes to be alike.", **meanings},
    }


def _meaning(make_metric: Any) -> str:
    """A metric's formula and what it suits, without the advice that may follow a semicolon."""
    formula, suits = (inspect.getdoc(make_metric) or "").split("\n\n")
    return " ".join(f"{formula} Suits: {suits.partition(';')[0].rstrip('.')}.".split())


def _plain(setting: Any) -> Any:
    if isinstance(setting, list | tuple):
        return list(map(_plain, setting))
    return (
        setting
        if isinstance(setting, str | int | float | None)
        else getattr(setting, "name", None) or repr(setting)
    )


def _marks(ratings: Ratings, intake: Intake) -> list[float]:
    """The values that people give: the scale's whole numbers, and any few others such as halves."""
    low, high = intake.low, intake.high
    values = ratings.matrix.values
    used = np.unique(values[:: 1 + len(values) // _SAMPLED_VALUES])
    whole = (
        np.arange(np.ceil(low), np.floor(high) + 1)
        if 1 < high - low < _MOST_MARKS
        else np.linspace(low, high, 11)
    )
    marks = np.union1d(used, whole).round(6) if len(used) <= _MOST_MARKS else whole.round(6)
    return list(np.unique(marks[(low <= marks) & (marks <= high)]).tolist())


def _noun(ratings: Ratings, intake: Intake) -> str:
    """What one event is called, as far as the names of the source's columns tell."""
    names = " ".join(ratings.origins.values()).lower()
    if intake.weights is not None:  # events of several kinds
        return "pick"
    named = (noun for noun, pattern in _NOUNS.items() if re.search(pattern, names))
    return next(named, "purchase" if ratings.has_baskets and ratings.has_values else "pick")
