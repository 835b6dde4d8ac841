"""Target spectra: the elastic, horizontal, 5%-damped spectra of three codes, or a table."""

from abc import abstractmethod
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from structsim.arrays import Array, finite_array
from structsim.errors import InputError, unknown, within
from structsim.readers.spectra import read_spectrum
from structsim.settings import NonNegative, Number, Positive, Settings, in_folder, lowered
from structsim.units import G, acceleration_scale

FITTED_BAND = (0.2, 2.0)  # times the first period: where ASCE 7 and Eurocode 8 have records judged
_POINTS_A_DECADE = 100  # 2.3% apart, which is a quarter of the width of a 5%-damped resonance
_STRONGEST = 10 * G  # m/s2. No site's spectrum reaches it, so it catches a slip of unit
_ROUNDING = 1e-9


def _rising(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise InputError("should be [low, high], as factors on the period, such as [0.2, 2]")
    return band


_PeriodFactor = Annotated[Number, Field(ge=0.01, le=10)]
Band = Annotated[tuple[_PeriodFactor, _PeriodFactor], AfterValidator(_rising)]
Period = Annotated[Positive, Field(le=100)]  # s


def band_periods(period: float, band: tuple[float, float], points_a_decade: int = _POINTS_A_DECADE) -> Array:
    """The periods at which a spectrum is compared with its target."""
    low, high = band
    return period * np.geomspace(low, high, int(np.ceil(points_a_decade * np.log10(high / low))) + 1)


class Target(Settings):
    """A spectrum that motions should have. Call it with periods in s, for pseudo-accelerations in m/s².

    Attributes:
        kind: Its name in a study file, or on the command line.
    """

    @property
    def reach(self) -> tuple[float, float]:
        """The shortest and the longest period at which it is known, in s."""
        return 0.0, np.inf

    @property
    def files(self) -> tuple[Path, ...]:
        """That it was read from, which no output may replace."""
        return ()

    @abstractmethod
    def _at(self, periods: Array) -> Array: ...

    def __call__(self, periods: ArrayLike) -> Array:
        wanted = finite_array("periods", periods)
        low, high = self.reach
        if wanted.size and (wanted.min() < low - _ROUNDING or wanted.max() > high + _ROUNDING):
            raise InputError(
                f"the target is known from {low:g} to {high:g} s, and is needed from {wanted.min():.3g} to "
                f"{wanted.max():.3g} s; narrow the band with fit_over, or give a table that covers it"
            )
        return self._at(wanted)


def _code_shape(periods: Array, ground: float, plateau: float, corners: tuple[float, float, float]) -> Array:
    """A rise from the ground's acceleration, and then constant acceleration, velocity and displacement."""
    risen, velocity_from, displacement_from = corners
    falling = velocity_from / np.maximum(periods, velocity_from)
    falling_faster = displacement_from / np.maximum(periods, displacement_from)
    return np.interp(periods, [0, risen], [ground, plateau]) * falling * falling_faster


class ASCE7(Target):
    """The two-period spectrum of ASCE 7, at 5% damping. Call it with periods in s, for accelerations in m/s².

    Attributes:
        sds: The acceleration at short periods, in g. For the MCE spectrum, give SMS.
        sd1: The acceleration at 1 s, in g. For the MCE spectrum, give SM1.
        tl: The long-period transition, in s, from the standard's maps.

    Example:
        ```python
        import structsim as ss

        target = ss.ASCE7(sds=1.0, sd1=0.6, tl=8)
        print(target([0.2, 1.0, 2.0]))
        ```
    """

    kind: Literal["asce7"] = "asce7"
    sds: Positive
    sd1: Positive
    tl: Positive

    @model_validator(mode="after")
    def _check(self) -> Self:
        if max(self.sds, self.sd1) * G > _STRONGEST / 2:
            raise InputError("sds and sd1 are in g, as the standard gives them, and these are too large for that")
        if self.tl < self.sd1 / self.sds:
            raise InputError("tl should be longer than sd1 / sds, where the plateau ends")
        return self

    def _at(self, periods: Array) -> Array:
        short = self.sd1 / self.sds
        return G * _code_shape(periods, 0.4 * self.sds, self.sds, (0.2 * short, short, self.tl))


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


class _Ground(NamedTuple):
    """A row of tables 3.2 and 3.3 of EN 1998-1:2004."""

    soil_factor: float
    tb: float
    tc: float
    td: float


_GROUNDS = {
    (1, "A"): _Ground(1.0, 0.15, 0.4, 2.0),
    (1, "B"): _Ground(1.2, 0.15, 0.5, 2.0),
    (1, "C"): _Ground(1.15, 0.2, 0.6, 2.0),
    (1, "D"): _Ground(1.35, 0.2, 0.8, 2.0),
    (1, "E"): _Ground(1.4, 0.15, 0.5, 2.0),
    (2, "A"): _Ground(1.0, 0.05, 0.25, 1.2),
    (2, "B"): _Ground(1.35, 0.05, 0.25, 1.2),
    (2, "C"): _Ground(1.5, 0.1, 0.25, 1.2),
    (2, "D"): _Ground(1.8, 0.1, 0.3, 1.2),
    (2, "E"): _Ground(1.6, 0.05, 0.25, 1.2),
}


class Eurocode8(Target):
    """The spectrum of EN 1998-1:2004, at 5% damping. Call it with periods in s, for accelerations in m/s².

    Its last branch goes on past 4 s, where the code stops.

    Attributes:
        ag: The design ground acceleration on rock, with the importance factor.
        units: Those of `ag`: "g" or "m/s2".
        ground: The ground type, from "A" to "E".
        type: Of the spectrum: 1 or 2.
        soil_factor: A national annex's S, in place of the recommended one.
        tb: Likewise, the period at which the plateau starts, in s.
        tc: The period at which it ends, in s.
        td: The period from which the displacement is constant, in s.

    Example:
        ```python
        import structsim as ss

        print(ss.Eurocode8(ag=0.25, units="g", ground="C")([0.2, 1.0, 2.0]))
        ```
    """

    kind: Literal["eurocode8"] = "eurocode8"
    ag: Positive
    units: str
    ground: Annotated[Literal["A", "B", "C", "D", "E"], BeforeValidator(_upper)]
    type: Literal[1, 2] = 1
    soil_factor: Positive | None = None
    tb: Positive | None = None
    tc: Positive | None = None
    td: Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        ground = self._ground
        if not ground.tb <= ground.tc <= ground.td:
            raise InputError("tb, tc and td should rise in that order")
        _check_size(self._at(np.array(ground.tc)))
        return self

    @property
    def _ground(self) -> _Ground:
        national = {key: getattr(self, key) for key in _Ground._fields if getattr(self, key)}
        return _GROUNDS[self.type, self.ground]._replace(**national)

    def _at(self, periods: Array) -> Array:
        soil_factor, tb, tc, td = self._ground
        peak = self.ag * acceleration_scale(self.units) * soil_factor
        return _code_shape(periods, peak, 2.5 * peak, (tb, tc, td))


class GB50011(Target):
    """The spectrum of GB 50011-2010, at 5% damping. Call it with periods up to 6 s, for accelerations in m/s².

    Attributes:
        alpha_max: The largest seismic influence coefficient, in g, from the code's table 5.1.4-1.
        tg: The characteristic period in s, from table 5.1.4-2. Add 0.05 s for a rare earthquake.
    """

    kind: Literal["gb50011"] = "gb50011"
    alpha_max: Annotated[Positive, Field(le=3)]
    tg: Annotated[Number, Field(ge=0.1, le=1.2)]

    @property
    def reach(self) -> tuple[float, float]:
        return 0.0, 6.0

    def _at(self, periods: Array) -> Array:
        # At 5% damping the code's exponent is 0.9, the slope of its last branch 0.02, and its plateau 1.
        rise = np.interp(periods, [0, 0.1], [0.45, 1.0])
        curve = (self.tg / np.clip(periods, self.tg, 5 * self.tg)) ** 0.9
        line = 0.02 * np.maximum(periods - 5 * self.tg, 0)
        return G * self.alpha_max * (rise * curve - line)


class SpectrumTable(Target):
    """Points of a spectrum, joined by lines on log axes. Call it with periods in s, for accelerations in m/s².

    In place of `periods` and `sa`, `file` may name text with a column of periods or frequencies and one of
    accelerations. If it has several spectra, `column` picks one, by heading or counted from 1.

    Attributes:
        periods: In s, rising.
        sa: The pseudo-acceleration at each, at 5% damping.
        units: Those of `sa`, such as "g" or "m/s2". A file's heading may state them instead.
        source: The file, once it is read.

    Example:
        ```python
        import structsim as ss

        site = ss.SpectrumTable(periods=[0.1, 0.5, 4.0], sa=[0.8, 0.8, 0.1], units="g")
        print(site([1.0]))
        ```
    """

    kind: Literal["table"] = "table"
    periods: Annotated[tuple[NonNegative, ...], Field(min_length=2)]
    sa: tuple[Positive, ...]
    units: str
    source: Path | None = Field(default=None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, keys: Any) -> Any:
        """A file is read at once, so that a dataset's copy of the study holds its values."""
        if not (isinstance(keys, dict) and "file" in keys):
            return keys
        others = {key: value for key, value in keys.items() if key not in ("file", "column")}
        if "periods" in others or "sa" in others:
            raise InputError("give a file, or periods and sa, not both")
        path = in_folder(Path(str(keys["file"])))
        with within(path):
            periods, values, units = read_spectrum(path, keys.get("column"), keys.get("units"))
        return others | {"periods": periods.tolist(), "sa": values.tolist(), "units": units, "source": path}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.sa) != len(self.periods):
            raise InputError(f"there are {len(self.periods)} periods and {len(self.sa)} values of sa")
        for earlier, later in pairwise(self.periods):
            if later <= earlier:
                raise InputError(
                    f"the periods should rise from each to the next, and {later:g} s follows {earlier:g} s"
                )
        _check_size(np.array(self.sa) * acceleration_scale(self.units))
        return self

    @property
    def reach(self) -> tuple[float, float]:
        return self.periods[0], self.periods[-1]

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.source,) if self.source else ()

    def _at(self, periods: Array) -> Array:
        known = np.array(self.periods)
        values = np.array(self.sa) * acceleration_scale(self.units)
        logs = np.log(known[known > 0])
        first = known[known > 0][0]
        curved = np.exp(np.interp(np.log(np.maximum(periods, first)), logs, np.log(values[known > 0])))
        return np.where(periods < first, np.interp(periods, known, values), curved)  # a period of 0 has no logarithm


