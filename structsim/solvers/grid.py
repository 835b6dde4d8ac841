"""How densely a run is sampled. The recording sets that, unless the structure or its load is faster than the logger."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.excitation.base import RECORDED_BAND, Excitation
from structsim.model.modes import Basis

_LEFT_OUT = 0.01  # of a displacement's variance, in modes above the structure's band: half a percent of its RMS
_FAINT = 0.01  # of the largest variance. A fainter displacement is judged against that, and not against itself
_RESONANCE_WIDTH = 1.1  # a recording that is flat this far past a mode of 2% damping keeps 99% of its RMS
_LOAD_REACH = 16  # times the structure's band. A load's content above that hardly moves even an accelerometer
# Load samples in the shortest cycle. A smooth load needs more, to be right within 1% when they are joined by lines.
_SMOOTH_SAMPLES = 7
_EXACT_SAMPLES = 4
_STRIDE_LIMIT = 1024  # load samples for each recorded one. Past that, the rate is surely a mistake
_MOST_SUBSTEPS = 1 << 30
_FINE_STEPS = 120  # in a cycle at the top of the band: a period error of 0.02%
_ROUNDING = 1e-9


class Grid(NamedTuple):
    """The load is linear between samples `dt` apart, and every `stride`-th is recorded."""

    dt: float
    stride: int
    substeps: int | None  # Newmark steps a sample; None for as many as make no difference
    top: float  # Hz: the top of the recorded band, or of the structure's where that is higher
    refinement: int = 1  # the part of the stride that the recording itself does not need
    detailed: bool = False  # whether the recording misses some of the response, so that peaks need every load sample

    @property
    def steps(self) -> int:
        """For each load sample, in a solver that takes every step."""
        return self.substeps or math.ceil(round(_FINE_STEPS * self.top * self.dt, 9))

    def unrefined(self) -> "Grid":
        """All that the recording of a linear structure needs."""
        substeps = self.substeps and self.substeps * self.refinement
        return Grid(self.dt * self.refinement, self.stride // self.refinement, substeps, self.top)


def choose_grid(
    excitation: Excitation, rate: float, step: float | None, structure_band: Callable[[], float], *, linear: bool
) -> Grid:
    """A `step` is shortened until a whole number of them fills the time between load samples."""
    most_stride = math.inf if step is None else math.ceil(1 / (rate * step) - _ROUNDING)
    stride = int(min(excitation.oversampling(rate), most_stride))
    recorded = RECORDED_BAND * rate
    stated_band = excitation.band(rate)
    load_band = math.inf if stated_band is None else stated_band

    top = recorded
    refinement = 1
    detailed = False
    if load_band > recorded or not linear:  # yielding brings frequencies that the load does not have
        own = structure_band()
        top = max(recorded, min(own, load_band))
        # White noise has no end, and no more has the acceleration that it causes. It stops where the structure does.
        detailed = own > recorded or (load_band > recorded and stated_band != math.inf)
        if load_band < math.inf and excitation.smooth:
            needed = _SMOOTH_SAMPLES * min(load_band, _LOAD_REACH * own)
        else:
            needed = (_SMOOTH_SAMPLES if excitation.smooth else _EXACT_SAMPLES) * min(own, load_band)
        refinement = _refinement(needed / rate, top / rate, stride, most_stride)

    dt = 1 / (rate * stride * refinement)
    substeps = None if step is None else min(math.ceil(dt / step - _ROUNDING), _MOST_SUBSTEPS)
    return Grid(dt, stride * refinement, substeps, top, refinement, detailed)


def _refinement(wanted_stride: float, top: float, stride: int, most_stride: float) -> int:
    """`top` is in cycles a recorded sample."""
    if min(_EXACT_SAMPLES * top, most_stride) > max(_STRIDE_LIMIT, stride):
        raise InputError(
            f"the structure vibrates {top:.3g} times between two recorded samples, which is too often to follow; "
            "raise recording.rate"
        )
    wanted = math.ceil(wanted_stride / stride - _ROUNDING)
    allowed = int(min(most_stride, _STRIDE_LIMIT)) // stride
    return max(min(wanted, allowed), 1)


def structure_band(basis: Basis, pattern: Array, displacements: Iterable[Sparse]) -> float:
    """The frequency, in Hz, under which these rows have all but 1% of their variance under white noise."""
    masses = basis.masses[basis.masses > 0]
    shapes = basis.shapes[:, : len(masses)]
    frequencies = 1 / (2 * np.pi * np.sqrt(masses))
    # At one damping ratio, the variance of an oscillator of unit stiffness grows with its frequency.
    modal = ((pattern.T @ shapes) ** 2).sum(axis=0) * frequencies
    highest = 0
    for rows in displacements:
        variances = (rows @ shapes) ** 2 * modal
        totals = variances.sum(axis=1, keepdims=True)
        above = totals - np.cumsum(variances, axis=1)
        too_much = above > _LEFT_OUT * np.maximum(totals, _FAINT * totals.max())
        highest = max(highest, int(too_much.any(axis=0).sum()))
    return _RESONANCE_WIDTH * float(frequencies[min(highest, len(masses) - 1)])
