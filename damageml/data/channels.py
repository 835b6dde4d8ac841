"""Choosing a dataset's channels, and fusing parallel sensors."""

import fnmatch
from collections.abc import Mapping, Sequence

import numpy as np

from structsim.arrays import Array
from structsim.dataset.reader import Dataset
from structsim.errors import unknown

Channels = Mapping[str, Sequence[str]]  # each of a detector's channels, and the sensors whose mean it is


def choose(data: Dataset, names: Sequence[str] | None = None, *, fuse: bool = False) -> Channels:
    """Channels by sensor name, by a pattern such as "floor-4/*", or as "floor-1/x" for the mean of parallel sensors.

    `fuse` takes that mean among the chosen sensors wherever a floor has several in one direction.
    """
    fused = {
        sensor: f"floor-{floor}/{direction}" if floor >= 0 else sensor
        for sensor, floor, direction in zip(data.channels, data["floor"], data["direction"], strict=True)
    }
    chosen: dict[str, list[str]] = {}
    for name in names or data.channels:
        parallel = [sensor for sensor in fused if fused[sensor] == name]
        if parallel and name not in fused:
            chosen[name] = parallel
            continue
        sensors = [name] if name in fused else fnmatch.filter(data.channels, name)
        if not sensors:
            raise unknown("channel", name, dict.fromkeys([*fused.values(), *fused]))
        for sensor in sensors:
            members = chosen.setdefault(fused[sensor] if fuse else sensor, [])
            members += [] if sensor in members else [sensor]
    return chosen


def mixing(names: Sequence[str], channels: Channels) -> list[list[int]]:
    """The rows of a run's signal that make each channel. One with a fused channel's own name needs no fusing."""
    rows = {name.lower(): row for row, name in enumerate(names)} | {name: row for row, name in enumerate(names)}
    found = []
    for channel, sensors in channels.items():
        missing = [sensor for sensor in sensors if sensor not in rows and sensor.lower() not in rows]
        if missing and channel.lower() not in rows:
            raise unknown("channel", missing[0], names)
        found.append([rows.get(sensor, rows.get(sensor.lower(), 0)) for sensor in ([channel] if missing else sensors)])
    return found


def mix(signal: Array, rows: list[list[int]]) -> Array:
    return np.array([signal[some[0]] if len(some) == 1 else signal[some].mean(axis=0) for some in rows])
