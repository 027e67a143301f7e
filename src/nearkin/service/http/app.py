"""The ASGI application, which takes every request the same way: guard, parse, answer, count.

It uses no web framework, since one's routing and dependency solving cost more than making a list does.
"""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Iterable
from time import perf_counter
from typing import Any

from nearkin.service.http.guard import check_bearer, check_site
from nearkin.service.http.replies import RefusedError, Reply, json_reply, reply_to
from nearkin.service.http.route import Route

MOST_BODY_BYTES = 4 * 2**20
_MOST_QUICK_BYTES = 2**14

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Observer = Callable[[Route | None, int, float], None]
"""Is told each request's route, status and duration."""


class App:
    """Answers by `routes`, each of which is given `service`."""

    def __init__(self, routes: Iterable[Route], service: Any, token: str | None, observe: Observer) -> None:
        self._routes = {(route.method, route.path): route for route in routes}
        self._routes |= {("HEAD", path): one for (verb, path), one in self._routes.items() if verb == "GET"}
        self._service, self._token, self._observe = service, token and token.encode(), observe

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        started, route = perf_counter(), self._routes.get((scope["method"], scope["path"]))
        try:
            body, status, headers = await self._reply(route, scope, receive)
        except Exception as error:
            body, status, headers = reply_to(error)
        headers += ((b"content-length", b"%d" % len(body)),)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
        self._observe(route, status, perf_counter() - started)

    async def _reply(self, route: Route | None, scope: Message, receive: Receive) -> Reply:
        headers = dict(scope["headers"])
        check_site(headers, scope["path"], bool(self._token))
        if self._token and not (route and route.is_public):
            check_bearer(headers, self._token)
        if route is None:
            allowed = ", ".join(method for method, path in self._routes if path == scope["path"])
            if allowed:
                raise RefusedError(405, f"This path takes {allowed}.", {"allow": allowed})
            raise RefusedError(404, "There is no such path. /openapi.json lists them.")
        body = await _body(receive, int(headers.get(b"content-length", 0))) if route.method == "POST" else b""
        request = scope["query_string"], body, headers.get(b"content-type", b"")
        is_small = len(body) <= _MOST_QUICK_BYTES
        asked = route.parsed(*request) if is_small else await to_thread(route.parsed, *request)
        answer = await route.answer(self._service, asked)
        return answer if type(answer) is Reply else json_reply(answer)


async def _body(receive: Receive, promised_bytes: int) -> bytes:
    parts, size = [], 0
    while max(size, promised_bytes) <= MOST_BODY_BYTES:
        if (message := await receive())["type"] != "http.request":
            raise RefusedError(408, "The body did not arrive.")
        parts.append(message["body"])
        size += len(parts[-1])
        if not message["more_body"] and size <= MOST_BODY_BYTES:
            return b"".join(parts)
    raise RefusedError(413, f"The body may have at most {MOST_BODY_BYTES:,} bytes.")
