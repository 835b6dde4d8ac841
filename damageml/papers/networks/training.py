"""The one training loop."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor, nn

from damageml.data.windows import Windows
from damageml.papers.networks.batches import Batches, prepared
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output import terminal
from structsim.output.files import replacing
from structsim.settings import Count, Positive, Settings, Whole

# From the model, a batch, its labels, the classes' weights and the share of training that is done, to the loss.
Objective = Callable[[nn.Module, Tensor, Tensor, Tensor, float], Tensor]


class Schedule(Settings):
    epochs: Annotated[Count, Field(le=100_000)]
    batch_size: Annotated[Count, Field(ge=2)]
    learning_rate: Annotated[Positive, Field(le=10)]
    one_cycle: bool  # whether the rate rises to that value and falls again
    augment: bool
    weight_decay: float = 0.0
    seed: Annotated[Whole, Field(lt=2**32)]


def device_named(name: str | None) -> torch.device:
    """By default CUDA or MPS, where there is one."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return device


@contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """torch's generators, left afterwards as they were."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        yield


def cross_entropy(model: nn.Module, x: Tensor, y: Tensor, weights: Tensor, done: float) -> Tensor:
    return nn.functional.cross_entropy(model(x), y, weights)


def outputs(model: nn.Module, windows: Array) -> Array:
    device = next(model.parameters()).device
    with torch.no_grad():
        return np.concatenate([model.eval()(x.to(device)).float().cpu().numpy() for x in prepared(windows).split(256)])


def all_outputs(model: nn.Module, windows: Windows) -> Array:
    return np.concatenate([outputs(model, chunk) for _, chunk in windows.chunks()])


def train(
    model: nn.Module,
    training: Windows,
    validation: Windows | None,
    schedule: Schedule,
    *,
    objective: Objective = cross_entropy,
    checkpoint: Path | None = None,
    label: str = "",
    progress: bool = False,
) -> Array:
    """Leave the model with the weights of its best epoch, and return each epoch's training and validation loss.

    An epoch's randomness depends on the seed and its number alone, so a resumed training ends as an unbroken one.
    """
    device, counts = next(model.parameters()).device, np.bincount(training.y)
    weights = torch.tensor(counts.sum() / np.maximum(counts, 1), dtype=torch.float32, device=device)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, fused=True)
    batches = Batches(training, schedule.batch_size, augment=schedule.augment)
    store = _Checkpoint(checkpoint, model, optimiser, [label, schedule.model_dump(), str(model)], training)
    history, best = store.resume()
    with terminal.progress("epochs", schedule.epochs, shown=progress) as advance:
        advance(len(history))
        for epoch in range(len(history), schedule.epochs):
            total, seen = torch.zeros((), device=device), 0
            model.train()
            with seeded(schedule.seed, epoch):
                for x, y in batches.epoch(np.random.default_rng([schedule.seed, epoch])):
                    done = (epoch + (seen + len(x) / 2) / len(training)) / schedule.epochs
                    optimiser.param_groups[0]["lr"] = schedule.learning_rate * (
                        _cycle(done) if schedule.one_cycle else 1
                    )
                    loss = objective(model, x.to(device), y.to(device), weights, done)
                    optimiser.zero_grad()
                    loss.backward()
                    optimiser.step()
                    total, seen = total + loss.detach() * len(x), seen + len(x)
            if not total.isfinite():
                raise InputError(f"the training diverged in epoch {epoch + 1}; lower learning_rate")
            held_out = _validation_loss(model, validation) if validation else -epoch
            if held_out <= min((row[1] for row in history), default=np.inf):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            history.append((float(total) / seen, held_out))
            store.save(history, best)
            advance(1)
    model.load_state_dict(best)
    store.remove()
    return np.array(history)


def _cycle(done: float) -> float:
    return min(done / 0.15, (1 + np.cos(np.pi * max(done - 0.15, 0) / 0.85)) / 2)


def _validation_loss(model: nn.Module, windows: Windows) -> float:
    """Brier's score, with the classes weighted evenly. Unlike the log loss, it follows accuracy."""
    chances = torch.from_numpy(all_outputs(model, windows)).softmax(dim=1).numpy()
    errors = ((chances - np.eye(chances.shape[1])[windows.y]) ** 2).sum(axis=1)
    return float(np.average(errors, weights=1 / np.bincount(windows.y)[windows.y]))


class _Checkpoint:
    """The state after the last epoch, as safetensors. One of other settings or data is ignored, and replaced."""

    def __init__(self, path: Path | None, model: nn.Module, optimiser: Any, settings: Any, windows: Windows) -> None:
        self._path, self._model, self._optimiser = path, model, optimiser
        if path:
            sample = windows[:: -(-len(windows) // 16)].read().tobytes() + windows.y.tobytes()
            self._identity = hashlib.sha256(json.dumps(settings).encode() + sample).hexdigest()

    def resume(self) -> tuple[list[tuple[float, float]], dict[str, Tensor]]:
        if not (self._path and self._path.is_file()):
            return [], {}
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                notes = file.metadata()
            identity, history = notes["identity"], json.loads(notes["history"])
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise InputError(f"{self._path} is not a checkpoint; remove it, or name another") from None
        if identity != self._identity:
            return [], {}
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in safetensors.torch.load_file(self._path).items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        self._model.load_state_dict(parts.pop("model"))
        best, state = parts.pop("best"), {int(number): values for number, values in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        return history, best

    def save(self, history: list[tuple[float, float]], best: dict[str, Tensor]) -> None:
        if self._path:
            parts = {"model": self._model.state_dict(), "best": best, **self._optimiser.state_dict()["state"]}
            tensors = {
                f"{part}/{name}": value.cpu().contiguous().clone()
                for part, own in parts.items()
                for name, value in own.items()
            }
            with replacing(self._path) as scratch:
                safetensors.torch.save_file(
                    tensors, scratch, {"identity": self._identity, "history": json.dumps(history)}
                )

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def weights_of(model: nn.Module) -> dict[str, Array]:
    return {name: value.detach().cpu().numpy() for name, value in model.state_dict().items()}


def load_weights(model: nn.Module, arrays: dict[str, Array]) -> None:
    try:
        model.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    except RuntimeError as error:
        raise InputError(f"the saved weights do not fit the network: {' '.join(str(error).split())[:200]}") from None
