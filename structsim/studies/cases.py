"""From a run's identity to its row of the dataset."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from structsim.dataset.format import OK
from structsim.errors import InputError
from structsim.model.conditions import FloorMasses, in_conditions, levels, share_basis
from structsim.model.damage import Damage, spelled_out
from structsim.model.shapes import Reference
from structsim.model.structure import Structure
from structsim.sensors.recording import Recording
from structsim.solvers.simulation import Draw, Simulation, run_together
from structsim.studies.keys import CONDITIONS, split_key
from structsim.studies.study import drawn
from structsim.studies.sweep import Label, places
from structsim.studies.variants import Setup, Variants
from structsim.studies.vary import PER_DEGREE, Sampler

_ON_STRUCTURE = "structure", "scenarios", *(key for key in CONDITIONS if key != "load")
_KEPT = 6  # states with their solvers; the tower's take 100 MB each
_NAMED = 20  # members in the text that says what was drawn


class Run(NamedTuple):
    scenario: str
    point: int
    number: int


def hashed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest())


def array_name(key: str) -> str:
    """For a varied or swept key. HDF5 would read a slash as a folder."""
    return key.replace("/", "_")


class State:
    """A structure as some runs find it."""

    def __init__(self, structure: Structure, damages: Sequence[Damage], reference: Reference) -> None:
        self.structure, self._damages, self._reference = structure, damages, reference
        self.latest: tuple[Setup | None, Simulation | None] = None, None  # the next simulation may share its solver

    @cached_property
    def modes(self) -> dict[str, Any]:
        modes = self._reference.modes(self.structure)
        return {"frequencies": modes.frequencies, "mac": self._reference.mac(self.structure, modes)}

    @cached_property
    def labels(self) -> dict[str, Any]:
        said = [
            f"{', '.join(item.members or item.dampers or ())}" + ("" if item.loss is None else f" {item.lost:.4g}")
            for item in self._damages[:_NAMED]
        ]
        losses = self.structure.member_loss
        return {
            "loss": self.structure.loss,
            "damage": losses,
            "damaged": "; ".join(said + ["..."] * (len(self._damages) > _NAMED)),
            "severity": max([losses.max(initial=0), *(item.lost for item in self._damages if item.dampers)]),
        }


class Cases:
    """Every run depends on its identity alone, so adding a scenario, a swept value or a run changes no other."""

    def __init__(self, variants: Variants) -> None:
        self.variants, self.study = variants, variants.study
        study, vary, sweep = self.study, self.study.vary, self.study.sweep
        self._labels, self._paired = sweep.labels if sweep else {}, bool(sweep and sweep.same_excitation)
        self.widths = {"member_stiffness": len(study.healthy.members), "floor_mass": len(levels(study.healthy))}
        self._counts = study.counts
        self._sampler = Sampler(vary, self.widths, max(self._counts.values())) if vary else None
        self._varies_structure = bool(vary and any(split_key(key)[0] in _ON_STRUCTURE for key in vary.values))
        self._setup = lru_cache(maxsize=_KEPT)(variants.at)
        self._shared = lru_cache(maxsize=_KEPT)(self._shared_state)
        self._reference = lru_cache(maxsize=_KEPT)(
            lambda structure: Reference(structure, study.modes, iterate=not study.history)
        )
        self._masses = lru_cache(maxsize=_KEPT)(FloorMasses)
        self._damaged = lru_cache(maxsize=2 * _KEPT)(lambda structure, damages: structure.damaged(damages))
        self.is_random = lru_cache(maxsize=1024)(self._is_random)
        self.seed = lru_cache(maxsize=64)(self._seed)
        self._first_points: dict[Any, int] = {}
        self._latest: Simulation | None = None

    def swept(self, point: int) -> dict[str, Label]:
        return {key: self._labels[key][place] for key, place in places(self._labels, point).items()}

    def _seed(self, run: Run) -> int:
        return hashed(self.study.seed, run.scenario, self.swept(run.point), run.number)

    def load_seed(self, run: Run) -> int:
        """Also that of the run's conditions and damage."""
        return hashed(self.study.seed, run.number) if self._paired else self.seed(run)

    def _is_random(self, scenario: str, point: int) -> bool:
        damages = spelled_out(self.variants.part("scenarios", point)[scenario], self.study.healthy.patterns)
        return any(item.random for item in damages)

    def kin(self, run: Run) -> Any:
        """Equal for runs that have the same structure, and so can share a solver's batch."""
        if self._varies_structure or self.is_random(run.scenario, run.point):
            return run
        return run.scenario, self.variants.choices(run.point, *_ON_STRUCTURE)

    def drawn(self, run: Run) -> dict[str, Any]:
        if not self._sampler:
            return {}
        runs = max(self._counts.values()) if self._paired else self._counts[run.scenario]
        return self._sampler.draw(self.load_seed(run), self.load_seed(run._replace(number=-1)), run.number, runs)

    def case(self, run: Run, values: Mapping[str, Any]) -> tuple[Setup, State, Draw]:
        """A run with the values that it drew."""
        setup, seed = self.variants.with_draws(self._setup(run.point), run.point, values), self.load_seed(run)
        conditions = {**self.variants.conditions(run.point), **values}
        if (kin := self.kin(run)) is run:
            state = self._state(run, setup, conditions, seed)
        else:
            state = self._shared(run.scenario, self._first_points.setdefault(kin, run.point))
        return (
            setup,
            state,
            Draw(seed, run.number, conditions.get("load", 1.0), self.seed(run) if self._paired else None),
        )

    def _shared_state(self, scenario: str, point: int) -> State:
        return self._state(Run(scenario, point, 0), self._setup(point), self.variants.conditions(point), 0)

    def _state(self, run: Run, setup: Setup, conditions: Mapping[str, Any], seed: int) -> State:
        study, healthy, stated = self.study, setup.structure, setup.scenarios[run.scenario]
        damages = tuple(drawn(healthy, stated, seed))
        if self.is_random(run.scenario, run.point):
            damaged = healthy.damaged(damages)
        elif healthy is study.healthy and stated is study.scenarios[run.scenario]:
            damaged = study.states[run.scenario]
        else:
            damaged = self._damaged(healthy, damages)
        if conditions.keys() & CONDITIONS.keys() - {"load"}:
            masses = self._masses(healthy if damaged.assembly is healthy.assembly else damaged)
            per_degree = study.vary.modulus_per_degree if study.vary else PER_DEGREE
            plain, damaged = damaged, in_conditions(damaged, conditions, per_degree, masses)
            if study.history and not self.is_random(run.scenario, run.point):
                share_basis(damaged, plain)
        return State(damaged, damages, self._reference(self._setup(run.point).structure))

    def recording(self, setup: Setup) -> Recording:
        """A study that sweeps, or stores no signal, is after answers: it measures more by default."""
        recording = setup.recording
        if recording.measure is None and (self.study.sweep or not recording.store):
            drift = ("drift",) * setup.structure.assembly.has_storeys
            return recording.model_copy(update={"measure": ("acceleration", "displacement", *drift)})
        return recording

    def simulation(self, setup: Setup, state: State) -> Simulation:
        (asked, like), study = state.latest, self.study
        if like and asked is setup:
            return like
        settings = setup.excitation, study.sensors, self.recording(setup), setup.step, study.solver
        simulation = Simulation(state.structure, *settings, like or self._latest)
        state.latest, self._latest = (setup, simulation), simulation
        return simulation

    def truths(self, run: Run) -> dict[str, Any]:
        """What a run stores about its structure alone."""
        found: dict[str, Any] = {}
        with suppress(InputError):
            state = self.case(run, self.drawn(run))[1]
            found |= state.labels
            found |= state.modes
        return found

    def compute(self, runs: Sequence[Run]) -> list[tuple[str, dict[str, Any]]]:
        """Each run's status and values. A draw that leaves no usable structure fails that run alone."""
        statuses, rows, jobs = [OK] * len(runs), [], {}
        for place, run in enumerate(runs):
            values = self.drawn(run)
            rows.append({array_name(key): value for key, value in values.items()})
            try:
                setup, state, draw = self.case(run, values)
                rows[place] |= state.labels
                if self.study.history:
                    simulation = self.simulation(setup, state)
                    simulation.check()
                    jobs[place] = simulation, draw
                rows[place] |= state.modes
            except InputError as error:
                statuses[place] = str(error)
                jobs.pop(place, None)
        for place, response in zip(jobs, run_together(list(jobs.values())), strict=True):
            stored = self.study.recording.store if response.status == OK else ()
            statuses[place] = response.status
            rows[place] |= {name: getattr(response, name) for name in stored} | dict(response.results)
        return list(zip(statuses, rows, strict=True))
