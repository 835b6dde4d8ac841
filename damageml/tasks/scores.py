"""Scores of a detector on labelled runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv, stdtrit

from structsim.arrays import Array

_RELIABLY = 0.9


def scores(classes: Sequence[str], truth: Array, votes: Array, verdicts: Array, groups: Array) -> dict[str, Any]:
    """Scores by window and by run. For each run: its true class, its windows' votes by class, and its verdict."""
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, truth, votes)
    hits, support, called = np.diagonal(confusion), confusion.sum(axis=1), confusion.sum(axis=0)

    def ratio(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    by_class = {
        name: {
            "precision": ratio(hits[k], called[k]),
            "recall": ratio(hits[k], support[k]),
            "f1": ratio(2 * hits[k], support[k] + called[k]),
            "support": int(support[k]),
        }
        for k, name in enumerate(classes)
    }
    return {
        "accuracy": float(hits.sum() / support.sum()),
        "interval": interval(votes[np.arange(len(truth)), truth], votes.sum(axis=1), groups),
        "balanced_accuracy": float((hits[support > 0] / support[support > 0]).mean()),
        "run_accuracy": float((verdicts == truth).mean()),
        "run_interval": interval(verdicts == truth, np.ones(len(truth)), groups),
        "windows": int(support.sum()),
        "runs": len(truth),
        "classes": by_class,
        "confusion": confusion.tolist(),
    }


def interval(hits: Array, trials: Array, groups: Array) -> list[float]:
    """A 95% interval for a proportion whose trials come in correlated groups (Korn and Graubard, 1998).

    It is Clopper and Pearson's, for as many independent trials as would give the spread seen between groups.
    """
    _, group = np.unique(groups, return_inverse=True)
    hits, trials = np.bincount(group, hits), np.bincount(group, trials)
    count, total = len(hits), trials.sum()
    if count < 2:
        return [0.0, 1.0]
    share = hits.sum() / total
    variance = count / (count - 1) * ((hits - share * trials) ** 2).sum() / total**2
    size = min(share * (1 - share) / variance, total) if variance else total
    size *= (stdtrit(total - 1, 0.975) / stdtrit(count - 1, 0.975)) ** 2
    good, bad = size * share, size * (1 - share)
    return [
        float(betaincinv(good, bad + 1, 0.025)) if good else 0.0,
        float(betaincinv(good + 1, bad, 0.975)) if bad else 1.0,
    ]


def calibration_error(confidence: Array, right: Array) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    return float(np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(right))


def _share(hits: Array, groups: Array) -> dict[str, Any]:
    found = {"share": float(hits.mean()), "interval": interval(hits, np.ones(len(hits)), groups)} if len(hits) else {}
    return {"share": None, "interval": None, **found, "windows": len(hits)}


def _detection(right: Array, well: Array, severity: Array, alarms: Array, groups: Array) -> dict[str, Any]:
    """What the detectors that raise alarms share. `right` is no alarm where all is well, and a hit elsewhere."""
    sized = np.flatnonzero(~well & (severity > 0))
    sized = sized[np.argsort(severity[sized], kind="stable")]
    values, hits = severity[sized], right[sized]
    edges = (
        np.unique(values) if len(np.unique(values)) <= 12 else values[-1] * np.append(0, np.geomspace(0.02, 0.75, 11))
    )
    bins = [rows for k in range(len(edges)) if (rows := np.searchsorted(edges, values, "right") == k + 1).any()]
    rising = isotonic_regression(hits * 1.0).x if len(hits) else hits
    return {
        "accuracy": float(right.mean()),
        "interval": interval(right, np.ones(len(right)), groups),
        "windows": len(right),
        "false_alarms": _share(alarms[well], groups[well]),
        "found": _share(right[~well], groups[~well]),
        "detection_curve": {
            "severity": [float(values[rows].mean()) for rows in bins],
            "found": [float(hits[rows].mean()) for rows in bins],
            "windows": [int(rows.sum()) for rows in bins],
        },
        "smallest_found": float(values[(rising >= _RELIABLY).argmax()]) if (rising >= _RELIABLY).sum() >= 10 else None,
    }


def alarm_scores(alarms: Array, well: Array, scenarios: Array, severity: Array, groups: Array) -> dict[str, Any]:
    by_scenario = {
        name: _share(alarms[scenarios == name], groups[scenarios == name]) for name in dict.fromkeys(scenarios)
    }
    return _detection(alarms != well, well, severity, alarms, groups) | {"alarms": by_scenario}


def location_scores(locator: Any, loss: Array, found: Array, alarms: Array, groups: Array) -> dict[str, Any]:
    """Damage is found if it raises an alarm, and the largest loss is put where there is one."""
    well, damaged, rows = loss.max(axis=1) == 0, loss > 0, np.arange(len(loss))
    placed, (low, high) = damaged[rows, found.argmax(axis=1)], locator.bounds(found)
    right, names = np.where(well, ~alarms, alarms & placed), locator.locations
    hit = np.flatnonzero(~well)[np.argsort(loss.max(axis=1)[~well], kind="stable")]

    def mean(values: Array) -> float | None:
        return float(values.mean()) if values.size else None

    return _detection(right, well, loss.max(axis=1), alarms, groups) | {
        "asked": locator.false_alarms,
        "placed": mean(placed[~well]),
        "size_error": mean(np.abs(found - loss)[damaged]),
        "coverage": mean(((low <= loss) & (loss <= high))[damaged]),
        "indistinguishable": locator.indistinguishable,
        "never_damaged": [name for name, learnt in zip(names, locator.learnt_, strict=True) if not learnt],
        "locations": {
            name: {
                "found": mean(right[own]),
                "size_error": mean(np.abs(found - loss)[own, k]),
                "windows": int(own.sum()),
            }
            for k, (name, own) in enumerate(zip(names, damaged.T, strict=True))
        },
        "examples": [
            {
                "true": {names[k]: float(loss[row, k]) for k in np.flatnonzero(loss[row])},
                "found": dict(zip(names, found[row].tolist(), strict=True)),
            }
            for row in (hit[(len(hit) * np.array([0.1, 0.4, 0.9])).astype(int)] if len(hit) else ())
        ],
    }
