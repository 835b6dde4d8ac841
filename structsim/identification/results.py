"""Identified modes, in the recording's own channels and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation
from structsim.identification.quality import misfit, modal_covariance, shown
from structsim.identification.scoring import DAMPING_SPREAD, FREQUENCY_SPREAD, Fit
from structsim.identification.spectra import Fourier, power


@dataclass(frozen=True, eq=False)
class FittedSpectra:
    """The power spectral density of each channel, (channel, band), in its unit squared per Hz."""

    frequencies: Array  # (band,), Hz
    measured: Array  # without the harmonics
    fitted: Array


@dataclass(frozen=True, eq=False)
class IdentifiedModes:
    """Modes and their standard errors, as `identify` and `refit` find them.

    Arrays by channel have a row for every row of the signals. Those of inputs and of dead channels hold NaN.

    Attributes:
        frequencies: Undamped, in Hz.
        damping: Ratios: 2% is 0.02.
        shapes: (channel, mode), real and of unit length.
        covariance: Of `vector`, with the load, the noise and the sensors' clocks unknown, and widened by the misfit. It
            is singular, since no shape can change along itself.
        shares: Each mode's part of the response's variance, over channels that are scaled alike.
        seen: False for a mode of `refit` that the recording does not show. It keeps its starting values, with wide
            errors.
        harmonics: The frequencies of the steady sinusoids that were set aside, in Hz.
        misfit: The spectra's squared residuals over what chance gives, which is 1 for a perfect model.
        misfit_score: How many of its standard deviations the misfit lies above 1.
        channel_misfit: The same ratio for each channel, given the others.
        delays: How late each channel's clock runs, in s, against the mean or against the inputs.
        inputs: The rows that measure the load.
        dead: The rows that never change.
        other_frequencies: In Hz, of further peaks and broad humps that the fit needed, but that are not among these
            modes.
        converged: False if the likelihood was still rising when the fit stopped.
        spectra: Each channel's `measured` and `fitted` density, in its unit squared per Hz, at some `frequencies`.
    """

    frequencies: Array
    damping: Array
    shapes: Array
    covariance: Array
    shares: Array
    seen: Array
    harmonics: Array
    misfit: float
    misfit_score: float
    channel_misfit: Array
    delays: Array
    inputs: tuple[int, ...]
    dead: tuple[int, ...]
    other_frequencies: Array
    converged: bool
    spectra: FittedSpectra

    def __len__(self) -> int:
        return len(self.frequencies)

    def __repr__(self) -> str:
        listed = ", ".join(f"{frequency:.4g}" for frequency in self.frequencies)
        return f"<IdentifiedModes at {listed} Hz>" if len(self) else "<IdentifiedModes: none>"

    @property
    def vector(self) -> Array:
        """The frequencies, the damping ratios, and then one shape after another."""
        return np.concatenate([self.frequencies, self.damping, self.shapes.T.ravel()])

    @property
    def frequency_errors(self) -> Array:
        """The standard error of each frequency, in Hz."""
        return self._errors[: len(self)]

    @property
    def damping_errors(self) -> Array:
        """The standard error of each damping ratio."""
        return self._errors[len(self) : 2 * len(self)]

    @property
    def shape_errors(self) -> Array:
        """The standard error of each entry of the shapes, as (channel, mode)."""
        return self._errors[2 * len(self) :].reshape(self.shapes.T.shape).T

    @property
    def _errors(self) -> Array:
        return np.sqrt(np.maximum(np.diagonal(self.covariance), 0))

    def as_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, as JSON takes them, with None for NaN. Shapes are listed mode by mode."""
        arrays = {
            "frequencies": self.frequencies,
            "frequency_errors": self.frequency_errors,
            "damping": self.damping,
            "damping_errors": self.damping_errors,
            "shapes": self.shapes.T,
            "shape_errors": self.shape_errors.T,
            "shares": self.shares,
            "harmonics": self.harmonics,
            "channel_misfit": self.channel_misfit,
        }
        lists = {name: np.where(np.isnan(values), np.array(None), values).tolist() for name, values in arrays.items()}
        return {
            **lists,
            "misfit": self.misfit,
            "inputs": list(self.inputs),
            "dead": list(self.dead),
            "converged": self.converged,
        }


class Choice(NamedTuple):
    """Which of a fit's poles are to be reported as modes."""

    modes: Array  # their numbers, in order
    seen: Array  # for each of them
    harmonics: Sequence[float]  # Hz
    like: Array | None = None  # shapes whose signs to follow; without them, each shape's largest entry is positive


