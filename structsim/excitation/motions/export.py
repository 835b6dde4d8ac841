"""Write ensembles as they are made: to one HDF5 file, or to a folder of AT2 or CSV files."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.motions.ensemble import MotionCount, Motions, blocks, motion_record
from structsim.excitation.record import Record
from structsim.output import terminal
from structsim.output.files import check_output, replacing
from structsim.settings import OneOrMore, Whole, checked

_SAMPLE = 200  # motions of each parent that are kept for a report


@checked
def write_motions(
    parents: OneOrMore[Record],
    n: MotionCount,
    output: Path,
    *,
    format: Literal["hdf5", "at2", "csv"] = "hdf5",
    seed: Whole = 0,
    keep_pulse: bool = False,
    force: bool = False,
    progress: bool = False,
    sample: Callable[[Motions], object] | None = None,
) -> None:
    """Write `n` motions of each parent. `sample` is handed each parent's first 200."""
    if format == "hdf5" and output.suffix.lower() in (".at2", ".csv"):
        raise InputError(
            f"{output}: for {output.suffix} files, name a folder and add --format {output.suffix[1:].lower()}"
        )
    stems = [re.sub(r"[^\w.-]", "_", parent.name) for parent in parents]
    if len({stem.lower() for stem in stems}) < len(stems):
        raise InputError("two parents have the same file name; rename one")
    paths = (
        [output]
        if format == "hdf5"
        else [output / f"{stem}-{k:0{len(str(n - 1))}}.{format}" for stem in stems for k in range(n)]
    )
    for path in paths:
        check_output(path, force=force)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    needed = n * len(parents) * max(len(parent.acceleration) for parent in parents) * (8 if format == "hdf5" else 24)
    if needed > shutil.disk_usage(paths[0].parent).free:
        raise InputError(f"{output} would take {needed / 1e9:,.1f} GB, which its disk does not have free")

    with terminal.progress("motions", n * len(parents), shown=progress) as advance:

        def made() -> Iterator[tuple[Record, Array]]:
            for parent in parents:
                kept: list[Array] = []
                for block in blocks(parent, n, seed, keep_pulse=keep_pulse):
                    yield parent, block
                    advance(len(block))
                    kept += list(block[: _SAMPLE - len(kept)]) if sample else []
                if sample:
                    sample(Motions(np.array(kept), parent))

        if format == "hdf5":
            with replacing(output) as scratch, h5py.File(scratch, "x") as file:
                file.attrs.update(
                    format="structsim motions", format_version=1, seed=str(seed), keep_pulse=int(keep_pulse)
                )
                _fill(file, parents, n, (block for _, block in made()))
        else:
            for row, (parent, motion) in enumerate((parent, motion) for parent, block in made() for motion in block):
                motion_record(parent, row % n, motion).save(paths[row], force=True)


def _fill(file: h5py.File, parents: Sequence[Record], n: int, made: Iterable[Array]) -> None:
    lengths, steps = [len(parent.acceleration) for parent in parents], [parent.dt for parent in parents]
    file["motion"] = np.arange(n * len(parents))
    axis = "time" if len(set(steps)) == 1 else "sample"
    file[axis] = np.arange(max(lengths)) * (steps[0] if axis == "time" else 1)
    file["parent"] = np.repeat(np.array([parent.name for parent in parents], h5py.string_dtype()), n)
    file["dt"], file["length"] = np.repeat(steps, n), np.repeat(lengths, n)
    shape = n * len(parents), max(lengths)
    motions = file.create_dataset("acceleration", shape, "f8", chunks=(1, shape[1]), fletcher32=True, fillvalue=np.nan)
    for name in ("motion", axis):
        file[name].make_scale(name)
    for name, array in file.items():
        array.attrs["units"] = {"acceleration": "m/s2", "time": "s", "dt": "s", "parent": ""}.get(name, "1")
        for dimension, scale in zip(array.dims, ("motion", axis), strict=False):
            if not array.is_scale:
                dimension.attach_scale(file[scale])
    row = 0
    for block in made:
        motions[row : row + len(block), : block.shape[1]] = block
        row += len(block)
