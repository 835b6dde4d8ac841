"""A scikit-learn estimator, with the probabilities, intervals and verdicts of every other detector."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from damageml.data.folds import folds
from damageml.data.windows import Windows, evenly
from damageml.detectors.arrays import Arrays
from damageml.detectors.base import Detector
from damageml.detectors.bounded import BoundedRegressor, validation_mask
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.own import saving
from structsim.arrays import Array
from structsim.errors import InputError

_FOLDS = 5  # of which one calibrates
_PROBE_WINDOWS = 4  # that are saved with an estimator: enough to notice other code, and small beside it
_SAME_ANSWERS = 0.05  # their relative change. Another processor's rounding may move a tree or a neighbour's vote
_LEAST_CHANCE = 1e-4  # so that a probability of zero has a logarithm, and one window cannot outvote a recording


class FittedEstimator:
    """A fitted estimator, and the form in which it takes its windows."""

    def __init__(self, estimator: Any, *, takes_rows: bool) -> None:
        self.estimator = estimator
        self.takes_rows = takes_rows

    @classmethod
    def fit(cls, estimator: Any, X: Array, y: Array, groups: Array | None) -> "FittedEstimator":
        """It is given (example, channel, time). If its very first step refuses that, each window becomes one row."""
        try:
            return cls(_fitted(estimator, X, y, groups), takes_rows=False)
        except ValueError:
            first = _first_step(estimator)
            if first is not estimator and _accepts(first, X, y):
                raise
        return cls(_fitted(estimator, _as_rows(X), y, groups), takes_rows=True)

    def answer(self, method: str, windows: Array) -> Array:
        return np.asarray(getattr(self.estimator, method)(_as_rows(windows) if self.takes_rows else windows))

    def class_scores(self, windows: Array, labels: Array) -> Array:
        """(example, class), in the order of `labels`. The largest is always that of the estimator's own prediction."""
        is_predicted = self.answer("predict", windows).reshape(-1, 1) == labels
        if hasattr(self.estimator, "predict_proba"):
            scores = np.log(self.answer("predict_proba", windows) + _LEAST_CHANCE)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.answer("decision_function", windows)
            scores = np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
        else:
            scores = is_predicted
        if scores.shape != is_predicted.shape:  # such as a margin for each pair of classes
            scores = is_predicted
        best = scores.max(axis=1, keepdims=True).astype(float)
        return np.where(is_predicted, np.nextafter(best, np.inf), scores)


def _as_rows(windows: Array) -> Array:
    return windows.reshape(len(windows), -1)


def _fitted(estimator: Any, X: Array, y: Array, groups: Array | None) -> Any:
    """A search whose folds keep groups whole is told the groups."""
    splitter = getattr(estimator, "cv", None)
    wants_groups = hasattr(splitter, "split") and get_routing_for_object(splitter).consumes("split", ["groups"])
    fresh = clone(estimator)
    fresh.fit(X, y, **({"groups": groups} if wants_groups else {}))
    return fresh


def _first_step(estimator: Any) -> Any:
    """What meets the windows first, within any pipeline, search or ensemble."""
    if isinstance(estimator, Pipeline):
        return _first_step(next(step for step in estimator.named_steps.values() if hasattr(step, "fit")))
    inner = getattr(estimator, "estimator", None)
    return _first_step(inner) if hasattr(inner, "fit") else estimator


def _accepts(step: Any, X: Array, y: Array) -> bool:
    try:
        clone(step).fit(X, y)
    except ValueError:
        return False
    return True


