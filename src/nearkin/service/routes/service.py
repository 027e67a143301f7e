"""What routes share: the way to declare one, and the `Service` that each is given."""

from asyncio import wrap_future
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from nearkin.service.http.replies import Reply, json_reply
from nearkin.service.http.route import Route
from nearkin.service.live import Live
from nearkin.service.monitoring import Monitor
from nearkin.service.schemas import Query

Answer = TypeVar("Answer", bound=Callable[..., Awaitable[Any]])

_THREADS = 32


class Routes(list[Route]):
    def add(
        self, method: str, path: str, takes: Any = Query, gives: Any = Any, is_public: bool = False
    ) -> Callable[[Answer], Answer]:
        """A decorator that enters a function as a route. Its docstring is the route's description."""

        def enter(answer: Answer) -> Answer:
            self.append(Route(method, path, answer, takes, gives, is_public))
            return answer

        return enter


class Service:
    """Quick answers are made on the event loop, and all others on threads, so that they hold up none."""

    def __init__(self, live: Live) -> None:
        self.live, self.monitor = live, Monitor(live)
        self._pools = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)

    async def on_thread(self, work: Callable[[], Any], is_heavy: bool = False) -> Any:
        """Run `work` on a thread. Work that may compile or fit `is_heavy`, and has threads of its own."""
        return await wrap_future(self._pools[is_heavy].submit(work))

    async def reply(self, answer: Callable[[], Any], is_quick: bool = False, is_heavy: bool = False) -> Any:
        """The reply that `answer` gives."""
        if is_quick and self.live.is_ready:
            return answer()
        return await self.on_thread(lambda: _as_reply(answer()), is_heavy)

    def reload(self) -> dict[str, int]:
        """`Live.reload`, counted."""
        outcome = "failed"
        try:
            counts, outcome = self.live.reload(), "done"
        finally:
            self.monitor.reloads.labels(outcome).inc()
        return counts


def _as_reply(content: Any) -> Reply:
    return content if type(content) is Reply else json_reply(content)
