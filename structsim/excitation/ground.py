"""Earthquakes as excitations: records as they are, or a fresh artificial motion for each run."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, field_serializer, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution, lowest
from structsim.errors import InputError, within
from structsim.excitation import synthetic
from structsim.excitation.base import Excitation, Loading, Source, Timeline, ground_loading
from structsim.excitation.excerpts import excerpt, fade_in, on_timeline, strongest_start
from structsim.excitation.measures import AVERAGED_BAND, Spectra, intensity_measures
from structsim.excitation.provenance import Provenance, provenances
from structsim.excitation.reading import RecordFile
from structsim.excitation.record import Components, Record
from structsim.excitation.record_folders import files_in, records_in
from structsim.excitation.sampling import oversampling
from structsim.excitation.targets import FITTED_BAND, AnyTarget, Band, Period, band_periods, fitting_factor
from structsim.model.places import Direction, free_directions, unit_vector
from structsim.model.structure import Structure
from structsim.readers.directions import VERTICAL
from structsim.settings import OneOrMore, PlainOr, Positive, listed

_RECORDS_LIMIT = 10_000
_KEPT_MATCHES = 256  # matched motions, which an incremental analysis takes again at every intensity
_MATCHING_VERSION = "/2"  # the first left the ground drifting
_PERIOD_DIGITS = 6  # of a default period, so that the last digits of another machine's arithmetic do not count
MEASURES = "pga", "pgv", "sa", "sa_avg"  # of intensity: each run stores them all, and can be scaled to one
LEVELS = *MEASURES, "period", "average_over"  # the keys that only scale a motion


def _entry(value: Any) -> Any:
    """A record, or a list of one earthquake's components."""
    if isinstance(value, list | tuple):
        return tuple(map(_entry, value))
    if isinstance(value, Record | RecordFile):
        return value
    return RecordFile(**value) if isinstance(value, dict) else RecordFile(path=value)


