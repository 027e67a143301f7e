"""The named metrics: how one is declared, found by name and described."""

import copyreg
import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec

from nearkin.core.errors import InputError, did_you_mean
from nearkin.core.specs import call_with, parse_spec
from nearkin.metrics.metric import Finish, Metric, State, Step

P = ParamSpec("P")
ZERO_TO_ONE = (0.0, 1.0)
MINUS_ONE_TO_ONE = (-1.0, 1.0)
LIMITS = {"min_overlap": 1, "shrink": 0.0, "min_score": -math.inf}

CATALOGUE: dict[str, Callable[..., Metric]] = {}
"""Each name's maker. Its docstring gives the formula, then what the metric suits."""


def family(make: Callable[P, Metric]) -> Callable[P, Metric]:
    """Enter a function that makes a metric from its parameters."""
    signature = inspect.signature(make)

    @functools.wraps(make)
    def named(*args: P.args, **kwargs: P.kwargs) -> Metric:
        metric = make(*args, **kwargs)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        settings = ",".join(f"{key}={float(value)!r}" for key, value in bound.arguments.items())
        metric = replace(metric, name=f"{make.__name__}:{settings}".rstrip(":"))
        object.__setattr__(metric, "__doc__", make.__doc__)
        return metric

    CATALOGUE[make.__name__] = named
    return named


def fixed(name: str, doc: str | None, metric: Metric) -> Metric:
    """Enter a metric that has no parameters."""

    def make() -> Metric:
        return metric

    make.__name__, make.__doc__ = name, doc
    entered = family(make)()
    CATALOGUE[name] = functools.wraps(make)(lambda: entered)
    return entered


def finishing(
    start: State, step: Step, reads: tuple[str, ...] = (), **options: Any
) -> Callable[[Finish], Metric]:
    """Enter the symmetric metric that the decorated `finish` completes, under that function's name."""
    return lambda finish: fixed(
        finish.__name__, finish.__doc__, Metric(start, step, finish, symmetric=True, reads=reads, **options)
    )


def get(
    metric: Any, min_overlap: int | None = None, shrink: float | None = None, min_score: float | None = None
) -> Metric:
    """The `Metric` for a name such as "minkowski:p=3,shrink=10", a `Metric`, or a function of two rows."""
    if isinstance(metric, str):
        found = _by_name(metric)
    elif isinstance(metric, Metric):
        found = metric
    elif callable(metric):
        found = metric() if metric in CATALOGUE.values() else Metric.from_rows(metric)
    else:
        raise InputError(f"A metric is a name, a Metric or a function of two rows, not {metric!r}.")
    return found.limited(min_overlap, shrink, min_score)


def spec_of(metric: Metric) -> str | None:
    """The text from which `get` makes this very metric, or None for a user's own."""
    if metric.name is None:
        return None
    limits = [
        f"{key}={getattr(metric, key)!r}" for key, unset in LIMITS.items() if getattr(metric, key) != unset
    ]
    spec = metric.name + ("," if ":" in metric.name else ":") * bool(limits) + ",".join(limits)
    return spec if _by_name(spec) == metric else None


def _pickled(metric: Metric) -> Any:
    """How to pickle a metric. A named one goes by name, since it hides its `finish` in their module."""
    return (get, (spec,)) if (spec := spec_of(metric)) else metric.__reduce_ex__(4)


copyreg.pickle(Metric, _pickled)


@functools.lru_cache(maxsize=256)
def _by_name(spec: str) -> Metric:
    name, settings = parse_spec(spec)
    name = name.lower().replace("-", "_")
    if name not in CATALOGUE:
        raise InputError(
            f"Unknown metric {name!r}.{did_you_mean(name, CATALOGUE) or ' See: nearkin metrics'}"
        )
    limits = {key: settings.pop(key) for key in LIMITS if key in settings}
    return call_with(CATALOGUE[name], settings).limited(**limits)
