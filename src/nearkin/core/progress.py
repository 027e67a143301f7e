"""How long work reports on itself. The library never prints; the command line listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
"""Called with what is going on and the share done: 0 to 1, or None where that is unknown."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener` for the length of the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: float | None = None) -> None:
    """Tell the listener, if there is one. A task ends with `done` at 1."""
    if (listener := _listener.get()) is not None:
        listener(task, done)
