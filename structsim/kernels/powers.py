"""Logarithms and powers as polynomials. A loop that calls them vectorises, and one that calls the C library does not.

Each is right to about 1e-9.
"""

import math

import numpy as np

from structsim.kernels import kernel

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_ONE_BITS = int(np.float64(1.0).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Doubles near this one are whole numbers, held in the low bits. AVX2 has no other way between floats and integers.
_WHOLE = 1.5 * 2.0**_MANTISSA_BITS
_WHOLE_BITS = int(np.float64(_WHOLE).view(np.int64))
_WIDEST = 1000.0  # powers of two beyond this are cut off, short of the range of a double

# log2((1 + s) / (1 - s)) as a series in odd powers of s, and 2^f as a series in f.
_LOG = tuple(2 / (math.log(2) * order) for order in (1, 3, 5, 7, 9))
_EXP = tuple(math.log(2) ** order / math.factorial(order) for order in range(9))


@kernel
def log2(x: float) -> float:
    """The logarithm of x >= 0 to base 2. Zero gives -1023."""
    bits = np.float64(x).view(np.int64)
    biased = np.uint64(bits + (_ONE_BITS - _ROOT_HALF_BITS)) >> np.uint64(_MANTISSA_BITS)
    exponent = np.int64(biased) - _EXPONENT_BIAS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)  # from sqrt(1/2) to sqrt(2)
    whole = np.int64(exponent + _WHOLE_BITS).view(np.float64) - _WHOLE
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    s4 = s2 * s2
    series = _LOG[0] + _LOG[1] * s2 + s4 * (_LOG[2] + _LOG[3] * s2 + _LOG[4] * s4)
    return float(whole + s * series)


@kernel
def exp2(x: float) -> float:
    """2 to the power of x, which is held within +-1000."""
    x = x if x < _WIDEST else _WIDEST
    x = x if x > -_WIDEST else -_WIDEST
    rounded = x + _WHOLE
    f = x - (rounded - _WHOLE)  # from -1/2 to 1/2
    f2 = f * f
    f4 = f2 * f2
    # The terms are summed in pairs, so that few of the operations wait for each other.
    low = _EXP[0] + _EXP[1] * f + f2 * (_EXP[2] + _EXP[3] * f)
    high = _EXP[4] + _EXP[5] * f + f2 * (_EXP[6] + _EXP[7] * f) + _EXP[8] * f4
    whole_power = np.int64((np.float64(rounded).view(np.int64) << _MANTISSA_BITS) + _ONE_BITS).view(np.float64)
    return float((low + f4 * high) * whole_power)


@kernel
def power(x: float, exponent: float) -> float:
    """x >= 0 to a power."""
    return exp2(exponent * log2(x))
