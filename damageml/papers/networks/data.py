"""A dataset file as a torch Dataset."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from damageml.data.examples import Examples, examples_of
from damageml.data.runs import runs_of
from damageml.detectors.base import WINDOW
from structsim.dataset.reader import open_dataset


class WindowDataset(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """Each item is a window (channel, time) and the place of its scenario in `classes`.

    The options are those of `damageml.windows`. Windows are read from disk, and a DataLoader may have workers.
    """

    def __init__(self, data: str | os.PathLike[str], window: int = WINDOW, *, runs: Any = None, **options: Any) -> None:
        self._arguments = Path(getattr(data, "path", data)).absolute(), window, options
        self._opened: tuple[int, Examples] | None = None
        examples = self._examples()
        self._runs, self._numbers = examples.index(examples.chosen(runs))
        names = list(dict.fromkeys(examples.data.scenario))
        self.classes, self.channels, self.rate = sorted(names), list(examples.channels), examples.data.rate
        self.labels = np.searchsorted(self.classes, examples.data.scenario[self._runs].astype(str))
        self.groups = examples.data.group[self._runs]

    def _examples(self) -> Examples:
        """Each process opens the file for itself."""
        if self._opened is None or self._opened[0] != os.getpid():
            path, window, options = self._arguments
            self._opened = os.getpid(), examples_of(runs_of(open_dataset(path)), window, **options)
        return self._opened[1]

    def close(self) -> None:
        """Let go of the file, until the next item is asked for."""
        if self._opened:
            self._opened[1].data.dataset.close()
        self._opened = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        window = self._examples().fetch(self._runs[[index]], self._numbers[[index]])[0]
        return torch.from_numpy(window), int(self.labels[index])
