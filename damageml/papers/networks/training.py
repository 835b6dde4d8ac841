"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from damageml.data.windows import Windows
from damageml.papers.networks.batches import Batches, prepared
from damageml.papers.networks.checkpoint import Checkpoint
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output import terminal
from structsim.settings import Count, Positive, Settings, Whole

# From the model, a batch, its labels, the classes' weights and the share of training that is done, to the loss.
Objective = Callable[[nn.Module, Tensor, Tensor, Tensor, float], Tensor]

_WARM_UP = 0.15  # the share of a one-cycle schedule in which the rate rises
_PREDICTED_TOGETHER = 256  # windows, which bounds the memory of attention


class Schedule(Settings):
    """How long and how fast a network trains."""

    epochs: Annotated[Count, Field(le=100_000)]
    batch_size: Annotated[Count, Field(ge=2)]
    learning_rate: Annotated[Positive, Field(le=10)]
    one_cycle: bool  # whether the rate rises to that value and falls again
    augment: bool
    weight_decay: float = 0.0
    seed: Annotated[Whole, Field(lt=2**32)]

    def rate_at(self, done: float) -> float:
        """The learning rate, when that share of the training is done."""
        if not self.one_cycle:
            return self.learning_rate
        rising = done / _WARM_UP
        falling = (1 + np.cos(np.pi * max(done - _WARM_UP, 0) / (1 - _WARM_UP))) / 2
        return self.learning_rate * float(min(rising, falling))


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


def squared_error(model: nn.Module, x: Tensor, y: Tensor, weights: Tensor, done: float) -> Tensor:
    return nn.functional.mse_loss(model(x).reshape(y.shape), y)


def outputs(model: nn.Module, windows: Array) -> Array:
    return outputs_of(model, prepared(windows))


def outputs_of(model: nn.Module, windows: Tensor) -> Array:
    device = next(model.parameters(), windows).device
    batches = windows.split(_PREDICTED_TOGETHER)
    with torch.no_grad():
        return np.concatenate([model.eval()(x.to(device)).float().cpu().numpy() for x in batches])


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
    trainer = _Trainer(model, training, schedule, objective)
    store = Checkpoint(checkpoint, model, trainer.optimiser, [label, schedule.model_dump(), str(model)], training)
    history, best = store.resume()
    with terminal.progress("epochs", schedule.epochs, shown=progress) as advance:
        advance(len(history))
        for epoch in range(len(history), schedule.epochs):
            training_loss = trainer.run_epoch(epoch)
            # Without validation, each epoch counts as better than the last.
            validation_loss = _validation_loss(model, validation) if validation else -epoch
            if all(validation_loss <= earlier for _, earlier in history):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            history.append((training_loss, validation_loss))
            store.save(history, best)
            advance(1)
    model.load_state_dict(best)
    store.remove()
    return np.array(history)


class _Trainer:
    """Steps of AdamW, with the classes weighted evenly."""

    def __init__(self, model: nn.Module, windows: Windows, schedule: Schedule, objective: Objective) -> None:
        self._model = model
        self._schedule = schedule
        self._objective = objective
        self._count = len(windows)
        self._device = next(model.parameters()).device
        counts = np.bincount(windows.y) if _has_classes(windows) else np.ones(1)
        self._weights = torch.tensor(counts.sum() / np.maximum(counts, 1), dtype=torch.float32, device=self._device)
        self._batches = Batches(windows, schedule.batch_size, augment=schedule.augment)
        self.optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, fused=True)

    def run_epoch(self, epoch: int) -> float:
        """Train on every window once, and return the mean loss."""
        schedule = self._schedule
        total = torch.zeros((), device=self._device)
        seen = 0
        self._model.train()
        with seeded(schedule.seed, epoch):
            for x, y in self._batches.epoch(np.random.default_rng([schedule.seed, epoch])):
                done = (epoch + (seen + len(x) / 2) / self._count) / schedule.epochs
                self.optimiser.param_groups[0]["lr"] = schedule.rate_at(done)
                loss = self._objective(self._model, x.to(self._device), y.to(self._device), self._weights, done)
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
                total = total + loss.detach() * len(x)
                seen += len(x)
        if not total.isfinite():
            raise InputError(f"the training diverged in epoch {epoch + 1}; lower learning_rate")
        return float(total) / seen


def _has_classes(windows: Windows) -> bool:
    """If not, its targets are numbers, as (example, value)."""
    return windows.y.ndim == 1


def _validation_loss(model: nn.Module, windows: Windows) -> float:
    """Of classes it is Brier's score, with the classes weighted evenly. Unlike the log loss, it follows accuracy."""
    found = all_outputs(model, windows)
    if not _has_classes(windows):
        return float(np.mean((found.reshape(windows.y.shape) - windows.y) ** 2))
    chances = torch.from_numpy(found).softmax(dim=1).numpy()
    errors = ((chances - np.eye(chances.shape[1])[windows.y]) ** 2).sum(axis=1)
    return float(np.average(errors, weights=1 / np.bincount(windows.y)[windows.y]))


def weights_of(model: nn.Module) -> dict[str, Array]:
    return {name: value.detach().cpu().numpy() for name, value in model.state_dict().items()}


def load_weights(model: nn.Module, arrays: dict[str, Array]) -> None:
    try:
        model.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    except RuntimeError as error:
        raise InputError(f"the saved weights do not fit the network: {' '.join(str(error).split())[:200]}") from None
