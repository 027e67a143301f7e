"""How compiled functions are called: from Python through an entry point, and from each other by symbol.

Both are written here as LLVM instructions around the function that Numba made.
"""

from collections import namedtuple
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils

from nearkin.core.compiling.signatures import Type

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)

# Fields of NumPy 2's PyArrayObject and PyArray_Descr, in bytes after the header of every object.
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = 0, 8, 16, 40, 48
_KIND, _BYTE_ORDER, _ITEM_SIZE = 8, 10, 24
_C_CONTIGUOUS = 1


def numba_type(described: Type, unsigned: bool = False) -> Any:
    """Numba's type for one of ours."""
    form, *details = described
    if form == "scalar":
        return from_dtype(np.dtype(details[0]))
    if form == "array":
        name = "u" * (unsigned and details[0].startswith("int")) + details[0]
        return types.Array(from_dtype(np.dtype(name)), details[1], "C")
    members = [numba_type(member, form == "object") for member in details[1]]
    return types.BaseTuple.from_types(members, _tuple_class(details[0]) if details[0] else None)


@cache
def _tuple_class(fields: tuple[str, ...]) -> Any:
    return namedtuple("Fields", fields)


def described(kind: Any) -> Type:
    """The reverse of `numba_type`."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.Array):
        return "array", str(kind.dtype), kind.ndim
    if isinstance(kind, types.BaseTuple):
        return "tuple", tuple(getattr(kind, "fields", ())), tuple(map(described, kind))
    return "scalar", str(kind)


def call_linked(context: Any, builder: Any, symbol: str, signature: Any, arguments: Any) -> Any:
    """Call the function that `add_export` defines in another object file, and pass on its failure."""
    words = list(_words(context, builder, signature.args, arguments))
    result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
    kind = ir.FunctionType(_BYTE, [result.type, *(word.type for word in words)])
    failed = builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [result, *words])
    with cgutils.if_unlikely(builder, builder.trunc(failed, ir.IntType(1))):
        context.call_conv.return_user_exc(builder, RuntimeError)
    return builder.load(result)


def add_export(context: Any, module: Any, symbol: str, compiled: Any) -> None:
    """Define `symbol` as a linked function. It takes a place for its result, and says whether it failed."""
    signature = compiled.signature
    place = context.get_value_type(signature.return_type).as_pointer()
    kind = ir.FunctionType(_BYTE, [place, *_word_types(context, signature.args)])
    function = ir.Function(module, kind, symbol)
    builder, words = ir.IRBuilder(function.append_basic_block()), iter(function.args[1:])
    status, result = _call(context, builder, compiled, _from_words(context, builder, signature.args, words))
    builder.store(result, function.args[0])
    builder.ret(builder.zext(status.is_error, _BYTE))


def _words(context: Any, builder: Any, kinds: Any, values: Any) -> Iterator[Any]:
    """Values as scalars. An array is only its address and its shape, where Numba would pass 7 words."""
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.BaseTuple):
            yield from _words(context, builder, kind, cgutils.unpack_tuple(builder, value, len(kind)))
        elif isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            yield from (array.data, *cgutils.unpack_tuple(builder, array.shape))
        else:
            yield value


def _word_types(context: Any, kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _word_types(context, kind)
        elif isinstance(kind, types.Array):
            yield from (context.get_data_type(kind.dtype).as_pointer(), *[_WORD] * kind.ndim)
        else:
            yield context.get_value_type(kind)


def _from_words(context: Any, builder: Any, kinds: Any, words: Iterator[Any]) -> list[Any]:
    def value_of(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [value_of(member) for member in kind])
        if isinstance(kind, types.Array):
            return array_at(context, builder, kind, next(words), [next(words) for _ in range(kind.ndim)])
        return next(words)

    return [value_of(kind) for kind in kinds]


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-contiguous array over memory that something else owns."""
    array = context.make_array(kind)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.append(builder.mul(strides[-1], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[::-1], itemsize=strides[0], meminfo=None
    )
    return array._getvalue()


def _call(context: Any, builder: Any, compiled: Any, arguments: list[Any]) -> tuple[Any, Any]:
    signature, callee = compiled.signature, context.declare_function(builder.module, compiled.fndesc)
    status, result = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, arguments
    )
    return status, result


