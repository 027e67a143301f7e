"""The answers to questions, as the plain lists that the command line writes as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from nearkin import metrics
from nearkin.core.errors import InputError, UnknownIdError
from nearkin.core.ids import Ids
from nearkin.data.normalize import normalizer_of
from nearkin.data.ratings import Ratings
from nearkin.ranking.scoring import SECOND_VOTERS, as_records
from nearkin.recommenders import Popular, RatingKNN, RatingPredictor, Recommender
from nearkin.recommenders.neighborhood import ItemNeighborhood
from nearkin.search import top_matches
from nearkin.service import titles
from nearkin.service.scale import Scale
from nearkin.service.view import View

Records = list[dict[str, Any]]
History = Mapping[str, float | None]

OWN_METRIC = "model"
"""Asks for the model's own idea of which items are alike."""

_QUICK_VOTES = 300_000  # a list from so many votes holds the event loop for about a millisecond


class Answers:
    """`likeness` holds the metric options that the server was started with."""

    def __init__(self, source: Recommender, likeness: Mapping[str, Any], is_saved: bool) -> None:
        self._limits = {
            name: value for name, value in source.likeness_settings(likeness).items() if name != "threads"
        }
        self._metric = self._limits.pop("metric", "cosine")
        self._normalized = normalizer_of(self._limits.pop("normalize", None))
        self._trusts_model = is_saved and likeness.keys() <= {"threads"}
        self._raters: WeakKeyDictionary[Recommender, RatingPredictor] = WeakKeyDictionary()
        self.scale = Scale.of(source)
        info, self._titles = source.item_info, None
        if info is not None and info.title_column:
            self._titles = dict(zip(map(str, info.ids), info.titles(info.ids), strict=True))

    def is_quick(self, view: View, user: str) -> bool:
        """Whether this user's plain list costs less than handing the job to a thread would save."""
        model, pending = view.model, view.pending.get(user)
        if not isinstance(model, ItemNeighborhood):
            return isinstance(model, Popular)
        at = model.ratings.user_ids.find(user)
        size = int(model.ratings.matrix.sizes[at]) if at >= 0 else 0
        size += len(pending.latest) if pending else 0
        size += SECOND_VOTERS * bool(model.second_hop)
        return size * (model.k or model.ratings.n_items) <= _QUICK_VOTES

    def recommend(
        self,
        view: View,
        user: str | None,
        n: int,
        history: History | None = None,
        explain: bool = False,
        unknown: str = "error",
        **options: Any,
    ) -> Records:
        model = view.model
        if user is not None and history is None:
            try:
                history = view.fresh_history(user)
            except UnknownIdError:
                if unknown == "error":
                    raise
                user, history = None, {}
        history = _known(model, history)
        found = model.recommend(user, n, history=history, **options)
        records = self._records(found, model.ratings.item_ids, ("score", "source"))
        if explain:
            reasons = [model.explain(user, one.id, history=history) if one.score else [] for one in found]
            for record, because in zip(records, as_records(reasons), strict=True):
                record["because"] = because
        return records

    def explain(self, view: View, user: str, item: str) -> Records:
        history = _known(view.model, view.fresh_history(user))
        return as_records([view.model.explain(user, item, history=history)])[0]

    def similar_items(self, view: View, item: str, n: int, metric: str | None, **limits: Any) -> Records:
        model = view.model
        if metric == OWN_METRIC or (metric is None and self._trusts_model and not limits):
            if limits:
                raise InputError(f"metric={OWN_METRIC} takes no {' or '.join(limits)}.")
            found = model.similar_items(item, n)
        else:
            found = top_matches(self._rows(model.ratings).T, item, n, self._compared(metric, limits))
        return self._records(found, model.ratings.item_ids, ("score", "overlap"))

    def similar_users(self, view: View, user: str, n: int, metric: str | None, **limits: Any) -> Records:
        ratings, _, info, _ = view.data_for(user)
        found = top_matches(self._rows(ratings), user, n, self._compared(metric, limits))
        names = None
        if info is not None and info.title_column:
            names = dict(
                zip((str(one.id) for one in found), info.titles([one.id for one in found]), strict=True)
            )
        return _records(found, ratings.user_ids, ("score", "overlap"), names)

    def predict(self, view: View, user: str, item: str) -> dict[str, Any]:
        """By the served model if it predicts ratings, and else as `nearkin predict` does by default."""
        data, rater = view.data_for(user), self._rater(view.model)
        if data is not view.model.data:
            rater = rater._changed(data)
        found = rater.predict(user, item)
        users, items = data.ratings.user_ids, data.ratings.item_ids
        ids = {
            "user": int(user) if users.are_integers else user,
            "item": int(item) if items.are_integers else item,
        }
        return ids | found._asdict()

    def search(self, view: View, text: str, n: int) -> Records:
        return self._records(titles.search(view.model, text, n), view.model.ratings.item_ids, ("ratings",))

    def about(self, view: View) -> dict[str, Any]:
        ratings = view.model.ratings
        return {
            "model": view.model.name,
            "users": ratings.n_users,
            "items": ratings.n_items,
            "ratings": ratings.n_ratings,
            "feedback": view.model.feedback._asdict(),
            "metrics": [OWN_METRIC, *metrics.CATALOGUE],
        }

    def _rater(self, model: Recommender) -> RatingPredictor:
        if isinstance(model, RatingPredictor):
            return model
        if model not in self._raters:
            self._raters[model] = RatingKNN().fit(model.ratings)
        return self._raters[model]

    def _rows(self, ratings: Ratings) -> Any:
        """Kept with the ratings, so that the index of a metric serves many requests."""
        if (rows := ratings.derived.get("compared")) is None:
            rows = self._normalized(ratings)
            if rows is not ratings:
                ratings.derived["compared"] = rows
        return rows

    def _compared(self, metric: str | None, limits: Mapping[str, Any]) -> Any:
        return metrics.get(metric or self._metric, **{**self._limits, **limits})

    def _records(self, found: Iterable[Sequence[Any]], items: Ids, fields: Sequence[str]) -> Records:
        return _records(found, items, fields, self._titles)


def _records(
    found: Iterable[Sequence[Any]], ids: Ids, fields: Sequence[str], titles: Mapping[str, str | None] | None
) -> Records:
    """Ids are numbers only where all of their kind are."""
    spell, first, last = int if ids.are_integers else str, fields[0], fields[-1]
    if titles is None:
        return [{"id": spell(one[0]), first: one[1], last: one[-1]} for one in found]
    return [
        {"id": spell(one[0]), "title": titles.get(str(one[0])), first: one[1], last: one[-1]} for one in found
    ]


def _known(model: Recommender, history: History | None) -> History | None:
    """An item that the model has yet to meet says nothing about any other."""
    if history is None:
        return None
    places = model.ratings.item_ids.positions(list(history)).tolist()
    return {item: history[item] for item, place in zip(history, places, strict=True) if place >= 0}
