"""From a file of any known format to a checked record."""

import re
from typing import Any

from structsim.errors import InputError, within
from structsim.excitation import synthetic
from structsim.excitation.record import Record
from structsim.readers.clocks import check_step
from structsim.readers.records.channel import RecordChannel
from structsim.readers.records.files import read_channel
from structsim.readers.records.text import ACROSS
from structsim.settings import InputPath, Positive, Settings
from structsim.units import G, acceleration_scale

_ABSURD_PEAK = 5 * G  # the strongest yet recorded is near 4 g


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
            return self.record_of(self.stored_channel(), units=units, dt=dt)

    def stored_channel(self) -> RecordChannel:
        """The chosen channel, as the file holds it."""
        if self.path.is_dir():
            raise InputError("it is a folder; name a file")
        if not self.path.exists():
            raise InputError(f"there is no such file. The built-in records are {', '.join(synthetic.NAMES)}")
        return read_channel(
            self.path,
            channel=self.channel,
            column=self.column,
            inventory=self.inventory,
            has_units=bool(self.units),
            dt=self.dt,
        )

    def record_of(self, channel: RecordChannel, *, units: str | None = None, dt: float | None = None) -> Record:
        """One of this file's channels in m/s2, checked."""
        if channel.units and self.units and acceleration_scale(channel.units) != acceleration_scale(self.units):
            raise InputError(f"it says that it is in {channel.units}, not {self.units}; leave out units")
        check_step(channel.dt, self.dt)
        unit = channel.units or self.units or units
        step = channel.dt if channel.dt is not None else self.dt or dt
        if not unit or step is None:
            needed = {"units (g, m/s2, cm/s2, ...)": not unit, "dt (the time step in seconds)": step is None}
            missing = [option for option, is_needed in needed.items() if is_needed]
            raise InputError(f"it does not state everything; give {' and '.join(missing)}")
        record = Record(
            channel.values * acceleration_scale(unit),
            step,
            self._name,
            event=channel.site or self._site,
            direction=channel.direction,
            files=tuple(path.absolute() for path in (self.path, self.inventory, channel.inventory) if path),
            steps=(("read", self, units, dt),),
        )
        if record.pga > _ABSURD_PEAK:
            raise InputError(
                f"read in {unit}, its peak is {record.pga / G:.3g} g, which is absurd for an earthquake; "
                "check the units, and that it holds acceleration"
            )
        channel.check_peak(unit)
        return record

    @property
    def _name(self) -> str:
        chosen = self.channel or self.column
        return self.path.name if chosen in (None, ACROSS) else f"{self.path.name}:{chosen}"

    @property
    def _site(self) -> str:
        """PEER's record number, or else the file, whose channels are one site's."""
        number = re.match(r"RSN\d+(?=_)", self.path.name)
        return number[0] if number else self.path.name


def read_record(
    path: Any,
    *,
    units: str | None = None,
    dt: float | None = None,
    column: int | str | None = None,
    channel: int | str | None = None,
    inventory: Any = None,
) -> Record:
    """Read one channel of ground acceleration, and convert it to m/s². The format is told from the content.

    Args:
        path: A file, or "synthetic-ordinary", "synthetic-near-fault" or "synthetic-long-period".
        units: For a file that states none, such as "g", "m/s2" or "gal". They are never guessed.
        dt: For a file that states no time step, that step in s.
        column: Of plain text, by heading or counted from 1 with any time column. "across" reads row after row. The
            default is the first acceleration that is not vertical.
        channel: Of another file with several, by name or counted from 1. The default is the same.
        inventory: The StationXML file that scales miniSEED or SAC counts, unless it lies beside them.

    Example:
        ```python
        import structsim as ss

        record = ss.read_record("synthetic-near-fault")
        print(record.pga, record.spectrum([0.5, 1.0, 2.0]))
        ```
    """
    return RecordFile(path=path, units=units, dt=dt, column=column, channel=channel, inventory=inventory).read()