class GroundMotion(Excitation):
    """The keys that recorded and artificial earthquakes share.

    Attributes:
        records: `Record` objects, paths, folders, or tables of `read_record`'s arguments. A list within the list is one
            earthquake's components. The default is the three synthetic records.
        units: Of the files that state none, such as "g" or "cm/s2".
        dt: The time step of the files that state none, in s.
        pga: The peak acceleration that each run's strongest component is scaled to, in m/s².
        pgv: The same for the peak velocity, in m/s.
        sa: The same for the spectral acceleration at `period` and 5% damping, in m/s².
        sa_avg: The same for its geometric mean over a band of periods, in m/s².
        average_over: That band, as two multiples of `period`. The default is 0.2 and 3.
        target: A spectrum to fit, such as `ASCE7`.
        fit_over: The band in which it is fitted, as two multiples of `period`. The default is 0.2 and 2.
        period: In s. The default is the undamaged structure's first period.
        directions: One for each component. The default is x, then y, then z, but z for any that is known as vertical.
    """

    records: Annotated[tuple[Annotated[Any, BeforeValidator(_entry)], ...], BeforeValidator(listed)] = Field(
        default=synthetic.NAMES, validate_default=True, min_length=1
    )
    units: str | None = Field(default=None, exclude=True)
    dt: Positive | None = Field(default=None, exclude=True)
    pga: PlainOr[Annotated[Positive, Field(le=100)], Distribution] | None = None
    sa: PlainOr[Annotated[Positive, Field(le=300)], Distribution] | None = None
    pgv: PlainOr[Annotated[Positive, Field(le=10)], Distribution] | None = None
    sa_avg: PlainOr[Annotated[Positive, Field(le=300)], Distribution] | None = None
    average_over: Band | None = None
    target: AnyTarget | None = None
    fit_over: Band | None = None
    period: Period | None = None
    directions: OneOrMore[Direction] | None = None
    _cache: dict[Any, Any] = PrivateAttr(default_factory=dict)  # copies share it
    _first_period: float | None = None  # stands for `period` where that only tells what is stored, and shapes no run

    @model_validator(mode="after")
    def _check(self) -> Self:
        level = self.one_of(*MEASURES, required=False)
        if level and lowest(getattr(self, level)) <= 0:
            raise InputError(f"{level} could be drawn as zero or less; use a positive range, or lognormal")
        if self.fit_over and not self.target:
            raise InputError("fit_over goes with a target")
        sizes = {len(components) for components in self.parents}
        if len(sizes) > 1 or not sizes <= {1, 2, 3}:
            raise InputError("records should all be single, or all be lists of two or of three components")
        if self.directions and {len(self.directions)} != sizes:
            raise InputError(f"directions needs {min(sizes)} items, one for each component; a slant is [[1, 1]]")
        if not self.directions and len({_verticals(components) for components in self.parents}) > 1:
            self._refuse_mixed_verticals()
        return self

    def _refuse_mixed_verticals(self) -> None:
        """The last of three components acts vertically in any case. Of fewer, it must be vertical in all or in none."""
        if len(self.parents[0]) < 3:
            upright = next(record for components in self.parents for record in components if _is_vertical(record))
            raise InputError(f"{upright.name} is vertical, and other records are not; leave it out, or give directions")

    def __getstate__(self) -> dict[Any, Any]:
        """Without the fitted motions, which a worker makes for itself."""
        return super().__getstate__() | {"__pydantic_private__": {"_cache": {}, "_first_period": self._first_period}}

    def changed(self, key: str, value: Any) -> Self:
        if key not in LEVELS:
            return super().changed(key, value)
        settings: dict[str, Any] = self.given | {"records": self.parents, key: value}  # nothing is read or fitted again
        scaled = type(self)(**settings)
        scaled._cache = self._cache
        return scaled

    @field_serializer("records")
    def _names(self, _: object) -> list[str]:
        """Names, not paths: a study is the same wherever its records lie."""
        return [entry.source.parent for entry in self._sources]

    @cached_property
    def parents(self) -> tuple[Components, ...]:
        """Each earthquake's components, in the order of `directions`."""
        count = sum(len(files_in(entry.path)) if _is_folder(entry) else 1 for entry in self.records)
        if count > _RECORDS_LIMIT:
            raise InputError(f"{count:,} records are past the limit of {_RECORDS_LIMIT:,}")
        parents: list[Components] = []
        for entry in self.records:
            if _is_folder(entry):
                records = records_in(entry, vertical=self._shakes_vertically, units=self.units, dt=self.dt)
                parents += [(record,) for record in records]
            else:
                components = tuple(map(self._read, listed(entry)))
                parents.append(components if self.directions else _vertical_last(components))
        return tuple(parents)

    @property
    def _shakes_vertically(self) -> bool:
        """Whether the directions that were given are all vertical."""
        return bool(self.directions) and not any(unit_vector(one)[:2].any() for one in self.directions or ())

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
    def _sources(self) -> list[Provenance]:
        return provenances(self.parents, shares_history=self.shares_history)

    def source(self, number: int) -> Source:
        return self._sources[number % self.sources].source

    def digest(self) -> str:
        return hashlib.sha256("".join(entry.content for entry in self._sources).encode()).hexdigest()[:16]

    def band(self, rate: float) -> float:
        return 0.5 / min(record.dt for components in self.parents for record in components)

    def oversampling(self, rate: float) -> int:
        return oversampling([record.dt for components in self.parents for record in components], rate)

    def resolved(self, structure: Structure) -> Self:
        directions = self.directions or self._default_directions(structure)
        resolved = self.tuned_to(structure).model_copy(update={"directions": directions})
        if resolved.target:
            with within("target"):
                resolved.target(resolved.fitted_periods)
                if not resolved._horizontals:
                    raise InputError("it is for horizontal shaking, and the ground shakes only vertically")
        return resolved

    def tuned_to(self, structure: Structure) -> Self:
        if self.period or self._first_period:
            return self
        period = float(f"{structure.modes().periods[0]:.{_PERIOD_DIGITS}g}")
        if self.sa or self.sa_avg or self.target:
            return self.model_copy(update={"period": period})
        return self.knowing(first_period=period)

    def _default_directions(self, structure: Structure) -> tuple[Direction, ...]:
        count = len(self.parents[0])
        horizontals = min(count - _verticals(self.parents[0]), 2)
        directions = free_directions(structure.assembly)[:1] if horizontals == 1 else ("x", "y")[:horizontals]
        return (*directions, "z") if horizontals < count else tuple(directions)

    def loading(self, structure: Structure) -> Loading:
        return ground_loading(structure, self.directions or ())

    def intensities(self, history: Array, dt: float) -> dict[str, float]:
        return intensity_measures(history, dt, self.period or self._first_period, self.average_over or AVERAGED_BAND)

    @property
    def fitted_periods(self) -> Array:
        """Those at which a resolved motion fits its target."""
        assert self.period
        return band_periods(self.period, self.fit_over or FITTED_BAND)

    def components(self, rng: np.random.Generator, parent: int) -> Components:
        return self.parents[parent]

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        measure = self.one_of(*MEASURES, required=False)
        wanted = getattr(self, measure) if measure else None
        level = wanted.draw(rng.spawn(1)[0]) if isinstance(wanted, Distribution) else wanted
        history = self._unscaled(rng, timeline, number % self.sources)
        if not (measure and level):
            return history
        own_level = self.intensities(history[:, timeline.recorded], timeline.dt)[measure]
        return history * (level / own_level) if own_level else history

    def _unscaled(self, rng: np.random.Generator, timeline: Timeline, parent: int) -> Array:
        """The part of a parent's motion that a run takes."""
        span = timeline.during * timeline.dt
        start = self._start(parent, span)
        history = on_timeline(self.components(rng, parent), timeline, start)
        return history * fade_in(timeline.times, span) if start else history

    def _start(self, parent: int, span: float) -> float:
        key = "start", parent, span
        if key not in self._cache:
            self._cache[key] = strongest_start(self.parents[parent], span)
        return float(self._cache[key])

    @property
    def _horizontals(self) -> list[int]:
        """The components that a target is for."""
        directions = self.directions or ()
        return [place for place, direction in enumerate(directions) if unit_vector(direction)[:2].any()]


