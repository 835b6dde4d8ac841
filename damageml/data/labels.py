"""Learning another array of a dataset in the place of its scenarios."""

from collections import Counter

import numpy as np

from damageml.data.runs import Runs
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.errors import InputError, unknown

SCENARIO = "scenario"
_UNLABELLED = "it has no label to learn"  # in the place of a run's status


def run_array(runs: Runs, name: str, role: str = "array") -> Array:
    """One array of the dataset, with a row for each run."""
    dataset = runs.dataset
    by_run = [name for name in dataset.names if dataset.axes(name)[:1] == ("run",) and name not in dataset.signals]
    if name not in by_run:
        raise InputError(f"{runs.path}: {unknown(role, name, by_run)}")
    return runs[name]


def label_values(runs: Runs, label: str) -> Array:
    """Numbers as they are, and classes as text."""
    values = run_array(runs, label, "label")
    return values if values.dtype.kind in "fiu" else values.astype(str)


def class_names(values: Array) -> list[str]:
    """In the order that numbers them, which a model's training and its test must share."""
    return sorted(set(values.astype(str).ravel().tolist()) - {""})


def rows_with_values(values: Array, rows: Array) -> Array:
    """Those of the rows whose text is not empty, or whose numbers are all finite. `values` has a row for each run."""
    is_known = np.isfinite(values[rows]) if values.dtype.kind in "fiu" else values[rows] != ""
    return np.asarray(rows[is_known.reshape(len(rows), -1).all(axis=1)]) if len(rows) else rows


def labelled_rows(runs: Runs, label: str, rows: Array) -> Array:
    """Those of the rows that have a value of the label."""
    found = rows_with_values(label_values(runs, label), rows)
    if len(rows) and not len(found):
        raise InputError(f"{runs.path} has no run with a value of {label}")
    return found


def holds_numbers(runs: Runs, label: str) -> bool:
    """If not, it holds classes: text, or true and false."""
    return label_values(runs, label).dtype.kind in "fiu"


def take_classes_from(runs: Runs, label: str | None) -> None:
    """Let a label's classes stand for the scenarios. A run with an empty label is left out."""
    if label is None or label == SCENARIO:
        return
    values = label_values(runs, label)
    if values.ndim > 1:
        raise InputError(
            f"{runs.path}: {label} has several values a run, and a class is one; add an array that has one"
        )
    runs.label = label
    runs.scenario = values.astype(str).astype(object)
    runs.status = np.where((runs.scenario == "") & (runs.status == OK), _UNLABELLED, runs.status)


def leave_out_lone_classes(runs: Runs, unit: str) -> list[str]:
    """Leave out the classes that lie in one group or parent, which no split can both learn and test; and name them.

    Unlike a scenario's, the size of a class that comes from the response is not the user's to choose.
    """
    ok = runs.ok
    units = Counter(name for name, _ in set(zip(runs.scenario[ok], runs[unit][ok].tolist(), strict=True)))
    lone = sorted(name for name, count in units.items() if count == 1)
    if len(units) - len(lone) < 2:  # nothing would be left to tell apart, and the split says why
        return []
    runs.status = np.where(np.isin(runs.scenario, lone), _UNLABELLED, runs.status)
    return lone
