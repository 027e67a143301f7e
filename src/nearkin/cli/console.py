"""All that goes to standard error: messages, warnings and progress."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from nearkin.cli.flags import message_of
from nearkin.core.errors import NearkinWarning
from nearkin.core.progress import clear_bar, show_progress
from nearkin.core.terminal_text import printable


def say(message: str) -> None:
    """Write one line on standard error."""
    clear_bar()
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's warnings and progress for the length of the block."""
    with warnings.catch_warnings(), show_progress():
        warnings.simplefilter("default", NearkinWarning)
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {message_of(message)}")
