"""Shares, times and verdicts as people read them, for the terminal and the reports."""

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
    return str(result["prediction"]) if is_judged(result) else f"({result['status']})"


def stretches(timeline: list[dict[str, Any]]) -> list[Stretch]:
    """A timeline, with neighbours that have the same verdict joined."""
    joined: list[Stretch] = []
    for span in timeline:
        if joined and joined[-1].prediction == span["prediction"]:
            joined[-1] = joined[-1]._replace(end=span["end"])
        else:
            joined.append(Stretch(span["start"], span["end"], span["prediction"]))
    return joined
