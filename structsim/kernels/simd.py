"""A vector of 16 doubles for numba. No other module imports llvmlite.

LLVM maps the vector onto whatever registers the CPU has. Plain loops cannot keep an accumulator or a
recurrence's state in vector registers, and run several times slower.

A strip is as many of a vector's lanes as let six sums stay in the registers: all with AVX-512, and otherwise half.

Vectors take +, - and *. Indices count elements from the start of a C-contiguous array, and are not checked. The
array's type is: a kernel that would misread it does not compile.

Each operation below is a numba intrinsic. It takes the types of its arguments, and returns its signature with the
function that emits its instructions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import TypingError, extending, types
from numba.extending import models, register_model
from numpy.typing import DTypeLike

from structsim.arrays import Array
from structsim.kernels.compiler import processor_has

LANES = 16
STRIP = LANES if processor_has("avx512f") else LANES // 2
Vector: TypeAlias = Any  # in annotations; a vector exists only inside a kernel

_CACHE_LINE = 64  # bytes
_TINY = 1e-200  # far under any physical value, and far enough over 1e-308 to decay for a block of steps
_BITS = [1 << power for power in range(LANES.bit_length() - 1)]  # of a lane's number
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
_BYTE_POINTER = ir.IntType(8).as_pointer()

intrinsic: Any = extending.intrinsic  # its annotation keeps the first argument, which callers do not pass


class _VectorType(types.Type):
    """The vector or a strip, as numba's type inference sees it."""

    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"float64x{lanes}")
        self.lanes = lanes
        self.in_llvm = ir.VectorType(ir.DoubleType(), lanes)


vector = _VectorType(LANES)
strip = _VectorType(STRIP)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The vector, as LLVM holds it."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.in_llvm)


def aligned_empty(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    count = math.prod(shape)
    memory = np.empty(count + LANES, dtype)
    bytes_to_next_line = -memory.ctypes.data % _CACHE_LINE
    start = bytes_to_next_line // memory.itemsize
    return memory[start : start + count].reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    """Zeros of float64 that start on a cache line."""
    array = aligned_empty(*shape)
    array.fill(0.0)
    return array


# Memory


def _check_access(operation: str, array: Any, index: Any, *, writes: bool, single: bool = True) -> None:
    """Refuse types for which the LANES elements from `index` are not a row of floats. `single` allows float32."""
    dtypes = [types.float64, types.float32] if single else [types.float64]
    if not isinstance(array, types.Array) or array.ndim == 0:
        needed = "an array of at least one dimension"
    elif array.dtype not in dtypes:
        needed = "an array of " + " or ".join(map(str, dtypes))
    elif array.layout != "C" or not array.aligned:
        needed = "an aligned, C-contiguous array"
    elif writes and not array.mutable:
        needed = "a writable array"
    elif not isinstance(index, types.Integer):
        needed = "one whole number as its index"
    else:
        return
    raise TypingError(f"{operation} needs {needed}, but was given {array} and {index}")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: int = LANES) -> Any:
    """A pointer to the elements from `index`."""
    element = context.get_data_type(array_type.dtype)
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(element, lanes).as_pointer())


def _element_bytes(array_type: Any) -> int:
    return int(array_type.dtype.bitwidth) // 8


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES], of float64 or float32."""
    return _load(vector, array, index)


@intrinsic
def load_strip(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + STRIP]"""
    return _load(strip, array, index)