def _check_size(spectrum: Array) -> None:
    if spectrum.max() > _STRONGEST:
        raise InputError(f"the spectrum reaches {spectrum.max() / G:.3g} g, which no site's does; check its units")


_KINDS: dict[str, type[Target]] = {"asce7": ASCE7, "eurocode8": Eurocode8, "gb50011": GB50011, "table": SpectrumTable}


def _by_kind(value: Any) -> Target:
    if isinstance(value, Target):
        return value
    if isinstance(value, str) and value.lower() in _KINDS:
        value = {"kind": value}  # so that the message names the keys that it lacks
    if isinstance(value, str | Path):
        value = {"file": value}
    if not isinstance(value, dict) or not value.keys() & {"kind", "file", "periods"}:
        raise InputError(f"should be a file, or a table with a kind: {', '.join(_KINDS)}")
    kind = str(lowered(value.get("kind", "table")))
    if kind not in _KINDS:
        raise unknown("kind", value["kind"], _KINDS)
    return _KINDS[kind](**value | {"kind": kind})


AnyTarget = Annotated[SerializeAsAny[Target], BeforeValidator(_by_kind)]  # a Target, its table, or a file's path


def fitting_factor(spectra: Array, wanted: Array) -> float:
    """The factor that brings components' spectra (component, period) nearest a target, in their logarithms."""
    return float(np.exp(np.mean(np.log(wanted / spectra))))
