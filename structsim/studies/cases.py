"""From a run's identity to its row of the dataset."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.errors import InputError
from structsim.model.conditions import by_floor, in_conditions, with_stiffness_factors
from structsim.model.damage import spelled_out
from structsim.model.shapes import Reference
from structsim.sensors.recording import Recording
from structsim.solvers.response import Response
from structsim.solvers.simulation import Draw
from structsim.solvers.staged import AnySimulation, run_all
from structsim.studies.keys import CONDITIONS, MASS_FACTORS, STIFFNESS_FACTORS, split_key
from structsim.studies.states import Nominal, State
from structsim.studies.study import drawn
from structsim.studies.sweep import Label, places
from structsim.studies.variants import Choices, Setup, Variants
from structsim.studies.vary import PER_DEGREE, Sampler

_STRUCTURE_CONDITIONS = CONDITIONS.keys() - {"load"}
_ON_STRUCTURE = "structure", "scenarios", *sorted(_STRUCTURE_CONDITIONS)
_KEPT = 6  # of each kind of shared work. Runs come in order, so few are in use at once; a tower's state takes 100 MB


class Run(NamedTuple):
    scenario: str
    point: int
    number: int
    stage: int = 0  # a run has a row for each stage that it records


class Case(NamedTuple):
    """A run with all that it drew."""

    setup: Setup
    state: State
    draw: Draw


def hashed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest())


def array_name(key: str) -> str:
    """For a varied or swept key. HDF5 would read a slash as a folder."""
    return key.replace("/", "_")


class Cases:
    """Every run depends on its identity alone, so adding a scenario, a swept value or a run changes no other.

    Runs share work at three levels, each found by the swept choices that bear on it: the undamaged structure's modes,
    a scenario's nominal structure, and, where nothing about the structure is drawn, the whole state with its solver.
    """

    def __init__(self, variants: Variants) -> None:
        self.variants = variants
        self.study = study = variants.study
        healthy = study.healthy
        self.widths = {"member_stiffness": len(healthy.members), "floor_mass": len(healthy.assembly.levels)}
        if study.vary and "mode_damping" in study.vary.values:
            self.widths["mode_damping"] = len(healthy.modes(study.modes).frequencies)
        self._counts = study.counts
        self._labels = study.sweep.labels if study.sweep else {}
        self._paired = bool(study.sweep and study.sweep.same_excitation)
        self._sampler = Sampler(study.vary, self.widths, max(self._counts.values())) if study.vary else None
        self._varied_parts = {split_key(key)[0] for key in study.vary.values} if study.vary else set()
        self._reference = lru_cache(maxsize=_KEPT)(self._new_reference)
        self._nominal = lru_cache(maxsize=_KEPT)(self._new_nominal)
        self._shared_state = lru_cache(maxsize=_KEPT)(self._new_shared_state)

    def swept(self, point: int) -> dict[str, Label]:
        return {key: self._labels[key][place] for key, place in places(self._labels, point).items()}

    def seed(self, run: Run) -> int:
        return hashed(self.study.seed, run.scenario, self.swept(run.point), run.number)

    def load_seed(self, run: Run) -> int:
        """Also that of the run's conditions and damage."""
        return hashed(self.study.seed, run.number) if self._paired else self.seed(run)

    def is_random(self, scenario: str, point: int) -> bool:
        """Whether each run of the scenario draws its own damage."""
        damages = spelled_out(self.variants.part("scenarios", point)[scenario], self.study.healthy.patterns)
        return any(damage.random for damage in damages)

    def structure_key(self, run: Run) -> Any:
        """Equal for runs that have the same structure, and so can share a solver's batch."""
        if self._draws_structure(run):
            return run._replace(stage=0)
        return run.scenario, self.variants.choices(run.point, *_ON_STRUCTURE)

    def _draws_structure(self, run: Run) -> bool:
        return not self._varied_parts.isdisjoint(_ON_STRUCTURE) or self.is_random(run.scenario, run.point)

    def drawn(self, run: Run) -> dict[str, Any]:
        """The run's values of the varied keys."""
        if not self._sampler:
            return {}
        runs = max(self._counts.values()) if self._paired else self._counts[run.scenario]
        design_seed = self.load_seed(run._replace(number=-1))
        return self._sampler.draw(self.load_seed(run), design_seed, run.number, runs)

    def case(self, run: Run, values: Mapping[str, Any]) -> Case:
        """A run with these values of the varied keys."""
        setup = self.variants.with_draws(self.variants.at(run.point), run.point, values)
        setup = setup._replace(excitation=setup.excitation.tuned_to(setup.structure))
        conditions = {**self.variants.conditions(run.point), **values}
        seed = self.load_seed(run)
        if self._draws_structure(run):
            state = self._new_state(run, setup, conditions, seed)
        else:
            state = self._shared_state(*self.structure_key(run))
        sensor_seed = self.seed(run) if self._paired else None
        return Case(setup, state, Draw(seed, run.number, conditions.get("load", 1.0), sensor_seed, run.stage))

    def _new_reference(self, choices: Choices) -> Reference:
        healthy = self.variants.part("structure", self.variants.first_point(choices))
        return Reference(healthy, self.study.modes, iterate=not self.study.history)

    def _new_nominal(self, scenario: str | None, choices: Choices) -> Nominal:
        """The structure after a scenario's stated damage, or without a scenario before any."""
        point = self.variants.first_point(choices)
        structure = self.variants.part("structure", point)
        if scenario is not None and not choices:
            structure = self.study.states[scenario]  # the study has already factored it
        elif scenario is not None:
            structure = structure.damaged(self.variants.part("scenarios", point)[scenario])
        return Nominal(self.study, structure)

    def _new_shared_state(self, scenario: str, choices: Choices) -> State:
        point = self.variants.first_point(choices)
        return self._new_state(Run(scenario, point, 0), self.variants.at(point), self.variants.conditions(point), 0)

    def _new_state(self, run: Run, setup: Setup, conditions: Mapping[str, Any], seed: int) -> State:
        damages = drawn(setup.structure, setup.scenarios[run.scenario], seed)
        draws_geometry = "structure" in self._varied_parts
        draws_damage = "scenarios" in self._varied_parts or self.is_random(run.scenario, run.point)
        stated = not (draws_geometry or draws_damage)
        if stated:
            nominal = self._nominal(run.scenario, self.variants.choices(run.point, "structure", "scenarios"))
            structure = nominal.structure
        else:
            structure = setup.structure.damaged(damages)
            if draws_geometry or structure.altered.any():
                nominal = Nominal(self.study, structure)
            else:
                nominal = self._nominal(None, self.variants.choices(run.point, "structure"))

        if stiffness := self.study.further_factors(STIFFNESS_FACTORS, conditions):
            structure = with_stiffness_factors(structure, stiffness)
        if masses := self.study.further_factors(MASS_FACTORS, conditions):
            conditions = {**conditions, "floor_mass": conditions.get("floor_mass", 1.0) * by_floor(structure, masses)}
        if conditions.keys() & _STRUCTURE_CONDITIONS:
            per_degree = self.study.vary.modulus_per_degree if self.study.vary else PER_DEGREE
            reuse_modes = stated and self.study.history  # without a history, only the lowest modes are needed
            structure = in_conditions(structure, conditions, per_degree, nominal.masses, reuse_modes=reuse_modes)
        return State(structure, damages, nominal, self._reference(self.variants.choices(run.point, "structure")))

    def recording(self, setup: Setup) -> Recording:
        """With all that must be measured for the study's results and labels."""
        recording = self._for_answers(setup)
        states = self.study.damage_state
        if states and states.measure == "drift" and setup.structure.assembly.has_storeys:
            return recording.model_copy(update={"measure": (*(recording.measure or ()), "drift")})
        return recording

    def _for_answers(self, setup: Setup) -> Recording:
        """A study that sweeps, or stores no signal, is after answers: it measures more by default."""
        recording = setup.recording
        if recording.measure is not None or (recording.store and not self.study.sweep):
            return recording
        measure = ["acceleration", "displacement"]
        if setup.structure.assembly.has_storeys:
            measure.append("drift")
        return recording.model_copy(update={"measure": tuple(measure)})

    def simulation(self, setup: Setup, state: State) -> AnySimulation:
        return state.simulation(setup, self.recording(setup))

    def truths(self, run: Run) -> dict[str, Any]:
        """What a run stores about its structure alone."""
        found: dict[str, Any] = {}
        if self.study.stages:  # they come from its time history
            return found
        with suppress(InputError):
            state = self.case(run, self.drawn(run)).state
            found |= state.labels
            found |= state.modes
        return found

    def intensities(self, run: Run) -> dict[str, float]:
        """What a run stores about its earthquake, from its load alone."""
        with suppress(InputError):
            setup, state, draw = self.case(run, self.drawn(run))
            return self.simulation(setup, state).intensities(draw)
        return {}

    def compute(self, runs: Sequence[Run]) -> list[tuple[Status, dict[str, Any]]]:
        """Each run's status and values. A draw that leaves no usable structure fails that run alone."""
        prepared = [self._prepared(run) for run in runs]
        responses = iter(run_all([run.job for run in prepared if run.job]))
        rows = []
        for run in prepared:
            rows.append(self._finished(run, next(responses)) if run.job else (run.status, run.values))
        return rows

    def _prepared(self, run: Run) -> "_Prepared":
        varied = self.drawn(run)
        values = {array_name(key): value for key, value in varied.items()}
        job = None
        try:
            setup, state, draw = self.case(run, varied)
            values |= state.labels
            if self.study.history:
                simulation = self.simulation(setup, state)
                simulation.check()
                job = simulation, draw
            if self.study.stages:  # the response gives these, as they are when its stage starts
                del values["loss"], values["damage"]
            else:
                values |= state.modes
        except InputError as error:
            return _Prepared(Status(StatusKind.REFUSED, str(error)), values)
        return _Prepared(SUCCESS, values, job, state)

    def _finished(self, run: "_Prepared", response: Response) -> tuple[Status, dict[str, Any]]:
        assert run.state
        status = Status(response.status_kind, response.status)
        values = {**run.values, **response.results, "warning": "; ".join(response.warnings)}
        if response.modes:
            values["mac"] = run.state.mac(response.modes)
            values["severity"] = np.max(values["damage"], initial=values["severity"])
        elif self.study.stages:  # the state in which its stage starts is not known
            del values["severity"]
        if states := self.study.damage_states:
            values |= states.labels(response, run.state.structure)
        if status.ok:
            values |= {name: getattr(response, name) for name in self.study.recording.store}
        return status, values


class _Prepared(NamedTuple):
    """A run before its time history, which is `job` if it has one."""

    status: Status
    values: dict[str, Any]
    job: tuple[AnySimulation, Draw] | None = None
    state: State | None = None
