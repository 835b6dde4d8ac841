"""A study's settings at a point of its sweep, or with a run's own draws."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from structsim.errors import InputError, within
from structsim.excitation.base import Excitation
from structsim.model.structure import Damages, Structure
from structsim.sensors.recording import Recording
from structsim.settings import explain, relative_to
from structsim.studies.keys import CONDITIONS, PARTS, replaced, split_key
from structsim.studies.study import Study
from structsim.studies.sweep import places

Choices = tuple[tuple[str, int], ...]  # swept keys, each with the place of its value
_KEPT = 8  # structures


class Setup(NamedTuple):
    structure: Structure  # undamaged
    excitation: Excitation
    recording: Recording
    scenarios: Mapping[str, Damages]
    step: float | None


class Variants:
    def __init__(
        self,
        study: Study,
        excitations: Mapping[Choices, Excitation] | None = None,
        files: Mapping[str, Path] | None = None,
    ) -> None:
        """On a worker, `excitations` are those that the client has read, and `files` are copies of the structure's."""
        self._files = files or {}
        self.study, self.lists = study, study.sweep.values if study.sweep else {}
        self.excitations = dict(excitations or {})
        self._swept = lru_cache(maxsize=16 * _KEPT)(self._part)
        self._structure = lru_cache(maxsize=_KEPT)(lambda choices: self._built(self._swept("structure", choices)))

    def choices(self, point: int, *parts: str) -> Choices:
        """Those that bear on these parts of the study, or on these conditions."""
        return tuple((key, place) for key, place in places(self.lists, point).items() if split_key(key)[0] in parts)

    def conditions(self, point: int) -> dict[str, Any]:
        return {key: self.lists[key][place] for key, place in self.choices(point, *CONDITIONS)}

    def part(self, name: str, point: int) -> Any:
        choices = self.choices(point, name)
        if name == "structure":
            return self._structure(choices) if choices else self.study.healthy
        if name == "excitation":
            if choices not in self.excitations:  # records are read and fitted once for all their levels
                rest = tuple(choice for choice in choices if choice[0] != "excitation.pga")
                shared = self.excitations[rest] = self.excitations.get(rest) or self._part(name, rest)
                levels = {key: self.lists[key][place] for key, place in choices if (key, place) not in rest}
                self.excitations[choices] = self._changed(name, shared, levels)
            return self.excitations[choices]
        return self._swept(name, choices)

    def alone(self, name: str, key: str, place: int) -> Any:
        """A structure or an excitation with only one swept value set."""
        return self._structure(((key, place),)) if name == "structure" else self._part(name, ((key, place),))

    def _built(self, table: Any) -> Structure:
        def local(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: local(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(local, value))
            return self._files.get(str(value), value) if isinstance(value, str | Path) else value

        return self.study.built(local(table) if self._files else table)

    def at(self, point: int) -> Setup:
        return Setup(*(self.part(name, point) for name in PARTS))

    def with_draws(self, setup: Setup, point: int, drawn: Mapping[str, Any]) -> Setup:
        for name in PARTS:
            if values := {key: value for key, value in drawn.items() if split_key(key)[0] == name}:
                before = self._swept(name, self.choices(point, name)) if name == "structure" else getattr(setup, name)
                after = self._changed(name, before, values)
                part: Any = self._built(after) if name == "structure" else after
                setup = setup._replace(**{name: part})
        return setup

    def _part(self, name: str, choices: Choices) -> Any:
        return self._changed(name, getattr(self.study, name), {key: self.lists[key][place] for key, place in choices})

    def _changed(self, name: str, part: Any, values: Mapping[str, Any]) -> Any:
        if not values:
            return part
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
    field = Study.model_fields[name]
    return TypeAdapter(field.rebuild_annotation())
