"""All that goes to standard error: messages, warnings and progress."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearkin.cli.flags import message_of
from nearkin.core.errors import NearkinWarning
from nearkin.core.progress import listening
from nearkin.core.terminal_text import printable

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24


def say(message: str) -> None:
    """One line on standard error."""
    clear_bar()
    print(printable(message), file=sys.stderr, flush=True)


def clear_bar() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's warnings and progress for the length of the block."""
    with warnings.catch_warnings(), listening(_Progress()):
        warnings.simplefilter("default", NearkinWarning)
        warnings.showwarning = _show_warning
        try:
            yield
        finally:
            clear_bar()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message_of(message)}")


class _Progress:
    """A bar on a terminal once a task has taken a while, and one line for a task of unknown length."""

    def __init__(self) -> None:
        self.said: set[str] = set()
        self.next_drawing: dict[str, float] = {}

    def __call__(self, task: str, done: float | None) -> None:
        now = time.monotonic()
        if done is None:
            if task not in self.said:
                self.said.add(task)
                say(task)
        elif done >= 1:
            self.next_drawing.pop(task, None)
            clear_bar()
        elif sys.stderr.isatty() and now >= self.next_drawing.setdefault(task, now + _QUIET_SECONDS):
            self.next_drawing[task] = now + _REDRAW_SECONDS
            bar = ("#" * round(done * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            print(f"\r{printable(task)[:45]} [{bar}] {done:4.0%}\x1b[K", end="", file=sys.stderr, flush=True)
