"""Arrays for vectors, and the ways between the two."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import TypingError, extending, types
from numpy.typing import DTypeLike

from structsim.arrays import Array
from structsim.kernels.simd.kinds import (
    BITS,
    INDEX,
    LANES,
    call,
    intrinsic,
    kind_of,
    on_stack,
    plain,
    shuffle,
    single,
    strip,
)

_CACHE_LINE = 64  # bytes
_BYTE_POINTER = ir.IntType(8).as_pointer()

_of_constants: Any = extending.intrinsic(prefer_literal=True)


def aligned_empty(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    return _aligned(np.empty, shape, np.dtype(dtype))


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line. Those of a large array take memory only where they are written."""
    return _aligned(np.zeros, shape, np.dtype(dtype))


def _aligned(allocate: Callable[..., Array], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    memory = allocate(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # a third of the time of `memory.ctypes`
    return np.ndarray(shape, dtype, memory, -address % _CACHE_LINE)


@_of_constants
def stack_array(_: Any, rows: Any, columns: Any) -> Any:
    """An empty array of float64, which lasts until the kernel that makes it returns. Its shape must be constant.

    LLVM knows that no other array overlaps it, and so can keep its values in registers.
    """
    if not all(isinstance(length, types.IntegerLiteral) for length in (rows, columns)):
        raise TypingError("stack_array needs a constant shape")
    array_type = types.Array(types.float64, 2, "C")
    shape = rows.literal_value, columns.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        storage = on_stack(builder, ir.ArrayType(ir.DoubleType(), math.prod(shape)))
        item = _element_bytes(array_type)
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array,
            data=builder.bitcast(storage, ir.DoubleType().as_pointer()),
            shape=[context.get_constant(types.intp, length) for length in shape],
            strides=[context.get_constant(types.intp, stride) for stride in (shape[1] * item, item)],
            itemsize=item,
            meminfo=None,
        )
        return array._getvalue()

    return array_type(rows, columns), emit


def _check_access(operation: str, array: Any, index: Any, *, writes: bool) -> None:
    """Refuse types for which the LANES elements from `index` are not a row of floats."""
    if not isinstance(array, types.Array) or array.ndim == 0:
        needed = "an array of at least one dimension"
    elif array.dtype not in (types.float64, types.float32):
        needed = "an array of float64 or float32"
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


def _converted(context: Any, builder: Any, value: Any, element: Any) -> Any:
    """A vector of float32 or float64, as one of either."""
    wanted = ir.VectorType(context.get_data_type(element), value.type.count)
    if value.type == wanted:
        return value
    return builder.fpext(value, wanted) if element == types.float64 else builder.fptrunc(value, wanted)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES]"""
    return _load(plain, array, index)


@intrinsic
def load_strip(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + STRIP]"""
    return _load(strip, array, index)


@intrinsic
def load_single(_: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES], as float32."""
    return _load(single, array, index)


def _load(kind: Any, array: Any, index: Any) -> Any:
    _check_access("load", array, index, writes=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, start = args
        value = builder.load(_address(context, builder, array, source, start, kind.lanes), align=_element_bytes(array))
        return _converted(context, builder, value, kind.element)

    return kind(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array.flat[index : index + LANES] = value. A strip fills only its own lanes."""
    _check_access("store", array, index, writes=True)
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, start, stored = args
        stored = _converted(context, builder, stored, array.dtype)
        builder.store(stored, _address(context, builder, array, target, start, kind.lanes), align=_element_bytes(array))

    return types.void(array, types.intp, kind), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array.flat[index : index + LANES] for a later store. An index past the end does no harm."""
    return _prefetch(array, index, writes=True)


@intrinsic
def prefetch_to_read(_: Any, array: Any, index: Any) -> Any:
    """The same for a later load."""
    return _prefetch(array, index, writes=False)


def _prefetch(array: Any, index: Any, *, writes: bool) -> Any:
    _check_access("prefetch", array, index, writes=writes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, *args), _BYTE_POINTER)
        for_writing = INDEX(int(writes))
        into_nearest_cache = INDEX(3)
        as_data = INDEX(1)
        for offset in range(0, LANES * _element_bytes(array), _CACHE_LINE):
            line = builder.gep(start, [INDEX(offset)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, for_writing, into_nearest_cache, as_data])

    return types.void(array, types.intp), emit


@intrinsic
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose, in place, the LANES x LANES tile that starts at `index`."""
    _check_access("transpose", array, index, writes=True)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, first = args
        starts = [builder.add(first, first.type(row * LANES)) for row in range(LANES)]
        places = [_address(context, builder, array, target, start) for start in starts]
        rows = [builder.load(place, align=_element_bytes(array)) for place in places]
        for bit in BITS:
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
            rows[row] = shuffle(builder, *pair, low)
            rows[row + bit] = shuffle(builder, *pair, high)
