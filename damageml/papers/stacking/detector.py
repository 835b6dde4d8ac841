"""3C-EHSML, and the methods that the stacking paper compares it with."""

import copy
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from damageml.data.folds import folds
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.base import Cutter, whole_runs
from damageml.detectors.classifier import Classifier, Validation
from damageml.papers.stacking import learners
from damageml.papers.stacking.handcrafted import time_and_frequency
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output import terminal
from structsim.settings import Count, OneOrMore, Settings, Whole, listed

FOLDS = 5
_SEED_STEP = 1000  # between the copies of a learner, so that they do not share seeds with the next trials
_LEAST_SHARE = 1e-3  # of a forest's vote, so that its logarithm is finite


class StackingMethod(NamedTuple):
    features: str
    learners: tuple[str, ...]
    meta: str


METHODS = {  # by the paper's names
    "3C-EHSML": StackingMethod("cnn", learners.BASES, "svm"),
    "TF-EHSML": StackingMethod("time-frequency", learners.BASES, "svm"),
    "3C-ERSML": StackingMethod("cnn", ("rf", "rf", "rf", "rf"), "svm"),
    "3C-EKSML": StackingMethod("cnn", ("knn", "knn", "knn", "knn"), "svm"),
    "3C-E3HSML": StackingMethod("cnn", ("gbdt", "rf", "knn"), "svm"),
    "3C-EHNML": StackingMethod("cnn", learners.BASES, "bayes"),
    "3C-EHRML": StackingMethod("cnn", learners.BASES, "rf"),
    "3C-EHLML": StackingMethod("cnn", learners.BASES, "logistic"),
}
_SCHEDULES: dict[str, dict[str, Any]] = {
    "default": {"epochs": 15, "batch_size": 64, "learning_rate": 5e-3, "one_cycle": True, "weight_decay": 0.1},
    "paper": {"epochs": 100, "batch_size": 32, "learning_rate": 1e-3, "one_cycle": False},
}


class StackingParameters(Settings):
    features: Literal["cnn", "time-frequency"]
    learners: Annotated[OneOrMore[Literal["gbdt", "rf", "knn", "svr"]], Field(max_length=16)]
    meta: Literal["svm", "bayes", "rf", "logistic"]
    preset: Literal["default", "paper"]
    epochs: Count | None
    seed: Annotated[Whole, Field(lt=2**31)]


class BaseLearner(NamedTuple):
    """One of the ensemble's base learners. It has a fit for each fold."""

    channel: int
    kind: str
    copy: int  # how many of its kind come before it on its channel

    def saved_as(self, fold: int) -> str:
        return f"{_part(self.channel, fold)}.{self.kind}.{self.copy}"


BaseOutputs = dict[BaseLearner, Array]  # each (example, class)


class _OutOfFold(NamedTuple):
    """What the meta-learner learns from. Each field has a row for every training window."""

    outputs: BaseOutputs
    truth: Array
    fold: Array
    runs: Array


def _part(channel: int, fold: int) -> str:
    """The name of a CNN."""
    return f"{channel}.{fold}"


