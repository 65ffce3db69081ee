"""Vectors of 16 floats for kernels that run only on a CPU, which computes with all 16 at once (SIMD).

Numba makes vector code only of long, plain loops. It does not for a row of a few dozen numbers, nor for a loop that
takes an exponential. With the functions here, a device function says itself how to go along a row:

    for start in vector_starts(len(row)):
        store(out, start, 2 * exp(load(row, start)))

A vector has the operators + - * / and < <= >, and a number on either side stands for 16 copies of itself. LLVM
splits a vector to fit the processor's registers, so the same code runs on any. These functions work only in compiled
code.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from nmmo_common.compute.device_functions import device_function

Vector: TypeAlias = Any

VECTOR_SIZE = 16

_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_SIZE)
_INTEGERS = ir.VectorType(ir.IntType(32), VECTOR_SIZE)
_BYTES = ir.VectorType(ir.IntType(8), VECTOR_SIZE)
_FLAGS = ir.VectorType(ir.IntType(1), VECTOR_SIZE)
_POSITIONS = list(range(VECTOR_SIZE))
_NO_ALIGNMENT = ir.IntType(32)(1)

# The layout of a float32
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_MAX_EXP_ARGUMENT = 87.0  # Beyond this either way, the exponential is not a normal float32.
# Adding this to a small float rounds it to a whole number, which is then in the lowest bits of the sum.
_ROUNDER = 1.5 * 2**_MANTISSA_BITS
# The natural logarithm of 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_LOG2_E = 1 / math.log(2)
_MAX_SIGMOID_ARGUMENT = 30.0

_PAIR_WITHOUT_SIGNS = 0x7FFF_7FFF  # The bits of two bfloat16 numbers, but for the sign of each


class _VectorType(types.Type):
    """Numba's type for a vector of floats, or for the flags that comparing two of them gives."""

    def __init__(self, name: str) -> None:
        super().__init__(name)


_VECTOR = _VectorType("Vector")
_VECTOR_OF_FLAGS = _VectorType("VectorOfFlags")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == _VECTOR else _FLAGS)


# Helpers that write LLVM's instructions. `builder` is llvmlite's `IRBuilder`.


def _repeated(builder: Any, scalar: Any) -> Any:
    vector_type = ir.VectorType(scalar.type, VECTOR_SIZE)
    first_only = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_only, first_only, _INTEGERS([0] * VECTOR_SIZE))


