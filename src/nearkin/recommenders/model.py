"""`Model`: the members that a recommender writes. `Recommender` builds every public call on these."""

import copy
import inspect
import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.specs import call_with
from nearkin.data.feedback import Feedback, Kind, feedback_of
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK
from nearkin.ranking.filtering.item_columns import describe_alike
from nearkin.ranking.queries.batch import QueryBatch, Seen, fitted_users
from nearkin.ranking.queries.histories import events_from, with_history
from nearkin.ranking.scores.shared import Ranking
from nearkin.ranking.scores.votes import Reason, Scores, Votes
from nearkin.ranking.weighting.popularity import fill_in_ranking
from nearkin.recommenders import defaults
from nearkin.search.space import Space

if TYPE_CHECKING:
    from nearkin.features.table import Features


class Data(NamedTuple):
    """What a recommender was fitted on."""

    ratings: Ratings
    item_info: "Features | None"
    user_info: "Features | None"
    kind: Kind | None
    """The kind of feedback, where the caller named it."""


class ListRules(NamedTuple):
    """How lists are finished. Both are off in a model from a file of format 1, which so keeps its lists."""

    fills_by_trend: bool = True
    hides_unavailable: bool = True


class Model:
    """The interface of a model, the same for the built-in ones and for your own.

    The constructor's arguments are the settings: keep each in an attribute of the same name. Then write
    either pair of methods:

    - `learn` and `score`, which work on one user at a time, under the caller's ids;
    - `train` and `score_batch`, which work on many users at once, in positions.

    Every other method has a default that suits most models.
    """

    name: ClassVar[str] = "recommender"
    """The `source` of its recommendations. By default it is the name of the class."""
    score_threshold: float = -math.inf
    """A score must pass this to be a recommendation. Items below it come last, after the fill-in."""
    scores_every_item: bool = True
    """False for a model whose scores are sparse or shared, so that more users fit in a batch."""
    default_seen: Seen = "exclude"
    """What lists do with a user's own items, unless the caller says."""
    reads_profiles: bool = False
    """Whether `score_batch` uses `queries.profile`."""
    similarity_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that say how it compares rows of ratings."""
    settings_if_absent: ClassVar[Mapping[str, Any]] = {}
    """For each setting that is newer than some model files, the value that keeps their lists."""

    list_rules = ListRules()
    _data: Data | None = None

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        if "score" in vars(cls) and "score_batch" not in vars(cls):
            # A parent that scores in batches would never call this `score`.
            for member in (
                "score_batch",
                "score_threshold",
                "scores_every_item",
                "cells_per_user",
                "reasons",
            ):
                owner = next(parent for parent in cls.__mro__ if member in vars(parent))
                if owner is not cls and owner.__module__.startswith("nearkin."):
                    setattr(cls, member, vars(Model)[member])

    # One user at a time.

    def learn(self) -> None:
        """Work out from `self.ratings` whatever `score` needs. It runs after each fit, update and load."""

    def score(self, user: Any, history: Mapping[Any, float]) -> Mapping[Any, float]:
        """Score items for one user. Filters, and the user's own items, are dealt with afterwards.

        Parameters
        ----------
        user : id or None
            None for a user whom the model does not know.
        history : dict
            The user's items and their values.

        Returns
        -------
        dict
            {item: score}, where higher is better. A model that scores in batches gives its own scores.
        """
        written = (vars(parent).get("score_batch", Model.score_batch) for parent in type(self).__mro__)
        if (score_batch := next((one for one in written if one is not Model.score_batch), None)) is None:
            raise NotImplementedError(f"{type(self).__name__} must define score(user, history).")
        ratings = self.ratings
        query = fitted_users(ratings, np.array([ratings.user_ids.find(user)]), "allow")
        if history != ratings.get(user):
            events = events_from(history, "history", ratings, self.feedback, self.latest_moment)
            query = with_history(ratings, query.users, events, "allow")
        best = score_batch(self, query, Resources()).top(ratings.n_items, query.skipped)
        return dict(zip(ratings.item_ids.at(best.positions), best.scores.tolist(), strict=True))

    # Many users at once.

    def train(self, resources: Resources) -> None:
        """Work out from `self.data` whatever `score_batch` needs.

        Parameters
        ----------
        resources : Resources
            The threads, memory and Dask client that it may use.
        """

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores:
        """Score every item for a batch of users. By default this calls `score` for each.

        Parameters
        ----------
        queries : QueryBatch
            The users, their histories and their events.
        resources : Resources
            The threads that it may use.

        Returns
        -------
        Scores
            `DenseScores` for an array, `Votes` for a sparse product, or `SharedScores` for one ranking.
        """
        users, items = self.ratings.user_ids, self.ratings.item_ids
        columns, scores = [], []
        for at, user in enumerate(queries.users.tolist()):
            theirs, values = queries.history.row(at)
            history = dict(zip(items.at(theirs), values.tolist(), strict=True))
            scored = self.score(users[user] if user >= 0 else None, history)
            places, numbers = items.positions(list(scored)), np.array(list(scored.values()), np.float64)
            is_usable = (places >= 0) & ~np.isnan(numbers)
            columns.append(places[is_usable])
            scores.append(numbers[is_usable])
        indptr = offsets_of(np.fromiter(map(len, columns), np.int64))
        return Votes.of_rows(Matrix(indptr, np.concatenate(columns), np.concatenate(scores), len(items)))

    # What a model may also write.

    def cells_per_user(self, n: int) -> int:
        """Say how many numbers are held at once for one user's list, which sets the size of a batch.

        Parameters
        ----------
        n : int
            The length of the list.

        Returns
        -------
        int
        """
        return self.ratings.n_items if self.scores_every_item else n

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        """Split an item's score into parts that add up to it.

        Parameters
        ----------
        query : QueryBatch
            A batch of one user.
        item : int
            The item's position.

        Returns
        -------
        list of Reason
        """
        return self.score_batch(query, self.limited(Resources())).reasons(item, self.name)

    def completed(self, data: Data) -> Data:
        """Check the data before training, and add any users or items that the model knows without ratings.

        Parameters
        ----------
        data : Data
            The ratings and tables to learn from.

        Returns
        -------
        Data
        """
        return data

    def retrain(self, old: Self, resources: Resources) -> None:
        """Do what `train` does, after an update.

        Parameters
        ----------
        old : Model
            The model before the update, whose work may be reused.
        resources : Resources
            As in `train`.
        """
        self.train(resources)

    def state(self) -> dict[str, Any] | None:
        """Give what a model file should keep of `train`'s work, as a tree of arrays and plain values."""
        return None

    def restore(self, state: Any) -> None:
        """Take back what a model file kept. By default the model is trained again.

        Parameters
        ----------
        state : dict or None
            What `state` gave. It comes from a file, so raise `InputError` if it does not fit.
        """
        self.train(self.limited(Resources()))

    @cached_property
    def fill_in(self) -> Ranking:
        """The ranking that tops up short lists, and that a stranger gets."""
        return fill_in_ranking(self.ratings, self.feedback, self.list_rules.fills_by_trend)

    @cached_property
    def item_similarity(self) -> defaults.Weighting:
        """The items as rows, and the metric by which `nearest_items` compares them."""
        return defaults.for_similar_items(self.ratings, self.feedback)

    def nearest_items(self, items: Array, n: int, resources: Resources) -> TopK:
        """Find the items most like each of some items. All scores are above 0.

        Parameters
        ----------
        items : array
            Their positions.
        n : int
            The most to find for each.
        resources : Resources
            The threads that it may use.

        Returns
        -------
        TopK
        """
        return self._item_space.top_k_at(items, n, resources.threads)

    # What a model can use.

    @property
    def is_fitted(self) -> bool:
        """Whether it has learned from data."""
        return self._data is not None

    @property
    def data(self) -> Data:
        """The ratings and tables that it was fitted on."""
        if self._data is None:
            raise InputError(f"This {type(self).__name__} is not fitted yet: call fit(ratings) first.")
        return self._data

    @cached_property
    def ratings(self) -> Ratings:
        """The ratings that it was fitted on."""
        return self.data.ratings

    @property
    def item_info(self) -> "Features | None":
        """The table of items, if it was given one."""
        return self.data.item_info

    @property
    def item_titles(self) -> "Features | None":
        """The table that names the items: `item_info` if it has titles, or else those in the ratings."""
        ratings, info, _, _ = self.data
        return info if info is not None and info.title_column else ratings.titles

    @property
    def user_info(self) -> "Features | None":
        """The table of users, if it was given one."""
        return self.data.user_info

    @cached_property
    def feedback(self) -> Feedback:
        """Whether the values are stars, counts or clicks, and their scale."""
        found, kind = self.ratings.feedback, self.data.kind
        return found if kind in (None, found.kind) else feedback_of(self.ratings.matrix.values, kind)

    @cached_property
    def latest_moment(self) -> float:
        """The time, or else the step, of the newest event; 0 in data without order."""
        moments = self.ratings.log.moments if self.ratings.has_order else None
        return 0.0 if moments is None else float(np.fmax.reduce(moments, initial=0.0))

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def limited(self, resources: Resources) -> Resources:
        """Apply the model's own `threads` setting, where it has one and the caller names none."""
        threads = resources.threads or getattr(self, "threads", None)
        return resources if threads == resources.threads else resources._replace(threads=threads)

    def unfitted(self, **changed: object) -> Self:
        """Make a new, unfitted model.

        Parameters
        ----------
        **changed
            Settings that should differ from this model's.

        Returns
        -------
        Recommender
        """
        return call_with(type(self), {**self.settings, **changed})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the settings, as scikit-learn expects. `deep` changes nothing: none is an estimator itself."""
        return self.settings

    def set_params(self, **changed: object) -> Self:
        """Change settings in place, as scikit-learn expects. The model is then unfitted."""
        self.__dict__ = self.unfitted(**changed).__dict__
        return self

    def __sklearn_clone__(self) -> Self:
        return self.unfitted()

    # The three ways in which a model comes to be fitted. Each returns a new model.

    def trained_on(self, data: Data, resources: Resources) -> Self:
        """Make a copy that has learned from `data`."""
        model = self.holding(data)
        model.train(self.limited(resources))
        model.learn()
        return model

    def with_data(self, data: Data) -> Self:
        """Make a copy that has learned from `data`, and reuse what this fitted model knows."""
        old = self.data
        hides = self.list_rules.hides_unavailable or data.item_info is not old.item_info
        rules = self.list_rules._replace(hides_unavailable=hides)
        if data.ratings is old.ratings and data[2:] == old[2:] and self._needs_no_learning(data.item_info):
            model = object.__new__(type(self))
            vars(model).update(vars(self), _data=data, list_rules=rules)
            return model
        model = self.holding(data, rules)
        model.retrain(self, self.limited(Resources()))
        model.learn()
        return model

    def restored(self, data: Data, state: Any, rules: ListRules | None = None) -> Self:
        """Make a copy that has `data`, and what `state` gave for it."""
        model = self.holding(data, rules)
        model.restore(state)
        model.learn()
        return model

    def holding(self, data: Data, rules: ListRules | None = None) -> Self:
        """Make a copy that has `data`, and has yet to learn from it."""
        model = self.unfitted() if self.is_fitted else copy.copy(self)
        model.list_rules, model._data = rules or ListRules(), model.completed(data)
        return model

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle only what a model file holds, since the rest is quick to derive.

        A user's own `learn` or `train` may be slow or random, so all that it left behind is pickled.
        """
        if self.is_fitted and self._is_built_in:
            return Model.restored, (self.unfitted(), self.data, self.state(), self.list_rules)
        return super().__reduce_ex__(protocol)

    @property
    def _is_built_in(self) -> bool:
        return type(self).__module__.startswith("nearkin.")

    def _needs_no_learning(self, item_info: "Features | None") -> bool:
        """Built-in models learn nothing from which items are available."""
        return self._is_built_in and describe_alike(item_info, self.item_info)

    @cached_property
    def _item_space(self) -> Space:
        return Space.of(*self.item_similarity)
