"""The routes that change nothing."""

from typing import Any

from nearkin.core.errors import InputError
from nearkin.ranking.filtering.item_columns import where_from
from nearkin.service import answers, schemas
from nearkin.service.answers import OWN_METRIC, Options
from nearkin.service.http.replies import Reply, json_reply
from nearkin.service.routes import shapes
from nearkin.service.routes.service import Routes, Service
from nearkin.service.view import View

routes = Routes()

_PERSON = {"history", "recent", "profile"}
_FILTERS = {"exclude", "only", "where"}
_SHAPING = _FILTERS | {"seen", "cap", "diversity", "fill"}
_COMPARING = {"metric", "min_overlap", "shrink", "min_score"}
_NEVER_QUICK = {"where", "only", "cap", "diversity", "seen", "profile"}
_LONGEST_QUICK_LIST = 100
_MOST_IN_BATCH = 100_000


@routes.add("GET", "/recommend", schemas.ListQuery, list[shapes.Recommendation])
@routes.add("POST", "/recommend", schemas.ListBody, list[shapes.Recommendation] | list[shapes.UsersList])
async def recommend(service: Service, asked: schemas.ListBody) -> Any:
    """The best items for a user, a history or each of some users. Nothing is stored."""
    view, options = service.live.view, _given(asked, _SHAPING)
    given, user = _person(view, asked), None if asked.user is None else str(asked.user)
    users = asked.users if "users" in asked.model_fields_set else None

    def list_for(user: str | None) -> list[answers.Record]:
        who = answers.person(view, user, given, asked.unknown)
        return answers.recommend(view.served, who, asked.n, asked.explain, options)

    if asked.explain and asked.n * len(users or [user]) > schemas.MOST_EXPLAINED:
        raise InputError(f"With explain, the lists may hold at most {schemas.MOST_EXPLAINED} items.")
    if users is not None:
        if user is not None or given:
            raise InputError("With users, leave out user, history, recent and profile.")
        if asked.n * len(users) > _MOST_IN_BATCH:
            raise InputError(f"The lists of a batch may hold at most {_MOST_IN_BATCH:,} items.")
        ids = view.served.model.ratings.user_ids
        each = ({"user": answers.spelled_like(ids, id), "items": list_for(id)} for id in map(str, users))
        return await service.reply(lambda: list(each), is_heavy=True)
    n_given = len(given.get("history", ())) + len(given.get("recent", ()))
    is_quick = not asked.explain and _is_plain(asked, options | given) and view.is_quick_list(user, n_given)
    return await service.reply(lambda: list_for(user), is_quick)


@routes.add("POST", "/rank", schemas.RankBody, list[shapes.Recommendation])
async def rank(service: Service, asked: schemas.RankBody) -> Any:
    """Every candidate, best first. Those that are not available come last."""
    view = service.live.view
    given, user = _person(view, asked), None if asked.user is None else str(asked.user)
    return await service.reply(
        lambda: answers.rank(view.served, answers.person(view, user, given, asked.unknown), asked.candidates)
    )


@routes.add("GET", "/similar", schemas.SimilarQuery, list[shapes.Match])
@routes.add("POST", "/similar", schemas.SimilarBody, list[shapes.Match])
async def similar(service: Service, asked: schemas.SimilarBody) -> Any:
    """The items most like an item, or the users most like a user."""
    view, filters, named = service.live.view, _given(asked, _FILTERS), _given(asked, _COMPARING)
    if (asked.item is None) == (asked.user is None):
        raise InputError("Give exactly one of item and user.")
    if asked.user is not None:
        if filters or asked.by == "basket" or asked.metric == OWN_METRIC:
            raise InputError(f"Filters, by and metric={OWN_METRIC} are for similar items.")
        return await service.reply(
            lambda: _with_overlap(*answers.similar_users(view, str(asked.user), asked.n, named)),
            is_heavy=True,
        )
    if asked.metric == OWN_METRIC and len(named) > 1:
        raise InputError(f"metric={OWN_METRIC} takes no {' or '.join(sorted(named.keys() - {'metric'}))}.")
    item, by_basket = str(asked.item), asked.by == "basket"
    is_own = asked.metric == OWN_METRIC or not (named or (view.source.loader.names_metric and not by_basket))

    def matches() -> Reply:
        served = view.served.by_basket if by_basket else view.served
        return _with_overlap(
            *answers.similar_items(served, item, asked.n, filters, None if is_own else named)
        )

    is_heavy = by_basket or not is_own
    is_quick = not is_heavy and _is_plain(asked, filters) and view.served.is_quick_match(item)
    return await service.reply(matches, is_quick, is_heavy)


