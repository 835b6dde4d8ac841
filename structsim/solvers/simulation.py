"""The runs of one structure: draw the load, solve, and record."""

import math
import timeit
from collections import deque
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.dataset.status import Status, StatusKind
from structsim.distributions import LOAD, random_stream
from structsim.errors import InputError, within
from structsim.excitation.base import SHARPEN, Excitation, Loading, Timeline
from structsim.excitation.ground import GroundMotion
from structsim.excitation.stationary import FourierWindow, Stationary
from structsim.kernels.filters import Fir
from structsim.model.places import Places
from structsim.model.structure import Structure
from structsim.sensors.antialias import antialias_taps
from structsim.sensors.instruments import Instruments
from structsim.sensors.recording import Recording
from structsim.settings import Whole, Word
from structsim.solvers.actions import FORCE_SIGNALS, Actions, action_readout, locate_actions, shear_directions
from structsim.solvers.batches import solve_together
from structsim.solvers.fourier import FourierSolver, SpectralLoad
from structsim.solvers.grid import Grid, choose_grid, structure_band
from structsim.solvers.interface import DRIFT_POINTS, Load, Problem, Readout, Solution, Solver
from structsim.solvers.limits import other_limits, result_warnings
from structsim.solvers.linear import ModalSolver, linear_solver
from structsim.solvers.probes import Probes
from structsim.solvers.response import Response
from structsim.solvers.step_choice import LEAST_COST, STEP_RESULTS, CheckedStep, Ladder, Step, run_checked
from structsim.solvers.superposition import REACH
from structsim.solvers.true_motion import TrueMotion

SolverName = Word[Literal["auto", "newmark", "opensees"]]
Seed = Annotated[Whole, Field(lt=2**128)]

RUN_LIMIT = 1 << 28  # values in one signal of one run: 1 GB as stored
_SETTLING_LIMIT = 1 << 25  # load samples before a stationary recording starts
_KEPT_SOLVERS = 6  # of one structure, each for another step or rate
_SETTLED = 1e-3  # the share of the stationary variance that the first sample may lack
_OVERFLOWED = Status(StatusKind.DIVERGED, "the response overflowed; check the units of the load and the structure")


class Draw(NamedTuple):
    """What sets one run of a simulation apart."""

    seed: int  # of the load
    number: int = 0  # picks the record, where the excitation has several
    scale: float = 1.0  # of the load
    sensor_seed: int | None = None  # where runs share the load's
    stage: int = 0  # the one that is recorded, where there are stages


