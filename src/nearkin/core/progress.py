"""How long work reports on itself. The library prints nothing unless the caller asks for progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from nearkin.core.terminal_text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

Listener = Callable[[str, float | None], None]
"""Called with what is going on and the share done: 0 to 1, or None where that is unknown."""

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a bar for long work that is done inside a `with` block, in a terminal or a notebook.

    Examples
    --------
    >>> with nk.show_progress():
    ...     model = nk.ItemKNN().fit(nk.datasets.critics())
    """
    bar = Bar()
    try:
        with listening(bar):
            yield
    finally:
        bar.clear()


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


def clear_bar() -> None:
    """Take the bar off the screen, if there is one, so that other text can be written."""
    if isinstance(listener := _listener.get(), Bar):
        listener.clear()


class Bar:
    """Draws the outermost task on standard error once it has taken a while.

    A task of unknown length is said once, on a line of its own.
    """

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._next_drawing: dict[str, float] = {}
        self._shown: Progress | None = None

    def __call__(self, task: str, done: float | None) -> None:
        if done is None:
            if task not in self._said:
                self._said.add(task)
                self.clear()
                print(printable(task), file=sys.stderr, flush=True)
            return
        now = time.monotonic()
        is_due = now >= self._next_drawing.setdefault(task, now + _QUIET_SECONDS)
        is_outermost = task == next(iter(self._next_drawing))
        if done >= 1:
            del self._next_drawing[task]
            if is_outermost:
                self.clear()
        elif is_due and is_outermost and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            self._next_drawing[task] = now + _REDRAW_SECONDS
            self._draw(task, done)

    def clear(self) -> None:
        """Take the bar away. The next report draws it again."""
        if self._shown is not None:
            self._shown.stop()
            self._shown = None

    def _draw(self, task: str, done: float) -> None:
        if self._shown is None:
            self._shown = _started(task)
        self._shown.update(self._shown.task_ids[0], completed=done, refresh=True)


def _started(task: str) -> "Progress":
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # As a terminal, a notebook redraws one line without ipywidgets. With no thread, a fork stays safe.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    progress = Progress(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    progress.add_task(escape(printable(task)), total=1)
    progress.start()
    return progress
