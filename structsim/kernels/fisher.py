"""The sums of `identification.information`, with a band in each lane."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.planes import load_row, store_row
from structsim.kernels.simd import LANES, fma, load, splat, total


@kernel
def _packed(a: int, b: int) -> int:
    """The place of a pair in a packed triangle."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@kernel
def inner_products(vectors: Array, products: Array) -> None:
    """a* b in each band, for b <= a, in the order of `_packed`. Both arrays end in (real or imaginary, band)."""
    count, entries, _, bands = vectors.shape
    for start in range(0, bands, LANES):
        for a in range(count):
            for b in range(a + 1):
                real = splat(0.0)
                imaginary = splat(0.0)
                for entry in range(entries):
                    a_real, a_imaginary = load_row(vectors[a], entry, start)
                    b_real, b_imaginary = load_row(vectors[b], entry, start)
                    real = fma(a_imaginary, b_imaginary, fma(a_real, b_real, real))
                    imaginary = fma(splat(-0.0) - a_imaginary, b_real, fma(a_real, b_imaginary, imaginary))
                store_row(products, _packed(a, b), start, real, imaginary)


@kernel
def add_information(products: Array, left: Array, right: Array, weights: Array, spans: Array, out: Array) -> None:
    """Add the sum over bands of w_a w_b Re[(v_a* u_b)(v_b* u_a) + (v_a* v_b)(u_b* u_a)]."""
    bands = weights.shape[1]
    for a in range(np.uint64(len(left))):
        for b in range(a + np.uint64(1)):
            first = max(spans[a, 0], spans[b, 0])
            stop = min(spans[a, 1], spans[b, 1])
            if first >= stop:
                continue
            vu = _packed(right[a], left[b])
            uv = _packed(left[a], right[b])
            vv = _packed(right[a], right[b])
            uu = _packed(left[a], left[b])
            # A product that is stored in the other order is the conjugate.
            crossed_sign = splat(1.0 if (right[a] < left[b]) == (left[a] < right[b]) else -1.0)
            straight_sign = splat(1.0 if (right[a] < right[b]) == (left[a] < left[b]) else -1.0)
            sums = splat(0.0)
            for start in range(first, stop, LANES):
                vu_real, vu_imaginary = load_row(products, vu, start)
                uv_real, uv_imaginary = load_row(products, uv, start)
                term = fma(crossed_sign, vu_imaginary * uv_imaginary, vu_real * uv_real)
                vv_real, vv_imaginary = load_row(products, vv, start)
                uu_real, uu_imaginary = load_row(products, uu, start)
                term = fma(straight_sign, vv_imaginary * uu_imaginary, fma(vv_real, uu_real, term))
                weight = load(weights, np.int64(a) * bands + start) * load(weights, np.int64(b) * bands + start)
                sums = fma(weight, term, sums)
            out[a, b] += total(sums)
            out[b, a] = out[a, b]
