"""`kernel`: a Python function that runs as machine code."""

import logging  # noqa: F401 (compiling needs its lock, which a fork must take after ours: see below)
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Generic, TypeVar

from nearkin.core.compiling import cache
from nearkin.core.compiling.cache import ObjectFile
from nearkin.core.compiling.fingerprint import digest, module_digest
from nearkin.core.compiling.signatures import Type, type_of
from nearkin.core.progress import report

R = TypeVar("R")

_TOOLS = ("calling", "compiler", "linker")  # the modules whose code shapes every object file

object_files: dict[str, ObjectFile] = {}
"""All that this process has compiled or read, by key."""
_refusals: dict[str, str] = {}
_compiling, _linking = threading.RLock(), threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child would inherit Numba's and LLVM's locks from a thread that it lacks, so a fork waits for them.
    for _lock in (_linking, _compiling):
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class CannotCompileError(Exception):
    """A user's function cannot run as machine code. The message says why."""


class Kernel(Generic[R]):
    """A function that is compiled, or loaded from the cache, once for each set of argument types."""

    def __init__(self, function: Callable[..., R], constants: Mapping[str, Any], entries: list[Any]) -> None:
        self.function, self.constants, self._entries = function, constants, entries
        self._entries_by_key: dict[Hashable, list[Any]] = {}

    def __call__(self, *arguments: Any) -> R:
        result: Any = NotImplemented
        for entry in self._entries:
            if (result := entry(arguments)) is not NotImplemented:
                break
        else:
            result = self._load(arguments, may_compile=True)(arguments)
        if result is ...:
            raise CannotCompileError(f"it raised an exception in {self.function.__name__}")
        return result  # type: ignore[no-any-return]

    def using(self, constants: Mapping[str, Any], key: Hashable) -> "Kernel[R]":
        """This kernel with values for its `Constant`s. Equal keys promise equal constants."""
        return Kernel(self.function, constants, self._entries_by_key.setdefault(key, []))

    @property
    def is_loaded(self) -> bool:
        """Whether this process has loaded it for any argument types."""
        return bool(self._entries)

    def is_cached(self, *arguments: Any) -> bool:
        """Whether a call with such arguments would compile nothing."""
        return self._load(arguments, may_compile=False) is not None

    def _load(self, arguments: tuple[Any, ...], may_compile: bool) -> Any:
        """The entry point for these arguments; None if that takes compiling, and it may not."""
        with _linking:
            from nearkin.core.compiling import linker

            target = linker.cpu()
        files: dict[str, ObjectFile] = {}
        waiting = [(linker.ENTRY, self.function, type_of(arguments))]
        for symbol, function, signature in waiting:
            if symbol not in files:
                key = _key(function, signature, self.constants, target)
                if (file := _stored(key)) is None:
                    if not may_compile:
                        return None
                    file = _compiled(key, symbol, function, signature, self.constants)
                files[symbol] = file
                waiting += [
                    (call.symbol, getattr(import_module(call.module), call.name), call.signature)
                    for call in file.calls
                ]
        with _linking:
            self._entries.append(entry := linker.link(files.values()))
        return entry


def kernel(function: Callable[..., R]) -> Kernel[R]:
    """Make `function` run as machine code, without the GIL.

    It takes C-contiguous arrays, numbers, `Matrix` and (named) tuples of those, by position. It sees
    every integer as int64 and every float as float64. It returns None, a number or a tuple of numbers.
    It cannot allocate, and nothing checks its indices or stops it from writing to a read-only array.
    The plain functions that it calls are compiled into it.
    """
    return Kernel(function, {}, [])


def _key(function: Any, signature: Type, constants: Mapping[str, Any], target: tuple[str, ...]) -> str:
    tools = tuple(module_digest(f"{__package__}.{name}") for name in _TOOLS)
    python = sys.implementation.cache_tag, object.__basicsize__
    parts = function.__module__, digest(function, constants), repr(signature), target, tools, python
    return f"{function.__name__}-{digest(parts, {})}"


def _stored(key: str) -> ObjectFile | None:
    """The object file under `key`, if there is one that can be linked in this process."""
    if key in object_files or (file := cache.read(key)) is None:
        return object_files.get(key)
    if file.numba_version:
        with _compiler() as compiler:
            if compiler.start_runtime() != file.numba_version:
                return None
    with _linking:
        from nearkin.core.compiling import linker

        return None if linker.missing(file.imports) else object_files.setdefault(key, file)


def _compiled(
    key: str, symbol: str, function: Any, signature: Type, constants: Mapping[str, Any]
) -> ObjectFile:
    if key not in _refusals:
        report("Compiling for this metric and kind of data (once; later runs reuse it)")
        with _compiler() as compiler:
            if (file := _stored(key)) is not None:  # another thread or process was faster
                return file
            try:
                object_files[key], can_be_stored = compiler.compiled(symbol, function, signature, constants)
            except compiler.UserCodeError as error:
                _refusals[key] = str(error)
            else:
                if can_be_stored:
                    with suppress(OSError):  # with no room or no writable folder, each process compiles
                        cache.write(cache.user_folder(), key, object_files[key])
                return object_files[key]
    raise CannotCompileError(f"Numba cannot compile it ({_refusals[key]})")


@contextmanager
def _compiler() -> Iterator[Any]:
    """The module that imports Numba, for one thread at a time."""
    with _compiling:
        from nearkin.core.compiling import compiler

        yield compiler
