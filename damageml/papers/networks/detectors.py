"""The Conformer paper's detectors, and the user's own network."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from damageml.data.folds import folds
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays
from damageml.detectors.base import Detector
from damageml.detectors.classifier import Classifier, Validation
from damageml.papers.networks import training
from damageml.papers.networks.architectures import ARCHITECTURES
from damageml.papers.networks.learner import NetworkLearner, NetworkParameters, own_network
from damageml.papers.networks.regressor import NetworkRegressor
from structsim.arrays import Array
from structsim.errors import unknown
from structsim.settings import NonNegative

_FOLDS = 5  # of which one validates
# The paper's labels lose all their weight over 300 epochs. In a short training, a CNN has not converged by then.
_LAST_ALPHA = {"default": 0.5, "paper": 0.0}
_NoiseShare = Annotated[NonNegative, Field(le=4)]  # of a window's RMS


class Network(NetworkLearner, Classifier):
    """A network that gives a score for each class."""

    architecture: ClassVar[str | None] = None

    @property
    def _output_count(self) -> int:
        return len(self.classes_)

    def _network(self) -> nn.Module:
        return ARCHITECTURES[str(self.architecture)](self._shape)

    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        self.network_ = self._network()
        return self.network_, training.cross_entropy

    def regressing(self, label: str) -> Detector:
        return NetworkRegressor(label=label, architecture=self.architecture, **self.get_params(deep=False))

    def classify(self, windows: Windows) -> Validation:
        held = folds(windows.y, windows.groups, _FOLDS, self.seed) == 0
        self._train(windows, held)
        scores = training.all_outputs(self.network_, windows[held]) if held.any() else np.zeros((0, len(self.classes_)))
        return Validation(np.flatnonzero(held), scores)

    def scores(self, windows: Array) -> Array:
        return training.outputs(self.network_, windows)

    def model_arrays(self) -> Arrays:
        return self._weight_arrays()

    def restore_model(self, arrays: Arrays) -> None:
        self._restore_weights(arrays)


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

    It may also be a function that makes one, so that `seed` decides its first weights too. Only its weights are saved,
    so `damageml.load` takes the module too.
    """

    name = "network"

    module: Any = None

    @property
    def method_name(self) -> str:
        return type(self.network_).__name__

    def _network(self) -> nn.Module:
        return own_network(self.module, self._shape, "classes")


class _Pair(nn.ModuleList):
    """Two networks that train together. The first predicts."""

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x)


class DcpsParameters(NetworkParameters):
    branches: tuple[str, str]
    noise: tuple[_NoiseShare, _NoiseShare]
    last_alpha: Annotated[NonNegative, Field(le=1)] | None


@dataclass(repr=False, eq=False)
class Dcps(Network):
    """Dual-channel pseudo-supervised training: two networks see two levels of noise, and each teaches the other.

    branches: any two of the networks' names. The first one predicts.
    noise: what each branch's windows are given, as a share of their RMS. (0, 0) is the paper's noiseless ablation.
    last_alpha: the labels' weight in the last step, to which it falls from 1. By default it is the preset's.
    """

    name = "dcps"
    Checks = DcpsParameters

    branches: tuple[str, str] = ("conformer", "conformer")
    noise: tuple[float, float] = (0.05, 0.2)
    last_alpha: float | None = None

    def regressing(self, label: str) -> Detector:
        return Detector.regressing(self, label)  # its branches teach each other classes

    def _network(self, branch: int = 0) -> nn.Module:
        if self.branches[branch] not in ARCHITECTURES:
            raise unknown("branch", self.branches[branch], ARCHITECTURES)
        return ARCHITECTURES[self.branches[branch]](self._shape)

    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        self.network_ = self._network()
        return _Pair([self.network_, self._network(1)]), self._loss

    def _loss(self, pair: Any, x: Tensor, y: Tensor, weights: Tensor, done: float) -> Tensor:
        a, b = (branch(x + share * torch.randn_like(x)) for branch, share in zip(pair, self.noise, strict=True))
        last = _LAST_ALPHA[self.preset] if self.last_alpha is None else self.last_alpha
        return dcps_loss(a, b, y, weights, 1 - (1 - last) * done)


def dcps_loss(a: Tensor, b: Tensor, y: Tensor, weights: Tensor, alpha: float) -> Tensor:
    """Equations 10 to 12, from the two branches' scores."""
    entropy = nn.functional.cross_entropy
    supervised = entropy(a, y, weights) + entropy(b, y, weights)
    pseudo_supervised = entropy(a, b.argmax(dim=1), weights) + entropy(b, a.argmax(dim=1), weights)
    return alpha * supervised + (1 - alpha) * pseudo_supervised
