"""Following modes from one recording to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.identification.matching import mac, pair
from structsim.identification.results import IdentifiedModes

if TYPE_CHECKING:
    import pandas as pd

_USUAL_SHIFT = 0.05  # of a frequency's logarithm. Larger shifts cost only their logarithm, since they do happen
_USUAL_UNLIKENESS = 0.05  # 1 - MAC, between two estimates of one mode
_SHARE_WEIGHT = 0.4  # for each factor of e between two modes' shares; it breaks ties between peaks of one shape
_MOST_SHARE_COST = 1.0  # since another load can change a share entirely
_DOMINANCE = 10.0  # taken off the cost, for each unit of share that both have: a mode that dominates does not vanish
_UNMATCHED = 9.0  # the cost of leaving a mode out. A MAC of 0.85 still allows a frequency to halve
_COMMON_SHIFTS = np.linspace(-0.8, 0.8, 81)  # tried for all of a recording's modes together
_COMMON_SHIFT_COST = 1.0  # for each mode that follows that shift
_PASSES = 3  # each matches every recording to the tracks' typical modes, and then renews those
_FEWEST_SIGHTINGS = 0.25  # the share of the recordings in which a track must appear
_TINY_SHARE = 1e-12  # stands for zero in a logarithm


@dataclass(frozen=True, eq=False)
class IdentifiedRecording:
    """One recording's modes, and what is needed to compare them with another's.

    Attributes:
        name: Which tables and figures call it by.
        modes: Those that were found in it.
        channels: A name for each row of the shapes.
        time: When it began, if that is known.
        shaking: The largest acceleration of the inputs, or of any channel where there are none. It is in m/s², unless
            the files' units are unknown.
    """

    name: str
    modes: IdentifiedModes
    channels: tuple[str, ...]
    time: datetime | None = None
    shaking: float = np.nan


@dataclass(frozen=True, eq=False)
class ModeTracks:
    """The same modes in many recordings. Arrays are (recording, track), with NaN where a mode was not found.

    Attributes:
        recordings: Each one's own modes.
        channels: All that any recording has.
        shapes: (channel, track): each track's typical shape.
        numbers: The mode's place in that recording's own modes, counted from 0, or -1.
    """

    recordings: tuple[IdentifiedRecording, ...]
    channels: tuple[str, ...]
    shapes: Array
    numbers: Array

    def __len__(self) -> int:
        return self.numbers.shape[1]

    @property
    def found(self) -> Array:
        """Whether each recording shows each track's mode."""
        return self.numbers >= 0

    @property
    def frequencies(self) -> Array:
        """In Hz."""
        return self._gathered("frequencies")

    @property
    def frequency_errors(self) -> Array:
        """Their standard errors, in Hz."""
        return self._gathered("frequency_errors")

    @property
    def damping(self) -> Array:
        """Ratios: 2% is 0.02."""
        return self._gathered("damping")

    @property
    def damping_errors(self) -> Array:
        """Their standard errors."""
        return self._gathered("damping_errors")

    def _gathered(self, name: str) -> Array:
        # The number -1 picks the NaN at the end.
        padded = [np.append(getattr(recording.modes, name), np.nan) for recording in self.recordings]
        return np.array([values[numbers] for values, numbers in zip(padded, self.numbers, strict=True)])

    def table(self) -> "pd.DataFrame":
        """A row for each mode in each recording that shows it. Modes are numbered from 1."""
        import pandas as pd

        rows, tracks = np.nonzero(self.found)
        return pd.DataFrame(
            {
                "recording": [self.recordings[row].name for row in rows],
                "time": [self.recordings[row].time for row in rows],
                "shaking": [self.recordings[row].shaking for row in rows],
                "mode": tracks + 1,
                "frequency": self.frequencies[rows, tracks],
                "frequency_error": self.frequency_errors[rows, tracks],
                "damping": self.damping[rows, tracks],
                "damping_error": self.damping_errors[rows, tracks],
            }
        )


class _Signatures(NamedTuple):
    """What modes are recognised by."""

    log_frequencies: Array
    log_shares: Array
    shapes: Array  # (channel, mode), on the channels of all recordings


def track_modes(recordings: Sequence[IdentifiedRecording | IdentifiedModes]) -> ModeTracks:
    """Match the modes of many recordings of one structure, by shape and by frequency.

    A mode is left out if fewer than a quarter of the recordings show it, or only one of three or more. Tracks are
    listed by their median frequency.

    Args:
        recordings: Results of `identify_files`, whose channels are matched by name, so that a recording may lack some.
            Or results of `identify`, which must all have the same rows.
    """
    named = _named(recordings)
    channels = tuple(dict.fromkeys(channel for recording in named for channel in recording.channels))
    signatures = [_signatures(recording, channels) for recording in named]
    # A recording with a usual number of modes starts the tracks, and the others add what it lacks.
    counts = np.array([len(recording.modes) for recording in named])
    order = np.argsort(np.abs(counts - np.median(counts)), kind="stable")
    typical = signatures[order[0]]
    for row in order[1:]:
        typical = _joined(typical, signatures[row])
    for _ in range(_PASSES):
        numbers = np.array([_assigned(typical, own) for own in signatures])
        numbers = _without_repeats(numbers, typical)
        numbers = numbers[:, (numbers >= 0).sum(axis=0) >= _sightings_needed(len(named))]
        typical = _typical(signatures, numbers)
    rising = np.argsort(typical.log_frequencies)
    return ModeTracks(named, channels, typical.shapes[:, rising], numbers[:, rising])


