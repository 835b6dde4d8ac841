"""Dropping the modes that a likelihood ratio does not call for."""

from dataclasses import replace

import numpy as np

from structsim.arrays import Array
from structsim.identification.fitter import Fitter
from structsim.identification.likelihood import Parameters
from structsim.identification.matching import mac
from structsim.identification.quality import evidence, modal_covariance, price
from structsim.identification.scoring import Fit

_VAGUE_DAMPING = 0.5  # the standard error of its logarithm, above which a mode has to prove that it is needed
_VAGUE_SHAPE = 0.3  # the same for its shape, as a share of the shape's length
_TWIN_MAC = 0.7  # so has the weaker of two overlapping modes whose shapes are this alike
_TWIN_GAP = 2.0  # sums of their half-widths, within which two peaks overlap
_TRIAL_ROUNDS = 2  # of the fit without a mode. The others take over its part within them, or not at all
_HOPELESS = 50  # prices. A model that is this much worse once its load has settled is not worth fitting


def pruned(fitter: Fitter, fit: Fit, known: int = 0) -> Fit:
    """The fit without the modes that it can do without. Its first `known` modes stay."""
    needed = np.arange(len(fit.parameters.frequencies)) < known
    while not needed.all():
        least = price(fit.model)
        support = evidence(fit.model)
        faint = ~needed & (support < least)
        if faint.any():
            fit = fitter.rough(fitter.settled(fit.parameters.with_modes(~faint), fit.model.bands), _TRIAL_ROUNDS)
            needed = needed[~faint]
            continue
        doubtful = np.flatnonzero(~needed & _doubtful(fit, support))
        if not len(doubtful):
            break
        mode = doubtful[support[doubtful].argmin()]
        needed[mode] = True
        start = fitter.settled(_without(fit.parameters, mode), fit.model.bands)
        if start.cost - fit.model.cost < _HOPELESS * least:
            smaller = fitter.rough(start, _TRIAL_ROUNDS)
            if smaller.model.cost - fit.model.cost < least:
                fit = smaller
                needed = np.delete(needed, mode)
    return fit


def _gaps(parameters: Parameters) -> Array:
    """The distance between each two modes' peaks, in sums of their half-widths."""
    half_widths = parameters.damping * parameters.frequencies
    gaps = np.abs(parameters.frequencies - parameters.frequencies[:, None]) / (half_widths + half_widths[:, None])
    np.fill_diagonal(gaps, np.inf)
    return gaps


def _doubtful(fit: Fit, support: Array) -> Array:
    """Which modes the others might stand in for: those that are vague, or the weaker of a pair of twins."""
    parameters = fit.parameters
    covariance = modal_covariance(fit)
    numbers = parameters.with_vector(np.arange(len(parameters.vector)))
    vague = np.diagonal(covariance)[numbers.log_damping] > _VAGUE_DAMPING**2
    for mode, (rows, shape) in enumerate(zip(numbers.shapes.T, parameters.shapes.T, strict=True)):
        own = covariance[np.ix_(rows, rows)] / (shape @ shape)
        across = np.trace(own) - shape @ own @ shape / (shape @ shape)
        vague[mode] |= across > _VAGUE_SHAPE**2
    twins = (_gaps(parameters) < _TWIN_GAP) & (mac(parameters.shapes, parameters.shapes) > _TWIN_MAC)
    return vague | (twins & (support > support[:, None])).any(axis=1)


def _without(parameters: Parameters, mode: int) -> Parameters:
    """The model without a mode. If another overlaps it, that one takes over the main part of their joint motion."""
    gaps = _gaps(parameters)[mode]
    heir = gaps.argmin()
    others = np.arange(len(gaps)) != mode
    if gaps[heir] > _TWIN_GAP:
        return parameters.with_modes(others)
    both = [heir, mode]
    forces = parameters.forces[:, both] * np.exp(parameters.colours.mean(axis=1, keepdims=True) / 2)
    peaks = parameters.shapes[:, both] / parameters.damping[both] @ forces.T
    shape = np.linalg.svd(peaks)[0][:, 0]
    parts = shape @ parameters.shapes[:, both]
    merged = replace(
        parameters, shapes=parameters.shapes.copy(), forces=parameters.forces.copy(), gains=parameters.gains.copy()
    )
    merged.shapes[:, heir] = shape
    merged.forces[:, heir] = parameters.forces[:, both] @ parts
    merged.gains[heir] = parts @ parameters.gains[both]
    return merged.with_modes(others)
