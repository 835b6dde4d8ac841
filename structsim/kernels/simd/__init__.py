"""Vectors of 16 numbers for numba. No other package imports llvmlite.

LLVM maps a vector onto whatever registers the CPU has. Plain loops cannot keep an accumulator or a
recurrence's state in vector registers, and run several times slower.

There are three kinds. A plain vector holds doubles, and a single one holds float32. A strip is as many of a plain
vector's lanes as fill two registers: all with AVX-512, and otherwise half.

Vectors of one kind take +, - and *. Indices count elements from the start of a C-contiguous array, and are not checked.
The array's type is: a kernel that would misread it does not compile.

Each operation is a numba intrinsic. It takes the types of its arguments, and returns its signature with the function
that emits its instructions.
"""

from structsim.kernels.simd.arithmetic import (
    fma,
    lane,
    lanes_above,
    larger_size,
    largest,
    size,
    splat,
    splat_single,
    splat_strip,
    total,
    where_above,
)
from structsim.kernels.simd.kinds import LANES, STRIP, Vector
from structsim.kernels.simd.memory import (
    aligned_empty,
    aligned_zeros,
    load,
    load_single,
    load_strip,
    prefetch,
    prefetch_to_read,
    stack_array,
    store,
    transpose,
)
from structsim.kernels.simd.subnormals import flush_subnormals, flush_tiny, restore_subnormals

__all__ = [
    "LANES",
    "STRIP",
    "Vector",
    "aligned_empty",
    "aligned_zeros",
    "flush_subnormals",
    "flush_tiny",
    "fma",
    "lane",
    "lanes_above",
    "larger_size",
    "largest",
    "load",
    "load_single",
    "load_strip",
    "prefetch",
    "prefetch_to_read",
    "restore_subnormals",
    "size",
    "splat",
    "splat_single",
    "splat_strip",
    "stack_array",
    "store",
    "total",
    "transpose",
    "where_above",
]
