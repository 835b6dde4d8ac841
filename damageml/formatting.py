"""Scores and times as people read them, for the terminal and the reports."""

from typing import Any


def percent(share: float | None) -> str:
    """One decimal, which never rounds an imperfect score up to 100%."""
    if share is None:
        return "-"
    return f"{min(share, 0.999) if share < 1 else 1:.1%}"


def between(ends: list[float]) -> str:
    return " to ".join(map(percent, ends))


def clock(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def headlines(metrics: dict[str, Any]) -> list[str]:
    lines = _of_classes(metrics) if "classes" in metrics else _of_alarms(metrics)
    return lines + metrics["caveats"]


def _of_classes(metrics: dict[str, Any]) -> list[str]:
    return [
        f"Accuracy on {metrics[unit]:,} {unit}{size}: {percent(metrics[f'{key}accuracy'])} (95% interval "
        f"{between(metrics[f'{key}interval'])})"
        for unit, key, size in (
            ("windows", "", f" of {metrics['window']:,} samples" if "window" in metrics else ""),
            ("runs", "run_", ""),
        )
    ]


def _of_alarms(metrics: dict[str, Any]) -> list[str]:
    found = "Damage found and placed" if "locations" in metrics else "Damage found"
    lines = [
        f"{title} in {own['windows']:,} {kind} windows: {percent(own['share'])} (95% interval "
        f"{between(own['interval'])}{more})"
        for title, kind, own, more in (
            ("False alarms", "healthy", metrics["false_alarms"], f"; {100 * metrics['asked']:g}% was asked for"),
            (found, "damaged", metrics["found"], ""),
        )
        if own["windows"]
    ]
    if metrics["smallest_found"]:
        lines.append(f"Losses from {percent(metrics['smallest_found'])} up are found nine times in ten or more")
    if metrics.get("size_error") is not None:
        lines.append(
            f"Sizes are off by {100 * metrics['size_error']:.1f} points, and {percent(metrics['coverage'])} lie "
            "within their 95% interval"
        )
    lines += [f"These sensors cannot tell apart {', '.join(names)}" for names in metrics.get("indistinguishable", ())]
    if never := metrics.get("never_damaged"):
        lines.append(
            f"Training never damaged {', '.join(never[:8])}{', ...' * (len(never) > 8)}, so nothing is found there"
        )
    return lines


def detail_table(metrics: dict[str, Any]) -> list[tuple[str, ...]]:
    """The scores by scenario or by location, under a header row."""
    if "locations" in metrics:
        rows = (
            (name, percent(own["found"]), percent(own["size_error"]), f"{own['windows']:,}")
            for name, own in metrics["locations"].items()
        )
        return [("location", "found and placed", "error in size", "windows"), *rows]
    if "alarms" in metrics:
        return [
            ("scenario", "alarms", "windows"),
            *((name, percent(own["share"]), f"{own['windows']:,}") for name, own in metrics["alarms"].items()),
        ]
    classes = (
        (
            name,
            *(percent(own[key]) for key in ("precision", "recall", "f1")),
            f"{own['support']:,}",
            percent(metrics["unknown"].get(name)),
        )
        for name, own in metrics["classes"].items()
    )
    return [("scenario", "precision", "recall", "F1", "windows", "runs called unknown"), *classes]


def changes(timeline: list[dict[str, Any]]) -> list[tuple[float, float, Any]]:
    """The start, the end and the prediction of each stretch that has one verdict."""
    stretches: list[tuple[float, float, Any]] = []
    for span in timeline:
        start = stretches.pop()[0] if stretches and stretches[-1][2] == span["prediction"] else span["start"]
        stretches.append((start, span["end"], span["prediction"]))
    return stretches
