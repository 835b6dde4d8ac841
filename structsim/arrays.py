"""Array types, and the check that users' numbers pass on their way in."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structsim.errors import InputError

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no type information


def real_array(name: str, values: ArrayLike) -> Array:
    """`values` as float64, without a copy where they already are."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None


def finite_array(name: str, values: ArrayLike) -> Array:
    """`values` as float64, all finite."""
    array = real_array(name, values)
    if not np.isfinite(array).all():
        raise InputError(f"{name} is not finite: it holds NaN or infinity")
    return array


def read_only(array: Array) -> Array:
    """Lock an array that a cache hands out, so that no caller can change it for the others."""
    array.flags.writeable = False
    return array
