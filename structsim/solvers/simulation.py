"""One run of a structure: draw the load, solve, and record."""

import math
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, islice
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.distributions import FAULTS, LOAD, NOISE, random_stream
from structsim.errors import InputError, within
from structsim.excitation.base import Excitation, Loading, Timeline
from structsim.kernels.filters import Fir
from structsim.kernels.statistics import row_peaks, row_rms
from structsim.model.places import Places
from structsim.model.structure import Structure
from structsim.sensors.antialias import antialias_taps
from structsim.sensors.faults import Faults
from structsim.sensors.noise import add_noise
from structsim.sensors.recording import Recording
from structsim.settings import Whole, Word
from structsim.solvers.interface import DULL, SHARPEN, Grid, Load, Outcome, Solver
from structsim.solvers.linear import REACH, linear_solver
from structsim.solvers.probes import Probes
from structsim.solvers.results import step_results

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
    results: Mapping[str, Any] = field(default_factory=dict)  # RMS, peaks and the like, as in a dataset

    @property
    def time(self) -> Array:
        return np.arange(self.samples) / self.rate


class Draw(NamedTuple):
    """What sets one run of a simulation apart."""

    seed: int  # of the load
    number: int = 0  # picks the record, where the excitation has several
    scale: float = 1.0  # of the load
    sensor_seed: int | None = None  # where runs share the load's


