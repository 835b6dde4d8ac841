"""Changes of the parameters that leave the model as it is, and what keeps a step from wandering along them.

A shape can trade its scale with its forces, and so can a colour; sources of one colour can be rotated into each other.
These directions are curved, so a long step along one spoils the fit. Their information is zero, and they are given a
curvature like that of their neighbours instead.
"""

import numpy as np

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation

_OWN_COLOUR_TURNING = 0.1  # of the full curvature: sources with their own colours do have to turn, a little at a time


def stiffen(curvature: Array, model: Evaluation, own_colours: bool) -> Array:
    """The curvature to step with."""
    parameters = model.parameters
    stiffened = curvature.copy()
    diagonal = np.diagonal(curvature)
    numbers = parameters.with_vector(np.arange(len(curvature)))
    for rows, shape in zip(numbers.shapes.T, parameters.shapes.T, strict=True):
        stiffened[np.ix_(rows, rows)] += diagonal[rows].mean() * np.outer(shape, shape) / (shape @ shape)
    for rows in numbers.colours:
        stiffened[np.ix_(rows, rows)] += np.outer(diagonal[rows], diagonal[rows]) / diagonal[rows].sum()
    for rows, block in zip(numbers.forces, _fading_curvature(model), strict=True):
        stiffened[np.ix_(rows, rows)] += block
    turns = _rotations(model)
    forces = parameters.slices["forces"]
    stiffened[forces, forces] += (_OWN_COLOUR_TURNING if own_colours else 1) * turns.T @ turns
    return stiffened


def _fading_curvature(model: Evaluation) -> Array:
    """For each source, the curvature that the information lacks as the source fades away.

    The covariance is quadratic in the forces, so their information vanishes with them, though the cost still rises.
    """
    values, vectors = np.linalg.eigh(np.tensordot(model.colours.T, model.by_force_covariance, 1))
    return 2 * (vectors * np.maximum(values, 0)[:, None, :]) @ vectors.swapaxes(1, 2)


def _rotations(model: Evaluation) -> Array:
    """A row for each pair of sources, which measures how far a change of the forces turns one into the other."""
    forces = model.parameters.forces
    metrics = np.tensordot(model.colours.T * model.bands.counts, model.force_precision, 1)
    first, second = np.triu_indices(len(forces), 1)
    pairs = np.arange(len(first))
    towards_second = np.einsum("pij,pj->pi", metrics[first], forces[second])
    towards_first = np.einsum("pij,pj->pi", metrics[second], forces[first])
    sizes = (towards_second * forces[second] + towards_first * forces[first]).sum(axis=1)
    turns = np.zeros((len(pairs), *forces.shape))
    turns[pairs, first] = towards_second
    turns[pairs, second] = -towards_first
    return turns.reshape(len(pairs), forces.size) / np.sqrt(sizes + np.finfo(float).tiny)[:, None]
