"""`Hybrid`: several recommenders as one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Final, Literal, Self

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_choice, check_number
from nearkin.core.resources import Resources
from nearkin.core.threads import map_in_threads
from nearkin.engine import TopK
from nearkin.ranking.fitting.blend_weights import blend_examples, equal_weights, fit_blend
from nearkin.ranking.fitting.blending import Blend, Chain, best_scores
from nearkin.ranking.fitting.holdout import HeldOut, draws, method_for
from nearkin.ranking.fitting.weight_fitting import FEWEST_RATINGS, Examples, LearnedWeights
from nearkin.ranking.queries.batch import QueryBatch, fitted_users
from nearkin.ranking.scores.votes import Reason, Scores
from nearkin.recommenders.model import Data
from nearkin.recommenders.recommender import Recommender

LEARNED: Final = "learned"

_HELD_SHARE, _NEW_ITEM_SHARE = 0.2, 0.1
_USERS_AT_ONCE = 64
_LEAST_WEIGHT = 1e-3  # a model that adds nothing to the others still speaks where they are silent


@dataclass(eq=False)
class Hybrid(Recommender):
    """Combine several recommenders, by a weighted sum of their scores or one after another.

    Each model's scores are divided by its best score for that user, so that all are on one scale.

    Parameters
    ----------
    models : list or dict
        Recommenders, or {recommender: weight}. The hybrid fits copies of them, which are its `parts`.
    weights : list of float or "learned", optional
        A weight for each model; by default all are 1. With "learned", `fit` first fits the models on most of
        its data, and finds the weights that best rank the rest. Items that nobody has rated get weights of
        their own. An update keeps the weights until the number of ratings has moved by a tenth.
    mode : {"blend", "chain"}, default "blend"
        A blend adds the scores up. A chain lists the first model's items, and then the next one's.

    Examples
    --------
    >>> model = nk.Hybrid([nk.ItemKNN(), nk.Popular()], [1, 0.2]).fit(nk.datasets.critics())
    >>> model.recommend("Toby", n=1)[0].id
    'The Night Listener'
    """

    name = "hybrid"
    score_threshold = 0.0

    models: Sequence[Recommender] | Mapping[Recommender, float]
    weights: Sequence[float] | Literal["learned"] | None = None
    _: KW_ONLY
    mode: Literal["blend", "chain"] = "blend"

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, ("blend", "chain"))
        if isinstance(self.models, Mapping):
            if self.weights is not None:
                raise InputError("Give the weights in the mapping or as weights, not both.")
            self.weights, self.models = list(self.models.values()), list(self.models)
        is_list = isinstance(self.models, list | tuple) and self.models
        if not is_list or not all(isinstance(model, Recommender) for model in self.models):
            raise InputError("A Hybrid takes a list of recommenders, such as [ItemKNN(), ContentKNN()].")
        self.models = [model.unfitted() for model in self.models]
        if isinstance(self.weights, str):
            check_choice("weights, if not numbers,", self.weights, (LEARNED,))
        else:
            self.weights = _checked_weights(self.weights, len(self.models))
        if self.mode == "chain" and (self.weights == LEARNED or len(set(self.weights)) > 1):
            raise InputError("A chain goes by the order of its models, and takes no weights.")
        self.scores_every_item = any(model.scores_every_item for model in self.models)
        self.reads_profiles = any(model.reads_profiles for model in self.models)
        if any(model.default_seen != "exclude" for model in self.models):
            self.default_seen = "allow"

    @property
    def fitted_weights(self) -> list[float]:
        """Each model's weight. Learned ones are scaled so that the largest is 1."""
        return list(self._both_weights[0].tolist())

    @property
    def new_item_weights(self) -> list[float]:
        """Each model's weight for the items that nobody has rated."""
        return list(self._both_weights[1].tolist())

    def completed(self, data: Data) -> Data:
        for model in self.models:
            data = model.completed(data)
        return data

    def train(self, resources: Resources) -> None:
        self._learned = self._learn_weights(resources)
        self.parts: list[Recommender] = [model.trained_on(self.data, resources) for model in self.models]
        """The fitted models. All know the same users and items."""

    def retrain(self, old: Self, resources: Resources) -> None:
        still_suits = old._learned is not None and old._learned.still_suits(self.ratings.n_ratings)
        is_alike = (old.item_info is None) == (self.item_info is None)
        self._learned = old._learned if still_suits and is_alike else self._learn_weights(resources)
        self.parts = [part.with_data(self.data) for part in old.parts]

    def state(self) -> dict[str, Any]:
        learned = {} if self._learned is None else {"learned": self._learned.state()}
        return {"parts": [part.state() for part in self.parts], **learned}

    def restore(self, state: Mapping[str, Any]) -> None:
        is_learned = self.weights == LEARNED
        self._learned = (
            LearnedWeights.restored(state["learned"], equal_weights(len(self.models))) if is_learned else None
        )
        pairs = zip(self.models, state["parts"], strict=True)
        self.parts = [model.restored(self.data, theirs, self.list_rules) for model, theirs in pairs]

    def cells_per_user(self, n: int) -> int:
        if self.mode == "blend" and self._blend.is_dense:
            return n  # only one block of users has all its scores at a time
        n_items = self.ratings.n_items
        return sum(part.cells_per_user(n_items if part.scores_every_item else n) for part in self.parts)

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores:
        if self.mode == "chain":
            return Chain(self.parts, queries, resources)
        return self._blend.scores(queries, resources)

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        reasons, resources = [], self.limited(Resources())
        for at, part in enumerate(self.parts):
            weight = float(self._blend.weights[at, item]) if self.mode == "blend" else 1.0
            factor = weight / best_scores(part.score_batch(query, resources), query, resources.threads).item()
            theirs = [
                one._replace(contribution=one.contribution * factor) for one in part.reasons(query, item)
            ]
            if self.mode == "blend":
                reasons += theirs
            elif sum(reason.contribution for reason in theirs) > 0:
                return [*theirs, Reason(None, float(len(self.parts) - 1 - at), "place in the chain")]
        return reasons

    def nearest_items(self, items: Array, n: int, resources: Resources) -> TopK:
        # Each item's list comes from the first model that has one.
        found = TopK.empty(np.zeros(len(items), np.int64))
        for part in self.parts:
            if len(lacking := np.flatnonzero(found.sizes == 0)):
                more = part.nearest_items(items[lacking], n, part.limited(resources))
                found = ragged.joined(found, ragged.placed(more, lacking, len(items)))
        return found

    def limited(self, resources: Resources) -> Resources:
        """Apply the first `threads` setting among the models, where the caller names none.

        Parameters
        ----------
        resources : Resources
            What the caller asked for.
        """
        for model in self.models:
            resources = model.limited(resources)
        return resources

    @property
    def _is_built_in(self) -> bool:
        return super()._is_built_in and all(model._is_built_in for model in self.models)

    @cached_property
    def _blend(self) -> Blend:
        is_new = self.ratings.matrix.column_sizes == 0
        weights = np.ascontiguousarray(self._both_weights[is_new.astype(int)].T)
        return Blend(self.parts, weights, is_dense=self.scores_every_item and _is_thread_safe(self))

    @property
    def _both_weights(self) -> Array:
        """Each model's weight for rated items, and in a second row for new ones."""
        if self.weights != LEARNED:
            return np.array([self.weights, self.weights], np.float64)
        _ = self.data  # refuses a model that is not fitted
        assert self._learned is not None
        both = self._learned.weights.terms.reshape(2, -1)
        return np.asarray(np.maximum(both / both[0].max(), _LEAST_WEIGHT))

    def _learn_weights(self, resources: Resources) -> LearnedWeights | None:
        """Fit the models without some held-out events, and then the weights that best rank those."""
        if self.weights != LEARNED:
            return None
        ratings, weights = self.ratings, equal_weights(len(self.models))
        if ratings.n_ratings >= FEWEST_RATINGS:
            method = method_for(ratings, self._heeds("trend"), self._heeds("recency"))
            item_share = 0.0 if self.item_info is None else _NEW_ITEM_SHARE
            drawn = draws(ratings, self.feedback, method, _HELD_SHARE, item_share)
            if examples := [one for held in drawn for one in self._examples(held, resources)]:
                weights = fit_blend(Examples.stacked(examples))
        return LearnedWeights(weights, ratings.n_ratings)

    def _heeds(self, setting: str) -> bool:
        """Whether `trend` or `recency` is still on: it is off if all the models that have it turn it off."""
        values = [model.settings[setting] for model in self.models if setting in model.settings]
        return not values or any(values)

    def _examples(self, held: HeldOut, resources: Resources) -> list[Examples]:
        """Describe the best candidates of models that have not seen the held-out events."""
        data = self.data._replace(ratings=held.train, kind=self.feedback.kind)
        parts = [model.trained_on(data, resources) for model in self.models]
        is_rated = self.ratings.matrix.column_sizes > 0

        def examples_of(start: int) -> Examples:
            queries = fitted_users(held.train, held.users[start : start + _USERS_AT_ONCE], self.default_seen)
            return blend_examples(parts, queries, held, is_rated)

        starts, threads = range(0, len(held.users), _USERS_AT_ONCE), resources.threads
        return map_in_threads(
            examples_of, starts, threads if _is_thread_safe(self) else 1, "Learning weights"
        )


def _is_thread_safe(model: Recommender) -> bool:
    """Whether several threads may ask a model at once. A user's own class has not promised that."""
    parts = model.models if isinstance(model, Hybrid) else ()
    return type(model).__module__.startswith("nearkin.") and all(map(_is_thread_safe, parts))


def _checked_weights(given: Sequence[float] | None, n_models: int) -> list[float]:
    weights = [1] * n_models if given is None else np.ravel(given).tolist()
    weights = [check_number("A weight", weight, 0) for weight in weights]
    if not any(weights):
        raise InputError("At least one weight must be above 0.")
    if len(weights) != n_models:
        raise InputError(f"{n_models} models need as many weights, not {len(weights)}.")
    return weights