def _sightings_needed(recordings: int) -> float:
    """A peak that one recording alone shows, against two or more, is likelier the load's than a mode."""
    return max(_FEWEST_SIGHTINGS * recordings, 2 if recordings > 2 else 1)


def _named(recordings: Sequence[IdentifiedRecording | IdentifiedModes]) -> tuple[IdentifiedRecording, ...]:
    if not recordings:
        raise InputError("there are no recordings to track")
    if len({len(plain.shapes) for plain in recordings if isinstance(plain, IdentifiedModes)}) > 1:
        raise InputError("the recordings differ in their number of channels; name them, with IdentifiedRecording")
    named = []
    for number, recording in enumerate(recordings):
        if isinstance(recording, IdentifiedModes):
            recording = IdentifiedRecording(str(number), recording, tuple(map(str, range(len(recording.shapes)))))
        if len(set(recording.channels)) != len(recording.modes.shapes):
            raise InputError(f"{recording.name}: give each of its {len(recording.modes.shapes)} rows a name of its own")
        named.append(recording)
    return tuple(named)


def _signatures(recording: IdentifiedRecording, channels: tuple[str, ...]) -> _Signatures:
    modes = recording.modes
    shapes = np.full((len(channels), len(modes)), np.nan)
    shapes[[channels.index(channel) for channel in recording.channels]] = modes.shapes
    shapes[:, ~modes.seen] = np.nan  # so that it matches nothing
    return _Signatures(np.log(modes.frequencies), np.log(modes.shares + _TINY_SHARE), shapes)


def _costs(typical: _Signatures, own: _Signatures) -> Array:
    """How unlike each track is each of a recording's modes."""
    shares = np.minimum(_SHARE_WEIGHT * np.abs(own.log_shares - typical.log_shares[:, None]), _MOST_SHARE_COST)
    unlikeness = (1 - mac(typical.shapes, own.shapes)) / _USUAL_UNLIKENESS + shares
    unlikeness -= _DOMINANCE * np.exp(np.minimum(own.log_shares, typical.log_shares[:, None]))
    shifts = own.log_frequencies - typical.log_frequencies[:, None]
    # costs[common shift, track, mode]
    costs = unlikeness + np.log1p(((shifts - _COMMON_SHIFTS[:, None, None]) / _USUAL_SHIFT) ** 2)
    unshifted = costs[np.abs(_COMMON_SHIFTS).argmin()]
    costs = np.minimum(costs + _COMMON_SHIFT_COST, unshifted)
    totals = costs.min(axis=1, initial=_UNMATCHED).sum(axis=1) + costs.min(axis=2, initial=_UNMATCHED).sum(axis=1)
    return costs[totals.argmin()]


def _assigned(typical: _Signatures, own: _Signatures) -> Array:
    """For each track, the number of the recording's mode that belongs to it, or -1."""
    numbers = np.full(len(typical.log_frequencies), -1)
    tracks, modes = pair(_costs(typical, own), _UNMATCHED)
    numbers[tracks] = modes
    return numbers


def _joined(typical: _Signatures, own: _Signatures) -> _Signatures:
    """The tracks, and a new one for each of a recording's modes that belongs to none."""
    new = np.setdiff1d(np.arange(len(own.log_frequencies)), _assigned(typical, own))
    return _Signatures(
        *(np.concatenate([old, part[..., new]], axis=-1) for old, part in zip(typical, own, strict=True))
    )


def _without_repeats(numbers: Array, typical: _Signatures) -> Array:
    """Without tracks that are only a more common one again. A peak that splits in a few recordings starts such a track.

    Two tracks are distinct modes if they are unlike, or if recordings usually show both.
    """
    found = numbers >= 0
    costs = _costs(typical, typical)
    kept: list[int] = []
    for track in np.argsort(-found.sum(axis=0), kind="stable"):
        together = (found[:, kept] & found[:, [track]]).sum(axis=0) > found[:, track].sum() / 2
        if not ((costs[track, kept] < _UNMATCHED / 2) & ~together).any():
            kept.append(track)
    return numbers[:, kept]


def _typical(signatures: Sequence[_Signatures], numbers: Array) -> _Signatures:
    """Each track's median frequency and share, and its mean shape."""
    channels = len(signatures[0].shapes)
    typical = _Signatures(
        np.zeros(numbers.shape[1]), np.zeros(numbers.shape[1]), np.zeros((channels, numbers.shape[1]))
    )
    for track, column in enumerate(numbers.T):
        members = [(own, number) for own, number in zip(signatures, column, strict=True) if number >= 0]
        typical.log_frequencies[track] = np.median([own.log_frequencies[number] for own, number in members])
        typical.log_shares[track] = np.median([own.log_shares[number] for own, number in members])
        typical.shapes[:, track] = _mean_shape(np.array([own.shapes[:, number] for own, number in members]))
    return typical


def _mean_shape(shapes: Array) -> Array:
    """The mean of shapes (recording, channel) with gaps, each scaled to agree with the most complete one."""
    present = np.isfinite(shapes)
    filled = np.nan_to_num(shapes)
    reference = filled[present.sum(axis=1).argmax()]
    scales = filled @ reference / np.maximum(filled**2 @ (reference != 0), np.finfo(float).tiny)
    mean = scales @ filled / np.maximum(present.sum(axis=0), 1)
    mean /= np.linalg.norm(mean) * np.sign(mean[np.abs(mean).argmax()])
    return np.where(present.any(axis=0), mean, np.nan)
