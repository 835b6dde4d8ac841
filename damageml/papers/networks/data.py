"""A dataset file as a torch Dataset."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from damageml.data.examples import Examples, examples_of
from damageml.data.runs import runs_of
from damageml.data.windows import WINDOW
from structsim.dataset.reader import open_dataset


class WindowDataset(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """Each item is a window (channel, time) and the place of its scenario in `classes`.

    The options are those of `damageml.windows`. Windows are read from disk, and a DataLoader may have workers.
    """

    def __init__(self, data: str | os.PathLike[str], window: int = WINDOW, *, runs: Any = None, **options: Any) -> None:
        self._path = Path(getattr(data, "path", data)).absolute()
        self._window = window
        self._options = options
        self._opened: Examples | None = None
        self._opened_by = 0  # a process id
        examples = self._examples()
        self._runs, self._numbers = examples.index(examples.chosen(runs))
        scenarios = examples.runs.scenario
        self.classes = sorted(set(scenarios))
        self.channels = list(examples.channels)
        self.rate = examples.runs.rate
        self.labels = np.searchsorted(self.classes, scenarios[self._runs].astype(str))
        self.groups = examples.runs.group[self._runs]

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

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        window = self._examples().fetch(self._runs[[index]], self._numbers[[index]])[0]
        return torch.from_numpy(window), int(self.labels[index])
