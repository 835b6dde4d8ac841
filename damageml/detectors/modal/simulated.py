"""Learning from the true modes that a simulation stored, which takes no fitting and has no errors of measurement."""

from typing import NamedTuple

import numpy as np

from damageml.data.windows import Windows, evenly
from damageml.detectors.modal.baseline import Expectation, Sample, typical_noise
from damageml.detectors.modal.detector import FEWEST_WINDOWS, observed, with_gains
from damageml.detectors.modal.equations import Equations
from damageml.detectors.modal.observer import Observer, Wiring
from damageml.detectors.modal.reference import observer_of_truth, true_modes
from structsim.arrays import Array

_CHECKED = 30  # windows whose signals are fitted, to see that they show the true modes, and how precisely
_BORNE_OUT = 2.0  # the median misfit between them, above which the true modes are not what the sensors see


class SimulatedSample(NamedTuple):
    observer: Observer
    rows: Array  # of the windows whose modes have a place in the chart
    sample: Sample
    fits: dict[int, Equations]  # of a few windows' signals, by their place in `rows`


def simulated_sample(windows: Windows, calm: Array, wiring: Wiring, covariates: Array) -> SimulatedSample | None:
    """A chart around the `calm` rows' modes. None if there are no true modes, or the signals do not bear them out.

    That happens where the structure yields, has dampers, or is recorded by a sensor with a lasting fault.
    """
    truth = true_modes(windows, wiring)
    if truth is None:
        return None
    observer = observer_of_truth(truth, calm, wiring, windows.length)
    if observer is None:
        return None
    chart = observer.chart
    values = truth.coordinates(chart)
    rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    calm = np.intersect1d(calm, rows)
    checked = calm[evenly(len(calm), _CHECKED)]
    fits = {row: fit for row, fit in zip(checked, observed(observer, windows[checked]), strict=True) if fit.count}
    if len(fits) < min(FEWEST_WINDOWS, len(checked)) or not fits:
        return None

    def misfit(row: int) -> float:
        exactly = Expectation(values[row], np.zeros((chart.size, chart.size)))
        return float(np.mean(fits[row].about(*with_gains(chart, exactly, fits[row])).values ** 2))

    if np.median([misfit(row) for row in fits]) > _BORNE_OUT:
        return None
    typical = typical_noise(list(fits.values()), chart.ranges)
    units = windows.units(np.zeros(len(windows)), finest=True)
    sample = Sample(values, np.zeros_like(typical), typical, covariates, units).rows(rows)
    return SimulatedSample(observer, rows, sample, {int(np.searchsorted(rows, row)): fit for row, fit in fits.items()})
