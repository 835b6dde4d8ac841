"""A torch module that the user has trained, with the methods of a scikit-learn estimator."""

import copy

import torch
from torch import nn

from damageml.papers.networks.training import outputs_of
from structsim.arrays import Array


class TrainedModule:
    """It is given the windows as `WindowDataset` gives them, with no scaling. The user's module is left as it is."""

    def __init__(self, module: nn.Module, *, classifies: bool) -> None:
        self._module = copy.deepcopy(module)
        self._classifies = classifies

    def decision_function(self, windows: Array) -> Array:
        return outputs_of(self._module, torch.tensor(windows))

    def predict(self, windows: Array) -> Array:
        outputs = self.decision_function(windows)
        return outputs.argmax(axis=1) if self._classifies else outputs
