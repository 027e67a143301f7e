"""A digest of a function and of all that it refers to: helpers, globals, closures and their contents.

Compiled code and prepared rows are kept under this digest, so an edited metric never meets old results.
Comments, docstrings, line numbers and file names do not enter it.
"""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from nearkin.core.compiling.marks import Constant, Intrinsic, is_linked

_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"numpy", "scipy", "numba"}
_THIS_PROCESS = os.urandom(16).hex()


def is_library(module_name: str | None) -> bool:
    """Whether a module belongs to Python, NumPy, SciPy or Numba, whose functions go by their names."""
    return (module_name or "").partition(".")[0] in _LIBRARIES


def is_ours(value: Any) -> bool:
    """Whether nearkin defines this function or class."""
    return str(getattr(value, "__module__", "")).startswith("nearkin.")


def is_fixed(function: Any) -> bool:
    """Whether it is our own function and wraps none of a user's, so that it cannot change in a process."""
    return isinstance(function, FunctionType) and is_ours(function) and function.__closure__ is None


def python_function(value: Any) -> FunctionType | None:
    """The Python function behind a plain or `njit` function, unless it is a library's."""
    function = getattr(value, "py_func", value) if callable(value) else None
    return function if isinstance(function, FunctionType) and not is_library(function.__module__) else None


def names_in(code: CodeType) -> list[str]:
    """Every global and attribute name that the code, or a function inside it, uses."""
    inner = (name for one in code.co_consts if isinstance(one, CodeType) for name in names_in(one))
    return list(dict.fromkeys([*code.co_names, *inner]))


def fingerprint(value: Any) -> str:
    """The digest of a value, such as a function, as it is now."""
    return _fingerprint_of_fixed(value) if is_fixed(value) else digest(value, {})


@cache
def _fingerprint_of_fixed(function: FunctionType) -> str:
    return digest(function, {})


def digest(value: Any, constants: Mapping[str, Any]) -> str:
    """The digest of a value with these constants filled in. It stops at calls of linked functions."""
    walk = _Walk(constants)
    traits = walk.function(value) if is_linked(value) else walk.traits(value, [])
    return hashlib.blake2b("\0".join(traits).encode(errors="backslashreplace"), digest_size=16).hexdigest()


@cache
def module_digest(name: str) -> str:
    """The digest of a module's code, without importing it."""
    spec: Any = find_spec(name)
    return digest(spec.loader.get_code(name), {})


class _Walk:
    """Spells out values as text. Whatever may hold itself is spelled out only once."""

    def __init__(self, constants: Mapping[str, Any]) -> None:
        self.constants = constants
        self.seen: dict[Any, tuple[int, Any]] = {}  # holds each value, so that its id is not reused

    def traits(self, value: Any, names: list[str]) -> Iterator[str]:
        """`names` are those that the function at hand uses, and so may be attributes of a module."""
        if isinstance(value, int | float | complex | str | bytes | slice | np.generic | None):
            yield repr(value)
        elif isinstance(value, tuple):
            yield f"{getattr(value, '_fields', '')}{len(value)}"
            for member in value:
                yield from self.traits(member, names)
        elif isinstance(value, CodeType):
            yield from self.code(value, value.co_consts)
        elif isinstance(value, Constant):
            yield from self.traits(self.constants.get(value.name), names)
        elif isinstance(value, Intrinsic):
            yield value.definition.__name__ + module_digest(value.definition.__module__)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield f"{value.dtype}{value.shape}{hashlib.blake2b(value.tobytes()).hexdigest()}"
        elif (key := (id(value), *(names if isinstance(value, ModuleType) else ()))) in self.seen:
            yield f"again {self.seen[key][0]}"
        else:
            self.seen[key] = len(self.seen), value
            yield from self.compound(value, names)

    def compound(self, value: Any, names: list[str]) -> Iterator[str]:
        if function := python_function(value):
            if is_linked(function):
                yield f"{function.__module__}.{function.__name__}{function.__annotations__['return']}"
            else:
                yield from self.function(function)
        elif isinstance(value, ModuleType):
            yield value.__name__
            if not is_library(value.__name__):
                yield from self.traits(tuple(vars(value).get(name) for name in names), names)
        elif isinstance(value, MethodType):
            yield from self.traits((value.__func__, value.__self__), names)
        elif isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
            yield from self.traits((value.__name__, value.__self__), names)
        elif isinstance(value, type):
            yield f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
            if not (is_library(value.__module__) or is_ours(value)):
                used = [*names, "__call__"]
                yield from self.traits(tuple(getattr(value, name, None) for name in used), names)
        elif type(value) in (set, frozenset):  # the order of a set differs between processes
            yield from sorted(digest(member, self.constants) for member in value)
        elif isinstance(value, np.ufunc) or (
            hasattr(value, "__qualname__") and is_library(getattr(value, "__module__", None))
        ):
            yield f"{getattr(value, '__module__', '')}.{value.__name__}"
        else:
            yield from self.contents(value, names)

    def contents(self, value: Any, names: list[str]) -> Iterator[str]:
        """A dict, list or other object is what pickling would take from it."""
        try:
            parts = [tuple(part) if isinstance(part, Iterator) else part for part in value.__reduce_ex__(4)]
        except Exception:  # nothing can be seen inside, so nothing that another process stored may match
            yield f"{_THIS_PROCESS}{id(value)}"
        else:
            yield from self.traits(tuple(parts), names)

    def function(self, function: FunctionType) -> Iterator[str]:
        code, names = function.__code__, names_in(function.__code__)
        has_docstring = function.__doc__ is not None and code.co_consts[:1] == (function.__doc__,)
        yield from self.code(code, code.co_consts[has_docstring:])
        used = [function.__defaults__, function.__kwdefaults__, *map(function.__globals__.get, names)]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                used.append(cell.cell_contents)
        yield from self.traits(tuple(used), names)

    def code(self, code: CodeType, literals: tuple[Any, ...]) -> Iterator[str]:
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        yield repr((code.co_code, code.co_exceptiontable, code.co_names, parameters, code.co_freevars))
        yield from self.traits(literals, [])
