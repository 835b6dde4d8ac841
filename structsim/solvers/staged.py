"""Runs of several stages on one structure, which keeps its state.

The stages are joined into one load, and solved as one run. A stationary stage is left out of that load: once earlier
vibration has died away, the structure responds to it linearly about its state of rest. If a check then shows that it
does not, the run is solved again with that stage in the load.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.dataset.status import Status, StatusKind
from structsim.distributions import LOAD, random_stream
from structsim.errors import InputError, within
from structsim.excitation.base import Excitation, Loading
from structsim.excitation.chain import part_of, stage_seeds
from structsim.excitation.combined import merged
from structsim.excitation.stages import Stages
from structsim.model.places import Places
from structsim.model.structure import LOW_MODES, Structure
from structsim.sensors.recording import Recording
from structsim.solvers.at_rest import AfterShaking, AtRest, Baseline, can_linearise, forgets
from structsim.solvers.batches import solve_together
from structsim.solvers.chained import ChainSimulation, join_stages
from structsim.solvers.faint import FaintSimulation
from structsim.solvers.interface import DRIFT_POINTS, Load, Solution
from structsim.solvers.limits import result_warnings
from structsim.solvers.probes import Probes
from structsim.solvers.response import Response
from structsim.solvers.simulation import Draw, Simulation, run_together
from structsim.solvers.step_choice import LEAST_COST, Ladder, Step, run_checked
from structsim.solvers.true_motion import TrueMotion

_UNSTABLE = Status(StatusKind.COLLAPSED, "it collapsed: after the shaking, it cannot stand still under its weight")


class _Attempt(NamedTuple):
    """A run, with the stationary stages that are taken as linear."""

    simulation: "StagedSimulation"
    draw: Draw
    linear: frozenset[int]


class StagedSimulation:
    """As `Simulation`, for stages. A run gives the signals of the one stage that its draw names.

    It takes the stages up to that one. The run of the last recorded stage takes them all.
    """

    def __init__(
        self,
        structure: Structure,
        stages: Stages,
        sensors: tuple[Places, ...] | None,
        recording: Recording,
        step: Step | None = None,
        solver: str = "auto",
        *,
        probes: Probes | None = None,
        modes: int = LOW_MODES,
        step_all: bool = False,
    ) -> None:
        """`modes` is how many are reported. `step_all` takes no stage as linear, which OpenSees never does."""
        self.structure = structure
        self.excitation = stages.recorded_for(recording.duration).resolved(structure)
        self.recording = _with_drift(recording, structure).model_copy(update={"duration": None})
        self.probes = probes or Probes(structure, sensors, recording.gauges or ())
        self.channels = self.probes.channels
        self._stages = self.excitation.stages
        self._sensors = sensors
        self._modes = modes
        self._step = step
        self._solver_name = solver
        self._step_all = step_all or solver == "opensees" or structure.script is not None
        self._alone = self._stages_alone()
        self._under_gravity: Baseline | None = None
        self._chains: dict[tuple[int, frozenset[int]], ChainSimulation] = {}
        self._at_steps: dict[float, StagedSimulation] = {}

    def _stages_alone(self) -> dict[int, Simulation]:
        """Each stage with a load, as if it were a whole run. Making them checks their settings."""
        alone = {}
        for number, stage in enumerate(self._stages):
            if stage.excitation:
                recording = self.recording.model_copy(update={"duration": stage.duration})
                settings = self._sensors, recording, self._step, self._solver_name
                with within(f"stages.{number}"):
                    loading = stage.excitation.loading(self.structure)
                    alone[number] = Simulation(
                        self.structure, stage.excitation, *settings, probes=self.probes, loading=loading
                    )
        return alone

    def of_variant(self, structure: Structure) -> "StagedSimulation":
        """Its loads keep the defaults that this structure gave them."""
        settings = self._sensors, self.recording, self._step, self._solver_name
        return StagedSimulation(structure, self.excitation, *settings, probes=self.probes, modes=self._modes)

    def under(self, stages: Any, recording: Recording, step: Step | None) -> "StagedSimulation":
        settings = self._sensors, recording, step, self._solver_name
        return StagedSimulation(self.structure, stages, *settings, probes=self.probes, modes=self._modes)

    def at_step(self, step: float) -> "StagedSimulation":
        """The same with a fixed step."""
        if step not in self._at_steps:
            settings = self.excitation, self._sensors, self.recording, step, self._solver_name
            self._at_steps[step] = StagedSimulation(
                self.structure, *settings, probes=self.probes, modes=self._modes, step_all=self._step_all
            )
        return self._at_steps[step]

    @cached_property
    def ladder(self) -> Ladder | None:
        """The steps that its runs try, if they choose their own: those of the stepped stage that needs the shortest."""
        linear = self.first_attempt(Draw(0, stage=self.excitation.recorded[-1])).linear
        stepped = [alone for number, alone in self._alone.items() if number not in linear] or [self._first]
        return min((alone.ladder for alone in stepped if alone.ladder), default=None)

    @cached_property
    def loading(self) -> Loading:
        """The inputs of all its stages."""
        return merged([simulation.loading for simulation in self._alone.values()])[0]

    @property
    def _first(self) -> Simulation:
        return next(iter(self._alone.values()))

    @property
    def time_stepping(self) -> bool:
        return self._first.time_stepping

    @property
    def storeys(self) -> tuple[str, ...]:
        return self._first.storeys

    @property
    def gauges(self) -> tuple[str, ...]:
        return self._first.gauges

    @property
    def sways(self) -> tuple[str, ...]:
        return self._first.sways

    @property
    def actions(self) -> tuple[str, ...]:
        return self._first.actions

    @property
    def result_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for simulation in self._alone.values() for name in simulation.result_names))

    def samples(self, number: int) -> int:
        """The most that any stage records in a run."""
        stages = (self._stages[stage] for stage in self.excitation.recorded)
        return max(stage.samples(self.recording.rate, number) for stage in stages)

    @property
    def batch(self) -> int:
        return self._first.batch if self.time_stepping else self._whole_chain.batch

    def check(self) -> None:
        self._whole_chain.check()

    def seconds(self) -> float:
        return (LEAST_COST if self.ladder else 1) * self._whole_chain.seconds()

    @property
    def _whole_chain(self) -> ChainSimulation:
        """At the first step that its runs try."""
        if self.ladder:
            return self.at_step(self.ladder.first)._whole_chain
        return self.chain(self.first_attempt(Draw(0, stage=self.excitation.recorded[-1])))

    def first_attempt(self, draw: Draw) -> _Attempt:
        if self._step_all or not can_linearise(self.structure):
            return _Attempt(self, draw, frozenset())
        stationary = (number for number in self._taken(draw) if self._stages[number].is_stationary)
        return _Attempt(self, draw, frozenset(stationary))

    def _taken(self, draw: Draw) -> range:
        """The stages that a run goes through."""
        is_last = draw.stage == self.excitation.recorded[-1]
        return range(len(self._stages) if is_last else draw.stage + 1)

    def chain(self, attempt: _Attempt) -> ChainSimulation:
        key = attempt.draw.stage, attempt.linear
        if key not in self._chains:
            settings = self._sensors, self.recording, self._step, self._solver_name
            chain, loading = join_stages(
                self._stages, self._alone, self._taken(attempt.draw), attempt.linear, attempt.draw.stage
            )
            self._chains[key] = ChainSimulation(self.structure, chain, *settings, probes=self.probes, loading=loading)
        return self._chains[key]

    def load(self, attempt: _Attempt) -> Load:
        """The chain's load, marked at the start of each stage whose state is wanted."""
        chain = self.chain(attempt)
        spans = chain.excitation.spans(attempt.draw.number)
        marks = tuple(spans[number].start for number in _inspected(attempt))
        return chain.load(attempt.draw)._replace(marks=marks)

    def intensities(self, draw: Draw) -> dict[str, float]:
        """What a run stores about its loads, without solving it."""
        attempt = self.first_attempt(draw)
        return self._intensities(attempt, self.load(attempt))

    def _intensities(self, attempt: _Attempt, load: Load) -> dict[str, float]:
        stages = self.chain(attempt).excitation.stage_intensities(load.history, load.timeline, attempt.draw.number)
        return _largest(stages)

    def conclude(self, attempt: _Attempt, load: Load, solution: Solution) -> Response | _Attempt:
        """The run's response from its chain's solution; or the next attempt, if a stage was not linear."""
        draw = attempt.draw
        chain = self.chain(attempt)
        intensities = self._intensities(attempt, load)
        states = self._states(attempt, solution)
        if solution.status.ok and len(states) < len(solution.states):
            solution = Solution(_UNSTABLE)
        if not solution.status.ok:
            return self._completed(self._recorded_part(attempt, load, solution), draw, intensities, states)

        faint = {}
        for number in sorted(attempt.linear):
            offsets = chain.offsets(states[number], load, solution, chain.excitation.spans(draw.number)[number].start)
            simulation = FaintSimulation(states[number], self._alone[number], self._sensors)
            part = simulation.response_if_linear(_draw_of_stage(draw, number), offsets)
            if part is None:
                return attempt._replace(linear=attempt.linear - {number})
            faint[number] = part

        whole = TrueMotion(solution, load.margin).measures(chain.measured_readouts, self.probes, with_rms_drift=False)
        peaks = _largest(map(_peaks, [whole, solution.results, *(part.results for part in faint.values())]))
        response = faint.get(draw.stage) or self._recorded_part(attempt, load, solution)
        results = {**solution.results, **response.results, **peaks, **intensities}
        if self._taken(draw)[-1] in faint and "residual_drift" in results:  # it is then known at true rest
            results["residual_drift"] = self.probes.drifts.worst(offsets[DRIFT_POINTS])
        warnings = [*result_warnings(self.structure, results), *solution.warnings]
        if not self.structure.nonlinear:
            warnings += [warning for part in faint.values() for warning in part.warnings]
        response = dataclasses.replace(response, warnings=tuple(dict.fromkeys(warnings)), step=chain.step)
        return self._completed(response, draw, results, states)

    def _states(self, attempt: _Attempt, solution: Solution) -> dict[int, AtRest]:
        """The structure at the start of each inspected stage that it could stand still for. OpenSees gives none."""
        inspected = _inspected(attempt)
        if forgets(self.structure) and not solution.states:
            return dict.fromkeys(inspected, self._unchanged)
        states: dict[int, AtRest] = {}
        with suppress(InputError):
            for number, analysis in zip(inspected, solution.states, strict=False):
                states[number] = AfterShaking(self._baseline(attempt), analysis)
        return states

    def _baseline(self, attempt: _Attempt) -> Baseline:
        if self._under_gravity is None:
            solver: Any = self.chain(attempt).solver  # one that gives states
            self._under_gravity = Baseline(solver.start())
        return self._under_gravity

    @cached_property
    def _unchanged(self) -> AtRest:
        return AtRest(self.structure)

    def _recorded_part(self, attempt: _Attempt, load: Load, solution: Solution) -> Response:
        """The recorded stage, cut out of the chain."""
        chain = self.chain(attempt)
        span = chain.excitation.spans(attempt.draw.number)[attempt.draw.stage]
        stride = load.timeline.stride
        with_margins = slice(span.start, span.stop + 2 * load.margin)
        detail = slice(span.start * stride, span.stop * stride)
        part = solution._replace(
            recorded={name: signal[:, with_margins].copy() for name, signal in solution.recorded.items()},
            detailed={name: signal[:, detail].copy() for name, signal in solution.detailed.items()},
        )
        zero = load.zero + span.start * load.stride
        own_load = load._replace(timeline=part_of(load.timeline, span), zero=zero, samples=len(span))
        return chain.response(_draw_of_stage(attempt.draw, attempt.draw.stage), own_load, part)

    def _completed(
        self, response: Response, draw: Draw, results: Mapping[str, Any], states: Mapping[int, AtRest]
    ) -> Response:
        """With the truth about the structure, and the inputs of all stages, of which the others' are zero."""
        modes = None
        if draw.stage in states:
            present = states[draw.stage].structure
            modes = present.modes(self._modes)
            results = {
                **results,
                "frequencies": modes.frequencies,
                "mode_shapes": self.channels.rows @ modes.shapes,
                "modal_damping": present.damping_ratios(modes),
                "loss": present.loss,
                "damage": present.member_loss,
            }
        inputs = self.loading.names
        samples = self._stages[draw.stage].samples(self.recording.rate, draw.number)
        excitation = None
        if response.excitation is not None and response.samples == samples:
            excitation = np.zeros((len(inputs), samples), np.float32)
            excitation[[inputs.index(name) for name in response.inputs]] = response.excitation
        return dataclasses.replace(
            response,
            samples=samples,
            inputs=inputs,
            excitation=excitation,
            results=results,
            stage=draw.stage,
            modes=modes,
        )


