"""The unmeasured load's sources: how many a recording shows, and how strong they and the noise are."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation, Parameters

_NEW_SOURCE_GAIN = 2.0  # in log-likelihood, for each parameter of a new source: four times what chance gives
_SPARE_SOURCES = 3  # beyond one for each channel. More can hardly be told apart, and each costs much time


def most_sources(model: Evaluation) -> int:
    return model.bands.channels + _SPARE_SOURCES


def rescaled(model: Evaluation) -> Parameters:
    """The sources and the noise, each multiplied by the power seen in its direction over the power expected there."""
    parameters = model.parameters
    counts = model.bands.counts

    def log_ratio(weights: Array, seen: Array, expected: Array) -> Array:
        at_knots = weights.T * counts
        return np.log((at_knots @ seen + 1) / (at_knots @ expected + 1))  # with one bin's worth of agreement

    diagonals = (np.einsum("kcc->kc", matrices) * model.noise for matrices in (model.seen, model.precision))
    noise = log_ratio(model.noise_weights, *diagonals)
    forces = np.sqrt(model.colours)[:, :, None] * parameters.forces
    force_seen = model.force_precision - model.by_force_covariance / counts[:, None, None]
    source_seen = forces @ force_seen @ forces.swapaxes(1, 2)
    source_expected = forces @ model.force_precision @ forces.swapaxes(1, 2)
    colour = log_ratio(model.weights, np.einsum("kss->k", source_seen), np.einsum("kss->k", source_expected))
    weights = counts * np.exp(-model.weights @ colour)  # the forces take up only what the new colour leaves
    agreement = np.eye(len(parameters.forces))
    ratios, directions = scipy.linalg.eigh(
        np.tensordot(weights, source_seen, 1) + agreement, np.tensordot(counts, source_expected, 1) + agreement
    )
    mixing = np.linalg.solve(directions.T, np.sqrt(ratios)[:, None] * directions.T)
    return replace(
        parameters,
        forces=mixing @ parameters.forces,
        colours=parameters.colours + colour,
        noise=parameters.noise + noise.T,
    )


def with_missing_source(model: Evaluation, misfit: float) -> Parameters | None:
    """The model with one more source, if the recording shows modal forces that its sources cannot give."""
    parameters = model.parameters
    if not 0 < len(parameters.forces) < min(most_sources(model), len(parameters.frequencies)):
        return None
    colour = parameters.colours.mean(axis=0)
    levels = np.exp(model.weights @ colour)
    expected = np.tensordot(model.bands.counts * levels, model.force_precision, 1)
    slope = np.tensordot(levels, model.by_force_covariance, 1)
    expected += np.diag(np.diagonal(expected)) * np.sqrt(np.finfo(float).eps)  # two modes may have become one
    slopes, directions = scipy.linalg.eigh(slope, expected)
    forces = directions[:, 0]
    curvature = model.bands.counts @ (levels * (model.force_precision @ forces @ forces)) ** 2
    if slopes[0] > 0 or slopes[0] ** 2 / curvature / 2 < _NEW_SOURCE_GAIN * len(forces) * misfit:
        return None
    forces = forces * np.sqrt(-slopes[0] / curvature)
    return replace(
        parameters, forces=np.vstack([parameters.forces, forces]), colours=np.vstack([parameters.colours, colour])
    )


def fewest_sources(model: Evaluation) -> Parameters:
    """A model whose sources share one colour, with them recombined into as few as the recording shows."""
    parameters = model.parameters
    if not parameters.forces.size:
        return replace(parameters, forces=parameters.forces[:0], colours=parameters.colours[:0])
    colour = parameters.colours.mean(axis=0)
    forces = parameters.forces * np.exp((parameters.colours - colour).mean(axis=1, keepdims=True) / 2)
    sizes = np.linalg.norm(forces, axis=0) + np.finfo(float).tiny
    turn = np.linalg.svd(forces / sizes, full_matrices=False)[0]
    forces = turn.T @ forces
    shares = (model.force_precision @ forces.T * forces.T).sum(axis=1) * np.exp(model.weights @ colour)[:, None]
    evidence = model.bands.counts @ shares**2 / 2
    needed = evidence >= min(len(sizes), evidence.max())
    needed[np.argsort(-evidence)[most_sources(model) :]] = False
    return replace(parameters, forces=forces[needed], colours=np.tile(colour, (needed.sum(), 1)))
