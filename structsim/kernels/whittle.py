"""The matrix algebra of Whittle's likelihood, band by band. `identification.likelihood` has the model and its symbols.

Every array is a stack of matrices in `planes`, one for each band, apart from the shapes.
"""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.planes import (
    factorise,
    load_row,
    multiply,
    multiply_real,
    product_row,
    square_lower,
    store_row,
    subtract_product,
)
from structsim.kernels.simd import LANES, fma, load, splat, store, total


@kernel
def band_products(signals: Array, bounds: Array, out: Array) -> None:
    """S* S, for the rows S between each two bounds."""
    for band in range(len(out)):
        rows = signals[bounds[band] : bounds[band + 1]]
        multiply(rows, rows, out[band])


@kernel
def modal_covariances(responses: Array, force_spectra: Array, response_products: Array, covariances: Array) -> None:
    """H Q H*, summed over the nodes. `responses` has a conjugated row for each node, and Q is real."""
    _, modes, _, width = covariances.shape
    for band in range(len(covariances)):
        for mode in range(modes):
            for start in range(0, width, LANES):
                real, imaginary = product_row(responses[band], responses[band], mode, start, 0, responses.shape[1])
                store_row(response_products[band], mode, start, real, imaginary)
                forces = load(force_spectra[band], mode * width + start)
                store_row(covariances[band], mode, start, forces * real, forces * imaginary)


@kernel
def invert_covariances(
    modal: Array,
    shapes: Array,
    noise: Array,
    mode_by_channel: Array,
    roots: Array,
    whiteners: Array,
    precisions: Array,
    log_determinants: Array,
) -> None:
    """The outputs' covariances Phi M Phi' + N, factorised and inverted. `shapes` is Phi'."""
    for band in range(len(roots)):
        multiply_real(modal[band], shapes, mode_by_channel[band])
        multiply_real(mode_by_channel[band], shapes, roots[band])
        for channel in range(noise.shape[1]):
            roots[band, channel, 0, channel] += noise[band, channel]
        log_determinants[band] = factorise(roots[band], whiteners[band])
        square_lower(whiteners[band], precisions[band])


@kernel
def residual_spectra(
    outputs: Array, cross: Array, known: Array, advance: Array, transfer: Array, by_known: Array, observed: Array
) -> None:
    """The spectra of the residual r = A y - T x: `by_known` is that of x r*, and `observed` that of r r*.

    `outputs`, `cross` and `known` are those of y y*, x y* and x x*. `advance` is A's diagonal, and `transfer` is T*.
    """
    _, channels, _, width = outputs.shape
    for band in range(len(outputs)):
        for start in range(0, width, LANES):
            later_real, later_imaginary = load_row(advance[band], 0, start)
            for row in range(cross.shape[1]):
                real, imaginary = load_row(cross[band], row, start)
                turned_real = real * later_real + imaginary * later_imaginary
                turned_imaginary = imaginary * later_real - real * later_imaginary
                store_row(by_known[band], row, start, turned_real, turned_imaginary)
            for row in range(channels):
                # The conjugate of this row of A* A gives each entry's turn.
                cosine, sine = product_row(advance[band], advance[band], row, start, 0, 1)
                real, imaginary = load_row(outputs[band], row, start)
                store_row(
                    observed[band], row, start, real * cosine + imaginary * sine, imaginary * cosine - real * sine
                )
        subtract_product(transfer[band], by_known[band], observed[band])
        subtract_product(known[band], transfer[band], by_known[band])
        subtract_product(by_known[band], transfer[band], observed[band])


@kernel
def traces_of_products(first: Array, second: Array, traces: Array) -> None:
    """Of two Hermitian matrices."""
    for band in range(len(traces)):
        sums = splat(0.0)
        for place in range(0, first[band].size, LANES):
            sums = fma(load(first[band], place), load(second[band], place), sums)
        traces[band] = total(sums)


@kernel
def products(first: Array, second: Array, out: Array) -> None:
    """first* second"""
    for band in range(len(out)):
        multiply(first[band], second[band], out[band])


@kernel
def project(matrices: Array, shapes: Array, by_mode: Array, modal: Array) -> None:
    """For Hermitian matrices D: D Phi, and Phi' D Phi."""
    for band in range(len(matrices)):
        multiply_real(matrices[band], shapes, by_mode[band])
        multiply_real(by_mode[band], shapes, modal[band])


@kernel
def sum_real_products(first: Array, second: Array, weights: Array, out: Array) -> None:
    """Add the real part of first @ second, over all bands with these weights, to `out`."""
    width = out.shape[1]
    for band in range(len(weights)):
        for row in range(np.uint64(len(out))):
            for start in range(0, width, LANES):
                of_reals = splat(0.0)
                of_imaginaries = splat(0.0)
                for inner in range(np.uint64(second.shape[1])):
                    real, imaginary = load_row(second[band], np.int64(inner), start)
                    of_reals = fma(splat(first[band, row, 0, inner]), real, of_reals)
                    of_imaginaries = fma(splat(first[band, row, 1, inner]), imaginary, of_imaginaries)
                place = np.int64(row) * width + start
                store(out, place, fma(splat(weights[band]), of_reals - of_imaginaries, load(out, place)))
