"""A study: the settings that describe a dataset."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, StrictBool, model_validator
from pydantic_core import to_jsonable_python

from structsim import structures
from structsim.distributions import DAMAGE, random_stream
from structsim.errors import InputError, unknown, within
from structsim.excitation.base import Excitation
from structsim.excitation.ground import Recorded
from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.stages import AnyStages, Stages
from structsim.excitation.white_noise import WhiteNoise
from structsim.model.conditions import FloorMasses, by_floor, with_stiffness_factors
from structsim.model.damage import Damage, spelled_out
from structsim.model.places import Places
from structsim.model.structure import Damages, Structure
from structsim.sensors.recording import Recording
from structsim.settings import (
    Count,
    Folder,
    OneOrMore,
    PlainOr,
    SettingError,
    Settings,
    current_folder,
    files_at,
    relative_to,
)
from structsim.solvers.simulation import Seed, SolverName
from structsim.solvers.step_choice import Step
from structsim.studies.damage_states import AnyDamageStates, DamageStates
from structsim.studies.everyday import with_everyday
from structsim.studies.keys import MASS_FACTORS, STIFFNESS_FACTORS, Factor, part_of_study, split_key, target
from structsim.studies.sweep import SweepTable
from structsim.studies.vary import Vary

RUNS_LIMIT = 1_000_000
_DEFAULT_RUNS = 20
_STORED_LENGTH = 100_000  # characters of one value of the [structure] table, in a dataset's copy of the study
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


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
    short = {key: value if len(str(value)) < _STORED_LENGTH else "(too long to store)" for key, value in plain.items()}
    return without_folders(short)


def without_folders(value: Any) -> Any:
    """JSON data, with only the file's name of each absolute path. The folders say nothing about a study."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def texts_in(value: Any) -> Iterator[str]:
    """All that could be a path, in nested tables and lists."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str | Path):
        yield str(value)


def _default_runs(load: Excitation | Stages) -> int:
    """A record gives the same run every time, so it runs once. Under any other excitation, no source is left out."""
    excitations = load.excitations if isinstance(load, Stages) else [load]
    repeats = all(isinstance(excitation, Recorded) for excitation in excitations)
    return load.sources if repeats else max(_DEFAULT_RUNS, load.sources)


def drawn(structure: Structure, damage: Damages, seed: int) -> list[Damage]:
    """A scenario's damages in the run with this seed."""
    stated = spelled_out(damage, structure.patterns)
    if not any(item.random for item in stated):
        return list(stated)
    rng = random_stream(seed, DAMAGE)
    found = []
    for item in stated:
        if item.random:
            found += item.drawn(structure.names if item.members else structure.damper_names, rng)
        else:
            found.append(item)
    return found


