"""Stages joined end to end as one load, so that any solver carries a structure's state from each to the next."""

from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.distributions import LOAD, random_stream
from structsim.excitation.base import Source, Timeline, sharpened
from structsim.excitation.combined import Combined
from structsim.excitation.stages import Stage


class Segment(NamedTuple):
    """One stage's part of a chain."""

    stage: Stage
    number: int  # of the stage, in its run
    load: int | None  # the place of its excitation in the chain's `loads`; None if nothing acts
    lead: int = 0  # recorded samples before the stage starts, in which a stationary load already acts
    most: float = np.inf  # recorded samples of the stage itself that the chain takes


def stage_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """From a run's stream, a seed for each stage. Adding a stage at the end changes no other."""
    return list(rng.integers(1 << 63, size=count).tolist())


class Chain(Combined):
    """Time starts with the first segment's lead, and the whole chain counts as recorded."""

    segments: Any  # a tuple of Segment
    rate: float  # Hz, of the recording
    is_recorded: bool  # whether any of its own signals are kept, and not only their peaks

    def model_post_init(self, _: Any) -> None:
        """Unlike a sum, it takes any number of earthquakes."""

    @property
    def spectral(self) -> bool:
        return False

    @property
    def settles(self) -> bool:
        return False

    @property
    def begins(self) -> float:
        return 0.0

    def spans(self, number: int) -> dict[int, range]:
        """The recorded samples of each stage in run `number`, by the stage's number."""
        spans = {}
        end = 0
        for segment in self.segments:
            samples = segment.stage.samples(self.rate, number)
            start = end + segment.lead
            end = start + int(min(samples, segment.most))
            spans[segment.number] = range(start, end)
        return spans

    def source(self, number: int) -> Source:
        return Source(duration=max(span.stop for span in self.spans(number).values()) / self.rate)

    def intensities(self, history: Array, dt: float) -> dict[str, float]:
        """Each stage has its own, which `stage_intensities` gives."""
        return {}

    def stage_intensities(self, history: Array, timeline: Timeline, number: int) -> list[dict[str, float]]:
        """What is stored about each stage's load, from the history that `draw` gave."""
        found = []
        for segment, span in zip(self.segments, self.spans(number).values(), strict=True):
            if segment.load is not None:
                own = history[list(self._rows[segment.load]), part_of(timeline, span).recorded]
                found.append(self.loads[segment.load].intensities(own, timeline.dt))
        return found

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        total = np.zeros((self._inputs, timeline.size))
        seeds = stage_seeds(rng, self.segments[-1].number + 1)
        for segment, span in zip(self.segments, self.spans(number).values(), strict=True):
            if segment.load is None:
                continue
            load = self.loads[segment.load]
            part = part_of(timeline, span)
            own = part._replace(before=segment.lead * timeline.stride, after=timeline.after)
            history = load.draw(random_stream(seeds[segment.number], LOAD), own, number)
            if load.smooth and not self.smooth:
                history = sharpened(history)
            # The last load goes on past its end, for the recording's filter. Each of the others gives way to the next.
            length = own.size if segment.number == self.segments[-1].number else own.before + own.during
            first = part.before - own.before
            total[list(self._rows[segment.load]), first : first + length] = history[:, :length]
        return total


def part_of(timeline: Timeline, span: range) -> Timeline:
    """The same samples, of which only this span of the recorded ones counts as recorded."""
    before = timeline.before + span.start * timeline.stride
    during = len(span) * timeline.stride
    return timeline._replace(before=before, during=during, after=timeline.size - before - during)