def report(fit: Fit, fourier: Fourier, choice: Choice) -> IdentifiedModes:
    """A fit's chosen modes, in the recording's rows and units."""
    parameters = fit.parameters.with_modes(choice.modes)
    quality = misfit(fit.model)
    measured = fourier.expansion.any(axis=1)
    shapes, shape_slopes = _unit_shapes(parameters.shapes, fourier.expansion, choice.like)
    shapes[~measured] = np.nan

    widening = np.maximum(quality.by_mode[choice.modes], max(quality.ratio, 1))
    slopes = scipy.linalg.block_diag(np.diag(parameters.frequencies), np.diag(parameters.damping), *shape_slopes)
    covariance = slopes @ _covariance_of(fit, choice.modes, widening, choice.seen) @ slopes.T
    unmeasured = np.concatenate([np.zeros(2 * len(choice.modes), bool), np.isnan(shapes.T).ravel()])
    covariance[unmeasured] = np.nan
    covariance[:, unmeasured] = np.nan

    def by_row(values: Array) -> Array:
        rows = values[np.abs(fourier.expansion).argmax(axis=1)]
        rows[~measured] = np.nan
        return rows

    to_density = 2 / fourier.rate * (fourier.expansion**2).sum(axis=1, keepdims=True)
    observed, fitted = (by_row(powers.T) * to_density for powers in _channel_powers(fit.model))
    others = np.setdiff1d(np.flatnonzero(shown(fit.model)), choice.modes[choice.seen])
    return IdentifiedModes(
        frequencies=parameters.frequencies,
        damping=parameters.damping,
        shapes=shapes,
        covariance=covariance,
        shares=_shares(fit.model)[choice.modes],
        seen=choice.seen,
        harmonics=np.sort(choice.harmonics),
        misfit=quality.ratio,
        misfit_score=quality.score,
        channel_misfit=by_row(quality.by_channel),
        delays=by_row(parameters.delays),
        inputs=fourier.input_rows,
        dead=tuple(row for row in np.flatnonzero(~measured).tolist() if row not in fourier.input_rows),
        other_frequencies=np.setdiff1d(fit.parameters.frequencies[others], choice.harmonics),
        converged=fit.converged,
        spectra=FittedSpectra(fit.model.bands.centres, observed, fitted),
    )


def _unit_shapes(fitted: Array, expansion: Array, like: Array | None) -> tuple[Array, list[Array]]:
    """The shapes in the recording's rows, of unit length, and each one's derivative by the fitted shape."""
    expansion = expansion / np.abs(expansion).max()  # so that squares neither overflow nor vanish
    shapes = expansion @ fitted
    if like is None:
        alignment = shapes[np.abs(shapes).argmax(axis=0), np.arange(shapes.shape[1])]
    else:
        alignment = np.nansum(shapes * like, axis=0)
    scales = np.where(alignment < 0, -1, 1) / np.linalg.norm(shapes, axis=0)
    shapes *= scales
    across = [expansion - np.outer(shape, shape @ expansion) for shape in shapes.T]
    return shapes, [scale * slope for scale, slope in zip(scales, across, strict=True)]


def _covariance_of(fit: Fit, chosen: Array, widening: Array, seen: Array) -> Array:
    """The chosen modes' part of `modal_covariance`, in the order of `IdentifiedModes.vector`."""
    if not len(chosen):
        return np.zeros((0, 0))
    numbers = fit.parameters.with_vector(np.arange(len(fit.curvature))).with_modes(chosen)
    rows = np.concatenate([numbers.log_frequencies, numbers.log_damping, numbers.shapes.T.ravel()])
    channels = len(numbers.shapes)

    def for_each_row(by_mode: Array) -> Array:
        return np.concatenate([by_mode, by_mode, np.repeat(by_mode, channels)])

    # A mode that is not seen has been fitted to a bump of noise, whose curvature says nothing about the structure.
    factors = for_each_row(np.where(seen, np.sqrt(widening), 0))
    spreads = np.repeat([FREQUENCY_SPREAD, DAMPING_SPREAD, 1], [len(chosen), len(chosen), len(chosen) * channels])
    unknown = np.diag(np.where(for_each_row(seen), 0, spreads**2))
    return modal_covariance(fit)[np.ix_(rows, rows)] * np.outer(factors, factors) + unknown


def _channel_powers(model: Evaluation) -> tuple[Array, Array]:
    """The measured and the fitted power, (band, channel)."""
    channels = model.bands.channels
    measured = np.einsum("kcc->kc", model.bands.matrices[:, :channels, :channels]).real
    return measured, power(model.root).sum(axis=2) + model.power_from_regressors(model.transfer)


def _shares(model: Evaluation) -> Array:
    powers = model.random_power + model.driven_power
    variances = model.bands.counts @ powers * (model.parameters.shapes**2).sum(axis=0)
    return variances / variances.sum()
