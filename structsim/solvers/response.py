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
    """Signals are float32 (channel, time), and None unless the recording stores them."""

    status: str  # "ok", or why the run failed
    rate: float  # Hz
    samples: int
    channels: tuple[str, ...]
    acceleration: Array | None = None  # m/s2, absolute, with the sensors' noise
    velocity: Array | None = None  # m/s, relative to the ground
    displacement: Array | None = None  # m, relative to the ground
    drift: Array | None = None  # a ratio, at the middle of each floor; rows are `storeys`
    strain: Array | None = None  # with the sensors' noise; rows are `gauges`
    base_shear: Array | None = None  # N; rows are `sways`
    force: Array | None = None  # N or N m, from that under gravity; rows are `actions`
    deformation: Array | None = None  # m or rad, likewise
    excitation: Array | None = None  # N, or m/s2 for the ground; rows are `inputs`
    storeys: tuple[str, ...] = ()
    gauges: tuple[str, ...] = ()
    sways: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    results: Mapping[str, Any] = field(default_factory=dict)  # RMS, peaks and the like, as in a dataset
    status_kind: StatusKind = StatusKind.OK
    warnings: tuple[str, ...] = ()  # how the run left the range in which its model holds
    # Of a run that takes every step:
    step: float | None = None  # s
    noiseless: Mapping[str, Array] = field(default_factory=dict)  # the stored signals, before any sensor read them
    # Of a run with stages:
    stage: int = 0  # the one whose signals these are
    earlier: tuple["Response", ...] = ()  # those of the recorded stages before it
    modes: Modes | None = None  # that small vibrations have when the stage starts

    @property
    def time(self) -> Array:
        return np.arange(self.samples) / self.rate
