"""A study: the settings that describe a dataset."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import to_jsonable_python

from structsim import structures
from structsim.errors import InputError, unknown, within
from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.white_noise import WhiteNoise
from structsim.model.places import Places
from structsim.model.structure import Damages, Structure
from structsim.sensors.recording import Recording
from structsim.settings import Count, OneOrMore, PlainOr, Positive, SettingError, Settings
from structsim.solvers.simulation import Seed, Simulation, SolverName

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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.runs, dict):
            if extra := self.runs.keys() - self.scenarios.keys():
                raise SettingError(str(unknown("scenario", min(extra), self.scenarios)), "runs")
            if missing := self.scenarios.keys() - self.runs.keys():
                raise SettingError(f"gives no number for scenario {min(missing)!r}", "runs")
        if (total := sum(self.counts.values())) > RUNS_LIMIT:
            raise SettingError(f"{total:,} runs in all are past the limit of {RUNS_LIMIT:,}", "runs")
        _ = self.states
        return self

    @property
    def counts(self) -> Mapping[str, int]:
        """The number of runs of each scenario."""
        return {name: self.runs[name] if isinstance(self.runs, dict) else self.runs for name in self.scenarios}

    @cached_property
    def healthy(self) -> Structure:
        """The structure before any scenario's damage."""
        structure = self.structure
        if isinstance(structure, dict):
            options = dict(structure)
            try:
                structure = structures.KINDS[options.pop("kind")](**options)
            except SettingError as error:
                raise SettingError(error.message, f"structure.{error.key}".rstrip(".")) from None
            except InputError as error:
                raise SettingError(str(error), "structure") from None
        assert isinstance(structure, Structure)
        return structure.with_locations(self.locations) if self.locations else structure

    @cached_property
    def states(self) -> Mapping[str, Structure]:
        """The structure in each scenario."""
        healthy, states = self.healthy, {}
        for name, damage in self.scenarios.items():
            with within(f"scenarios.{name}"):
                states[name] = healthy.damaged(damage) if damage else healthy
                _ = states[name].factor
        return states

    def simulation(self, scenario: str) -> Simulation:
        return Simulation(self.states[scenario], self.excitation, self.sensors, self.recording, self.step, self.solver)

    def resolved(self) -> dict[str, Any]:
        """The settings as JSON data, with defaults filled in and patterns spelled out."""
        healthy = self.healthy
        filled = self.model_copy(
            update={
                "structure": _described(self.structure) if isinstance(self.structure, dict) else {"name": healthy.name},
                "excitation": self.excitation.resolved(healthy),
                "sensors": self.sensors or healthy.sensors,
                "scenarios": {name: healthy.damages(damage) for name, damage in self.scenarios.items()},
            }
        )
        return dict(json.loads(filled.model_dump_json(exclude_none=True)))
