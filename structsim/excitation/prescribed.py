"""Test loads that are the same in every run: an impact, a sine sweep, or the user's own force history."""

import hashlib
import json
import math
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array, finite_array
from structsim.errors import InputError, unknown, within
from structsim.excitation.base import DEFAULT_DURATION, GROUND, Placed, Source, Timeline
from structsim.excitation.sampling import oversampling, sampled
from structsim.model.structure import Structure
from structsim.readers.clocks import check_step
from structsim.readers.records.text import clock, find_column
from structsim.readers.tables import number_table, read_text
from structsim.settings import InputPath, NonNegative, Number, OneOrMore, Positive, Word
from structsim.units import FORCES, heading_unit, spelled


class Planned(Placed):
    @property
    def lasts(self) -> float:
        """The default length of a recording, in seconds."""
        return DEFAULT_DURATION

    @cached_property
    def _identity(self) -> str:
        return json.dumps([self.model_dump(mode="json"), self.digest()])

    def source(self, number: int) -> Source:
        return Source(self.lasts, shared=self._identity, planned=True)


class Forcing(Planned):
    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        if placed.at == GROUND:
            raise InputError('say where the force acts, such as at = { floors = [1], directions = ["x"] }')
        return placed


class Impact(Forcing):
    """A half-sine force of `peak` N that starts at `time` and lasts `contact` seconds, at every place together."""

    kind: Literal["impact"] = "impact"
    peak: Number = 1000.0
    contact: Positive = 0.005
    time: NonNegative = 0.5

    @property
    def begins(self) -> float:
        return self.time

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        # The contact may be shorter than a step. So slices of its impulse go to the four nearest samples, with the
        # weights of cubic interpolation, which keeps its spectrum right across the recorded band.
        slices = 64 + 4 * min(math.ceil(self.contact / timeline.dt), timeline.size)
        edges = np.linspace(0, min(self.contact, timeline.size * timeline.dt), slices + 1)
        impulses = -np.diff(np.cos(np.pi * edges / self.contact)) * self.peak * self.contact / np.pi
        whole, u = np.divmod((self.time + edges[1:] - edges[1] / 2) / timeline.dt + timeline.before, 1)
        weights = [
            -u * (u - 1) * (u - 2) / 6,
            (u * u - 1) * (u - 2) / 2,
            -u * (u + 1) * (u - 2) / 2,
            u * (u * u - 1) / 6,
        ]
        places = np.minimum(whole + np.arange(-1, 3)[:, None], timeline.size).astype(int)
        force = np.bincount(places.ravel(), (weights * impulses).ravel(), timeline.size + 1)[:-1] / timeline.dt
        return np.tile(force, (self.inputs, 1))


class Sweep(Planned):
    """A sine whose frequency goes from `start` to `end` Hz in `duration` seconds, at every place together.

    amplitude: in N, or m/s2 for the ground. scale: "linear" or "log". It fades in and out over 2% of its duration.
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
        fade = np.sin(np.pi / 2 * np.minimum(np.minimum(share, 1 - share) / 0.02, 1)) ** 2
        return np.tile(self.amplitude * fade * np.sin(2 * np.pi * self.duration * cycles), (self.inputs, 1))


class ForceHistory(Forcing):
    """The user's own forces, linear between samples: one history for every place, or one for each.

    values: (place, time) or (time,), with dt. They are in N unless `units` says otherwise.
    file: columns of text, with a time column or dt, and with units in the headings or in `units`.
    columns: those to use, by heading or counted from 1. The default is all but the time.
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
    def _history(self) -> tuple[Array, float]:
        if self.file is None:
            forces, dt = np.atleast_2d(finite_array("values", self.values)) * _scale(self.units or "N"), self.dt
        else:
            with within(self.file):
                table = number_table(read_text(self.file))
                dt, signals = clock(table)
                check_step(dt, self.dt)
                chosen = [find_column(table, column, signals) for column in self.columns or ()] or signals
                forces = np.array(
                    [table.column(k) * self._column_scale(heading_unit(table.headings[k])) for k in chosen]
                )
                dt = dt or self.dt
        if dt is None:
            raise InputError("give dt, the time step of the forces in seconds")
        if forces.ndim != 2 or forces.shape[1] < 2:
            raise InputError(f"the forces have shape {forces.shape}; they need at least 2 samples along the last axis")
        return forces, dt

    def _column_scale(self, stated: str | None) -> float:
        if not (unit := stated or self.units):
            raise InputError('it does not state its units; give units, such as "N" or "kN"')
        if self.units and _scale(unit) != _scale(self.units):
            raise InputError(f"it says that it is in {stated}, not {self.units}; leave out units")
        return _scale(unit)

    @property
    def smooth(self) -> bool:
        return False

    @property
    def lasts(self) -> float:
        return self._history[0].shape[1] * self._history[1]

    def digest(self) -> str:
        return hashlib.sha256(np.append(*self._history).tobytes()).hexdigest()[:16]

    def oversampling(self, rate: float) -> int:
        return oversampling([self._history[1]], rate)

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        if (count := len(self._history[0])) not in (1, placed.inputs):
            raise InputError(f"there are {count} force histories for {placed.inputs} places; time is the last axis")
        return placed

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        forces, dt = self._history
        history = np.array([sampled(force, dt, timeline.times, timeline.dt) for force in forces])
        return np.tile(history, (self.inputs // len(forces), 1))


def _scale(unit: str) -> float:
    if spelled(unit) not in FORCES:
        raise unknown("unit of force", unit, ["N", "kN", "lbf", "kip"])
    return FORCES[spelled(unit)]
