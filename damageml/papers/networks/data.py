"""A dataset file as a torch Dataset."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from damageml.data.examples import Examples, Targets, examples_of
from damageml.data.labels import SCENARIO, class_names
from damageml.data.runs import runs_of
from damageml.data.windows import WINDOW
from structsim.dataset.reader import open_dataset


class WindowDataset(torch.utils.data.Dataset[tuple[Tensor, int | Tensor]]):
    """A dataset file as a torch Dataset. Windows are read from disk, and a DataLoader may have workers.

    Each item is a window, shaped (channel, time), and its target. A target of text is given as its place in `classes`,
    and one of numbers as a float32 tensor. The arguments are those of `damageml.windows`.

    Attributes:
        classes: The sorted names of a label that holds text, or else None.
        labels: Every window's target, or None if the label is a signal.
        groups: Every window's group. Windows of one group must stay on one side of any split.
        channels: The channels' names.
        rate: The sampling rate, in Hz.

    Example:
        ```python
        drifts = damageml.WindowDataset("data.h5", 512, label="peak_drift")
        loader = torch.utils.data.DataLoader(drifts, batch_size=32, shuffle=True)
        ```
    """

    def __init__(
        self,
        data: str | os.PathLike[str],
        window: int = WINDOW,
        *,
        label: str = SCENARIO,
        runs: Any = None,
        **options: Any,
    ) -> None:
        self._path = Path(getattr(data, "path", data)).absolute()
        self._window = window
        self._label = label
        self._options = options
        self._opened: Examples | None = None
        self._opened_by = 0  # a process id
        examples = self._examples()
        targets = Targets(examples, label)
        self._runs, self._numbers = examples.index(targets.rows(runs))
        self.channels = list(examples.channels)
        self.rate = examples.runs.rate
        self.groups = examples.runs.group[self._runs]
        self.classes: list[str] | None = None
        self.labels = None if targets.by_run is None else targets.by_run[self._runs]
        if targets.by_run is not None and targets.by_run.dtype.kind == "U":
            self.classes = class_names(targets.by_run)  # of all runs, so that both sides agree
            self.labels = np.searchsorted(self.classes, targets.by_run[self._runs])

    def _examples(self) -> Examples:
        """Each process opens the file for itself."""
        if self._opened is None or self._opened_by != os.getpid():
            self._opened = examples_of(runs_of(open_dataset(self._path)), self._window, **self._options)
            self._opened_by = os.getpid()
        return self._opened

    def close(self) -> None:
        """Let go of the file, until the next item is asked for."""
        if self._opened:
            self._opened.runs.dataset.close()
        self._opened = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: int) -> tuple[Tensor, int | Tensor]:
        examples = self._examples()
        place = self._runs[[index]], self._numbers[[index]]
        window = torch.from_numpy(examples.fetch(*place)[0])
        if self.labels is None:
            return window, torch.from_numpy(Targets(examples, self._label).fetch(*place)[0])
        if self.classes is None:
            return window, torch.tensor(self.labels[index], dtype=torch.float32)
        return window, int(self.labels[index])
