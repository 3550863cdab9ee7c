"""A 16-lane float32 vector for Numba.

LLVM does not vectorise short inner loops of unknown length, so the kernel spells its vectors
out. They are portable: LLVM cuts them to the width that the processor has.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    pass


vector = _Vector("float32x16")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a Numba function. Arrays arrive as data pointers."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def typing(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typing)

    return decorate


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, fastmath=("reassoc", "nnan"))


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _INTS(None))


def _address(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{LANES}f{32 if a.type == _FLOATS else 64}"
    return _call(builder, name, a.type, a, b, c)


@_operation(vector)
def splat(builder: Any, scalar: Any) -> Any:
    """A float32 in every lane."""
    return _splat(builder, scalar)


@_operation(vector)
def load(builder: Any, data: Any, at: Any) -> Any:
    """The lanes of a contiguous float32 array from flat position `at`."""
    return builder.load(_address(builder, data, at, _FLOATS), align=4)


@_operation(types.void)
def store(builder: Any, data: Any, at: Any, lanes: Any) -> None:
    """The reverse of `load`."""
    builder.store(lanes, _address(builder, data, at, _FLOATS), align=4)


def _first(builder: Any, count: Any) -> Any:
    """A mask of the first `count` lanes."""
    limit = _splat(builder, builder.trunc(count, ir.IntType(32)))
    return builder.icmp_signed("<", _INTS(list(range(LANES))), limit)


def _masked(builder: Any, verb: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.masked.{verb}.v{LANES}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


@_operation(vector)
def load_first(builder: Any, data: Any, at: Any, count: Any) -> Any:
    """As `load`, for at most `count` lanes. The rest are zeros, and their memory is not read."""
    address, mask = _address(builder, data, at, _FLOATS), _first(builder, count)
    return _masked(builder, "load", _FLOATS, address, ir.IntType(32)(4), mask, _FLOATS(None))


@_operation(types.void)
def store_first(builder: Any, data: Any, at: Any, count: Any, lanes: Any) -> None:
    """The reverse of `load_first`."""
    address, mask = _address(builder, data, at, _FLOATS), _first(builder, count)
    _masked(builder, "store", ir.VoidType(), lanes, address, ir.IntType(32)(4), mask)


@_operation(types.void)
def move(builder: Any, data: Any, source: Any, target: Any) -> None:
    """data[target : target + LANES] = data[source : source + LANES], in float64."""
    lanes = builder.load(_address(builder, data, source, _DOUBLES), align=8)
    builder.store(lanes, _address(builder, data, target, _DOUBLES), align=8)


@_operation(types.boolean)
def any_nonzero(builder: Any, lanes: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_unordered("!=", lanes, _FLOATS(None)), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@_operation(vector)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _fma(builder, a, b, c)


@_operation(types.void)
def accumulate(builder: Any, data: Any, at: Any, scalar: Any, lanes: Any) -> None:
    """data[at : at + LANES] += scalar * lanes, in float64."""
    address = _address(builder, data, at, _DOUBLES)
    factor = _splat(builder, builder.fpext(scalar, ir.DoubleType()))
    total = _fma(builder, factor, builder.fpext(lanes, _DOUBLES), builder.load(address, align=8))
    builder.store(total, address, align=8)


@_operation(vector)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The greater of the two in each lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(types.float32)
def largest(builder: Any, lanes: Any) -> Any:
    """The greatest lane."""
    return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", ir.FloatType(), lanes)


@_operation(types.float32)
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    zero = ir.FloatType()(0)
    return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", zero.type, zero, lanes)


@_operation(types.int64)
def at_least(builder: Any, lanes: Any, floor: Any) -> Any:
    """A bit for each lane that reaches `floor`."""
    reached = builder.fcmp_ordered(">=", lanes, _splat(builder, floor))
    return builder.zext(builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(64))


@_operation(vector)
def exp_above(builder: Any, x: Any, floor: Any) -> Any:
    """exp(x) where x >= floor, and 0 elsewhere, for -80 < floor and x <= 0."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    # exp(x) = 2^n exp(r), with n the integer nearest to x / log 2 and a series for the small r.
    scaled = builder.fmul(x, constant(1 / math.log(2)))
    n = _call(builder, f"llvm.rint.v{LANES}f32", _FLOATS, scaled)
    r = _fma(builder, n, constant(-math.log(2)), x)
    series = constant(1 / math.factorial(6))
    for order in range(5, -1, -1):
        series = _fma(builder, series, r, constant(1 / math.factorial(order)))
    exponent = builder.add(builder.fptosi(n, _INTS), _INTS([127] * LANES))
    power = builder.bitcast(builder.shl(exponent, _INTS([23] * LANES)), _FLOATS)
    reached = builder.fcmp_ordered(">=", x, _splat(builder, floor))
    return builder.select(reached, builder.fmul(series, power), constant(0))
