"""Find who and what is alike in rating data, and recommend from it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.core.errors import InputError, NearkinError, NearkinWarning, UnknownIdError

if TYPE_CHECKING:
    from nearkin import datasets as datasets
    from nearkin import metrics as metrics
    from nearkin.core.progress import show_progress as show_progress
    from nearkin.data import normalize as normalize
    from nearkin.data.files import read as read
    from nearkin.data.files import read_features as read_features
    from nearkin.data.ratings import Ratings as Ratings
    from nearkin.data.results import Results as Results
    from nearkin.data.text import ngrams as ngrams
    from nearkin.evaluation import compare as compare
    from nearkin.evaluation import evaluate as evaluate
    from nearkin.evaluation import k_fold as k_fold
    from nearkin.evaluation import split as split
    from nearkin.evaluation import tune as tune
    from nearkin.features.table import Features as Features
    from nearkin.metrics import Metric as Metric
    from nearkin.recommenders import *  # noqa: F403
    from nearkin.search import *  # noqa: F403
    from nearkin.storage.atomic import locked as locked

__version__ = "0.2.0"

# Each name is imported on first use, so that `nearkin --help` loads no heavy library.
_MODULES = {
    "datasets": "nearkin.datasets",
    "metrics": "nearkin.metrics",
    "normalize": "nearkin.data.normalize",
}
_HOMES = {
    "nearkin.data.ratings": ["Ratings"],
    "nearkin.features.table": ["Features"],
    "nearkin.data.text": ["ngrams"],
    "nearkin.data.files": ["read", "read_features"],
    "nearkin.metrics": ["Metric"],
    "nearkin.core.progress": ["show_progress"],
    "nearkin.data.results": ["Results"],
    "nearkin.storage.atomic": ["locked"],
    "nearkin.search": [
        "Graph",
        "Match",
        "Partitions",
        "neighbor_blocks",
        "neighbors",
        "similarity",
        "top_matches",
        "write_neighbors",
    ],
    "nearkin.recommenders": [
        "Baseline",
        "ContentKNN",
        "DemographicKNN",
        "EASE",
        "GraphFilter",
        "Hybrid",
        "ItemKNN",
        "NextItem",
        "BuyAgain",
        "Popular",
        "Trending",
        "Prediction",
        "RatingKNN",
        "Reason",
        "Recommendation",
        "Recommender",
        "SlopeOne",
        "UserKNN",
        "load",
    ],
    "nearkin.evaluation": ["compare", "evaluate", "k_fold", "split", "tune"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = ["InputError", "NearkinError", "NearkinWarning", "UnknownIdError", *_MODULES, *_HOME_OF]

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            globals()[name] = import_module(_MODULES[name])
        elif name in _HOME_OF:
            globals()[name] = getattr(import_module(_HOME_OF[name]), name)
        else:
            raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