@routes.add("GET", "/next", schemas.NextQuery, list[shapes.Recommendation])
async def next_items(service: Service, asked: schemas.NextQuery) -> Any:
    """What people turn to after some items, whatever the served model."""
    served, who, filters = service.live.view.served, {"history": asked.item}, _given(asked, _FILTERS)
    options = {"fill": False, "seen": "exclude", **filters}
    return await service.reply(
        lambda: answers.recommend(served.by_order, who, asked.n, False, options), is_heavy=True
    )


@routes.add("GET", "/explain", schemas.OfPair, list[shapes.Reason])
async def explain(service: Service, asked: schemas.OfPair) -> Any:
    """The parts of an item's score for a user, largest first."""
    view = service.live.view
    return await service.reply(
        lambda: answers.explain(view.served, answers.person(view, asked.user, {}), asked.item)
    )


@routes.add("GET", "/predict", schemas.OfPair, shapes.Prediction)
async def predict(service: Service, asked: schemas.OfPair) -> Any:
    """The rating that a user would give an item."""
    view = service.live.view
    return await service.reply(lambda: answers.predict(view, asked.user, asked.item), is_heavy=True)


@routes.add("GET", "/search", schemas.Search, list[shapes.Found])
async def search(service: Service, asked: schemas.Search) -> Any:
    """The items, or users, that some text most likely means."""
    served = service.live.view.served
    return await service.reply(lambda: answers.search(served, asked.q, asked.of, asked.n))


@routes.add("GET", "/ratings", schemas.OfUser, dict[str, float])
async def ratings(service: Service, asked: schemas.OfUser) -> Any:
    """A user's ratings or totals, by item."""
    view = service.live.view
    return await service.reply(lambda: {str(item): value for item, value, _ in view.history_of(asked.user)})


@routes.add("GET", "/history", schemas.HistoryQuery, list[shapes.Entry])
async def history(service: Service, asked: schemas.HistoryQuery) -> Any:
    """A user's newest items, with titles. The header Nearkin-Total counts all of them."""
    view = service.live.view
    records, total = await service.on_thread(lambda: answers.history(view, asked.user, asked.n))
    return json_reply(records, 200, ((b"nearkin-total", b"%d" % total),))


@routes.add("GET", "/items", schemas.OfItems, list[shapes.Item])
async def items(service: Service, asked: schemas.OfItems) -> Any:
    """The titles, features and availability of some items."""
    served = service.live.view.served
    return await service.reply(lambda: [answers.item(served, id) for id in asked.item])


def _given(asked: schemas.Query, names: set[str]) -> Options:
    """Those of some options that a request has, as the library takes them."""
    values = vars(asked)
    given = {name: values[name] for name in names & asked.model_fields_set if values[name] is not None}
    if isinstance(given.get("where"), list):
        given["where"] = where_from(given["where"])
    return given


def _person(view: View, asked: schemas.Query) -> Options:
    """The request's history, recent events and profile, with values that fit the source's scale."""
    given = _given(asked, _PERSON)
    for name in ("history", "recent"):
        if isinstance(events := given.get(name), dict):
            for item, value in events.items():
                if value is not None:
                    view.source.intake.checked(value, f"body.{name}.{item}")
    return given


def _is_plain(asked: schemas.FilterBody, options: Options) -> bool:
    is_short = max(asked.n, len(options.get("exclude", ()))) <= _LONGEST_QUICK_LIST
    return is_short and _NEVER_QUICK.isdisjoint(options)


def _with_overlap(records: list[answers.Record], least: int) -> Reply:
    return json_reply(records, 200, ((b"nearkin-min-overlap", b"%d" % least),))
