"""Fit a detector that learnt from a model to the real structure."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from damageml import tasks
from damageml.commands.outputs import check_outputs
from damageml.data.runs import opened_runs
from damageml.data.streams import recordings, spans
from damageml.detectors.base import Detector
from damageml.persistence.folder import DETECTOR_FILES
from damageml.persistence.format import check_savable, loaded, save
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import opened
from structsim.errors import InputError
from structsim.readers.measured.reading import READERS, Options
from structsim.settings import OneOrMore, checked

_MOST_VALUES = 1 << 25


@checked
def align(
    detector: Any,
    data: OneOrMore[Path],
    output: Path | None = None,
    *,
    healthy: str | None = None,
    force: bool = False,
    **options: Any,
) -> Detector:
    """A copy of a detector, aligned with healthy data from the real structure: datasets, or measured files.

    healthy: the healthy scenario's name, in the detector and in any dataset that has several.
    The options are those of `structsim.import_measured`.
    """
    aligned, settings = copy.deepcopy(loaded(detector)), Options(**options)
    if output:
        check_savable(aligned)
        outputs = [output / name for name in DETECTOR_FILES]
        check_outputs(outputs, force=force, detector=aligned, sources=[*data, settings.map])
    windows, size = [], 0
    for found in (found for path in data for found in _healthy_windows(aligned, path, settings, healthy)):
        windows.append((found - found.mean(axis=2, keepdims=True)).astype(np.float32))
        if (size := size + found.size) > _MOST_VALUES:
            break
    if not windows:
        raise InputError(f"no healthy recording is as long as a window of {aligned.inputs_.window} samples")
    labels = getattr(aligned, "classes_", np.zeros(0)).tolist()
    aligned.align(
        np.concatenate(windows),
        healthy or next((one for one in labels if str(one).lower() in tasks.HEALTHY), "healthy"),
    )
    aligned.inputs_ = aligned.inputs_.model_copy(update={"aligned_on": sum(map(len, windows))})
    if output:
        save(aligned, output, force=force)
    return aligned


def _healthy_windows(detector: Detector, path: Path, options: Options, healthy: str | None) -> Iterator[Array]:
    """The runs that are used count from now on as training runs."""
    well, groups = np.ones(1, bool), np.zeros((1, 0), np.int64)
    if path.suffix.lower() not in READERS:
        with opened(path) as dataset, opened_runs(dataset) as pieces:
            well = tasks.healthy_rows(dataset, healthy if healthy in dataset.scenario else None)
            rows = pieces.stored_row
            groups = [np.append(pieces.identities(rows == run), dataset.group[run]) for run in range(len(dataset))]  # type: ignore[assignment]
    for recording in recordings(detector, path, options):
        if well[recording.run] and recording.status == OK:
            detector.groups_ = np.union1d(detector.groups_, groups[recording.run])
            yield from spans(recording, detector.inputs_.window, 64)
