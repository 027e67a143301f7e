"""The routes for those who run the server, and the files of the page."""

from importlib.resources import files
from typing import Any

from nearkin.service import monitoring, schemas
from nearkin.service.about import about
from nearkin.service.http.openapi import description_of
from nearkin.service.http.replies import Reply, headers_for, json_reply
from nearkin.service.http.route import Route
from nearkin.service.routes import shapes
from nearkin.service.routes.service import Routes, Service

routes = Routes()

_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


@routes.add("GET", "/health", schemas.Ignored, shapes.Health, is_public=True)
async def health(service: Service, _: schemas.Query) -> Reply:
    """503 until the model is warm. `pending` counts the changes that it has yet to learn."""
    live = service.live
    state = {"ready": live.is_ready, "pending": live.view.n_changes, "failing": live.trouble is not None}
    return json_reply(state, 200 if state["ready"] else 503)


@routes.add("GET", "/about", gives=dict[str, Any])
async def describe(service: Service, _: schemas.Query) -> Any:
    """Which model this is and when it was fitted, the size and kind of its data, and the metrics."""
    view = service.live.view
    return await service.reply(lambda: about(view))


@routes.add("GET", "/metrics", gives="text/plain")
async def metrics(service: Service, _: schemas.Query) -> Reply:
    """Counts and durations, in Prometheus' format."""
    return Reply(await service.on_thread(service.monitor.text), 200, headers_for(monitoring.MEDIA_TYPE))


@routes.add("POST", "/reload", schemas.Body, dict[str, int])
async def reload(service: Service, _: schemas.Body) -> Any:
    """Read the source again. Of the logged events, it `held` some already, and the rest were `applied`."""
    return await service.reply(service.reload, is_heavy=True)


def file_routes(described: tuple[Route, ...]) -> list[Route]:
    """The routes of the page's files, and that of the description of some other routes."""

    async def openapi(service: Service, _: schemas.Query) -> Any:
        return await service.reply(lambda: description_of(described))

    page = (_file_route(one.name, one.read_bytes()) for one in (files("nearkin.service") / "page").iterdir())
    return [Route("GET", "/openapi.json", openapi, schemas.Ignored, Any, True), *filter(None, page)]


def _file_route(name: str, content: bytes) -> Route | None:
    if (media_type := _MEDIA_TYPES.get(name.rpartition(".")[2])) is None:
        return None
    more = {"content-security-policy": _PAGE_POLICY, "cache-control": "no-cache"}
    reply = Reply(content, 200, headers_for(f"{media_type}; charset=utf-8", more))

    async def answer(*_: object) -> Reply:
        return reply

    return Route("GET", f"/{name.removesuffix('index.html')}", answer, schemas.Ignored, media_type, True)
