"""Compiling one function into an object file.

Numba turns the function and its helpers into LLVM instructions. It would also optimize each helper and
generate machine code for it, again inside each caller. Here both happen once, for the whole. That leans
on Numba's `CodeLibrary`, which is not public, so pyproject.toml bounds Numba's version.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from nearkin.core.compiling import calling, linker
from nearkin.core.compiling.cache import Call, ObjectFile
from nearkin.core.compiling.fingerprint import digest, is_library, is_ours, names_in, python_function
from nearkin.core.compiling.marks import Constant, Intrinsic, is_linked
from nearkin.core.compiling.signatures import Type
from nearkin.core.errors import NearkinError

_RETURN_TYPES = {None: numba.none, int: numba.int64, tuple[int, int]: numba.types.UniTuple(numba.int64, 2)}
_RUNTIME_PREFIXES = ("NRT_", "numba_", "_nrt_", "_numba_")
_ADDRESS_PREFIX = "numba.dynamic.globals"  # these hold addresses in this process, such as a large array's

_dispatchers: dict[tuple[str, bool], Any] = {}
_calls: dict[str, Call] = {}


class UserCodeError(Exception):
    """Numba refused a user's function. The message is the gist of its reason."""


def compiled(
    symbol: str, function: FunctionType, signature: Type, constants: Mapping[str, Any]
) -> tuple[ObjectFile, bool]:
    """The object file that defines `symbol`, and whether other processes may use it."""
    if numba.config.DISABLE_JIT:
        raise NearkinError("nearkin needs to compile code for this job. Unset NUMBA_DISABLE_JIT.")
    try:
        module = _translated(symbol, function, signature, constants)
    except Exception as error:
        if all(map(_is_all_ours, constants.values())):
            raise
        lines = (line.strip() for line in str(error).splitlines())
        gist = next((line for line in lines if line and "Failed in" not in line), type(error).__name__)
        raise UserCodeError(gist) from error
    machine = linker.target_machine()
    if any(one.name == "numba_gil_ensure" for one in module.functions):
        raise UserCodeError("it calls back into Python")
    _optimize(module, symbol, machine)
    needed = [one.name for one in (*module.functions, *module.global_variables) if one.is_declaration]
    imports = tuple(name for name in needed if name not in _calls and not name.startswith("llvm."))
    if unknown := linker.missing(imports):
        raise UserCodeError(f"it needs {unknown[0]}")
    version = numba.__version__ if any(name.startswith(_RUNTIME_PREFIXES) for name in imports) else ""
    calls = tuple(_calls[name] for name in needed if name in _calls)
    has_addresses = any(one.name.startswith(_ADDRESS_PREFIX) for one in module.global_variables)
    return ObjectFile(machine.emit_object(module), calls, imports, version), not has_addresses


@cache
def start_runtime() -> str:
    """Make the symbols of Numba's runtime known to LLVM, and return its version."""
    cpu_target.target_context.refresh()
    return str(numba.__version__)


def _is_all_ours(constant: Any) -> bool:
    if not callable(constant):
        return True
    cells = getattr(constant, "__closure__", None) or ()
    return is_ours(constant) and all(_is_all_ours(cell.cell_contents) for cell in cells)


@global_compiler_lock  # type: ignore[untyped-decorator]
def _translated(symbol: str, function: FunctionType, signature: Type, constants: Mapping[str, Any]) -> Any:
    """An LLVM module of the function, all that it calls, and the definition of `symbol`."""
    dispatcher, arguments = _dispatcher(function, constants), tuple(calling.numba_type(signature))
    dispatcher.compile(_return_type(function)(*arguments) if is_linked(function) else arguments)
    result = dispatcher.overloads[arguments]
    context, library = result.target_context, _Unoptimized(symbol)
    module = library.create_ir_module(symbol)
    if is_linked(function):
        calling.add_export(context, module, symbol, result)
    else:
        calling.add_entry(context, module, symbol, result, signature)
    library.add_ir_module(module)
    library.add_linking_library(result.library)
    library.finalize()
    return library._final_module


def _optimize(module: Any, symbol: str, machine: Any) -> None:
    for one in (*module.functions, *module.global_variables):
        if (
            not one.is_declaration
            and one.name != symbol
            and not one.name.startswith(("llvm.", _ADDRESS_PREFIX))
        ):
            one.linkage = "internal"
    for level in (1, 3):
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.loop_unrolling = level == 3
        builder = llvm.create_pass_builder(machine, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()  # counting references to an array would keep a loop from vectorizing
        passes.run(module, builder)


class _Unloaded:
    """Numba's code generator, for code that it will never load."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.target_context.codegen(), name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _Unoptimized(JITCodeLibrary):  # type: ignore[misc]
    """A library that only gathers LLVM instructions."""

    def __init__(self, name: str) -> None:
        super().__init__(_Unloaded(), name)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Pipeline(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _Unoptimized("nearkin")
        return super().define_pipelines()


def _dispatcher(function: FunctionType, constants: Mapping[str, Any]) -> Any:
    """Numba's version of a copy of `function`, in which all that it refers to is Numba's version too."""
    ours = is_ours(function)
    if (key := (digest(function, constants), ours)) in _dispatchers:
        return _dispatchers[key]
    cells = tuple(CellType() for _ in function.__closure__ or ())
    scope = {"__name__": __name__, "__builtins__": sys.modules["builtins"]}
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    _dispatchers[key] = numba.njit(
        copy,
        pipeline_class=_Pipeline,
        error_model="numpy",
        forceinline=True,
        boundscheck=not ours,
        _nrt=not ours or function.__module__.startswith("nearkin.metrics"),  # only metrics may allocate
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    names, known = names_in(function.__code__), function.__globals__
    scope.update({name: _for_numba(known[name], names, constants) for name in names if name in known})
    for new, old in zip(cells, function.__closure__ or (), strict=True):
        new.cell_contents = _for_numba(old.cell_contents, names, constants)
    return _dispatchers[key]


def _for_numba(value: Any, names: list[str], constants: Mapping[str, Any]) -> Any:
    """What stands for a global of a function that uses these names."""
    if isinstance(value, Constant):
        value = constants[value.name]
    if isinstance(value, Intrinsic):
        return _intrinsic(value.definition)
    if isinstance(value, ModuleType) and not is_library(value.__name__):
        stand_in = ModuleType(value.__name__)
        for name in set(names) & set(vars(value)):
            vars(stand_in)[name] = _for_numba(vars(value)[name], [n for n in names if n != name], constants)
        return stand_in
    if (function := python_function(value)) is None:
        return value
    return _call_by_symbol(function) if is_linked(function) else _dispatcher(function, constants)


@cache
def _intrinsic(definition: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(definition)


@cache
def _call_by_symbol(function: FunctionType) -> Any:
    """An intrinsic that calls a linked function, and notes the argument types that it is wanted for."""

    def definition(typing: Any, *kinds: Any) -> Any:
        signature = "tuple", (), tuple(map(calling.described, kinds))
        symbol = f"{function.__name__}_{digest((function.__module__, signature), {})}"
        _calls[symbol] = Call(symbol, function.__module__, function.__name__, signature)
        return _return_type(function)(*calling.numba_type(signature)), (
            lambda context, builder, typed, values: calling.call_linked(
                context, builder, symbol, typed, values
            )
        )

    typing = inspect.Parameter("typing", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(definition)["__signature__"] = inspect.Signature(
        [typing, *inspect.signature(function).parameters.values()]
    )
    return intrinsic(definition)


def _return_type(function: FunctionType) -> Any:
    return _RETURN_TYPES[function.__annotations__["return"]]