class Study(Settings):
    """The description of a dataset, for `generate`. Making one checks it, and computes no run.

    The keys are those of a study file, and each takes a dict as in the file or the object that it stands for.

    Attributes:
        structure: A `Structure`, or a table with a `kind` and the arguments of that function in `structures`.
        seed: With a run's scenario, swept values and number, it decides all that the run draws.
        runs: How many there are for each scenario and sweep point, or a table of that by scenario. The default is 20,
            or one for each record.
        solver: "auto" or "newmark" for our own solvers, or "opensees" for the slow reference.
        step: The integration step in s, "fine", or a table with the `error` that a nonlinear run chooses its own for.
        modes: How many frequencies and mode shapes are stored.
        excitation: A load, or a list of loads that act together. The default is white noise.
        stages: In place of the excitation, loads that follow one another.
        damage_state: How runs are labelled by their response.
        sensors: The places that are recorded. The default is the structure's own.
        recording: The rate in Hz, the duration in s, the noise, and the signals that are stored.
        scenarios: Each label, with its damages or the name of one of the structure's patterns.
        locations: Named sets of members that the loss is reported for.
        stiffness_factors: Factors on the moduli of named parts. They are not damage.
        mass_factors: Factors on the masses of floors, by names such as "floor-2".
        history: False computes no response, and gives only frequencies, mode shapes and losses.
        everyday: True fills in everyday loads, sensors and changes wherever the study says nothing itself.
        vary: The distribution that each run draws a key or a condition from.
        sweep: Lists of values by key, which are crossed into points.

    Example:
        ```python
        import structsim as ss

        study = ss.Study(
            structure=ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6]),
            recording=ss.Recording(rate=50, duration=20),
            scenarios={"healthy": [], "soft": ss.Damage(members="storey-1", loss=0.2)},
        )
        print(study.states["soft"].modes().frequencies)
        ```
    """

    seed: Seed = 0
    runs: PlainOr[Count, dict[str, Count]] = _DEFAULT_RUNS  # for each scenario
    solver: SolverName = "auto"
    step: Step | None = None  # s; or the error that a nonlinear run chooses its own for
    modes: Annotated[Count, Field(le=1000)] = 12  # how many frequencies are stored
    structure: Annotated[Any, BeforeValidator(_structure_or_table)]
    excitation: AnyExcitation = Field(default_factory=WhiteNoise)
    stages: AnyStages | None = None  # instead of the excitation
    damage_state: AnyDamageStates | None = None
    sensors: OneOrMore[Places] | None = None
    recording: Recording = Field(default_factory=Recording)
    scenarios: Annotated[dict[Name, Damages], Field(min_length=1)] = {"healthy": ()}  # noqa: RUF012
    locations: dict[Name, OneOrMore[str]] | None = None
    stiffness_factors: dict[Name, Factor] | None = None  # on the moduli of named parts; they are not damage
    mass_factors: dict[Name, Factor] | None = None  # on the masses of floors, such as "floor-2"
    history: bool = True  # False gives only frequencies, mode shapes and losses
    everyday: StrictBool = Field(default=False, exclude=True)  # it only fills in other keys
    vary: Vary | None = None
    sweep: SweepTable | None = None
    _folder: Folder = PrivateAttr(default_factory=current_folder)

    @model_validator(mode="before")
    @classmethod
    def _fill_in_everyday(cls, keys: Any) -> Any:
        if not (isinstance(keys, dict) and keys.get("everyday") and "structure" in keys):
            return keys
        return with_everyday(keys, cls(structure=keys["structure"]).healthy)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_keys()
        self._check_stages()
        self._check_runs()
        _ = self.states
        return self

    def _check_keys(self) -> None:
        key_of: dict[tuple[str, ...], str] = {}
        varied = self.vary.values if self.vary else {}
        swept = self.sweep.values if self.sweep else {}
        for key in (*varied, *swept):
            if twin := key_of.get(target(key)):
                raise InputError(f"{twin} and {key} set the same thing in [vary] and [sweep]; choose one")
            key_of[target(key)] = key

    def _check_stages(self) -> None:
        changed = [*(self.vary.values if self.vary else ()), *(self.sweep.values if self.sweep else ())]
        named = {*self.given, *(split_key(key)[0] for key in changed)}
        if self.stages is None:
            if any(split_key(key)[0] == "stages" for key in changed):
                raise InputError("[vary] or [sweep] names a stage, and the study has no [[stages]]")
        elif "excitation" in named:
            raise InputError("with [[stages]], each has its own excitation; its keys are like stages.0.excitation.pga")
        elif not self.history:
            raise InputError("stages are time histories; leave out history = false, or the stages")

    @property
    def load(self) -> Excitation | Stages:
        """What acts on the structure."""
        return self.stages or self.excitation

    @property
    def recorded_stages(self) -> list[int]:
        """A dataset has a row for each, in each run. Without stages, a run is stage 0."""
        return self.stages.recorded if self.stages else [0]

    @property
    def damage_states(self) -> DamageStates | None:
        """How runs are labelled by their response. With stages, it is by drift unless the study says otherwise."""
        if self.damage_state is None and self.stages and self.healthy.assembly.has_storeys:
            return DamageStates()
        return self.damage_state

    def _check_runs(self) -> None:
        if isinstance(self.runs, dict):
            if extra := self.runs.keys() - self.scenarios.keys():
                raise SettingError(str(unknown("scenario", min(extra), self.scenarios)), "runs")
            if missing := self.scenarios.keys() - self.runs.keys():
                raise SettingError(f"gives no number for scenario {min(missing)!r}", "runs")
        points = self.sweep.size if self.sweep else 1
        if points > RUNS_LIMIT:
            raise SettingError(f"{points:,} points are past the limit of {RUNS_LIMIT:,} runs", "sweep")
        if "runs" in self.model_fields_set:
            total = sum(self.counts.values()) * points
        else:
            total = sum(self._default_counts) * len(self.scenarios)
        total *= len(self.recorded_stages)
        if total > RUNS_LIMIT:
            raise SettingError(f"{total:,} runs in all are past the limit of {RUNS_LIMIT:,}", "runs")

    @property
    def points(self) -> range:
        """Those of its sweep. Without one, it has a single point."""
        return range(self.sweep.size if self.sweep else 1)

    def runs_at(self, scenario: str, point: int) -> int:
        """How many runs a scenario has at a point."""
        if "runs" not in self.model_fields_set:
            return self._default_counts[point]
        return self.runs[scenario] if isinstance(self.runs, dict) else self.runs

    @property
    def counts(self) -> Mapping[str, int]:
        """The number of runs of each scenario at a point. Where swept records make that differ, it is the largest."""
        if "runs" not in self.model_fields_set:
            return dict.fromkeys(self.scenarios, max(self._default_counts))
        return {scenario: self.runs_at(scenario, 0) for scenario in self.scenarios}

    @cached_property
    def _default_counts(self) -> list[int]:
        """At each point, from its own excitation."""
        if not (self.sweep and any(part_of_study(key) == "excitation" for key in self.sweep.values)):
            return [_default_runs(self.load)] * len(self.points)
        from structsim.studies.variants import Variants  # it imports this module

        variants = Variants(self)
        counts = []
        for point in self.points:
            with within(f"sweep: {self.sweep.name_of(variants.choices(point, 'excitation'))}"):
                counts.append(_default_runs(variants.part("excitation", point)))
        return counts

    @cached_property
    def structure_files(self) -> dict[str, Path]:
        """The files that the [structure] table and its swept values name, by their names there."""
        swept = self.sweep.values if self.sweep else {}
        tables = [self.structure, *(items for key, items in swept.items() if split_key(key)[0] == "structure")]
        paths = {text: self._folder.path_of(Path(text)) for text in texts_in(tables) if text not in structures.KINDS}
        return {text: path for text, path in paths.items() if self._folder.allows(path) and files_at(path) == [path]}

    def reading(self, copies: Mapping[str, Path]) -> "Study":
        """The study with these files in the place of those that it names, as a worker needs it."""
        study = self.model_copy()
        elsewhere = {Path(text).as_posix(): path for text, path in copies.items()}
        study._folder = self._folder._replace(elsewhere={**self._folder.elsewhere, **elsewhere})
        return study

    @cached_property
    def healthy(self) -> Structure:
        """The structure before any scenario's damage."""
        return self.built(self.structure)

    @property
    def in_opensees(self) -> bool:
        """Whether OpenSees solves its runs, because it says so or because no other solver can."""
        return self.solver == "opensees" or self.healthy.script is not None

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
        if self.locations:
            structure = structure.with_locations(self.locations)
        if self.stiffness_factors:
            with within(STIFFNESS_FACTORS):
                structure = with_stiffness_factors(structure, self.stiffness_factors)
        if self.mass_factors:
            with within(MASS_FACTORS):
                structure = FloorMasses(structure).applied_to(structure, by_floor(structure, self.mass_factors))
        return structure

    def further_factors(self, table: str, values: Mapping[str, Any]) -> dict[str, float]:
        """What turns its stiffness_factors or mass_factors into those among some values by dotted key."""
        own = getattr(self, table) or {}
        paths = {split_key(key): value for key, value in values.items()}
        return {path[1]: value / own.get(path[1], 1) for path, value in paths.items() if path[0] == table}

    @cached_property
    def states(self) -> Mapping[str, Structure]:
        """The structure in each scenario, without any variation. Of random damage, it shows one draw."""
        healthy = self.healthy
        states = {}
        for name, damage in self.scenarios.items():
            with within(f"scenarios.{name}"):
                states[name] = healthy.damaged(drawn(healthy, damage, 0)) if damage else healthy
                if not any(item.random for item in healthy.damages(damage)):
                    _ = states[name].factor
        return states

    @property
    def folder(self) -> Folder:
        """Where its paths count from."""
        return self._folder

    def resolved(self) -> dict[str, Any]:
        """The settings as JSON data, with defaults filled in and patterns spelled out."""
        healthy = self.healthy
        states = self.damage_states
        filled = self.model_copy(
            update={
                "runs": self.runs if "runs" in self.model_fields_set else max(self._default_counts),
                "structure": _described(self.structure) if isinstance(self.structure, dict) else {"name": healthy.name},
                "excitation": None if self.stages else self.excitation.resolved(healthy),
                "stages": self.stages and self.stages.resolved(healthy),
                "damage_state": states and states.model_copy(update={"limits": dict(states.starts)}),
                "sensors": self.sensors or healthy.sensors,
                "scenarios": {name: healthy.damages(damage) for name, damage in self.scenarios.items()},
                "history": None if self.history else False,
            }
        )
        return dict(json.loads(filled.model_dump_json(exclude_none=True)))
