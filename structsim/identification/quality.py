"""How well a model fits a recording, and how much the recording shows of each mode."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation, Parameters
from structsim.identification.scoring import Fit, factorise
from structsim.identification.spectra import adjoint, power

_SMOOTH_FREEDOM = 0.4  # of a free parameter, for a knot that its neighbours and its prior hold
_FEWEST_LEFT = 0.5  # of the squares; the count above is too rough for a fit that takes up more
_GREATEST_SHARE = 0.999  # of the power in a mode's direction; forces that cancel can seem to give more than all
_SEARCH_GAIN = 10.0  # in log-likelihood: what the best of the many frequencies tried can gain by chance


class Misfit(NamedTuple):
    ratio: float  # of the squared residuals to what chance gives
    score: float  # standard deviations above 1
    by_channel: Array
    by_mode: Array  # in the bands where each mode responds


def misfit(model: Evaluation) -> Misfit:
    """A chi-square test of the spectral matrices, whitened by the model, against the identity."""
    counts = model.bands.counts
    channels = model.bands.channels
    residuals = model.whitened_observed - np.eye(channels)
    precisions = np.einsum("kcc->kc", model.precision)
    random = np.maximum(channels - precisions @ model.bands.floor, 1)  # the floor adds power, but no scatter
    # In a band of few bins, the squares scatter mostly with the band's overall power. That part has a mean of zero.
    with_power = 2 * random * np.einsum("kcc->k", residuals).real
    ratios = (counts * power(residuals).sum(axis=(1, 2)) - with_power) / random**2
    weights = channels**2 / 2 * counts / (counts + 1)  # 1 over each ratio's variance, for a complex Wishart matrix
    left = max(1 - _squares_fitted(model.parameters) / (len(counts) * channels**2), _FEWEST_LEFT)
    ratio = float(np.average(ratios, weights=weights)) / left

    # Each channel's row of the residuals, after what the other channels predict of it has been taken away.
    rows = power(adjoint(model.whitener) @ residuals).sum(axis=2) / precisions
    by_channel = np.average(rows * (counts * channels / random**2)[:, None], axis=0, weights=weights) / left
    near = weights[:, None] * np.abs(model.response_slopes[1]).mean(axis=1) / np.abs(model.responses).mean(axis=1)
    by_mode = ratios @ near / near.sum(axis=0) / left
    return Misfit(ratio, (ratio - 1) * float(np.sqrt(weights.sum())), by_channel, by_mode)


def _squares_fitted(parameters: Parameters) -> float:
    """About how many of the squares the fit takes up: one for each parameter that is free to follow the spectra."""
    channels, modes = parameters.shapes.shape
    sources = min(len(parameters.forces), channels)
    forces = sources * modes - math.comb(sources, 2)  # less their rotations
    smooth = parameters.colours[:sources].size + parameters.noise.size
    return (channels + 1) * modes + forces + _SMOOTH_FREEDOM * smooth


def least_gain(model: Evaluation) -> float:
    """The log-likelihood that a mode must add: twice what its parameters gain by chance, and that of the search."""
    parameters = model.parameters
    unknowns = 2 + model.bands.channels + len(parameters.forces) + parameters.gains.shape[1]
    return unknowns + _SEARCH_GAIN


def price(model: Evaluation) -> float:
    """What a mode must add to a fitted model's log-likelihood. Where that misfits, any new parameter gains more."""
    return least_gain(model) * max(misfit(model).ratio, 1)


def evidence(model: Evaluation) -> Array:
    """For each mode, about how far the log-likelihood would fall if it vanished and nothing else were refitted."""
    counts = model.bands.counts
    shares = model.sensitivity * model.random_power
    # A mode that is the share g of the power in its direction would leave the rest 1 / (1 - g) times too high.
    shares = np.minimum(shares, _GREATEST_SHARE)
    return counts @ (shares / (1 - shares) + np.log1p(-shares) + model.sensitivity * model.driven_power)


def shown(model: Evaluation) -> Array:
    """Which modes the recording shows."""
    return evidence(model) > least_gain(model)


def modal_covariance(fit: Fit) -> Array:
    """The covariance of the logarithms of frequency and damping, and of the shapes, with all else unknown too."""
    size = fit.parameters.slices["shapes"].stop
    # With the modal parameters last, the factor's last block is that of their own information.
    factor, _ = factorise(fit.curvature[::-1, ::-1])
    inverse = scipy.linalg.solve_triangular(factor[-size:, -size:], np.eye(size), lower=True, check_finite=False)
    return (inverse.T @ inverse)[::-1, ::-1]
