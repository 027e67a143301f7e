"""Settings written as text: `name` or `name:key=value,key=value`.

A value that holds commas of its own goes in parentheses: `item-knn:k=50,normalize=(log,bm25)`.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from nearkin.core.errors import InputError, did_you_mean

T = TypeVar("T")

_WORDS = {"true": True, "false": False, "none": None}


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the settings. A value is an int, a float, true, false, none or else text."""
    name, _, rest = (part.strip() for part in text.partition(":"))
    if not name or "=" in name:
        raise InputError(f"{text!r} must start with a name, as in name:key=value,key=value.")
    settings: dict[str, Any] = {}
    for setting in _split(rest) if rest else []:
        key, _, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not key.isidentifier() or not value:
            raise InputError(f"In {text!r}, the setting {setting.strip()!r} must be written key=value.")
        if key in settings:
            raise InputError(f"In {text!r}, {key} is set twice.")
        settings[key] = _value(value)
    return name, settings


def parse_specs(text: str) -> list[tuple[str, dict[str, Any]]]:
    """Several specs with commas between them, such as `log,bm25:k1=100,b=0.8`."""
    specs: list[str] = []
    for part in _split(text):
        if not part.strip():
            raise InputError(f"In {text!r}, a name is missing.")
        if specs and "=" in part.partition(":")[0]:
            specs[-1] += ("," if ":" in specs[-1] else ":") + part
        else:
            specs.append(part)
    return [parse_spec(spec) for spec in specs]


def look_up(name: str, known: Mapping[str, T], kind: str) -> T:
    """What `name` stands for, or an error that calls it a `kind`. Case, `-` and `_` do not matter."""
    for candidate, found in known.items():
        if candidate.casefold().replace("-", "_") == name.casefold().replace("-", "_"):
            return found
    hint = did_you_mean(name, known) or f" Choose from {', '.join(known)}."
    raise InputError(f"Unknown {kind} {name!r}.{hint}")


def call_with(function: Callable[..., T], settings: Mapping[str, Any], *args: Any) -> T:
    """`function(*args, **settings)`, with a clear error for a setting that is unknown or missing."""
    name = getattr(function, "__name__", "This")
    rest = list(inspect.signature(function).parameters.values())[len(args) :]
    named = {one.name: one for one in rest if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
    if all(one.kind != one.VAR_KEYWORD for one in rest):
        for key in settings:
            if key not in named:
                hint = did_you_mean(key, named) or f" It takes {', '.join(named) or 'none'}."
                raise InputError(f"{name} has no setting {key!r}.{hint}")
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in settings:
            raise InputError(f"{name} needs the setting {key}: add {key}=VALUE after a colon.")
    return function(*args, **settings)


def _split(text: str) -> list[str]:
    """Cut at the commas that are outside parentheses."""
    parts, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
        if character == "," and depth == 0:
            parts.append(text[start:at])
            start = at + 1
    if depth:
        raise InputError(f"In {text!r}, the parentheses do not pair up.")
    return [*parts, text[start:]]


def _value(text: str) -> Any:
    if text.startswith("(") and text.endswith(")"):
        return text[1:-1]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.casefold(), text)