class _Own(ABC):
    """What the classifier and the regressor share."""

    transient: ClassVar[tuple[str, ...]] = ("estimator",)
    uses_all_cores: ClassVar[bool] = True

    estimator: Any
    seed: int
    fitted_: FittedEstimator
    probe_: Array  # a few windows

    @property
    def estimator_(self) -> Any:
        """The estimator, fitted on all the training windows."""
        return self.fitted_.estimator

    @property
    def title(self) -> str:
        steps = self.estimator.named_steps.values() if isinstance(self.estimator, Pipeline) else [self.estimator]
        return " + ".join(type(step).__name__ for step in steps if hasattr(step, "fit"))

    @property
    def method_name(self) -> str:
        return f"{self.title}, on each window as one row" if self.fitted_.takes_rows else self.title

    def _fit_twice(self, windows: Windows, y: Array, held: Array) -> tuple[FittedEstimator, Array]:
        """Make `fitted_` from all the windows. Return a fit that has not seen the `held` ones, and those windows."""
        if self.estimator is None:
            raise InputError("this detector needs your scikit-learn estimator, as estimator= in damageml.detector")
        estimator = clone(self.estimator)
        unseeded = [
            key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        X = windows.read()
        groups = windows.units(np.zeros(len(X))) if windows.groups is None else windows.groups
        trial = FittedEstimator.fit(estimator, X[~held], y[~held], groups[~held])
        X_held = X[held]  # before the estimator, which may change its input
        self.probe_ = X[evenly(len(X), _PROBE_WINDOWS)]
        self.fitted_ = FittedEstimator.fit(estimator, X, y, groups)
        return trial, X_held

    @abstractmethod
    def _answers(self, windows: Array) -> Array:
        """Its scores or its values."""

    def model_arrays(self) -> Arrays:
        """With its answers for a few windows, by which it is known again. Those of one that guesses are left out."""
        content = saving.dumped(self.estimator_, self.estimator)
        arrays = {"estimator": np.frombuffer(content, np.uint8), "takes_rows": np.array(self.fitted_.takes_rows)}
        answers = self._answers(self.probe_.copy())
        is_steady = np.array_equal(answers, self._answers(self.probe_.copy()))
        return arrays | {"probe": self.probe_} | ({"answers": answers} if is_steady else {})

    def restore_model(self, arrays: Arrays) -> None:
        estimator = saving.restored(arrays["estimator"].tobytes(), self.estimator)
        self.fitted_ = FittedEstimator(estimator, takes_rows=bool(arrays["takes_rows"]))
        self.estimator = clone(estimator)
        self.probe_ = arrays["probe"]
        if "answers" in arrays:
            miss = np.linalg.norm(self._answers(self.probe_.copy()) - arrays["answers"])
            if not miss <= _SAME_ANSWERS * np.linalg.norm(arrays["answers"]):
                raise InputError(
                    "the estimator does not answer as it did when it was saved. Give the code that it was trained "
                    "with, under that version of scikit-learn, or train it again"
                )


class OwnClassifier(_Own, Classifier):
    """Your scikit-learn classifier. Its predictions are those of a fit on all the training windows.

    A first fit, without a fifth of the groups, calibrates its probabilities. Its labels are places in `classes_`.
    seed: for each `random_state` that is None.
    """

    name = "estimator"

    def __init__(self, estimator: Any = None, seed: int = 0, rate: float | None = None) -> None:
        self.estimator = estimator
        self.seed = seed
        self.rate = rate

    @property
    def insists_on_classes(self) -> bool:
        return hasattr(self.estimator, "__sklearn_tags__") and bool(is_classifier(self.estimator))

    def regressing(self, label: str) -> Detector:
        if self.insists_on_classes:
            raise InputError(f"{label} holds fractions, and the estimator is a classifier; use a regressor")
        return OwnRegressor(self.estimator, label, self.seed, self.rate)

    def classify(self, windows: Windows) -> Validation:
        held = folds(windows.y, windows.groups, _FOLDS, self.seed) == 0
        trial, X = self._fit_twice(windows, windows.y, held)
        places = np.arange(len(self.classes_))
        return Validation(np.flatnonzero(held), trial.class_scores(X, places) if len(X) else np.zeros((0, len(places))))

    def scores(self, windows: Array) -> Array:
        return self.fitted_.class_scores(windows, np.arange(len(self.classes_)))

    _answers = scores


class OwnRegressor(_Own, BoundedRegressor):
    """Your scikit-learn regressor. A first fit, without a fifth of the groups, sets its interval.

    label: the dataset's array that it learns.
    seed: for each `random_state` that is None.
    """

    name = "estimator-regressor"

    def __init__(
        self, estimator: Any = None, label: str | None = None, seed: int = 0, rate: float | None = None
    ) -> None:
        self.estimator = estimator
        self.label = label
        self.seed = seed
        self.rate = rate

    def regress(self, windows: Windows) -> Array:
        held = validation_mask(windows, self.seed)
        y = windows.y[:, 0] if windows.y.shape[1] == 1 else windows.y
        trial, X = self._fit_twice(windows, y, held)
        return np.asarray(trial.answer("predict", X).reshape(len(X), -1) - windows.y[held])

    def outputs(self, windows: Array) -> Array:
        return self.fitted_.answer("predict", windows).astype(float)

    _answers = outputs
