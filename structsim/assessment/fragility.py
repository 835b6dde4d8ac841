"""Fragility curves from a dataset: an incremental analysis, a multiple-stripe one, or a cloud of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from structsim.arrays import Array
from structsim.assessment.collapses import BAND, COLLAPSED, quantiles
from structsim.assessment.intensities import case_keys, case_name, intensity_array, intensity_in_words
from structsim.assessment.lognormal import FEWEST_MOTIONS, Confidence, FragilityCurve, fit_fragility
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.errors import InputError, unknown
from structsim.settings import OneOrMore, Positive, Word, checked
from structsim.solvers.limits import COLLAPSE_DRIFT
from structsim.studies.damage_states import DamageStates

COLLAPSE = "collapse"  # the last state
DRIFTS = "peak_drift", "residual_drift"
_DIGITS = 6  # of an intensity, within which runs are of one stripe
_MOST_STRIPES = 60
_BINS = 8  # that stand in for the stripes, where every run has an intensity of its own
_DEMAND_OF_STATES = {"drift": "peak_drift", "residual-drift": "residual_drift", "park-ang": "damage_index"}


@dataclass(frozen=True, eq=False, repr=False)
class Fragility:
    """The curves that `fragility` fits. `result["healthy", "collapse"]` is one, and `table()` lists them all.

    A case is a scenario, with a value of each swept key that does not set the intensity.

    Attributes:
        curves: A `FragilityCurve` for each case and state.
        runs: A row for each run that counts, with its case, motion, parent, intensity and demand. The demand is
            infinite in a collapse.
        limits: The demand at which each state begins. That of a collapse is infinite, unless it was given one.
        intensity: The name of the dataset's array that the curves are drawn against.
        demand: The name of the array that the limits apply to.
        intensity_label: The intensity in words.
        demand_units: Those of the demand and the limits.
        confidence: Of the intervals.
        left_out: How many runs do not count, by how they ended.
        source: The dataset's path.
    """

    curves: Mapping[tuple[str, str], FragilityCurve]
    runs: pd.DataFrame
    limits: Mapping[str, float]
    intensity: str
    demand: str
    intensity_label: str
    demand_units: str
    confidence: float
    left_out: Mapping[str, int]
    source: Path

    def __getitem__(self, key: str | tuple[str, str]) -> FragilityCurve:
        """Where there is one case, the state alone will do."""
        if isinstance(key, str) and len(self.cases) > 1:
            raise InputError(f"there are several cases; name one too, as in [{self.cases[0]!r}, {key!r}]")
        case, state = (self.cases[0], key) if isinstance(key, str) else key
        if case not in self.cases:
            raise unknown("case", case, self.cases)
        if state not in self.limits:
            raise unknown("state", state, self.limits)
        return self.curves[case, state]

    def __repr__(self) -> str:
        return self.table().to_string(index=False, float_format="{:.3g}".format, na_rep="-")

    @property
    def cases(self) -> list[str]:
        """Their names."""
        return list(dict.fromkeys(case for case, _ in self.curves))

    def table(self) -> pd.DataFrame:
        """A row for each curve."""
        rows = []
        for (case, state), curve in self.curves.items():
            demands = self.runs.loc[self.runs["case"] == case, "demand"]
            rows.append(
                {
                    "case": case,
                    "state": state,
                    "limit": self.limits[state],
                    "median": curve.median,
                    "median_low": curve.median_interval[0],
                    "median_high": curve.median_interval[1],
                    "dispersion": curve.dispersion,
                    "dispersion_low": curve.dispersion_interval[0],
                    "dispersion_high": curve.dispersion_interval[1],
                    "reached": int((demands >= self.limits[state]).sum()),
                    "runs": len(demands),
                    "motions": curve.motions,
                    "note": curve.note,
                }
            )
        return pd.DataFrame(rows)

    def stripes(self) -> pd.DataFrame:
        """A row for each case and intensity: the demand's 16%, median and 84%, and the runs that reached each state."""
        rows = []
        for case, own in self.runs.groupby("case", sort=False):
            for stripe, runs in own.groupby("stripe"):
                demands = runs["demand"]
                spread = dict(zip(("low", "median", "high"), quantiles(demands, BAND), strict=True))
                counts = {f"reached[{state}]": int((demands >= limit).sum()) for state, limit in self.limits.items()}
                rows.append({"case": case, "intensity": stripe, "runs": len(runs), **spread, **counts})
        return pd.DataFrame(rows)


@checked
def fragility(
    data: Any,
    limits: Annotated[dict[str, Positive], Field(max_length=50)] | None = None,
    *,
    intensity: str | None = None,
    demand: str | None = None,
    by: OneOrMore[str] | None = None,
    diverged: Word[Literal["leave-out", "collapse"]] = "leave-out",
    confidence: Confidence = 0.9,
) -> Fragility:
    """Fit lognormal fragility curves to a dataset of earthquakes, by maximum likelihood.

    A collapse reaches every state. Medians are in the intensity's unit: m/s², or m/s for "pgv".

    Args:
        data: A dataset, or the path of one.
        limits: Each state's name, with the demand at which it begins: a drift of 2% is 0.02. The default is the study's
            `damage_state`, or else the default drifts of that. The state "collapse" is added, unless it is given a
            limit here.
        intensity: "sa", "sa_avg", "pgv", "pga", or a swept or varied key. The default is what the study scales by, or
            else "sa".
        demand: An array such as "peak_drift" or "peak_acceleration". Each run counts with its largest size. The default
            is what the study's states rest on, or else the peak drift.
        by: The arrays whose values each get their own curves. The default is the scenario and what else is swept.
        diverged: What to make of a run that did not converge: "leave-out" or "collapse".
        confidence: Of the intervals.

    Example:
        ```python
        import structsim as ss

        study = ss.Study(
            structure=ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6]),
            excitation=ss.Recorded(pga=ss.Distribution(uniform=(1, 8))),
            recording=ss.Recording(rate=50, duration=10, store=[]),
            scenarios={"healthy": []},
            runs=30,
        )
        ss.generate(study, "cloud.h5")
        print(ss.fragility("cloud.h5", {"cracked": 0.002})["cracked"].median)  # m/s2
        ```
    """
    with opened(data) as dataset:
        return fragility_of(dataset, limits, intensity, demand, by, diverged, confidence)


