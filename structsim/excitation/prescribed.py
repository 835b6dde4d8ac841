"""Test loads that are the same in every run: an impact, a sine sweep, or the user's own force history."""

import hashlib
import json
import math
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array, finite_array
from structsim.errors import InputError, within
from structsim.excitation.base import DEFAULT_DURATION, GROUND, Placed, Source, Timeline
from structsim.excitation.sampling import oversampling, sampled
from structsim.model.structure import Structure
from structsim.readers.clocks import check_step
from structsim.readers.columns import Column
from structsim.readers.records.text import chosen_column, time_step
from structsim.readers.tables import read_table
from structsim.settings import InputPath, NonNegative, Number, OneOrMore, Positive, Word
from structsim.units import force_scale

_FEWEST_SLICES = 64  # of an impact's contact, so that even one within a step keeps its half-sine
_SLICES_A_STEP = 4
_SWEEP_FADE = 0.02  # of its duration, at each end


class PrescribedLoad(Placed):
    """A load that is the same in every run."""

    @property
    def lasts(self) -> float:
        """The default length of a recording, in seconds."""
        return DEFAULT_DURATION

    @cached_property
    def _identity(self) -> str:
        return json.dumps([self.model_dump(mode="json"), self.digest()])

    def source(self, number: int) -> Source:
        return Source(self.lasts, shared=self._identity)


class PrescribedForce(PrescribedLoad):
    """One that cannot act as ground acceleration."""

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        if placed.at == GROUND:
            raise InputError('say where the force acts, such as at = { floors = [1], directions = ["x"] }')
        return placed


class Impact(PrescribedForce):
    """A half-sine force, such as a hammer's, at every place together.

    Attributes:
        at: `Places`, or the name of one of the structure's shakers. The default is its first shaker.
        peak: In N.
        contact: How long it lasts, in s.
        time: When it starts, in s.

    Example:
        ```python
        import structsim as ss

        blow = ss.Impact(at=ss.Places(floors=4), peak=5000)
        print(ss.simulate(ss.structures.asce(), blow).results["peak_acceleration"].max())
        ```
    """

    kind: Literal["impact"] = "impact"
    peak: Number = 1000.0
    contact: Positive = 0.005
    time: NonNegative = 0.5

    @property
    def begins(self) -> float:
        return self.time

    def band(self, rate: float) -> float:
        return 1.5 / self.contact  # where a half-sine's spectrum first falls to zero

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        # The contact may be shorter than a step. So slices of its impulse go to the four nearest samples, with the
        # weights of cubic interpolation, which keeps its spectrum right across the recorded band.
        steps = min(math.ceil(self.contact / timeline.dt), timeline.size)
        slices = _FEWEST_SLICES + _SLICES_A_STEP * steps
        edges = np.linspace(0, min(self.contact, timeline.size * timeline.dt), slices + 1)
        impulses = -np.diff(np.cos(np.pi * edges / self.contact)) * self.peak * self.contact / np.pi
        middles = self.time + edges[1:] - edges[1] / 2
        sample_before, fraction = np.divmod(middles / timeline.dt + timeline.before, 1)
        shares = _cubic_weights(fraction) * impulses
        # What falls past the timeline's end goes to one more sample, which is dropped.
        samples = np.minimum(sample_before + np.arange(-1, 3)[:, None], timeline.size).astype(int)
        force = np.bincount(samples.ravel(), shares.ravel(), timeline.size + 1)[:-1] / timeline.dt
        return np.tile(force, (self.inputs, 1))


def _cubic_weights(u: Array) -> Array:
    """Lagrange's weights of the samples at -1, 0, 1 and 2, for points at u between 0 and 1."""
    return np.array(
        [
            -u * (u - 1) * (u - 2) / 6,
            (u * u - 1) * (u - 2) / 2,
            -u * (u + 1) * (u - 2) / 2,
            u * (u * u - 1) / 6,
        ]
    )


