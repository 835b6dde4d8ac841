"""Response spectra and integrals of ground acceleration, with time along the last axis."""

import functools
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.kernels.oscillators import Oscillators
from structsim.kernels.spectrum import PeakFinder
from structsim.settings import NonNegative, Positive, checked

DAMPING = 0.05  # the ratio at which response spectra are usually given
AVERAGED_BAND = (0.2, 3.0)  # times the first period: the range of the average Sa of Eads, Miranda and Lignos
_AVERAGED_PERIODS = 47  # with the period itself, three vectors of oscillators
_KEPT_BANKS = 32
_PERIODS_LIMIT = 1_000_000  # far more than a spectrum needs, so it catches a slip before memory runs out
_BETWEEN = 3  # points a step, where the peak is sought between samples
# Periods, in steps of the record:
_RIGID = 1e-6  # an oscillator this stiff moves with the ground
_RESOLVED = 9.999  # ten, less rounding: from here the samples alone give the peak


class _PeriodBand(NamedTuple):
    """The periods whose peaks are sought at the same points."""

    chosen: Array  # a mask on all the periods
    split: int  # points a step
    spectrum: PeakFinder


def integral(values: Array, dt: float) -> Array:
    """The running integral from zero, by the trapezoidal rule."""
    return (np.cumsum(values, axis=-1) - (values + values[..., :1]) / 2) * dt


def oscillator_bank(periods: Array, dt: float, damping: float) -> PeakFinder:
    """From records of this step, (record, time), to omega^2 times each oscillator's peak displacement."""
    omega = 2 * np.pi / periods
    return PeakFinder(Oscillators.fold(omega**2, 2 * damping * omega, dt))


@checked
def response_spectrum(
    acceleration: Any, dt: Positive, periods: Any, damping: Annotated[NonNegative, Field(lt=1)] = DAMPING
) -> Array:
    """The pseudo-acceleration of oscillators under some ground motions.

    A record is linear between samples. As in PEER's spectra, the peak is sought at the samples, and between them too
    for periods under ten steps.

    Args:
        acceleration: (..., time), in any unit.
        dt: The time between samples, in s.
        periods: The oscillators', in s. A period of 0 gives the record's peak.
        damping: Their ratio: 5% is 0.05.

    Returns:
        An array shaped (..., period), in the unit of `acceleration`.

    Example:
        ```python
        import structsim as ss

        record = ss.read_record("synthetic-ordinary")
        print(ss.response_spectrum(record.acceleration, record.dt, [0.2, 1.0], damping=0.02))
        ```
    """
    records = finite_array("acceleration", acceleration)
    wanted = finite_array("periods", periods)
    if records.ndim == 0 or records.shape[-1] < 2:
        raise InputError("acceleration needs at least 2 samples along its last axis")
    if (wanted < 0).any() or wanted.size > _PERIODS_LIMIT:
        raise InputError(f"periods should be at most {_PERIODS_LIMIT:,} values, none negative")
    spectra = Spectra(wanted.ravel(), dt, damping)(records.reshape(-1, records.shape[-1]))
    return spectra.reshape(records.shape[:-1] + wanted.shape)


class Spectra:
    """`response_spectrum` for many records of one step: from (record, time) to (record, period)."""

    def __init__(self, periods: Array, dt: float, damping: float = DAMPING) -> None:
        self._rigid = periods <= _RIGID * dt
        resolved = periods >= _RESOLVED * dt
        short = ~self._rigid & ~resolved
        self._bands = [
            _PeriodBand(chosen, split, oscillator_bank(periods[chosen], dt / split, damping))
            for chosen, split in ((resolved, 1), (short, _BETWEEN))
            if chosen.any()
        ]

    def __call__(self, records: Array) -> Array:
        result = np.empty((len(records), len(self._rigid)))
        for record, out in zip(records, result, strict=True):
            out[self._rigid] = np.abs(record).max()
            for chosen, split, spectrum in self._bands:
                out[chosen] = spectrum((record if split == 1 else _subdivided(record, split))[None])[0]
        return result


def intensity_measures(
    history: Array, dt: float, period: float | None, averaged: tuple[float, float] = AVERAGED_BAND
) -> dict[str, float]:
    """Each measure of a motion (component, time), for the component that has the most of it.

    "sa" is at the period, and "sa_avg" the geometric mean at evenly spaced periods over the `averaged` multiples of it.
    """
    measures = {"pga": np.abs(history).max(), "pgv": np.abs(integral(history, dt)).max()}
    if period:
        spectra = _measuring_spectra(period, averaged, dt)(history)
        measures["sa"] = spectra[:, 0].max()
        measures["sa_avg"] = (spectra[:, 1:] ** (1 / _AVERAGED_PERIODS)).prod(axis=1).max()
    return {name: float(value) for name, value in measures.items()}


@functools.lru_cache(maxsize=_KEPT_BANKS)
def _measuring_spectra(period: float, averaged: tuple[float, float], dt: float) -> Spectra:
    return Spectra(period * np.append(1.0, np.linspace(*averaged, _AVERAGED_PERIODS)), dt)


def _subdivided(record: Array, split: int) -> Array:
    """With `split` points a step, on the straight lines between the samples."""
    finer = np.empty((len(record) - 1) * split + 1)
    rise = np.diff(record) / split
    finer[::split] = record
    for k in range(1, split):
        finer[k::split] = record[:-1] + k * rise
    return finer
