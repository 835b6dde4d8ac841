"""A trained detector on a dataset."""

import math
from typing import Any, NamedTuple

import numpy as np

from damageml.channels import choose
from damageml.detectors.base import Detector
from damageml.examples import Examples
from damageml.persistence import load
from damageml.scores import scores
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.sensors.noise import SensorNoise
from structsim.settings import Whole, checked


class Verdicts(NamedTuple):
    votes: Array  # (run, class): how many windows chose each class
    verdict: Array  # (run,): the class that the windows' evidence, added up, favours


def judge(detector: Detector, examples: Examples, rows: Array) -> Verdicts:
    shape = len(examples.data), len(detector.classes_)
    votes, evidence = np.zeros(shape, int), np.zeros(shape)
    for windows, runs in examples.batches(rows):
        logs = detector.predict_log_proba(windows)
        np.add.at(votes, (runs, logs.argmax(axis=1)), 1)
        np.add.at(evidence, runs, logs)
    return Verdicts(votes[rows], evidence[rows].argmax(axis=1))


def score(detector: Detector, examples: Examples, rows: Array) -> dict[str, Any]:
    """A scenario that the detector does not know is scored too: all its windows count as wrong."""
    data = examples.data
    names = list(dict.fromkeys([*data.scenario[rows], *map(str, detector.classes_)]))
    numbers = {name: number for number, name in enumerate(names)}
    place = np.array([numbers[str(label)] for label in detector.classes_])
    judged = judge(detector, examples, rows)
    votes = np.zeros((len(rows), len(names)), int)
    votes[:, place] = judged.votes
    truth = np.array([numbers[label] for label in data.scenario[rows]])
    return scores(names, truth, votes, place[judged.verdict], data.group[rows])


def _loaded(detector: Any) -> Detector:
    """A detector, or the folder of one."""
    fitted = detector if isinstance(detector, Detector) else load(detector)
    fitted.check_fitted()
    return fitted


def _examples(detector: Detector, data: Dataset, added: SensorNoise, seed: int) -> Examples:
    """The dataset as the detector expects it, or an error that says how it differs."""
    expected = detector.inputs_
    if expected.rate and not math.isclose(expected.rate, data.rate, rel_tol=1e-6):
        raise InputError(f"{data.path} is sampled at {data.rate:g} Hz, and the detector expects {expected.rate:g} Hz")
    channels = expected.channels or choose(data)
    if len(channels) != expected.width:
        raise InputError(
            f"{data.path} has {len(channels)} channels, and the detector expects {expected.width} but was fitted "
            "without their names; train it with damageml.train"
        )
    examples = Examples(data, channels, expected.window, added, seed)
    if len(examples.usable) and expected.units not in (None, units := data.units("acceleration")):
        raise InputError(f"{data.path} is in {units}, and the detector expects {expected.units}")
    return examples


@checked
def evaluate(
    detector: Any, data: Any, *, noise: float = 0.0, snr: float | None = None, seed: Whole = 0
) -> dict[str, Any]:
    """A detector's scores on a dataset. Runs that share an excitation with its training runs are left out.

    So are those of its training earthquakes, if it was trained with parents held out.
    """
    detector = _loaded(detector)
    with opened(data) as dataset:
        examples = _examples(detector, dataset, SensorNoise(noise=noise, snr=snr), seed)
        seen = np.isin(dataset.group[examples.usable], detector.groups_)
        if detector.inputs_.parents and "parent" in dataset:
            seen |= np.isin(dataset["parent"][examples.usable], detector.inputs_.parents)
        if seen.all():
            raise InputError(
                f"{dataset.path}: every run has the excitation or the earthquake of a training run; "
                "generate the test set with another seed, or from other records"
            )
        unknown = sorted(set(dataset.scenario[examples.usable]) - set(map(str, detector.classes_)))
        left_out = {"seen_in_training": int(seen.sum()), "unusable": len(dataset) - len(seen)}
        return {**score(detector, examples, examples.usable[~seen]), "left_out": left_out, "unknown_scenarios": unknown}


@checked
def predict(detector: Any, data: Any) -> list[dict[str, Any]]:
    """A verdict on each run, with the share of its windows that agree. A run that cannot be judged says why."""
    detector = _loaded(detector)
    with opened(data) as dataset:
        examples = _examples(detector, dataset, SensorNoise(), 0)
        results: list[dict[str, Any]] = [
            {"run": run, "prediction": None, "status": "shorter than a window" if status == OK else status}
            for run, status in enumerate(dataset.status)
        ]
        labels = detector.classes_.tolist()
        for run, votes, verdict in zip(examples.usable, *judge(detector, examples, examples.usable), strict=True):
            total = int(votes.sum())
            results[run].update(
                prediction=labels[verdict], status=OK, agreement=int(votes[verdict]) / total, windows=total
            )
        return results
