"""The two sides of a split as metrics.json holds them for its figures: their runs, and the conditions of those."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from damageml.data.conditions import Condition, is_known
from damageml.data.runs import Runs
from damageml.data.splits import GROUP, PARENT, Split
from structsim.arrays import Array
from structsim.labels import quantity_of

SIDES = {"-": "left out", "t": "training", "T": "test"}  # by the letter that stands for each
_LEFT_OUT, _TRAINING, _TEST = SIDES

# More than these would be too small to see.
_MOST_SCENARIOS = 30
_MOST_RUNS = 200
_MOST_CONDITIONS = 12
_MOST_VALUES = 12  # that get a bar each. More numbers are binned, and of more names the rarest are pooled
_BINS = 16
_MOST_COLUMNS = 16  # of a factor for each floor or member. All are drawn alike, and a tower has thousands
_OTHERS = "(all others)"


def side_letters(runs: Runs, sides: Split) -> dict[str, Any]:
    """By scenario, a letter for every `step`-th run."""
    letters = np.full(len(runs), _LEFT_OUT)
    letters[sides.train] = _TRAINING
    letters[sides.test] = _TEST
    found = {}
    for name in list(dict.fromkeys(runs.scenario))[:_MOST_SCENARIOS]:
        own = letters[runs.scenario == name]
        step = math.ceil(len(own) / _MOST_RUNS)
        found[str(name)] = {"step": step, "runs": "".join(own[::step])}
    return found


def side_conditions(runs: Runs, sides: Split, hold_out: str, covariates: Iterable[str]) -> dict[str, Any]:
    """By array, how often each side has its values: of what was held out, of the covariates, and of all that varies."""
    arrays = {}
    if hold_out not in (GROUP, PARENT):
        held = Condition.of(hold_out, runs)
        arrays[held.array] = held.values(runs)
    for name in (*covariates, *runs.dataset.swept, *runs.dataset.varied):
        if name in runs and name not in arrays:
            arrays[name] = _some_values(runs, name)
    conditions = {}
    for name, values in list(arrays.items())[:_MOST_CONDITIONS]:
        train, test = (_known(values[rows].ravel()) for rows in sides)
        if len(train) and len(test):
            conditions[name] = {"label": quantity_of(runs.dataset, name).label, **_counts(train, test)}
    return conditions


def _some_values(runs: Runs, name: str) -> Array:
    if len(runs.dataset.axes(name)) == 1:
        return runs[name]
    return runs.dataset.read(name, np.s_[:, :_MOST_COLUMNS])[runs.stored_row]


def _known(values: Array) -> Array:
    if values.dtype.kind in "fiu":
        return values[np.isfinite(values)].astype(float)
    texts = values.astype(str)
    return texts[is_known(texts)]


def _counts(train: Array, test: Array) -> dict[str, Any]:
    """At some "values", or between some "edges"."""
    sides = {"train": train, "test": test}
    values, counts = np.unique(np.concatenate([train, test]), return_counts=True)
    if len(values) > _MOST_VALUES and values.dtype.kind == "f":
        edges = _edges(train, test)
        return {"edges": edges.tolist()} | {side: np.histogram(own, edges)[0].tolist() for side, own in sides.items()}
    if len(values) > _MOST_VALUES:
        commonest = values[np.sort(np.argsort(-counts, kind="stable")[: _MOST_VALUES - 1])]
        sides = {side: np.where(np.isin(own, commonest), own, _OTHERS) for side, own in sides.items()}
        values = np.append(commonest, _OTHERS)
    tallies = {side: [int(np.sum(own == value)) for value in values] for side, own in sides.items()}
    return {"values": values.tolist(), **tallies}


def _edges(train: Array, test: Array) -> Array:
    """Of equal bins. If the sides do not overlap, an edge lies between them, so that no bin suggests that they do."""
    low = min(train.min(), test.min())
    high = max(train.max(), test.max())
    gap = min(train.max(), test.max()), max(train.min(), test.min())
    if gap[0] >= gap[1]:
        return np.linspace(low, high, _BINS + 1)
    border = sum(gap) / 2
    width = (high - low) / _BINS
    steps = np.arange(math.floor((low - border) / width), math.ceil((high - border) / width) + 1)
    edges = border + width * steps
    edges[[0, -1]] = min(edges[0], low), max(edges[-1], high)  # against round-off
    return np.asarray(edges)
