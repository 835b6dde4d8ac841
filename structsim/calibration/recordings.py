"""From files to one set of modes: the recordings of the healthy structure, identified and averaged."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.calibration.measured import MeasuredModes, as_vector, rows_of
from structsim.dataset.reader import Dataset, open_dataset
from structsim.errors import InputError, unknown, within
from structsim.identification.files import identified_recording, recording_readers
from structsim.identification.results import FittedSpectra
from structsim.identification.tracking import IdentifiedRecording, ModeTracks, track_modes
from structsim.output import terminal
from structsim.readers.measured.folders import find_runs
from structsim.readers.measured.options import Options
from structsim.readers.measured.reading import is_measured

_HEALTHY = "healthy"  # the scenario that is taken from measured data with several
_LEAST_SIGHTINGS = 0.4  # the share of the recordings that must show a mode; a rarer one is likely a peak of the load


class Selection(NamedTuple):
    """Which recordings to take from each path, and which of their channels measure the load."""

    scenario: str | None
    most: int | None
    inputs: Sequence[str]  # names or patterns
    on_ground: Sequence[str]  # the sensors that are the inputs where none are named


def healthy_recordings(
    paths: Sequence[Path], selection: Selection, options: Options, *, progress: bool
) -> list[IdentifiedRecording]:
    """The modes of each. Nothing that a simulation stored about its modes is read."""
    recordings = []
    with ExitStack() as stack:
        readers: list[Callable[[], Any]] = []
        for path in paths:
            readers += compress(recording_readers(path, options, stack), _wanted(path, selection.scenario))
        readers = readers[: selection.most]
        with terminal.progress("recordings", len(readers), shown=progress and len(readers) > 1) as advance:
            for read in readers:
                signals = read()
                inputs = selection.inputs or [name for name in selection.on_ground if name in signals.channels]
                recordings.append(identified_recording(signals, inputs))
                advance(1)
    return recordings


def _wanted(path: Path, scenario: str | None) -> Sequence[bool]:
    """For each recording under a path, whether it is to be used."""
    if path.is_dir():
        labels = [label for label, files in find_runs(path).scenarios.items() for _ in files]
    elif is_measured(path):
        return [True]
    else:
        with open_dataset(path) as data:
            if scenario is None and "scenarios" in data.study:
                return _undamaged(data)
            labels = data.scenario[data.ok].tolist()
    with within(path):
        return _in_scenario(labels, scenario)


def _undamaged(data: Dataset) -> Sequence[bool]:
    if "severity" in data:
        healthy = data["severity"] == 0
    else:
        healthy = np.array([not data.study["scenarios"][name] for name in data.scenario])
    if not healthy[data.ok].any():
        raise InputError(f"{data.path} has no healthy run; add some, or name the runs to use with --scenario")
    return healthy[data.ok].tolist()


def _in_scenario(labels: Sequence[str], scenario: str | None) -> Sequence[bool]:
    names = list(dict.fromkeys(labels))
    if scenario is None and len(names) > 1:
        scenario = _HEALTHY
        if scenario not in names:
            raise InputError(f"say which scenario is the healthy one, with --scenario: {', '.join(names)}")
    if scenario is not None and scenario not in names:
        raise unknown("scenario", scenario, names)
    return [scenario in (None, label) for label in labels]


def pooled(recordings: Sequence[IdentifiedRecording], sensors: Sequence[str]) -> MeasuredModes:
    """The mean of each mode that many recordings show, on those channels that are among the sensors."""
    if not any(len(recording.modes) for recording in recordings):
        raise InputError("no recording shows a mode; use longer or stronger ones")
    tracks = track_modes(recordings)
    common = tracks.found.mean(axis=0) >= _LEAST_SIGHTINGS
    if not common.any():
        raise InputError("the recordings share no mode; check that they are of one structure, in one state")
    tracks = replace(tracks, shapes=tracks.shapes[:, common], numbers=tracks.numbers[:, common])

    live = [name for name, row in zip(tracks.channels, tracks.shapes, strict=True) if np.isfinite(row).all()]
    channels = tuple(name for name in sensors if name in live)
    if not channels:
        raise InputError(
            f"no channel is a sensor of the study ({unknown('sensor', tracks.channels[0], sensors)}); "
            "tie the columns to the sensors with --map, or give the study these [[sensors]]"
        )
    shapes, shape_errors = _shapes(tracks, channels)
    samples = [as_vector(*parts) for parts in zip(np.log(tracks.frequencies), shapes, strict=True)]
    errors = [
        as_vector(*parts) for parts in zip(tracks.frequency_errors / tracks.frequencies, shape_errors, strict=True)
    ]
    mean = _MeanModes.of(np.array(samples), np.array(errors))
    log_damping = _MeanModes.of(np.log(tracks.damping), tracks.damping_errors / tracks.damping)

    count = len(tracks)
    # The weather moves all frequencies together. That is among the shared errors, and not each frequency's own too.
    log_frequencies = np.log(tracks.frequencies)
    shifts = np.nansum(log_frequencies - mean.values[:count], axis=1) / np.maximum(tracks.found.sum(axis=1), 1)
    unshifted = _MeanModes.of(log_frequencies - shifts[:, None], tracks.frequency_errors / tracks.frequencies)
    mean_shapes = mean.values[count:].reshape(count, -1).T
    return MeasuredModes(
        channels=channels,
        frequencies=np.exp(mean.values[:count]),
        shapes=mean_shapes / np.linalg.norm(mean_shapes, axis=0),
        errors=np.concatenate([unshifted.errors, mean.errors[count:]]),
        shared_errors=mean.shared_errors,
        damping=np.exp(log_damping.values),
        damping_errors=np.exp(log_damping.values) * log_damping.errors,
        recordings=len(recordings),
        spectra=_typical_spectra(tracks, channels),
    )


class _MeanModes(NamedTuple):
    """Over recordings, with errors as `MeasuredModes` holds them."""

    values: Array
    errors: Array
    shared_errors: Array

    @classmethod
    def of(cls, samples: Array, errors: Array) -> "_MeanModes":
        """From samples and their standard errors, (recording, entry) with NaN for gaps.

        A sample's weight allows for its own error and for the structure's changes between recordings. A few recordings
        show only some of the ways in which entries move together, so their scatter counts both as shared and as
        independent, which errs on the wide side.
        """
        present = np.isfinite(samples) & np.isfinite(errors)
        counts = present.sum(axis=0)
        values = np.where(present, samples, 0)
        variances = np.where(present, errors**2, 0)
        freedom = np.maximum(counts - 1, 1)
        scatter = (present * (values - values.sum(axis=0) / counts) ** 2).sum(axis=0) / freedom
        between = np.maximum(scatter - variances.sum(axis=0) / counts, 0)

        weights = present / (variances + between + np.finfo(float).eps)
        total = weights.sum(axis=0)
        mean = (weights * values).sum(axis=0) / total
        shared = weights / total * (values - mean) * np.sqrt(counts / freedom)
        return cls(mean, total**-0.5, shared)


def _shapes(tracks: ModeTracks, channels: Sequence[str]) -> tuple[Array, Array]:
    """Each recording's shapes and their errors (recording, channel, track), scaled to the track's typical shape."""
    typical = tracks.shapes[rows_of(channels, tracks.channels)]
    typical = typical / np.linalg.norm(typical, axis=0)
    shapes = np.full((len(tracks.recordings), *typical.shape), np.nan)
    errors = shapes.copy()
    for row, recording in enumerate(tracks.recordings):
        own = [name for name in channels if name in recording.channels]
        found = tracks.found[row]
        there = np.ix_(rows_of(own, recording.channels), tracks.numbers[row, found])
        here = np.ix_(rows_of(own, channels), found)
        shapes[row][here] = recording.modes.shapes[there]
        errors[row][here] = recording.modes.shape_errors[there]
    overlaps = np.nansum(shapes * typical, axis=1, keepdims=True)
    scales = np.sum(np.isfinite(shapes) * typical**2, axis=1, keepdims=True) / np.where(overlaps, overlaps, np.nan)
    return shapes * scales, errors * np.abs(scales)


def _typical_spectra(tracks: ModeTracks, channels: Sequence[str]) -> FittedSpectra:
    """Those of the recording whose frequencies are nearest the mean. An average would blur the peaks."""
    shifts = np.abs(np.log(tracks.frequencies / np.nanmean(tracks.frequencies, axis=0)))
    recording = tracks.recordings[np.nan_to_num(shifts, nan=1).sum(axis=1).argmin()]
    spectra = recording.modes.spectra

    def by_channel(values: Array) -> Array:
        rows = dict(zip(recording.channels, values, strict=True))
        return np.array([rows.get(name, np.full(values.shape[1], np.nan)) for name in channels])

    return replace(spectra, measured=by_channel(spectra.measured), fitted=by_channel(spectra.fitted))
