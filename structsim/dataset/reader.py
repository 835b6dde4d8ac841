"""Read a dataset."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np

from structsim.arrays import Array, read_only
from structsim.dataset.format import FORMAT, OK, PENDING, VARIABLES, VERSION, WARNING_SEPARATOR, text_checksum
from structsim.dataset.journal import is_mid_commit, journal_of
from structsim.dataset.status import StatusKind
from structsim.errors import InputError, unknown
from structsim.output.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 1024  # read at a time, of an array that is too wide to hold whole
_TRIES = 20  # to open a file between two commits of the command that writes it
_PAUSE = 0.03  # s between two tries; a commit takes some milliseconds
# Files without `status_kind` come from releases up to 0.2.0, whose messages began with these words.
_OLD_MESSAGES = {
    OK: StatusKind.OK,
    PENDING: StatusKind.PENDING,
    "it collapsed": StatusKind.COLLAPSED,
    "it did not converge": StatusKind.DIVERGED,
    "the response overflowed": StatusKind.DIVERGED,
    "OpenSees hung": StatusKind.CRASHED,
    "OpenSees crashed": StatusKind.CRASHED,
}


def _kind_of_old_message(status: str) -> StatusKind:
    for start, kind in _OLD_MESSAGES.items():
        if status.startswith(start):
            return kind
    return StatusKind.REFUSED


class BeingWritten(InputError):
    """The file is changing, so what cannot be read now may be sound."""


class Dataset:
    """An open dataset file. `data["loss"]` reads a whole array, and `data.read` a part of one."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.path.open("rb").close()  # for the system's own words on a missing or unreadable file
        for _ in range(_TRIES):
            if not journal_of(self.path).exists():
                with suppress(BeingWritten):
                    self._open()
                    return
            time.sleep(_PAUSE)
        if is_mid_commit(self.path):
            raise BeingWritten(
                f"{self.path} is incomplete: it is being written, or its command was stopped. "
                "Wait for the generate command, or repeat it"
            )
        self._open()

    def _open(self) -> None:
        self._stamp = _stamp(self.path)
        with self._reading():
            if not h5py.is_hdf5(self.path):
                raise InputError(f"{self.path} is not an HDF5 file; make a dataset with `structsim generate`")
            self._file = open_hdf5(self.path)
            try:
                self._read_header()
            except BaseException:
                self.close()
                raise

    def _read_header(self) -> None:
        self.attributes = dict(self._file.attrs)
        if str(self.attributes.get("format")) != FORMAT:
            raise InputError(f"{self.path} is an HDF5 file, but not a structsim dataset")
        if (version := self.attributes["format_version"]) > VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to {VERSION}; upgrade structsim"
            )
        self.rate = float(self.attributes["sampling_rate"])  # Hz
        # Users may add groups and links, which are no arrays.
        self.names = tuple(
            name for name in self._file if name in VARIABLES or isinstance(self._file.get(name), h5py.Dataset)
        )
        self._arrays: dict[str, h5py.Dataset] = {}
        self.channels = tuple(self["channel"].tolist())
        self.scenario = read_only(self["scenario"])
        self.status = read_only(self["status"])
        self.status_kind = read_only(self._status_kinds())  # a StatusKind's value for each run
        self.group = read_only(self["group"])
        self.length = read_only(self["length"])
        self.complete = bool(self.attributes["complete"]) and PENDING not in self.status

    def _status_kinds(self) -> Array:
        if "status_kind" in self:
            return self["status_kind"]
        kinds = {status: _kind_of_old_message(status).value for status in set(self.status)}
        return np.array([kinds[status] for status in self.status], object)

    @contextmanager
    def _reading(self, what: str = "it") -> Iterator[None]:
        try:
            yield
        except IndexError as error:
            raise InputError(f"{self.path}: there is no {what} ({error})") from None
        except BlockingIOError:
            raise BeingWritten(f"{self.path} is being written by another program; wait for it to end") from None
        except (OSError, KeyError, RuntimeError, TypeError, UnicodeError) as error:
            raise self._unreadable(f"{what} cannot be read ({error})") from None

    def _unreadable(self, symptom: str) -> InputError:
        """Only a file that has stood still since it was opened can be called damaged."""
        if _stamp(self.path) != self._stamp:
            return BeingWritten(f"{self.path} is being written; wait for that to end, and open it again")
        return InputError(f"{self.path} is damaged: {symptom}; generate it again")

    def _array(self, name: str) -> h5py.Dataset:
        if not self._file:
            raise InputError(f"{self.path} has been closed; open it again")
        if name not in self._arrays:
            if name not in self.names:
                raise InputError(f"{self.path}: {unknown('array', name, self.names)}")
            self._arrays[name] = self._file[name]
        return self._arrays[name]

    def read(self, name: str, index: Any = ()) -> Array:
        """Part of an array, with its checksums verified. Text comes back as text."""
        with self._reading(f"{name}[{index}]" if isinstance(index, int | np.integer) else name):
            array = self._array(name)
            if h5py.check_string_dtype(array.dtype):
                texts = np.asarray(array.asstr("utf-8")[()], object)
                if "crc32" in array.attrs and array.attrs["crc32"] != text_checksum(texts):
                    raise OSError("wrong checksum")
                return np.asarray(texts[index], object)
            holds_flags = array.dtype == np.int8 and "dtype" in array.attrs
            return array[index].astype(bool) if holds_flags else array[index]

    def __getitem__(self, name: str) -> Array:
        return self.read(name)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __len__(self) -> int:
        return len(self.scenario)

    def __repr__(self) -> str:
        return f"<Dataset {self.path.name!r}: {len(self)} runs, {len(self.channels)} channels at {self.rate:g} Hz>"

    def signal(self, run: int, name: str = "acceleration") -> Array:
        """One run's valid samples, as (channel, time)."""
        signal = self.read(name, run)[:, : self.length[run]]
        if self.status[run] == OK and np.isnan(signal[0, 0]):  # a chunk that the file's index has lost reads as NaN
            raise self._unreadable(f"{name}[{run}] is missing")
        return signal

    def units(self, name: str) -> str:
        with self._reading(name):
            return str(self._array(name).attrs.get("units", ""))

    def axes(self, name: str) -> tuple[str, ...]:
        """An axis that a user's array leaves unnamed is "", or "run" if it comes first and has a row a run."""
        with self._reading(name):
            return axes_of(self._array(name), len(self))

    @property
    def signals(self) -> list[str]:
        """The names of the arrays that hold time histories."""
        return [name for name in self.names if name in VARIABLES and VARIABLES[name].is_signal]

    @property
    def acceleration(self) -> Array:
        """Every run at once, as (run, channel, time). For a large file, read a run at a time with `signal`."""
        return self["acceleration"]

    @property
    def time(self) -> Array:
        return self["time"]

    @property
    def ok(self) -> Array:
        """The rows of the runs that succeeded."""
        return np.flatnonzero(self.status == OK)

    @property
    def pending(self) -> int:
        """How many runs are still to be computed."""
        return int(np.count_nonzero(self.status == PENDING))

    @property
    def description(self) -> str:
        span = " to ".join(f"{length / self.rate:g}" for length in sorted({self.length.min(), self.length.max()}))
        runs = "1 run" if len(self) == 1 else f"{len(self)} runs"
        return f"{runs} of {span} s at {self.rate:g} Hz"

    @property
    def results_version(self) -> int:
        """Which meaning its simulated results have. See RESULTS_VERSION."""
        return int(self.attributes.get("results_version", 1))

    @property
    def failures(self) -> dict[str, int]:
        """How many runs did not reach their end, for each reason. The `collapses` are among them."""
        return dict(Counter(status for status in self.status if status not in (OK, PENDING)))

    @property
    def collapses(self) -> dict[str, int]:
        """How many runs ended in the structure's collapse, for each way of collapsing. It is a result, not a fault."""
        return dict(Counter(self.status[self.status_kind == StatusKind.COLLAPSED]))

    @property
    def warnings(self) -> dict[str, int]:
        """How many runs left the range in which their model holds, for each way of leaving it."""
        if "warning" not in self:
            return {}
        return dict(Counter(phrase for text in self["warning"] if text for phrase in text.split(WARNING_SEPARATOR)))

    @cached_property
    def study(self) -> dict[str, Any]:
        """The study that made the file, with its defaults filled in."""
        return dict(self._parsed("study", {}))

    @property
    def digests(self) -> dict[str, str]:
        """Of what the study only points to or builds: its structures, records and forces."""
        return dict(self._parsed("digests", {}))

    @property
    def versions(self) -> dict[str, str]:
        """Of Python and the packages that made the file."""
        return dict(self._parsed("versions", {}))

    @property
    def verification(self) -> list[dict[str, Any]]:
        """For each run that `generate --verify` repeated in OpenSees, who it is and the differences."""
        return list(self._parsed("verification", []))

    @property
    def swept(self) -> list[str]:
        """The arrays that hold the swept values."""
        return list(self._parsed("swept", []))

    @property
    def varied(self) -> list[str]:
        """The arrays that hold the values drawn for each run."""
        return list(self._parsed("varied", []))

    def _parsed(self, name: str, default: Any) -> Any:
        try:
            return type(default)(json.loads(self.attributes.get(name, json.dumps(default))))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.path} is damaged: its {name} cannot be read ({error})") from None

    def table(self) -> "pd.DataFrame":
        """A row a run: who it is, and each of its values that is not a signal, such as "frequencies[1]".

        What is stored by storey, member or damper also gives its extreme, such as "peak_drift[max]".
        """
        import pandas as pd

        first = ["scenario", "point", "number", "status", *self.swept, *self.varied]
        others = [name for name in self.names if name not in ("run", *first)]
        columns: dict[str, Array] = {}
        for name in (*first, *others):
            columns |= self._columns(name)
        if "yielded[count]" in columns and len(self.ok) < len(self):
            columns["yielded[count]"] = np.where(self.status == OK, columns["yielded[count]"], np.nan)
        return pd.DataFrame(columns).rename_axis("run")

    def _columns(self, name: str) -> dict[str, Array]:
        """What an array adds to the table."""
        match self.axes(name):
            case ("run",):
                return {name: self[name]}
            case ("run", "member"):
                blocks = (self.read(name, slice(row, row + _ROWS)) for row in range(0, len(self), _ROWS))
                if name == "yielded":
                    return {"yielded[count]": np.concatenate([block.sum(axis=1) for block in blocks])}
                return {f"{name}[max]": np.concatenate([np.fmax.reduce(block, axis=1) for block in blocks])}
            case ("run", axis) if axis in self and axis != "time":
                values = self[name]
                columns = {f"{name}[{label}]": column for label, column in zip(self[axis], values.T, strict=True)}
                if axis in ("storey", "damper"):
                    return {f"{name}[max]": np.fmax.reduce(np.abs(values), axis=1), **columns}
                return columns
        return {}

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_hdf5(path: Path) -> h5py.File:
    """For reading, also on a disk without locks.

    HDF5's lock is tried first, since one process cannot have a file open both with and without it.
    """
    try:
        return h5py.File(path, "r", rdcc_nbytes=0)
    except BlockingIOError:  # the lock works, and a writer holds it
        raise
    except OSError:
        return h5py.File(path, "r", rdcc_nbytes=0, locking=False)


