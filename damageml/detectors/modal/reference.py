"""Which modes to watch: the true ones that a dataset stores, or those that healthy recordings show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from damageml.data.windows import MODE_SHAPES, Windows, evenly
from damageml.detectors.modal.chart import Chart, ModeSet, Pairing
from damageml.detectors.modal.observer import FEWEST_CYCLES, HIGHEST, SAME_MODE, Observer, is_sound, mode_set
from damageml.detectors.modal.setup import SensorSetup
from damageml.detectors.threads import in_threads
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.identification.matching import pair
from structsim.identification.search import identify
from structsim.identification.spectra import FEWEST_SAMPLES

_SEARCHED = 5  # windows that are searched for modes. A search takes several times as long as a fit of known modes
_CONFIRMED = 0.3  # the share of the searched windows that must show a mode. A fit then finds it in more of them
_SAME_PEAK = 0.03  # of a frequency's logarithm, within which two windows' modes are counted against each other
_USUALLY = 0.7  # the share of all healthy windows that must show it, for it to be watched
_WANDERING = 0.05  # the most that its logarithm may scatter against the other modes'. Conditions give far less
_FAINT = 0.05  # of the largest true shape at the sensors, below which a mode moves none of them
_UNSTEADY = 0.02  # the share of healthy runs in which a true mode may be unlike itself, before it is left out
_CHECKED_RUNS = 200  # for that share
_MODEL_ERROR = 0.2  # of a frequency's logarithm, between a model and the real structure
_COUNTERPART = 7.0  # in `Chart.distances`, below which a real mode may be the model's
_DAMPING_RANGE = (0.002, 0.2)  # of a starting value


class NoModes(InputError):
    """The recordings show no modes to watch."""


class _Found(NamedTuple):
    modes: ModeSet
    damping: Array

    def only(self, chosen: Array) -> "_Found":
        return _Found(self.modes.only(chosen), self.damping[chosen])


class TrueModes(NamedTuple):
    """The modes that a simulation stored, for the run of each window."""

    frequencies: Array  # (window, mode), Hz
    shapes: Array  # (window, output channel, mode), of unit modal mass
    damping: Array  # (window, mode)

    def of(self, row: int) -> ModeSet:
        lengths = np.linalg.norm(self.shapes[row], axis=0)
        felt = lengths > 0
        return ModeSet(self.frequencies[row, felt], self.shapes[row][:, felt] / lengths[felt])

    def coordinates(self, chart: Chart) -> Array:
        """(window, coordinate). A mode that has no counterpart in a run has NaN there."""
        values = np.full((len(self.frequencies), len(chart), chart.channels), np.nan)
        for row in range(len(values)):
            pairing = chart.paired(self.of(row))
            values[row, pairing.places] = chart.coordinates(pairing).reshape(len(chart), -1)[pairing.places]
        return values.reshape(len(values), -1)


def true_modes(windows: Windows, setup: SensorSetup) -> TrueModes | None:
    """None for plain arrays, for measured data, and for datasets of releases that stored no shapes."""
    frequencies = windows.stored("frequencies")
    shapes = windows.stored(MODE_SHAPES)
    damping = windows.stored("modal_damping")
    if frequencies is None or shapes is None or damping is None:
        return None
    if not (np.isfinite(frequencies).all() and np.isfinite(shapes).all()):
        return None
    return TrueModes(frequencies.astype(float), shapes[:, ~setup.is_input].astype(float), damping.astype(float))


def check_length(samples: int) -> None:
    if samples < FEWEST_SAMPLES:
        raise NoModes(
            f"modes need windows of at least {FEWEST_SAMPLES} samples, and these have {samples}; record for longer, "
            "or give a longer window"
        )


def observer_of_truth(truth: TrueModes, calm: Array, setup: SensorSetup, samples: int) -> Observer | None:
    """It watches the modes of the most typical of the `calm` rows, as far as the sensors and the window show them."""
    logarithms = np.log(truth.frequencies[calm])
    typical = calm[np.abs(logarithms - np.median(logarithms, axis=0)).sum(axis=1).argmin()]
    frequencies = truth.frequencies[typical]
    lengths = np.linalg.norm(truth.shapes[typical], axis=0)
    watched = np.flatnonzero(_within_reach(frequencies, setup, samples) & (lengths > _FAINT * lengths.max()))
    if not len(watched):
        return None
    reference = ModeSet(frequencies[watched], truth.shapes[typical][:, watched] / lengths[watched])
    chart = Chart.around(reference)
    pairings = [chart.paired(truth.of(row)) for row in calm[:_CHECKED_RUNS]]
    steady = np.flatnonzero(share_seen(pairings, len(chart)) >= 1 - _UNSTEADY)
    if not len(steady):
        return None
    return Observer.of(setup, reference.only(steady), truth.damping[typical, watched[steady]].clip(*_DAMPING_RANGE))


def observer_of_recordings(windows: Windows, setup: SensorSetup) -> Observer:
    """It watches the modes on which several healthy windows agree, starting with the window that shows most of them."""
    searched = windows[evenly(len(windows), _SEARCHED)].read()
    moving = [window for window in searched if np.ptp(window[~setup.is_input], axis=1).any()]
    found = in_threads(lambda window: _search(window, setup), moving)
    found = [own for own in found if len(own.damping)]
    confirmed = []
    for own in found:
        shares = np.sum([_shown_in(own.modes, other.modes) for other in found], axis=0) / len(searched)
        if (shares > _CONFIRMED).any():
            confirmed.append(own.only(np.flatnonzero(shares > _CONFIRMED)))
    if not confirmed:
        raise NoModes(
            f"the healthy windows agree on no mode between {FEWEST_CYCLES} cycles a window and {HIGHEST} of the rate; "
            "give longer recordings of the structure's response"
        )
    (modes, damping), *others = sorted(confirmed, key=lambda own: -len(own.damping))
    for other in others:
        new = other.only(np.flatnonzero(_is_new(other.modes, modes)))
        modes = modes.joined(new.modes)
        damping = np.append(damping, new.damping)
    return Observer.of(setup, modes, damping.clip(*_DAMPING_RANGE))


def _search(window: Array, setup: SensorSetup) -> _Found:
    fitted = identify(window, setup.rate, setup.live_inputs(window))
    usable = is_sound(fitted) & _within_reach(fitted.frequencies, setup, window.shape[1])
    return _Found(mode_set(fitted, ~setup.is_input), fitted.damping).only(np.flatnonzero(usable))


def steady_modes(chart: Chart, pairings: list[Pairing]) -> Array:
    """The chart's modes that healthy windows show again and again, or the steadiest if none is so.

    A real structure has poles that come and go, or wander. They are worth fitting, but say nothing of its state.
    """
    shares = share_seen(pairings, len(chart))
    shifts = np.full((len(pairings), len(chart)), np.nan)
    for row, (places, modes) in enumerate(pairings):
        shifts[row, places] = np.log(modes.frequencies / chart.frequencies[places])
    steady = np.flatnonzero(shares >= min(_USUALLY, shares.max()))
    # The worst goes first, since it also unsettles the common shift that the others are measured against.
    while len(steady) > 1:
        wandering = _wandering(shifts[:, steady])
        if wandering.max() <= _WANDERING:
            break
        steady = np.delete(steady, wandering.argmax())
    return steady


def _wandering(shifts: Array) -> Array:
    """How much each mode scatters about the median shift of its window. `shifts` is (window, mode), NaN if unseen."""
    seen = np.ma.masked_invalid(shifts)
    against_others = (seen - np.ma.median(seen, axis=1, keepdims=True)).std(axis=0)
    alone = seen.std(axis=0)  # of two modes, each scatters equally against their median, and this decides
    return np.asarray(np.minimum(against_others, alone).filled(np.inf))


def moved_to_recordings(observer: Observer, windows: Windows) -> Observer:
    """An observer of a model's modes, with the frequencies that their counterparts have in the real structure.

    The chart keeps its shapes, and so the meaning of its coordinates. A mode with no counterpart moves with the rest.
    """
    real = observer_of_recordings(windows, observer.setup)
    chart = observer.chart
    places, chosen = pair(chart.distances(real.start, scatter=_MODEL_ERROR), _COUNTERPART)
    if not len(places):
        raise NoModes("none of the recordings' modes is like one of the detector's; check the channels, or train again")
    frequencies = chart.frequencies * np.median(real.start.frequencies[chosen] / chart.frequencies[places])
    frequencies[places] = real.start.frequencies[chosen]
    shapes = chart.shapes.copy()
    shapes[:, places] = real.start.shapes[:, chosen]
    damping = observer.damping[: len(chart)].copy()
    damping[places] = real.damping[chosen]
    unwatched = np.delete(np.arange(len(real.damping)), chosen)
    start = ModeSet(frequencies, shapes).joined(real.start.only(unwatched))
    moved = replace(chart, frequencies=frequencies)
    return Observer(observer.setup, moved, start, np.append(damping, real.damping[unwatched]))


def share_seen(pairings: list[Pairing], modes: int) -> Array:
    """For each of a chart's modes, the share of these pairings that have it."""
    return np.bincount(np.concatenate([pairing.places for pairing in pairings]), minlength=modes) / len(pairings)


def _within_reach(frequencies: Array, setup: SensorSetup, samples: int) -> Array:
    return (frequencies >= FEWEST_CYCLES * setup.rate / samples) & (frequencies <= HIGHEST * setup.rate)


def _is_new(modes: ModeSet, known: ModeSet) -> Array:
    """For each mode, whether a known set lacks it. With as many known modes near it, only its shape is poor."""

    def near(others: ModeSet) -> Array:
        return np.count_nonzero(np.abs(np.log(others.frequencies / modes.frequencies[:, None])) < _SAME_PEAK, axis=1)

    return np.asarray(~_shown_in(modes, known) & (near(modes) > near(known)))


def _shown_in(modes: ModeSet, other: ModeSet) -> Array:
    """For each mode, whether another set has it too."""
    shown, _ = pair(Chart.around(modes).distances(other), SAME_MODE)
    return np.isin(np.arange(len(modes.frequencies)), shown)