def fragility_of(
    data: Dataset,
    limits: Mapping[str, float] | None = None,
    intensity: str | None = None,
    demand: str | None = None,
    by: tuple[str, ...] | None = None,
    diverged: str = "leave-out",
    confidence: float = 0.9,
) -> Fragility:
    """`fragility`, of an open dataset that may be incomplete."""
    intensity = intensity_array(data, intensity)
    demand, limits = _demand_and_limits(data, demand, limits)
    failures = [StatusKind.COLLAPSED.value, *[StatusKind.DIVERGED.value] * (diverged == "collapse")]
    collapsed = np.isin(data.status_kind, failures)
    runs = pd.DataFrame(
        {
            "case": _cases(data, by or case_keys(data, intensity)),
            "motion": data.group,
            "parent": [name or None for name in data["parent"]] if "parent" in data else None,
            "intensity": data[intensity],
            "demand": np.where(collapsed, np.inf, _largest(data, demand)),
            COLLAPSED: collapsed,
        }
    ).rename_axis("run")
    ended = collapsed | (data.status_kind == StatusKind.OK)
    counted = ended & (runs["intensity"] > 0) & runs["demand"].notna()
    if not counted.any():
        raise InputError(f"{data.path} has no run with both a {demand} and an intensity above zero")
    endings = np.where(ended, "without a value", data.status_kind)
    left_out = pd.Series(endings[~counted]).value_counts().to_dict()
    runs = runs[counted].copy()
    runs["stripe"] = runs.groupby("case")["intensity"].transform(_stripes)
    curves = {
        (str(case), state): fit_fragility(
            own["intensity"], own["demand"] >= limit, _independent(own), confidence=confidence
        )
        for case, own in runs.groupby("case", sort=False)
        for state, limit in limits.items()
    }
    described = intensity_in_words(data, intensity), data.units(demand)
    return Fragility(curves, runs, limits, intensity, demand, *described, confidence, left_out, data.path)


def _demand_and_limits(
    data: Dataset, demand: str | None, limits: Mapping[str, float] | None
) -> tuple[str, dict[str, float]]:
    states = data.study.get("damage_state") or {"measure": "drift", "limits": DamageStates().starts}
    own_demand = _DEMAND_OF_STATES[states["measure"]]
    demand = demand or own_demand
    if demand not in data or demand not in _demands(data):
        if demand == "peak_drift":
            raise InputError(f'{data.path} holds no drifts; add recording.measure = ["drift"], or name another demand')
        raise unknown("demand", demand, _demands(data))
    if limits is None:
        if demand != own_demand:
            unit = "as ratios" if data.units(demand) == "1" else f"in {data.units(demand)}"
            raise InputError(f"give the limits of {demand}, {unit}, at which the states begin")
        limits = states["limits"]
    if demand in DRIFTS and max(limits.values(), default=0) > COLLAPSE_DRIFT:
        raise InputError(f"the limits are ratios, and a run collapses at {COLLAPSE_DRIFT}; a drift of 1% is 0.01")
    rising = dict(sorted(limits.items(), key=lambda item: item[1]))
    return demand, rising | {COLLAPSE: rising.get(COLLAPSE, np.inf)}


def _demands(data: Dataset) -> list[str]:
    """The arrays of numbers that have a value, or a row of them, for each run."""
    by_run = [name for name in data.names if data.axes(name)[:1] == ("run",) and len(data.axes(name)) <= 2]
    return [name for name in by_run if data.read(name, slice(1)).dtype.kind == "f"]


def _largest(data: Dataset, name: str) -> Array:
    return np.fmax.reduce(np.abs(data[name]).reshape(len(data), -1), axis=1)


def _cases(data: Dataset, keys: Any) -> list[str]:
    for key in keys:
        if key not in data or data.axes(key) != ("run",):
            raise unknown("array", key, ["scenario", "parent", *data.swept])
    return [case_name(keys, values) for values in zip(*(data[key].tolist() for key in keys), strict=True)]


def _independent(runs: pd.DataFrame) -> pd.Series:
    """Equal for runs whose outcomes go together: those of one parent, such as a station's two components.

    Too few parents give no interval. Their motions then count one by one, and the interval holds for no other parents.
    """
    enough = runs["parent"].notna().all() and runs["parent"].nunique() >= FEWEST_MOTIONS
    return runs["parent" if enough else "motion"]


def _stripes(intensities: pd.Series) -> pd.Series:
    """Each run's intensity; or where runs hardly share them, the median of its bin."""
    rounded = intensities.map(lambda value: float(f"{value:.{_DIGITS}g}"))
    if rounded.nunique() <= min(_MOST_STRIPES, max(len(rounded) / 2, _BINS)):
        return rounded
    return rounded.groupby(pd.qcut(rounded, _BINS, labels=False, duplicates="drop")).transform("median")
