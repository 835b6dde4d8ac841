"""Response spectra and integrals of ground acceleration, with time along the last axis."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.kernels.modal import ModalFilter
from structsim.kernels.oscillators import Oscillators
from structsim.settings import NonNegative, Positive, checked

_PERIODS_LIMIT = 1_000_000  # far more than a spectrum needs, so it catches a slip before memory runs out
_BETWEEN = 3  # points a step, where the peak is sought between samples
# Periods, in steps of the record:
_RIGID = 1e-6  # an oscillator this stiff moves with the ground
_RESOLVED = 9.999  # ten, less rounding: from here the samples alone give the peak


class _PeriodBand(NamedTuple):
    """The periods whose peaks are sought at the same points."""

    chosen: Array  # a mask on all the periods
    split: int  # points a step
    spectrum: Callable[[Array], Array]


def integral(values: Array, dt: float) -> Array:
    """The running integral from zero, by the trapezoidal rule."""
    return (np.cumsum(values, axis=-1) - (values + values[..., :1]) / 2) * dt


def oscillator_bank(periods: Array, dt: float, damping: float) -> Callable[[Array], Array]:
    """From a record of this step to omega^2 times each oscillator's peak displacement, starting at rest."""
    omega = 2 * np.pi / periods
    oscillators = Oscillators.fold(omega**2, 2 * damping * omega, dt)
    reading, through = oscillators.reading("displacement")
    recurrence = ModalFilter(oscillators.transition, oscillators.gain[:, None, None], reading * omega[:, None] ** 2)
    return recurrence.peak_finder(through * omega**2, -oscillators.lead)


@checked
def response_spectrum(
    acceleration: Any, dt: Positive, periods: Any, damping: Annotated[NonNegative, Field(lt=1)] = 0.05
) -> Array:
    """Pseudo-acceleration at each period (s), in the units of `acceleration`, which is (..., time).

    The record is linear between samples. As in PEER's spectra, the peak is sought at the samples, and between them
    too for periods under ten steps. A period of 0 gives the record's peak.
    """
    records = finite_array("acceleration", acceleration)
    wanted = finite_array("periods", periods)
    if records.ndim == 0 or records.shape[-1] < 2:
        raise InputError("acceleration needs at least 2 samples along its last axis")
    if (wanted < 0).any() or wanted.size > _PERIODS_LIMIT:
        raise InputError(f"periods should be at most {_PERIODS_LIMIT:,} values, none negative")
    flat = wanted.ravel()
    rigid = flat <= _RIGID * dt
    resolved = flat >= _RESOLVED * dt
    short = ~rigid & ~resolved
    bands = [
        _PeriodBand(chosen, split, oscillator_bank(flat[chosen], dt / split, damping))
        for chosen, split in ((resolved, 1), (short, _BETWEEN))
        if chosen.any()
    ]
    rows = records.reshape(-1, records.shape[-1])
    result = np.empty((len(rows), wanted.size))
    for record, out in zip(rows, result, strict=True):
        out[rigid] = np.abs(record).max()
        for chosen, split, spectrum in bands:
            out[chosen] = spectrum(record if split == 1 else _subdivided(record, split))
    return result.reshape(records.shape[:-1] + wanted.shape)


def _subdivided(record: Array, split: int) -> Array:
    """With `split` points a step, on the straight lines between the samples."""
    finer = np.empty((len(record) - 1) * split + 1)
    rise = np.diff(record) / split
    finer[::split] = record
    for k in range(1, split):
        finer[k::split] = record[:-1] + k * rise
    return finer
