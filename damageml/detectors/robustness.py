"""A detector's test of itself: its verdicts under everyday changes, and the smallest change that it notices."""

import bisect
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from damageml.data.changes import EVERYDAY, slowed
from damageml.data.windows import cut
from damageml.detectors.base import Detector
from damageml.tasks.base import UNKNOWN
from structsim.arrays import Array

# Each recording is judged about 11 times, so few are used, and only their start. That shows gross faults, and is quick.
RECORDINGS = 5
_SAMPLES = 1 << 13  # or one window, if that is longer
SHIFTS = (0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)  # falls of frequency. The last is a loss of over a third
_MISSED = 0.2  # the share of recordings in which a shift may go unnoticed


def robustness(
    detector: Detector, signals: Sequence[Array], rate: float, expected: Any, seed: int = 0
) -> dict[str, Any]:
    """From signals, each (channel, time), that the detector has not met and should all call `expected`."""
    signals = [_shortened(detector, signal) for signal in signals[:RECORDINGS]]
    rng = np.random.default_rng(seed)
    tried = {name: change for name, change in EVERYDAY.items() if rate >= change.least_rate}
    altered = (change.apply(signal, rate, rng) for change in tried.values() for signal in signals)
    answers = iter(_each_said(detector, chain(signals, altered)))  # in one call, so that no core waits between changes
    unchanged = list(islice(answers, len(signals)))
    changes = {"none": _tally("", unchanged, expected)}
    for name, change in tried.items():
        changes[name] = _tally(change.size, list(islice(answers, len(signals))), expected)
    passed = [signal for signal, said in zip(signals, unchanged, strict=True) if said == expected]
    shift = smallest_noticed_shift(detector, passed, expected) if passed else None
    return {
        "state": str(expected),
        "recordings": len(signals),
        "seconds": float(np.mean([signal.shape[1] for signal in signals]) / rate),
        "changes": changes,
        "noticed_shift": shift,
        "blind": bool(passed) and shift is None,
    }


def pooled(tests: Sequence[dict[str, Any] | None]) -> dict[str, Any] | None:
    """The tests of several trainings as one. The counts add up, and the shift is that which all of them noticed."""
    made = [test for test in tests if test]
    if not made:
        return None
    changes = {
        name: own | {key: sum(test["changes"][name][key] for test in made) for key in ("right", "unknown", "wrong")}
        for name, own in made[0]["changes"].items()
    }
    shifts = [test["noticed_shift"] for test in made]
    return made[0] | {
        "recordings": sum(test["recordings"] for test in made),
        "changes": changes,
        "noticed_shift": None if None in shifts else max(shifts),
        "blind": any(test["blind"] for test in made),
    }


def smallest_noticed_shift(detector: Detector, signals: Sequence[Array], expected: Any) -> float | None:
    """The least of `SHIFTS` that changes the verdict on signals that are now called `expected`. None if it is blind.

    It is found by bisection, which takes it that a larger shift is noticed too.
    """
    signals = [_shortened(detector, signal) for signal in signals[:RECORDINGS]]

    def is_noticed(fall: float) -> bool:
        missed = _each_said(detector, [slowed(signal, fall) for signal in signals]).count(expected)
        return missed <= _MISSED * len(signals)

    place = bisect.bisect_left(SHIFTS, True, key=is_noticed)
    return SHIFTS[place] if place < len(SHIFTS) else None


def _shortened(detector: Detector, signal: Array) -> Array:
    window = detector.inputs_.window
    windows = max(min(signal.shape[1], _SAMPLES) // window, 1)
    return signal[:, : windows * window]


def _each_said(detector: Detector, signals: Iterable[Array]) -> list[Any]:
    return detector.each(lambda signal: _said(detector, signal), signals)


def _said(detector: Detector, signal: Array) -> Any:
    windows = cut(signal.astype(np.float32), min(detector.inputs_.window, signal.shape[1]))
    return detector.judge(detector.evidence(windows))["prediction"]


def _tally(size: str, said: list[Any], expected: Any) -> dict[str, Any]:
    right = said.count(expected)
    unknown = said.count(UNKNOWN)
    return {"size": size, "right": right, "unknown": unknown, "wrong": len(said) - right - unknown}
