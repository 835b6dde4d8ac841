"""Shares, times and verdicts as people read them, for the terminal and the reports."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple


class Stretch(NamedTuple):
    """A part of a recording that has one verdict."""

    start: float  # s
    end: float  # s
    prediction: Any


def percent(share: float | None) -> str:
    """One decimal, which never rounds an imperfect score up to 100%."""
    if share is None:
        return "-"
    shown = min(share, 0.999) if share < 1 else 1
    return f"{shown:.1%}"


def between(ends: list[float]) -> str:
    return " to ".join(map(percent, ends))


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def is_judged(result: dict[str, Any]) -> bool:
    """Whether one of `predict`'s results has a verdict. If not, its status says why."""
    return result["prediction"] is not None


def verdict_cell(result: dict[str, Any]) -> str:
    if not is_judged(result):
        return f"({result['status']})"
    if "change" in result:
        return f"{result['prediction']} since {clock(result['change']['time'])}"
    return str(result["prediction"])


def remarks(verdict: dict[str, Any]) -> list[str]:
    """The sentences that go wherever a verdict of `predict` goes, without their full stops."""
    lines = []
    if "change" in verdict:
        change = verdict["change"]
        lines.append(f"It changed from {change['from']} to {verdict['prediction']} at about {clock(change['time'])}")
    if verdict.get("reason"):
        lines.append(f"Reason: {verdict['reason']}")
    if verdict.get("rules_out"):
        lines.append(f"Rules out: {_excluded(verdict['rules_out'])}")
    if "quiet" in verdict:
        lines.append(f"Left out as quiet: {verdict['quiet']['seconds']:,.1f} s that hold only the sensors' noise")
    if "caution" in verdict:
        lines.append(f"Caution: {verdict['caution']}")
    return lines


def _excluded(rules_out: str | float) -> str:
    """A number is a loss of stiffness. It is rounded up, since a smaller one is not excluded."""
    if isinstance(rules_out, str):
        return rules_out
    return f"a loss of {math.ceil(100 * rules_out)}% or more" if rules_out < 1 else "no loss, however large"


def numbered_remarks(verdicts: Iterable[dict[str, Any]]) -> dict[str, int]:
    """The notes under a table of verdicts. Each comes once, since many verdicts share them."""
    distinct = dict.fromkeys(remark for verdict in verdicts for remark in remarks(verdict))
    return {remark: number for number, remark in enumerate(distinct, 1)}


def marks(verdict: dict[str, Any], notes: dict[str, int]) -> str:
    """The numbers of a verdict's own notes."""
    return ", ".join(map(str, sorted(notes[remark] for remark in remarks(verdict))))


def stretches(verdict: dict[str, Any]) -> list[Stretch]:
    """A verdict's timeline, with neighbours that agree joined. The last begins at the change, which is timed closer."""
    joined: list[Stretch] = []
    for span in verdict.get("timeline", []):
        if joined and joined[-1].prediction == span["prediction"]:
            joined[-1] = joined[-1]._replace(end=span["end"])
        else:
            joined.append(Stretch(span["start"], span["end"], span["prediction"]))
    if len(joined) > 1 and "change" in verdict:
        *older, before, latest = joined
        time = verdict["change"]["time"]
        if latest.prediction == verdict["prediction"] and before.start < time < latest.end:
            return [*older, before._replace(end=time), latest._replace(start=time)]
    return joined
