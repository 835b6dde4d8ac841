"""One run of a structure: draw the load, solve, and record."""

import math
import timeit
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.distributions import random_stream
from structsim.errors import InputError, within
from structsim.excitation.base import Excitation, Timeline
from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.white_noise import WhiteNoise
from structsim.kernels.filters import Fir
from structsim.model.places import Located, Places, locate, storey_drifts
from structsim.model.structure import Structure
from structsim.sensors.antialias import antialias_taps
from structsim.sensors.noise import add_noise
from structsim.sensors.recording import Recording
from structsim.settings import OneOrMore, Positive, Whole, Word, checked
from structsim.solvers.interface import DULL, SHARPEN, Grid, Load, Outcome, Readout, Solver
from structsim.solvers.linear import REACH, LinearSolver, linear_solver

SolverName = Word[Literal["auto", "newmark", "opensees"]]
Seed = Annotated[Whole, Field(lt=2**128)]

RUN_LIMIT = 1 << 28  # values in one signal of one run: 1 GB as stored
_SETTLING_LIMIT = 1 << 25  # load samples before a stationary recording starts
_SETTLED = 1e-3  # the share of the stationary variance that the first sample may lack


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
    drift: Array | None = None  # a ratio; rows are `storeys`
    excitation: Array | None = None  # N, or m/s2 for the ground; rows are `inputs`
    storeys: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    results: Mapping[str, Any] = field(default_factory=dict)  # "pga", and a nonlinear run's peaks, as in a dataset

    @property
    def time(self) -> Array:
        return np.arange(self.samples) / self.rate


class Simulation:
    """All that the runs of one structure share. It holds no state, so threads can share it."""

    def __init__(
        self,
        structure: Structure,
        excitation: Excitation,
        sensors: tuple[Places, ...] | None,
        recording: Recording,
        step: float | None = None,
        solver: str = "auto",
    ) -> None:
        self.structure, self.recording = structure, recording
        with within("excitation"):
            self.excitation = excitation.resolved(structure)
            self.loading = self.excitation.loading(structure)
        self.channels = _channels(structure, sensors)
        self.storeys: tuple[str, ...] = ()
        self._grid = _grid(self.excitation.oversampling(recording.rate), recording.rate, step)
        self._check_size()
        self.solver = self._choose(solver)
        taps = antialias_taps(self._grid.stride)
        self._filter = Fir(np.convolve(taps, SHARPEN) if self.excitation.smooth else taps)
        self._margin = len(self._filter.taps) // 2
        self._lead = self._margin + REACH + (self._settling() if self.excitation.settles else 0)

    def samples(self, number: int) -> int:
        """How many samples a run records."""
        duration = self.recording.duration or self.excitation.source(number).duration
        return max(round(duration * self.recording.rate), 1)

    @property
    def longest(self) -> int:
        return max(map(self.samples, range(self.excitation.sources)))

    @property
    def result_names(self) -> tuple[str, ...]:
        return *self.excitation.results(np.zeros((1, 1))), *self.solver.results

    def _choose(self, name: str) -> Solver:
        structure, readouts = self.structure, self._readouts()
        if name != "opensees" and not structure.nonlinear:
            return linear_solver(structure, self.loading.pattern, readouts, self._grid)
        from structsim.solvers.nonlinear.solver import NonlinearSolver
        from structsim.solvers.opensees.solver import OpenSeesSolver

        drift = self._drift() if any(number > 0 for number in structure.assembly.floors) else None
        kind = OpenSeesSolver if name == "opensees" else NonlinearSolver
        return kind(structure, self.loading, readouts, drift, self._grid)

    def seconds(self) -> float:
        """About the least that a run of a study takes, from a trial."""
        if isinstance(self.solver, LinearSolver):  # drawing the load and the noise is much of its cost
            return min(timeit.repeat(lambda: self.run(0), number=1, repeat=2))
        return self.solver.seconds(self.load(0, 0))

    def run(self, seed: int, number: int = 0) -> Response:
        """`number` picks the record, where the excitation has several."""
        return next(self.runs([(seed, number)]))

    def runs(self, runs: Sequence[tuple[int, int]]) -> Iterator[Response]:
        """The response to each seed and number. None depends on the others."""
        for first in range(0, len(runs), self.solver.batch):
            batch = runs[first : first + self.solver.batch]
            loads = [self.load(*run) for run in batch]
            for (seed, _), load, outcome in zip(batch, loads, self.solver.solve(loads), strict=True):
                yield self._recorded(seed, load, outcome)

    def load(self, seed: int, number: int) -> Load:
        samples = self.samples(number)
        timeline = Timeline(self._grid.dt, self._lead + self._margin, samples * self._grid.stride, REACH + self._margin)
        history = self.excitation.draw(random_stream(seed, 0), timeline, number)
        return Load(history, timeline, self.excitation.smooth, self._filter(history), self._lead, samples)

    def _recorded(self, seed: int, load: Load, outcome: Outcome) -> Response:
        status, signals, results = outcome
        results = self.excitation.results(load.history[:, load.timeline.recorded]) | results
        if "excitation" in self.recording.store:
            nearby = (
                load.filtered[:, load.zero + shift :: self._grid.stride][:, : load.samples] for shift in (-1, 0, 1)
            )
            signals["excitation"] = np.tensordot(DULL, list(nearby), 1).astype(np.float32)
        if "acceleration" in signals:
            signals["acceleration"] = np.ascontiguousarray(signals["acceleration"])
            add_noise(
                signals["acceleration"], random_stream(seed, 1), share=self.recording.noise, snr=self.recording.snr
            )
        if not all(np.isfinite(signal).all() for signal in signals.values()):
            status = "the response overflowed; check the units of the load and the structure"
        names = {"channels": self.channels.names, "storeys": self.storeys, "inputs": self.loading.names}
        return Response(status, self.recording.rate, load.samples, **names, results=results, **signals)  # type: ignore[arg-type]

    def _drift(self) -> Readout:
        self.storeys, rows = storey_drifts(self.structure.assembly)
        return Readout("displacement", rows, np.zeros((len(self.storeys), len(self.loading.names))))

    def _readouts(self) -> dict[str, Readout]:
        rows, ground = self.channels.rows, self.channels.vectors @ self.loading.ground.T
        for name, moves, shakes in zip(
            self.channels.names, abs(rows).sum(axis=1), abs(ground).sum(axis=1), strict=True
        ):
            if not (moves or shakes):
                raise InputError(
                    f"sensors: {name} would read nothing: the structure cannot move there in that direction"
                )
        readouts = {
            "acceleration": Readout("acceleration", rows, ground),
            "velocity": Readout("velocity", rows, 0 * ground),
            "displacement": Readout("displacement", rows, 0 * ground),
        }
        if "drift" in self.recording.store:
            readouts["drift"] = self._drift()
        return {name: readout for name, readout in readouts.items() if name in self.recording.store}

    def _check_size(self) -> None:
        if self.excitation.begins * self.recording.rate >= self.longest:
            raise InputError("the excitation starts after the recording ends; raise recording.duration")
        width = max(len(self.channels.names), 2 * len(self.loading.names) * self._grid.stride)
        if self.longest * width > RUN_LIMIT:
            raise InputError(
                f"a run of {self.longest:,} samples is too long: with these channels and inputs the limit is "
                f"{RUN_LIMIT // width:,}. Lower recording.duration or recording.rate, and make more runs"
            )

    def _settling(self) -> int:
        """Load samples after which a start from rest is forgotten."""
        decay = min(self.solver.decay, self.excitation.decay) * self._grid.dt
        if decay * _SETTLING_LIMIT < -math.log(_SETTLED) / 2 * len(self.loading.names):
            raise InputError(
                "a mode has too little damping to reach a stationary response; add damping, "
                "or start from rest with excitation.stationary = false"
            )
        return math.ceil(-math.log(_SETTLED) / 2 / decay)


