"""The steps that several commands share."""

from typing import Any

import numpy as np
from sklearn.base import clone

from damageml.data.examples import Examples, examples_of
from damageml.data.runs import Runs
from damageml.data.windows import SHORTEST, WINDOW
from damageml.detectors.base import Cutter, Detector
from damageml.detectors.own.models import as_detector
from damageml.detectors.robustness import RECORDINGS, robustness
from damageml.tasks.base import Metrics
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.linalg.threads import one_thread


def unfitted(detector: Any) -> Detector:
    """A new detector, from a name or from the user's model, or with the parameters of a Detector."""
    fresh: Detector = clone(as_detector(detector))
    fresh.check_parameters()
    return fresh


def examples_to_split(runs: Runs, window: int | None, **options: Any) -> Examples:
    """Until a detector has chosen its window, a usual one decides which runs are too short to use."""
    usual = max(min(WINDOW, int(np.median(runs.length))), SHORTEST)
    return examples_of(runs, window or usual, **options)


def cutter(detector: Detector, examples: Examples, rows: Array) -> tuple[Cutter, int]:
    """What a detector chooses its window from: some runs' windows of any length, and the longest that all have."""
    targets = detector.task.targets(examples.runs)
    longest = int(examples.runs.length[rows].min())
    return lambda window: examples.with_window(window).windows(rows, targets), longest


def usable_test_rows(examples: Examples, test: Array) -> Array:
    rows = np.intersect1d(test, examples.usable)
    if not len(rows):
        raise InputError(f"{examples.runs.path}: no test run is as long as the training runs; give a shorter window")
    return rows


def self_test(detector: Detector, examples: Examples, test: Array, seed: int) -> Metrics | None:
    """Its robustness, on some healthy test runs. A classifier that has no healthy class is tested on its first."""
    runs = examples.runs
    expected = detector.healthy_label
    scenario = detector.inputs_.healthy
    if expected is None:
        expected = scenario = runs.scenario[test[0]]
    rows = test[runs.scenario[test] == scenario]
    if not len(rows):
        return None
    chosen = rows[:: max(len(rows) // RECORDINGS, 1)][:RECORDINGS]
    return robustness(detector, [examples.signal(row) for row in chosen.tolist()], runs.rate, expected, seed)


def score(detector: Detector, examples: Examples, rows: Array, healthy: str | None = None) -> Metrics:
    with one_thread():
        return detector.task.score(detector, examples, rows, healthy)
