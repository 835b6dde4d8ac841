"""Keeping clear of subnormal numbers, which a decay reaches, and on which x86 processors can be 100 times slower."""

from typing import Any

from llvmlite import ir
from numba import types

from structsim.kernels.compiler import processor_has
from structsim.kernels.simd.kinds import INDEX, by_lane, call, intrinsic, kind_of, on_stack

_TINY = 1e-200  # far under any physical value, and far enough over 1e-308 to decay for a block of steps
_IS_X86 = processor_has("sse2")
_FLUSH = 1 << 15 | 1 << 6  # of x86's register MXCSR: "flush to zero" for results, and "denormals are zeros" for inputs


@intrinsic
def flush_tiny(_: Any, value: Any) -> Any:
    """Zero the tiny lanes of doubles."""
    kind = kind_of(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tiny = builder.fcmp_ordered("<", by_lane(builder, "fabs", args), ir.Constant(kind.in_llvm, _TINY))
        return builder.select(tiny, ir.Constant(kind.in_llvm, 0.0), args[0])

    return kind(kind), emit


@intrinsic
def flush_subnormals(_: Any) -> Any:
    """Have this thread's arithmetic take them as zero. It returns the mode to give to `restore_subnormals`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _IS_X86:
            return INDEX(0)
        place = on_stack(builder, INDEX)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), [place])
        mode = builder.load(place)
        _set_mode(builder, builder.or_(mode, INDEX(_FLUSH)))
        return mode

    return types.int32(), emit


@intrinsic
def restore_subnormals(_: Any, mode: Any) -> Any:
    """Undo `flush_subnormals`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if _IS_X86:
            _set_mode(builder, args[0])

    return types.void(types.int32), emit


def _set_mode(builder: Any, mode: Any) -> None:
    place = on_stack(builder, INDEX)
    builder.store(mode, place)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), [place])
