"""The Conformer paper's detectors, and the user's own network."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from damageml.data.folds import folds
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.classifier import Classifier, Validation
from damageml.papers.networks import training
from damageml.papers.networks.architectures import ARCHITECTURES, Shape
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.settings import NonNegative, Settings

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {"epochs": 20, "batch_size": 64, "learning_rate": 5e-3, "one_cycle": True, "augment": True},
    "paper": {"epochs": 300, "batch_size": 32, "learning_rate": 1e-4, "one_cycle": False, "augment": False},
}
_FOLDS = 5  # of which one validates
_NoiseShare = Annotated[NonNegative, Field(le=4)]  # of a window's RMS


class NetworkParameters(Settings):
    preset: Literal["default", "paper"]


# As dataclasses, the subclasses inherit these parameters in a plain signature, which is where scikit-learn reads them.
@dataclass(repr=False, eq=False, kw_only=True)
class Network(Classifier):
    """A fifth of the groups is held out, to choose the best epoch and to calibrate.

    preset: "default" is sized for a CPU, and "paper" has the paper's sizes and schedule.
    epochs, batch_size, learning_rate, augment: in place of the preset's.
    device: by default CUDA or MPS, where there is one.
    checkpoint: a file that is written after each epoch, and that a repeated fit resumes from.
    """

    transient: ClassVar[tuple[str, ...]] = ("device", "checkpoint", "progress", "module")
    Checks: ClassVar[type[Settings]] = NetworkParameters
    architecture: ClassVar[str]

    preset: str = "default"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    augment: bool | None = None
    seed: int = 0
    device: str | None = None
    checkpoint: str | Path | None = None
    progress: bool = False
    rate: float | None = None

    @property
    def learning_curve(self) -> Array:
        return self.history_

    @property
    def _shape(self) -> Shape:
        return Shape(self.inputs_.width, self.inputs_.window, len(self.classes_), self.preset == "paper")

    def _network(self) -> nn.Module:
        """What predicts."""
        return ARCHITECTURES[self.architecture](self._shape)

    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        """Make `network_`. Return what is trained, which holds it, and the loss."""
        self.network_ = self._network()
        return self.network_, training.cross_entropy

    def _schedule(self) -> training.Schedule:
        given = {name: getattr(self, name) for name in ("epochs", "batch_size", "learning_rate", "augment")}
        settings = _PRESETS[self.preset] | {name: value for name, value in given.items() if value is not None}
        return training.Schedule(**settings, seed=self.seed)

    def classify(self, windows: Windows) -> Validation:
        schedule = self._schedule()
        with training.seeded(self.seed):
            model, objective = self._trainee()
        held = folds(windows.y, windows.groups, _FOLDS, self.seed) == 0
        self.history_ = training.train(
            model.to(training.device_named(self.device)),
            windows[~held],
            windows[held],
            schedule,
            objective=objective,
            checkpoint=Path(self.checkpoint) if self.checkpoint else None,
            label=repr(self.saved_parameters()),
            progress=self.progress,
        )
        scores = training.all_outputs(self.network_, windows[held]) if held.any() else np.zeros((0, len(self.classes_)))
        return Validation(np.flatnonzero(held), scores)

    def scores(self, windows: Array) -> Array:
        return training.outputs(self.network_, windows)

    def model_arrays(self) -> Arrays:
        return under("network", training.weights_of(self.network_)) | {"history": self.history_}

    def restore_model(self, arrays: Arrays) -> None:
        with training.seeded(0):
            self.network_ = self._network()
        self.history_ = arrays["history"]
        training.load_weights(self.network_, inside("network", arrays))
        self.network_.to(training.device_named(self.device))


class Cnn(Network):
    """Two convolutions."""

    name = architecture = "cnn"


class Lstm(Network):
    """Two bidirectional layers."""

    name = architecture = "lstm"


class MultiheadCnn(Network):
    """Three CNNs with different kernels, side by side."""

    name = architecture = "multihead-cnn"


class CnnLstm(Network):
    """A convolution, and then two recurrent layers."""

    name = architecture = "cnn-lstm"


class Transformer(Network):
    """An encoder with sinusoidal positions."""

    name = architecture = "transformer"


class Conformer(Network):
    """Blocks of attention and convolution."""

    name = architecture = "conformer"


@dataclass(repr=False, eq=False)
class OwnNetwork(Network):
    """module: an nn.Module from (batch, channel, time) to a score for each class. It is copied, and left as it is.

    Only its weights are saved, so `damageml.load` takes the module too.
    """

    name = "network"

    module: nn.Module | None = None

    def _network(self) -> nn.Module:
        if not isinstance(self.module, nn.Module):
            raise InputError("this detector needs your nn.Module, as module= in damageml.detector or damageml.load")
        network = copy.deepcopy(self.module).cpu()
        shape = self._shape
        try:
            found = tuple(network.eval()(torch.zeros(2, shape.channels, shape.window)).shape)
        except RuntimeError as error:
            raise InputError(f"the module cannot take (batch, {shape.channels}, {shape.window}): {error}") from None
        if found != (2, shape.classes):
            raise InputError(
                f"the module gives {found} for two windows, where {shape.classes} classes need {(2, shape.classes)}"
            )
        return network


class _Pair(nn.ModuleList):
    """Two networks that train together. The first predicts."""

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x)


class DcpsParameters(NetworkParameters):
    branches: tuple[str, str]
    noise: tuple[_NoiseShare, _NoiseShare]


@dataclass(repr=False, eq=False)
class Dcps(Network):
    """Dual-channel pseudo-supervised training: two networks see two levels of noise, and each teaches the other.

    branches: any two of the networks' names. The first one predicts.
    noise: what each branch's windows are given, as a share of their RMS. (0, 0) is the paper's noiseless ablation.
    """

    name = "dcps"
    Checks = DcpsParameters

    branches: tuple[str, str] = ("conformer", "conformer")
    noise: tuple[float, float] = (0.05, 0.2)

    def _network(self, branch: int = 0) -> nn.Module:
        if self.branches[branch] not in ARCHITECTURES:
            raise unknown("branch", self.branches[branch], ARCHITECTURES)
        return ARCHITECTURES[self.branches[branch]](self._shape)

    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        self.network_ = self._network()
        return _Pair([self.network_, self._network(1)]), self._loss

    def _loss(self, pair: Any, x: Tensor, y: Tensor, weights: Tensor, done: float) -> Tensor:
        a, b = (branch(x + share * torch.randn_like(x)) for branch, share in zip(pair, self.noise, strict=True))
        return dcps_loss(a, b, y, weights, 1 - done)


def dcps_loss(a: Tensor, b: Tensor, y: Tensor, weights: Tensor, alpha: float) -> Tensor:
    """Equations 10 to 12, from the two branches' scores."""
    entropy = nn.functional.cross_entropy
    supervised = entropy(a, y, weights) + entropy(b, y, weights)
    pseudo_supervised = entropy(a, b.argmax(dim=1), weights) + entropy(b, a.argmax(dim=1), weights)
    return alpha * supervised + (1 - alpha) * pseudo_supervised
