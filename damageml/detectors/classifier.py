"""What the detectors that name a scenario share: calibrated probabilities, and the answer "unknown"."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from damageml.data.folds import blocks
from damageml.data.windows import Windows, shaped
from damageml.detectors.arrays import Arrays, added, inside, under
from damageml.detectors.base import Detector
from damageml.detectors.calibration import ScoreCalibration
from damageml.detectors.margins import Margins, Scatter, ScoreBaseline
from damageml.detectors.open_set import OpenSetTest
from damageml.tasks.base import UNKNOWN, Task, Verdict, as_unknown
from damageml.tasks.classes import CalibratedClassification, ClassAnswers
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.linalg.threads import one_thread

_FEWEST_TO_ALIGN = 10  # recordings. Fewer are cut into pieces, to show how much the scores vary


class Validation(NamedTuple):
    """Scores for training windows, each from a model that had not seen its group."""

    rows: Array
    scores: Array

    def error(self, truth: Array) -> float:
        """The mean over classes."""
        own = truth[self.rows]
        if not len(own):
            return 1.0
        wrong = self.scores.argmax(axis=1) != own
        return float(np.mean([wrong[own == label].mean() for label in np.unique(own)]))


class Classifier(ClassifierMixin, Detector):
    """`predict` names the nearest class of each window. `verdict` judges a recording, and may answer "unknown".

    A subclass writes the four abstract methods, and gets its calibration and its test for unknown states from here.
    """

    task: ClassVar[Task] = CalibratedClassification()
    calibration_: ScoreCalibration
    margins_: Margins | None = None  # of the validation. Earlier releases did not save them
    baseline_: ScoreBaseline | None = None  # once it is aligned
    open_set_: OpenSetTest | None
    validation_error_: float  # of the fit that has just been made. It is not saved

    @abstractmethod
    def classify(self, windows: Windows) -> Validation:
        """Fit on windows whose labels are places in `classes_`."""

    @abstractmethod
    def scores(self, windows: Array) -> Array:
        """(example, class): log-probabilities before calibration, up to a constant in each row."""

    @abstractmethod
    def model_arrays(self) -> Arrays:
        """All that `classify` learnt."""

    @abstractmethod
    def restore_model(self, arrays: Arrays) -> None:
        """Take back what `model_arrays` gave."""

    def shift(self, healthy_scores: Array, place: int) -> None:
        """Align a detector that was saved without `margins_`: make these scores look like those of that class."""
        raise InputError("this detector was saved by an earlier release, without what aligning needs; train it again")

    def contrast(self, windows: Array) -> Array:
        """(class, rival): how far apart two classes score in such windows, as a share of that in training."""
        return np.ones((len(self.classes_), len(self.classes_)))

    def _learn(self, windows: Windows) -> None:
        labels = windows.y
        has_fractions = labels.dtype.kind == "f" and not (labels == np.round(labels)).all()
        if labels.ndim != 1 or has_fractions:
            raise InputError("y should hold one class label for each example, without fractions or NaN")
        classes, truth = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("a detector needs at least two scenarios to tell apart")
        self.classes_ = np.array(classes.tolist())
        numbered = replace(windows, y=truth)
        self.open_set_ = self._open_set_test(numbered)
        rows, scores = self.classify(numbered)
        self.validation_error_ = Validation(rows, scores).error(truth)
        runs = numbered.units(truth, finest=True)
        self.calibrate(scores, truth[rows], runs[rows])

    def _open_set_test(self, windows: Windows) -> OpenSetTest | None:
        return OpenSetTest.fit(windows, self.classes_)

    def calibrate(self, scores: Array, truth: Array, runs: Array) -> None:
        """Learn how far the scores can be believed, from those of held-out windows."""
        self.calibration_ = ScoreCalibration.fit(scores, truth, runs)
        self.margins_ = Margins.fit(scores, truth, runs)

    def _aligned_scores(self, windows: Array) -> Array:
        scores = self.scores(windows)
        return scores + self.baseline_.offsets if self.baseline_ else scores

    @property
    def _current_margins(self) -> Margins | None:
        return self.baseline_.margins if self.baseline_ else self.margins_

    def _window_log_probabilities(self, scores: Array) -> Array:
        logs = self.calibration_.log_probabilities(scores)
        return self._current_margins.limited(logs, 1) if self._current_margins else logs

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """(example, class), in the order of `classes_`. Every class is taken as equally likely beforehand."""
        scores = np.concatenate([self._aligned_scores(windows) for windows in self.chunks(X)])
        return self._window_log_probabilities(scores)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        return self.align_recordings([shaped(X)], label)

    def align_recordings(self, recordings: Sequence[Array], label: Any = "healthy") -> Self:
        """Whatever may refuse the data comes before any change."""
        chunks = [chunk for windows in recordings for chunk in self.chunks(windows)]
        labels = self.classes_.tolist()
        if label not in labels:
            raise unknown("healthy scenario", label, labels)
        place = labels.index(label)
        with one_thread():
            open_set = self.open_set_.covering(recordings, place) if self.open_set_ else None
            scores = np.concatenate([self.scores(chunk) for chunk in chunks]).astype(float)
            if self.margins_:
                contrast = np.average([self.contrast(chunk) for chunk in chunks], 0, [len(chunk) for chunk in chunks])
                real = Scatter.of(scores, _recording_numbers(recordings))
                self.baseline_ = self.margins_.scaled(contrast).aligned(real, place)
            else:
                self.shift(scores, place)
        self.open_set_ = open_set
        self.inputs_ = self.inputs_.model_copy(update={"healthy": str(label)})
        self.note_alignment(len(scores))
        return self

    def _evidence(self, windows: Array) -> Arrays:
        return self._class_evidence(windows, self._aligned_scores(windows))

    def _class_evidence(self, windows: Array, scores: Array) -> Arrays:
        evidence = {
            "windows": np.array(len(windows)),
            "scores": scores.sum(axis=0, dtype=float),
            "votes": np.bincount(scores.argmax(axis=1), minlength=len(self.classes_)),
        }
        if self.open_set_:
            evidence["products"] = self.open_set_.products(windows)
        return evidence

    def conclude(self, evidence: Arrays) -> Verdict:
        return self._class_verdict(evidence)

    def _class_verdict(self, evidence: Arrays) -> Verdict:
        count = int(evidence["windows"])
        labels = self.classes_.tolist()
        best = int(evidence["scores"].argmax())
        chances = self._chances(evidence, best)
        strangeness = 0.0
        if self.open_set_:
            strangeness = self.open_set_.strangeness(evidence["products"], count, self.inputs_.window)
        verdict = {
            "prediction": labels[best],
            "nearest": labels[best],
            "probability": float(chances[best]),
            "probabilities": dict(zip(map(str, labels), chances.tolist(), strict=True)),
            "strangeness": strangeness,
            "agreement": int(evidence["votes"][best]) / count,
            "windows": count,
        }
        if strangeness > 1:
            return verdict | {"prediction": UNKNOWN}
        if not evidence["votes"][best]:
            return as_unknown(
                verdict, f"its windows disagree: together they are nearest to {labels[best]}, but none is"
            )
        if chances.max() > chances[best]:
            rival = labels[int(chances.argmax())]
            return as_unknown(verdict, f"it lies between {labels[best]} and {rival}, as a lesser damage would")
        return verdict

    def _chances(self, evidence: Arrays, best: int) -> Array:
        """Of each class. Beside a healthy recording, a damage's includes that of a lesser one of its kind."""
        count = int(evidence["windows"])
        logs = self.calibration_.log_probabilities(evidence["scores"][None], count)
        margins = self._current_margins
        if margins is None:
            return np.asarray(np.exp(logs[0]))
        if self.open_set_ and not self.baseline_ and self.open_set_.is_noisier(evidence["products"], best):
            # Noise draws all scores together, so their size cannot be held against that in training.
            return np.asarray(np.exp(margins.limited(logs, count)[0]))
        scores = evidence["scores"] / count
        chances = np.exp(margins.limited(logs, count, scores[None])[0])
        if self.classes_.tolist()[best] == self.healthy_label:
            doubted = chances + chances[best] * margins.odds_of_lesser_damage(scores, count, best)
            return np.asarray(doubted / doubted.sum())
        return np.asarray(chances)

    def sensor_fault(self, evidence: Arrays) -> str | None:
        if not self.open_set_:
            return None
        count = int(evidence["windows"])
        return self.open_set_.sensor_fault(evidence["products"], count, self.inputs_.window, self.channel_names)

    def answers(self, windows: Windows) -> ClassAnswers:
        """For the windows of many runs, each run's together. They are scored in chunks that may span runs."""
        assert windows.runs is not None
        last_window = {run: place for place, run in enumerate(windows.runs.tolist())}
        unfinished: dict[int, Arrays] = {}
        verdicts = {}
        every_score = []
        for part, chunk in windows.chunks():
            scores = self._aligned_scores(chunk)
            every_score.append(scores)
            for run in np.unique(windows.runs[part]).tolist():
                own = windows.runs[part] == run
                unfinished[run] = added(unfinished.get(run, {}), self._class_evidence(chunk[own], scores[own]))
                if last_window[run] < part.stop:
                    verdicts[run] = self._class_verdict(unfinished.pop(run))
        scores = np.concatenate(every_score)
        return ClassAnswers(
            windows=self.classes_[scores.argmax(axis=1)],
            log_probabilities=self._window_log_probabilities(scores),
            runs={run: verdict["nearest"] for run, verdict in verdicts.items()},
            unknown={run: verdict["prediction"] == UNKNOWN for run, verdict in verdicts.items()},
        )

    def arrays(self) -> Arrays:
        arrays = self.model_arrays() | {"calibration": np.array(self.calibration_)}
        if self.open_set_:
            arrays |= self.open_set_.arrays()
        if self.margins_:
            arrays |= under("margins", self.margins_._asdict())
        if self.baseline_:
            arrays |= under("baseline_margins", self.baseline_.margins._asdict())
            arrays["baseline_offsets"] = self.baseline_.offsets
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """A detector of format 1 has no calibration, and never answers "unknown"."""
        self.calibration_ = (
            ScoreCalibration(*arrays["calibration"].tolist()) if "calibration" in arrays else ScoreCalibration()
        )
        self.open_set_ = OpenSetTest.restored(self.inputs_.width, arrays) if OpenSetTest.is_in(arrays) else None
        if inside("margins", arrays):
            self.margins_ = Margins(**inside("margins", arrays))
        if "baseline_offsets" in arrays:
            self.baseline_ = ScoreBaseline(arrays["baseline_offsets"], Margins(**inside("baseline_margins", arrays)))
        self.restore_model(arrays)


def _recording_numbers(recordings: Sequence[Array]) -> Array:
    """For each window. Where the recordings are too few, blocks of neighbours stand in."""
    numbers = np.repeat(np.arange(len(recordings)), [len(windows) for windows in recordings])
    if len(recordings) >= _FEWEST_TO_ALIGN:
        return numbers
    return blocks(numbers, math.ceil(_FEWEST_TO_ALIGN / len(recordings)))
