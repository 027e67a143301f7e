"""The few operations that kernels need and Python cannot spell, as LLVM instructions.

Each definition gets the Numba types of its arguments, and returns a signature and a code generator.
Numba is imported only then.
"""

from typing import Any

from nearkin.core.compiling.marks import Intrinsic


def _element(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index], inbounds=True)


@Intrinsic
def on_stack(typing: Any, length: Any, dtype: Any) -> Any:
    """An uninitialized array of constant length. Nothing aliases it, so it can live in registers."""
    from numba.core import cgutils, types

    from nearkin.core.compiling.calling import array_at

    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        data = cgutils.alloca_once(builder, element, size=max(length.literal_value, 1))
        data.align = 64
        return array_at(
            context, builder, array_type, data, [context.get_constant(types.intp, length.literal_value)]
        )

    return array_type(length, dtype), generate


def _members(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Where each member of a state is, from arguments that begin (states, slot, stride, state)."""
    from numba.core import types

    slot, stride = (context.cast(builder, arguments[at], signature.args[at], types.uint64) for at in (1, 2))
    places = (
        builder.add(slot, builder.mul(stride, stride.type(member)))
        for member in range(len(signature.args[3]))
    )
    return [_element(context, builder, signature.args[0], arguments[0], place) for place in places]


@Intrinsic
def load_state(typing: Any, states: Any, slot: Any, stride: Any, like: Any) -> Any:
    """The tuple (states[slot], states[slot + stride], ...), as long as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        members = [builder.load(place) for place in _members(context, builder, signature, arguments)]
        return context.make_tuple(builder, like, members)

    return like(states, slot, stride, like), generate


@Intrinsic
def store_state(typing: Any, states: Any, slot: Any, stride: Any, state: Any) -> Any:
    """The reverse of `load_state`."""
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for member, place in enumerate(_members(context, builder, signature, arguments)):
            builder.store(builder.extract_value(arguments[3], member), place)
        return context.get_dummy_value()

    return types.none(states, slot, stride, state), generate


@Intrinsic
def as_state(typing: Any, numbers: Any, like: Any) -> Any:
    """A tuple of any numbers as floats. One of another length than `like` does not compile."""
    from numba.core import types

    if not isinstance(numbers, types.BaseTuple) or len(numbers) != len(like):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        members = (builder.extract_value(arguments[0], at) for at in range(len(like)))
        floats = [
            context.cast(builder, m, kind, types.float64) for m, kind in zip(members, numbers, strict=True)
        ]
        return context.make_tuple(builder, like, floats)

    return like(numbers, like), generate


@Intrinsic
def as_score(typing: Any, number: Any) -> Any:
    """Any number as a float, and None as NaN."""
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        maybe = types.Optional(types.float64)
        given = context.make_helper(builder, maybe, context.cast(builder, arguments[0], number, maybe))
        undefined = context.get_constant(types.float64, float("nan"))
        return builder.select(cgutils.as_bool_bit(builder, given.valid), given.data, undefined)

    return types.float64(number), generate


class _Vectors:
    """Loads, stores and constants of `count` lanes, for a code generator's arguments by number."""

    def __init__(self, count: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.count, self.context, self.builder = count, context, builder
        self.types, self.arguments = signature.args, arguments

    def _place(self, array: int, start: Any) -> Any:
        from llvmlite import ir

        place = _element(
            self.context, self.builder, self.types[array], self.arguments[array], start or ir.IntType(64)(0)
        )
        kind = ir.VectorType(self.context.get_data_type(self.types[array].dtype), self.count)
        return self.builder.bitcast(place, kind.as_pointer())

    def load(self, array: int, start: Any = None) -> Any:
        return self.builder.load(self._place(array, start), align=1)

    def add_to(self, array: int, amounts: Any, start: Any = None) -> None:
        self.store(array, self.builder.add(self.load(array, start), amounts), start)

    def store(self, array: int, lanes: Any, start: Any = None) -> None:
        self.builder.store(lanes, self._place(array, start), align=1)

    def repeat(self, scalar: Any) -> Any:
        from llvmlite import ir

        one = self.builder.insert_element(
            ir.VectorType(scalar.type, self.count)(ir.Undefined), scalar, ir.IntType(32)(0)
        )
        return self.builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), self.count)(None))


@Intrinsic
def at_least(typing: Any, keys: Any, start: Any, thresholds: Any) -> Any:
    """A mask whose bit i says keys[start + i] >= thresholds[i], for 64 keys. One threshold will do."""
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(64, context, builder, signature, arguments)
        limits = vectors.load(2) if isinstance(thresholds, types.Array) else vectors.repeat(arguments[2])
        return builder.bitcast(
            builder.icmp_signed(">=", vectors.load(0, arguments[1]), limits), arguments[1].type
        )

    return types.uint64(keys, types.uint64, thresholds), generate


