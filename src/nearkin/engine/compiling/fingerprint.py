"""What a function's result depends on, and a digest of all that.

Numba freezes the globals and helpers of a function when it compiles it, and its cache notices no
change in them. Kernels are stored under this digest instead, so an edited metric never runs old code.
"""

import hashlib
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"numpy", "scipy", "numba"}
_THIS_PROCESS = uuid.uuid4().hex


def is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("nearkin.")


def is_fixed(function: Any) -> bool:
    """Whether it is our own code, and wraps none of a user's."""
    return isinstance(function, FunctionType) and is_ours(function) and function.__closure__ is None


def python_function(value: Any) -> FunctionType | None:
    """The Python source behind a plain or `njit` function, unless Numba has its own version of it."""
    function = getattr(value, "py_func", value) if callable(value) else None
    return function if isinstance(function, FunctionType) and not is_library(function.__module__) else None


def names_in(code: CodeType) -> list[str]:
    """Every global and attribute name that the code, or a function inside it, uses."""
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in names_in(constant)
    )
    return list(dict.fromkeys([*code.co_names, *inner]))


def fingerprint(value: Any) -> str:
    return _fingerprint_of_ours(value) if is_fixed(value) else _digest(value)


def _digest(value: Any) -> str:
    return hashlib.blake2b(
        "\0".join(_traits(value, [], set())).encode(errors="replace"), digest_size=12
    ).hexdigest()


_fingerprint_of_ours = cache(_digest)


def _traits(value: Any, names: list[str], seen: set[Any]) -> Iterator[str]:
    """`names` are those that the function at hand uses, and so may be attributes of a module."""
    if function := python_function(value):
        yield function.__qualname__
        if function not in seen:
            seen.add(function)
            yield from _function_traits(function, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not is_library(value.__name__) and (value, *names) not in seen:
            seen.add((value, *names))
            yield from _traits(tuple(vars(value).get(name) for name in names), names, seen)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names, value.co_varnames, value.co_argcount, value.co_freevars))
        yield from _traits(value.co_consts, names, seen)
    elif isinstance(value, tuple):
        yield f"{getattr(value, '_fields', '')}{len(value)}"
        for member in value:
            yield from _traits(member, names, seen)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}{hashlib.blake2b(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | slice | np.generic | None):
        yield repr(value)
    elif isinstance(value, np.ufunc) or (
        hasattr(value, "__qualname__") and (is_library(getattr(value, "__module__", None)) or is_ours(value))
    ):
        yield f"{getattr(value, '__module__', '')}.{value.__name__}"
    else:
        yield f"{_THIS_PROCESS}{id(value)}"  # we cannot see inside it, so no stored kernel may match


def _function_traits(function: FunctionType, seen: set[Any]) -> Iterator[str]:
    names = names_in(function.__code__)
    used = [function.__code__, function.__defaults__, *(function.__globals__.get(name) for name in names)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            used.append(cell.cell_contents)
    yield from _traits(tuple(used), names, seen)