def _channels(structure: Structure, sensors: tuple[Places, ...] | None) -> Located:
    with within("sensors"):
        if not (sensors or structure.sensors):
            raise InputError("the structure has no floors or sensors of its own; list some, by node")
        channels = locate(structure.assembly, sensors or structure.sensors)
        if channels.vectors[:, 3:].any():
            raise InputError("a sensor reads along x, y, z or a vector; for a rotation, place two")
        return channels


def _grid(stride: int, rate: float, step: float | None) -> Grid:
    """A `step` is shortened until a whole number of them fills the time between load samples."""
    if step is None:
        return Grid(1 / (rate * stride), stride, None)
    stride = min(stride, math.ceil(1 / (rate * step) - 1e-9))
    dt = 1 / (rate * stride)
    return Grid(dt, stride, min(math.ceil(dt / step - 1e-9), 1 << 30))


@checked
def simulate(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    solver: SolverName = "auto",
    step: Positive | None = None,
    seed: Seed = 0,
) -> Response:
    """Shake a structure once, and record it. The same seed gives the same run.

    The defaults are white noise, the structure's own sensors, and 40 s at 250 Hz without sensor noise.
    solver: "auto" and "newmark" are ours, linear or nonlinear as the structure is; "opensees" is the slow reference.
    step: the integration step in seconds. By default it is fine enough to make no difference.
    """
    return Simulation(structure, excitation or WhiteNoise(), sensors, recording or Recording(), step, solver).run(seed)


@checked
def simulate_batch(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    seeds: Sequence[Seed],
    solver: SolverName = "auto",
    step: Positive | None = None,
) -> list[Response]:
    """As `simulate`, once for each seed, with the excitation's records in turn. Sixteen nonlinear runs go at once."""
    simulation = Simulation(structure, excitation or WhiteNoise(), sensors, recording or Recording(), step, solver)
    return list(simulation.runs([(seed, number) for number, seed in enumerate(seeds)]))
