"""Many motions from one parent."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.excitation.motions.matching import Matcher
from structsim.excitation.motions.model import BLOCK, MotionModel
from structsim.excitation.reading import read_record
from structsim.excitation.record import Record
from structsim.excitation.targets import FITTED_BAND, AnyTarget, Band, Period, Target, band_periods
from structsim.settings import Count, Whole, checked

MotionCount = Annotated[Count, Field(le=1_000_000)]
_MEMORY_LIMIT = 1 << 29  # values: 4 GB


class Match(NamedTuple):
    """A spectrum that motions are matched to, between two multiples of a period."""

    target: Target
    period: float
    band: tuple[float, float]

    @property
    def periods(self) -> Array:
        return band_periods(self.period, self.band)


def match_of(
    target: Target | None, period: float | None, band: tuple[float, float], *, keep_pulse: bool
) -> Match | None:
    if (target is None) != (period is None):
        raise InputError("a target and a period go together: the motions match the one around the other")
    if not (target and period):
        return None
    if keep_pulse:
        raise InputError("matching a target would change the pulse; give only one of target and keep_pulse")
    return Match(target, period, band)


@dataclass(frozen=True, eq=False, repr=False)
class Motions:
    """The artificial motions that `hht_motions` makes. `motions[k]` is one of them as a `Record`.

    Attributes:
        acceleration: (motion, time), in m/s².
        parent: The record that they were made from.
        match: The `target`, `period` and `band` that they were matched to, if any.
    """

    acceleration: Array
    parent: Record
    match: Match | None = None

    @property
    def dt(self) -> float:
        """The time between samples, in s."""
        return self.parent.dt

    @property
    def time(self) -> Array:
        """Of each sample, in s."""
        return self.parent.time

    def __len__(self) -> int:
        return len(self.acceleration)

    def __getitem__(self, number: int) -> Record:
        from_start = range(len(self))[number]  # a negative number counts from the end
        return motion_record(self.parent, from_start, self.acceleration[number])

    def __repr__(self) -> str:
        return f"<Motions: {len(self)} from {self.parent.name!r}>"


def motion_record(parent: Record, number: int, acceleration: Array) -> Record:
    """One motion as a Record, named after its parent."""
    return Record(acceleration, parent.dt, f"artificial motion {number} from {parent.name}")


def blocks(parent: Record, count: int, seed: int, *, keep_pulse: bool, match: Match | None = None) -> Iterator[Array]:
    """Motions a few at a time. Blocks are always computed whole, so not even rounding depends on the count."""
    with threadpool_limits(1):
        with within(parent.name):
            matcher = match and Matcher(*match, len(parent.acceleration), parent.dt)
        model = MotionModel(parent, keep_pulse=keep_pulse)
        # The parent's signs join the seed, so that two parents never share phases, while its scale does not matter.
        key = zlib.crc32(np.signbit(parent.acceleration).tobytes())
        for first in range(0, count, BLOCK):
            generators = [np.random.Generator(np.random.SFC64([key, k, seed])) for k in range(first, first + BLOCK)]
            if matcher:
                with within(parent.name):
                    block = [matcher.first_match(partial(_one, model, rng)) for rng in generators[: count - first]]
                yield np.array(block)
            else:
                yield model.motions(generators)[: count - first]


def _one(model: MotionModel, rng: np.random.Generator) -> Array:
    return model.motions([rng])[0]


@checked
def hht_motions(
    record: Any,
    n: MotionCount,
    *,
    seed: Whole = 0,
    keep_pulse: bool = False,
    target: AnyTarget | None = None,
    period: Period | None = None,
    fit_over: Band = FITTED_BAND,
) -> Motions:
    """Independent artificial motions whose spectrum changes in time as a record's does.

    They have the parent's step and length, and end at rest.

    Args:
        record: The parent: a `Record`, or a file that `read_record` needs no options for.
        n: How many motions.
        seed: Motion k depends on the parent, the seed and k alone.
        keep_pulse: Give every motion the parent's strongest velocity pulse, and draw only the rest.
        target: A spectrum such as `ASCE7`, which each motion then matches within 10%.
        period: With a target, the structure's first period, in s.
        fit_over: The two multiples of `period` between which the target is matched.

    Example:
        ```python
        import structsim as ss

        motions = ss.hht_motions("synthetic-ordinary", 5, seed=1)
        print(motions.acceleration.shape, motions[0].pga)
        ```
    """
    match = match_of(target, period, fit_over, keep_pulse=keep_pulse)
    parent = record if isinstance(record, Record) else read_record(record)
    if n * len(parent.acceleration) > _MEMORY_LIMIT:
        raise InputError(f"{n:,} motions would take over 4 GB; `structsim motions` writes them straight to a file")
    acceleration = np.empty((n, len(parent.acceleration)))
    for number, block in enumerate(blocks(parent, n, seed, keep_pulse=keep_pulse, match=match)):
        acceleration[number * BLOCK : number * BLOCK + len(block)] = block
    return Motions(acceleration, parent, match)
