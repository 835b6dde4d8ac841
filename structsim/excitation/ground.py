"""Earthquakes as excitations: records as they are, or a fresh artificial motion for each run."""

import hashlib
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, field_serializer, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution
from structsim.errors import InputError, within
from structsim.excitation import synthetic
from structsim.excitation.base import Excitation, Loading, Source, Timeline, ground_loading
from structsim.excitation.reading import RecordFile
from structsim.excitation.record import Record
from structsim.excitation.sampling import oversampling, sampled
from structsim.model.places import Direction, free_directions
from structsim.model.structure import Structure
from structsim.settings import OneOrMore, PlainOr, Positive, listed

_RECORDS_LIMIT = 10_000
_TAPER = 0.5  # s; a part cut from a record fades in over this time
_BESIDE_RECORDS = (".vt2", ".dt2", ".xml", ".md", ".pdf")  # files that come in a download, and are not records

_VERTICAL = re.compile(r"(-UP|DWN|-V|UD)\.AT2$", re.IGNORECASE)  # PEER's names; a folder's records act horizontally

Components = tuple[Record, ...]


def _entry(value: Any) -> Any:
    """A record, or a list of one earthquake's components."""
    if isinstance(value, list | tuple):
        return tuple(map(_entry, value))
    if isinstance(value, Record | RecordFile):
        return value
    return RecordFile(**value) if isinstance(value, dict) else RecordFile(path=value)


class GroundMotion(Excitation):
    """Run number k of every scenario takes record k, and starts again from the first when they run out.

    records: Records, paths, folders, or tables of `read_record`'s arguments. A list within the list is one
        earthquake's components. The default is the three synthetic records.
    units, dt: for the files that do not state them.
    pga: the peak (m/s2) that each run's strongest component is scaled to, or a Distribution of it.
    directions: one for each component. The default is x, then y, then z.
    """

    records: Annotated[tuple[Annotated[Any, BeforeValidator(_entry)], ...], BeforeValidator(listed)] = Field(
        default=synthetic.NAMES, validate_default=True, min_length=1
    )
    units: str | None = Field(default=None, exclude=True)
    dt: Positive | None = Field(default=None, exclude=True)
    pga: PlainOr[Annotated[Positive, Field(le=100)], Distribution] | None = None
    directions: OneOrMore[Direction] | None = None
    _cache: dict[Any, Any] = PrivateAttr(default_factory=dict)  # copies share it

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.pga, Distribution) and self.pga.quantile(0) <= 0:
            raise InputError("pga could be drawn as zero or less; use a positive range, or lognormal")
        sizes = {len(components) for components in self.parents}
        if len(sizes) > 1 or not sizes <= {1, 2, 3}:
            raise InputError("records should all be single, or all be lists of two or of three components")
        if self.directions and {len(self.directions)} != sizes:
            raise InputError(f"directions needs {min(sizes)} items, one for each component; a slant is [[1, 1]]")
        return self

    def __getstate__(self) -> dict[Any, Any]:
        """Without the fitted motions, which a worker makes for itself."""
        return super().__getstate__() | {"__pydantic_private__": {"_cache": {}}}

    def changed(self, key: str, value: Any) -> Self:
        if key != "pga":
            return super().changed(key, value)
        settings: dict[str, Any] = self.given | {"records": self.parents, key: value}  # nothing is read or fitted again
        scaled = type(self)(**settings)
        scaled._cache = self._cache
        return scaled

    @field_serializer("records")
    def _names(self, _: object) -> list[str]:
        """Names, not paths: a study is the same wherever its records lie."""
        return [source.parent for source, _ in self._sources]

    @cached_property
    def parents(self) -> tuple[Components, ...]:
        entries: list[Any] = []
        for entry in self.records:
            entries += _files_in(entry) if isinstance(entry, RecordFile) and entry.path.is_dir() else [entry]
        if len(entries) > _RECORDS_LIMIT:
            raise InputError(f"{len(entries):,} records are past the limit of {_RECORDS_LIMIT:,}")
        return tuple(tuple(map(self._read, listed(entry))) for entry in entries)

    def _read(self, entry: Any) -> Record:
        if isinstance(entry, tuple):
            raise InputError("records are nested too deeply; a pair is [first, second]")
        return entry if isinstance(entry, Record) else entry.read(units=self.units, dt=self.dt)

    @property
    def smooth(self) -> bool:
        return False

    @property
    def sources(self) -> int:
        return len(self.parents)

    @property
    def shares_history(self) -> bool:
        """Whether the runs of one parent have a waveform in common."""
        return True

    @cached_property
    def _sources(self) -> list[tuple[Source, str]]:
        """One station's records of one earthquake, and copies of a record, are one parent, named for the first."""
        found = []
        first_of_site: dict[str, str] = {}
        first_copy: dict[str, tuple[str, str]] = {}
        for components in self.parents:
            content = hashlib.sha256(repr([(record.name, record.dt) for record in components]).encode())
            for record in components:
                content.update(record.acceleration.astype(np.float32).tobytes())
            # Signs alone: a scaled or renamed copy of a record is the same excitation.
            shape = hashlib.sha256(np.signbit(components[0].acceleration).tobytes()).hexdigest()
            duration, name = max(record.duration for record in components), " + ".join(r.name for r in components)
            waveform = hashlib.sha256(
                np.trim_zeros(np.sign(components[0].acceleration).astype(np.int8)).tobytes()
            ).hexdigest()
            name, shape = first_copy.setdefault(
                waveform, (first_of_site.setdefault(components[0].event or name, name), shape)
            )
            found.append((Source(duration, name, shape if self.shares_history else "", waveform), content.hexdigest()))
        return found

    def source(self, number: int) -> Source:
        return self._sources[number % self.sources][0]

    def digest(self) -> str:
        return hashlib.sha256("".join(content for _, content in self._sources).encode()).hexdigest()[:16]

    def oversampling(self, rate: float) -> int:
        return oversampling([record.dt for components in self.parents for record in components], rate)

    def resolved(self, structure: Structure) -> Self:
        count = len(self.parents[0])
        default = free_directions(structure.assembly)[:1] if count == 1 else ("x", "y", "z")[:count]
        return self.model_copy(update={"directions": self.directions or default})

    def loading(self, structure: Structure) -> Loading:
        return ground_loading(structure, self.directions or ())

    def results(self, history: Array) -> dict[str, float]:
        return {"pga": float(np.abs(history).max())}

    def components(self, rng: np.random.Generator, parent: int) -> Components:
        return self.parents[parent]

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        level = self.pga.draw(rng.spawn(1)[0]) if isinstance(self.pga, Distribution) else self.pga
        parent, span = number % self.sources, timeline.during * timeline.dt
        key = "start", parent, span
        if key not in self._cache:
            self._cache[key] = _strongest_start(self.parents[parent], span)
        start, times = self._cache[key], timeline.times
        history = np.array(
            [
                sampled(record.acceleration, record.dt, start + times, timeline.dt)
                for record in self.components(rng, parent)
            ]
        )
        if start:
            history *= np.sin(np.pi / 2 * np.clip(times / min(_TAPER, span / 10), 0, 1)) ** 2
        peak = np.abs(history[:, timeline.recorded]).max()
        return history * (level / peak) if level and peak else history


