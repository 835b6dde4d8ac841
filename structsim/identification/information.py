"""The Fisher information of the modal model.

Each parameter changes a band's covariance by w (u v* + v u*), and its mean by u (g x), for a weight w and vectors that
many parameters share. The information then needs only the vectors' inner products. The mean's part joins in as extra
entries of v.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation
from structsim.identification.spectra import END_EFFECTS, Bands, adjoint
from structsim.kernels import reduction

_CHUNK = 128  # bands at a time, which bounds the memory that the inner products take


class _Directions(NamedTuple):
    """For each parameter, which vectors are its u and its v, and its weight in each band."""

    left: Array
    right: Array
    weights: Array


def information(model: Evaluation) -> Array:
    """The expected second derivatives of the cost, in the order of `Parameters.vector`."""
    model = _at_centres(model)
    vectors, numbers = _vectors(model)
    left, right, weights = _directions(model, numbers)
    total = np.zeros((len(left), len(left)))
    for chunk in np.array_split(np.arange(len(model.weights)), math.ceil(len(model.weights) / _CHUNK)):
        products = np.empty((math.comb(len(vectors) + 1, 2), 2, len(chunk)))
        _inner_products(np.ascontiguousarray(vectors[..., chunk[0] : chunk[-1] + 1]), products)
        chunk_weights = np.ascontiguousarray(weights[:, chunk])
        active = chunk_weights != 0
        starts = active.argmax(axis=1)
        stops = np.where(active.any(axis=1), len(chunk) - active[:, ::-1].argmax(axis=1), 0)
        _add_information(products, left, right, chunk_weights, starts, stops, total)
    return total


def _at_centres(model: Evaluation) -> Evaluation:
    """The model at the centre of each band, or of every other one where they are narrow enough for that."""
    bands = model.bands
    counts = bands.counts.astype(float)
    dropped = np.flatnonzero(counts[:-1] > 1)  # between single bins, the information need not vary smoothly
    dropped = dropped[dropped % 2 == 1] if bands.narrow else dropped[:0]
    counts[dropped - 1] += counts[dropped] / 2
    counts[dropped + 1] += counts[dropped] / 2
    kept = np.delete(np.arange(len(counts)), dropped)
    known = model.parameters.gains.shape[1]
    merge = scipy.linalg.block_diag(np.eye(bands.channels), np.tile(np.eye(known), 2))
    centred = Bands(counts[kept], bands.centres[kept, None], merge @ bands.matrices[kept] @ merge.T, bands.floor, False)
    return Evaluation(model.parameters, centred, model.weights[kept])


def _vectors(model: Evaluation) -> tuple[Array, dict[str, Array]]:
    """The whitened vectors, (vector, entry, real or imaginary, band), and the numbers of those in each family."""
    parameters = model.parameters
    modes = model.whitener @ parameters.shapes * model.responses
    root = adjoint(model.bands.regressor_root)
    channels = model.bands.channels
    # Each family's entries for the covariance, and then those for the mean.
    shape = np.hstack([model.whitener @ model.channel_by_mode, root @ adjoint(model.modal_transfer[:, :, 0])])
    delay = np.hstack([adjoint(model.root), root @ adjoint(model.transfer[:, :, 0])])
    by_frequency, by_damping = model.response_slopes
    families = {
        "channel": model.whitener,
        "mode": modes,
        "source": modes @ parameters.forces.T,
        "shape": shape,
        "frequency": shape * (by_frequency / model.responses**2).conj(),
        "damping": shape * (by_damping / model.responses**2).conj(),
        "delay": delay * (2j * np.pi * model.bands.centres[:, None, None]),
        "regressor": np.pad(root, ((0, 0), (channels, 0), (0, 0))),
    }
    vectors = np.zeros((sum(family.shape[2] for family in families.values()), shape.shape[1], 2, len(shape)))
    numbers = {}
    start = 0
    for name, family in families.items():
        _, entries, count = family.shape
        vectors[start : start + count, :entries, 0] = family.real.T
        vectors[start : start + count, :entries, 1] = family.imag.T
        numbers[name] = np.arange(start, start + count)
        start += count
    return vectors, numbers


def _directions(model: Evaluation, numbers: dict[str, Array]) -> _Directions:
    channel = numbers["channel"]
    mode = numbers["mode"]
    source = numbers["source"]
    ones = np.ones(len(model.weights))
    fields = {
        "log_frequencies": (mode, numbers["frequency"], ones),
        "log_damping": (mode, numbers["damping"], ones),
        "shapes": (channel[:, None], numbers["shape"], ones),
        "forces": (mode, source[:, None], model.colours.T[:, None, :]),
        "gains": (mode[:, None], numbers["regressor"], ones),
        "direct": (channel[:, None], numbers["regressor"][END_EFFECTS:], ones),
        "delays": (channel, numbers["delay"], ones),
        "colours": (source[:, None], source[:, None], model.colours.T[:, None, :] * model.weights.T / 2),
        "noise": (channel[:, None], channel[:, None], model.noise.T[:, None, :] * model.noise_weights.T / 2),
    }
    lefts = []
    rights = []
    weights = []
    for name in model.parameters.slices:
        shape = getattr(model.parameters, name).shape
        left, right, weight = fields[name]
        lefts.append(np.broadcast_to(left, shape).ravel())
        rights.append(np.broadcast_to(right, shape).ravel())
        weights.append(np.broadcast_to(weight, (*shape, len(ones))).reshape(-1, len(ones)))
    scale = np.sqrt(2 * model.bands.counts)
    return _Directions(np.concatenate(lefts), np.concatenate(rights), np.concatenate(weights) * scale)


@reduction
def _inner_products(vectors: Array, products: Array) -> None:
    """a* b in each band, for b <= a, in the order of `_packed`. Both arrays end in (real or imaginary, band)."""
    count, entries, _, bands = vectors.shape
    for a in range(count):
        for b in range(a + 1):
            product = products[_packed(a, b)]
            for k in range(bands):
                product[0, k] = 0.0
                product[1, k] = 0.0
            for entry in range(entries):
                x = vectors[a, entry]
                y = vectors[b, entry]
                for k in range(bands):
                    real = x[0, k] * y[0, k] + x[1, k] * y[1, k]
                    imaginary = x[0, k] * y[1, k] - x[1, k] * y[0, k]
                    product[0, k] += real
                    product[1, k] += imaginary


@reduction
def _packed(a: int, b: int) -> int:
    """The place of a pair in a packed triangle."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@reduction
