"""Scores of a detector on labelled runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from structsim.arrays import Array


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


def percent(share: float | None) -> str:
    """One decimal, which never rounds an imperfect score up to 100%."""
    if share is None:
        return "-"
    return f"{min(share, 0.999) if share < 1 else 1:.1%}"


def headlines(metrics: dict[str, Any]) -> list[str]:
    lines = []
    for unit, key in (("windows", ""), ("runs", "run_")):
        low, high = map(percent, metrics[f"{key}interval"])
        lines.append(
            f"Accuracy on {metrics[unit]:,} {unit}: {percent(metrics[f'{key}accuracy'])} (95% interval {low} to {high})"
        )
    return lines


def class_table(metrics: dict[str, Any]) -> list[tuple[str, ...]]:
    """The scores by class, under a header row."""
    rows = [
        (name, *(percent(own[key]) for key in ("precision", "recall", "f1")), f"{own['support']:,}")
        for name, own in metrics["classes"].items()
    ]
    return [("scenario", "precision", "recall", "F1", "windows"), *rows]
