"""A study's settings at a point of its sweep, or with a run's own draws."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from structsim.errors import InputError, within
from structsim.excitation.base import Excitation
from structsim.excitation.ground import LEVELS
from structsim.excitation.stages import Stages
from structsim.model.structure import Damages, Structure
from structsim.sensors.recording import Recording
from structsim.settings import explain, relative_to
from structsim.solvers.step_choice import Step
from structsim.studies.keys import CONDITIONS, PARTS, part_of_study, replaced, split_key
from structsim.studies.study import Study
from structsim.studies.sweep import places

Choices = tuple[tuple[str, int], ...]  # swept keys, each with the place of its value
_TEST = "excitation", "recording", "step"  # the parts of a study that say what is done to a structure
_KEPT_STRUCTURES = 8  # neighbouring runs share theirs, and a large one takes 100 MB
_KEPT_SETTINGS = 128


class Setup(NamedTuple):
    structure: Structure  # undamaged
    excitation: Excitation | Stages
    recording: Recording
    scenarios: Mapping[str, Damages]
    step: Step | None
    test: Choices | None  # equal for setups of one excitation, recording and step; None if a run drew any of them


class Variants:
    def __init__(self, study: Study, excitations: Mapping[Choices, Excitation | Stages] | None = None) -> None:
        """On a worker, `excitations` are those that the client has read."""
        self.study = study
        self.lists = study.sweep.values if study.sweep else {}
        self.excitations = dict(excitations or {})
        self._settings = lru_cache(maxsize=_KEPT_SETTINGS)(self._chosen_settings)
        self._structure = lru_cache(maxsize=_KEPT_STRUCTURES)(self._chosen_structure)

    def choices(self, point: int, *parts: str) -> Choices:
        """Those that bear on these parts of the study, or on these conditions."""
        return tuple((key, place) for key, place in places(self.lists, point).items() if part_of_study(key) in parts)

    def first_point(self, choices: Choices) -> int:
        """The first point that makes these choices."""
        chosen = dict(choices)
        point = 0
        for key, items in self.lists.items():
            point = point * len(items) + chosen.get(key, 0)
        return point

    def conditions(self, point: int) -> dict[str, Any]:
        return self._values(self.choices(point, *CONDITIONS))

    def part(self, name: str, point: int) -> Any:
        """One of the study's PARTS at a point."""
        choices = self.choices(point, name)
        if name == "structure":
            return self._structure(choices)
        if name == "excitation":
            return self._excitation(choices)
        return self._settings(name, choices)

    def alone(self, name: str, key: str, place: int) -> Any:
        """A structure or an excitation with only one swept value set."""
        choices = ((key, place),)
        return self._structure(choices) if name == "structure" else self._chosen_settings(name, choices)

    def at(self, point: int) -> Setup:
        return Setup(**{name: self.part(name, point) for name in PARTS}, test=self.choices(point, *_TEST))

    def with_draws(self, setup: Setup, point: int, drawn: Mapping[str, Any]) -> Setup:
        changes: dict[str, Any] = {}
        for name in PARTS:
            values = {key: value for key, value in drawn.items() if part_of_study(key) == name}
            if values and name == "structure":
                table = self._settings(name, self.choices(point, name))
                changes[name] = self.study.built(self._changed(name, table, values))
            elif values:
                changes[name] = self._changed(name, getattr(setup, name), values)
        if changes.keys() & _TEST:
            changes["test"] = None
        return setup._replace(**changes)

    def _values(self, choices: Choices) -> dict[str, Any]:
        return {key: self.lists[key][place] for key, place in choices}

    def _chosen_settings(self, name: str, choices: Choices) -> Any:
        stated = self.study.load if name == "excitation" else getattr(self.study, name)
        return self._changed(name, stated, self._values(choices))

    def _chosen_structure(self, choices: Choices) -> Structure:
        return self.study.built(self._settings("structure", choices)) if choices else self.study.healthy

    def _excitation(self, choices: Choices) -> Excitation | Stages:
        """Records are read and fitted once for all their levels."""
        if choices not in self.excitations:
            levels = tuple(choice for choice in choices if split_key(choice[0])[-1] in LEVELS)
            if levels:
                unscaled = self._excitation(tuple(choice for choice in choices if choice not in levels))
                self.excitations[choices] = self._changed("excitation", unscaled, self._values(levels))
            else:
                self.excitations[choices] = self._chosen_settings("excitation", choices)
        return self.excitations[choices]

    def _changed(self, name: str, part: Any, values: Mapping[str, Any]) -> Any:
        """A part of the study with some dotted keys set, and checked again."""
        if not values:
            return part
        if isinstance(part, Stages):
            name = "stages"
        with relative_to(self.study.folder):
            for key, value in values.items():
                path = split_key(key)[1:]
                if path and isinstance(part, Structure):
                    raise InputError("a structure built in Python has no keys; sweep a list of structures instead")
                if name == "scenarios" and path[0] not in part:
                    raise InputError(f"there is no scenario {path[0]!r}")
                part = replaced(part, path, value)
            try:
                return _adapter(name).validate_python(part)
            except ValidationError as error:
                with within(name):
                    raise explain(error) from None


@lru_cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(Study.model_fields[name].rebuild_annotation())
