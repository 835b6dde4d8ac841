"""Which faulty sensor, if any, would explain why a recording's mode shapes are not the known ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from damageml.detectors.modal.chart import Chart, Pairing
from structsim.arrays import Array

_USUAL_DISTANCE = 0.003  # the share of a shape's square that gains and conditions put outside its cluster
_LEAST_MISFIT = 3.0  # usual distances, on average over the modes, before any sensor is suspected
_EXPLAINED = 0.8  # of the misfit that mending a sensor must remove. Damage changes many entries, and is not mended so
_MUTE = 0.2  # of its usual share of the shapes, below which a sensor feels nothing


class ShapeMisfits(NamedTuple):
    """How far the shapes lie from the known ones, in usual distances. Each field adds up over stretches."""

    as_recorded: Array
    rewired: Array  # (channel, channel): with two sensors swapped, or on the diagonal with one reversed
    without: Array  # (channel,): with one sensor left out
    felt: Array  # (channel,): the sum of the squares of each sensor's entries
    due: Array  # (channel,): the same, if the shapes were the known ones
    modes: Array  # how many were seen


def shape_misfits(chart: Chart, pairing: Pairing) -> ShapeMisfits:
    """With Q the projector off a mode's cluster, its misfit is shape' Q shape, which each fault changes simply."""
    shapes = pairing.modes.shapes.T  # (mode, channel)
    assert pairing.modes.covariance is not None
    variances = np.diagonal(pairing.modes.covariance).reshape(len(shapes), chart.channels + 1)[:, 1:].sum(axis=1)
    weights = 1 / (_USUAL_DISTANCE + variances)
    off_cluster = np.eye(chart.channels) - chart.projectors[pairing.places]
    outside = np.einsum("mcd,md->mc", off_cluster, shapes)
    diagonal = np.einsum("mcc->mc", off_cluster)
    as_recorded = weights @ (outside * shapes).sum(axis=1)

    exchanged = shapes[:, None, :] - shapes[:, :, None]
    slope = outside[:, :, None] - outside[:, None, :]
    curvature = diagonal[:, :, None] + diagonal[:, None, :] - 2 * off_cluster
    changes = np.tensordot(weights, 2 * exchanged * slope + exchanged**2 * curvature, 1)
    np.fill_diagonal(changes, weights @ (4 * shapes * (shapes * diagonal - outside)))

    mending = outside / np.maximum(diagonal, _USUAL_DISTANCE)  # what to take off one entry, for the least misfit
    return ShapeMisfits(
        as_recorded=np.asarray(as_recorded),
        rewired=as_recorded + changes,
        without=as_recorded - weights @ (mending * outside),
        felt=weights @ shapes**2,
        due=weights @ (shapes - mending) ** 2,
        modes=np.array(len(shapes)),
    )


def sensor_fault(misfits: ShapeMisfits, names: Sequence[str]) -> str | None:
    """A phrase that names the fault, or None if no one fault explains the shapes."""
    if misfits.as_recorded <= _LEAST_MISFIT * misfits.modes:
        return None
    mended = (1 - _EXPLAINED) * misfits.as_recorded
    mute = np.flatnonzero((misfits.without < mended) & (misfits.felt < _MUTE**2 * misfits.due))
    if len(mute):
        return f"{names[mute[misfits.without[mute].argmin()]]} does not feel the structure's motion"
    first, second = sorted(divmod(int(misfits.rewired.argmin()), len(names)))
    if misfits.rewired[first, second] >= mended:
        return None
    if first == second:
        return f"{names[first]} seems to be reversed"
    return f"{names[first]} and {names[second]} seem to be swapped"
