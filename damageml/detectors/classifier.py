"""What the detectors that name a scenario share: calibrated probabilities, and the answer "unknown"."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, added
from damageml.detectors.base import Detector
from damageml.detectors.calibration import Calibration
from damageml.detectors.open_set import OpenSetTest
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.classes import CalibratedClassification, ClassAnswers
from structsim.arrays import Array
from structsim.errors import InputError, unknown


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
    can_shift: ClassVar[bool] = False  # whether it has `shift`, and so can be aligned
    calibration_: Calibration
    open_set_: OpenSetTest | None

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
        """Change the scores so that these, of the real structure, look like those of the class at that place."""
        raise NotImplementedError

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
        self.open_set_ = OpenSetTest.fit(numbered, self.classes_)
        rows, scores = self.classify(numbered)
        runs = numbered.units(truth, finest=True)
        self.calibration_ = Calibration.fit(scores, truth[rows], runs[rows])

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """(example, class), in the order of `classes_`. Every class is taken as equally likely beforehand."""
        scores = np.concatenate([self.scores(windows) for windows in self.chunks(X)])
        return self.calibration_.log_probabilities(scores)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        return self._shift_to_healthy(X, label) if self.can_shift else super().align(X, label)

    def _shift_to_healthy(self, X: ArrayLike, label: Any) -> Self:
        """Whatever may refuse the data comes before any change."""
        chunks = list(self.chunks(X))
        labels = self.classes_.tolist()
        if label not in labels:
            raise unknown("healthy scenario", label, labels)
        place = labels.index(label)
        scores = np.concatenate([self.scores(chunk) for chunk in chunks])
        if self.open_set_:
            self.open_set_ = self.open_set_.widened(np.concatenate(chunks), place)
        self.shift(scores, place)
        return self

    def _evidence(self, windows: Array) -> Arrays:
        return self._class_evidence(windows, self.scores(windows))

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
        chances = np.exp(self.calibration_.log_probabilities(evidence["scores"][None], count)[0])
        best = int(chances.argmax())
        strangeness = 0.0
        if self.open_set_:
            strangeness = self.open_set_.strangeness(evidence["products"], count, self.inputs_.window)
        return {
            "prediction": UNKNOWN if strangeness > 1 else labels[best],
            "nearest": labels[best],
            "probability": float(chances[best]),
            "probabilities": dict(zip(map(str, labels), chances.tolist(), strict=True)),
            "strangeness": strangeness,
            "agreement": int(evidence["votes"][best]) / count,
            "windows": count,
        }

    def answers(self, windows: Windows) -> ClassAnswers:
        """For the windows of many runs, each run's together. They are scored in chunks that may span runs."""
        assert windows.runs is not None
        last_window = {run: place for place, run in enumerate(windows.runs.tolist())}
        unfinished: dict[int, Arrays] = {}
        verdicts = {}
        every_score = []
        for part, chunk in windows.chunks():
            scores = self.scores(chunk)
            every_score.append(scores)
            for run in np.unique(windows.runs[part]).tolist():
                own = windows.runs[part] == run
                unfinished[run] = added(unfinished.get(run, {}), self._class_evidence(chunk[own], scores[own]))
                if last_window[run] < part.stop:
                    verdicts[run] = self._class_verdict(unfinished.pop(run))
        scores = np.concatenate(every_score)
        return ClassAnswers(
            windows=self.classes_[scores.argmax(axis=1)],
            confidence=np.exp(self.calibration_.log_probabilities(scores).max(axis=1)),
            runs={run: verdict["nearest"] for run, verdict in verdicts.items()},
            unknown={run: verdict["strangeness"] > 1 for run, verdict in verdicts.items()},
        )

    def arrays(self) -> Arrays:
        open_set = self.open_set_.arrays() if self.open_set_ else {}
        return self.model_arrays() | open_set | {"calibration": np.array(self.calibration_)}

    def restore(self, arrays: Arrays) -> None:
        """A detector of format 1 has no calibration, and never answers "unknown"."""
        self.calibration_ = Calibration(*arrays["calibration"].tolist()) if "calibration" in arrays else Calibration()
        self.open_set_ = OpenSetTest.restored(self.inputs_.width, arrays) if OpenSetTest.is_in(arrays) else None
        self.restore_model(arrays)
