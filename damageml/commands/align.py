"""Fit a detector that learnt from a model to the real structure, and measure how often it then errs."""

import copy
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from damageml.commands.outputs import check_outputs
from damageml.data.alignment import AlignmentCheck
from damageml.data.healthy import healthy_scenario
from damageml.data.inputs import Inputs
from damageml.data.quiet import quiet_windows
from damageml.data.runs import runs_of
from damageml.data.sources import SignalSource, SignalStream, each_source, opened_source
from damageml.data.streams import spans, streams_for
from damageml.detectors.base import Detector
from damageml.detectors.robustness import RECORDINGS, smallest_noticed_shift
from damageml.persistence.folder import DETECTOR_FILES
from damageml.persistence.format import check_savable, loaded, save
from damageml.tasks.base import HEALTHY, UNKNOWN
from damageml.tasks.intervals import interval_of_mask
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.readers.measured.reading import Options
from structsim.settings import OneOrMore, checked

_MOST_VALUES = 1 << 25  # of healthy data that is read: 134 MB. Each file has an equal share
_READ_TOGETHER = 64  # windows
_FOLDS = 4  # each takes one more alignment, and leaves a quarter of the recordings out of it
_PIECES = 8  # that are held out in turn, where there are fewer recordings than folds


class _HealthyData(NamedTuple):
    recordings: list[Array]  # the windows of each
    groups: Array  # those of any datasets' runs among them
    measured: bool  # whether any comes from a real structure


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
    """Fit a copy of a detector that learnt from a model to healthy recordings of the real structure.

    Args:
        detector: A fitted `Detector`, or its folder.
        data: Datasets or measured files, which should span the conditions to come.
        output: A folder to save the copy in.
        healthy: The healthy scenario's name, in the detector and in any dataset that has several.
        force: Replace a detector in that folder.
        **options: Those of `structsim.import_measured`, such as `rate` in Hz and `units`.

    Returns:
        The copy. Its `inputs_.alignment` says how it fared on recordings that were held out.
    """
    original = loaded(detector)
    reading = Options(**options)
    sources = each_source(data, original.inputs_, reading)
    if output:
        check_savable(original)
        outputs = [output / name for name in DETECTOR_FILES]
        check_outputs(outputs, force=force, detector=original, sources=sources, reading=reading)
    baseline = _healthy_data(original, sources, reading, healthy)
    label = healthy or original.healthy_label
    if label is None:
        label = HEALTHY
    aligned = _aligned(original, baseline.recordings, label)
    check = _checked(original, aligned, baseline, label)
    aligned.note_alignment(sum(map(len, baseline.recordings)), baseline.groups, check)
    if output:
        save(aligned, output, force=force)
    return aligned


def _aligned(original: Detector, recordings: Sequence[Array], label: Any) -> Detector:
    return copy.deepcopy(original).align_recordings(recordings, label)


def _checked(original: Detector, aligned: Detector, baseline: _HealthyData, label: Any) -> AlignmentCheck:
    recordings = baseline.recordings
    in_pieces = len(recordings) < _FOLDS
    held_out = _held_out_predictions(original, _pieces(recordings) if in_pieces else recordings, label)
    calm = (aligned.healthy_label, UNKNOWN)
    alarms = np.array([said not in calm for said in held_out], bool)
    own = _predictions(aligned, recordings)
    passed = [windows for windows, said in zip(recordings, own, strict=True) if said == aligned.healthy_label]
    signals = [np.hstack(list(windows)) for windows in passed[:RECORDINGS]]
    low, high = interval_of_mask(alarms, np.arange(len(alarms)))
    return AlignmentCheck(
        measured=baseline.measured,
        recordings=len(recordings),
        held_out=len(held_out),
        in_pieces=in_pieces,
        false_alarms=int(alarms.sum()),
        unknown=held_out.count(UNKNOWN),
        interval=(low, high),
        condemned=sum(said not in calm for said in own),
        noticed_shift=smallest_noticed_shift(aligned, signals, aligned.healthy_label) if signals else None,
    )


def _predictions(detector: Detector, recordings: Sequence[Array]) -> list[Any]:
    return [verdict["prediction"] for verdict in detector.each(detector.verdict, recordings)]


def _pieces(recordings: list[Array]) -> list[Array]:
    each = math.ceil(_PIECES / len(recordings))
    return [piece for windows in recordings for piece in np.array_split(windows, min(each, len(windows)))]


def _held_out_predictions(original: Detector, recordings: list[Array], label: Any) -> list[Any]:
    """Neighbours are held out together, since they may share a day. None is, if the rest are too few to align on."""
    if len(recordings) < _FOLDS:
        return []
    predictions = []
    for fold in np.array_split(np.arange(len(recordings)), _FOLDS):
        others = [windows for place, windows in enumerate(recordings) if place not in fold]
        try:
            trial = _aligned(original, others, label)
        except InputError:
            return []
        predictions += _predictions(trial, [recordings[place] for place in fold])
    return predictions


def _healthy_data(detector: Detector, paths: Sequence[Any], reading: Options, healthy: str | None) -> _HealthyData:
    """The first windows of each source's first healthy recordings."""
    inputs = detector.inputs_
    recordings: list[Array] = []
    groups = np.zeros(0, np.int64)
    measured = False
    share = max(_MOST_VALUES // (len(paths) * inputs.width * inputs.window), 1)  # windows
    for path in paths:
        with opened_source(path, reading) as source:
            by_run: dict[int, Array] = {}
            room = share
            for stream in _healthy_streams(inputs, source, healthy):
                if room <= 0:
                    break
                windows = _first_windows(stream, detector, room)
                if len(windows):
                    by_run[stream.run] = windows
                    room -= len(windows)
            recordings += by_run.values()
            measured |= source.is_measured and bool(by_run)
            if source.dataset is not None:
                groups = np.union1d(groups, _groups_of(source.dataset, np.array(list(by_run), int)))
    if not recordings:
        raise InputError(f"no healthy recording is as long as a window of {detector.shortest} samples")
    return _HealthyData(recordings, groups, measured)


def _healthy_streams(inputs: Inputs, source: SignalSource, healthy: str | None) -> Iterator[SignalStream]:
    """A measured file is healthy by the user's word."""
    is_healthy = np.ones(1, bool)
    if source.dataset is not None:
        asked = healthy if healthy in source.dataset.scenario else None
        is_healthy = source.dataset.scenario == healthy_scenario(source.dataset, asked)
    return (stream for stream in streams_for(inputs, source) if is_healthy[stream.run] and stream.status == OK)


def _first_windows(stream: SignalStream, detector: Detector, most: int) -> Array:
    """Without their offsets, and without those that are quiet."""
    read: list[Array] = []
    for _, windows in spans(stream, detector.inputs_.window, _READ_TOGETHER, detector.shortest):
        if read and windows.shape[2] != read[0].shape[2]:  # a remainder
            break
        read.append((windows - windows.mean(axis=2, keepdims=True)).astype(np.float32))
        if sum(map(len, read)) >= most:
            break
    if not read:
        return np.zeros(0)
    windows = np.concatenate(read)
    return windows[~quiet_windows(windows)][:most]


def _groups_of(dataset: Dataset, stored_rows: Array) -> Array:
    """Every group by which an evaluation might meet these runs again."""
    runs = runs_of(dataset)
    return np.union1d(runs.identities(np.isin(runs.stored_row, stored_rows)), dataset.group[stored_rows])
