"""3C-EHSML, and the methods that the stacking paper compares it with."""

import copy
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from damageml.data.windows import Windows, folds
from damageml.detectors.base import Arrays, Cutter, inside, under, whole_runs
from damageml.detectors.calibration import Calibration
from damageml.detectors.classifier import Classifier, Validation
from damageml.papers.stacking import learners
from damageml.papers.stacking.handcrafted import time_and_frequency
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output import terminal
from structsim.settings import Count, OneOrMore, Settings, Whole, listed

FOLDS = 5
# The paper's names: the features, the base learners and the meta-learner.
METHODS: dict[str, tuple[str, tuple[str, ...], str]] = {
    "3C-EHSML": ("cnn", learners.BASES, "svm"),
    "TF-EHSML": ("time-frequency", learners.BASES, "svm"),
    "3C-ERSML": ("cnn", ("rf",) * 4, "svm"),
    "3C-EKSML": ("cnn", ("knn",) * 4, "svm"),
    "3C-E3HSML": ("cnn", ("gbdt", "rf", "knn"), "svm"),
    "3C-EHNML": ("cnn", learners.BASES, "bayes"),
    "3C-EHRML": ("cnn", learners.BASES, "rf"),
    "3C-EHLML": ("cnn", learners.BASES, "logistic"),
}
_SCHEDULES: dict[str, dict[str, Any]] = {
    "default": {"epochs": 15, "batch_size": 64, "learning_rate": 5e-3, "one_cycle": True, "weight_decay": 0.1},
    "paper": {"epochs": 100, "batch_size": 32, "learning_rate": 1e-3, "one_cycle": False},
}


class Choices(Settings):
    features: Literal["cnn", "time-frequency"]
    learners: Annotated[OneOrMore[Literal["gbdt", "rf", "knn", "svr"]], Field(max_length=16)]
    meta: Literal["svm", "bayes", "rf", "logistic"]
    preset: Literal["default", "paper"]
    epochs: Count | None
    seed: Annotated[Whole, Field(lt=2**31)]


def _named(kinds: Sequence[str]) -> list[tuple[str, int]]:
    """Each learner, with how many of its kind come before it."""
    kinds = list(listed(kinds))
    return [(kind, kinds[:place].count(kind)) for place, kind in enumerate(kinds)]


