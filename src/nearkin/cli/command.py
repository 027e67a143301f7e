"""Groups of options, so that what many commands share is defined once.

A command's parameter whose type is a dataclass stands for all of that class's fields:

    def info(source: Source, output: Output) -> None: ...
"""

import inspect
import os
from collections.abc import Callable
from dataclasses import is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import click

from nearkin.cli.parameters import Argument, for_click
from nearkin.core.errors import InputError
from nearkin.storage.atomic import check_replaceable, is_stream

_OUTPUTS = ("output_file", "report", "to_folder")


class ReaderLeft(Exception):
    """Standard output was closed. Click would turn the `BrokenPipeError` itself into a failure."""


def command_of(command: Callable[..., None]) -> click.Command:
    """Make a Click command of a function, with an option for each field of its groups."""
    own = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(kind).parameters
        for name in own
        if is_dataclass(kind := own[name].annotation) and isinstance(kind, type)
    }

    def run(**given: Any) -> None:
        _check_paths(given)
        made = {
            name: own[name].annotation(**{key: given[key] for key in keys}) for name, keys in groups.items()
        }
        try:
            command(**{name: made[name] if name in made else given[name] for name in own})
        except BrokenPipeError as error:
            raise ReaderLeft from error

    # Arguments keep their order; the command's own options are listed before the shared ones.
    flat = [
        (name in groups, part)
        for name in own
        for part in (groups[name].values() if name in groups else [own[name]])
    ]
    flat.sort(key=lambda pair: pair[0] and pair[1].default is not inspect.Parameter.empty)
    distinct = {part.name: part for _, part in flat}  # two groups may share an option
    declared = [get_args(part.annotation)[1] for part in distinct.values()]
    arguments = [f"{one.metavar.strip('[].')}: {one.help}" for one in declared if isinstance(one, Argument)]
    text = "\n\n".join([inspect.getdoc(command) or "", *arguments])
    return click.Command(
        command.__name__, callback=run, params=list(map(for_click, distinct.values())), help=text
    )


def _check_paths(given: dict[str, Any]) -> None:
    """Refuse bad paths before any work. Every `Path` but the outputs is an input."""
    values = [value for name, value in given.items() if name not in _OUTPUTS]
    listed = chain.from_iterable(value if isinstance(value, list | tuple) else [value] for value in values)
    inputs = [path for path in listed if isinstance(path, Path)]
    if sum(str(path) == "-" for path in inputs) > 1:
        raise InputError("Only one file can come from standard input.")
    for name in _OUTPUTS:
        if (output := given.get(name)) is not None and str(output) != "-":
            _protect(inputs, output)
            if name != "to_folder" and not is_stream(output):
                check_replaceable(output)


def _protect(inputs: list[Path], output: Path) -> None:
    target = Path(os.path.realpath(output))
    for path in inputs:
        read = Path("/dev/stdin") if str(path) == "-" else path.expanduser()
        if read.exists() and any(
            place.exists() and place.samefile(read) for place in (target, *target.parents)
        ):
            raise InputError(
                f"Will not write {str(output)!r} over the input {str(path)!r}. Choose another name."
            )
