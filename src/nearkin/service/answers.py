"""The answers to questions, as the plain records that the command line writes as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

from nearkin.core.errors import UnknownIdError
from nearkin.core.ids import Ids
from nearkin.ranking.filtering.item_columns import availability_column
from nearkin.ranking.scores.votes import Reason, as_records
from nearkin.recommenders import Recommender
from nearkin.search import top_matches
from nearkin.search.overlap import least_overlap
from nearkin.service.log.edits import typed
from nearkin.service.served import Served, Titles
from nearkin.service.view import View, unknown_user

Record = dict[str, Any]
Options = dict[str, Any]

OWN_METRIC = "model"
"""Asks for the model's own idea of which items are alike."""


def person(view: View, user: str | None, given: Options, unknown: str = "error") -> Options:
    """The arguments that describe someone to the model, with the writes that it has yet to learn.

    `given` holds the request's `history`, `recent` and `profile`, where it has them.
    """
    model = view.served.model
    if user is None or "history" in given:
        return {"user": user, **given}
    if user not in view.pending:
        if (id := typed(user)) in model.ratings.user_ids or "profile" in given:
            return {"user": id, **given}
    elif (recent := view.recent_of(user)) is not None:
        later = given.get("recent", ())
        recent += later.items() if isinstance(later, dict) else ((item, None) for item in later)
        return {**given, "user": user if user in model.ratings else None, "recent": _known(model, recent)}
    else:
        try:
            history = _known(model, [entry[:2] for entry in view.history_of(user)])
            return {**given, "user": user, "history": history if model.ratings.has_order else dict(history)}
        except UnknownIdError:
            pass
    if unknown == "error":
        raise unknown_user(user)
    return {"user": None, "history": [], **given}


def recommend(served: Served, who: Options, n: int, explain: bool, options: Options) -> list[Record]:
    """One list. `who` comes from `person`, and `options` are those of `Recommender.recommend`."""
    model = served.model
    found = model.recommend(n=n, **who, **options)
    records = _records(found, model.ratings.item_ids, served.item_titles, "score", "source")
    if explain:
        seen = options.get("seen")
        reasons = [model.explain(item=one.id, seen=seen, **who) if one.score else [] for one in found]
        for record, because in zip(records, _titled(served, reasons), strict=True):
            record["because"] = because
    return records


def rank(served: Served, who: Options, candidates: list[Any]) -> list[Record]:
    """Every candidate, best first. Those that are not available come last, and say so."""
    model, spelled = served.model, [typed(str(candidate)) for candidate in candidates]
    found, items = model.rank(candidates=spelled, **who), model.ratings.item_ids
    records = _records(found, items, served.item_titles, "score", "source")
    if gone := served.unavailable:
        for record in records:
            record["available"] = str(record["id"]) not in gone
        records.sort(key=lambda record: not record["available"])
    return records


def explain(served: Served, who: Options, item: str) -> list[Record]:
    return _titled(served, [served.model.explain(item=item, **who)])[0]


def similar_items(
    served: Served, item: str, n: int, filters: Options, named: Options | None
) -> tuple[Any, int]:
    """Matches by the model's own similarity or by `named` settings, and the least overlap that applied."""
    model, least = served.model, 1
    if named is not None:
        least = _comparison(model, "item", item, named)[1].min_overlap
        filters = {**filters, **named, "min_overlap": least}
    found = model.similar_items(item, n, **filters)
    return _records(found, model.ratings.item_ids, served.item_titles, "score", "overlap"), least


def similar_users(view: View, user: str, n: int, named: Options) -> tuple[Any, int]:
    model, data = view.served.model, view.data_for(user)
    rows, metric = _comparison(model if data is model.data else model.holding(data), "user", user, named)
    found = top_matches(rows, user, n, metric)
    return _records(found, rows.user_ids, view.served.user_titles, "score", "overlap"), metric.min_overlap


def predict(view: View, user: str, item: str) -> Record:
    data, predictor = view.data_for(user), view.served.predictor
    found = (predictor if data is view.served.model.data else predictor.with_data(data)).predict(user, item)
    ids = {
        "user": spelled_like(data.ratings.user_ids, user),
        "item": spelled_like(data.ratings.item_ids, item),
    }
    return ids | found._asdict()


def search(served: Served, text: str, of: str, n: int) -> list[Record]:
    matrix = served.model.ratings.matrix
    if of == "users":
        index, counts, titles = served.user_index, matrix.sizes, served.user_titles
    else:
        index, counts, titles = served.item_index, matrix.column_sizes, served.item_titles
    best = index.search(text, counts, n)
    return _records(zip(index.ids.at(best), counts[best].tolist(), strict=True), index.ids, titles, "ratings")


def history(view: View, user: str, n: int) -> tuple[list[Record], int]:
    """A user's newest items, or else their highest, and how many they have in all."""
    entries, ratings = view.history_of(user)[::-1], view.served.model.ratings
    if not ratings.has_order:
        entries.sort(key=lambda entry: -entry.value)
    return _records(entries[:n], ratings.item_ids, view.served.item_titles, "value", "time"), len(entries)


def item(served: Served, id: str) -> Record:
    """What the item table says of an item."""
    info, items = served.model.item_info, served.model.ratings.item_ids
    if info is not None and (at := info.ids.find(id)) >= 0:
        [cells] = info.table.slice(at, 1).to_pylist() or [{}]
        features = {
            name: cells[name] for name in cells if name not in (info.title_column, availability_column(info))
        }
    else:
        items.position(id, "item")
        features = {}
    record = {"id": spelled_like(items, id), "title": (served.item_titles or {}).get(id)}
    return record | {"available": id not in served.unavailable, "features": features}


def spelled_like(ids: Ids, id: str) -> int | str:
    """An id is a number only where all of its kind are."""
    return typed(id) if ids.are_integers else id


def _comparison(model: Recommender, by: Any, id: str, named: Options) -> Any:
    """The rows and the metric for a search, with a least overlap from the data unless one is set."""
    rows, metric = model.comparison(by, **named)
    position = rows.user_ids.position(id, by)
    if "min_overlap" not in named:
        metric = metric.limited(min_overlap=least_overlap(rows, metric, position))
    return rows, metric


def _records(
    found: Iterable[Sequence[Any]],
    ids: Ids,
    titles: Titles | None,
    first: str,
    last: str | None = None,
) -> list[Record]:
    """Rows of an id and one or two values, under those names."""
    last = last or first
    if not ids.are_integers:
        found = [(str(one[0]), *one[1:]) for one in found]
    if titles is None:
        return [{"id": one[0], first: one[1], last: one[-1]} for one in found]
    return [{"id": one[0], "title": titles.get(str(one[0])), first: one[1], last: one[-1]} for one in found]


def _titled(served: Served, reasons: list[list[Reason]]) -> list[list[Record]]:
    records = as_records(reasons)
    for record in (record for some in records for record in some):
        kind = record["kind"]
        titles = served.item_titles if kind == "item" else served.user_titles if kind == "user" else None
        if titles is not None:
            record["title"] = titles.get(str(record["id"]))
    return records


def _known(model: Recommender, pairs: list[Any]) -> list[Any]:
    """An item that the model has yet to meet says nothing about any other."""
    return [pair for pair in pairs if pair[0] in model.ratings.item_ids]