class Simulation:
    """All that the runs of one structure share. It holds no state, so threads can share it.

    It takes what it can from a simulation that it is `like`, which has the same sensors and the same choice of solver.
    """

    def __init__(
        self,
        structure: Structure,
        excitation: Excitation,
        sensors: tuple[Places, ...] | None,
        recording: Recording,
        step: float | None = None,
        solver: str = "auto",
        like: "Simulation | None" = None,
    ) -> None:
        self.structure, self.recording, self._given, self._solver_name = structure, recording, excitation, solver
        like = like if like and like._probes.fits(structure) else None
        same = like if like and like._given is excitation else None
        with within("excitation"):
            self.excitation: Excitation = same.excitation if same else excitation.resolved(structure)
            # The ground acts through the masses, and forces do not.
            kept = same and (same.structure.assembly is structure.assembly or not same.loading.ground.any())
            self.loading: Loading = same.loading if same and kept else self.excitation.loading(structure)
        self._probes: Probes = like._probes if like else Probes(structure, sensors)
        self.channels = self._probes.channels
        self._grid = _grid(self.excitation.oversampling(recording.rate), recording.rate, step)
        self._check_size()
        self._faults = Faults(recording.faults or (), self.channels.names, recording.rate)
        self._readouts = self._probes.readouts(recording.measured, self.loading)
        twin = like and like.structure is structure and like._grid == self._grid and like._readouts is self._readouts
        if like and twin and np.array_equal(like.loading.pattern, self.loading.pattern):
            self.solver = like.solver
        self._filter = _antialias(self._grid.stride, self.excitation.smooth)
        self._margin = len(self._filter.taps) // 2

    @cached_property
    def solver(self) -> Solver:
        structure = self.structure
        if not self.time_stepping:
            return linear_solver(structure, self.loading.pattern, self._readouts, self._grid)
        from structsim.solvers.nonlinear.solver import NonlinearSolver
        from structsim.solvers.opensees.solver import OpenSeesSolver

        kind = OpenSeesSolver if self._solver_name == "opensees" else NonlinearSolver
        drift = self._probes.drift(self.loading) if self.storeys else None
        return kind(structure, self.loading, self._readouts, drift, self._grid)

    @property
    def time_stepping(self) -> bool:
        """Whether its solver takes every step, and reports on members."""
        return self._solver_name == "opensees" or self.structure.nonlinear

    @property
    def storeys(self) -> tuple[str, ...]:
        wanted = "drift" in self._readouts or (self.time_stepping and self.structure.assembly.has_storeys)
        return self._probes.drifts[0] if wanted else ()

    @cached_property
    def _lead(self) -> int:
        return self._margin + REACH + (self._settling() if self.excitation.settles else 0)

    def samples(self, number: int) -> int:
        """How many samples a run records."""
        return self.recording.samples(self.excitation.source(number).duration)

    @property
    def longest(self) -> int:
        return max(map(self.samples, range(self.excitation.sources)))

    @property
    def result_names(self) -> tuple[str, ...]:
        measures = (f"{kind}_{name}" for name in self.recording.measured for kind in ("rms", "peak"))
        own = step_results(self.structure) if self.time_stepping else ()
        return tuple(
            dict.fromkeys([*self.excitation.results(np.zeros((1, 1))), *measures, *own, *self._faults.results])
        )

    def check(self) -> None:
        """Raise now what the first run would."""
        _ = self.solver, self._lead

    def seconds(self) -> float:
        """About the least that a run of a study takes, from a trial."""
        if self.time_stepping:
            return self.solver.seconds(self.load(Draw(0)))
        return min(timeit.repeat(lambda: self.run(0), number=1, repeat=2))

    def run(self, seed: int, number: int = 0) -> Response:
        return run_together([(self, Draw(seed, number))])[0]

    def load(self, draw: Draw) -> Load:
        samples = self.samples(draw.number)
        timeline = Timeline(self._grid.dt, self._lead + self._margin, samples * self._grid.stride, REACH + self._margin)
        history = self.excitation.draw(random_stream(draw.seed, LOAD), timeline, draw.number)
        history = history if draw.scale == 1 else history * draw.scale
        return Load(history, timeline, self.excitation.smooth, self._filter(history), self._lead, samples)

    def recorded(self, draw: Draw, load: Load, outcome: Outcome) -> Response:
        """Pass a solver's outcome through the sensors."""
        (status, signals, solved), recording = outcome, self.recording
        results: dict[str, Any] = self.excitation.results(load.history[:, load.timeline.recorded])
        for name, signal in signals.items():
            results[f"rms_{name}"], results[f"peak_{name}"] = row_rms(signal), row_peaks(signal)
            if not np.isfinite(results[f"rms_{name}"]).all():
                status = "the response overflowed; check the units of the load and the structure"
        signals = {name: signal for name, signal in signals.items() if name in recording.store}
        if "excitation" in recording.store:
            nearby = (
                load.filtered[:, load.zero + shift :: self._grid.stride][:, : load.samples] for shift in (-1, 0, 1)
            )
            signals["excitation"] = np.tensordot(DULL, list(nearby), 1).astype(np.float32)
        if "acceleration" in signals:
            seed = draw.seed if draw.sensor_seed is None else draw.sensor_seed
            signals["acceleration"] = read = np.ascontiguousarray(signals["acceleration"])
            if recording.noise or recording.snr is not None:
                noise = {"share": recording.noise, "snr": recording.snr, "rms": results["rms_acceleration"]}
                add_noise(read, random_stream(seed, NOISE), **noise)
            if recording.faults:
                results |= self._faults.apply(read, random_stream(seed, FAULTS))
        names = {"channels": self.channels.names, "storeys": self.storeys, "inputs": self.loading.names}
        return Response(status, recording.rate, load.samples, **names, results=results | solved, **signals)  # type: ignore[arg-type]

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


def run_together(runs: Sequence[tuple[Simulation, Draw]]) -> list[Response]:
    """Neighbours that have one solver go in its batches. No response depends on the others."""
    responses = []
    for solver, group in groupby(runs, lambda run: run[0].solver):
        while batch := list(islice(group, solver.batch)):
            loads = [simulation.load(draw) for simulation, draw in batch]
            solved = zip(batch, loads, solver.solve(loads), strict=True)
            responses += [simulation.recorded(draw, load, outcome) for (simulation, draw), load, outcome in solved]
    return responses


@lru_cache(maxsize=16)
def _antialias(stride: int, smooth: bool) -> Fir:
    return Fir(np.convolve(antialias_taps(stride), SHARPEN) if smooth else antialias_taps(stride))


def _grid(stride: int, rate: float, step: float | None) -> Grid:
    """A `step` is shortened until a whole number of them fills the time between load samples."""
    if step is None:
        return Grid(1 / (rate * stride), stride, None)
    stride = min(stride, math.ceil(1 / (rate * step) - 1e-9))
    dt = 1 / (rate * stride)
    return Grid(dt, stride, min(math.ceil(dt / step - 1e-9), 1 << 30))
