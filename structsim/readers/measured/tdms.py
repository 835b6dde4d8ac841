"""National Instruments' TDMS files, through npTDMS. A group of channels is one recording."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers.clocks import epoch_moment
from structsim.readers.columns import LEADING, Column, Label, describe, time_column
from structsim.readers.measured.contents import BLOCK, Contents, SampleBlock
from structsim.readers.measured.options import Options

_NUMBERS = "fiuM"  # NumPy's kinds of real numbers, and of dates


def read_tdms(path: Path, options: Options) -> list[Contents]:
    """One set of contents for each length and step that the group's channels have."""
    from nptdms import TdmsFile

    # Given the open file, npTDMS does not trust an index file beside it, which may be stale.
    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise InputError("it is cut short in its last segment; copy it again once the logger has closed it")
        group = _data_group(tdms, options.variable)
        together: dict[tuple[int, float | None], dict[int, Any]] = {}
        for place, channel in enumerate(group.channels()):
            if _holds_samples(channel):
                together.setdefault((len(channel), _step(channel)), {})[place] = channel
        return [_contents(path, group.name, channels) for channels in together.values()]


def _holds_samples(channel: Any) -> bool:
    return len(channel) > 1 and channel.dtype.kind in _NUMBERS


def _data_group(tdms: Any, wanted: str | None) -> Any:
    names = [group.name for group in tdms.groups() if any(map(_holds_samples, group.channels()))]
    if wanted and wanted not in names:
        raise unknown("group", wanted, names)
    if not names:
        raise InputError("it has no channel of numbers")
    if len(names) > 1 and not wanted:
        raise InputError(f"several groups hold data ({', '.join(names)}); choose one with --variable")
    return tdms[wanted or names[0]]


def _step(channel: Any) -> float | None:
    """In seconds. LabVIEW writes a step of 1 for data that had none."""
    step = channel.properties.get("wf_increment")
    unit = channel.properties.get("wf_xunit_string") or "s"
    if not step or step == 1:
        return None
    if units.kind(unit) != units.TIME:
        raise InputError(f"its channel {channel.name} runs along {unit}, not along time")
    return float(step * units.TIMES[units.spelled(unit)])


def _samples(channel: Any, start: int, count: int) -> Array:
    """Some of a channel's values. Dates become seconds since 1970."""
    values = channel.read_data(start, count)
    if values.dtype.kind == "M":
        return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return np.asarray(values, float)


def _label(channel: Any) -> Label:
    if channel.dtype.kind == "M":
        return Label(channel.name, "s")
    return Label(channel.name, str(channel.properties.get("unit_string", "")))


def _start(channel: Any) -> datetime | None:
    moment = channel.properties.get("wf_start_time")
    if not isinstance(moment, np.datetime64):
        return None
    seconds = float((moment - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return epoch_moment(seconds + channel.properties.get("wf_start_offset", 0.0))


def _contents(path: Path, group: str, channels: dict[int, Any]) -> Contents:
    """Of channels that have one length and step, by their places in the group."""
    from nptdms import TdmsFile

    def leading(place: int) -> Array:
        return _samples(channels[place], 0, LEADING)

    first = next(iter(channels.values()))
    step = _step(first)
    length = len(first)
    labels = {place: _label(channel) for place, channel in channels.items()}
    columns = describe(labels, leading, has_clock=step is not None)
    clock = None if step else time_column(columns, leading)

    def blocks(wanted: Sequence[Column]) -> Iterator[SampleBlock]:
        with path.open("rb") as file, TdmsFile.open(file) as tdms:
            own = tdms[group].channels()
            for start in range(0, length, BLOCK):
                values = np.array([_samples(own[column.index], start, BLOCK) for column in wanted])
                yield SampleBlock(values, _samples(own[clock.index], start, BLOCK) if clock else None)

    rate = float(f"{1 / step:.10g}") if step else None
    return Contents(columns, blocks, clock, rate, _start(first))