class Recorded(GroundMotion):
    """Earthquake records as they are, or scaled.

    Run number k of every scenario takes record k, and starts again from the first when they run out. All the runs of
    one record share a group, so a split keeps them together. Give at most one of `pga`, `pgv`, `sa`, `sa_avg` and
    `target`. The first four may each be a `Distribution`.

    Attributes:
        target: A spectrum, such as `ASCE7`. Each record is scaled so that the geometric mean of its horizontal
            components comes nearest to it.

    Example:
        ```python
        import structsim as ss

        quake = ss.Recorded(records="synthetic-near-fault", sa=4.0)
        run = ss.simulate(ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6]), quake)
        print(run.results["pga"], run.results["sa"])
        ```
    """

    kind: Literal["record"] = "record"

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        self.one_of("target", *MEASURES, required=False)
        return self

    def _unscaled(self, rng: np.random.Generator, timeline: Timeline, parent: int) -> Array:
        history = super()._unscaled(rng, timeline, parent)
        if not self.target:
            return history
        spectra = Spectra(self.fitted_periods, timeline.dt)(history[self._horizontals, timeline.recorded])
        return history * fitting_factor(spectra, self.target(self.fitted_periods))


class Artificial(GroundMotion):
    """A fresh Hilbert-Huang motion for each run, made from one of the records. It takes all the keys of `Recorded`.

    Attributes:
        target: A spectrum that each horizontal component is matched to, within 10%. The motion is then scaled to any
            `pga`, `pgv`, `sa` or `sa_avg`.
        keep_pulse: Give every motion its parent's strongest velocity pulse, and draw only the rest. The runs of one
            parent then share a group.
    """

    kind: Literal["hht"] = "hht"
    keep_pulse: bool = False

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.target and self.keep_pulse:
            raise InputError("matching a target would change the pulse; give only one of target and keep_pulse")
        return self

    @property
    def shares_history(self) -> bool:
        return self.keep_pulse

    def digest(self) -> str:
        # Motions that another version of the matching made must not join these in one dataset.
        return super().digest() + (_MATCHING_VERSION if self.target else "")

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

    def _unscaled(self, rng: np.random.Generator, timeline: Timeline, parent: int) -> Array:
        """With a target, the motion is cut first, so that the part which the run takes is what matches."""
        if not self.target:
            return super()._unscaled(rng, timeline, parent)
        span = timeline.during * timeline.dt
        kept = self._cache.setdefault("matched", {})
        key = parent, span, self.period, self.directions, repr(rng.bit_generator.state)
        components = kept.get(key) or self._matched_components(rng, parent, span)
        if len(kept) < _KEPT_MATCHES:
            kept[key] = components
        return on_timeline(components, timeline, 0.0)

    def _matched_components(self, rng: np.random.Generator, parent: int, span: float) -> list[Record]:
        start = self._start(parent, span)
        components = []
        factors = []
        for place, model in enumerate(self._models(parent)):
            with within(model.parent.name):
                if place in self._horizontals:
                    matched, factor = self._matched(model, rng, start, span)
                    components.append(matched)
                    factors.append(factor)
                else:
                    components.append(excerpt(Record(model.motions([rng])[0], model.parent.dt), start, span))
        for place in set(range(len(components))) - set(self._horizontals):  # a vertical keeps its share of the shaking
            components[place] = Record(components[place].acceleration * np.mean(factors), components[place].dt)
        return components

    def _matched(self, model: Any, rng: np.random.Generator, start: float, span: float) -> tuple[Record, float]:
        """A matched part of a fresh motion, and how many times stronger it is than that part of the parent."""
        from structsim.excitation.motions.matching import Matcher

        assert self.target
        assert self.period
        own = excerpt(model.parent, start, span)
        matcher = Matcher(self.target, self.period, self.fit_over or FITTED_BAND, len(own.acceleration), own.dt)
        motion = matcher.first_match(lambda: excerpt(Record(model.motions([rng])[0], own.dt), start, span).acceleration)
        matched = Record(motion, own.dt)
        return matched, float(np.sqrt(matched.arias_intensity / own.arias_intensity))


def _is_folder(entry: Any) -> bool:
    return isinstance(entry, RecordFile) and entry.path.is_dir()


def _is_vertical(record: Record) -> bool:
    return record.direction == VERTICAL


def _verticals(components: Components) -> int:
    return sum(map(_is_vertical, components))


def _vertical_last(components: Components) -> Components:
    if _verticals(components) > 1:
        names = " and ".join(record.name for record in components if _is_vertical(record))
        raise InputError(f"{names} are both vertical; one earthquake's components have one vertical at most")
    return tuple(sorted(components, key=_is_vertical))
