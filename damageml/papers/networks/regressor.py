"""A network that estimates numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays
from damageml.detectors.bounded import BoundedRegressor, validation_mask
from damageml.papers.networks import training
from damageml.papers.networks.architectures import ARCHITECTURES
from damageml.papers.networks.learner import NetworkLearner, own_network
from structsim.arrays import Array
from structsim.errors import unknown


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkRegressor(NetworkLearner, BoundedRegressor):
    """`train` makes it from a network, for a label that holds numbers. It learns their standardised values.

    architecture: one of the networks' names, or None for your own `module`.
    """

    name = "network-regressor"

    label: str | None = None
    architecture: str | None = None
    module: Any = None

    @property
    def method_name(self) -> str:
        return self.architecture or type(self.network_).__name__

    @property
    def _output_count(self) -> int:
        return len(self.mean_)

    def _network(self) -> nn.Module:
        if self.architecture is None:
            return own_network(self.module, self._shape, "values")
        if self.architecture not in ARCHITECTURES:
            raise unknown("architecture", self.architecture, ARCHITECTURES)
        return ARCHITECTURES[self.architecture](self._shape)

    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        self.network_ = self._network()
        return self.network_, training.squared_error

    def regress(self, windows: Windows) -> Array:
        self.mean_: Array = windows.y.mean(axis=0)
        self.spread_: Array = windows.y.std(axis=0)
        standardised = (windows.y - self.mean_) / np.where(self.spread_ > 0, self.spread_, 1)
        held = validation_mask(windows, self.seed)
        self._train(replace(windows, y=standardised.astype(np.float32)), held)
        return np.asarray(
            np.concatenate([self.outputs(chunk) for _, chunk in windows[held].chunks()]) - windows.y[held]
        )

    def outputs(self, windows: Array) -> Array:
        return np.asarray(
            self.mean_ + self.spread_ * training.outputs(self.network_, windows).reshape(len(windows), -1)
        )

    def model_arrays(self) -> Arrays:
        return self._weight_arrays() | {"mean": self.mean_, "spread": self.spread_}

    def restore_model(self, arrays: Arrays) -> None:
        self.mean_ = arrays["mean"]
        self.spread_ = arrays["spread"]
        self._restore_weights(arrays)
