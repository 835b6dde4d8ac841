"""A recording as a sequence of parts, and the verdict on its latest state."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from damageml.data.quiet import Loudness, quiet_windows
from damageml.detectors.arrays import Arrays, added
from damageml.detectors.states import state_starts
from damageml.tasks.base import UNKNOWN, Verdict, as_unknown
from structsim.arrays import Array

if TYPE_CHECKING:
    from damageml.detectors.base import Detector

# A part is the least that is judged alone. Shorter ones would time a change better, but be slower and less sure.
_PART_SAMPLES = 2048
_PART_SECONDS = 10.0
_MOST_STRETCHES = 500  # whose evidence is kept apart, which bounds the memory for a recording that flickers for days


class JudgedStretch(NamedTuple):
    """Neighbouring parts of a recording that have one prediction."""

    first: int  # window
    parts: int
    verdict: Verdict  # on its last part
    evidence: Arrays
    loudness: Loudness

    @property
    def prediction(self) -> Any:
        return self.verdict["prediction"]

    def joined(self, later: "JudgedStretch") -> "JudgedStretch":
        loudness = max(self.loudness, later.loudness)
        evidence = added(self.evidence, later.evidence)
        return JudgedStretch(self.first, self.parts + later.parts, later.verdict, evidence, loudness)


def judged_parts(detector: "Detector", windows: Array, first: int = 0) -> list[JudgedStretch]:
    """Some successive windows of a recording, of which `first` came before, less those that are quiet among them."""
    samples = max(_PART_SAMPLES, _PART_SECONDS * (detector.inputs_.rate or 0))
    size = math.ceil(samples / windows.shape[2])
    rows = np.flatnonzero(~quiet_windows(windows))

    def judged(own: Array) -> JudgedStretch:
        part = windows[own]
        evidence = detector.evidence(part)
        return JudgedStretch(first + int(own[0]), 1, detector.judge(evidence), evidence, Loudness.of(part))

    return detector.each(judged, np.array_split(rows, max(len(rows) // size, 1)))


class RecordingHistory:
    """It takes a recording's parts in order, and keeps only what the verdict needs."""

    def __init__(self, detector: "Detector", window_seconds: float | None = None) -> None:
        self._detector = detector
        self._window_seconds = window_seconds
        self._task = detector.task
        self._stretches: list[JudgedStretch] = []
        self.windows = 0  # with the quiet ones

    @property
    def loudest(self) -> float:
        return max(stretch.loudness.level for stretch in self._stretches)

    def add(self, parts: Iterable[JudgedStretch], windows: int) -> None:
        """Go on with the parts that were made of so many windows."""
        self.windows += windows
        stretches = self._stretches
        for part in parts:
            if stretches and self._are_alike(stretches[-1], part):
                stretches[-1] = stretches[-1].joined(part)
            else:
                stretches.append(part)
            if len(stretches) > _MOST_STRETCHES:
                stretches[:2] = [stretches[0].joined(stretches[1])]

    def _are_alike(self, earlier: JudgedStretch, later: JudgedStretch) -> bool:
        same_state = earlier.prediction == later.prediction or not self._task.names_states
        return same_state and earlier.loudness.is_like(later.loudness)

    def verdict(self, start: float = 0.0) -> Verdict:
        """On the latest state, with any "change" that led to it and any "quiet" that was left out.

        start: the time of the first window, in seconds.
        """
        heard = self._heard()
        *earlier, latest = self._states(heard)
        verdict = self._pooled(latest)
        if verdict["prediction"] == UNKNOWN and "dead" not in verdict:
            verdict["reason"] = self._detector.sensor_fault(_evidence_of(latest)) or verdict["reason"]
        if earlier:
            verdict["change"] = self._change(earlier, latest, start)
        quiet = self.windows - sum(int(stretch.evidence["windows"]) for stretch in heard)
        if quiet:
            verdict["quiet"] = {"windows": quiet, "seconds": self._seconds(quiet)}
        return verdict

    def latest(self) -> Verdict:
        """The verdict without its explanations, which take time."""
        return self._pooled(self._states(self._heard())[-1])

    def _heard(self) -> list[JudgedStretch]:
        loudest = self.loudest
        return [stretch for stretch in self._stretches if not stretch.loudness.is_quiet_beside(loudest)]

    def _states(self, stretches: list[JudgedStretch]) -> list[list[JudgedStretch]]:
        """The stretches of each state. The last two are joined until the detector is sure that they differ."""
        if not self._task.names_states:
            return [stretches]
        predictions = [stretch.prediction for stretch in stretches]
        starts = state_starts(predictions, [stretch.parts for stretch in stretches], self._detector.healthy_label)
        states = [stretches[first:end] for first, end in pairwise([*starts, len(stretches)])]
        while len(states) > 1 and not self._differ(*states[-2:]):
            states[-2:] = [states[-2] + states[-1]]
        return states

    def _differ(self, earlier: list[JudgedStretch], later: list[JudgedStretch]) -> bool:
        before = self._pooled(earlier)
        after = self._pooled(later)
        if before["prediction"] == after["prediction"] or not self._task.is_sure(after, before["prediction"]):
            return False
        if self._task.is_sure(before, after["prediction"]):
            return True
        return bool(self._pooled(earlier + later)["prediction"] != after["prediction"])  # or it would hide the later

    def _pooled(self, stretches: Sequence[JudgedStretch]) -> Verdict:
        """The verdict on all their evidence together, unless it contradicts every part."""
        if len(stretches) == 1 and stretches[0].parts == 1:
            return dict(stretches[0].verdict)
        verdict = self._detector.judge(_evidence_of(stretches))
        said = list(dict.fromkeys(stretch.prediction for stretch in stretches))
        if verdict["prediction"] == UNKNOWN or not self._task.contradicts(verdict, said):
            return verdict
        if said == [UNKNOWN]:
            return as_unknown(verdict, stretches[-1].verdict["reason"])
        return as_unknown(
            verdict, f"its parts say {' or '.join(map(str, said))}, but together they look like {verdict['prediction']}"
        )

    def _change(self, earlier: list[list[JudgedStretch]], latest: list[JudgedStretch], start: float) -> dict[str, Any]:
        """A lone part before the latest state may straddle the change, so the state before that one is named."""
        before = self._pooled(earlier[-1])["prediction"]
        if len(earlier) > 1 and sum(stretch.parts for stretch in earlier[-1]) == 1:
            older = self._pooled(earlier[-2])["prediction"]
            if older != latest[-1].prediction:
                before = older
        window = latest[0].first
        seconds = self._seconds(window)
        return {"from": before, "window": window, "time": None if seconds is None else start + seconds}

    def _seconds(self, windows: int) -> float | None:
        return windows * self._window_seconds if self._window_seconds else None


def latest_verdict(detector: "Detector", parts: Sequence[JudgedStretch]) -> Verdict:
    """On the last state that some parts show."""
    history = RecordingHistory(detector)
    history.add(parts, sum(int(part.evidence["windows"]) for part in parts))
    return history.latest()


def _evidence_of(stretches: Sequence[JudgedStretch]) -> Arrays:
    return reduce(added, (stretch.evidence for stretch in stretches))
