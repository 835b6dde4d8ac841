"""A look at a study's settings before any run: whether each can be used, and whether all runs fit one file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from structsim.distributions import Distribution
from structsim.errors import InputError, within
from structsim.model.frame import COMPONENTS
from structsim.model.structure import Structure
from structsim.solvers.at_rest import forgets
from structsim.solvers.staged import AnySimulation, simulation_of
from structsim.studies.cases import Cases, Run
from structsim.studies.keys import CONDITIONS, condition_of, split_key
from structsim.studies.park_ang import check_capacities
from structsim.studies.variants import Setup

_INSIDE = math.sqrt(0.5)  # a share of a range that gives no whole number, which finds keys that take only those


class Survey:
    """Tries the first point, then each swept value and the values that each varied key may draw, one at a time."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._study = study = cases.study
        self._first_run = Run(next(iter(study.scenarios)), 0, 0, study.recorded_stages[0])
        self.varied = list(study.vary.values) if study.vary else []
        self.damage_varies = self._damage_varies()
        self.axes: dict[str, Sequence[Any]] = {}  # the labels of each axis that the runs' results have
        self.results: dict[str, None] = {}  # the names of the simulations' results, in order
        self.time_stepping = False  # whether any run takes every step, and so takes long
        self.batch = 1  # the most such runs that a solver takes at once
        # These are drawn for the floors and members of the structure as the study gives it.
        if "floor_mass" in self.varied:
            self._share("level", study.healthy.assembly.levels)
        if "member_stiffness" in self.varied:
            self._share("member", study.healthy.members)
        self.first = self._try_point(0)
        self._try_swept_values()
        self._try_draws()
        self._add_damage_states()

    def _add_damage_states(self) -> None:
        states = self._study.damage_states
        if states is None:
            return
        states.check_available(self.results)
        if states.measure == "park-ang":
            check_capacities(self._study.healthy, states.ultimate_rotation)
        self.results |= dict.fromkeys(["damage_state", "damage_index"])

    def _damage_varies(self) -> bool:
        if self._study.stages and not forgets(self._study.healthy):
            return True
        keys = (*self.varied, *self._cases.variants.lists)
        if any(split_key(key)[0] == "scenarios" for key in keys):
            return True
        return any(self._cases.is_random(scenario, 0) for scenario in self._study.scenarios)

    def _try_swept_values(self) -> None:
        sweep = self._study.sweep
        if not sweep:
            return
        stride = sweep.size  # points from one value of a key to its next
        for key, labels in sweep.labels.items():
            stride //= len(labels)
            if key in CONDITIONS:
                continue
            for place, label in enumerate(labels):
                with within(f"sweep: {key} = {label}"):
                    self._try_point(place * stride)

    def _try_point(self, point: int) -> AnySimulation:
        for scenario in self._study.scenarios:
            with within(f"scenarios.{scenario}"):
                setup, state, _ = self._cases.case(Run(scenario, point, 0), {})
                if _solver_needs(state.structure) != _solver_needs(setup.structure):  # as after a breathing crack
                    self._try_setup(setup._replace(structure=state.structure))
        return self._try_setup(self._cases.variants.at(point))

    def _try_draws(self) -> None:
        if not self._study.vary:
            return
        for key, distribution in self._study.vary.values.items():
            for value in _telling_values(distribution):
                with within(f"vary: {key} could be drawn as {value:.4g}"):
                    setup = self._cases.case(self._first_run, {key: value}).setup
                    if not condition_of(key) and _sources(self._try_setup(setup)) != _sources(self.first):
                        raise InputError("it changes the runs' records or lengths; sweep it instead")

    def _try_setup(self, setup: Setup) -> AnySimulation:
        """Check one set of settings, and gather the axes and results that it needs."""
        study = self._study
        structure = setup.structure
        recording = self._cases.recording(setup)
        simulation = simulation_of(structure, setup.excitation, study.sensors, recording, setup.step, study.solver)
        self._share("channel", simulation.channels.names)
        if "excitation" in recording.store:
            self._share("input", simulation.loading.names)
        self._share("gauge", simulation.gauges)
        self._share("sway", simulation.sways)
        self._share("action", simulation.actions)
        self._share("storey", simulation.storeys)
        self._share("damper", structure.damper_names.members)
        self._share("location", tuple(structure.locations))
        if self.damage_varies or simulation.time_stepping or "member_stiffness" in self.varied:
            self._share("member", structure.members)
        if "floor_mass" in self.varied:
            self._share("level", structure.assembly.levels)
        self._share_modes(structure)
        if study.history:
            self.results |= dict.fromkeys(simulation.result_names)
            if "peak_end_force" in self.results:
                self._share("component", COMPONENTS)
            if simulation.time_stepping:
                self.time_stepping = True
                self.batch = max(self.batch, simulation.batch)
        return simulation

    def _share(self, axis: str, labels: Iterable[Any]) -> None:
        """Settings that have nothing along an axis, such as no dampers, go with any others."""
        labels = tuple(labels)
        if labels and self.axes.setdefault(axis, labels) != labels:
            raise InputError(f"it changes the {axis}s, which all runs of a dataset share; make one for each value")

    def _share_modes(self, structure: Structure) -> None:
        """Finding modes is costly, so it is done only for the first structure, and for one with other masses."""
        masses = np.count_nonzero(structure.assembly.mass.diagonal())
        if "mode" not in self.axes:
            self._first_masses = masses
            self.axes["mode"] = range(1, self._first_mode_count(structure) + 1)
        elif masses != self._first_masses:
            counts = len(self.axes["mode"]), len(structure.modes(self._study.modes).frequencies)
            if counts[0] != counts[1]:
                raise InputError(
                    f"it changes the number of modes from {counts[0]} to {counts[1]}, and all runs of a dataset store "
                    f"the same number; set modes = {min(counts)}"
                )

    def _first_mode_count(self, structure: Structure) -> int:
        """From the first run's own modes, which it will need anyway, unless it draws another structure or none."""
        if not any(split_key(key)[0] == "structure" for key in self.varied):
            truths = self._cases.truths(self._first_run)
            if "frequencies" in truths:
                return len(truths["frequencies"])
        return len(structure.modes(self._study.modes).frequencies)


def _solver_needs(structure: Structure) -> tuple[bool, bool]:
    """What decides which solver it gets, and so which results."""
    return structure.nonlinear, structure.nonlinear and bool(structure.frame and structure.frame.is_plain)


def _telling_values(distribution: Distribution) -> Iterable[float]:
    """Every value of a choice. Of a range, both ends and one between."""
    if distribution.choice:
        return sorted(set(distribution.choice))
    return dict.fromkeys(distribution.quantile(share) for share in (0, 1, _INSIDE))


def _sources(simulation: AnySimulation) -> Mapping[int, tuple[int, str]]:
    """The length and the earthquake of each run in a cycle of the records. A file holds these before any run."""
    excitation = simulation.excitation
    return {k: (simulation.samples(k), excitation.source(k).parent) for k in range(excitation.sources)}
