"""A structure as runs find it, with the work on it that they share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from structsim.arrays import Array
from structsim.model.conditions import FloorMasses
from structsim.model.damage import Damage
from structsim.model.damping import Rayleigh
from structsim.model.modes import Modes
from structsim.model.shapes import Reference
from structsim.model.structure import Structure
from structsim.sensors.recording import Recording
from structsim.solvers.probes import Probes
from structsim.solvers.staged import AnySimulation, simulation_of
from structsim.studies.study import Study
from structsim.studies.variants import Choices, Setup

_NAMED = 20  # damages in the text that says what was drawn


class _Latest(NamedTuple):
    """The last simulation made. Runs come in the order of their points, so the next is likely to want it."""

    test: Choices | None
    simulation: AnySimulation

    def fits(self, setup: Setup) -> bool:
        return setup.test is not None and setup.test == self.test


class Nominal:
    """A structure before any conditions or drawn losses, with all that follows from the geometry that they leave."""

    def __init__(self, study: Study, structure: Structure) -> None:
        self.structure = structure
        self._study = study
        self._latest: _Latest | None = None

    @cached_property
    def masses(self) -> FloorMasses:
        return FloorMasses(self.structure)

    @cached_property
    def probes(self) -> Probes:
        return Probes(self.structure, self._study.sensors, self._study.recording.gauges or ())

    def simulation(self, variant: Structure, setup: Setup, recording: Recording) -> AnySimulation:
        latest = self._latest
        if latest and latest.fits(setup):
            return latest.simulation.of_variant(variant)
        settings = setup.excitation, self._study.sensors, recording, setup.step, self._study.solver
        simulation = simulation_of(self.structure, *settings, probes=self.probes, modes=self._study.modes)
        self._latest = _Latest(setup.test, simulation)
        return simulation.of_variant(variant)


class State:
    """A structure in a scenario and under some conditions."""

    def __init__(self, structure: Structure, damages: Sequence[Damage], nominal: Nominal, reference: Reference) -> None:
        self.structure = structure
        self._damages = damages
        self._nominal = nominal
        self._reference = reference
        self._latest: _Latest | None = None

    def simulation(self, setup: Setup, recording: Recording) -> AnySimulation:
        latest = self._latest
        if latest is None:
            simulation = self._nominal.simulation(self.structure, setup, recording)
        elif latest.fits(setup):
            simulation = latest.simulation
        else:
            simulation = latest.simulation.under(setup.excitation, recording, setup.step)  # type: ignore[arg-type]
        self._latest = _Latest(setup.test, simulation)
        return simulation

    @cached_property
    def modes(self) -> dict[str, Any]:
        """The dataset's arrays about its modes."""
        modes = self._reference.modes(self.structure)
        return {
            "frequencies": modes.frequencies,
            "mac": self._reference.mac(self.structure, modes),
            "mode_shapes": self._nominal.probes.channels.rows @ modes.shapes,
            "modal_damping": _with_rayleigh_at(modes, self.structure).damping_ratios(modes),
        }

    def mac(self, modes: Modes) -> Array:
        """Of modes that it has later on, with the undamaged structure's."""
        return self._reference.mac(self.structure, modes)

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The dataset's arrays about its damage."""
        described = [_described(damage) for damage in self._damages[:_NAMED]]
        if len(self._damages) > _NAMED:
            described.append("...")
        losses = self.structure.member_loss
        damper_losses = [damage.lost for damage in self._damages if damage.dampers]
        strength_losses = [damage.strength_loss or 0.0 for damage in self._damages]
        return {
            "loss": self.structure.loss,
            "damage": losses,
            "damaged": "; ".join(described),
            "severity": max([losses.max(initial=0), *damper_losses, *strength_losses]),
        }


def _with_rayleigh_at(modes: Modes, structure: Structure) -> Structure:
    """With frequencies in the place of its damping's mode numbers, for which it would find every mode again."""
    damping = structure.damping
    if not (isinstance(damping, Rayleigh) and damping.modes and max(damping.modes) <= len(modes.frequencies)):
        return structure
    frequencies = tuple(modes.frequencies[mode - 1] for mode in damping.modes)
    return replace(structure, damping=damping.model_copy(update={"modes": None, "frequencies": frequencies}))


def _described(damage: Damage) -> str:
    names = ", ".join(damage.members or damage.dampers or ())
    return names if damage.loss is None else f"{names} {damage.lost:.4g}"
