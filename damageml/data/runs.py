"""Measured runs, as blocks of time that can be split without a leak."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened

BLOCKS = 10  # groups in each scenario
_PIECES = 20  # that a scenario is cut into, if it has fewer files than BLOCKS


class Recordings(Dataset):
    """A view whose rows are pieces of the files, in the order of time, and whose groups are contiguous blocks of them.

    With enough files in every scenario, the pieces are the files themselves.
    """

    def __init__(self, data: Dataset) -> None:
        vars(self).update(vars(data))
        self._whole, pieces = data, []
        for name in dict.fromkeys(data.scenario):
            rows = np.flatnonzero(data.scenario == name)
            size = (
                int(data.length[rows].max()) if len(rows) >= BLOCKS else max(int(data.length[rows].sum()) // _PIECES, 8)
            )
            counts = np.maximum(data.length[rows] // size, 1)
            own = [
                (row, k * (data.length[row] // n), data.length[row] // n)
                for row, n in zip(rows, counts, strict=True)
                for k in range(n)
            ]
            for block in np.array_split(np.array(own), min(BLOCKS, len(own))):
                name_of_block = hashlib.blake2b(
                    data.group[block[:, 0]].tobytes() + block[:, 1:].tobytes(), digest_size=6
                )
                pieces += [(*piece, int.from_bytes(name_of_block.digest())) for piece in block]
        self.rows, self._starts, self.length, self.group = np.array(pieces).T
        self.scenario, self.status = data.scenario[self.rows], data.status[self.rows]
        self.files = np.where(
            self.length == data.length[self.rows], data.group[self.rows], self.group
        )  # a whole file's own group
        self._last: tuple[int, Array] = -1, np.zeros(0)

    def __getitem__(self, name: str) -> Array:
        if name in ("group", "length"):
            return np.asarray(getattr(self, name))
        return self._whole[name][self.rows] if self.axes(name)[0] == "run" else self._whole[name]

    def signal(self, run: int, name: str = "acceleration") -> Array:
        if self._last[0] != self.rows[run]:
            self._last = self.rows[run], self._whole.signal(self.rows[run], name)
        return self._last[1][:, self._starts[run] : self._starts[run] + self.length[run]].copy()


def for_learning(data: Dataset, window: int = 0) -> Dataset:
    """Measured files are seen as `Recordings`, unless their pieces would be shorter than `window`."""
    view = Recordings(data) if "order" in data and not isinstance(data, Recordings) else data
    return view if view.length.max() >= window else data


@contextmanager
def opened_for_learning(data: Any, window: int = 0) -> Iterator[Dataset]:
    with opened(data) as dataset:
        yield for_learning(dataset, window)
