"""Fit a detector that learnt from a model to the real structure."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from damageml.commands.outputs import check_outputs
from damageml.data.healthy import called_healthy, healthy_scenario
from damageml.data.inputs import Inputs
from damageml.data.runs import runs_of
from damageml.data.sources import SignalSource, each_source, opened_source
from damageml.data.streams import spans, streams_for
from damageml.detectors.base import Detector
from damageml.persistence.folder import DETECTOR_FILES
from damageml.persistence.format import check_savable, loaded, save
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.readers.measured.reading import Options
from structsim.settings import OneOrMore, checked

_MOST_VALUES = 1 << 25  # of healthy data that is read: 134 MB
_READ_TOGETHER = 64  # windows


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
    aligned = copy.deepcopy(loaded(detector))
    reading = Options(**options)
    sources = each_source(data)
    if output:
        check_savable(aligned)
        outputs = [output / name for name in DETECTOR_FILES]
        check_outputs(outputs, force=force, detector=aligned, sources=sources, reading=reading)
    windows, groups = _healthy_data(aligned.inputs_, sources, reading, healthy)
    classes = np.asarray(getattr(aligned, "classes_", ())).tolist()
    aligned.align(windows, healthy or called_healthy(classes) or "healthy")
    aligned.note_alignment(len(windows), groups)
    if output:
        save(aligned, output, force=force)
    return aligned


def _healthy_data(inputs: Inputs, paths: Any, reading: Options, healthy: str | None) -> tuple[Array, Array]:
    """The first healthy windows, and the groups that they come from."""
    windows = []
    groups = np.zeros(0, np.int64)
    values = 0
    for path in paths:
        with opened_source(path, reading) as source:
            used_runs = []
            for run, span in _healthy_spans(inputs, source, healthy):
                used_runs.append(run)
                windows.append((span - span.mean(axis=2, keepdims=True)).astype(np.float32))
                values += span.size
                if values > _MOST_VALUES:
                    break
            if source.dataset is not None:
                groups = np.union1d(groups, _groups_of(source.dataset, np.array(used_runs, int)))
        if values > _MOST_VALUES:
            break
    if not windows:
        raise InputError(f"no healthy recording is as long as a window of {inputs.window} samples")
    return np.concatenate(windows), groups


def _healthy_spans(inputs: Inputs, source: SignalSource, healthy: str | None) -> Iterator[tuple[int, Array]]:
    """A few windows at a time, each with their run. A measured file is healthy by the user's word."""
    is_healthy = np.ones(1, bool)
    if source.dataset is not None:
        asked = healthy if healthy in source.dataset.scenario else None
        is_healthy = source.dataset.scenario == healthy_scenario(source.dataset, asked)
    for stream in streams_for(inputs, source):
        if is_healthy[stream.run] and stream.status == OK:
            for span in spans(stream, inputs.window, _READ_TOGETHER):
                yield stream.run, span


def _groups_of(dataset: Dataset, stored_rows: Array) -> Array:
    """Every group by which an evaluation might meet these runs again."""
    runs = runs_of(dataset)
    return np.union1d(runs.identities(np.isin(runs.stored_row, stored_rows)), dataset.group[stored_rows])
