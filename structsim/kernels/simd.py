"""A vector of 16 doubles for numba.

LLVM maps it onto whatever registers the CPU has. Plain loops cannot keep an accumulator or a
recurrence's state in vector registers, and run several times slower.

Vectors take +, - and *. Indices count elements from the start of a C-contiguous array, and are not checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import DTypeLike

from structsim.arrays import Array

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)

intrinsic: Any = extending.intrinsic  # its annotation keeps the first argument, which callers do not pass


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float64x{LANES}")


vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_empty(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    count = math.prod(shape)
    memory = np.empty(count + LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + count].reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    array = aligned_empty(*shape)
    array.fill(0.0)
    return array


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    element = context.get_data_type(array_type.dtype)
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(element, LANES).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES], of float64 or float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, array, *args), align=array.dtype.bitwidth // 8)
        return builder.fpext(value, _VECTOR) if array.dtype == types.float32 else value

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array.flat[index : index + LANES] = value, for float64 or float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[2]
        if array.dtype == types.float32:
            value = builder.fptrunc(value, ir.VectorType(ir.FloatType(), LANES))
        builder.store(value, _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array.flat[index : index + LANES] for a later store. An index past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, LANES * array.dtype.bitwidth // 8, 64):
            builder.call(function, [builder.gep(start, [_INDEX(line)]), _INDEX(1), _INDEX(3), _INDEX(1)])

    return types.void(array, types.intp), emit


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """value[index]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float64(vector, types.intp), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), args[0], _INDEX(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return vector(types.float64), emit


def _arithmetic(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return vector(vector, vector), lambda context, builder, signature, args: getattr(builder, instruction)(*args)

    @extending.overload(operation, strict=False)
    def of_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if a == b == vector else None


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")


def _call(builder: Any, name: str, args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), args)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", args)

    return vector(vector, vector, vector), emit


@intrinsic
def larger_size(_: Any, peak: Any, value: Any) -> Any:
    """max(peak, |value|)"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _call(builder, "fabs", args[1:])
        return builder.select(builder.fcmp_ordered(">", other, args[0]), other, args[0])

    return vector(vector, vector), emit


@intrinsic
def size(_: Any, value: Any) -> Any:
    """|value|"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fabs", args)

    return vector(vector), emit


@intrinsic
def where_above(_: Any, a: Any, b: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where a > b, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return vector(vector, vector, vector, vector), emit


@intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, set where a > b."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(vector, vector), emit


def _fold(builder: Any, value: Any, combine: Any) -> Any:
    for half in (LANES >> power for power in range(1, LANES.bit_length())):
        value = combine(value, _shuffle(builder, value, value, [k ^ half for k in range(LANES)]))
    return builder.extract_element(value, _INDEX(0))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], builder.fadd)

    return types.float64(vector), emit


@intrinsic
def largest(_: Any, value: Any) -> Any:
    """The largest of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

    return types.float64(vector), emit


@intrinsic
def flush_tiny(_: Any, value: Any) -> Any:
    """Zero the lanes under 1e-200. A free decay would otherwise reach subnormal numbers, which are slow."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tiny = builder.fcmp_ordered("<", _call(builder, "fabs", args), ir.Constant(_VECTOR, [1e-200] * LANES))
        return builder.select(tiny, ir.Constant(_VECTOR, [0.0] * LANES), args[0])

    return vector(vector), emit


@intrinsic
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose, in place, the LANES x LANES tile of float64 that starts at `index`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = [
            _address(context, builder, array, args[0], builder.add(args[1], args[1].type(row * LANES)))
            for row in range(LANES)
        ]
        rows = [builder.load(place, align=8) for place in places]
        for bit in (1 << power for power in range(LANES.bit_length() - 1)):
            # Swap this bit of the row number with the same bit of the lane number.
            low = [LANES + k - bit if k & bit else k for k in range(LANES)]
            high = [LANES + k if k & bit else k + bit for k in range(LANES)]
            for row in (row for row in range(LANES) if not row & bit):
                a, b = rows[row], rows[row + bit]
                rows[row], rows[row + bit] = _shuffle(builder, a, b, low), _shuffle(builder, a, b, high)
        for place, row in zip(places, rows, strict=True):
            builder.store(row, place, align=8)

    return types.void(array, types.intp), emit
