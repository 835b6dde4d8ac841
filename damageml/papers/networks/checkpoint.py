"""The state of a training after its last epoch, so that a stopped one can go on."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from damageml.data.windows import Windows
from structsim.errors import InputError
from structsim.output.files import replacing

_SAMPLED_WINDOWS = 16  # that stand for the data in a checkpoint's identity, beside all of the labels

Losses = list[tuple[float, float]]  # of each epoch: in training, and in validation
Weights = dict[str, Tensor]


class Checkpoint:
    """A safetensors file, or nothing if the path is None. One of other settings or data is ignored, and replaced."""

    def __init__(self, path: Path | None, model: nn.Module, optimiser: Any, settings: Any, windows: Windows) -> None:
        self._path = path
        self._model = model
        self._optimiser = optimiser
        if path:
            sample = windows.evenly_spaced(_SAMPLED_WINDOWS).read().tobytes() + windows.y.tobytes()
            self._identity = hashlib.sha256(json.dumps(settings).encode() + sample).hexdigest()

    def resume(self) -> tuple[Losses, Weights]:
        """Restore the model and the optimiser. Return the losses so far, and the best epoch's weights."""
        if not (self._path and self._path.is_file()):
            return [], {}
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                notes = file.metadata()
            identity = notes["identity"]
            history = json.loads(notes["history"])
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise InputError(f"{self._path} is not a checkpoint; remove it, or name another") from None
        if identity != self._identity:
            return [], {}
        parts: dict[str, Weights] = {}
        for key, value in safetensors.torch.load_file(self._path).items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        self._model.load_state_dict(parts.pop("model"))
        best = parts.pop("best")
        state = {int(number): values for number, values in parts.items()}  # of the optimiser, for each parameter
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        return history, best

    def save(self, history: Losses, best: Weights) -> None:
        if not self._path:
            return
        parts = {"model": self._model.state_dict(), "best": best, **self._optimiser.state_dict()["state"]}
        tensors = {
            f"{part}/{name}": value.cpu().contiguous().clone()
            for part, own in parts.items()
            for name, value in own.items()
        }
        with replacing(self._path) as scratch:
            safetensors.torch.save_file(tensors, scratch, {"identity": self._identity, "history": json.dumps(history)})

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
