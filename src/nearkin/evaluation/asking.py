"""Fitting a recommender on the training half, and asking it for the lists and ratings that are judged."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.resources import Resources
from nearkin.data.sequences import Sequences
from nearkin.evaluation.lists import Lists
from nearkin.evaluation.truth import Truth
from nearkin.features.table import Features, FeaturesLike
from nearkin.ranking.batches import lists_in_blocks
from nearkin.ranking.filtering.filters import Filters
from nearkin.ranking.queries.batch import fitted_users, with_recent
from nearkin.reading.arrow import numpy_of
from nearkin.recommenders import Hybrid, Recommender
from nearkin.recommenders.model import Data
from nearkin.recommenders.recommender import features_from

# Each case carries its own copy of its user's history, so cases are asked about in blocks.
_EVENTS_AT_ONCE = 2_000_000


class Fitter(NamedTuple):
    """What every model is fitted with, beside the training half."""

    item_info: Features | None
    user_info: Features | None
    resources: Resources

    @classmethod
    def of(
        cls, item_info: "FeaturesLike | None", user_info: "FeaturesLike | None", resources: Resources
    ) -> "Fitter":
        """Read the tables once, for all the models."""
        return cls(features_from(item_info), features_from(user_info), resources)

    def fitted(self, model: Recommender, truth: Truth) -> Recommender:
        """A fitted copy, so that the caller's model can go on to the next fold."""
        if self.resources.threads and "threads" in model.settings:
            model = model.unfitted(threads=self.resources.threads)
        model = copy(_without(model, truth.unsuited_settings))
        model.list_rules = model.list_rules._replace(fills_by_trend="trend" not in truth.unsuited_settings)
        return model.trained_on(Data(truth.train, self.item_info, self.user_info, None), self.resources)


def automatic_among(model: Recommender, settings: list[str]) -> list[str]:
    """Those of some settings that are "auto" in a model, or in any of its parts."""
    if isinstance(model, Hybrid):
        return [name for name in settings if any(automatic_among(part, [name]) for part in model.models)]
    return [
        name for name in settings if isinstance(value := model.settings.get(name), str) and value == "auto"
    ]


def _without(model: Recommender, settings: list[str]) -> Recommender:
    """The model with some settings turned off, where they are "auto"."""
    if not (automatic := automatic_among(model, settings)):
        return model
    if isinstance(model, Hybrid):
        return model.unfitted(models=[_without(part, settings) for part in model.models])
    return model.unfitted(**dict.fromkeys(automatic, 0))


def lists_from(model: Recommender, truth: Truth, n: int, fill: bool, resources: Resources) -> Lists:
    """The model's list for each case."""
    ratings, cases = model.ratings, truth.cases
    users = ratings.user_ids.positions(truth.user_ids)[truth.case_users]
    events = _test_events(model, truth) if len(cases.events) else None
    block_of = offsets_of(truth.history_sizes)[:-1] // _EVENTS_AT_ONCE
    found = []
    for block in np.split(np.arange(truth.n_cases), np.flatnonzero(np.diff(block_of)) + 1):
        queries = fitted_users(ratings, users[block], truth.seen)
        if events is not None:
            queries = with_recent(queries, _told(events, *cases.told(block), len(block)))
        found.append(lists_in_blocks(model, queries, n, Filters(fill=fill), model.limited(resources)))
    best = ragged.stacked(found)
    grid = np.full((truth.n_cases, best.sizes.max()), -1, np.int32)
    grid[np.arange(grid.shape[1]) < best.sizes[:, None]] = best.positions
    return Lists(grid, ratings.item_ids)


def can_predict(model: object, truth: Truth) -> bool:
    """Whether the model predicts ratings, and the split has ratings to predict."""
    has_ratings = truth.train.has_values and truth.test.has_values and not truth.is_repeat.all()
    return has_ratings and hasattr(model, "predict_all")


def predictions_from(model: Any, truth: Truth) -> Array:
    """The predicted rating of each entry of `truth.unseen`, liked or not, fallbacks included."""
    import pyarrow as pa

    test, matrix = truth.test, truth.unseen
    columns = [test.user_ids.to_arrow(matrix.entry_rows()), test.item_ids.to_arrow(matrix.indices)]
    pairs = pa.Table.from_arrays(columns, ["user", "item"])
    return numpy_of(model.predict_all(pairs)["rating"])


def _test_events(model: Recommender, truth: Truth) -> Sequences:
    """Every event of the test's log as one row, in the model's terms. An item that it does not know is -1."""
    log, rules, ratings = truth.test.log, truth.test.rules, model.ratings
    items = ratings.item_ids.positions(truth.test.item_ids).astype(np.int32)[log.items]
    values = rules.values_of(log)
    values = np.full(log.n_events, model.feedback.like) if values is None else values.astype(np.float64)
    moments = np.full(log.n_events, np.nan) if log.moments is None else log.moments
    moments = np.where(np.isnan(moments), model.latest_moment, moments)
    return Sequences(
        np.array([0, log.n_events]), items, values, moments, None if ratings.times is None else moments
    )


def _told(events: Sequences, rows: Array, chosen: Array, n_rows: int) -> Sequences:
    """The `chosen` events, each in its row, oldest first and less those that the model does not know."""
    is_known = events.items[chosen] >= 0
    rows, chosen = rows[is_known], chosen[is_known]
    if ((np.diff(events.moments[chosen]) < 0) & (np.diff(rows) == 0)).any():  # baskets can overlap in time
        chosen = chosen[np.lexsort((events.moments[chosen], rows))]
    indptr, moments = offsets_of(np.bincount(rows, minlength=n_rows)), events.moments[chosen]
    times = None if events.times is None else moments
    return Sequences(indptr, events.items[chosen], events.values[chosen], moments, times)
