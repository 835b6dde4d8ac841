"""Finding a recording's modes, with nothing known about them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array
from structsim.identification.fitter import Fitter
from structsim.identification.harmonics import remove_harmonics
from structsim.identification.likelihood import Parameters
from structsim.identification.matching import mac
from structsim.identification.peaks import Peak, unexplained_peaks
from structsim.identification.quality import evidence, least_gain, misfit, modal_covariance
from structsim.identification.results import IdentifiedModes, report
from structsim.identification.scoring import Fit
from structsim.identification.spectra import SCAN, transform

BAND_MARGIN = 3.0  # the fit starts this many times below the lowest mode; further down are only noise and drift
_SEARCHES = 5  # each adds every peak that it finds, so few recordings need more than two
_MOST_MODES = 40  # the time grows with the square of their number
_FIRST_GAIN = 0.5  # of `least_gain`. A window's contrast is a weaker test than the fit, which then decides
_VAGUE_DAMPING = 0.5  # the standard error of its logarithm, above which a mode has to prove that it is needed
_TWIN_MAC = 0.7  # so has the weaker of two overlapping modes whose shapes are this alike
_TWIN_GAP = 2.0  # sums of their half-widths, within which two peaks overlap
_TRIAL_ROUNDS = 2  # of the fit without a mode. The others take over its part within them, or not at all
_MOST_DAMPING = 0.3  # above it there is no peak, and a pole stands for a hump in the load or for modes out of reach
_LEAST_DAMPING = 5e-4  # below it, a pole is a harmonic whose frequency or size wanders


def identify(signals: ArrayLike, rate: float, inputs: Sequence[int] | int | None = None) -> IdentifiedModes:
    """The natural frequencies, damping and mode shapes in a recording, each with its standard error.

    signals: (channel, time), all of one kind of motion, such as acceleration.
    rate: samples a second.
    inputs: the rows that measure the load, such as sensors on the ground. The transfer from them is then fitted, so
        that peaks of the load are not taken for modes.

    Modes are found up to 0.42 of the rate, with damping from 0.05% to 30%, and are listed by rising frequency. The
    estimates maximise Whittle's likelihood, and a mode is kept where a likelihood ratio calls for it.
    """
    fourier, harmonics = remove_harmonics(transform(signals, rate, inputs))
    fitter = Fitter(fourier)
    peaks = new_peaks(fitter, fitter.without_modes(), first=True)
    if peaks:
        fitter = Fitter(fourier, min(peak.frequency for peak in peaks) / BAND_MARGIN)
    fit = fitter.rough(fitter.settled(fitter.with_peaks(fitter.without_modes(), peaks)))
    fit = completed(fitter, fitter.fine(pruned(fitter, fit)))

    frequencies = fit.parameters.frequencies
    damping = fit.parameters.damping
    steady = damping < _LEAST_DAMPING
    inside = (frequencies > fitter.limits[0]) & (frequencies < fitter.limits[1])
    shown = evidence(fit.model) > least_gain(fit.model)
    chosen = np.flatnonzero(inside & shown & ~steady & (damping < _MOST_DAMPING))
    return report(fit, fourier, chosen[np.argsort(frequencies[chosen])], [*harmonics, *frequencies[steady]])


def new_peaks(fitter: Fitter, parameters: Parameters, *, first: bool = False) -> list[Peak]:
    """The peaks that a model lacks. After the `first` search, they must also stand out from the model's misfit."""
    model = fitter.evaluate(parameters, fitter.bands(parameters, SCAN))
    threshold = _FIRST_GAIN * least_gain(model) * (1 if first else max(misfit(model).ratio, 1))
    return unexplained_peaks(model, threshold)[: max(_MOST_MODES - len(parameters.frequencies), 0)]


def completed(fitter: Fitter, fit: Fit, known: int = 0) -> Fit:
    """The fit with modes added until no more are needed. Its first `known` modes stay."""
    for _ in range(_SEARCHES):
        peaks = new_peaks(fitter, fit.parameters)
        if not peaks:
            break
        larger = pruned(fitter, fitter.rough(fitter.settled(fitter.with_peaks(fit.parameters, peaks))), known)
        added = len(larger.parameters.frequencies) - len(fit.parameters.frequencies)
        larger = fitter.fine(larger)
        gain = fitter.evaluate(fit.parameters, larger.model.bands).cost - larger.model.cost
        if gain < max(added, 0) * _price(larger):
            break
        fit = larger
        if gain < _price(larger):
            break
    return fit


def pruned(fitter: Fitter, fit: Fit, known: int = 0) -> Fit:
    """The fit without the modes that the likelihood can do without. Its first `known` modes stay."""
    needed = np.arange(len(fit.parameters.frequencies)) < known
    while not needed.all():
        price = _price(fit)
        support = evidence(fit.model)
        faint = ~needed & (support < price)
        doubtful = np.flatnonzero(~needed & _doubtful(fit, support))
        if faint.any():
            dropped = np.flatnonzero(faint)
        elif len(doubtful):
            dropped = doubtful[[support[doubtful].argmin()]]
        else:
            break
        rest = np.delete(np.arange(len(needed)), dropped)
        smaller = fitter.rough(fitter.settled(fit.parameters.with_modes(rest), fit.model.bands), _TRIAL_ROUNDS)
        if faint.any() or smaller.model.cost - fit.model.cost < price:
            fit = smaller
            needed = needed[rest]
        else:
            needed[dropped] = True
    return fit


def _price(fit: Fit) -> float:
    """What a mode must add to the log-likelihood. Where the model misfits, any new parameter gains more."""
    return least_gain(fit.model) * max(misfit(fit.model).ratio, 1)


def _doubtful(fit: Fit, support: Array) -> Array:
    """Which modes the others might stand in for: those that are vague, or the weaker of a pair of twins."""
    parameters = fit.parameters
    variances = np.diagonal(modal_covariance(fit))[parameters.slices["log_damping"]]
    half_widths = parameters.damping * parameters.frequencies
    gaps = np.abs(parameters.frequencies - parameters.frequencies[:, None])
    overlap = gaps < _TWIN_GAP * (half_widths + half_widths[:, None])
    twins = overlap & (mac(parameters.shapes, parameters.shapes) > _TWIN_MAC)
    return (variances > _VAGUE_DAMPING**2) | (twins & (support > support[:, None])).any(axis=1)
