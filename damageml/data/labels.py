"""Learning another array of a dataset in the place of its scenarios."""

from collections import Counter

import numpy as np

from damageml.data.runs import Runs
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.errors import InputError, unknown

SCENARIO = "scenario"
_UNLABELLED = "it has no label to learn"  # in the place of a run's status


def label_values(runs: Runs, label: str) -> Array:
    """One array of the dataset, with a row for each run."""
    dataset = runs.dataset
    by_run = [name for name in dataset.names if dataset.axes(name)[:1] == ("run",) and name not in dataset.signals]
    if label not in by_run:
        raise InputError(f"{runs.path}: {unknown('label', label, by_run)}")
    return runs[label]


def holds_numbers(runs: Runs, label: str) -> bool:
    """If not, it holds classes: text, or true and false."""
    return label_values(runs, label).dtype.kind in "fiu"


def take_classes_from(runs: Runs, label: str | None) -> None:
    """Let a label's classes stand for the scenarios. A run with an empty label is left out; numbers change nothing."""
    if label in (None, SCENARIO) or holds_numbers(runs, label):
        return
    values = runs[label]
    if values.ndim > 1:
        raise InputError(
            f"{runs.path}: {label} has several values a run, and a class is one; add an array that has one"
        )
    runs.label = label
    runs.scenario = values.astype(str).astype(object)
    runs.status = np.where((runs.scenario == "") & (runs.status == OK), _UNLABELLED, runs.status)


def leave_out_lone_classes(runs: Runs, hold_out: str) -> list[str]:
    """Leave out the classes that lie in one group or parent, which no split can both learn and test; and name them.

    Unlike a scenario's, the size of a class that comes from the response is not the user's to choose.
    """
    ok = runs.ok
    units = Counter(name for name, _ in set(zip(runs.scenario[ok], runs[hold_out][ok].tolist(), strict=True)))
    lone = sorted(name for name, count in units.items() if count == 1)
    if len(units) - len(lone) < 2:  # nothing would be left to tell apart, and the split says why
        return []
    runs.status = np.where(np.isin(runs.scenario, lone), _UNLABELLED, runs.status)
    return lone
