"""The list of commands, and how a run ends."""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

import click

from nearkin import __version__
from nearkin.cli.command import ReaderLeft, command_of
from nearkin.cli.console import reporting, say
from nearkin.cli.flags import message_of
from nearkin.core.errors import NearkinError, did_you_mean

COMMANDS = [
    "similar",
    "match",
    "recommend",
    "predict",
    "info",
    "metrics",
    "fit",
    "update",
    "evaluate",
    "tune",
    "serve",
]
"""Each is a function in the module of the same name. `--help` lists them in this order."""

_TAKE_SEVERAL = ("--liked", "--recent", "--rank", "--exclude")
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its status: 1 for bad input, 2 for bad usage."""
    if arguments is None:
        arguments = sys.argv[1:]
        # The libraries' own objects are never garbage, and walking them takes a third of a short run.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with reporting():
            status = _nearkin(_repeated(arguments) or ["--help"], prog_name="nearkin", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except click.ClickException as error:
        say(f"error: {' '.join(error.format_message().split())}")
        return error.exit_code
    except (BrokenPipeError, ReaderLeft):
        _drop_output()
        return 0
    except (NearkinError, OSError, MemoryError) as error:
        say(f"error: {'Out of memory. ' * isinstance(error, MemoryError)}{message_of(error)}")
        if isinstance(error, OSError):
            _drop_output()
        return 1
    except Exception as error:  # most often from a metric or a normalizer of the user's own
        place = traceback.extract_tb(error.__traceback__)[-1]
        say(f"error: {type(error).__name__}: {error} ({place.filename}, line {place.lineno})")
        return 1


def _repeated(arguments: Sequence[str]) -> list[str]:
    """`--liked A B` as `--liked A --liked B`: Click's options take one value each."""
    spelled: list[str] = []
    for argument in arguments:
        if spelled[-2:-1] and spelled[-2] in _TAKE_SEVERAL and not argument.startswith("-"):
            spelled.append(spelled[-2])
        spelled.append(argument)
    return spelled


class _Commands(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            raise click.UsageError(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, COMMANDS)}")
        return command_of(getattr(import_module(f"nearkin.cli.{cmd_name}"), cmd_name))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="nearkin %(version)s")
def _nearkin() -> None:
    """Find who and what is alike in rating data, and recommend from it."""


def _drop_output() -> None:
    """Python flushes standard output at exit, and would fail on it again."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
