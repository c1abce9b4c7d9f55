"""Sixteen float32 numbers as one value in a kernel, which LLVM maps to the CPU's registers.

Vectors have + - * / with each other and with numbers. They are loaded from, and stored to, rows of
float32 or of bfloat16. NumPy lacks the latter, so it is held in uint16.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's or C's functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def repeated(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(WORDS, None))


def _first_lanes(builder: Any, count: Any) -> Any:
    limit = repeated(builder, builder.trunc(count, cgutils.int32_t))
    return builder.icmp_signed("<", ir.Constant(WORDS, list(range(LANES))), limit)


def _suffix(kind: Any) -> str:
    return f"v{LANES}{kind.element.intrinsic_name}.p0"


def read(builder: Any, address: Any, count: Any, kind: Any = FLOATS) -> Any:
    """Emit a load of at most `count` lanes. The others are 0, and their memory is not touched."""
    address = builder.bitcast(address, kind.as_pointer())
    result = cgutils.alloca_once(builder, kind)
    # Masks are slow on CPUs without AVX-512, so whole vectors do without.
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=2), result)
        with part:
            rest = cgutils.int32_t(2), _first_lanes(builder, count), ir.Constant(kind, None)
            name = f"llvm.masked.load.{_suffix(kind)}"
            builder.store(call(builder, name, kind, address, *rest), result)
    return builder.load(result)


def write(builder: Any, address: Any, count: Any, value: Any) -> None:
    """Emit a store of at most `count` lanes."""
    address = builder.bitcast(address, value.type.as_pointer())
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
        with whole:
            builder.store(value, address, align=2)
        with part:
            rest = cgutils.int32_t(2), _first_lanes(builder, count)
            name = f"llvm.masked.store.{_suffix(value.type)}"
            call(builder, name, ir.VoidType(), value, address, *rest)


def _words(number: int) -> Any:
    return ir.Constant(WORDS, [number] * LANES)


def _as_bfloat16(builder: Any, value: Any) -> Any:
    """The nearest, in the low half of each lane."""
    return builder.lshr(builder.add(builder.bitcast(value, WORDS), _words(0x8000)), _words(16))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(row.data, [arguments[1]])


def _is_row(row: Any) -> bool:
    return row.ndim == 1 and row.layout == "C" and row.dtype in (types.float32, types.uint16)


@intrinsic
def load(typing_context: Any, row: Any, start: Any, count: Any) -> Any:
    """row[start : start + min(count, LANES)], filled out with zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        if row.dtype == types.float32:
            return read(builder, address, arguments[2])
        halves = builder.zext(read(builder, address, arguments[2], _HALVES), WORDS)
        return builder.bitcast(builder.shl(halves, _words(16)), FLOATS)

    return (_vector(row, types.intp, types.intp), generate) if _is_row(row) else None


@intrinsic
def store(typing_context: Any, row: Any, start: Any, count: Any, value: Any) -> Any:
    """row[start : start + min(count, LANES)] = the first lanes of `value`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = arguments[3]
        if row.dtype == types.uint16:
            lanes = builder.trunc(_as_bfloat16(builder, lanes), _HALVES)
        write(builder, _address(context, builder, signature, arguments), arguments[2], lanes)

    return (types.void(row, types.intp, types.intp, _vector), generate) if _is_row(row) else None


@intrinsic
def paired(typing_context: Any, first: Any, second: Any) -> Any:
    """Each lane holds the bits of two bfloat16 numbers, one from each vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low, high = (_as_bfloat16(builder, argument) for argument in arguments)
        return builder.bitcast(builder.or_(low, builder.shl(high, _words(16))), FLOATS)

    return _vector(_vector, _vector), generate


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, either of which may be a number."""

    @intrinsic
    def operation(typing_context: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args)
            operands = (x if kind == _vector else repeated(builder, x) for x, kind in pairs)
            return emit(builder, *operands)

        kinds = (kind if kind == _vector else types.float32 for kind in (first, second))
        return _vector(*kinds), generate

    return operation


def _define(symbol: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, *x: getattr(builder, instruction)(*x, flags=["contract"]))

    @overload(symbol)
    def implementation(first, second):  # type: ignore[no-untyped-def]  # Numba matches signatures.
        if _vector in (first, second):
            return lambda first, second: operation(first, second)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# A NaN in the first argument stays.
at_least = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), y, x))
at_most = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), y, x))


@intrinsic
def nearest_integer(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, f"llvm.rint.v{LANES}f32", FLOATS, arguments[0])

    return _vector(_vector), generate


@intrinsic
def power_of_two(typing_context: Any, exponent: Any) -> Any:
    """For whole exponents from -126 to 127."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Adding 2^23 leaves a whole number in the lowest bits.
        biased = builder.fadd(arguments[0], ir.Constant(FLOATS, [2.0**23 + 127] * LANES))
        return builder.bitcast(builder.shl(builder.bitcast(biased, WORDS), _words(23)), FLOATS)

    return _vector(_vector), generate
