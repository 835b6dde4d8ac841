"""A model that the user has trained, as a detector that can be scored. It is used just as it is."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from sklearn.exceptions import NotFittedError

from damageml.data.inputs import Inputs
from damageml.detectors.arrays import Arrays
from damageml.detectors.base import Detector
from damageml.detectors.calibration import ScoreCalibration
from damageml.detectors.classifier import Classifier
from damageml.detectors.own.estimators import FittedEstimator
from damageml.detectors.own.models import is_torch_module
from damageml.tasks.base import Verdict
from damageml.tasks.regression import Regression
from structsim.arrays import Array
from structsim.errors import InputError


def is_own_model(model: Any) -> bool:
    return not isinstance(model, Detector) and (is_torch_module(model) or hasattr(model, "predict"))


def ready_detector(model: Any, inputs: Inputs, groups: Array, classes: Sequence[str] | None) -> Detector:
    """`classes` are the names that a prediction's place stands for, or None for a regression."""
    fitted = FittedEstimator(model, takes_rows=getattr(model, "n_features_in_", 0) == inputs.width * inputs.window)
    _try_out(fitted, inputs)
    detector = _ReadyRegressor(fitted) if classes is None else _ReadyClassifier(fitted, classes, inputs)
    detector.inputs_ = inputs
    detector.groups_ = groups
    return detector


def _try_out(fitted: FittedEstimator, inputs: Inputs) -> None:
    windows = np.random.default_rng(0).standard_normal((2, inputs.width, inputs.window), np.float32)
    try:
        fitted.answer("predict", windows)
    except NotFittedError:
        raise InputError("the estimator is not fitted; give it to damageml.train or damageml.compare") from None
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"the model cannot take windows of {inputs.width} channels and {inputs.window} samples ({error}); "
            "give the window and the channels that it was trained on"
        ) from None


def _only_scored(*_: Any) -> NoReturn:
    raise InputError("a model that was trained elsewhere can only be evaluated")


class _ReadyClassifier(Classifier):
    """Its probabilities are its own, and it never answers "unknown" for a strange recording."""

    classify = model_arrays = restore_model = _only_scored  # type: ignore[assignment]

    def __init__(self, fitted: FittedEstimator, classes: Sequence[str], inputs: Inputs) -> None:
        self.fitted = fitted
        self.calibration_ = ScoreCalibration()
        self.open_set_ = None
        self._labels = np.asarray(getattr(fitted.estimator, "classes_", np.arange(len(classes))))
        count = len(self._labels) if hasattr(fitted.estimator, "classes_") else _output_count(fitted, inputs, classes)
        own_names = set(self._labels.astype(str))
        if own_names <= set(classes) or own_names >= set(classes) or self._labels.dtype.kind not in "iu":
            self.classes_ = self._labels.astype(str)
        elif count == len(classes):
            self.classes_ = np.array(classes)
        else:
            raise InputError(
                f"the model has {count} numbered classes, and the dataset has {len(classes)}; name them in their "
                "order, as classes="
            )

    def scores(self, windows: Array) -> Array:
        return self.fitted.class_scores(windows, self._labels)


def _output_count(fitted: FittedEstimator, inputs: Inputs, classes: Sequence[str]) -> int:
    if not hasattr(fitted.estimator, "decision_function"):
        return len(classes)
    return int(fitted.answer("decision_function", np.ones((1, inputs.width, inputs.window), np.float32)).shape[-1])


class _ReadyRegressor(Detector):
    """It has no interval, since no held-out errors are known."""

    _learn = arrays = restore = _only_scored  # type: ignore[assignment]

    def __init__(self, fitted: FittedEstimator) -> None:
        self.fitted = fitted

    @property
    def task(self) -> Regression:  # type: ignore[override]
        return Regression(str(self.inputs_.label))

    def _evidence(self, windows: Array) -> Arrays:
        return {"sum": self.fitted.answer("predict", windows).sum(axis=0)}

    def conclude(self, evidence: Arrays) -> Verdict:
        return {"prediction": evidence["sum"] / evidence["windows"]}

    def predict(self, X: Any) -> Array:
        return np.concatenate([self.fitted.answer("predict", windows) for windows in self.chunks(X)])
