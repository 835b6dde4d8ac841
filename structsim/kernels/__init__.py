"""Compiled inner loops. They release the GIL, and are cached on disk.

A kernel works in arrays that its caller allocates. That lets numba leave out reference counting, which would cost
a quarter of the modal recurrence's time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def _compiled(function: Callable[..., Any], fastmath: set[str]) -> Any:
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "forceinline": True,
        "_nrt": False,
        "fastmath": fastmath,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(**options)(function)


kernel = partial(_compiled, fastmath={"contract"})
reduction = partial(
    _compiled, fastmath={"contract", "reassoc"}
)  # its sums may be taken in any order, so they vectorise
