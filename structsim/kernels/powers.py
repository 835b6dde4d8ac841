"""Logarithms and powers as polynomials. A loop that calls them vectorises, and one that calls the C library does not.

Each is continuous, and right to better than 1e-7. Their speed depends on how many operations wait for each other,
so they do not divide, and they sum their terms in pairs (Estrin's scheme).
"""

import math
from collections.abc import Callable

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_ONE_BITS = int(np.float64(1.0).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Doubles near this one are whole numbers, held in the low bits. AVX2 has no other way between floats and integers.
_WHOLE = 1.5 * 2.0**_MANTISSA_BITS
_WHOLE_BITS = int(np.float64(_WHOLE).view(np.int64))
_LOWEST = -500.0  # lower powers of two are cut off, so that products of them are not subnormal, and slow


def _fit(function: Callable[[Array], Array], low: float, high: float, terms: int) -> tuple[float, ...]:
    """The coefficients of function(x) / x, from the constant up. It is exact at both ends, so that pieces join."""
    nodes = low + (high - low) * np.sin(np.linspace(0, math.pi / 2, terms)) ** 2  # Chebyshev's extreme points
    nodes[nodes == 0] = 1e-300
    return tuple(np.linalg.solve(np.vander(nodes, increasing=True), function(nodes) / nodes).tolist())


_LOG_NEAR_ONE = _fit(lambda x: np.log1p(x) / math.log(2), math.sqrt(0.5) - 1, math.sqrt(2) - 1, terms=9)
_LOG_TO_TWO = _fit(lambda x: np.log1p(x) / math.log(2), 0.0, 1.0, terms=9)
_EXP = _fit(lambda x: np.expm1(x * math.log(2)), -0.5, 0.5, terms=6)


@kernel
def _nine_terms(c: tuple[float, ...], x: float) -> float:
    """c[0] x + c[1] x^2 + ... + c[8] x^9."""
    x2 = x * x
    x4 = x2 * x2
    low = c[1] + c[2] * x + x2 * (c[3] + c[4] * x)
    high = c[5] + c[6] * x + x2 * (c[7] + c[8] * x)
    return c[0] * x + x2 * low + (x4 * x2) * high


@kernel
def log2(x: float) -> float:
    """The logarithm of x >= 0 to base 2. Zero gives -1023."""
    bits = np.float64(x).view(np.int64)
    biased = np.uint64(bits + (_ONE_BITS - _ROOT_HALF_BITS)) >> np.uint64(_MANTISSA_BITS)
    exponent = np.int64(biased) - _EXPONENT_BIAS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)  # from sqrt(1/2) to sqrt(2)
    whole = np.int64(exponent + _WHOLE_BITS).view(np.float64) - _WHOLE
    return float(whole + _nine_terms(_LOG_NEAR_ONE, mantissa - 1))


@kernel
def log2_one_plus(x: float) -> float:
    """log2(1 + x), for x from 0 to 1."""
    return _nine_terms(_LOG_TO_TWO, x)


@kernel
def exp2(x: float) -> float:
    """2 to the power of x < 1023. Below -500, x counts as -500."""
    x = max(x, _LOWEST)
    rounded = x + _WHOLE
    f = x - (rounded - _WHOLE)  # from -1/2 to 1/2
    f2 = f * f
    low = 1 + _EXP[0] * f + f2 * (_EXP[1] + _EXP[2] * f)
    high = _EXP[3] + _EXP[4] * f + _EXP[5] * f2
    whole_power = np.int64((np.float64(rounded).view(np.int64) << _MANTISSA_BITS) + _ONE_BITS).view(np.float64)
    return float((low + (f2 * f2) * high) * whole_power)


@kernel
def power(x: float, exponent: float) -> float:
    """x >= 0 to a power."""
    return exp2(exponent * log2(x))
