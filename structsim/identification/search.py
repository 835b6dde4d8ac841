"""Finding a recording's modes, with nothing known about them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array
from structsim.identification.fitter import Fitter
from structsim.identification.harmonics import remove_harmonics
from structsim.identification.likelihood import Parameters
from structsim.identification.peaks import ANY_WIDTH, NARROW, Peak, unexplained_peaks
from structsim.identification.pruning import pruned
from structsim.identification.quality import least_gain, price, shown
from structsim.identification.results import Choice, IdentifiedModes, report
from structsim.identification.scoring import Fit
from structsim.identification.spectra import SCAN, Fourier, transform
from structsim.linalg.threads import one_thread

BAND_MARGIN = 3.0  # the fit starts this many times below the lowest mode; further down are only noise and drift
_SEARCHES = 3  # each adds every peak that it finds, so few recordings need more than two
_MOST_MODES = 40  # the time grows with the square of their number
_FIRST_ROUNDS = 2  # enough to settle the shapes of strong modes, whose errors would show as peaks
_WINDOW_GAIN = 0.6  # of a mode's price. A window's contrast is a weaker test than the fit, which then decides
_MOST_DAMPING = 0.3  # above it there is no peak, and a pole stands for a hump in the load or for modes out of reach
_LEAST_DAMPING = 5e-4  # below it, a pole is a harmonic whose frequency or size wanders
_LIGHT_DAMPING = 2e-3  # so is one below this, if both of the next two hold as well:
_UNRESOLVED = 2.0  # half its width is under this many bins,
_UNUSUAL_DAMPING = 0.15  # and its damping is under this share of the modes' median


def identify(signals: ArrayLike, rate: float, inputs: Sequence[int] | int | None = None) -> IdentifiedModes:
    """Find the natural frequencies, damping and mode shapes in a recording, each with its standard error.

    Modes are found up to 0.42 of the rate, with damping from 0.05% to 30%, and are listed by rising frequency. The
    estimates maximise Whittle's likelihood, and a mode is kept where a likelihood ratio calls for it.

    Args:
        signals: (channel, time), all of one kind of motion, such as acceleration, and in any one unit.
        rate: Samples a second, in Hz.
        inputs: The rows that measure the load, such as sensors on the ground, counted from 0. The transfer from them is
            then fitted, so that peaks of the load are not taken for modes.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6])
        run = ss.simulate(building, recording=ss.Recording(rate=50, duration=120, noise=0.05))
        modes = ss.identify(run.acceleration, run.rate)
        print(modes.frequencies, modes.frequency_errors, modes.damping)
        ```
    """
    with one_thread():
        return _search(transform(signals, rate, inputs))


def _search(fourier: Fourier) -> IdentifiedModes:
    fourier, harmonics = remove_harmonics(fourier)
    fitter = Fitter(fourier)
    noise = fitter.evaluate(fitter.without_modes(), fitter.scan_bands)
    peaks = unexplained_peaks(noise, _WINDOW_GAIN * least_gain(noise), ANY_WIDTH)[:_MOST_MODES]
    if peaks:
        fitter = Fitter(fourier, min(peak.frequency for peak in peaks) / BAND_MARGIN)
    fit = fitter.rough(fitter.settled(fitter.with_peaks(fitter.without_modes(), peaks)), _FIRST_ROUNDS, anchored=True)
    # A mode that hid behind a close one shows now. Broad peaks must wait until each source may have its own colour.
    hidden = _new_peaks(fitter, fit.parameters, NARROW)
    fit = fitter.rough(fitter.settled(fitter.with_peaks(fit.parameters, hidden)))
    fit = completed(fitter, fitter.fine(pruned(fitter, fit)))

    frequencies = fit.parameters.frequencies
    damping = fit.parameters.damping
    steady = _steady(frequencies, damping, fourier.resolution)
    inside = (frequencies > fitter.limits[0]) & (frequencies < fitter.limits[1])
    chosen = np.flatnonzero(inside & shown(fit.model) & ~steady & (damping < _MOST_DAMPING))
    rising = chosen[np.argsort(frequencies[chosen])]
    harmonics.extend(frequencies[steady & inside])
    return report(fit, fourier, Choice(rising, np.ones(len(rising), bool), harmonics))


def _steady(frequencies: Array, damping: Array, resolution: float) -> Array:
    """Which poles are harmonics that were too weak or too unsteady to be taken out beforehand."""
    unresolved = damping * frequencies < _UNRESOLVED * resolution
    unusual = damping < _UNUSUAL_DAMPING * np.median(damping) if len(damping) else unresolved
    return (damping < _LEAST_DAMPING) | (unresolved & unusual & (damping < _LIGHT_DAMPING))


def _new_peaks(fitter: Fitter, parameters: Parameters, half_widths: tuple[float, ...]) -> list[Peak]:
    """The peaks that a model lacks, and that stand out from its misfit."""
    model = fitter.evaluate(parameters, fitter.bands(parameters, SCAN))
    room = max(_MOST_MODES - len(parameters.frequencies), 0)
    return unexplained_peaks(model, _WINDOW_GAIN * price(model), half_widths)[:room]


def completed(fitter: Fitter, fit: Fit, known: int = 0) -> Fit:
    """The fit with modes added until no more are needed. Its first `known` modes stay."""
    for _ in range(_SEARCHES):
        peaks = _new_peaks(fitter, fit.parameters, ANY_WIDTH)
        if not peaks:
            break
        larger = pruned(fitter, fitter.rough(fitter.settled(fitter.with_peaks(fit.parameters, peaks))), known)
        added = len(larger.parameters.frequencies) - len(fit.parameters.frequencies)
        larger = fitter.fine(larger)
        gain = fitter.evaluate(fit.parameters, larger.model.bands).cost - larger.model.cost
        if gain < max(added, 0) * price(larger.model):
            break
        fit = larger
        if gain < price(larger.model):
            break
    return fit
