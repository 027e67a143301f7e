"""The types and defaults of the arguments that the public searches share."""

from collections.abc import Callable
from typing import Any

from nearkin.metrics.metric import Metric

MetricLike = str | Metric | Callable[..., Any]
"""A metric's name, a `Metric`, or a function of two rows."""


class _Default(int):
    """A number that can be told, by its identity, from an equal one that the caller chose."""


DEFAULT_K: int = _Default(100)