class Simulation:
    """All that the runs of one structure share. It holds no state, so threads can share it.

    Making one is quick, and checks its settings. Its solver is made when it is first needed.
    """

    def __init__(
        self,
        structure: Structure,
        excitation: Excitation,
        sensors: tuple[Places, ...] | None,
        recording: Recording,
        step: Step | None = None,
        solver: str = "auto",
        *,
        probes: Probes | None = None,
        loading: Loading | None = None,
    ) -> None:
        """`probes` and `loading` may be given where they are already known; the excitation is then a resolved one."""
        self.structure = structure
        self.recording = recording
        self._sensors = sensors
        self._step = step
        self._solver_name = solver
        with within("excitation"):
            self.excitation = excitation if loading else excitation.resolved(structure)
            self.loading = loading or self.excitation.loading(structure)
        self.probes = probes or Probes(structure, sensors, recording.gauges or ())
        self.channels = self.probes.channels
        self.probes.check_movable(self.loading)
        self._check_size(self.excitation.oversampling(recording.rate), 1)
        self._instruments = Instruments(recording, self.channels.names)
        self._at_steps: dict[float, Simulation] = {}
        self._solvers: deque[tuple[Any, Solver]] = deque(maxlen=_KEPT_SOLVERS)  # each with what was asked of it

    def of_variant(self, structure: Structure) -> "Simulation":
        """The same for other losses, masses or conditions of its structure. A swap or a release needs a new one."""
        acts_through_masses = self.loading.ground.any()
        loading = self.excitation.loading(structure) if acts_through_masses else self.loading
        settings = self._sensors, self.recording, self._step, self._solver_name
        return Simulation(structure, self.excitation, *settings, probes=self.probes, loading=loading)

    def under(self, excitation: Excitation, recording: Recording, step: Step | None) -> "Simulation":
        """Its structure in another test. Where the two pose one problem they share a solver, and so its batches."""
        settings = self._sensors, recording, step, self._solver_name
        other = Simulation(self.structure, excitation, *settings, probes=self.probes)
        other._solvers = self._solvers
        return other

    def at_step(self, step: float) -> "Simulation":
        """The same with a fixed step."""
        if step not in self._at_steps:
            settings = self.excitation, self._sensors, self.recording, step, self._solver_name
            self._at_steps[step] = Simulation(self.structure, *settings, probes=self.probes, loading=self.loading)
            self._at_steps[step]._solvers = self._solvers
        return self._at_steps[step]

    @property
    def allowed_error(self) -> float | None:
        """Of its step, where each run chooses its own. OpenSees is too slow to do so unless it is asked."""
        step = CheckedStep() if self._step is None and self._solver_name != "opensees" else self._step
        return step.error if isinstance(step, CheckedStep) and self.time_stepping else None

    @cached_property
    def ladder(self) -> Ladder | None:
        """The steps that its runs try, if they choose their own."""
        if self.allowed_error is None or self.step is None:
            return None
        rate = self.recording.rate
        # An earthquake is the same motion however it is sampled. Other loads are drawn sample by sample.
        least_steps = 1 if isinstance(self.excitation, GroundMotion) else self.excitation.oversampling(rate)
        period = self.structure.modes().periods[0]
        return Ladder.of(self.allowed_error, 1 / (rate * least_steps), period, self.step)

    @property
    def _first_try(self) -> "Simulation":
        return self.at_step(self.ladder.first) if self.ladder else self

    @cached_property
    def solver_class(self) -> type[Solver]:
        """The time-stepping solvers are imported only here, since they take long to load."""
        if self.structure.script:
            from structsim.solvers.opensees.scripted import ScriptSolver

            return ScriptSolver
        if self._solver_name == "opensees":
            from structsim.solvers.opensees.solver import OpenSeesSolver

            return OpenSeesSolver
        frame = self.structure.frame
        if frame and self.structure.nonlinear and (not frame.is_plain or "force" in self.recording.measured):
            from structsim.solvers.newton.solver import NewtonSolver

            return NewtonSolver
        if self.structure.nonlinear:
            from structsim.solvers.nonlinear.solver import NonlinearSolver

            return NonlinearSolver
        return linear_solver(self.structure)

    @property
    def time_stepping(self) -> bool:
        """Whether its solver takes every step, and reports on members."""
        return self.solver_class.time_stepping

    @cached_property
    def solver(self) -> Solver:
        asked = self._grid, self._by_spectrum, self.recording.store, self.recording.measured, self.recording.members
        for known, solver in list(self._solvers):
            if known == asked and _act_alike(solver.problem.loading, self.loading):
                return solver
        if set(self.recording.measured) - {"drift", "strain"}:
            self.probes.check_reached(self.structure, self.loading)
        problem = self._problem()
        solver = FourierSolver(problem) if self._by_spectrum else self.solver_class(problem)
        self._solvers.append((asked, solver))
        return solver

    def _problem(self) -> Problem:
        stored = [name for name in self.recording.measured if name in self.recording.store]
        recorded = stored if self._grid.detailed else list(dict.fromkeys([*stored, *self.measured_readouts]))
        detailed = self.measured_readouts if self._grid.detailed else []
        return Problem(
            structure=self.structure,
            loading=self.loading,
            grid=self._grid,
            recorded={name: self.readout(name) for name in recorded},
            detailed={name: self.readout(name) for name in detailed},
            drifts=self.probes.drifts if self.structure.assembly.has_storeys else None,
            limits=other_limits(self.structure, self.channels.rows, self.probes.slender),
        )

    def readout(self, signal: str) -> Readout:
        if signal in FORCE_SIGNALS:
            return action_readout(signal, self.structure, self.loading, self._actions)
        return self.probes.readout(signal, self.loading)

    @cached_property
    def _actions(self) -> Actions | None:
        return locate_actions(self.structure, self.recording.members) if self.recording.members else None

    @property
    def actions(self) -> tuple[str, ...]:
        """The names of the members' forces and deformations, if it gives any."""
        return self._actions.names if self._actions else ()

    @property
    def sways(self) -> tuple[str, ...]:
        """The directions of the base shear, if it gives that."""
        return shear_directions(self.structure) if "base_shear" in self.recording.measured else ()

    @property
    def _by_spectrum(self) -> bool:
        """Whether the load's spectrum over the recorded band is all that the response needs."""
        grid = self._grid
        within_band = grid.refinement == 1 and not grid.detailed
        return self.excitation.spectral and self.solver_class is ModalSolver and within_band and not grid.substeps

    @property
    def measured_readouts(self) -> list[str]:
        """The readouts whose RMS and peak are taken here. A time-stepping solver takes the drifts' by itself."""
        names = [name for name in self.recording.measured if name != "drift"]
        if "drift" in self.recording.measured and not self.time_stepping:
            names.append(DRIFT_POINTS)
        return names

    @cached_property
    def _grid(self) -> Grid:
        linear = not self.structure.nonlinear
        step = self._step if isinstance(self._step, int | float) else None
        grid = choose_grid(self.excitation, self.recording.rate, step, self._structure_band, linear=linear)
        self._check_size(grid.stride, grid.stride if grid.detailed else 1)
        return grid

    @property
    def step(self) -> float | None:
        """In s, where its solver takes every step."""
        return self._grid.dt / self._grid.steps if self.time_stepping else None

    def _structure_band(self) -> float:
        displacements = [self.channels.rows]
        if self.structure.assembly.has_storeys:
            displacements.append(self.probes.drifts.points)
        return structure_band(self.structure.low_basis, self.loading.pattern, displacements)

    @cached_property
    def storeys(self) -> tuple[str, ...]:
        """The names of the drifts, if it gives any."""
        wanted = "drift" in self.recording.measured or (self.time_stepping and self.structure.assembly.has_storeys)
        return self.probes.drifts.names if wanted else ()

    @property
    def gauges(self) -> tuple[str, ...]:
        return self.probes.gauges.names if self.probes.gauges else ()

    def samples(self, number: int) -> int:
        """How many samples a run records."""
        return self.recording.samples(self.excitation.source(number).duration)

    @cached_property
    def longest(self) -> int:
        return max(map(self.samples, range(self.excitation.sources)))

    @property
    def result_names(self) -> tuple[str, ...]:
        names = [
            *self.excitation.intensities(np.zeros((len(self.loading.names), 2)), 1.0),
            *(f"{kind}_{name}" for name in self.recording.measured for kind in ("rms", "peak")),
            *self.solver_class.result_names(self.structure),
            *self._instruments.result_names,
            *(STEP_RESULTS if self.allowed_error else ()),
            "warning",
        ]
        return tuple(dict.fromkeys(names))

    @property
    def batch(self) -> int:
        """How many runs its solver takes at once."""
        return self.solver_class.batch if self.time_stepping else self.solver.batch

    def check(self) -> None:
        """Raise now what any of its runs would."""
        if self.ladder:
            return self._first_try.check()
        return self.solver.check(self._timeline(self.longest).refined(self._grid.refinement))

    def seconds(self) -> float:
        """About the least that a run of a study takes, from a trial."""
        if self.ladder:
            return LEAST_COST * self._first_try.seconds()
        if self.time_stepping:
            return self.solver.seconds(self.load(Draw(0)))
        return min(timeit.repeat(lambda: self.run(0), number=1, repeat=2))

    def run(self, seed: int, number: int = 0) -> Response:
        return run_checked([(self, Draw(seed, number))], run_together)[0]

    def _spectral_load(self, draw: Draw) -> SpectralLoad:
        assert isinstance(self.excitation, Stationary)
        samples = self.samples(draw.number)
        finer = FourierWindow.around(self._timeline(samples))
        window = FourierWindow(1 / self.recording.rate, finer.size // finer.stride, finer.zero // finer.stride, 1)
        spectrum = self.excitation.spectrum(random_stream(draw.seed, LOAD), window)
        spectrum *= draw.scale
        return SpectralLoad(spectrum, window, samples, self._instruments.margin)

    def solver_load(self, draw: Draw) -> Load | SpectralLoad:
        """A run's load, in the form that its solver takes."""
        return self._spectral_load(draw) if self._by_spectrum else self.load(draw)

    def load(self, draw: Draw) -> Load:
        samples = self.samples(draw.number)
        timeline = self._timeline(samples)
        history = self._history(draw, timeline)
        filtered = self._antialias(history)
        zero = timeline.before - len(self._antialias.taps) // 2
        if self._grid.refinement > 1:
            timeline = timeline.refined(self._grid.refinement)
            history = self._history(draw, timeline)
        return Load(history, timeline, self.excitation.smooth, filtered, zero, samples)

    def intensities(self, draw: Draw) -> dict[str, float]:
        """What a run stores about its load, without solving it."""
        return self._intensities(self.load(draw))

    def _intensities(self, load: Load) -> dict[str, float]:
        return self.excitation.intensities(load.history[:, load.timeline.recorded], load.timeline.dt)

    def _history(self, draw: Draw, timeline: Timeline) -> Array:
        history = self.excitation.draw(random_stream(draw.seed, LOAD), timeline, draw.number)
        return history if draw.scale == 1 else history * draw.scale

    @property
    def _antialias(self) -> Fir:
        return _antialias(self._grid.unrefined().stride, self.excitation.smooth)

    def _timeline(self, samples: int) -> Timeline:
        """The recording's, with room at both ends for its filter, and before that for the structure to settle."""
        grid = self._grid.unrefined()
        half_filter = len(self._antialias.taps) // 2
        margin = self._instruments.margin
        after = half_filter + REACH + margin * grid.stride
        before = self._settling + half_filter + after
        return Timeline(grid.dt, before, samples * grid.stride, after, grid.stride, margin)

    @cached_property
    def _settling(self) -> int:
        """Load samples, before any refinement, after which a start from rest is forgotten."""
        if not self.excitation.settles:
            return 0
        decay = min(self.solver.decay, self.excitation.decay) * self._grid.dt
        needed = -math.log(_SETTLED) / 2  # variance decays twice as fast as amplitude
        if decay * _SETTLING_LIMIT < needed * len(self.loading.names):
            raise InputError(
                "a mode has too little damping to reach a stationary response; add damping, "
                "or start from rest with excitation.stationary = false"
            )
        return math.ceil(needed / (decay * self._grid.refinement))

    def _check_size(self, load_samples: int, response_samples: int) -> None:
        """For that many of each in a recorded sample."""
        if self.excitation.begins * self.recording.rate >= self.longest:
            raise InputError("the excitation starts after the recording ends; raise recording.duration")
        width = max(len(self.channels.names) * response_samples, 2 * len(self.loading.names) * load_samples)
        if self.longest * width > RUN_LIMIT:
            raise InputError(
                f"a run of {self.longest:,} samples is too long: with these channels and inputs the limit is "
                f"{RUN_LIMIT // width:,}. Lower recording.duration or recording.rate, and make more runs"
            )

    def response(self, draw: Draw, load: Load | SpectralLoad, solution: Solution) -> Response:
        """Measure a solver's solution, and pass it through the sensors."""
        status = solution.status
        results: dict[str, Any] = {}
        if isinstance(load, Load):
            results |= self._intensities(load)
        signals: dict[str, Any] = {}
        noiseless: dict[str, Array] = {}
        warnings: tuple[str, ...] = ()
        if status.ok:
            true = TrueMotion(solution, load.margin)
            results |= true.measures(
                self.measured_readouts, self.probes, with_rms_drift="drift" in self.recording.measured
            )
            warnings = (*result_warnings(self.structure, results), *solution.warnings)
            if self.time_stepping:
                noiseless = {name: true.recorded[name].copy() for name in self.recording.store if name in true.recorded}
            signals, drawn = self._readings(true, draw)
            results |= drawn
            if not true.finite:
                status = _OVERFLOWED
        if "excitation" in self.recording.store:
            signals["excitation"] = load.recorded()
        return Response(
            status=status.text,
            status_kind=status.kind,
            warnings=warnings,
            rate=self.recording.rate,
            samples=load.samples,
            channels=self.channels.names,
            storeys=self.storeys,
            gauges=self.gauges,
            sways=self.sways,
            actions=self.actions,
            inputs=self.loading.names,
            results=results,
            step=self.step,
            noiseless=noiseless,
            **signals,
        )

    def _readings(self, true: TrueMotion, draw: Draw) -> tuple[dict[str, Array], dict[str, Array]]:
        """The signals that are stored, and what their sensors drew."""
        seed = draw.seed if draw.sensor_seed is None else draw.sensor_seed
        signals = {str(name): signal for name, signal in true.recorded.items() if name in self.recording.store}
        drawn: dict[str, Array] = {}
        if "acceleration" in signals:
            motion = true.with_margins["acceleration"]
            signals["acceleration"], drawn = self._instruments.accelerations(motion, true.rms["acceleration"], seed)
        if "strain" in signals:
            self._instruments.strains(signals["strain"], true.rms["strain"], seed)
        return signals, drawn


def _act_alike(one: Loading, other: Loading) -> bool:
    return np.array_equal(one.pattern, other.pattern) and np.array_equal(one.ground, other.ground)


def run_together(runs: Sequence[tuple[Simulation, Draw]]) -> list[Response]:
    """In as few batches as their solvers allow. No response depends on the others."""
    problems = [(simulation.solver, partial(simulation.solver_load, draw)) for simulation, draw in runs]
    responses = {}
    for place, load, solution in solve_together(problems):
        simulation, draw = runs[place]
        responses[place] = simulation.response(draw, load, solution)
    return [responses[place] for place in range(len(runs))]


@lru_cache(maxsize=16)
def _antialias(stride: int, smooth: bool) -> Fir:
    return Fir(np.convolve(antialias_taps(stride), SHARPEN) if smooth else antialias_taps(stride))
