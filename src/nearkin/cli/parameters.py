"""Options and arguments, declared by annotating a command's parameters:

    n: Annotated[int, Option("-n", min=1, help="How long each list is.")] = 10

The annotation's type decides how Click parses the value. Typer does the same, but importing it and its
validators takes a fifth of a short command's time.
"""

import inspect
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click


class Option:
    """An option. Its flag is the parameter's name unless `flags` spell it; `settings` are Click's."""

    def __init__(
        self, *flags: str, min: float | None = None, max: float | None = None, **settings: Any
    ) -> None:
        self.flags, self.bounds, self.settings = flags, (min, max), settings


class Argument:
    """A positional argument."""

    def __init__(self, metavar: str, help: str) -> None:
        self.metavar, self.help = metavar, help


def for_click(parameter: inspect.Parameter) -> click.Parameter:
    """Click's form of an annotated parameter."""
    kind, declared = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (one for one in get_args(kind) if one is not NoneType)
    is_list = get_origin(kind) is list
    kind = get_args(kind)[0] if is_list else kind
    settings: dict[str, Any] = {"required": parameter.default is parameter.empty, "callback": _as_annotated}
    if not settings["required"] and not is_list:
        settings["default"] = parameter.default
    if isinstance(declared, Argument):
        count = -1 if is_list else 1
        return click.Argument(
            [parameter.name], type=_type(kind), nargs=count, metavar=declared.metavar, **settings
        )
    name = parameter.name.replace("_", "-")
    flags = declared.flags or [f"--{name}/--no-{name}" if kind is bool else f"--{name}"]
    if kind is bool:
        settings["is_flag"] = True
    else:
        settings.update(type=_type(kind, *declared.bounds), multiple=is_list, show_default=True)
    return click.Option([*flags, parameter.name], **settings | declared.settings)


def _type(kind: Any, low: Any = None, high: Any = None) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if kind is Path:
        return click.Path(path_type=Path, readable=False)  # reading names the cause itself
    if low is None and high is None:
        return kind
    return click.IntRange(low, high) if kind is int else click.FloatRange(low, high)


def _as_annotated(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """Click gives a tuple where the annotation says a list or None."""
    return (list(value) or None) if isinstance(value, tuple) else value
