"""A trained detector on a dataset."""

import math
from typing import Any

import numpy as np

from damageml.commands import steps
from damageml.data.channels import choose
from damageml.data.examples import Examples, check_accelerations
from damageml.data.labels import take_classes_from
from damageml.data.runs import Runs, opened_runs
from damageml.data.sources import is_simulated
from damageml.detectors.base import Detector
from damageml.persistence.format import loaded
from damageml.tasks.base import Metrics
from damageml.tasks.caveats import NO_BASELINE, limits
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.measured.reading import RATE_TOLERANCE
from structsim.sensors.noise import SensorNoise
from structsim.settings import Whole, checked


@checked
def evaluate(
    detector: Any,
    data: Any,
    *,
    noise: float = 0.0,
    snr: float | None = None,
    healthy: str | None = None,
    seed: Whole = 0,
) -> Metrics:
    """A detector's scores on a dataset. Runs that share an excitation with its training runs are left out.

    So are those of its training earthquakes, if it was trained with parents held out.
    """
    detector = loaded(detector)
    with opened_runs(data, detector.inputs_.window) as runs:
        take_classes_from(runs, detector.inputs_.label)
        examples = _examples_for(detector, runs, SensorNoise(noise=noise, snr=snr), seed)
        rows = detector.task.labelled(examples)
        if detector.inputs_.locations not in ((), detector.task.locations(runs)):
            raise InputError(f"{runs.path} has other locations than the detector")
        seen = _seen_in_training(detector, runs)[rows]
        if seen.all():
            raise _nothing_new(runs, rows)
        metrics = {
            **steps.score(detector, examples, rows[~seen], healthy),
            **limits(runs, rows[~seen], after_split=False),
            "left_out": {"seen_in_training": int(seen.sum()), "unusable": len(runs) - len(rows)},
            "unknown_scenarios": detector.task.unknown_scenarios(detector, runs.scenario[rows]),
        }
        if detector.inputs_.simulated and not (is_simulated(runs.dataset) or detector.inputs_.has_measured_baseline):
            metrics["caveats"].append(NO_BASELINE)
        return metrics


def _examples_for(detector: Detector, runs: Runs, added: SensorNoise, seed: int) -> Examples:
    """The runs as the detector expects them, or an error that says how they differ."""
    expected = detector.inputs_
    if expected.rate and not math.isclose(expected.rate, runs.rate, rel_tol=RATE_TOLERANCE):
        raise InputError(f"{runs.path} is sampled at {runs.rate:g} Hz, and the detector expects {expected.rate:g} Hz")
    check_accelerations(runs.dataset)
    channels = expected.channels_in(runs.path, choose(runs.dataset), runs.dataset.units("acceleration"))
    return Examples(runs, channels, expected.window, added, seed)


def _seen_in_training(detector: Detector, runs: Runs) -> Array:
    seen = runs.is_among(detector.groups_)
    if detector.inputs_.parents and "parent" in runs:
        seen |= np.isin(runs["parent"], detector.inputs_.parents)
    if "parent_id" in runs:  # a record may have been renamed
        seen |= np.isin(runs["parent_id"], detector.inputs_.parent_ids)
    return seen


def _nothing_new(runs: Runs, rows: Array) -> InputError:
    if "source" in runs:
        return InputError(f"{runs.path}: all of it was used in training; import other recordings")
    if runs.share_one_load(rows):
        fix = "with another load, or with another seed and noise of at least 1%"
    else:
        fix = "with another seed, or from other records or prescribed loads"
    return InputError(
        f"{runs.path}: every run has the excitation or the earthquake of a training run; generate the test set {fix}"
    )