def _load(kind: Any, array: Any, index: Any) -> Any:
    _check_access("load", array, index, writes=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, start = args
        value = builder.load(_address(context, builder, array, source, start, kind.lanes), align=_element_bytes(array))
        return builder.fpext(value, kind.in_llvm) if array.dtype == types.float32 else value

    return kind(array, types.intp), emit


def _kind(value: Any) -> Any:
    """Of an argument that may be a strip. Any other must be a vector."""
    return strip if value == strip else vector


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array.flat[index : index + LANES] = value, for float64 or float32. A strip fills only its own lanes."""
    _check_access("store", array, index, writes=True)
    kind = _kind(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, start, stored = args
        if array.dtype == types.float32:
            stored = builder.fptrunc(stored, ir.VectorType(ir.FloatType(), kind.lanes))
        builder.store(stored, _address(context, builder, array, target, start, kind.lanes), align=_element_bytes(array))

    return types.void(array, types.intp, kind), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array.flat[index : index + LANES] for a later store. An index past the end does no harm."""
    _check_access("prefetch", array, index, writes=True)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, *args), _BYTE_POINTER)
        for_writing = _INDEX(1)
        into_nearest_cache = _INDEX(3)
        as_data = _INDEX(1)
        for offset in range(0, LANES * _element_bytes(array), _CACHE_LINE):
            line = builder.gep(start, [_INDEX(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, for_writing, into_nearest_cache, as_data])

    return types.void(array, types.intp), emit


@intrinsic
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose, in place, the LANES x LANES tile of float64 that starts at `index`."""
    _check_access("transpose", array, index, writes=True, single=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, first = args
        starts = [builder.add(first, first.type(row * LANES)) for row in range(LANES)]
        places = [_address(context, builder, array, target, start) for start in starts]
        rows = [builder.load(place, align=_element_bytes(array)) for place in places]
        for bit in _BITS:
            _swap_bit(builder, rows, bit)
        for place, row in zip(places, rows, strict=True):
            builder.store(row, place, align=_element_bytes(array))

    return types.void(array, types.intp), emit


def _swap_bit(builder: Any, rows: list[Any], bit: int) -> None:
    """Move a tile's entries so that this bit of the row's number and of the lane's number change places."""
    low = [LANES + k - bit if k & bit else k for k in range(LANES)]
    high = [LANES + k if k & bit else k + bit for k in range(LANES)]
    for row in range(LANES):
        if not row & bit:
            pair = rows[row], rows[row + bit]
            rows[row] = _shuffle(builder, *pair, low)
            rows[row + bit] = _shuffle(builder, *pair, high)


# LLVM's own operations


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """These lanes of two vectors. The second one's are numbered from LANES."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _call(builder: Any, name: str, result: Any, args: Any) -> Any:
    """Call one of LLVM's intrinsic functions, which a module declares once."""
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(result, [arg.type for arg in args]), name)
    return builder.call(builder.module.globals[name], args)


def _absolute(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{LANES}f64", _VECTOR, [value])


def _larger(builder: Any, a: Any, b: Any) -> Any:
    """a in the lanes where a > b, and b in the rest."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


# Lane by lane


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _splat(vector)


@intrinsic
def splat_strip(_: Any, number: Any) -> Any:
    """The number in every lane of a strip."""
    return _splat(strip)


def _splat(kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(kind.in_llvm, ir.Undefined), args[0], _INDEX(0))
        return _shuffle(builder, first, first, [0] * kind.lanes)

    return kind(types.float64), emit


def _define_operator(operation: Any, instruction: str) -> None:
    """Let a Python operator stand for an LLVM instruction on two vectors."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return vector(vector, vector), emit

    @extending.overload(operation, strict=False)
    def of_vectors(a: Any, b: Any) -> Any:
        if a == b == vector:
            return lambda a, b: apply(a, b)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, of vectors or of strips."""
    kind = _kind(c)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{kind.lanes}f64", kind.in_llvm, args)

    return kind(kind, kind, kind), emit


@intrinsic
def size(_: Any, value: Any) -> Any:
    """|value|"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _absolute(builder, args[0])

    return vector(vector), emit


@intrinsic
def larger_size(_: Any, peak: Any, value: Any) -> Any:
    """max(peak, |value|)"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _larger(builder, _absolute(builder, args[1]), args[0])

    return vector(vector, vector), emit


@intrinsic
def where_above(_: Any, a: Any, b: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where a > b, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return vector(vector, vector, vector, vector), emit


@intrinsic
def flush_tiny(_: Any, value: Any) -> Any:
    """Zero the tiny lanes. A free decay would otherwise reach subnormal numbers, which are slow."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tiny = builder.fcmp_ordered("<", _absolute(builder, args[0]), ir.Constant(_VECTOR, [_TINY] * LANES))
        return builder.select(tiny, ir.Constant(_VECTOR, [0.0] * LANES), args[0])

    return vector(vector), emit


# From a vector to a number


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """value[index]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float64(vector, types.intp), emit


@intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, set where a > b."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, vector), emit


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the two halves of a vector, then the halves of that, until one number is left."""
    for bit in reversed(_BITS):
        partners = _shuffle(builder, value, value, [k ^ bit for k in range(LANES)])
        value = combine(value, partners)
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
        return _fold(builder, args[0], lambda a, b: _larger(builder, a, b))

    return types.float64(vector), emit
