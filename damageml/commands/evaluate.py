"""A trained detector on a dataset."""

import math
from typing import Any

import numpy as np

from damageml.commands import steps
from damageml.data.channels import choose
from damageml.data.examples import Examples, Window, check_accelerations
from damageml.data.inputs import Inputs
from damageml.data.labels import SCENARIO, class_names, label_values, take_classes_from
from damageml.data.runs import Runs, opened_runs
from damageml.data.sources import is_simulated
from damageml.data.windows import WINDOW
from damageml.detectors.base import Detector
from damageml.detectors.own.models import is_torch_module
from damageml.detectors.own.ready import is_own_model, ready_detector
from damageml.persistence.format import loaded
from damageml.tasks.base import Metrics
from damageml.tasks.caveats import NO_BASELINE, limits
from damageml.tasks.regression import Regression
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.measured.reading import RATE_TOLERANCE
from structsim.sensors.noise import SensorNoise
from structsim.settings import OneOrMore, Whole, checked


@checked
def evaluate(
    detector: Any,
    data: Any,
    *,
    noise: float = 0.0,
    snr: float | None = None,
    healthy: str | None = None,
    seed: Whole = 0,
    **own: Any,
) -> Metrics:
    """Score a trained detector on a dataset. Runs that share an excitation with its training runs are left out.

    So are those of its training earthquakes, if it was trained with parents held out.

    Args:
        detector: A fitted `Detector`, its folder, or a scikit-learn estimator or torch module that you have trained.
        data: A dataset, or the path of one.
        noise: Sensor noise to add, as a share of each run's largest channel RMS.
        snr: Sensor noise to add, as each channel's signal-to-noise ratio in dB.
        healthy: The healthy scenario, if its name does not say so.
        seed: Seeds the added noise.
        **own: For a model that you have trained. `trained_on` is needed: the groups of its training windows, or `[]`
            if it has met none of these. `window`, `channels`, `fuse` and `label` are those that you gave `windows`.
            `classes` names its numbered classes, if they are not the dataset's in alphabetical order.

    Returns:
        The scores, with the keys of metrics.json. Shares are from 0 to 1.

    Example:
        ```python
        X, y, groups = damageml.windows("data.h5", 1024, runs=damageml.split("data.h5").train)
        scores = damageml.evaluate(pipeline.fit(X, y), "data.h5", window=1024, trained_on=groups)
        ```
    """
    if is_own_model(detector):
        detector = _as_trained(detector, data, **own)
    elif own:
        raise InputError(f"{', '.join(own)} is only for a model that you have trained; a detector remembers its own")
    detector = loaded(detector)
    with opened_runs(data, detector.inputs_.window) as runs:
        if not isinstance(detector.task, Regression):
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


@checked
def _as_trained(
    model: Any,
    data: Any,
    *,
    trained_on: Any = None,
    window: Window = WINDOW,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    label: str = SCENARIO,
    classes: list[str] | None = None,
) -> Detector:
    groups = np.asarray(trained_on)
    if groups.ndim != 1 or (len(groups) and groups.dtype.kind not in "iu"):
        raise InputError(
            "say what the model was trained on, so that those runs are left out: trained_on takes the groups that "
            "damageml.windows gave, or [] if it has met none of these runs"
        )
    with opened_runs(data, window) as runs:
        if len(groups) and groups.max() < len(runs) and not runs.is_among(groups).any():
            raise InputError("trained_on looks like row numbers; give the groups that damageml.windows gave")
        chosen = choose(runs.dataset, channels, fuse=fuse)
        values = label_values(runs, label)
        if classes is None and (values.dtype.kind == "U" or hasattr(model, "classes_")):
            classes = class_names(values)
    if is_torch_module(model):
        from damageml.papers.networks.trained import TrainedModule

        model = TrainedModule(model, classifies=classes is not None)
    sensors = {name: list(own) for name, own in chosen.items()}
    inputs = Inputs(window=window, width=len(chosen), channels=sensors, label=label)
    return ready_detector(model, inputs, np.unique(groups.astype(np.int64)), classes)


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
