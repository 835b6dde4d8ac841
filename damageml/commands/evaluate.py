"""A trained detector on a dataset."""

import math
from typing import Any

import numpy as np

from damageml import tasks
from damageml.data.channels import Channels, choose
from damageml.data.examples import Examples
from damageml.data.runs import opened_runs
from damageml.detectors.base import Detector
from damageml.persistence.format import loaded
from damageml.tasks.caveats import limits
from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.readers.measured.reading import RATE_TOLERANCE
from structsim.sensors.noise import SensorNoise
from structsim.settings import Whole, checked


def expected_channels(detector: Detector, present: Channels, units: str, source: object) -> Channels:
    """The detector's channels, or an error that says how a source differs from what it expects."""
    expected = detector.inputs_
    if expected.units not in (None, units):
        raise InputError(
            f"{source} is in {units}{' units' * (units == 'unknown')}, and the detector expects {expected.units}"
        )
    if not expected.channels and len(present) != expected.width:
        raise InputError(
            f"{source} has {len(present)} channels, and the detector expects {expected.width} but was fitted "
            "without their names; train it with damageml.train"
        )
    return expected.channels or present


def examples_for(detector: Detector, data: Dataset, added: SensorNoise, seed: int) -> Examples:
    expected = detector.inputs_
    if expected.rate and not math.isclose(expected.rate, data.rate, rel_tol=RATE_TOLERANCE):
        raise InputError(f"{data.path} is sampled at {data.rate:g} Hz, and the detector expects {expected.rate:g} Hz")
    units = data.dataset.units("acceleration") if "acceleration" in data else expected.units or ""
    return Examples(data, expected_channels(detector, choose(data), units, data.path), expected.window, added, seed)


@checked
def evaluate(
    detector: Any,
    data: Any,
    *,
    noise: float = 0.0,
    snr: float | None = None,
    healthy: str | None = None,
    seed: Whole = 0,
) -> dict[str, Any]:
    """A detector's scores on a dataset. Runs that share an excitation with its training runs are left out.

    So are those of its training earthquakes, if it was trained with parents held out.
    """
    detector = loaded(detector)
    with opened_runs(data, detector.inputs_.window) as dataset:
        examples = examples_for(detector, dataset, SensorNoise(noise=noise, snr=snr), seed)
        rows = tasks.labelled(detector, examples)
        seen = dataset.is_among(detector.groups_)[rows]
        if detector.inputs_.parents and "parent" in dataset:
            seen |= np.isin(dataset["parent"][rows], detector.inputs_.parents)
        if "parent_id" in dataset:  # a record may have been renamed
            seen |= np.isin(dataset["parent_id"][rows], detector.inputs_.parent_ids)
        if seen.all() and "source" in dataset:
            raise InputError(f"{dataset.path}: all of it was used in training; import other recordings")
        if seen.all():
            raise InputError(
                f"{dataset.path}: every run has the excitation or the earthquake of a training run; "
                "generate the test set with another seed, or from other records"
            )
        known = set(map(str, getattr(detector, "classes_", dataset.scenario)))
        return {
            **tasks.score(detector, examples, rows[~seen], healthy),
            **limits(dataset, rows[~seen], after_split=False),
            "left_out": {"seen_in_training": int(seen.sum()), "unusable": len(dataset) - len(rows)},
            "unknown_scenarios": sorted(set(dataset.scenario[rows]) - known),
        }
