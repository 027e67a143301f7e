"""The types and defaults of the arguments that the public searches share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric


class Shaped(Protocol):
    """A NumPy array, a SciPy matrix, a data frame or an Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


RowsLike = Ratings | Shaped | Mapping[Any, Any] | Iterable[Any]
"""Anything that `Ratings` takes, or a 2-D array of vectors."""

MetricLike = str | Metric | Callable[..., Any]
"""A metric's name, a `Metric`, or a function of two rows."""


class _Default(int):
    """A number that can be told, by its identity, from an equal one that the caller chose."""


DEFAULT_K: int = _Default(100)
