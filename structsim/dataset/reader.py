"""Read a dataset."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np

from structsim.arrays import Array, read_only
from structsim.dataset.format import FORMAT, OK, PENDING, VERSION, WARNING_SEPARATOR, text_checksum
from structsim.dataset.status import StatusKind
from structsim.errors import InputError, unknown
from structsim.output.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 1024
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


def kind_of_old_message(status: str) -> StatusKind:
    for start, kind in _OLD_MESSAGES.items():
        if status.startswith(start):
            return kind
    return StatusKind.REFUSED


class Dataset:
    """An open dataset file. `data["loss"]` reads a whole array, and `data.read` a part of one."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.path.open("rb").close()  # for the system's own words on a missing or unreadable file
        with self._reading():
            if not h5py.is_hdf5(self.path):
                raise InputError(f"{self.path} is not an HDF5 file; make a dataset with `structsim generate`")
            self._file = h5py.File(self.path, "r", rdcc_nbytes=0)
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
        self.names = tuple(self._file)
        self._arrays: dict[str, h5py.Dataset] = {}
        self.channels = tuple(self["channel"].tolist())
        self.scenario, self.status, self.group, self.length = (
            read_only(self[name]) for name in ("scenario", "status", "group", "length")
        )
        self.complete = bool(self.attributes["complete"]) and PENDING not in self.status

    @contextmanager
    def _reading(self, what: str = "it") -> Iterator[None]:
        try:
            yield
        except IndexError as error:
            raise InputError(f"{self.path}: there is no {what} ({error})") from None
        except BlockingIOError:
            raise InputError(f"{self.path} is being written by another program; wait for it to end") from None
        except (OSError, KeyError, RuntimeError, TypeError, UnicodeError) as error:
            raise InputError(f"{self.path} is damaged: {what} cannot be read ({error}); generate it again") from None

    def _array(self, name: str) -> h5py.Dataset:
        if not self._file:
            raise InputError(f"{self.path} has been closed; open it again")
        if name not in self._arrays:
            if name not in self.names:
                raise InputError(f"{self.path}: {unknown('array', name, self.names)}")
            self._arrays[name] = self._file[name]
        return self._arrays[name]

    def read(self, name: str, index: Any = slice(None)) -> Array:
        """Part of an array, with its checksums verified. Text comes back as text."""
        with self._reading(f"{name}[{index}]" if isinstance(index, int | np.integer) else name):
            array = self._array(name)
            if array.dtype.kind == "O":
                texts = np.asarray(array.asstr()[:], object)
                if "crc32" in array.attrs and array.attrs["crc32"] != text_checksum(texts):
                    raise OSError("wrong checksum")
                return np.asarray(texts[index], object)
            return array[index].astype(bool) if array.dtype == np.int8 and "dtype" in array.attrs else array[index]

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
            raise InputError(f"{self.path} is damaged: {name}[{run}] is missing; generate it again")
        return signal

    def units(self, name: str) -> str:
        with self._reading(name):
            return str(self._array(name).attrs["units"])

    def axes(self, name: str) -> tuple[str, ...]:
        with self._reading(name):
            array = self._array(name)
            return (name,) if array.is_scale else tuple(axis[0].name.lstrip("/") for axis in array.dims)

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
    def description(self) -> str:
        span = " to ".join(f"{length / self.rate:g}" for length in sorted({self.length.min(), self.length.max()}))
        return f"{len(self)} run{'s' * (len(self) != 1)} of {span} s at {self.rate:g} Hz"

    @property
    def failures(self) -> dict[str, int]:
        """How many runs failed for each reason."""
        return dict(Counter(status for status in self.status if status not in (OK, PENDING)))

    @cached_property
    def status_kind(self) -> Array:
        """How each run ended: "ok", "pending", "collapsed", "diverged", "refused" or "crashed"."""
        if "status_kind" in self:
            return read_only(self["status_kind"])
        return read_only(np.array([kind_of_old_message(status).value for status in self.status], object))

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
        columns = {}
        for name in [*first, *(name for name in self.names if name not in ("run", *first))]:
            match self.axes(name):
                case ("run",):
                    columns[name] = self[name]
                case ("run", axis) if axis != "member":
                    values = self[name]
                    if axis in ("storey", "damper"):
                        columns[f"{name}[max]"] = np.fmax.reduce(np.abs(values), axis=1)
                    columns.update(zip((f"{name}[{label}]" for label in self[axis]), values.T, strict=True))
                case ("run", _):  # too wide to hold whole
                    parts = (self.read(name, slice(row, row + _ROWS)) for row in range(0, len(self), _ROWS))
                    label, combine = ("count", np.add) if name == "yielded" else ("max", np.fmax)
                    columns[f"{name}[{label}]"] = np.concatenate([combine.reduce(part * 1, axis=1) for part in parts])
        if "yielded[count]" in columns and len(self.ok) < len(self):
            columns["yielded[count]"] = np.where(self.status == OK, columns["yielded[count]"], np.nan)
        return pd.DataFrame(columns).rename_axis("run")

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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
            f"{path} is incomplete: {np.count_nonzero(data.status == PENDING)} of {len(data)} runs are pending. "
            "Repeat the generate command to finish it"
        )
    return data
