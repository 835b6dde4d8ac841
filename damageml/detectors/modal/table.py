"""Novelty on a table of features, such as frequencies that another program has identified."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.modal.baseline import ModalBaseline, Sample, learn_baseline
from damageml.detectors.modal.change import ChangeLevels, Departure
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.samples import FEWEST_WINDOWS
from damageml.tasks.base import UNKNOWN, Verdict
from structsim.arrays import Array, real_array
from structsim.errors import InputError, unknown
from structsim.identification.spectra import FEWEST_SAMPLES

# Features are counted in their healthy deviations.
_ROUNDING = 1e-3  # their error of measurement. The real one is part of the scatter; this keeps that invertible
_RANGE = 1e3  # so wide that the overall test weighs all features alike


def is_table(X: Any) -> bool:
    """A DataFrame, or rows that are too short to be recordings."""
    if isinstance(X, pd.DataFrame):
        return True
    try:
        shape = np.shape(X)
    except ValueError:  # its rows differ in length
        return False
    return len(shape) == 2 and shape[1] < FEWEST_SAMPLES


def as_frame(X: Any) -> pd.DataFrame:
    """With text for its columns' names. Those of a plain array are numbered."""
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str)
    values = real_array("the table", X)
    if values.ndim != 2:
        raise InputError(f"this detector learnt from a table, and needs one shaped (row, feature), not {values.shape}")
    return pd.DataFrame(values, columns=[f"feature-{number + 1}" for number in range(values.shape[1])])


def feature_names(frame: pd.DataFrame) -> list[str]:
    """The columns of numbers, but for empty ones and those that rise in every row, as a count or a clock does."""
    numbers = frame.select_dtypes("number")
    is_clock = (numbers.diff().iloc[1:] > 0).all() & (len(frame) >= FEWEST_WINDOWS)
    if is_clock.all():  # the table is sorted by its only feature
        is_clock[:] = False
    return list(numbers.columns[(numbers.notna().any() & ~is_clock).to_numpy()])


def columns(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """(row, name). NaN stands for a value that is missing."""
    if not frame.columns.is_unique:
        raise InputError("two columns of the table have one name; rename one")
    for name in names:
        if name not in frame:
            raise unknown("column", name, frame.columns)
        if not pd.api.types.is_numeric_dtype(frame[name]) or np.isinf(frame[name]).any():
            raise InputError(f"the column {name!r} should hold finite numbers, or nothing where a value is missing")
    return frame[list(names)].to_numpy(float, na_value=np.nan)


class FeatureModel(NamedTuple):
    """How the healthy rows scatter, and the levels that raise an alarm."""

    centre: Array
    scale: Array
    baseline: ModalBaseline
    levels: ChangeLevels

    @classmethod
    def learn(cls, features: Array, covariates: Array, false_alarms: float) -> Self:
        """From the rows that have all their values. Neighbouring rows are held out together, as they may be alike."""
        is_whole = np.isfinite(features).all(axis=1) & np.isfinite(covariates).all(axis=1)
        features = features[is_whole]
        count, width = features.shape
        if count < FEWEST_WINDOWS or not width:
            raise InputError(f"novelty needs at least {FEWEST_WINDOWS} healthy rows of numbers without gaps")
        if not np.ptp(features, axis=0).all():
            raise InputError("a feature is the same in every healthy row; leave it out")
        centre = features.mean(axis=0)
        scale = features.std(axis=0)
        none = np.zeros((width, width))
        sample = Sample(
            (features - centre) / scale, none, _ROUNDING**2 * np.eye(width), covariates[is_whole], np.zeros(count)
        )
        baseline, held_out = learn_baseline(sample, none)
        departures = [
            _departure(own, sample.values[row], sample.covariates[row]) for rows, own in held_out for row in rows
        ]
        return cls(centre, scale, baseline, ChangeLevels.of(departures, false_alarms, frequencies=False))

    def verdict(self, features: Array, covariates: Array, names: Sequence[str]) -> Verdict:
        """On one row. It lists each feature's shift from the healthy value, in its own unit."""
        departure = _departure(self.baseline, (features - self.centre) / self.scale, covariates)
        score = self.levels.score(departure)
        has_moved = self.levels.moved(departure, np.arange(len(names))[:, None])
        listed = [
            {"name": name, "shift": float(shift) if np.isfinite(value) else None, "moved": bool(moved)}
            for name, value, shift, moved in zip(names, features, departure.shifts * self.scale, has_moved, strict=True)
        ]
        verdict = {"prediction": "healthy", "alarm": False, "score": score, "features": listed}
        if np.isnan(features).all():
            return verdict | {"prediction": UNKNOWN, "alarm": True, "reason": "the row has no values"}
        return verdict | {"prediction": "damaged", "alarm": True} if score > 1 else verdict

    def arrays(self) -> Arrays:
        parts = under("baseline", self.baseline._asdict()) | under("levels", self.levels._asdict())
        return {"centre": self.centre, "scale": self.scale} | parts

    @classmethod
    def restored(cls, arrays: Arrays) -> Self:
        baseline = ModalBaseline(**inside("baseline", arrays))
        return cls(arrays["centre"], arrays["scale"], baseline, ChangeLevels(**inside("levels", arrays)))


def _departure(baseline: ModalBaseline, values: Array, covariates: Array) -> Departure:
    present = np.isfinite(values)
    equations = ModalEquations(np.eye(len(values))[present] / _ROUNDING, values[present] / _ROUNDING)
    return Departure.of(equations, baseline.at(covariates), np.arange(len(values)), np.full(len(values), _RANGE))