def _call(builder: Any, name: str, result_type: Any, arguments: list[Any]) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _operation(result_type: Any, build: Callable[..., Any], operand_types: tuple[Any, ...]) -> Any:
    """Return the signature and the code of an intrinsic that is `build(builder, *operands)`.

    An operand that is a number becomes a vector first.
    """

    def generate(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        vectors = []
        for operand, operand_type in zip(operands, signature.args, strict=True):
            if isinstance(operand_type, _VectorType):
                vectors.append(operand)
            else:
                vectors.append(_repeated(builder, context.cast(builder, operand, operand_type, types.float32)))
        return build(builder, *vectors)

    return result_type(*operand_types), generate


def _define_operator(operators: tuple[Any, ...], result_type: Any, build: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_context: Any, left: Any, right: Any) -> Any:
        return _operation(result_type, build, (left, right))

    def implementation(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _VECTOR in (left, right) else None

    for python_operator in operators:
        overload(python_operator, target="cpu", strict=False, jit_options={"_nrt": False})(implementation)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets LLVM fuse a product with the sum that follows it.
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


_define_operator((operator.add, operator.iadd), _VECTOR, _arithmetic("fadd"))
_define_operator((operator.sub, operator.isub), _VECTOR, _arithmetic("fsub"))
_define_operator((operator.mul, operator.imul), _VECTOR, _arithmetic("fmul"))
_define_operator((operator.truediv,), _VECTOR, _arithmetic("fdiv"))
_define_operator((operator.lt,), _VECTOR_OF_FLAGS, _comparison("<"))
_define_operator((operator.le,), _VECTOR_OF_FLAGS, _comparison("<="))
_define_operator((operator.gt,), _VECTOR_OF_FLAGS, _comparison(">"))


# Reading and writing rows


@device_function
def vector_starts(length: int) -> range:
    """Return where each vector of a row starts. The last one may reach past the row's end."""
    return range(0, length, VECTOR_SIZE)


def _is_row_of(row: Any, dtype: Any) -> bool:
    return isinstance(row, types.Array) and row.ndim == 1 and row.layout == "C" and row.dtype == dtype


def _span_of(context: Any, builder: Any, row_type: Any, row: Any, start: Any) -> tuple[Any, Any, Any]:
    """Return a pointer to a row's vector, whether all of it is within the row, and a flag for each value that is."""
    array = context.make_array(row_type)(context, builder, row)
    vector_type = ir.VectorType(context.get_data_type(row_type.dtype), VECTOR_SIZE)
    pointer = builder.bitcast(builder.gep(array.data, [start]), vector_type.as_pointer())
    num_left = builder.sub(array.nitems, start)
    is_whole = builder.icmp_signed(">=", num_left, num_left.type(VECTOR_SIZE))
    ends = _repeated(builder, builder.trunc(num_left, ir.IntType(32)))
    return pointer, is_whole, builder.icmp_signed("<", _INTEGERS(_POSITIONS), ends)


def _load(builder: Any, span: tuple[Any, Any, Any], padding: Any) -> Any:
    pointer, is_whole, is_within = span
    result = cgutils.alloca_once(builder, padding.type)
    # Only some processors mask a load or a store cheaply, so a whole vector goes without a mask.
    with builder.if_else(is_whole) as (if_whole, if_partial):
        with if_whole:
            builder.store(builder.load(pointer, align=1), result)
        with if_partial:
            name = f"llvm.masked.load.v{VECTOR_SIZE}{padding.type.element.intrinsic_name}.p0"
            builder.store(_call(builder, name, padding.type, [pointer, _NO_ALIGNMENT, is_within, padding]), result)
    return builder.load(result)


@intrinsic
def load_padded(_context: Any, row: Any, start: Any, padding: Any) -> Any:
    """Return the vector at `start` of a contiguous row of float32, with `padding` past the row's end."""
    if not _is_row_of(row, types.float32):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: list[Any]) -> Any:
        return _load(builder, _span_of(context, builder, row, *arguments[:2]), _repeated(builder, arguments[2]))

    return _VECTOR(row, types.intp, types.float32), generate


@device_function
def load(row: Any, start: int) -> Vector:
    """Return the vector at `start` of a contiguous row of float32, with zeros past the row's end."""
    return load_padded(row, start, np.float32(0))


@intrinsic
def load_flags(_context: Any, row: Any, start: Any) -> Any:
    """Return the flags at `start` of a contiguous row of booleans, for `where`. They are false past the row's end."""
    if not _is_row_of(row, types.boolean):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: list[Any]) -> Any:
        zeros = _BYTES(None)
        return builder.icmp_unsigned("!=", _load(builder, _span_of(context, builder, row, *arguments), zeros), zeros)

    return _VECTOR_OF_FLAGS(row, types.intp), generate


@intrinsic
def store(_context: Any, row: Any, start: Any, vector: Any) -> Any:
    """Write a vector at `start` of a contiguous row of float32, leaving out what lies past the row's end."""
    if not _is_row_of(row, types.float32):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: list[Any]) -> None:
        pointer, is_whole, is_within = _span_of(context, builder, row, *arguments[:2])
        with builder.if_else(is_whole) as (if_whole, if_partial):
            with if_whole:
                builder.store(arguments[2], pointer, align=1)
            with if_partial:
                operands = [arguments[2], pointer, _NO_ALIGNMENT, is_within]
                _call(builder, f"llvm.masked.store.v{VECTOR_SIZE}f32.p0", ir.VoidType(), operands)

    return types.void(row, types.intp, _VECTOR), generate


# Making vectors


@intrinsic
def filled(_context: Any, number: Any) -> Any:
    """Return a vector of copies of a number."""
    return _operation(_VECTOR, lambda builder, vector: vector, (number,))


@intrinsic
def positions(_context: Any) -> Any:
    """Return the vector 0, 1, 2 and so on."""
    return _operation(_VECTOR, lambda builder: _FLOATS([float(position) for position in _POSITIONS]), ())


@intrinsic
def where(_context: Any, flags: Any, if_true: Any, if_false: Any) -> Any:
    """Do what `numpy.where` does, with the flags of a comparison."""
    return _operation(_VECTOR, lambda builder, *operands: builder.select(*operands), (flags, if_true, if_false))


@device_function
def at_least(vector: Vector, floor: Any) -> Vector:
    """Return the vector with its lower values raised to `floor`. A NaN stays."""
    return where(vector < floor, floor, vector)


@device_function
def at_most(vector: Vector, ceiling: Any) -> Vector:
    """Return the vector with its higher values lowered to `ceiling`. A NaN stays."""
    return where(vector > ceiling, ceiling, vector)


@functools.cache
def has_pair_products() -> bool:
    """Return whether the processor that Numba compiles for can run `add_pair_products`."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+avx512bf16" in features.split(",")


@intrinsic
def add_pair_products(_context: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add to each sum the dot product of two pairs of bfloat16 numbers. Each pair is held in the bits of a float32.

    Unlike the rest of this file, it compiles only for a processor that has AVX-512's instructions for bfloat16.
    """
    if not has_pair_products():
        return None

    def build(builder: Any, totals: Any, *pairs: Any) -> Any:
        words = [builder.bitcast(vector, _INTEGERS) for vector in pairs]
        return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", _FLOATS, [totals, *words])

    return _operation(_VECTOR, build, (sums, left, right))


