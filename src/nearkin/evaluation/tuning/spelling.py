"""Writing a recommender as the text that `--model` takes."""

import inspect
from typing import Any

from nearkin.recommenders import Hybrid, Recommender


def rounded(value: Any) -> Any:
    """A float cut to three digits, which is as many as a search can tell apart. Anything else stays."""
    return float(f"{value:.3g}") if isinstance(value, float) else value


def spec(name: str, **settings: Any) -> str:
    """`name:key=value,key=value`, with rounded numbers."""
    return _spec(name, {key: rounded(value) for key, value in settings.items()})


def changed_settings(model: Recommender) -> dict[str, Any]:
    """The settings that differ from the defaults."""
    defaults = inspect.signature(type(model)).parameters
    return {
        name: value
        for name, value in model.settings.items()
        if not (isinstance(value, str | int | float | None) and value == defaults[name].default)
    }


def text_of(model: Recommender) -> str:
    """The model as text. That gives the same model again, unless it holds the caller's own code."""
    if not isinstance(model, Hybrid):
        return _spec(model.name, changed_settings(model))
    if model.mode == "chain":
        return "/".join(map(text_of, model.models))
    settings = [changed_settings(part) for part in model.models]
    if isinstance(model.weights, str):  # "learned" is said once, for all the parts
        settings[-1]["weight"] = model.weights
    else:
        settings = [
            {**own, "weight": weight} for own, weight in zip(settings, model.weights or (), strict=True)
        ]
    return "+".join(_spec(part.name, own) for part, own in zip(model.models, settings, strict=True))


def _spec(name: str, settings: dict[str, Any]) -> str:
    pairs = ",".join(f"{key}={_value(value)}" for key, value in settings.items())
    return f"{name}:{pairs}" if pairs else name


def _value(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return f"({text})" if set(text) & set(":,/+") else text