class Sweep(PrescribedLoad):
    """A sine of changing frequency, at every place together. It fades in and out over 2% of its duration.

    Attributes:
        at: `Places`, a shaker's name, or "ground". The default is the structure's first shaker, or the ground.
        start: The first frequency, in Hz.
        end: The last frequency, in Hz.
        duration: In s.
        amplitude: In N, or m/s² for the ground.
        scale: Whether the frequency ("linear") or its logarithm ("log") changes at a steady rate.
    """

    kind: Literal["sweep"] = "sweep"
    start: Positive
    end: Positive
    duration: Positive = DEFAULT_DURATION
    amplitude: Number = 1.0
    scale: Word[Literal["linear", "log"]] = "linear"

    @property
    def lasts(self) -> float:
        return self.duration

    def band(self, rate: float) -> float:
        return max(self.start, self.end)

    def oversampling(self, rate: float) -> int:
        if max(self.start, self.end) > rate / 2:
            raise InputError(f"the sweep passes half the recording rate, {rate / 2:g} Hz; raise recording.rate")
        return super().oversampling(rate)

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        share = np.clip(timeline.times / self.duration, 0, 1)
        if self.scale == "log" and self.start != self.end:
            growth = math.log(self.end / self.start)
            cycles = self.start * np.expm1(growth * share) / growth
        else:
            cycles = self.start * share + (self.end - self.start) * share**2 / 2
        from_end = np.minimum(share, 1 - share)
        fade = np.sin(np.pi / 2 * np.minimum(from_end / _SWEEP_FADE, 1)) ** 2
        return np.tile(self.amplitude * fade * np.sin(2 * np.pi * self.duration * cycles), (self.inputs, 1))


class _SampledForces(NamedTuple):
    forces: Array  # (place, time), N
    dt: float  # s


class ForceHistory(PrescribedForce):
    """Your own forces, linear between samples: one history for every place, or one for each.

    Attributes:
        at: `Places`, or the name of one of the structure's shakers. The default is its first shaker.
        values: (place, time) or (time,), with `dt`.
        file: In place of `values`, columns of text, with a time column or `dt`.
        columns: The file's columns to use, by heading or counted from 1. The default is every column that may be a
            force.
        dt: The time between samples, in s.
        units: Such as "kN". The default for `values` is N. A file needs them, unless its headings state them.

    Example:
        ```python
        import numpy as np
        import structsim as ss

        ramp = ss.ForceHistory(at=ss.Places(floors=4), values=np.linspace(0, 2, 500), dt=0.01, units="kN")
        print(ss.simulate(ss.structures.asce(), ramp).acceleration.shape)
        ```
    """

    kind: Literal["force"] = "force"
    values: Any = Field(default=None, exclude=True)
    file: InputPath | None = Field(default=None, exclude=True)
    columns: OneOrMore[Any] | None = None
    dt: Positive | None = None
    units: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.one_of("values", "file")
        _ = self._history
        return self

    @cached_property
    def _history(self) -> _SampledForces:
        if self.file is None:
            forces = np.atleast_2d(finite_array("values", self.values)) * force_scale(self.units or "N")
            dt = self.dt
        else:
            with within(self.file):
                forces, dt = self._read(self.file)
        if dt is None:
            raise InputError("give dt, the time step of the forces in seconds")
        if forces.ndim != 2 or forces.shape[1] < 2:
            raise InputError(f"the forces have shape {forces.shape}; they need at least 2 samples along the last axis")
        return _SampledForces(forces, dt)

    def _read(self, path: Path) -> tuple[Array, float | None]:
        """A file's forces in N, and their time step if it or the settings give one."""
        table = read_table(path)
        columns = table.described("force")
        own_dt = time_step(table, columns, self.dt)
        check_step(own_dt, self.dt)
        signals = [column for column in columns if column.is_signal]
        if self.columns:
            chosen = [chosen_column(signals, wanted) for wanted in self.columns]
        else:
            chosen = [column for column in signals if column.may_be("force")] or signals
        forces = np.array([table.column(column.index) * self._column_scale(column) for column in chosen])
        return forces, own_dt or self.dt

    def _column_scale(self, column: Column) -> float:
        if not column.may_be("force"):
            raise InputError(f"column {column} holds {column.content}, not force; choose other columns")
        unit = column.unit or self.units
        if not unit:
            raise InputError('it does not state its units; give units, such as "N" or "kN"')
        if self.units and force_scale(unit) != force_scale(self.units):
            raise InputError(f"it says that it is in {unit}, not {self.units}; leave out units")
        return force_scale(unit)

    @property
    def smooth(self) -> bool:
        return False

    @property
    def lasts(self) -> float:
        return self._history.forces.shape[1] * self._history.dt

    def digest(self) -> str:
        return hashlib.sha256(np.append(*self._history).tobytes()).hexdigest()[:16]

    def band(self, rate: float) -> float:
        return 0.5 / self._history.dt

    def oversampling(self, rate: float) -> int:
        return oversampling([self._history.dt], rate)

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        count = len(self._history.forces)
        if count not in (1, placed.inputs):
            raise InputError(f"there are {count} force histories for {placed.inputs} places; time is the last axis")
        return placed

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        forces, dt = self._history
        history = np.array([sampled(force, dt, timeline.times, timeline.dt) for force in forces])
        return np.tile(history, (self.inputs // len(forces), 1))
