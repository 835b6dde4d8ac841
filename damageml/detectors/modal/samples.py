"""The coordinates of training windows: from the true modes that a simulation stored, or from fits of their signals.

True modes take no fitting and have no errors of measurement, so thousands of runs can be learnt from in seconds.
"""

from typing import NamedTuple

import numpy as np

from damageml.data.windows import Windows, evenly
from damageml.detectors.modal.baseline import Expectation, Sample, typical_noise
from damageml.detectors.modal.chart import Pairing
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.gains import with_gains
from damageml.detectors.modal.observer import Observer
from damageml.detectors.modal.reference import (
    NoModes,
    moved_to_recordings,
    observer_of_recordings,
    observer_of_truth,
    steady_modes,
    true_modes,
)
from damageml.detectors.modal.setup import SensorSetup
from damageml.detectors.threads import in_threads
from structsim.arrays import Array

FEWEST_WINDOWS = 8  # to learn a state from, or to align on; fewer show too little of its scatter
_CHECKED = 24  # windows whose signals are fitted, to see that they show the true modes, and how precisely
MOST_TRUE = 12_000  # windows whose true modes are used, which bounds the memory
_BORNE_OUT = 2.0  # the median misfit between them, above which the true modes are not what the sensors see
_FIRST_CHECKED = 4  # of those windows. If each has the misfit below, the rest are not worth fitting
_FAR_OUT = 5 * _BORNE_OUT


class Lessons(NamedTuple):
    """What some training windows show."""

    observer: Observer
    rows: Array  # of the windows that are in the sample
    sample: Sample
    fits: dict[int, ModalEquations]  # of those windows whose signals were fitted, by their place in the sample


def from_recordings(windows: Windows, calm: Array, setup: SensorSetup, covariates: Array) -> Lessons:
    """In a chart around the modes that the `calm` rows show steadily."""
    observer = observer_of_recordings(windows[calm], setup)
    pairings = _pairings(observer, windows)
    steady = steady_modes(observer.chart, [pairings[row] for row in calm])
    observer = observer.watching(steady)
    kept = [modes.only(np.flatnonzero(np.isin(places, steady))) for places, modes in pairings]
    return _lessons(observer, windows, [observer.chart.paired(modes) for modes in kept], covariates)


def from_real_structure(observer: Observer, windows: Windows) -> Lessons:
    """In the chart of a model's observer, once that has been moved to the modes of these healthy windows."""
    moved = moved_to_recordings(observer, windows)
    return _lessons(moved, windows, _pairings(moved, windows), np.zeros((len(windows), 0)))


def _lessons(observer: Observer, windows: Windows, pairings: list[Pairing], covariates: Array) -> Lessons:
    """Windows that show none of the modes are left out."""
    fits = _fits(observer, pairings)
    if len(fits) < FEWEST_WINDOWS:
        raise NoModes(
            f"at least {FEWEST_WINDOWS} windows of {windows.length} samples must show the structure's modes, and "
            f"{len(fits)} do; give more healthy recordings, or longer ones"
        )
    rows = np.array(list(fits))
    units = windows.units(np.zeros(len(windows)))
    sample = Sample.of_fits(list(fits.values()), observer.chart.ranges, covariates[rows], units[rows])
    return Lessons(observer, rows, sample, dict(enumerate(fits.values())))


def from_true_modes(
    windows: Windows, calm: Array, setup: SensorSetup, covariates: Array, most_checked: int = _CHECKED
) -> Lessons | None:
    """In a chart around the `calm` rows' modes. A mode that has no counterpart in a run has NaN there.

    None if there are no true modes, or the signals do not bear them out. That happens where the structure yields,
    has dampers, has close modes that the load does not drive apart, or is recorded by a sensor with a lasting fault.
    """
    truth = true_modes(windows, setup)
    if truth is None:
        return None
    observer = observer_of_truth(truth, calm, setup, windows.length)
    if observer is None:
        return None
    chart = observer.chart
    values = truth.coordinates(chart)
    whole = np.sort(calm[np.isfinite(values[calm]).all(axis=1)])
    checked = whole[evenly(len(whole), most_checked)]

    def fitted(rows: Array) -> dict[int, ModalEquations]:
        return {int(rows[place]): fit for place, fit in _fits(observer, _pairings(observer, windows[rows])).items()}

    def misfit(row: int) -> float:
        exactly = Expectation(values[row], np.zeros((chart.size, chart.size)))
        return float(np.mean(fits[row].about(*with_gains(chart, exactly, fits[row])).values ** 2))

    fits = fitted(checked[:_FIRST_CHECKED])
    if all(misfit(row) > _FAR_OUT for row in fits):
        return None
    fits |= fitted(checked[_FIRST_CHECKED:])
    if 2 * len(fits) <= len(checked) or np.median([misfit(row) for row in fits]) > _BORNE_OUT:
        return None
    typical = typical_noise(list(fits.values()), chart.ranges)
    units = windows.units(np.zeros(len(windows)), finest=True)
    sample = Sample(values, np.zeros_like(typical), typical, covariates, units)
    return Lessons(observer, np.arange(len(windows)), sample, fits)


def complete(lessons: Lessons) -> Lessons:
    """Without the windows in which some mode has no counterpart."""
    kept = np.flatnonzero(np.isfinite(lessons.sample.values).all(axis=1))
    fits = {int(np.searchsorted(kept, place)): fit for place, fit in lessons.fits.items()}
    return Lessons(lessons.observer, lessons.rows[kept], lessons.sample.rows(kept), fits)


def _pairings(observer: Observer, windows: Windows) -> list[Pairing]:
    return in_threads(lambda window: observer.chart.paired(observer.look(window)), windows.one_by_one())


def _fits(observer: Observer, pairings: list[Pairing]) -> dict[int, ModalEquations]:
    """By row, for the windows that show any of the modes."""
    return {row: observer.chart.equations(pairing) for row, pairing in enumerate(pairings) if len(pairing.places)}
