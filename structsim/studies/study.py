"""A study: the settings that describe a dataset."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from pydantic_core import to_jsonable_python

from structsim import structures
from structsim.distributions import DAMAGE, random_stream
from structsim.errors import InputError, unknown, within
from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.white_noise import WhiteNoise
from structsim.model.damage import Damage, spelled_out
from structsim.model.places import Places
from structsim.model.structure import Damages, Structure
from structsim.sensors.recording import Recording
from structsim.settings import Count, OneOrMore, PlainOr, Positive, SettingError, Settings, in_folder, relative_to
from structsim.solvers.simulation import Seed, SolverName
from structsim.studies.keys import target
from structsim.studies.sweep import SweepTable
from structsim.studies.vary import Vary

RUNS_LIMIT = 1_000_000
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


def _structure_or_table(value: Any) -> Structure | dict[str, Any]:
    if not isinstance(value, Structure | dict) or (isinstance(value, dict) and "kind" not in value):
        raise InputError(f"should be a table with a kind: {', '.join(structures.KINDS)}")
    if isinstance(value, Structure):
        return value
    if (kind := str(value["kind"]).lower()) not in structures.KINDS:
        raise unknown("kind", value["kind"], structures.KINDS)
    return value | {"kind": kind}


def _described(table: dict[str, Any]) -> Any:
    """A [structure] table as JSON data. Arrays and long tables are only mentioned."""
    plain = to_jsonable_python(table, fallback=lambda value: f"({type(value).__name__})", inf_nan_mode="strings")
    return {key: value if len(str(value)) < 100_000 else "(too long to store)" for key, value in plain.items()}


def drawn(structure: Structure, damage: Damages, seed: int) -> list[Damage]:
    """A scenario's damages in the run with this seed."""
    stated, found = spelled_out(damage, structure.patterns), []
    if not any(item.random for item in stated):
        return list(stated)
    rng = random_stream(seed, DAMAGE)
    for item in stated:
        found += item.drawn(structure.names if item.members else structure.damper_names, rng) if item.random else [item]
    return found


class Study(Settings):
    """The keys are those of a study file, and each takes a dict as in the file or the object that it stands for."""

    seed: Seed = 0
    runs: PlainOr[Count, dict[str, Count]] = 20  # for each scenario
    solver: SolverName = "auto"
    step: Positive | None = None  # s
    modes: Annotated[Count, Field(le=1000)] = 12  # how many frequencies are stored
    structure: Annotated[Any, BeforeValidator(_structure_or_table)]
    excitation: AnyExcitation = Field(default_factory=WhiteNoise)
    sensors: OneOrMore[Places] | None = None
    recording: Recording = Field(default_factory=Recording)
    scenarios: Annotated[dict[Label, Damages], Field(min_length=1)] = {"healthy": ()}  # noqa: RUF012
    locations: dict[Label, OneOrMore[str]] | None = None
    history: bool = True  # False gives only frequencies, mode shapes and losses
    vary: Vary | None = None
    sweep: SweepTable | None = None
    _folder: Path = PrivateAttr(default_factory=lambda: in_folder(Path()).absolute())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.runs, dict):
            if extra := self.runs.keys() - self.scenarios.keys():
                raise SettingError(str(unknown("scenario", min(extra), self.scenarios)), "runs")
            if missing := self.scenarios.keys() - self.runs.keys():
                raise SettingError(f"gives no number for scenario {min(missing)!r}", "runs")
        if (total := sum(self.counts.values()) * (self.sweep.size if self.sweep else 1)) > RUNS_LIMIT:
            raise SettingError(f"{total:,} runs in all are past the limit of {RUNS_LIMIT:,}", "runs")
        keys = [*(self.vary.values if self.vary else ()), *(self.sweep.values if self.sweep else ())]
        for place, key in enumerate(keys):
            if twin := next((other for other in keys[:place] if target(other) == target(key)), None):
                raise InputError(f"{twin} and {key} set the same thing in [vary] and [sweep]; choose one")
        _ = self.states
        return self

    @property
    def counts(self) -> Mapping[str, int]:
        """The number of runs of each scenario, at each point of a sweep."""
        if isinstance(self.runs, dict):
            return {name: self.runs[name] for name in self.scenarios}
        enough = self.runs if "runs" in self.model_fields_set else max(self.runs, self.excitation.sources)
        return dict.fromkeys(self.scenarios, enough)

    @cached_property
    def healthy(self) -> Structure:
        """The structure before any scenario's damage."""
        return self.built(self.structure)

    def built(self, structure: Any) -> Structure:
        """From the study's [structure] table, or a variant of it."""
        if isinstance(structure, dict):
            options = dict(_structure_or_table(structure))  # type: ignore[arg-type]
            try:
                with relative_to(self._folder):
                    structure = structures.KINDS[options.pop("kind")](**options)
            except SettingError as error:
                raise SettingError(error.message, f"structure.{error.key}".rstrip(".")) from None
            except InputError as error:
                raise SettingError(str(error), "structure") from None
        assert isinstance(structure, Structure)
        return structure.with_locations(self.locations) if self.locations else structure

    @cached_property
    def states(self) -> Mapping[str, Structure]:
        """The structure in each scenario, without any variation. Of random damage, it shows one draw."""
        healthy, states = self.healthy, {}
        for name, damage in self.scenarios.items():
            with within(f"scenarios.{name}"):
                states[name] = healthy.damaged(drawn(healthy, damage, 0)) if damage else healthy
                if not any(item.random for item in healthy.damages(damage)):
                    _ = states[name].factor
        return states

    @property
    def folder(self) -> Path:
        """Where its paths count from."""
        return self._folder

    def resolved(self) -> dict[str, Any]:
        """The settings as JSON data, with defaults filled in and patterns spelled out."""
        healthy = self.healthy
        filled = self.model_copy(
            update={
                "structure": _described(self.structure) if isinstance(self.structure, dict) else {"name": healthy.name},
                "excitation": self.excitation.resolved(healthy),
                "sensors": self.sensors or healthy.sensors,
                "scenarios": {name: healthy.damages(damage) for name, damage in self.scenarios.items()},
                "history": None if self.history else False,
            }
        )
        return dict(json.loads(filled.model_dump_json(exclude_none=True)))
