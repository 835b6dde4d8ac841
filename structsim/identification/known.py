"""Fitting modes that are roughly known, such as a structure's healthy ones, to a new recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array, finite_array, real_array
from structsim.errors import InputError
from structsim.identification.fitter import Fitter
from structsim.identification.harmonics import remove_harmonics
from structsim.identification.matching import distances, mac, pair
from structsim.identification.peaks import Peak, fit_peak
from structsim.identification.quality import misfit, shown
from structsim.identification.results import Choice, IdentifiedModes, report
from structsim.identification.scoring import FREQUENCY_SPREAD, Fit
from structsim.identification.search import BAND_MARGIN, completed
from structsim.identification.spectra import Bands, Fourier, transform
from structsim.linalg.threads import one_thread

_FURTHEST_SHIFT = 0.3  # of the logarithm of a frequency, that all modes together are looked for within
_OWN_SHIFT = 0.06  # the deviation of each mode's logarithm from that common shift
_SHIFT_STEP = 0.004  # between the shifts that are tried
_PEAK_REACH = 0.012  # the least half-width, as a logarithm, over which a spectrum is smoothed to find a peak
_NEIGHBOURHOOD = 0.25  # as a logarithm of frequency: modes this near are filtered out of each other's spectrum
_SHAPE_DOUBT = 0.02  # of a shape's square. It keeps that filter from magnifying noise and errors of the shapes
_SAME_SHAPE = 0.8  # MAC, above which two modes that chose one peak cannot both have it
_ANOTHER_SHAPE = 0.2  # MAC, below which the fit has found some other mode in place of a known one
_SUSPECT_SCORE = 4.0  # of the misfit, above which the recording is searched for peaks that the model lacks
_UNRELATED_COST = 30.0  # in `distances`: beyond it one bad match is like another, and must not displace a good one
_UNSEEN_COST = 8.0  # in `distances`, for a mode that the recording does not show: any fair match is preferred


def refit(
    signals: ArrayLike,
    rate: float,
    frequencies: ArrayLike,
    damping: ArrayLike,
    shapes: ArrayLike,
    inputs: Sequence[int] | int | None = None,
) -> IdentifiedModes:
    """Fit known modes to a recording. It is faster than `identify`, and returns the same modes in the same order.

    The starting values only say where to look, and hardly pull on the result. The load, the noise and the sensors'
    clocks are fitted afresh, and `covariance` allows for that. A sensor's gain cannot be told from its entries in the
    shapes: a gain of 1 + g multiplies its whole row. A mode that the recording does not show has `seen` false and wide
    errors. Peaks that are none of these modes are fitted too, and listed in `other_frequencies`.

    Args:
        signals: (channel, time), as for `identify`.
        rate: Samples a second, in Hz.
        frequencies: In Hz, each within about 15% of the truth and under 0.42 of the rate.
        damping: One ratio, or one for each mode.
        shapes: (channel, mode), of any scale, with a row for each row of `signals`. Rows of inputs are ignored, and NaN
            stands for an entry that is not known. The fitted shapes point the same way.
        inputs: The rows that measure the load, as for `identify`.
    """
    with one_thread():
        return refit_transform(transform(signals, rate, inputs), frequencies, damping, shapes)


def refit_transform(fourier: Fourier, frequencies: ArrayLike, damping: ArrayLike, shapes: ArrayLike) -> IdentifiedModes:
    """`refit`, for a caller that needs the recording's usable band first."""
    fourier, harmonics = remove_harmonics(fourier)
    frequencies, damping, shapes = _checked_modes(fourier, frequencies, damping, shapes)
    scaled_shapes = np.nan_to_num(shapes[fourier.rows]) / fourier.expansion[fourier.rows].sum(axis=1, keepdims=True)
    scaled_shapes[:, ~scaled_shapes.any(axis=0)] = 1  # the mode moves none of the live channels
    scaled_shapes /= np.linalg.norm(scaled_shapes, axis=0)

    fitter = Fitter(fourier, frequencies.min() / BAND_MARGIN, frequencies.max() * BAND_MARGIN)
    peaks = _peaks_of(fitter.scan_bands, frequencies, damping, scaled_shapes)
    rough = fitter.rough(fitter.settled(fitter.with_peaks(fitter.without_modes(), peaks)))
    fit = fitter.fine(rough)
    if misfit(fit.model).score > _SUSPECT_SCORE or not shown(fit.model).all():
        fit = completed(fitter, fit, known=len(frequencies))

    chosen = _counterparts(fit, frequencies, scaled_shapes)
    likeness = np.diagonal(mac(scaled_shapes, fit.parameters.shapes[:, chosen]))
    seen = shown(fit.model)[chosen] & (likeness > _ANOTHER_SHAPE)
    modes = report(fit, fourier, Choice(chosen, seen, harmonics, like=shapes))
    starts = np.where(np.isnan(modes.shapes), np.nan, np.nan_to_num(shapes))
    starts /= np.sqrt(np.nansum(starts**2, axis=0)) + np.finfo(float).tiny
    return replace(
        modes,
        frequencies=np.where(modes.seen, modes.frequencies, frequencies),
        damping=np.where(modes.seen, modes.damping, damping),
        shapes=np.where(modes.seen, modes.shapes, starts),
    )