def axes_of(array: h5py.Dataset, runs: int) -> tuple[str, ...]:
    """The path of each axis's dimension scale, as `Dataset.axes` gives them."""
    if array.is_scale and array.ndim == 1:
        return (array.name.lstrip("/"),)
    axes = [dimension[0].name.lstrip("/") if len(dimension) else "" for dimension in array.dims]
    if axes and not axes[0] and "run" not in axes and len(array) == runs:
        axes[0] = "run"
    return tuple(axes)


def _stamp(path: Path) -> tuple[int, int, bool] | None:
    """Changes when the file is written to."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, journal_of(path).exists()


@contextmanager
def opened(data: Dataset | PathLike, *, partial: bool = False) -> Iterator[Dataset]:
    """An open dataset as it is, or a path opened for the block."""
    if isinstance(data, Dataset):
        yield data
    else:
        with open_dataset(data, partial=partial) as dataset:
            yield dataset


def open_dataset(path: PathLike, *, partial: bool = False) -> Dataset:
    """Open a dataset. One that was not finished is refused, unless `partial` is true."""
    data = Dataset(path)
    if not (data.complete or partial):
        data.close()
        raise InputError(
            f"{path} is incomplete: {data.pending} of {len(data)} runs are pending. "
            "Wait for the generate command, or repeat it if it was stopped"
        )
    return data
