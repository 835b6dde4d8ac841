"""What the networks share, whether they name a class or estimate a number."""

import copy
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from torch import nn

from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.base import Detector
from damageml.papers.networks import training
from damageml.papers.networks.architectures import Shape
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Settings

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {"epochs": 20, "batch_size": 64, "learning_rate": 5e-3, "one_cycle": True, "augment": True},
    "paper": {"epochs": 300, "batch_size": 32, "learning_rate": 1e-4, "one_cycle": False, "augment": False},
}


class NetworkParameters(Settings):
    preset: Literal["default", "paper"]


# As dataclasses, the subclasses inherit these parameters in a plain signature, which is where scikit-learn reads them.
@dataclass(repr=False, eq=False, kw_only=True)
class NetworkLearner(Detector):
    """A fifth of the groups is held out, to choose the best epoch and to calibrate.

    preset: "default" is sized for a CPU, and "paper" has the paper's sizes and schedule.
    epochs, batch_size, learning_rate, augment: in place of the preset's.
    device: by default CUDA or MPS, where there is one.
    checkpoint: a file that is written after each epoch, and that a repeated fit resumes from.
    """

    transient: ClassVar[tuple[str, ...]] = ("device", "checkpoint", "progress", "module")
    Checks: ClassVar[type[Settings]] = NetworkParameters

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
    @abstractmethod
    def _output_count(self) -> int: ...

    @abstractmethod
    def _network(self) -> nn.Module:
        """What predicts."""

    @abstractmethod
    def _trainee(self) -> tuple[nn.Module, training.Objective]:
        """Make `network_`. Return what is trained, which holds it, and the loss."""

    @property
    def learning_curve(self) -> Array:
        return self.history_

    @property
    def _shape(self) -> Shape:
        return Shape(self.inputs_.width, self.inputs_.window, self._output_count, self.preset == "paper")

    def _schedule(self) -> training.Schedule:
        given = {name: getattr(self, name) for name in ("epochs", "batch_size", "learning_rate", "augment")}
        settings = _PRESETS[self.preset] | {name: value for name, value in given.items() if value is not None}
        return training.Schedule(**settings, seed=self.seed)

    def _train(self, windows: Windows, held: Array) -> None:
        schedule = self._schedule()
        with training.seeded(self.seed):
            model, objective = self._trainee()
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

    def _weight_arrays(self) -> Arrays:
        return under("network", training.weights_of(self.network_)) | {"history": self.history_}

    def _restore_weights(self, arrays: Arrays) -> None:
        with training.seeded(0):
            self.network_: nn.Module = self._network()
        self.history_ = arrays["history"]
        training.load_weights(self.network_, inside("network", arrays))
        self.network_.to(training.device_named(self.device))


def own_network(module: Any, shape: Shape, needed: str) -> nn.Module:
    """A copy of the user's module, or a new one from their function. `needed` says what its outputs stand for."""
    if callable(module) and not isinstance(module, nn.Module):
        module = module()
    if not isinstance(module, nn.Module):
        raise InputError("this detector needs your nn.Module, as module= in damageml.detector or damageml.load")
    network = copy.deepcopy(module).cpu()
    try:
        found = tuple(network.eval()(torch.zeros(2, shape.channels, shape.window)).shape)
    except RuntimeError as error:
        raise InputError(f"the module cannot take (batch, {shape.channels}, {shape.window}): {error}") from None
    is_one_number = found == (2,) and shape.outputs == 1
    if found != (2, shape.outputs) and not is_one_number:
        raise InputError(
            f"the module gives {found} for two windows, where {shape.outputs} {needed} need {(2, shape.outputs)}"
        )
    return network
