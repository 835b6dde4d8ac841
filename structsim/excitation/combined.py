"""Several loads at once."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, SerializeAsAny

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.excitation.base import RECORDED_BAND, Excitation, Loading, Source, Timeline, sharpened
from structsim.excitation.stationary import FourierWindow, Stationary
from structsim.model.structure import Structure


class Combined(Stationary):
    """The sum of a list of excitations, each drawn on its own. Those that act at one place share an input."""

    kind: Literal["sum"] = "sum"
    loads: tuple[SerializeAsAny[Excitation], ...] = Field(min_length=1)
    _rows: tuple[tuple[int, ...], ...] = ()  # each load's inputs, once it is resolved

    def model_post_init(self, _: Any) -> None:
        if sum(bool(load.source(0).parent) for load in self.loads) > 1:
            raise InputError("a run takes one earthquake; list the records, or their components, in one excitation")

    @property
    def smooth(self) -> bool:
        return all(load.smooth for load in self.loads)

    @property
    def spectral(self) -> bool:
        return all(load.spectral for load in self.loads)

    @property
    def settles(self) -> bool:
        return any(load.settles for load in self.loads)

    @property
    def begins(self) -> float:
        return max(load.begins for load in self.loads)

    @property
    def decay(self) -> float:
        return min(load.decay for load in self.loads)

    @property
    def sources(self) -> int:
        return max(load.sources for load in self.loads)

    def band(self, rate: float) -> float | None:  # type: ignore[override]
        """White noise reaches as far as the structure responds, so a load with an end past the recording's decides."""
        bands = [band for load in self.loads if (band := load.band(rate)) is not None]
        if len(bands) < len(self.loads):
            return None
        beyond = [band for band in bands if RECORDED_BAND * rate < band < math.inf]
        return None if beyond and math.inf in bands else max(bands)

    def source(self, number: int) -> Source:
        """That of the load which runs have in common, or which sets their length."""
        sources = [load.source(number) for load in self.loads]
        return max(sources, key=lambda source: (bool(source.parent), bool(source.shared)))

    def oversampling(self, rate: float) -> int:
        return max(load.oversampling(rate) for load in self.loads)

    def digest(self) -> str:
        return "".join(load.digest() for load in self.loads)

    def prepare(self) -> None:
        for load in self.loads:
            load.prepare()

    def intensities(self, history: Array, dt: float) -> dict[str, float]:
        found: dict[str, float] = {}
        for load, rows in zip(self.loads, self._rows, strict=True):
            found |= load.intensities(history[list(rows)], dt)
        return found

    def tuned_to(self, structure: Structure) -> Self:
        return self.model_copy(update={"loads": tuple(load.tuned_to(structure) for load in self.loads)})

    def resolved(self, structure: Structure) -> Self:
        loads = []
        for number, load in enumerate(self.loads):
            with within(f"load {number} ({getattr(load, 'kind', type(load).__name__)})"):
                loads.append(load.resolved(structure))
        _, rows = merged([load.loading(structure) for load in loads])
        return self.model_copy(update={"loads": tuple(loads)}).knowing(rows=rows)

    def loading(self, structure: Structure) -> Loading:
        return merged([load.loading(structure) for load in self.loads])[0]

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        total = window.silence(self._inputs)
        for load, rows, stream in zip(self.loads, self._rows, rng.spawn(len(self.loads)), strict=True):
            assert isinstance(load, Stationary)
            for row, spectrum in zip(rows, load.spectrum(stream, window), strict=True):
                total[row] += spectrum
        return total

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        total = np.zeros((self._inputs, timeline.size))
        for load, rows, stream in zip(self.loads, self._rows, rng.spawn(len(self.loads)), strict=True):
            history = load.draw(stream, timeline, number)
            total[list(rows)] += sharpened(history) if load.smooth and not self.smooth else history
        return total

    @property
    def _inputs(self) -> int:
        return max(map(max, self._rows)) + 1


def merged(loadings: list[Loading]) -> tuple[Loading, tuple[tuple[int, ...], ...]]:
    """One loading for all, and each one's inputs in it."""
    numbers: dict[str, int] = {}
    patterns = []
    grounds = []
    for loading in loadings:
        for name, pattern, ground in zip(loading.names, loading.pattern.T, loading.ground, strict=True):
            if name not in numbers:
                numbers[name] = len(numbers)
                patterns.append(pattern)
                grounds.append(ground)
            elif not np.array_equal(pattern, patterns[numbers[name]]):
                raise InputError(f"two loads call different places {name}; give one of them another tag")
    units = " or ".join(dict.fromkeys(unit for loading in loadings for unit in loading.units.split(" or ")))
    rows = tuple(tuple(numbers[name] for name in loading.names) for loading in loadings)
    return Loading(tuple(numbers), units, np.column_stack(patterns), np.array(grounds)), rows