def _checked_modes(
    fourier: Fourier, frequencies: ArrayLike, damping: ArrayLike, shapes: ArrayLike
) -> tuple[Array, Array, Array]:
    frequencies = np.atleast_1d(finite_array("frequencies", frequencies))
    damping = finite_array("damping", damping)
    shapes = real_array("shapes", shapes)
    if frequencies.ndim != 1 or not len(frequencies):
        raise InputError("frequencies must list one or more modes")
    low, high = fourier.limits
    if frequencies.min() < low or frequencies.max() > high:
        raise InputError(
            f"this recording shows modes from {low:.4g} to {high:.4g} Hz, and frequencies runs from "
            f"{frequencies.min():.4g} to {frequencies.max():.4g}; leave out the modes beyond that"
        )
    if damping.shape not in ((), frequencies.shape) or damping.min() <= 0 or damping.max() >= 1:
        raise InputError("damping must be one ratio or one for each mode, between 0 and 1: 2% is 0.02")
    expected = (len(fourier.expansion), len(frequencies))
    if shapes.shape != expected or np.isinf(shapes).any():
        raise InputError(f"shapes must be finite or NaN, and shaped (channel, mode): {expected}, not {shapes.shape}")
    return frequencies, np.broadcast_to(damping, frequencies.shape), shapes


def _peaks_of(bands: Bands, frequencies: Array, damping: Array, shapes: Array) -> list[Peak]:
    """Each known shape's peak: the modes are first shifted together, and then each a little on its own."""
    levels = _modal_spectra(bands, frequencies, shapes)
    reaches = np.maximum(damping, _PEAK_REACH)
    shifts = np.arange(-_FURTHEST_SHIFT, _FURTHEST_SHIFT, _SHIFT_STEP)
    places = np.log(frequencies)[:, None] + shifts
    heights = np.array([_log_level(bands, *mode) for mode in zip(levels, places, reaches, strict=True)])
    # scores[mode, common shift, own shift]
    scores = heights[:, None, :] - ((shifts - shifts[:, None]) / _OWN_SHIFT) ** 2 / 2
    common = (scores.max(axis=2).sum(axis=0) - (shifts / FREQUENCY_SPREAD) ** 2 / 2).argmax()

    alike = mac(shapes, shapes) > _SAME_SHAPE
    choices = scores[:, common].copy()
    peaks = {}
    for mode in np.argsort(np.abs(choices.argmax(axis=1) - common), kind="stable"):
        place = places[mode, choices[mode].argmax()]
        choices[alike[mode, :, None] & (np.abs(places - place) < 2 * reaches[mode])] = -np.inf
        peaks[mode] = Peak(*fit_peak(bands, levels[mode], 1.0, place, reaches[mode]), shapes[:, mode])
    return [peaks[mode] for mode in range(len(frequencies))]


def _modal_spectra(bands: Bands, frequencies: Array, shapes: Array) -> Array:
    """(mode, band): the power of the combination of channels that passes each mode and stops its neighbours."""
    nearness = 1 / (1 + (np.log(frequencies / frequencies[:, None]) / _NEIGHBOURHOOD) ** 2)
    interference = (shapes * nearness[:, None, :]) @ shapes.T + _SHAPE_DOUBT * np.eye(len(shapes))
    filters = np.linalg.solve(interference, shapes.T[:, :, None])[:, :, 0].T
    filters /= (filters * shapes).sum(axis=0)
    outputs = bands.matrices[:, : bands.channels, : bands.channels].real
    return ((outputs @ filters) * filters).sum(axis=1).T


def _log_level(bands: Bands, levels: Array, places: Array, reach: float) -> Array:
    """The logarithm of a spectrum around each of `places`, which are logarithms of frequency."""
    weights = bands.counts / (1 + ((np.log(bands.centres) - places[:, None]) / reach) ** 2) ** 2
    return np.log(weights @ levels / weights.sum(axis=1))


def _counterparts(fit: Fit, frequencies: Array, shapes: Array) -> Array:
    """For each known mode, the fitted one that is most like it. Close modes may have changed places."""
    fitted = fit.parameters
    is_shown = shown(fit.model)

    def costs(shift: float) -> Array:
        unlikeness = distances(shift * frequencies, shapes, fitted.frequencies, fitted.shapes, _OWN_SHIFT)
        return np.where(is_shown, unlikeness, _UNSEEN_COST)

    # Modes that the recording does not show may have wandered anywhere, and taken the median shift with them.
    median_shift = np.exp(np.median(fitted.log_frequencies[: len(frequencies)] - np.log(frequencies)))
    capped = [np.minimum(costs(shift), _UNRELATED_COST) for shift in (median_shift, 1.0)]
    return pair(min(capped, key=lambda own: own[pair(own)].sum()))[1]
