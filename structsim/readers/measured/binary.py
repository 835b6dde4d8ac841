"""NumPy, MATLAB and Universal files. Nothing in them is unpickled."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers import clocks
from structsim.readers.matlab import read_matlab
from structsim.readers.measured.columns import Block, Columns

_BLOCK = 1 << 17  # samples
_FEWEST = 16  # samples; a shorter variable is a setting, not a signal
_RATES = "fs", "rate", "sampling_rate", "samplerate", "sample_rate"
_UFF_DIRECTIONS = {1: "x", 2: "y", 3: "z", -1: "-x", -2: "-y", -3: "-z"}
_UFF_QUANTITIES = {
    8: "displacement",
    11: "velocity",
    13: "force",
    9: "force",
    5: "temperature",
    2: "stress",
    3: "strain",
}


def npy_columns(path: Path, _: str | None) -> Columns:
    array = np.load(path, mmap_mode="r")
    return _from_variables(
        {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}, None
    )


def matlab_columns(path: Path, variable: str | None) -> Columns:
    return _from_variables(dict(_flattened(read_matlab(path))), variable)


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float | np.number):
            yield f"{prefix}{name}", np.asarray(value)


def _from_variables(variables: dict[str, Array], chosen: str | None) -> Columns:
    """A vector is a column, and a matrix is several, along its longer side."""
    numbers = {name: array for name, array in variables.items() if array.dtype.kind in "fiu"}
    settings = {
        name.rpartition(".")[2].lower(): float(array.item()) for name, array in numbers.items() if array.size == 1
    }
    rate = next(
        (settings[name] for name in _RATES if name in settings), 1 / settings["dt"] if settings.get("dt") else None
    )
    signals = {name: array for name, array in numbers.items() if 0 < array.ndim <= 2 and max(array.shape) >= _FEWEST}
    if chosen and chosen not in signals:
        raise unknown("variable", chosen, signals)
    if not signals:
        raise InputError(f"it holds no vector or matrix of real numbers with {_FEWEST} samples or more")
    headings, columns = [], []
    for name, array in signals.items():
        if chosen in (None, name) or (array.ndim == 1 and clocks.is_time(name.rpartition(".")[2])):
            own = np.atleast_2d(array.T if array.shape[0] > array.shape[-1] else array)
            headings += [name.rpartition(".")[2]] if len(own) == 1 else [""] * len(own)
            columns += list(own)
    matrices = [name for name, array in signals.items() if min(array.shape) > 1 and array.ndim == 2]
    if len(set(map(len, columns))) > 1 or (len(matrices) > 1 and not chosen):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in signals.items())
        raise InputError(f"it holds {shapes}; choose one with --variable")
    return _columns(headings, columns, rate)


def uff_columns(path: Path, _: str | None) -> Columns:
    import pyuff

    file = pyuff.UFF(str(path))
    sets = [file.read_sets(int(place)) for place in np.flatnonzero(file.get_set_types() == 58)]
    sets = [one for one in sets if one["func_type"] == 1 and not np.iscomplexobj(one["data"])]
    if not sets:
        raise InputError("it holds no time history (dataset 58, function type 1)")
    if len({(len(one["data"]), one["abscissa_inc"], one["abscissa_spacing"]) for one in sets}) > 1:
        raise InputError("its time histories differ in length or in step")
    headings = []
    for one in sets:
        unit = one["ordinate_axis_units_lab"].strip()
        unit = _UFF_QUANTITIES.get(one["ordinate_spec_data_type"], "" if unit.upper() == "NONE" else unit)
        headings.append(
            f"{one['rsp_node']}/{_UFF_DIRECTIONS.get(one['rsp_dir'], one['rsp_dir'])}" + f" ({unit})" * bool(unit)
        )
    return _columns(["time", *headings], [sets[0]["x"], *(one["data"] for one in sets)], None, first=0)


def _columns(headings: list[str], columns: Sequence[Array], rate: float | None, first: int = 1) -> Columns:
    time, signals = clocks.sort_columns(headings, range(len(columns)), lambda k: np.asarray(columns[k][:_BLOCK], float))

    def blocks(places: Sequence[int]) -> Iterator[Block]:
        for part in (slice(start, start + _BLOCK) for start in range(0, len(columns[0]), _BLOCK)):
            values = np.array([columns[signals[place]][part] for place in places], float)
            times = None if time is None else columns[time][part] * np.float64(clocks.seconds_in(headings[time]))
            yield Block(values, times, None)

    return Columns([headings[k] for k in signals], [k + first for k in signals], None, rate, blocks)
