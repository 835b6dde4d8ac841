"""The kinds of vector, as numba and LLVM see them, and the instructions that several operations emit."""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import TypingError, extending, types
from numba.extending import models, register_model

from structsim.kernels.compiler import processor_has

LANES = 16
STRIP = LANES if processor_has("avx512f") else LANES // 2
Vector: TypeAlias = Any  # in annotations; a vector exists only inside a kernel

BITS = [1 << power for power in range(LANES.bit_length() - 1)]  # of a lane's number
INDEX = ir.IntType(32)

intrinsic: Any = extending.intrinsic  # its annotation keeps the first argument, which callers do not pass


class Kind(types.Type):
    """A vector, as numba's type inference sees it."""

    def __init__(self, element: Any, lanes: int = LANES) -> None:
        super().__init__(name=f"{element}x{lanes}")
        self.element = element
        self.lanes = lanes
        self.in_llvm = ir.VectorType(ir.FloatType() if element == types.float32 else ir.DoubleType(), lanes)


@register_model(Kind)
class _KindModel(models.PrimitiveModel):
    """A vector, as LLVM holds it."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.in_llvm)


plain = Kind(types.float64)
strip = Kind(types.float64, STRIP)
single = Kind(types.float32)


def kind_of(value: Any) -> Any:
    """The type of an argument that must be a vector."""
    if not isinstance(value, Kind):
        raise TypingError(f"a vector is needed, but {value} was given")
    return value


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """These lanes of two vectors. The second one's are numbered after the first one's."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(lanes)), lanes))


def call(builder: Any, name: str, result: Any, args: Any) -> Any:
    """Call one of LLVM's intrinsic functions, which a module declares once."""
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(result, [arg.type for arg in args]), name)
    return builder.call(builder.module.globals[name], args)


def on_stack(builder: Any, llvm_type: Any) -> Any:
    """A pointer to room for a value. It is made once for the function, even if it is asked for in a loop."""
    with builder.goto_entry_block():
        return builder.alloca(llvm_type)


def by_lane(builder: Any, function: str, args: Any) -> Any:
    """One of LLVM's functions of numbers, on vectors of one kind."""
    vector = args[0].type
    return call(builder, f"llvm.{function}.v{vector.count}{vector.element.intrinsic_name}", vector, args)
