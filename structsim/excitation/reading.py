"""From a file of any known format to a checked record."""

import re
from typing import Any

import numpy as np

from structsim.errors import InputError, unknown, within
from structsim.excitation import synthetic
from structsim.excitation.record import Record
from structsim.readers.clocks import check_step
from structsim.readers.records import cosmos, csmip, esm, peer, seismic, smc, text
from structsim.readers.records.channel import Channel, not_acceleration
from structsim.readers.tables import SIZE_LIMIT, read_text
from structsim.settings import InputPath, Positive, Settings
from structsim.units import G, acceleration_scale

_ABSURD_PEAK = 5 * G  # the strongest yet recorded is near 4 g
_OTHER_SUFFIXES = {".vt2": "velocity", ".dt2": "displacement"}


class RecordFile(Settings):
    """A record's path, or a synthetic record's name, with what the file does not say itself."""

    path: InputPath
    units: str | None = None
    dt: Positive | None = None
    column: Any = None
    channel: Any = None
    inventory: InputPath | None = None

    def read(self, *, units: str | None = None, dt: float | None = None) -> Record:
        """The arguments serve only where neither the file nor these settings give a value."""
        if self.path.name in synthetic.NAMES and not self.path.exists():
            made = synthetic.record(self.path.name, self.channel or 1)
            with within(self.path.name):
                check_step(made.dt, self.dt)
            return made
        with within(self.path):
            channel = self._channel(has_units=bool(self.units))
            if channel.units and self.units and acceleration_scale(channel.units) != acceleration_scale(self.units):
                raise InputError(f"it says that it is in {channel.units}, not {self.units}; leave out units")
            check_step(channel.dt, self.dt)
            unit, step = channel.units or self.units or units, channel.dt if channel.dt is not None else self.dt or dt
            missing = ["units (g, m/s2, cm/s2, ...)"] * (not unit) + ["dt (the time step in seconds)"] * (step is None)
            if not unit or step is None:
                raise InputError(f"it does not state everything; give {' and '.join(missing)}")
            chosen = self.channel or self.column
            name = self.path.name + (f":{chosen}" if chosen not in (None, text.ACROSS) else "")
            record = Record(channel.values * acceleration_scale(unit), step, name, channel.site or self._site)
            _check_peak(record, channel, unit)
            return record

    @property
    def _site(self) -> str:
        """PEER's record number, or else the file, whose channels are one site's."""
        return "".join(re.findall(r"^RSN\d+(?=_)", self.path.name)) or self.path.name

    def _channel(self, *, has_units: bool) -> Channel:
        chosen = self.column if self.channel is None else self.channel
        if self.path.is_dir():
            raise InputError("it is a folder; name a file")
        if not self.path.exists():
            raise InputError(f"there is no such file. The built-in records are {', '.join(synthetic.NAMES)}")
        if self.path.stat().st_size <= SIZE_LIMIT and (kind := seismic.format_of(self.path)):
            return _choose(seismic.read(self.path, kind, self.inventory, has_units=has_units), chosen)
        content = read_text(self.path)
        if quantity := _OTHER_SUFFIXES.get(self.path.suffix.lower()):
            raise not_acceleration(quantity)
        lines = content.lstrip("\n").splitlines() or [""]
        for reader in (smc, cosmos, csmip, esm, peer):
            if channels := reader.read(lines):
                return _choose(channels, chosen)
        if self.channel is not None:
            raise InputError("plain text has columns, not channels; choose a column")
        return text.read(content, self.column)


def _choose(channels: list[Channel], chosen: object) -> Channel:
    for number, channel in enumerate(channels, 1):
        if chosen is None or str(chosen).lower() in (str(number), channel.name.lower()):
            return channel
    raise unknown("channel", chosen, (f"{k} ({c.name})" if c.name else k for k, c in enumerate(channels, 1)))


def _check_peak(record: Record, channel: Channel, unit: str) -> None:
    if record.pga > _ABSURD_PEAK:
        raise InputError(
            f"read in {unit}, its peak is {record.pga / G:.3g} g, which is absurd for an earthquake; "
            "check the units, and that it holds acceleration"
        )
    found = np.abs(channel.values).max()
    if channel.peak and abs(found - channel.peak) > 0.05 * channel.peak + channel.rounding:
        raise InputError(f"its header gives a peak of {channel.peak:.5g} {unit}, but its values reach {found:.5g}")


def read_record(
    path: Any,
    *,
    units: str | None = None,
    dt: float | None = None,
    column: int | str | None = None,
    channel: int | str | None = None,
    inventory: Any = None,
) -> Record:
    """Read one channel of ground acceleration, in m/s2. The format is told from the content.

    units, dt: for files that do not state them. Units are never guessed.
    column: of plain text, by heading or counted from 1 with any time column. "across" reads row after row.
    channel: of a file with several, by name or counted from 1. The default for both is the first.
    inventory: the StationXML file that scales miniSEED or SAC counts, unless it lies beside them.
    """
    return RecordFile(path=path, units=units, dt=dt, column=column, channel=channel, inventory=inventory).read()