@Intrinsic
def sort_network(typing: Any, numbers: Any, length: Any) -> Any:
    """Sort the first `length` numbers, a constant power of two, in ascending order, without a branch.

    This is Batcher's bitonic network over vectors of 8. Number i is in vector i % height, so that most
    steps compare whole vectors and shuffle nothing.
    """
    from llvmlite import ir
    from numba.core import types

    if not isinstance(length, types.IntegerLiteral):
        return None
    n, height = length.literal_value, length.literal_value // 8

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def shuffled(first: Any, second: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))

        def compared(rows: list[Any], row: int, flip: int) -> Any:
            """One vector after each number i has met number i ^ flip."""
            own, other = rows[row], rows[row ^ flip % height]
            other = shuffled(other, other, [lane ^ flip // height for lane in range(8)])
            is_less = builder.icmp_unsigned("<", own, other)
            lower, higher = builder.select(is_less, own, other), builder.select(is_less, other, own)
            places = enumerate(range(row, n, height))
            return shuffled(lower, higher, [lane + 8 * (at > at ^ flip) for lane, at in places])

        vectors = _Vectors(8, context, builder, signature, arguments)
        rows = [vectors.load(0, ir.IntType(64)(8 * row)) for row in range(height)]
        for level in range(1, n.bit_length()):
            for flip in (2**level - 1, *(2**bit for bit in range(level - 2, -1, -1))):
                rows = [compared(rows, row, flip) for row in range(height)]
        for _ in range(height.bit_length() - 1):  # interleaving the two halves, again and again, transposes
            pairs = zip(rows[: height // 2], rows[height // 2 :], strict=True)
            rows = [
                shuffled(*pair, [half + at // 2 + at % 2 * 8 for at in range(8)])
                for pair in pairs
                for half in (0, 4)
            ]
        for row, lanes in enumerate(rows):
            vectors.store(0, lanes, ir.IntType(64)(8 * row))
        return context.get_dummy_value()

    return types.none(numbers, length), generate


@Intrinsic
def add_codes(typing: Any, counts: Any, sums: Any, codes: Any, start: Any, y: Any, n_sums: Any) -> Any:
    """For each of 64 bytes from `start` that is not 0, with x = byte - 1: count it, and add to its sums.

    The sums are the last `n_sums` of Σx, Σy, Σx², Σy² and Σxy, each for all lanes before the next.
    """
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(64, context, builder, signature, arguments)
        held, ys = vectors.load(2, arguments[3]), vectors.repeat(arguments[4])
        ones = builder.zext(builder.icmp_unsigned("!=", held, held.type(None)), held.type)
        vectors.add_to(0, ones)
        xs, met = builder.zext(builder.sub(held, ones), ys.type), builder.zext(ones, ys.type)
        met_ys = builder.mul(met, ys)
        terms = xs, met_ys, builder.mul(xs, xs), builder.mul(met_ys, ys), builder.mul(xs, ys)
        for at, term in enumerate(terms[-n_sums.literal_value :]):
            vectors.add_to(1, term, arguments[3].type(64 * at))
        return context.get_dummy_value()

    if not isinstance(n_sums, types.IntegerLiteral):
        return None
    return types.none(counts, sums, codes, types.uint64, types.uint16, n_sums), generate


@Intrinsic
def add_lanes(typing: Any, totals: Any, to: Any, amounts: Any, start: Any, factor: Any, replace: Any) -> Any:
    """totals[to + i] += amounts[start + i] * factor, for 64 lanes; or = if `replace`.

    The amounts are unsigned integers, or of the totals' type.
    """
    from llvmlite import ir
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(64, context, builder, signature, arguments)
        lanes, factors = vectors.load(2, arguments[3]), vectors.repeat(arguments[4])
        is_float = isinstance(totals.dtype, types.Float)
        if amounts.dtype != totals.dtype:
            lanes = builder.zext(lanes, ir.VectorType(ir.IntType(32), 64))
            lanes = builder.sitofp(lanes, factors.type) if is_float else lanes
        multiply, add = (builder.fmul, builder.fadd) if is_float else (builder.mul, builder.add)
        lanes = multiply(lanes, factors)
        with builder.if_else(arguments[5]) as (if_replaced, if_added):
            with if_replaced:
                vectors.store(0, lanes, arguments[1])
            with if_added:
                vectors.store(0, add(lanes, vectors.load(0, arguments[1])), arguments[1])
        return context.get_dummy_value()

    return types.none(totals, types.uint64, amounts, types.uint64, totals.dtype, types.boolean), generate


@Intrinsic
def add_where(typing: Any, totals: Any, mask: Any, amount: Any) -> Any:
    """totals[i] += amount, for each of the 64 bits of `mask` that is set."""
    from llvmlite import ir
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(64, context, builder, signature, arguments)
        held, add = vectors.load(0), builder.fadd if isinstance(totals.dtype, types.Float) else builder.add
        is_set = builder.bitcast(arguments[1], ir.VectorType(ir.IntType(1), 64))
        vectors.store(0, builder.select(is_set, add(held, vectors.repeat(arguments[2])), held))
        return context.get_dummy_value()

    return types.none(totals, types.uint64, totals.dtype), generate


@Intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing array[index] into the cache. Any index is safe."""
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place, flag = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, flag, flag, flag])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [place, flag(0), flag(3), flag(1)],
        )
        return context.get_dummy_value()

    return types.none(array, types.uint64), generate


@Intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The number of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from numba.core import cgutils

        return builder.cttz(arguments[0], cgutils.true_bit)

    return mask(mask), generate


@Intrinsic
def highest_bit(typing: Any, mask: Any) -> Any:
    """The number of the highest set bit of 64."""
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(arguments[0].type(63), builder.ctlz(arguments[0], cgutils.true_bit))

    return types.uint64(types.uint64), generate


@Intrinsic
def exchange(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Atomically put `value` at `index`, and return what was there. Orders memory as a lock must."""
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _element(context, builder, array, arguments[0], arguments[1])
        return builder.atomic_rmw("xchg", place, arguments[2], "acquire")

    return array.dtype(array, types.uint64, array.dtype), generate


@Intrinsic
def release(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Put `value` at `index`, after every earlier write: the end of what `exchange` began."""
    from numba.core import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _element(context, builder, array, arguments[0], arguments[1])
        builder.store_atomic(arguments[2], place, "release", array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, types.uint64, array.dtype), generate
