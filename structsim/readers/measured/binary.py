"""NumPy, MATLAB and Universal files. Nothing in them is unpickled."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers.columns import LEADING, Column, Label, describe, names_time, time_column
from structsim.readers.matlab import read_matlab
from structsim.readers.measured.contents import BLOCK, Contents, SampleBlock
from structsim.readers.measured.options import Options

_FEWEST = 16  # samples; a shorter variable is a setting, not a signal
_RATES = "fs", "rate", "sampling_rate", "samplerate", "sample_rate"
# The codes of the Universal File Format's dataset 58:
_UFF_FUNCTIONS = 58
_UFF_TIME_HISTORY = 1
_UFF_DIRECTIONS = {1: "x", 2: "y", 3: "z", -1: "-x", -2: "-y", -3: "-z"}
_UFF_OTHER_QUANTITIES = {
    2: "stress",
    3: "strain",
    5: "temperature",
    8: "displacement",
    9: "force",
    11: "velocity",
    13: "force",
}


def read_npy(path: Path, options: Options) -> list[Contents]:
    array = np.load(path, mmap_mode="r")
    variables = {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}
    return [_from_variables(variables, None)]


def read_mat(path: Path, options: Options) -> list[Contents]:
    return [_from_variables(dict(_flattened(read_matlab(path))), options.variable)]


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Numbers and arrays under dotted names, from structs within structs."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float | np.number):
            yield f"{prefix}{name}", np.asarray(value)


def _own_name(dotted: str) -> str:
    return dotted.rpartition(".")[2]


def _stated_rate(numbers: dict[str, Array]) -> float | None:
    scalars = {_own_name(name).lower(): float(array.item()) for name, array in numbers.items() if array.size == 1}
    for name in _RATES:
        if name in scalars:
            return scalars[name]
    return 1 / scalars["dt"] if scalars.get("dt") else None


def _from_variables(variables: dict[str, Array], chosen: str | None) -> Contents:
    """A vector is a column, and a matrix is several, along its longer side."""
    numbers = {name: array for name, array in variables.items() if array.dtype.kind in "fiu"}
    signals = {name: array for name, array in numbers.items() if 0 < array.ndim <= 2 and max(array.shape) >= _FEWEST}
    if chosen and chosen not in signals:
        raise unknown("variable", chosen, signals)
    if not signals:
        raise InputError(f"it holds no vector or matrix of real numbers with {_FEWEST} samples or more")
    labels: list[Label] = []
    arrays: list[Array] = []
    for name, array in signals.items():
        if chosen and name != chosen:
            goes_with_chosen = array.shape == (max(signals[chosen].shape),) and names_time(_own_name(name))
            if not goes_with_chosen:
                continue
        rows = np.atleast_2d(array.T if array.shape[0] > array.shape[-1] else array)
        heading = _own_name(name) if len(rows) == 1 else ""
        labels += [Label(heading) for _ in rows]
        arrays += list(rows)
    matrices = [array for array in signals.values() if array.ndim == 2 and min(array.shape) > 1]
    if len(set(map(len, arrays))) > 1 or (len(matrices) > 1 and not chosen):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in signals.items())
        raise InputError(f"it holds {shapes}; choose one with --variable")

    def leading(place: int) -> Array:
        return np.asarray(arrays[place][:LEADING], float)

    columns = describe(dict(enumerate(labels)), leading)
    clock = time_column(columns, leading)
    return from_arrays(dict(zip(columns, arrays, strict=True)), clock)._replace(rate=_stated_rate(numbers))


def read_uff(path: Path, options: Options) -> list[Contents]:
    import pyuff

    file = pyuff.UFF(str(path))
    functions = [file.read_sets(int(place)) for place in np.flatnonzero(file.get_set_types() == _UFF_FUNCTIONS)]
    histories = [one for one in functions if one["func_type"] == _UFF_TIME_HISTORY and not np.iscomplexobj(one["data"])]
    if not histories:
        raise InputError("it holds no time history (dataset 58, function type 1)")
    if len({(len(one["data"]), one["abscissa_inc"], one["abscissa_spacing"]) for one in histories}) > 1:
        raise InputError("its time histories differ in length or in step")
    labels = dict(enumerate(map(_uff_label, histories)))
    columns = describe(labels, lambda place: histories[place]["data"][:LEADING], has_clock=True)
    clock = Column(None, "abscissa", "abscissa", "s", "time")
    arrays = {column: history["data"] for column, history in zip(columns, histories, strict=True)}
    return [from_arrays({clock: histories[0]["x"], **arrays}, clock)]


def _uff_label(history: dict[str, Any]) -> Label:
    """A history's node and direction. One of another quantity has that in place of its unit."""
    direction = _UFF_DIRECTIONS.get(history["rsp_dir"], history["rsp_dir"])
    unit = _UFF_OTHER_QUANTITIES.get(history["ordinate_spec_data_type"], history["ordinate_axis_units_lab"])
    return Label(f"{history['rsp_node']}/{direction}", unit)


def from_arrays(arrays: Mapping[Column, Array], clock: Column | None = None) -> Contents:
    """Columns that are held whole, or mapped from the disk."""
    by_number = {column.number: array for column, array in arrays.items()}
    length = len(next(iter(arrays.values())))

    def blocks(columns: Sequence[Column]) -> Iterator[SampleBlock]:
        for start in range(0, length, BLOCK):
            part = slice(start, start + BLOCK)
            values = np.array([by_number[column.number][part] for column in columns], float)
            yield SampleBlock(values, np.asarray(arrays[clock][part], float) if clock else None)

    return Contents(list(arrays), blocks, clock)