def add_entry(context: Any, module: Any, symbol: str, compiled: Any, signature: Type) -> None:
    """Define `symbol` as a function of a Python tuple, which runs `compiled` without the GIL.

    It returns NotImplemented if the arguments have other types, and Ellipsis if the function failed.
    """
    pointer = context.get_value_type(types.pyobject)
    function = ir.Function(module, ir.FunctionType(pointer, [pointer]), symbol)
    builder = ir.IRBuilder(function.append_basic_block())
    python = context.get_python_api(builder)
    reader = _ArgumentReader(context, builder, python)
    words = iter(list(reader.words(function.args[0], signature)))
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, python.err_occurred())):
        builder.ret(pointer(None))  # an integer did not fit
    arguments = _from_words(context, builder, compiled.signature.args, words)
    thread = python.save_thread()
    status, result = _call(context, builder, compiled, arguments)
    python.restore_thread(thread)
    with cgutils.if_unlikely(builder, status.is_error):
        reader.give("_Py_EllipsisObject")
    builder.ret(python.from_native_value(types.unliteral(compiled.signature.return_type), result))
    with builder.goto_block(reader.mismatch):
        python.err_clear()
        reader.give("_Py_NotImplementedStruct")


class _ArgumentReader:
    """Writes the instructions that check Python objects against our types, and turn them into words."""

    def __init__(self, context: Any, builder: Any, python: Any) -> None:
        self.context, self.builder, self.python = context, builder, python
        self.mismatch = builder.append_basic_block()

    def words(self, value: Any, expected: Type) -> Iterator[Any]:
        python, (form, *details) = self.python, expected
        if form == "object":
            for name, member in zip(*details, strict=True):
                attribute = python.object_getattr_string(value, name)
                self.require(cgutils.is_not_null(self.builder, attribute))
                python.decref(attribute)  # its owner keeps it alive
                yield from self.words(attribute, member)
            return
        self.require_instance(value, details[0] if form == "scalar" else form)
        if form == "tuple":
            self.require_equal(python.tuple_size(value), len(details[1]))
            for at, member in enumerate(details[1]):
                yield from self.words(python.tuple_getitem(value, at), member)
        elif form == "array":
            yield from self.array(value, np.dtype(details[0]), details[1])
        elif details[0] == "bool":
            yield self.builder.trunc(python.object_istrue(value), ir.IntType(1))
        else:
            yield python.long_as_longlong(value) if details[0] == "int64" else python.float_as_double(value)

    def array(self, value: Any, dtype: np.dtype[Any], ndim: int) -> Iterator[Any]:
        builder, address = self.builder, _BYTE.as_pointer()
        found = self.field(value, _DTYPE, address)
        self.require_equal(self.field(found, _KIND, _BYTE), ord(dtype.kind))
        self.require_equal(self.field(found, _ITEM_SIZE, _WORD), dtype.itemsize)
        swapped = _BYTE(ord(">" if np.little_endian else "<"))
        self.require(builder.icmp_unsigned("!=", self.field(found, _BYTE_ORDER, _BYTE), swapped))
        self.require_equal(self.field(value, _NDIM, _INT), ndim)
        self.require_equal(builder.and_(self.field(value, _FLAGS, _INT), _INT(_C_CONTIGUOUS)), _C_CONTIGUOUS)
        yield self.field(value, _DATA, address)
        shape = self.field(value, _SHAPE, _WORD.as_pointer())
        yield from (builder.load(builder.gep(shape, [_WORD(axis)])) for axis in range(ndim))

    def field(self, value: Any, offset: int, kind: Any) -> Any:
        start = self.builder.bitcast(value, _BYTE.as_pointer())
        place = self.builder.gep(start, [_WORD(object.__basicsize__ + offset)])
        return self.builder.load(self.builder.bitcast(place, kind.as_pointer()))

    def require_instance(self, value: Any, classes: str) -> None:
        kind = ir.FunctionType(_INT, [value.type, value.type])
        is_instance = cgutils.get_or_insert_function(self.builder.module, kind, "PyObject_IsInstance")
        answer = self.builder.call(is_instance, [value, self.python.get_c_object(f"nearkin_{classes}")])
        self.require_equal(answer, 1)

    def require_equal(self, number: Any, expected: int) -> None:
        self.require(self.builder.icmp_signed("==", number, number.type(expected)))

    def require(self, condition: Any) -> None:
        holds = self.builder.append_basic_block()
        self.builder.cbranch(condition, holds, self.mismatch)
        self.builder.position_at_end(holds)

    def give(self, singleton: str) -> None:
        value = self.python.get_c_object(singleton)
        self.python.incref(value)
        self.builder.ret(value)
