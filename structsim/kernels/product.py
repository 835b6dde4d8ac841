"""The small matrix product behind mode superposition and FIR filtering."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, Vector, fma, load, splat

ROWS = 4  # rows summed at once: each vector loaded is used four times, and the sums still fit the registers


@kernel
def four_rows(left: Array, start: int, spacing: int, right: Array, depth: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Row r = 0..3 of the result is the sum over k < depth of left[start + r spacing + k] right[k, :]."""
    first = left[start:]
    second = left[start + spacing :]
    third = left[start + 2 * spacing :]
    fourth = left[start + 3 * spacing :]
    a = b = c = d = splat(0.0)
    for k in range(depth):
        row = load(right, k * LANES)
        a = fma(splat(first[k]), row, a)
        b = fma(splat(second[k]), row, b)
        c = fma(splat(third[k]), row, c)
        d = fma(splat(fourth[k]), row, d)
    return a, b, c, d