def _with_drift(recording: Recording, structure: Structure) -> Recording:
    """Drift is what stages are judged by, so even a linear structure's is measured."""
    if "drift" in recording.measured or not structure.assembly.has_storeys:
        return recording
    return recording.model_copy(update={"measure": (*(recording.measure or ()), "drift")})


def _inspected(attempt: _Attempt) -> list[int]:
    """The stages at whose start the structure's state is wanted."""
    return sorted({*attempt.linear, attempt.draw.stage})


def _draw_of_stage(draw: Draw, number: int) -> Draw:
    """With the seeds of one stage, as the chain draws them."""

    def seed_of(run_seed: int) -> int:
        return stage_seeds(random_stream(run_seed, LOAD), number + 1)[number]

    sensor_seed = None if draw.sensor_seed is None else seed_of(draw.sensor_seed)
    return draw._replace(seed=seed_of(draw.seed), sensor_seed=sensor_seed)


def _peaks(results: Mapping[str, Any]) -> dict[str, Array]:
    return {name: value for name, value in results.items() if name.startswith("peak_")}


def _largest(results: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Each result's largest value in any of some stages."""
    largest: dict[str, Any] = {}
    for own in results:
        largest |= {name: np.maximum(value, largest.get(name, value)) for name, value in own.items()}
    return largest


def run_staged(runs: Sequence[tuple[StagedSimulation, Draw]]) -> list[Response]:
    """As `run_together`. The runs that need another attempt are solved together again."""
    responses = {}
    attempts = {place: simulation.first_attempt(draw) for place, (simulation, draw) in enumerate(runs)}
    while attempts:
        waiting = list(attempts.items())
        attempts = {}
        problems = [
            (tried.simulation.chain(tried).solver, partial(tried.simulation.load, tried)) for _, tried in waiting
        ]
        for number, load, solution in solve_together(problems):
            place, attempt = waiting[number]
            found = attempt.simulation.conclude(attempt, load, solution)
            if isinstance(found, Response):
                responses[place] = found
            else:
                attempts[place] = found
    return [responses[place] for place in range(len(runs))]


AnySimulation = Simulation | StagedSimulation


def simulation_of(
    structure: Structure, load: Excitation | Stages, *settings: Any, probes: Probes | None = None, **for_stages: Any
) -> AnySimulation:
    """For an excitation or for stages. `settings` are the sensors, the recording, the step and the solver."""
    if isinstance(load, Stages):
        return StagedSimulation(structure, load, *settings, probes=probes, **for_stages)
    return Simulation(structure, load, *settings, probes=probes)


def run_all(runs: Sequence[tuple[Any, Draw]]) -> list[Response]:
    """Runs that all have stages, or none."""
    staged = any(isinstance(simulation, StagedSimulation) for simulation, _ in runs)
    return run_checked(runs, run_staged if staged else run_together)
