"""What the detectors that name a scenario share: calibrated probabilities, and the answer "unknown"."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from damageml.data.windows import Windows
from damageml.detectors.base import UNKNOWN, Arrays, Detector, inside, under
from damageml.detectors.calibration import Calibration
from damageml.detectors.open_set import Familiarity
from structsim.arrays import Array
from structsim.errors import InputError


class Validation(NamedTuple):
    """Scores for training windows, each from a model that had not seen its group."""

    rows: Array
    scores: Array

    def error(self, truth: Array) -> float:
        """The mean over classes."""
        wrong, own = self.scores.argmax(axis=1) != truth[self.rows], truth[self.rows]
        return float(np.mean([wrong[own == label].mean() for label in np.unique(own)])) if len(own) else 1.0


class Classifier(ClassifierMixin, Detector):
    """`predict` names the nearest class of each window. `verdict` judges a recording, and may answer "unknown"."""

    classes_: Array
    calibration_: Calibration
    familiarity_: Familiarity | None

    def _learn(self, windows: Windows) -> None:
        if windows.y.ndim != 1 or (windows.y.dtype.kind == "f" and not (windows.y == np.round(windows.y)).all()):
            raise InputError("y should hold one class label for each example, without fractions or NaN")
        classes, truth = np.unique(windows.y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("a detector needs at least two scenarios to tell apart")
        self.classes_, numbered = np.array(classes.tolist()), replace(windows, y=truth)
        self.familiarity_ = Familiarity.fit(numbered, self.classes_)
        rows, scores = self.classify(numbered)
        self.calibration_ = Calibration.fit(scores, truth[rows], numbered.units(truth, finest=True)[rows])

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """(example, class), in the order of `classes_`. Every class is taken as equally likely beforehand."""
        scores = np.concatenate([self.scores(windows) for windows in self.chunks(X)])
        return self.calibration_.log_probabilities(scores)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _evidence(self, windows: Array) -> Arrays:
        scores = self.scores(windows)
        votes = np.bincount(scores.argmax(axis=1), minlength=len(self.classes_))
        products = {"products": self.familiarity_.products(windows)} if self.familiarity_ else {}
        return {"scores": scores.sum(axis=0, dtype=float), "votes": votes, **products}

    def conclude(self, evidence: Arrays) -> dict[str, Any]:
        count, labels = int(evidence["windows"]), self.classes_.tolist()
        chances = np.exp(self.calibration_.log_probabilities(evidence["scores"][None], count)[0])
        best, strangeness = int(chances.argmax()), 0.0
        if self.familiarity_:
            strangeness = self.familiarity_.strangeness(evidence["products"], count, self.inputs_.window)
        return {
            "prediction": UNKNOWN if strangeness > 1 else labels[best],
            "nearest": labels[best],
            "probability": float(chances[best]),
            "probabilities": dict(zip(map(str, labels), chances.tolist(), strict=True)),
            "strangeness": strangeness,
            "agreement": int(evidence["votes"][best]) / count,
            "windows": count,
        }

    def arrays(self) -> Arrays:
        familiarity = under("familiarity", self.familiarity_.arrays()) if self.familiarity_ else {}
        return self.model_arrays() | familiarity | {"calibration": np.array(self.calibration_)}

    def restore(self, arrays: Arrays) -> None:
        """A detector of format 1 has no calibration, and never answers "unknown"."""
        self.calibration_ = Calibration(*arrays.get("calibration", np.zeros(0)).tolist())
        self.familiarity_ = Familiarity(self.inputs_.width, **own) if (own := inside("familiarity", arrays)) else None
        self.restore_model(arrays)

    @abstractmethod
    def classify(self, windows: Windows) -> Validation:
        """Fit on windows whose labels are places in `classes_`."""

    @abstractmethod
    def scores(self, windows: Array) -> Array:
        """(example, class): log-probabilities before calibration, up to a constant in each row."""

    @abstractmethod
    def model_arrays(self) -> Arrays: ...

    @abstractmethod
    def restore_model(self, arrays: Arrays) -> None: ...