class Stacking(Classifier):
    """A CNN and four learners for each channel, and a meta-learner on their out-of-fold predictions.

    Each fold trains its own CNNs, so the meta-learner sees only predictions for groups that no part had seen.
    features: "cnn", or "time-frequency" for 24 hand-made ones.
    learners: any of "gbdt", "rf", "knn" and "svr".  meta: "svm" (sparse), "bayes", "rf" or "logistic".
    preset: "default" has the CNN read the spectrum, and "paper" the waveform, for far longer.
    """

    name = "stacking"
    Checks = StackingParameters
    transient: ClassVar[tuple[str, ...]] = ("device", "progress")

    used_: Array  # the channels
    folds_: Array
    networks_: dict[str, Any]  # by `_part`
    learnt_: dict[str, Arrays]  # by `BaseLearner.saved_as`, and "meta"
    fold_accuracies_: Array  # of the meta-learner

    def __init__(
        self,
        features: str = "cnn",
        learners: Sequence[str] = learners.BASES,
        meta: str = "svm",
        preset: str = "default",
        epochs: int | None = None,
        seed: int = 0,
        device: str | None = None,
        progress: bool = False,
        rate: float | None = None,
    ) -> None:
        self.features = features
        self.learners = learners
        self.meta = meta
        self.preset = preset
        self.epochs = epochs
        self.seed = seed
        self.device = device
        self.progress = progress
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def classify(self, windows: Windows) -> Validation:
        truth = windows.y
        if np.bincount(truth).min() < FOLDS:
            raise InputError(f"stacking needs at least {FOLDS} windows of each scenario")
        fold = folds(truth, windows.groups, FOLDS, self.seed)
        self.used_ = np.arange(windows.width)
        self.folds_ = np.unique(fold)
        self.networks_ = {}
        self.learnt_ = {}
        outputs = {base: np.zeros((len(truth), len(self.classes_))) for base in self._bases(self.used_)}
        with terminal.progress("channels and folds", len(self.folds_) * windows.width, shown=self.progress) as advance:
            for channel, number in product(range(windows.width), self.folds_.tolist()):
                is_held_out = fold == number
                for base, output in self._fit_fold(windows, channel, number, is_held_out).items():
                    outputs[base][is_held_out] = output
                advance(1)
        self._out_of_fold_ = _OutOfFold(outputs, truth, fold, windows.units(truth, finest=True))
        return self._fit_meta()

    def _fit_fold(self, windows: Windows, channel: int, number: int, is_held_out: Array) -> BaseOutputs:
        """Fit a channel's CNN and base learners without one fold, and return their outputs on that fold."""
        own = windows.channels([channel])
        part = _part(channel, number)
        if self.features == "cnn":
            self.networks_[part] = self._trained(own[~is_held_out], channel * FOLDS + number)
        X = np.concatenate([self._features(part, chunk) for _, chunk in own.chunks()])
        outputs = {}
        for base in self._bases([channel]):
            seed = self.seed + _SEED_STEP * base.copy
            learnt = learners.fit(base.kind, X[~is_held_out], windows.y[~is_held_out], seed)
            self.learnt_[base.saved_as(number)] = learnt
            outputs[base] = learners.apply(base.kind, learnt, X[is_held_out])
        return outputs

    def _fit_meta(self) -> Validation:
        """It is validated on the same folds, and then fitted on all of them."""
        outputs, truth, fold, _ = self._out_of_fold_
        X = self._side_by_side(outputs)
        scores = np.zeros((len(truth), len(self.classes_)))
        for number in self.folds_:
            learnt = learners.fit(self.meta, X[fold != number], truth[fold != number], self.seed)
            scores[fold == number] = self._meta_scores(learnt, X[fold == number])
        right = scores.argmax(axis=1) == truth
        self.fold_accuracies_ = np.array([right[fold == number].mean() for number in self.folds_])
        # A new table, since a restacked copy starts with its original's.
        self.learnt_ = self.learnt_ | {"meta": learners.fit(self.meta, X, truth, self.seed)}
        return Validation(np.arange(len(truth)), scores)

    def restacked(self, learners: Sequence[str], meta: str, channels: Sequence[int] | None = None) -> Self:
        """Another ensemble from some of a fresh fit's base learners and channels, at the cost of its meta-learner."""
        other = copy.copy(self)
        other.learners = learners
        other.meta = meta
        if channels is not None:
            other.used_ = np.array(channels)
        validation = other._fit_meta()
        other.calibrate(validation.scores, self._out_of_fold_.truth, self._out_of_fold_.runs)
        return other

    def base_outputs(self, windows: Array) -> BaseOutputs:
        """Each base learner's outputs, as a mean over the folds."""
        outputs: BaseOutputs = {}
        for channel, number in product(self.used_.tolist(), self.folds_.tolist()):
            X = self._features(_part(channel, number), windows[:, channel : channel + 1])
            for base in self._bases([channel]):
                found = learners.apply(base.kind, self.learnt_[base.saved_as(number)], X)
                outputs[base] = outputs.get(base, 0) + found / len(self.folds_)
        return outputs

    def combined(self, outputs: BaseOutputs) -> Array:
        """The meta-learner's scores."""
        return self._meta_scores(self.learnt_["meta"], self._side_by_side(outputs))

    def scores(self, windows: Array) -> Array:
        return self.combined(self.base_outputs(windows))

    def _meta_scores(self, learnt: Arrays, X: Array) -> Array:
        found = learners.apply(self.meta, learnt, X)
        return np.log(found + _LEAST_SHARE) if self.meta == "rf" else found

    def _bases(self, channels: Sequence[int] | Array) -> list[BaseLearner]:
        kinds = list(listed(self.learners))
        return [
            BaseLearner(int(channel), kind, kinds[:place].count(kind))
            for channel in channels
            for place, kind in enumerate(kinds)
        ]

    def _side_by_side(self, outputs: BaseOutputs) -> Array:
        return np.hstack([outputs[base] for base in self._bases(self.used_)])

    # The networks are imported where they are used, since hand-made features need no PyTorch.

    def _features(self, part: str, windows: Array) -> Array:
        if self.features != "cnn":
            return time_and_frequency(windows[:, 0])
        from damageml.papers.networks.training import outputs

        return outputs(self.networks_[part][:-1], windows)

    def _network(self, number: int) -> Any:
        from damageml.papers.networks import architectures, training

        with training.seeded(self.seed, number):
            shape = architectures.Shape(1, self.inputs_.window, len(self.classes_), self.preset == "paper")
            return architectures.channel_cnn(shape).to(training.device_named(self.device))

    def _trained(self, windows: Windows, number: int) -> Any:
        from damageml.papers.networks import training

        settings = dict(_SCHEDULES[self.preset])
        if self.epochs:
            settings["epochs"] = self.epochs
        network = self._network(number)
        training.train(network, windows, None, training.Schedule(**settings, augment=False, seed=self.seed + number))
        return network

    def model_arrays(self) -> Arrays:
        arrays = {"used": self.used_, "folds": self.folds_, "fold_accuracies": self.fold_accuracies_}
        for part, learnt in self.learnt_.items():
            arrays |= under(f"learner/{part}", learnt)
        if self.networks_:
            from damageml.papers.networks.training import weights_of

            for part, network in self.networks_.items():
                arrays |= under(f"network/{part}", weights_of(network))
        return arrays

    def restore_model(self, arrays: Arrays) -> None:
        self.used_ = arrays["used"]
        self.folds_ = arrays["folds"]
        self.fold_accuracies_ = arrays["fold_accuracies"]
        self.learnt_ = _by_part(inside("learner", arrays))
        weights = _by_part(inside("network", arrays))
        self.networks_ = {part: self._restored_network(own) for part, own in weights.items()}

    def _restored_network(self, weights: Arrays) -> Any:
        from damageml.papers.networks.training import load_weights

        network = self._network(0)
        load_weights(network, weights)
        return network


def _by_part(arrays: Arrays) -> dict[str, Arrays]:
    """Arrays that are named "part/name", as a table for each part."""
    parts: dict[str, Arrays] = {}
    for key, array in arrays.items():
        part, name = key.split("/", 1)
        parts.setdefault(part, {})[name] = array
    return parts
