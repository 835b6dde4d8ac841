"""Choosing a dataset's channels, and fusing parallel sensors."""

import fnmatch
from collections.abc import Mapping, Sequence

import numpy as np

from structsim.arrays import Array
from structsim.dataset.reader import Dataset
from structsim.errors import unknown

ChannelSensors = Mapping[str, Sequence[str]]  # each of a detector's channels, and the sensors whose mean it is


def choose(data: Dataset, names: Sequence[str] | None = None, *, fuse: bool = False) -> ChannelSensors:
    """Channels by sensor name, by a pattern such as "floor-4/*", or as "floor-1/x" for the mean of parallel sensors.

    `fuse` takes that mean among the chosen sensors wherever a floor has several in one direction.
    """
    fused_name = {
        sensor: f"floor-{floor}/{direction}" if floor >= 0 else sensor
        for sensor, floor, direction in zip(data.channels, data["floor"], data["direction"], strict=True)
    }
    chosen: dict[str, list[str]] = {}
    for name in names or data.channels:
        is_sensor = name in fused_name
        parallel = [sensor for sensor, fused in fused_name.items() if fused == name]
        if parallel and not is_sensor:
            chosen[name] = parallel
            continue
        sensors = [name] if is_sensor else fnmatch.filter(data.channels, name)
        if not sensors:
            raise unknown("channel", name, dict.fromkeys([*fused_name.values(), *fused_name]))
        for sensor in sensors:
            members = chosen.setdefault(fused_name[sensor] if fuse else sensor, [])
            if sensor not in members:
                members.append(sensor)
    return chosen


def sensor_rows(names: Sequence[str], channels: ChannelSensors) -> list[list[int]]:
    """The rows of a signal that make each channel. One with a fused channel's own name needs no fusing."""
    rows = {name.lower(): row for row, name in enumerate(names)}
    rows |= {name: row for row, name in enumerate(names)}  # where names differ only in case, the exact one wins

    def row_of(name: str) -> int | None:
        return rows.get(name, rows.get(name.lower()))

    found = []
    for channel, sensors in channels.items():
        missing = [sensor for sensor in sensors if row_of(sensor) is None]
        if missing and channel.lower() not in rows:
            raise unknown("channel", missing[0], names)
        wanted = [channel] if missing else sensors
        found.append([row for row in map(row_of, wanted) if row is not None])
    return found


def fused(signal: Array, rows: list[list[int]]) -> Array:
    """From (sensor, time) to (channel, time), by the result of `sensor_rows`."""
    return np.array([signal[own[0]] if len(own) == 1 else signal[own].mean(axis=0) for own in rows])
