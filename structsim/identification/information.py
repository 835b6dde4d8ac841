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
from structsim.kernels.fisher import add_information, inner_products
from structsim.kernels.planes import padded, to_planes
from structsim.kernels.simd import LANES, aligned_empty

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
    for start in range(0, len(model.weights), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        chunk_weights = padded(weights[:, chunk])
        products = aligned_empty(math.comb(len(vectors) + 1, 2), 2, chunk_weights.shape[1])
        inner_products(to_planes(vectors[:, :, chunk]), products)
        add_information(products, left, right, chunk_weights, _spans(chunk_weights), total)
    return total


def _spans(weights: Array) -> Array:
    """(parameter, 2): the bands between which each has any weight, widened to whole vectors."""
    active = np.count_nonzero(weights.reshape(len(weights), -1, LANES), axis=2) > 0
    starts = active.argmax(axis=1)
    stops = np.where(active.any(axis=1), active.shape[1] - active[:, ::-1].argmax(axis=1), 0)
    return LANES * np.column_stack([starts, stops])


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
    """The whitened vectors, (vector, entry, band), and the numbers of those in each family."""
    parameters = model.parameters
    modes = model.whitener @ parameters.shapes * model.responses
    root = adjoint(model.bands.regressor_root)
    channels = model.bands.channels
    # Each family's entries for the covariance, and then those for the mean.
    shape = np.hstack([model.whitener @ model.channel_by_mode, root @ model.modal_transfer[:, 0].conj()])
    delay = np.hstack([adjoint(model.root), root @ model.transfer[:, 0].conj()])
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
    vectors = np.zeros((sum(family.shape[2] for family in families.values()), shape.shape[1], len(shape)), complex)
    numbers = {}
    start = 0
    for name, family in families.items():
        _, entries, count = family.shape
        vectors[start : start + count, :entries] = family.T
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