def _add_information(
    products: Array, left: Array, right: Array, weights: Array, starts: Array, stops: Array, total: Array
) -> None:
    """Add the sum over bands of w_a w_b Re[(v_a* u_b)(v_b* u_a) + (v_a* v_b)(u_b* u_a)]."""
    for a in range(len(left)):
        for b in range(a + 1):
            vu = products[_packed(right[a], left[b])]
            uv = products[_packed(left[a], right[b])]
            vv = products[_packed(right[a], right[b])]
            uu = products[_packed(left[a], left[b])]
            reals = 0.0
            crossed = 0.0
            straight = 0.0
            # Unsigned indices cannot wrap around, which lets the loop vectorise.
            for k in range(np.uint64(max(starts[a], starts[b])), np.uint64(min(stops[a], stops[b]))):
                weight = weights[a, k] * weights[b, k]
                reals += weight * (vu[0, k] * uv[0, k] + vv[0, k] * uu[0, k])
                crossed += weight * vu[1, k] * uv[1, k]
                straight += weight * vv[1, k] * uu[1, k]
            # A product that is stored in the other order is the conjugate.
            if (right[a] < left[b]) != (left[a] < right[b]):
                crossed = -crossed
            if (right[a] < right[b]) != (left[a] < left[b]):
                straight = -straight
            total[a, b] += reals + crossed + straight
            total[b, a] = total[a, b]
