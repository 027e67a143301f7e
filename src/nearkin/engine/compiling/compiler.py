"""Turning plain Python functions into cached kernels.

A kernel is written as an ordinary function that calls other ordinary functions. `call` compiles a
copy of all of them, with the blanks of `engine.fold` filled in, once for each metric and each set
of argument types. Each such variant has a cache file of its own, so processes that start together
cannot mix their entries up.
"""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from nearkin.core.progress import report
from nearkin.engine.compiling.fingerprint import fingerprint, is_library, is_ours, names_in, python_function
from nearkin.engine.fold import Fold

F = TypeVar("F", bound=Callable[..., Any])

_kernels: dict[Any, Any] = {}
_compiling = threading.RLock()


class CannotCompileError(Exception):
    """Numba refused a user's function. The message is the gist of its reason."""


def out_of_line(function: F) -> F:
    """Mark a large helper, so that its callers share one copy of it."""
    function.__dict__["out_of_line"] = True
    return function


def is_started() -> bool:
    """Whether this process has already paid for starting Numba."""
    return bool(_kernels)


def kernel(
    function: Callable[..., Any], example: tuple[Any, ...], fold: Fold | None = None, **flags: Any
) -> Any:
    """`function` compiled for arguments like those of `example`. It runs without the GIL."""
    key = (function, fold and fold.digest, tuple(flags.items()), _kinds(example))
    if key not in _kernels:
        with _compiling:
            if key not in _kernels:
                _kernels[key] = _compile(function, example, fold, flags)
    if isinstance(_kernels[key], str):
        raise CannotCompileError(_kernels[key])
    return _kernels[key]


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a function that depends on no metric, compiled."""
    return kernel(function, arguments, arrays=_all_kinds(arguments))(*arguments)


def _all_kinds(given: Any) -> Any:
    if isinstance(given, tuple):
        return tuple(map(_all_kinds, given))
    return (
        (given.dtype.char, given.flags.writeable) if isinstance(given, np.ndarray) else type(given).__name__
    )


def _kinds(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """What tells variants apart: the types of the arrays of values."""
    return tuple(getattr(getattr(given, "values", given), "dtype", None) for given in arguments)


@cache
def _engine_digest() -> str:
    package = Path(__file__).parents[2]
    sources = sorted([*package.glob("engine/kernels/*.py"), *package.glob("metrics/*.py")])
    return hashlib.blake2b(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _compile(function: Any, example: tuple[Any, ...], fold: Fold | None, flags: dict[str, Any]) -> Any:
    """The kernel, or the reason why a user's function cannot be part of one."""
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"] is compiled:
                report("Compiling for this metric and kind of data (once; later runs reuse it)")

        def on_end(self, ended: Any) -> None:
            pass

    signature = tuple(map(numba.typeof, example))
    own_code = "" if function.__module__.startswith("nearkin.engine") else fingerprint(function)
    variant = f"{_engine_digest()}{own_code}{fold and fold.digest}{flags}{signature}"
    tag = hashlib.blake2b(variant.encode(), digest_size=10).hexdigest()
    copier = _Copier(tag, {**(fold.blanks if fold else {}), **flags})
    compiled = numba.njit(
        copier.copy(function), nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
    )
    with suppress(RuntimeError):  # no folder is writable, so every process compiles
        compiled.enable_caching()
    try:
        with event.install_listener("numba:compile", Announcer()):
            try:
                compiled.compile(signature)
            except (EOFError, UnpicklingError):  # a cache file was cut short
                compiled.recompile()  # which empties the cache
                compiled.compile(signature)
    except OSError:  # the disk is full; the kernel itself is ready
        if not compiled.signatures:
            raise
    except Exception as error:
        if not copier.met_user_code:
            raise
        return _gist(error)
    compiled.disable_compile()
    return compiled


def _gist(error: Exception) -> str:
    lines = (line.strip() for line in str(error).splitlines())
    return next((line for line in lines if line and "Failed in nopython" not in line), type(error).__name__)


class _Copier:
    """Copies functions, with each helper that they use replaced by its compiled copy."""

    def __init__(self, tag: str, blanks: dict[str, Any]) -> None:
        self.tag, self.blanks = tag, blanks
        self.helpers: dict[Any, Any] = {}
        self.met_user_code = False

    def copy(self, function: FunctionType) -> FunctionType:
        copy = self._shell(function)
        self._fill(copy, function)
        return copy

    def _shell(self, function: FunctionType) -> FunctionType:
        cells = tuple(CellType() for _ in function.__closure__ or ())
        scope = {"__name__": __name__, "__builtins__": sys.modules["builtins"]}
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        # The name is both the cache file's and the linker's, so it must tell variants apart.
        copy.__qualname__ = f"{function.__name__.strip('<>')}_{self.tag}"
        return copy

    def _fill(self, copy: FunctionType, function: FunctionType) -> None:
        names = names_in(function.__code__)
        scope = function.__globals__
        blanks = self.blanks if str(function.__module__).startswith("nearkin.engine") else {}
        for name in names:
            if name in scope:
                copy.__globals__[name] = self._compiled(blanks.get(name, scope[name]), names)
        for new, old in zip(copy.__closure__ or (), function.__closure__ or (), strict=True):
            new.cell_contents = self._compiled(old.cell_contents, names)

    def _compiled(self, value: Any, names: list[str]) -> Any:
        import numba

        if isinstance(value, ModuleType) and not is_library(value.__name__):
            if (key := (value, *names)) not in self.helpers:
                self.helpers[key] = stand_in = ModuleType(value.__name__)
                used = {
                    name: self._compiled(vars(value)[name], names) for name in names if name in vars(value)
                }
                vars(stand_in).update(used)
            return self.helpers[key]
        if hasattr(value, "intrinsic"):
            return value.intrinsic()
        if (function := python_function(value)) is None:
            self.met_user_code |= callable(value) and value in self.blanks.values()
            return value
        if function not in self.helpers:
            copy = self._shell(function)
            copy.__module__ = __name__
            self.met_user_code |= not is_ours(function)
            self.helpers[function] = numba.njit(
                copy,
                error_model="numpy",
                forceinline=not hasattr(function, "out_of_line"),
                boundscheck=not is_ours(function),
                # Counting references to arrays is slow, and only metrics allocate any.
                _nrt=not is_ours(function) or function.__module__.startswith("nearkin.metrics"),
                no_cpython_wrapper=True,
                no_cfunc_wrapper=True,
            )
            self._fill(copy, function)
        return self.helpers[function]
