"""Loading object files into this process, with llvmlite alone."""

import ctypes
import os
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from nearkin.core.compiling.cache import ObjectFile
from nearkin.core.compiling.signatures import SCALARS

ENTRY = "nearkin_entry"
"""The symbol of a kernel's entry point: a C function from a tuple of arguments to a Python object."""

CLASSES = {"array": np.ndarray, "tuple": tuple, **SCALARS}
"""An entry point finds each of these as the symbol nearkin_<name>."""

Entry = Callable[[tuple[Any, ...]], Any]

_ENTRY_TYPE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
_engines: list[Any] = []  # they own the machine code, which must outlive every call


@cache
def cpu() -> tuple[str, str, str]:
    """The platform, the CPU's name and its features. Numba's two variables can name another CPU."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        try:
            features = "" if name else llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot tell on this platform
            features = ""
    return llvm.get_process_triple(), name or llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    """LLVM's code generator for `cpu()`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = cpu()
    relocation = "static" if triple.startswith("x86") else "pic" if triple.startswith("p") else "default"
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(name, features, 3, relocation, "jitdefault", jit=True)


def missing(symbols: Iterable[str]) -> list[str]:
    """Those of the symbols that this process does not have. LLVM would abort on meeting one."""
    _start()
    for symbol in symbols:
        if symbol.lstrip("_").startswith("Py") and hasattr(ctypes.pythonapi, symbol):
            llvm.add_symbol(symbol, ctypes.cast(getattr(ctypes.pythonapi, symbol), ctypes.c_void_p).value)
    return [symbol for symbol in symbols if not llvm.address_of_symbol(symbol)]


def link(files: Iterable[ObjectFile]) -> Entry:
    """Load a kernel and the linked functions that it calls. None of their imports may be `missing`."""
    engine = _new_engine()
    for file in files:
        engine.add_object_file(llvm.ObjectFileRef.from_data(file.code))
    engine.finalize_object()
    return _ENTRY_TYPE(engine.get_function_address(ENTRY))


@cache
def _start() -> None:
    _new_engine()  # which makes the symbols of the process, such as the C library's, known to LLVM
    for name, classes in CLASSES.items():
        llvm.add_symbol(f"nearkin_{name}", id(classes))


def _new_engine() -> Any:
    machine = target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    _engines.append(engine)
    return engine