class Stacking(Classifier):
    """A CNN and four learners for each channel, and a meta-learner on their out-of-fold predictions.

    Each fold trains its own CNNs, so the meta-learner sees only predictions for groups that no part had seen.
    features: "cnn", or "time-frequency" for 24 hand-made ones.
    learners: any of "gbdt", "rf", "knn" and "svr".  meta: "svm" (sparse), "bayes", "rf" or "logistic".
    preset: "default" has the CNN read the spectrum, and "paper" the waveform, for far longer.
    """

    name, Checks = "stacking", Choices
    transient: ClassVar[tuple[str, ...]] = ("device", "progress")
    fold_accuracies_: Array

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
        self.features, self.learners, self.meta, self.preset, self.epochs = features, learners, meta, preset, epochs
        self.seed, self.device, self.progress, self.rate = seed, device, progress, rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def classify(self, windows: Windows) -> Validation:
        truth, fold = windows.y, folds(windows.y, windows.groups, FOLDS, self.seed)
        if np.bincount(truth).min() < FOLDS:
            raise InputError(f"stacking needs at least {FOLDS} windows of each scenario")
        self.used_, self.folds_ = np.arange(windows.width), np.unique(fold)
        self.networks_: dict[str, Any] = {}
        self.learnt_: dict[str, Arrays] = {}
        held_out: Arrays = {}
        with terminal.progress("channels and folds", len(self.folds_) * windows.width, shown=self.progress) as advance:
            for channel, number in product(range(windows.width), self.folds_.tolist()):
                own, part = windows.channels([channel]), f"{channel}.{number}"
                if self.features == "cnn":
                    self.networks_[part] = self._trained(own[fold != number], channel * FOLDS + number)
                X = np.concatenate([self._features(part, chunk) for _, chunk in own.chunks()])
                for kind, copy_number in _named(self.learners):
                    learnt = learners.fit(
                        kind, X[fold != number], truth[fold != number], self.seed + 1000 * copy_number
                    )
                    self.learnt_[f"{part}.{kind}.{copy_number}"] = learnt
                    table = held_out.setdefault(
                        f"{channel}.{kind}.{copy_number}", np.zeros((len(X), len(self.classes_)))
                    )
                    table[fold == number] = learners.apply(kind, learnt, X[fold == number])
                advance(1)
        self._held_out_ = held_out, truth, fold, windows.units(truth, finest=True)
        return self._stack()

    def _stack(self) -> Validation:
        held_out, truth, fold, _ = self._held_out_
        X, scores = np.hstack([held_out[key] for key in self._columns()]), np.zeros((len(truth), len(self.classes_)))
        for number in self.folds_:
            learnt = learners.fit(self.meta, X[fold != number], truth[fold != number], self.seed)
            scores[fold == number] = self._meta_scores(learnt, X[fold == number])
        self.fold_accuracies_ = np.array(
            [(scores.argmax(axis=1) == truth)[fold == number].mean() for number in self.folds_]
        )
        self.learnt_ = self.learnt_ | {"meta": learners.fit(self.meta, X, truth, self.seed)}
        return Validation(np.arange(len(truth)), scores)

    def restacked(self, learners: Sequence[str], meta: str, channels: Sequence[int] | None = None) -> Self:
        """Another ensemble from some of a fresh fit's base learners and channels, at the cost of its meta-learner."""
        other = copy.copy(self)
        other.learners, other.meta, other.used_ = learners, meta, self.used_ if channels is None else np.array(channels)
        other.calibration_ = Calibration.fit(other._stack().scores, self._held_out_[1], self._held_out_[3])
        return other

    def base_outputs(self, windows: Array) -> Arrays:
        """By "channel.learner.copy": each base learner's outputs, as a mean over the folds."""
        outputs: Arrays = {}
        for channel, number in product(self.used_.tolist(), self.folds_.tolist()):
            X = self._features(f"{channel}.{number}", windows[:, channel : channel + 1])
            for kind, copy_number in _named(self.learners):
                found = learners.apply(kind, self.learnt_[f"{channel}.{number}.{kind}.{copy_number}"], X)
                key = f"{channel}.{kind}.{copy_number}"
                outputs[key] = outputs.get(key, 0) + found / len(self.folds_)
        return outputs

    def combined(self, outputs: Arrays) -> Array:
        return self._meta_scores(self.learnt_["meta"], np.hstack([outputs[key] for key in self._columns()]))

    def scores(self, windows: Array) -> Array:
        return self.combined(self.base_outputs(windows))

    def _meta_scores(self, learnt: Arrays, X: Array) -> Array:
        found = learners.apply(self.meta, learnt, X)
        return np.log(found + 1e-3) if self.meta == "rf" else found

    def _columns(self) -> list[str]:
        return [f"{channel}.{kind}.{number}" for channel in self.used_ for kind, number in _named(self.learners)]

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

        settings: dict[str, Any] = _SCHEDULES[self.preset] | ({"epochs": self.epochs} if self.epochs else {})
        network = self._network(number)
        training.train(network, windows, None, training.Schedule(**settings, augment=False, seed=self.seed + number))
        return network

    def model_arrays(self) -> Arrays:
        arrays = {"used": self.used_, "folds": self.folds_, "fold_accuracies": self.fold_accuracies_}
        for part, learnt in self.learnt_.items():
            arrays |= under(f"learner/{part}", learnt)
        for part, network in self.networks_.items():
            from damageml.papers.networks.training import weights_of

            arrays |= under(f"network/{part}", weights_of(network))
        return arrays

    def restore_model(self, arrays: Arrays) -> None:
        self.used_, self.folds_, self.fold_accuracies_ = arrays["used"], arrays["folds"], arrays["fold_accuracies"]
        learnt, weights = inside("learner", arrays), inside("network", arrays)
        self.learnt_ = {part: inside(part, learnt) for part in {key.split("/")[0] for key in learnt}}
        self.networks_ = {part: self._network(0) for part in {key.split("/")[0] for key in weights}}
        for part, network in self.networks_.items():
            from damageml.papers.networks.training import load_weights

            load_weights(network, inside(part, weights))
