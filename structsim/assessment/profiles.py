"""Peak drift and acceleration against height."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from structsim.arrays import Array
from structsim.assessment.collapses import BAND, quantiles
from structsim.assessment.intensities import case_keys, stripe_keys
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.errors import InputError
from structsim.output.files import PathLike

_HORIZONTAL = "x", "y"


class _Reading(NamedTuple):
    """One quantity at one place, in every run."""

    quantity: str
    direction: str
    floor: int
    values: Array


def height_profiles(data: Dataset | PathLike) -> pd.DataFrame:
    """The 16%, median and 84% over runs of `peak_drift`, `residual_drift` and `peak_acceleration`, up the structure.

    A storey has the number and the height of the floor on top of it. An acceleration is the largest that a floor's
    sensors read, and that of floor 0 is the ground's. A collapse counts as larger than any run, so a value that falls
    on one is infinite.

    Args:
        data: A dataset, or the path of one.

    Returns:
        A row for each scenario, swept value, `quantity`, `direction` and `floor`. `height` is in m, and `low`, `median`
            and `high` are ratios or m/s². `runs` and `collapsed` are counts.
    """
    with opened(data) as dataset:
        table = profiles_of(dataset)
        if table.empty:
            raise InputError(
                f"{dataset.path} has no finished runs with drifts, or with accelerations on floors; "
                'set recording.measure = ["drift", "acceleration"]'
            )
        return table


def profiles_of(data: Dataset) -> pd.DataFrame:
    """`height_profiles` of an open dataset. It is empty if there are none."""
    keys = [*case_keys(data), *stripe_keys(data)]
    collapsed = data.status_kind == StatusKind.COLLAPSED
    ended = collapsed | (data.status_kind == StatusKind.OK)
    readings = sorted([*_drifts(data), *_accelerations(data)], key=lambda reading: reading[:3])
    heights = _floor_heights(data)
    rows: list[dict[str, Any]] = []
    for values, own in pd.DataFrame({key: data[key] for key in keys})[ended].groupby(keys, sort=False):
        runs = own.index.to_numpy()
        counts = {"runs": len(runs), "collapsed": int(collapsed[runs].sum())}
        for quantity, direction, floor, peaks in readings:
            lost = collapsed[runs] & (floor > 0)  # the ground's motion is known whatever became of the structure
            low, median, high = quantiles(pd.Series(np.where(lost, np.inf, peaks[runs])), BAND)
            place = {"quantity": quantity, "direction": direction, "floor": floor, "height": heights.get(floor, np.nan)}
            rows.append(
                dict(zip(keys, values, strict=True)) | place | {"low": low, "median": median, "high": high} | counts
            )
    return pd.DataFrame(rows)


def _storeys(data: Dataset) -> list[tuple[int, str]]:
    """The number and the direction in each name, such as "storey-2/x"."""
    parts = [name.removeprefix("storey-").split("/") for name in data["storey"]] if "storey" in data else []
    return [(int(number), direction) for number, direction in parts]


def _floor_heights(data: Dataset) -> dict[int, float]:
    if "storey_top" not in data:
        return {}
    return {0: 0.0} | {number: float(top) for (number, _), top in zip(_storeys(data), data["storey_top"], strict=True)}


def _drifts(data: Dataset) -> Iterator[_Reading]:
    for quantity in ("peak_drift", "residual_drift"):
        if quantity in data:
            for (number, direction), values in zip(_storeys(data), np.abs(data[quantity]).T, strict=True):
                yield _Reading(quantity, direction, number, values)


def _accelerations(data: Dataset) -> Iterator[_Reading]:
    if "peak_acceleration" not in data or "floor" not in data:
        return
    peaks = data["peak_acceleration"]
    floors = data["floor"]
    directions = np.array([direction.removeprefix("-") for direction in data["direction"]])
    shaken = data.study.get("excitation", {}).get("directions")
    for direction in _HORIZONTAL:
        read = np.unique(floors[(directions == direction) & (floors >= 0)]).tolist()
        for floor in read:
            own = (directions == direction) & (floors == floor)
            yield _Reading("peak_acceleration", direction, floor, peaks[:, own].max(axis=1))
        turns = any("directions" in key for key in data.swept)
        if read and 0 not in read and "pga" in data and shaken == [direction] and not turns:
            yield _Reading("peak_acceleration", direction, 0, data["pga"])
