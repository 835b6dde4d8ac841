"""Telling a detector the conditions, such as the temperature, under which each run of a dataset was recorded."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from damageml.data.windows import Windows
from structsim.arrays import Array
from structsim.dataset.reader import Dataset


def under_covariates(detector: Any, windows: Windows) -> Iterator[tuple[Any, Array]]:
    """The windows a few at a time, each with the detector that has been `given` their covariates, if it has any."""
    stored = {name: windows.stored(name) for name in detector.covariates_to_give}
    known = {name: values for name, values in stored.items() if values is not None}
    for rows, chunk in windows.chunks():
        if not known:
            yield detector, chunk
            continue
        for row, window in enumerate(chunk, rows.start):
            yield detector.given(**{name: values[row] for name, values in known.items()}), window[None]


def stored_covariates(detector: Any, dataset: Dataset | None, run: int) -> dict[str, float]:
    """Those of a detector's covariates that a dataset has for one run."""
    if dataset is None:
        return {}
    values = {name: dataset.read(name, run) for name in detector.covariates_to_give if name in dataset}
    return {name: value.item() for name, value in values.items() if value.size == 1 and np.isfinite(value).all()}
