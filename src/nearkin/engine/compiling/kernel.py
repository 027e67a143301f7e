"""`kernel`: a Python function that runs as machine code."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from nearkin.core.matrix import Matrix
from nearkin.engine.compiling.compiler import call
from nearkin.engine.parts import sparse_of

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` run compiled, without the GIL."""

    @wraps(function)
    def compiled(*arguments: Any) -> Any:
        return call(function, *(sparse_of(one) if isinstance(one, Matrix) else one for one in arguments))

    return compiled  # type: ignore[return-value]
