"""Arithmetic on vectors: lane by lane, and from a vector to a number."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from structsim.kernels.simd.kinds import BITS, INDEX, Kind, by_lane, intrinsic, kind_of, plain, shuffle, single, strip

# Lane by lane


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _splat(plain)


@intrinsic
def splat_strip(_: Any, number: Any) -> Any:
    """The number in every lane of a strip."""
    return _splat(strip)


@intrinsic
def splat_single(_: Any, number: Any) -> Any:
    """The number in every lane, as a float32."""
    return _splat(single)


def _splat(kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(kind.in_llvm, ir.Undefined), args[0], INDEX(0))
        return shuffle(builder, first, first, [0] * kind.lanes)

    return kind(kind.element), emit


def _define_operator(operation: Any, instruction: str) -> None:
    """Let a Python operator stand for an LLVM instruction on two vectors."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return a(a, a), emit

    @extending.overload(operation, strict=False)
    def of_vectors(a: Any, b: Any) -> Any:
        if isinstance(a, Kind) and a == b:
            return lambda a, b: apply(a, b)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c"""
    kind = kind_of(c)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return by_lane(builder, "fmuladd", args)

    return kind(kind, kind, kind), emit


@intrinsic
def size(_: Any, value: Any) -> Any:
    """|value|"""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return by_lane(builder, "fabs", args)

    return kind(kind), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    """a in the lanes where a > b, and b in the rest."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def larger_size(_: Any, peak: Any, value: Any) -> Any:
    """max(peak, |value|)"""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _larger(builder, by_lane(builder, "fabs", [args[1]]), args[0])

    return kind(kind, kind), emit


@intrinsic
def where_above(_: Any, a: Any, b: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where a > b, and `other` in the rest."""
    kind = kind_of(a)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return kind(kind, kind, kind, kind), emit


# From a vector to a number


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """value[index]"""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return kind.element(kind, types.intp), emit


@intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, set where a > b."""
    kind = kind_of(a)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(kind.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(kind, kind), emit


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the two halves of a vector, then the halves of that, until one number is left."""
    for half in reversed([bit for bit in BITS if bit < value.type.count]):
        lower = shuffle(builder, value, value, list(range(half)))
        upper = shuffle(builder, value, value, list(range(half, 2 * half)))
        value = combine(lower, upper)
    return builder.extract_element(value, INDEX(0))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, as a float64."""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, _fold(builder, args[0], builder.fadd), kind.element, types.float64)

    return types.float64(kind), emit


@intrinsic
def largest(_: Any, value: Any) -> Any:
    """The largest of the lanes."""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lambda a, b: _larger(builder, a, b))

    return kind.element(kind), emit
