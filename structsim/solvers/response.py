"""What a run gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.dataset.status import StatusKind
from structsim.model.modes import Modes


@dataclass(frozen=True, eq=False)
class Response:
    """What one run gives. Signals are float32 (row, time), and None unless the recording stores them.

    Attributes:
        status: "ok", or why the run failed.
        rate: Samples a second, in Hz.
        samples: In each signal.
        channels: The sensors' names, which are the rows of the next three signals.
        acceleration: In m/s², absolute, with the sensors' noise and faults.
        velocity: In m/s, relative to the ground.
        displacement: In m, relative to the ground.
        drift: A ratio, at the middle of each floor.
        strain: With the sensors' noise.
        base_shear: In N.
        force: In N or N m, counted from that under gravity.
        deformation: In m or rad, likewise.
        excitation: In N, or m/s² for the ground.
        storeys: The names of the rows of `drift`.
        gauges: Those of `strain`.
        sways: Those of `base_shear`.
        actions: Those of `force` and `deformation`.
        inputs: Those of `excitation`.
        results: RMS values, peaks and the like, under the names that they have in a dataset.
        status_kind: The status in one word.
        warnings: How the run left the range in which its model holds.
        step: In a run that takes every step, that step in s.
        noiseless: In such a run, the stored signals before any sensor read them.
        stage: In a run with stages, the one whose signals these are, counted from 0.
        earlier: The responses of the recorded stages before it.
        modes: Those that small vibrations have when the stage starts.
    """

    status: str
    rate: float
    samples: int
    channels: tuple[str, ...]
    acceleration: Array | None = None
    velocity: Array | None = None
    displacement: Array | None = None
    drift: Array | None = None
    strain: Array | None = None
    base_shear: Array | None = None
    force: Array | None = None
    deformation: Array | None = None
    excitation: Array | None = None
    storeys: tuple[str, ...] = ()
    gauges: tuple[str, ...] = ()
    sways: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    results: Mapping[str, Any] = field(default_factory=dict)
    status_kind: StatusKind = StatusKind.OK
    warnings: tuple[str, ...] = ()
    step: float | None = None
    noiseless: Mapping[str, Array] = field(default_factory=dict)
    stage: int = 0
    earlier: tuple["Response", ...] = ()
    modes: Modes | None = None

    @property
    def time(self) -> Array:
        """Of each sample, in s."""
        return np.arange(self.samples) / self.rate
