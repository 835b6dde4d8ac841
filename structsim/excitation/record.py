"""One component of ground acceleration, and its measures."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from structsim.arrays import Array, finite_array, read_only
from structsim.errors import InputError
from structsim.excitation.measures import integral, response_spectrum
from structsim.excitation.record_writing import at2_text, csv_text
from structsim.excitation.sampling import SAMPLES_LIMIT, resampled
from structsim.output.files import check_output, write_text
from structsim.settings import NonNegative, Positive, checked
from structsim.units import G

Share = Annotated[NonNegative, Field(le=1)]

_SHORTEST_STEP = 1e-6  # s
_LONGEST_STEP = 0.5  # s; a longer one holds nothing above 1 Hz, and is likely in milliseconds


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """One component of ground acceleration, at evenly spaced times. `read_record` makes one from a file.

    Attributes:
        acceleration: In m/s².
        dt: The time between samples, in s.
        name: Which datasets and reports call it by.
        event: The same for the components that one station recorded of one earthquake, where that is known.
        direction: "horizontal" or "vertical", where its file tells.
        files: Those that it was read from, which no output may replace.
        steps: How it was read, and then changed, so that a dataset can repeat that.
    """

    acceleration: Array
    dt: float
    name: str = "record"
    event: str = ""
    direction: str = ""
    files: tuple[Path, ...] = ()
    steps: tuple[tuple[Any, ...], ...] = ()

    def __post_init__(self) -> None:
        values = finite_array("the acceleration", self.acceleration).copy()
        if values.ndim != 1 or not 2 <= len(values) <= SAMPLES_LIMIT:
            raise InputError(f"a record is one row of 2 to {SAMPLES_LIMIT:,} samples; this has shape {values.shape}")
        if not values.any():
            raise InputError("every sample is zero")
        if not _SHORTEST_STEP <= self.dt <= _LONGEST_STEP:
            raise InputError(f"a time step of {self.dt:g} s is absurd for an earthquake; give times in seconds")
        object.__setattr__(self, "acceleration", read_only(values))
        object.__setattr__(self, "dt", float(self.dt))

    def __repr__(self) -> str:
        return f"<Record {self.name!r}: {len(self.acceleration)} samples {self.dt:g} s apart, peak {self.pga:.4g} m/s2>"

    @property
    def time(self) -> Array:
        """Of each sample, in s."""
        return np.arange(len(self.acceleration)) * self.dt

    @property
    def duration(self) -> float:
        """In s."""
        return len(self.acceleration) * self.dt

    @property
    def velocity(self) -> Array:
        """In m/s, integrated from rest with no baseline correction."""
        return integral(self.acceleration, self.dt)

    @property
    def displacement(self) -> Array:
        """In m, integrated likewise."""
        return integral(self.velocity, self.dt)

    @property
    def pga(self) -> float:
        """The peak acceleration, in m/s²."""
        return float(np.abs(self.acceleration).max())

    @property
    def pgv(self) -> float:
        """The peak velocity, in m/s."""
        return float(np.abs(self.velocity).max())

    @property
    def pgd(self) -> float:
        """The peak displacement, in m."""
        return float(np.abs(self.displacement).max())

    @property
    def arias_history(self) -> Array:
        """The Arias intensity reached at each sample, m/s."""
        return math.pi / (2 * G) * integral(self.acceleration**2, self.dt)

    @property
    def arias_intensity(self) -> float:
        """That of the whole record, in m/s."""
        return float(self.arias_history[-1])

    @checked
    def significant_duration(self, start: Share = 0.05, end: Share = 0.95) -> float:
        """The seconds between two shares of the Arias intensity."""
        history = np.maximum.accumulate(self.arias_history)
        return float(np.ptp(np.interp(np.array([start, end]) * history[-1], history, self.time)))

    def spectrum(self, periods: ArrayLike, damping: float = 0.05) -> Array:
        """The pseudo-acceleration in m/s², at periods in s and at a damping ratio."""
        return response_spectrum(self.acceleration, self.dt, periods, damping)

    @checked
    def scaled(
        self,
        *,
        pga: Positive | None = None,
        pgv: Positive | None = None,
        sa: Positive | None = None,
        period: NonNegative | None = None,
        damping: float = 0.05,
    ) -> "Record":
        """The record, scaled to one measure of intensity.

        Args:
            pga: The peak acceleration, in m/s².
            pgv: The peak velocity, in m/s.
            sa: The pseudo-acceleration, in m/s².
            period: The one at which `sa` holds, in s.
            damping: The ratio at which `sa` holds.
        """
        if [pga, pgv, sa].count(None) != 2 or (sa is None) != (period is None):
            raise InputError("give one of pga, pgv, or sa with period")
        if pga:
            factor = pga / self.pga
        elif pgv:
            factor = pgv / self.pgv
        else:
            factor = (sa or 0.0) / float(self.spectrum(period or 0.0, damping))
        return self.times(factor)

    def times(self, factor: float) -> "Record":
        """The record with every sample multiplied by a factor."""
        steps = *self.steps, ("times", float(factor))
        return dataclasses.replace(self, acceleration=self.acceleration * factor, steps=steps)

    @checked
    def resampled(self, dt: Positive) -> "Record":
        """The record at another step in s, filtered so that nothing above the new Nyquist frequency folds back."""
        steps = *self.steps, ("resampled", dt)
        return dataclasses.replace(self, acceleration=resampled(self.acceleration, self.dt, dt), dt=dt, steps=steps)

    @checked
    def save(self, path: Path, *, force: bool = False) -> None:
        """Write a PEER file in g (.AT2), or a table of time and acceleration in m/s2 (.csv)."""
        if path.suffix.lower() not in (".at2", ".csv"):
            raise InputError(f"{path} should end in .AT2 or .csv")
        check_output(path, force=force)
        if path.suffix.lower() == ".csv":
            write_text(path, csv_text(self.acceleration, self.dt))
        else:
            write_text(path, at2_text(self.acceleration, self.dt, self.name))

    def summary(self) -> dict[str, Any]:
        """The record's measures, in SI units."""
        return {
            "name": self.name,
            "samples": len(self.acceleration),
            **{key: getattr(self, key) for key in ("dt", "duration", "pga", "pgv", "pgd", "arias_intensity")},
            "significant_duration": self.significant_duration(),
        }


Components = tuple[Record, ...]  # of one earthquake