# Going across a vector


def _folded(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine a vector's two halves, and those of the result, until one number is left. The order is fixed."""
    size = VECTOR_SIZE
    while size > 1:
        size //= 2
        indices = ir.VectorType(ir.IntType(32), size)
        lower = builder.shuffle_vector(vector, vector, indices(_POSITIONS[:size]))
        upper = builder.shuffle_vector(vector, vector, indices(_POSITIONS[size : 2 * size]))
        vector = combine(lower, upper)
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def sum_of(_context: Any, vector: Any) -> Any:
    """Return the sum of a vector's values."""
    return _operation(types.float32, lambda builder, values: _folded(builder, values, builder.fadd), (vector,))


@intrinsic
def max_of(_context: Any, vector: Any) -> Any:
    """Return the highest of a vector's values."""

    def build(builder: Any, values: Any) -> Any:
        def higher(left: Any, right: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", left, right), left, right)

        return _folded(builder, values, higher)

    return _operation(types.float32, build, (vector,))


def _as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(VECTOR_SIZE)), ir.IntType(64))


@intrinsic
def nonzero_bits(_context: Any, vector: Any) -> Any:
    """Return an integer with a bit set for each value that is not zero, from the lowest bit up. A NaN is not zero."""

    def build(builder: Any, values: Any) -> Any:
        return _as_bits(builder, builder.fcmp_unordered("!=", values, _FLOATS(None)))

    return _operation(types.uint64, build, (vector,))


@intrinsic
def nonzero_pair_bits(_context: Any, vector: Any) -> Any:
    """Do what `nonzero_bits` does for pairs of bfloat16 numbers. A pair is zero if both of its members are."""

    def build(builder: Any, pairs: Any) -> Any:
        magnitudes = builder.and_(builder.bitcast(pairs, _INTEGERS), _INTEGERS([_PAIR_WITHOUT_SIGNS] * VECTOR_SIZE))
        return _as_bits(builder, builder.icmp_unsigned("!=", magnitudes, _INTEGERS(None)))

    return _operation(types.uint64, build, (vector,))


@intrinsic
def sums_before(_context: Any, vector: Any) -> Any:
    """Return, at each position, the sum of the values at the positions before it."""

    def build(builder: Any, values: Any) -> Any:
        def shifted(source: Any, distance: int) -> Any:
            # The index VECTOR_SIZE names the first value of the second operand, which is a zero.
            indices = [VECTOR_SIZE] * distance + _POSITIONS[:-distance]
            return builder.shuffle_vector(source, _FLOATS(None), _INTEGERS(indices))

        sums = shifted(values, 1)
        distance = 1
        while distance < VECTOR_SIZE:
            sums = builder.fadd(sums, shifted(sums, distance))
            distance *= 2
        return sums

    return _operation(_VECTOR, build, (vector,))


# Functions of each value


@intrinsic
def _power_of_two(_context: Any, rounded: Any) -> Any:
    """Return 2 to the power of n, given n + `_ROUNDER`, by moving n into a float's exponent."""

    def build(builder: Any, values: Any) -> Any:
        exponent = builder.add(builder.bitcast(values, _INTEGERS), _INTEGERS([_EXPONENT_BIAS] * VECTOR_SIZE))
        return builder.bitcast(builder.shl(exponent, _INTEGERS([_MANTISSA_BITS] * VECTOR_SIZE)), _FLOATS)

    return _operation(_VECTOR, build, (rounded,))


@device_function
def exp(vector: Vector) -> Vector:
    """Return the exponential, to float32's precision. Values are clipped to between -87 and 87 first."""
    x = at_most(at_least(vector, -_MAX_EXP_ARGUMENT), _MAX_EXP_ARGUMENT)
    # exp(x) = 2^n exp(r), where n is the whole number that leaves the smallest remainder r = x - n ln 2.
    rounded = x * _LOG2_E + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    taylor_series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return taylor_series * _power_of_two(rounded)


@device_function
def sigmoid(vector: Vector) -> Vector:
    """Return the logistic function. It stays above 1e-13, since far smaller gradients are subnormal and very slow."""
    return 1 / (1 + exp(at_most(0 - vector, _MAX_SIGMOID_ARGUMENT)))


@device_function
def tanh(vector: Vector) -> Vector:
    """Return the hyperbolic tangent, with an absolute error of about 1e-7."""
    return 2 * sigmoid(2 * vector) - 1
