"""The errors and the warning that nearkin raises, and the checks of plain arguments."""

import difflib
import importlib
import numbers
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import FrameType, ModuleType
from typing import NamedTuple


class Option(NamedTuple):
    """An argument that a message suggests, so that each interface can spell it in its own way.

    `Option("sheet")` is `sheet=` in Python and `--sheet` on the command line. `Option("wide", True)`
    is `wide=True` and `--wide`.
    """

    name: str
    value: object = ...

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is ... else f"{self.name}={self.value!r}"


class _Message(Exception):
    """An exception whose arguments are the parts of one message: text, and the `Option`s that it suggests."""

    @property
    def options(self) -> tuple[Option, ...]:
        """The arguments that the message suggests."""
        return tuple(part for part in self.args if isinstance(part, Option))

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.spelled(str)


class NearkinError(_Message):
    """The base of every error that nearkin raises on purpose.

    Its arguments are joined into the message, as in `InputError("Choose with ", Option("sheet"), ".")`.
    To add a place and keep the options, raise `InputError(f"{path}: ", *error.args)`.
    """


class InputError(NearkinError, ValueError):
    """Data or a setting that cannot be used. The message names the cause and the place."""


class NoRoomError(InputError):
    """Work that would not fit in memory, refused before it starts."""


class UnknownIdError(NearkinError, KeyError):
    """A user or item that the data does not hold."""


class MissingExtraError(NearkinError, ImportError):
    """A feature whose optional dependencies are not installed."""


class NearkinWarning(_Message, UserWarning):
    """Something was skipped, merged or is slow, and the work went on."""


def warn(*message: str | Option) -> None:
    """Issue a `NearkinWarning` that points at the caller's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "nearkin":
        frame, level = frame.f_back, level + 1
    warnings.warn(NearkinWarning(*message), stacklevel=level)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known words nearest to `word`, or "" if none is near."""
    spelled = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word.casefold(), spelled, n=3, cutoff=0.7)
    return f" Did you mean {' or '.join(repr(spelled[name]) for name in near)}?" if near else ""


def check_count(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > sys.maxsize:
        raise InputError(f"{name} must be at most {sys.maxsize}.")
    return int(value)


def check_number(
    name: str, value: object, low: float = -sys.float_info.max, high: float = sys.float_info.max
) -> float:
    """`value` as a float, if it lies from `low` to `high`. By default any finite number will do."""
    with suppress(OverflowError):
        if isinstance(value, numbers.Real) and not isinstance(value, bool) and low <= float(value) <= high:
            return float(value)
    limits = [
        f"{word} {limit:g}" for word, limit in (("at least", low), ("at most", high)) if abs(limit) < 1e300
    ]
    wanted = f"a number of {' and '.join(limits)}" if limits else "a finite number"
    raise InputError(f"{name} must be {wanted}, not {value!r:.60}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which comes with the '{extra}' extra: "
            f"run pip install '.[{extra}]' in a clone of nearkin."
        ) from error
