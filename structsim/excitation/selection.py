"""Choose records, and scale them, so that their mean spectrum fits a target."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.ground import Recorded
from structsim.excitation.record import Components
from structsim.excitation.targets import FITTED_BAND, AnyTarget, Band, Period, Target, band_periods, fitting_factor
from structsim.output.files import check_output
from structsim.readers.directions import VERTICAL
from structsim.settings import Count, Number, Positive, checked

if TYPE_CHECKING:
    import pandas as pd

# The weight of the records' own misfits beside that of their mean. Without it, two wild records could cancel.
_OWN_WEIGHT = 0.25
_MOST_PASSES = 20  # of swaps; two or three are usual


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The scaled records that `select_records` chose, the best fit first.

    Attributes:
        earthquakes: Each one's scaled components.
        factors: That they were scaled by.
        spectra: (record, period), in m/s²: the geometric mean of the scaled horizontal components.
        periods: In s, over the band that was fitted.
        target: The spectrum that they were chosen for.
        candidates: How many of the records could be scaled to it.
        inputs: The files that were looked at.
    """

    earthquakes: tuple[Components, ...]
    factors: Array
    spectra: Array
    periods: Array
    target: Target
    candidates: int
    inputs: tuple[Path, ...]

    def __repr__(self) -> str:
        low, high = self.ratios.min(), self.ratios.max()
        return f"<Selection of {len(self.factors)}: their mean is {low:.2f} to {high:.2f} times the target>"

    @property
    def records(self) -> list[Any]:
        """The scaled records, as `Recorded` and `Artificial` take them."""
        return [components[0] if len(components) == 1 else list(components) for components in self.earthquakes]

    @property
    def ratios(self) -> Array:
        """Their mean spectrum over the target, at each period."""
        return self.spectra.mean(axis=0) / self.target(self.periods)

    def table(self) -> "pd.DataFrame":
        """Each record's factor, and its misfit: the RMS of the logarithm of its spectrum over the target."""
        import pandas as pd

        names = [" + ".join(record.name for record in components) for components in self.earthquakes]
        misfits = _misfits(np.log(self.spectra / self.target(self.periods)))
        return pd.DataFrame({"record": names, "factor": self.factors, "misfit": misfits})

    @checked
    def save(self, folder: Path, *, force: bool = False) -> None:
        """Write each scaled component as an AT2 file. A study can then take the folder as its records."""
        records = [record for components in self.earthquakes for record in components]
        stems = [re.sub(r"[^\w.-]", "_", re.sub(r"(?i)\.at2$", "", record.name)) for record in records]
        if len({stem.lower() for stem in stems}) < len(stems):
            raise InputError("two of the records have the same file name; rename one")
        paths = [folder / f"{stem}.AT2" for stem in stems]
        for path in paths:
            check_output(path, force=force, inputs=self.inputs)
        others = {path.name for path in folder.glob("*") if path.suffix.lower() == ".at2"} - {p.name for p in paths}
        if others:
            raise InputError(f"{folder} holds other records, such as {min(others)}, which a study would take too")
        folder.mkdir(parents=True, exist_ok=True)
        for record, path in zip(records, paths, strict=True):
            record.save(path, force=True)


@checked
def select_records(
    records: Any,
    target: AnyTarget,
    period: Period,
    count: Count = 11,
    *,
    fit_over: Band = FITTED_BAND,
    max_factor: Annotated[Number, Field(ge=1)] = 4.0,
    at_least: Annotated[Positive, Field(le=2)] | None = None,
    units: str | None = None,
    dt: Positive | None = None,
) -> Selection:
    """Choose the records whose mean spectrum, once each is scaled, comes nearest to a target.

    Args:
        records: A folder, or anything else that `Recorded` takes. Copies of a record count once.
        target: A spectrum such as `ASCE7`, its table, or the path of a file for `SpectrumTable`.
        period: The structure's first period, in s.
        count: How many to choose.
        fit_over: The two multiples of `period` between which the target is fitted.
        max_factor: Records that would have to be scaled up or down by more are left out.
        at_least: Raise all the factors alike, if need be, until the mean is nowhere under this share of the target.
        units: Of the files that state none, such as "g".
        dt: The time step of the files that state none, in s.

    Example:
        ```python
        import structsim as ss

        pool = ["synthetic-ordinary", "synthetic-near-fault", "synthetic-long-period"]
        selection = ss.select_records(pool, ss.ASCE7(sds=0.6, sd1=0.4, tl=8), period=1.0, count=2)
        print(selection.table())
        ```
    """
    motion = Recorded(records=records, units=units, dt=dt)
    first_copies: dict[str, Components] = {}
    for number, parent in enumerate(motion.parents):
        first_copies.setdefault(motion.source(number).waveform, parent)
    pool = list(first_copies.values())
    periods = band_periods(period, fit_over)
    wanted = target(periods)
    spectra = np.array([_horizontal_spectrum(components, periods) for components in pool])
    factors = np.array([fitting_factor(spectrum, wanted) for spectrum in spectra])
    usable = np.flatnonzero((factors <= max_factor) & (factors >= 1 / max_factor))
    if len(pool) < count:
        raise InputError(f"there are only {len(pool)} different records to choose {count} from; lower the count")
    if len(usable) < count:
        needed = np.sort(np.maximum(factors, 1 / factors))[count - 1]
        raise InputError(
            f"only {len(usable)} of the {len(pool)} records fit the target with a factor of at most {max_factor:g}; "
            f"lower the count, or raise max_factor to {np.ceil(needed * 10) / 10:g}"
        )
    ratios = spectra * factors[:, None] / wanted
    chosen = usable[_best_set(ratios[usable], count)]

    # The mean of scattered spectra lies above their geometric mean, so one more factor centres it.
    mean = ratios[chosen].mean(axis=0)
    common = max(fitting_factor(mean, np.ones(1)), (at_least or 0) / mean.min())
    factors = factors[chosen] * common
    if not at_least:
        factors = np.clip(factors, 1 / max_factor, max_factor)
    scaled = tuple(_scaled(pool[place], factor) for place, factor in zip(chosen, factors, strict=True))
    inputs = (*(path for parent in motion.parents for record in parent for path in record.files), *target.files)
    return Selection(scaled, factors, spectra[chosen] * factors[:, None], periods, target, len(usable), inputs)


def _horizontal_spectrum(components: Components, periods: Array) -> Array:
    horizontals = [record for record in components[:2] if record.direction != VERTICAL]
    if not horizontals:
        raise InputError(f"{components[0].name} is vertical, and a target is for horizontal shaking")
    return np.exp(np.mean([np.log(record.spectrum(periods)) for record in horizontals], axis=0))


def _scaled(components: Components, factor: float) -> Components:
    return tuple(record.times(factor) for record in components)


def _misfits(logs: Array) -> Array:
    return np.sqrt((logs**2).mean(axis=-1))


def _best_set(ratios: Array, count: int) -> Array:
    """From the records that fit best alone, swap one at a time for as long as the set gains by it."""
    own = _misfits(np.log(ratios))
    chosen = np.argsort(own, kind="stable")[:count]
    for _ in range(_MOST_PASSES):
        before = chosen.copy()
        for place in range(count):
            others = np.delete(chosen, place)
            means = (ratios[others].sum(axis=0) + ratios) / count
            costs = np.log(means).var(axis=1) + _OWN_WEIGHT * own**2 / count
            costs[others] = np.inf
            chosen[place] = costs.argmin()
        if np.array_equal(chosen, before):
            break
    return chosen[np.argsort(own[chosen], kind="stable")]
