"""A dataset's runs as learning sees them: in groups that can be split without a leak."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from damageml.data.loads import PrescribedLoads, prescribed_loads
from damageml.data.windows import SHORTEST
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError

_BLOCKS = 10  # groups in each measured scenario, so that a split can hold out any tenth
_PIECES = 20  # that a measured scenario is cut into, if it has fewer files than _BLOCKS


class Runs:
    """The rows and the groups that the file stores."""

    split_in_time = False
    label: str | None = None  # the array whose classes `scenario` holds, if it is not the file's own

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.path = dataset.path
        self.rate = dataset.rate
        self.channels = dataset.channels
        self.scenario = dataset.scenario
        self.status = dataset.status
        self.length = dataset.length
        self.stored_row = np.arange(len(dataset))
        self.group = dataset.group
        self.alias = dataset.group  # the group that a row may have in another dataset

    def __len__(self) -> int:
        return len(self.scenario)

    def __contains__(self, name: str) -> bool:
        return name in self.dataset

    def __getitem__(self, name: str) -> Array:
        if name == "group":
            return self.group
        if name == "length":
            return self.length
        stored = self.dataset[name]
        return stored[self.stored_row] if self.dataset.axes(name)[0] == "run" else stored

    @property
    def ok(self) -> Array:
        """The rows of the runs that succeeded."""
        return np.flatnonzero(self.status == OK)

    @property
    def origin(self) -> Array:
        """Equal for rows that have too much in common to be on two sides of a split."""
        return self.group

    def touching(self, train: Array, test: Array) -> Array:
        """The test rows that go on from a training row without a break, or lead up to one."""
        return test[:0]

    def rows_named(self, selection: Any) -> Array:
        """Rows that a user gives by number or as a mask."""
        rows = np.atleast_1d(selection)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.dtype.kind not in "iu" or rows.ndim > 1 or not len(rows):
            raise InputError(f"runs should be some row numbers, or a mask of all {len(self)} rows")
        missing = rows[(rows < 0) | (rows >= len(self))]
        if len(missing):
            raise InputError(f"run {missing[0]} is missing; the runs are 0 to {len(self) - 1}")
        return rows

    def signal(self, row: int, name: str = "acceleration") -> Array:
        """As (channel, time)."""
        return self.dataset.signal(row, name)

    def identities(self, rows: Array) -> Array:
        """The groups by which some rows can be recognised again."""
        return np.union1d(self.group[rows], self.alias[rows])

    def exposed(self, train: Array, test: Array) -> Array:
        """The rows that no later score may count, after a training on this split."""
        return train

    def is_among(self, identities: Array) -> Array:
        """A mask of the rows that a detector has met, from the identities that it remembers."""
        return np.isin(self.group, identities) | np.isin(self.alias, identities)

    def share_one_load(self, rows: Array) -> bool:
        """Whether these rows all repeat one prescribed load."""
        return False


class PrescribedRuns(Runs):
    """Runs under prescribed loads. Each load is a group, so that whole loads are held out."""

    def __init__(self, dataset: Dataset, loads: PrescribedLoads) -> None:
        super().__init__(dataset)
        self._loads = loads
        self.group = loads.load
        self.alias = loads.repeat

    def share_one_load(self, rows: Array) -> bool:
        return bool(self._loads.prescribed[rows].all()) and len(np.unique(self._loads.load[rows])) == 1


class RepeatsOfOneLoad(PrescribedRuns):
    """With no other load to hold out, each noisy repeat is a group. Noise-free copies stay together."""

    def __init__(self, dataset: Dataset, loads: PrescribedLoads) -> None:
        super().__init__(dataset, loads)
        self.group = np.where(loads.noisy, loads.repeat, loads.load)
        self.alias = loads.load

    def is_among(self, identities: Array) -> Array:
        """A fresh repeat of the training load counts, since its score is said to hold for that load alone."""
        return np.isin(self.group, identities)


class MeasuredPieces(Runs):
    """The rows are pieces of the files, in the order of time, and the groups are contiguous blocks of them.

    With enough files in a scenario, its pieces are the files themselves.
    """

    split_in_time = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        blocks = []
        for name in dict.fromkeys(dataset.scenario):
            pieces = _pieces(dataset, np.flatnonzero(dataset.scenario == name))
            blocks += np.array_split(pieces, min(_BLOCKS, len(pieces)))
        self.stored_row, self._start, self.length = np.concatenate(blocks).T
        self.group = np.repeat([_block_group(dataset, block) for block in blocks], [len(block) for block in blocks])
        self.scenario = dataset.scenario[self.stored_row]
        self.status = dataset.status[self.stored_row]
        is_whole_file = self.length == dataset.length[self.stored_row]
        self.alias = np.where(is_whole_file, dataset.group[self.stored_row], self.group)
        self._latest_file: dict[tuple[int, str], Array] = {}

    @property
    def origin(self) -> Array:
        """Whole files can go to either side, wherever the blocks end."""
        return self.alias

    def touching(self, train: Array, test: Array) -> Array:
        goes_on = self.stored_row[1:] == self.stored_row[:-1]  # whether a row's file also has the next row
        is_training = np.isin(np.arange(len(self)), train)
        after_training = np.append(False, goes_on & is_training[:-1])
        before_training = np.append(goes_on & is_training[1:], False)
        return test[(after_training | before_training)[test]]

    def signal(self, row: int, name: str = "acceleration") -> Array:
        file = (int(self.stored_row[row]), name)
        if file not in self._latest_file:
            self._latest_file = {file: self.dataset.signal(*file)}
        start = self._start[row]
        return self._latest_file[file][:, start : start + self.length[row]].copy()

    def exposed(self, train: Array, test: Array) -> Array:
        """The gap counts too, since it touches the training data."""
        return np.setdiff1d(np.flatnonzero(np.isin(self.scenario, self.scenario[train])), test)


def _pieces(dataset: Dataset, files: Array) -> Array:
    """(piece, 3): the file, the first sample and the length of each piece of one scenario."""
    lengths = dataset.length[files]
    size = int(lengths.max()) if len(files) >= _BLOCKS else max(int(lengths.sum()) // _PIECES, SHORTEST)
    pieces = []
    for file, length in zip(files, lengths, strict=True):
        count = max(length // size, 1)
        piece_length = length // count
        pieces += [(file, number * piece_length, piece_length) for number in range(count)]
    return np.array(pieces)


def _block_group(dataset: Dataset, block: Array) -> int:
    """A hash of the block's files, which their own groups name by content, and of its place in them."""
    described = dataset.group[block[:, 0]].tobytes() + block[:, 1:].tobytes()
    return int.from_bytes(hashlib.blake2b(described, digest_size=6).digest())


def runs_of(dataset: Dataset, window: int = 0) -> Runs:
    """The view that suits a dataset. Measured files stay whole if their pieces would be shorter than `window`."""
    if "order" in dataset:
        pieces = MeasuredPieces(dataset)
        return pieces if pieces.length.max() >= window else Runs(dataset)
    loads = prescribed_loads(dataset)
    if loads is None:
        return Runs(dataset)
    by_load = PrescribedRuns(dataset, loads)
    return RepeatsOfOneLoad(dataset, loads) if by_load.share_one_load(dataset.ok) else by_load


@contextmanager
def opened_runs(data: Any, window: int = 0) -> Iterator[Runs]:
    """The runs of a path, which is opened for the block, or of an open dataset."""
    with opened(data) as dataset:
        yield runs_of(dataset, window)
