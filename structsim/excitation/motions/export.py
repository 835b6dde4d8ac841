"""Write ensembles as they are made: to one HDF5 file, or to a folder of AT2 or CSV files."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.motions.ensemble import MotionCount, Motions, blocks, match_of, motion_record
from structsim.excitation.record import Record
from structsim.excitation.targets import FITTED_BAND, AnyTarget, Band, Period
from structsim.output import terminal
from structsim.output.files import check_output, replacing
from structsim.settings import OneOrMore, Whole, checked

_SAMPLE = 200  # motions of each parent that are kept for a report
_BINARY_BYTES = 8  # on the disk, for each sample
_TEXT_BYTES = 24  # likewise, in a CSV file with its time
_UNITS = {"acceleration": "m/s2", "time": "s", "dt": "s", "parent": ""}


@checked
def write_motions(
    parents: OneOrMore[Record],
    n: MotionCount,
    output: Path,
    *,
    format: Literal["hdf5", "at2", "csv"] = "hdf5",
    seed: Whole = 0,
    keep_pulse: bool = False,
    target: AnyTarget | None = None,
    period: Period | None = None,
    fit_over: Band = FITTED_BAND,
    force: bool = False,
    progress: bool = False,
    sample: Callable[[Motions], object] | None = None,
) -> None:
    """Write the motions that `hht_motions` makes straight to the disk, so that they need not fit in memory.

    Args:
        parents: One `Record`, or a list.
        n: How many motions of each parent.
        output: An HDF5 file, or a folder for the other formats.
        format: "hdf5" and "csv" are in m/s², and "at2" in g. The last two write a file for each motion.
        seed: As for `hht_motions`.
        keep_pulse: Likewise.
        target: Likewise.
        period: Likewise, in s.
        fit_over: Likewise.
        force: Whether to replace files that exist. A parent's own file is never replaced.
        progress: Whether to show a progress bar.
        sample: A function that is handed each parent's first 200 motions, such as the `add` of a `MotionsReport`.
    """
    match = match_of(target, period, fit_over, keep_pulse=keep_pulse)
    if format == "hdf5" and output.suffix.lower() in (".at2", ".csv"):
        raise InputError(
            f"{output}: for {output.suffix} files, name a folder and add --format {output.suffix[1:].lower()}"
        )
    paths = _paths(parents, n, output, format)
    inputs = (*dict.fromkeys(path for parent in parents for path in parent.files), *(target.files if target else ()))
    for path in paths:
        check_output(path, force=force, inputs=inputs)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    longest = max(len(parent.acceleration) for parent in parents)
    needed = n * len(parents) * longest * (_BINARY_BYTES if format == "hdf5" else _TEXT_BYTES)
    if needed > shutil.disk_usage(paths[0].parent).free:
        raise InputError(f"{output} would take {needed / 1e9:,.1f} GB, which its disk does not have free")

    with terminal.progress("motions", n * len(parents), shown=progress) as advance:

        def made() -> Iterator[Array]:
            """Blocks of motions, parent after parent."""
            for parent in parents:
                kept: list[Array] = []
                for block in blocks(parent, n, seed, keep_pulse=keep_pulse, match=match):
                    yield block
                    advance(len(block))
                    if sample:
                        kept += list(block[: _SAMPLE - len(kept)])
                if sample:
                    sample(Motions(np.array(kept), parent, match))

        if format == "hdf5":
            with replacing(output) as scratch, h5py.File(scratch, "x") as file:
                file.attrs.update(
                    format="structsim motions", format_version=1, seed=str(seed), keep_pulse=int(keep_pulse)
                )
                if match:
                    file.attrs.update(target=match.target.model_dump_json(), period=match.period, fit_over=match.band)
                _fill(file, parents, n, made())
        else:
            for row, motion in enumerate(chain.from_iterable(made())):
                parent_place, number = divmod(row, n)
                motion_record(parents[parent_place], number, motion).save(paths[row], force=True)


def _paths(parents: Sequence[Record], n: int, output: Path, format: str) -> list[Path]:
    """The files to write: one in all, or one for each motion."""
    stems = [re.sub(r"[^\w.-]", "_", parent.name) for parent in parents]
    if len({stem.lower() for stem in stems}) < len(stems):
        raise InputError("two parents have the same file name; rename one")
    if format == "hdf5":
        return [output]
    digits = len(str(n - 1))
    return [output / f"{stem}-{number:0{digits}}.{format}" for stem in stems for number in range(n)]


def _fill(file: h5py.File, parents: Sequence[Record], n: int, made: Iterable[Array]) -> None:
    lengths = [len(parent.acceleration) for parent in parents]
    steps = [parent.dt for parent in parents]
    file["motion"] = np.arange(n * len(parents))
    if len(set(steps)) == 1:
        axis = "time"
        file[axis] = np.arange(max(lengths)) * steps[0]
    else:
        axis = "sample"
        file[axis] = np.arange(max(lengths))
    file["parent"] = np.repeat(np.array([parent.name for parent in parents], h5py.string_dtype()), n)
    file["dt"] = np.repeat(steps, n)
    file["length"] = np.repeat(lengths, n)
    shape = n * len(parents), max(lengths)
    motions = file.create_dataset("acceleration", shape, "f8", chunks=(1, shape[1]), fletcher32=True, fillvalue=np.nan)
    _label_axes(file, ("motion", axis))
    row = 0
    for block in made:
        motions[row : row + len(block), : block.shape[1]] = block
        row += len(block)


def _label_axes(file: h5py.File, axes: tuple[str, str]) -> None:
    """Give every array its units and its named axes, as netCDF readers expect."""
    for name in axes:
        file[name].make_scale(name)
    for name, array in file.items():
        array.attrs["units"] = _UNITS.get(name, "1")
        if not array.is_scale:
            for dimension, axis in zip(array.dims, axes, strict=False):
                dimension.attach_scale(file[axis])