class Recorded(GroundMotion):
    """The records themselves. All the runs of one record share a group, so a split keeps them together."""

    kind: Literal["record"] = "record"


class Artificial(GroundMotion):
    """A fresh Hilbert-Huang motion for each run. With keep_pulse, the runs of one parent share a group."""

    kind: Literal["hht"] = "hht"
    keep_pulse: bool = False

    @property
    def shares_history(self) -> bool:
        return self.keep_pulse

    def prepare(self) -> None:
        for parent in range(self.sources):
            self._models(parent)

    def _models(self, parent: int) -> list[Any]:
        from structsim.excitation.motions.model import MotionModel

        if ("models", parent) not in self._cache:
            self._cache["models", parent] = [MotionModel(r, keep_pulse=self.keep_pulse) for r in self.parents[parent]]
        return list(self._cache["models", parent])

    def components(self, rng: np.random.Generator, parent: int) -> Components:
        return tuple(Record(model.motions([rng])[0], model.parent.dt) for model in self._models(parent))


def _files_in(folder: RecordFile) -> list[RecordFile]:
    def wanted(path: Path) -> bool:
        other = (
            path.name.startswith((".", "_")) or path.suffix.lower() in _BESIDE_RECORDS or _VERTICAL.search(path.name)
        )
        return path.is_file() and not other

    with within(folder.path):
        paths = sorted(filter(wanted, folder.path.iterdir()), key=lambda path: path.name)
        if not paths:
            raise InputError("the folder holds no records")
    return [folder.model_copy(update={"path": path}) for path in paths]


def _strongest_start(components: Components, span: float) -> float:
    """The start of the `span` seconds that hold the most energy. It is on a sample, and 0 if all of the record fits."""
    first = components[0]
    starts = first.time[first.time + span <= max(record.duration for record in components) + first.dt / 2]
    energy = sum(np.diff(np.interp([starts, starts + span], r.time, r.arias_history), axis=0)[0] for r in components)
    return float(starts[np.argmax(energy)]) if len(starts) else 0.0
