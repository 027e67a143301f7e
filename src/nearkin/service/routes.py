"""The routes. FastAPI runs the plain functions on threads, so a slow answer holds up no other."""

import time
from asyncio import to_thread, wrap_future
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Query, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from nearkin import __version__
from nearkin.core.errors import InputError, UnknownIdError
from nearkin.service import schemas
from nearkin.service.answers import Answers
from nearkin.service.edits import Event
from nearkin.service.guard import Guard
from nearkin.service.live import Live
from nearkin.service.replies import STATUS_OF, explained, reply
from nearkin.service.shortcut import with_shortcut
from nearkin.service.view import unknown_user

_PAGE = {"/": ("index.html", "html"), "/page.js": ("page.js", "javascript"), "/page.css": ("page.css", "css")}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def app_of(live: Live, answers: Answers, token: str | None) -> ASGIApp:
    app = FastAPI(
        title="nearkin",
        version=__version__,
        docs_url=None,  # both load their code from other sites
        redoc_url=None,
        telemetry={"auto_configure": False},
        exception_handlers=dict.fromkeys([*STATUS_OF, RequestValidationError, HTTPException], explained),
    )
    described = [Depends(HTTPBearer(auto_error=False))] if token else []  # `Guard` does the checking
    for router, statuses in ((_reading(live, answers), ()), (_writing(live, answers), (503, 507))):
        app.include_router(
            router, dependencies=described, responses=_problems(401, 403, 404, 413, 422, *statuses)
        )

    @app.get("/health", response_model=schemas.Health, responses={503: {"model": schemas.Health}})
    async def health() -> Response:
        """503 until the model is compiled and warm."""
        state = {"ready": live.is_ready, "pending": live.view.n_events, "failing": live.trouble is not None}
        return reply(state, 200 if state["ready"] else 503)

    for path, (name, kind) in _PAGE.items():
        content = (files("nearkin.service") / "page" / name).read_bytes()
        app.router.add_route(path, Response(content, 200, _PAGE_HEADERS, f"text/{kind}"), ["GET"])  # type: ignore[arg-type]
    return Guard(with_shortcut(app, live, answers), token)


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": schemas.Problem} for status in statuses}


def _reading(live: Live, answers: Answers) -> APIRouter:
    router = APIRouter()

    def listed(asked: schemas.Shaping, **given: Any) -> Response:
        if asked.explain and asked.n > schemas.MOST_EXPLAINED:
            raise InputError(f"With explain, n may be at most {schemas.MOST_EXPLAINED}.")
        return reply(answers.recommend(live.view, **{**dict(asked), **given}))

    @router.get("/recommend", response_model=list[schemas.Recommendation])
    def recommend(asked: Annotated[schemas.ForUser, Query()]) -> Response:
        """Unseen items for a user."""
        return listed(asked)

    @router.post("/recommend", response_model=list[schemas.Recommendation])
    def recommend_with_filters(asked: schemas.ForAnyone) -> Response:
        """Unseen items for a history or a user. Nothing is stored, and unknown items are skipped."""
        history = dict.fromkeys(map(str, asked.history)) if isinstance(asked.history, list) else asked.history
        for item, rating in (history or {}).items():
            if rating is not None:
                answers.scale.checked(rating, f"body.history.{item}")
        return listed(asked, user=None if asked.user is None else str(asked.user), history=history)

    @router.get("/similar", response_model=list[schemas.Match])
    def similar(asked: Annotated[schemas.Alike, Query()]) -> Response:
        """The items most like an item, or the users most like a user."""
        limits = asked.model_dump(exclude={"item", "user", "n", "metric"}, exclude_none=True)
        if asked.item is not None and asked.user is None:
            return reply(answers.similar_items(live.view, asked.item, asked.n, asked.metric, **limits))
        if asked.user is not None and asked.item is None:
            return reply(answers.similar_users(live.view, asked.user, asked.n, asked.metric, **limits))
        raise InputError("Give exactly one of item and user.")

    @router.get("/explain", response_model=list[schemas.Reason])
    def explain(asked: Annotated[schemas.OfPair, Query()]) -> Response:
        """The parts of an item's score for a user, largest first."""
        return reply(answers.explain(live.view, asked.user, asked.item))

    @router.get("/predict", response_model=schemas.Prediction)
    def predict(asked: Annotated[schemas.OfPair, Query()]) -> Response:
        """The rating that a user would give an item."""
        return reply(answers.predict(live.view, asked.user, asked.item))

    @router.get("/search", response_model=list[schemas.Found])
    def search(asked: Annotated[schemas.Search, Query()]) -> Response:
        """Items whose title holds every word, whatever the case and accents."""
        return reply(answers.search(live.view, asked.q, asked.n))

    @router.get("/ratings", response_model=dict[str, float])
    def ratings(asked: Annotated[schemas.OfUser, Query()]) -> Response:
        """A user's ratings, by item."""
        return reply(live.view.ratings_of(asked.user))

    @router.get("/about", response_model=dict[str, Any])
    def about() -> Response:
        """The model, the size and kind of its data, and the names of the metrics."""
        return reply(answers.about(live.view))

    return router


def _writing(live: Live, answers: Answers) -> APIRouter:
    router = APIRouter()
    counted = dict[str, int]

    @router.post("/ratings", response_model=counted)
    async def add_ratings(
        ratings: Annotated[list[schemas.Rating], Body(max_length=schemas.MOST_RATINGS)],
    ) -> Response:
        """Add or change ratings, all or none. They are on disk before the reply."""
        now, checked = time.time(), answers.scale.checked
        events = [
            Event(str(one.user), str(one.item), checked(one.rating, f"body.{at}.rating"), now)
            for at, one in enumerate(ratings)
        ]
        await wrap_future(live.write(events))
        return reply({"accepted": len(events)})

    @router.delete("/ratings", response_model=counted)
    async def remove_rating(asked: Annotated[schemas.OfPair, Query()]) -> Response:
        """Remove one rating."""
        if asked.item not in live.view.ratings_of(asked.user):
            raise UnknownIdError(f"User {asked.user!r} has not rated {asked.item!r}.")
        await wrap_future(live.write([Event(asked.user, asked.item)]))
        return reply({"removed": 1})

    @router.delete("/users", response_model=counted)
    async def forget_user(asked: Annotated[schemas.OfUser, Query()]) -> Response:
        """Erase a user. They have left the model, the log and the snapshot before the reply."""
        view, user = live.view, asked.user
        is_known = user in view.model.ratings or user in view.pending or view.has_profile(user)
        if not is_known and not await to_thread(live.store.mentions, user):
            raise unknown_user(user)
        await wrap_future(live.write([Event(user)]))
        await wrap_future(live.settle())
        return reply({"forgotten": 1})

    return router
