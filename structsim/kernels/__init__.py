"""Compiled inner loops. They release the GIL, and their machine code is kept on disk.

A kernel works in arrays that its caller allocates. That lets numba leave out reference counting, which would cost
a quarter of the modal recurrence's time.
"""

from collections.abc import Callable
from typing import Any

from structsim.kernels.compiler import compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call. A product and a sum may be fused into one instruction."""
    return compiled(function, fastmath={"contract"})


def reduction(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be taken in any order, so that they vectorise."""
    return compiled(function, fastmath={"contract", "reassoc"})
