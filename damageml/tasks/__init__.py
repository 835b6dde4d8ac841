"""What each kind of detector learns from a dataset, and how it is scored on one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from damageml.data.examples import Examples
from damageml.detectors.base import UNKNOWN, Detector, one_thread
from damageml.detectors.classifier import Classifier
from damageml.detectors.locator import Locator
from damageml.detectors.novelty import Novelty
from damageml.tasks.scores import alarm_scores, calibration_error, location_scores, scores
from structsim.arrays import Array
from structsim.dataset.reader import Dataset
from structsim.errors import InputError, unknown

HEALTHY = "healthy", "undamaged", "intact", "baseline"


def targets(detector: Detector, data: Dataset) -> Array:
    """For each row of the dataset."""
    if not isinstance(detector, Locator):
        return data.scenario.astype(str)
    if "loss" not in data:
        raise InputError(f"{data.path} stores no losses, so a locator cannot use it; simulate one such as asce-braces")
    if (known := getattr(detector, "inputs_", None)) and known.locations not in ((), tuple(data["location"])):
        raise InputError(f"{data.path} has other locations than the detector")
    return data["loss"]


def labelled(detector: Detector, examples: Examples) -> Array:
    """The usable rows that have a target. A swap or a release has no loss."""
    rows = examples.usable
    if isinstance(detector, Locator):
        rows = rows[np.isfinite(targets(detector, examples.data)[rows]).all(axis=1)]
    if not len(rows):
        raise InputError(f"{examples.data.path} has only swaps and releases, which have no loss to learn")
    return rows


def healthy_rows(data: Dataset, name: str | None) -> Array:
    """A mask of the named scenario; or else of one that is called healthy, has no damage, or is the only one."""
    names = list(dict.fromkeys(data.scenario))
    if name is not None and name not in names:
        raise unknown("scenario", name, names)
    if name is None:
        name = next((one for one in names if one.lower() in HEALTHY), None)
    if name is None and "loss" in data:
        listed = np.array(
            [not getattr(data, "dataset", data).study.get("scenarios", {}).get(one, True) for one in names]
        )
        name = names[listed.argmax()] if listed.any() else None
    elif name is None and len(names) == 1:
        name = names[0]
    if name is None:
        raise InputError(f"{data.path}: none of {', '.join(names)} is known to be healthy; name one with --healthy")
    return np.asarray(data.scenario == name)


def score(detector: Detector, examples: Examples, rows: Array, healthy: str | None = None) -> dict[str, Any]:
    with one_thread():
        return _score(detector, examples, rows, healthy)


def _score(detector: Detector, examples: Examples, rows: Array, healthy: str | None) -> dict[str, Any]:
    data = examples.data
    if isinstance(detector, Classifier):
        return _classification(detector, examples, rows)
    runs = examples.index(rows)[0]
    groups = data.group[runs]
    if isinstance(detector, Locator):
        found, alarms = map(np.concatenate, zip(*map(detector.losses_and_alarms, _each(examples, rows)), strict=True))
        return location_scores(detector, targets(detector, data)[runs], found, alarms, groups) | {"runs": len(rows)}
    assert isinstance(detector, Novelty)
    alarms = np.concatenate([detector.alarm(windows) for windows in _each(examples, rows)])
    try:
        well = healthy_rows(data, healthy)[runs]
    except InputError:
        if healthy or "loss" not in data:
            raise
        well = np.zeros(len(runs), bool)
    severity = np.nan_to_num(data["loss"].max(axis=1))[runs] if "loss" in data else np.zeros(len(runs))
    return alarm_scores(alarms, well, data.scenario[runs], severity, groups) | {
        "runs": len(rows),
        "asked": detector.false_alarms,
    }


def _each(examples: Examples, rows: Array) -> Iterator[Array]:
    return (chunk for _, chunk in examples.windows(rows, examples.data.group).chunks())


def _classification(detector: Classifier, examples: Examples, rows: Array) -> dict[str, Any]:
    """A scenario that the detector does not know is scored too: all its windows count as wrong."""
    data = examples.data
    names = list(dict.fromkeys([*data.scenario[rows], *map(str, detector.classes_)]))
    numbers = {name: number for number, name in enumerate(names)}
    place, truth = (
        np.array([numbers[str(label)] for label in labels]) for labels in (detector.classes_, data.scenario[rows])
    )
    runs = np.repeat(np.arange(len(rows)), data.length[rows] // examples.window)
    logits, products = [], dict[int, Any]()
    strange = np.zeros(len(rows), bool)
    for part, windows in examples.windows(rows, data.group).chunks():
        logits.append(detector.scores(windows))
        for run in np.unique(runs[part]).tolist() if detector.familiarity_ else ():
            assert detector.familiarity_
            products[run] = products.get(run, 0) + detector.familiarity_.products(windows[runs[part] == run])
            if part.stop >= len(runs) or runs[part.stop] != run:
                count = data.length[rows[run]] // examples.window
                strange[run] = detector.familiarity_.strangeness(products.pop(run), count, examples.window) > 1
    raw = np.concatenate(logits)
    votes, sums = np.zeros((len(rows), len(names)), int), np.zeros((len(rows), raw.shape[1]))
    np.add.at(votes, (runs, place[raw.argmax(axis=1)]), 1)
    np.add.at(sums, runs, raw)
    confidence = np.exp(detector.calibration_.log_probabilities(raw).max(axis=1))
    return scores(names, truth, votes, place[sums.argmax(axis=1)], data.group[rows]) | {
        "calibration_error": calibration_error(confidence, place[raw.argmax(axis=1)] == truth[runs]),
        UNKNOWN: {name: float(strange[truth == numbers[name]].mean()) for name in dict.fromkeys(data.scenario[rows])},
    }
