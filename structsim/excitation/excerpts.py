"""The part of an earthquake record that a run takes."""

from collections.abc import Sequence

import numpy as np

from structsim.arrays import Array
from structsim.excitation.base import Timeline
from structsim.excitation.record import Components, Record
from structsim.excitation.sampling import sampled

_TAPER = 0.5  # s; a part cut from a record fades in over this time


def strongest_start(components: Components, span: float) -> float:
    """The start of the `span` seconds that hold the most energy. It is on a sample, and 0 if all of the record fits."""
    first = components[0]
    duration = max(record.duration for record in components)
    starts = first.time[first.time + span <= duration + first.dt / 2]
    if not len(starts):
        return 0.0
    energy = np.zeros(len(starts))
    for record in components:
        at_start, at_end = np.interp([starts, starts + span], record.time, record.arias_history)
        energy += at_end - at_start
    return float(starts[np.argmax(energy)])


def on_timeline(components: Sequence[Record], timeline: Timeline, start: float) -> Array:
    times = start + timeline.times
    return np.array([sampled(record.acceleration, record.dt, times, timeline.dt) for record in components])


def fade_in(times: Array, span: float) -> Array:
    return np.sin(np.pi / 2 * np.clip(times / min(_TAPER, span / 10), 0, 1)) ** 2


def excerpt(record: Record, start: float, span: float) -> Record:
    """`span` seconds of a record from `start` on, or as many as it has."""
    first = round(start / record.dt)
    values = record.acceleration[first : first + round(span / record.dt)]
    return Record(values * fade_in(record.time[: len(values)], span) if start else values, record.dt)
