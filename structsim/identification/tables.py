"""Identified modes as rows of text, for the terminal and for the report. Each table starts with its header."""

import math

import numpy as np

from structsim.identification.results import IdentifiedModes
from structsim.identification.tracking import IdentifiedRecording, ModeTracks

NO_TRACKS = "No mode appears in a quarter of the recordings. Are they all of one structure, with the same channels?"
_POOR_FIT = 1.5  # a misfit that is worth a remark; below it, the errors widen by under a quarter
_MOST_DECIMALS = 8


def with_error(value: float, error: float) -> str:
    """A value and its standard error, to two digits of the error."""
    decimals = min(max(1 - math.floor(math.log10(error)), 0), _MOST_DECIMALS) if error > 0 else _MOST_DECIMALS
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def mode_rows(modes: IdentifiedModes) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("mode", "frequency, Hz", "damping, %", "share of the motion")]
    for mode in range(len(modes)):
        frequency = with_error(modes.frequencies[mode], modes.frequency_errors[mode])
        damping = with_error(100 * modes.damping[mode], 100 * modes.damping_errors[mode])
        rows.append((str(mode + 1), frequency, damping, f"{modes.shares[mode]:.1%}"))
    return rows


def remarks(recording: IdentifiedRecording) -> list[str]:
    """Sentences on what was set aside, and on how well the modes explain the recording."""
    modes = recording.modes
    sentences = []
    if not len(modes):
        sentences.append("No mode stands out of the noise. A longer recording or a stronger load may show some.")
    if modes.inputs:
        sentences.append(f"Inputs: {', '.join(recording.channels[row] for row in modes.inputs)}.")
    if modes.dead:
        sentences.append(
            f"Left out, since they never change: {', '.join(recording.channels[row] for row in modes.dead)}."
        )
    if len(modes.harmonics):
        sentences.append(f"Harmonics, set aside: {', '.join(f'{harmonic:.5g}' for harmonic in modes.harmonics)} Hz.")
    fit = f"Misfit: {modes.misfit:.2f}, where 1 is what chance gives."
    if modes.misfit > _POOR_FIT:
        fit += " The errors are widened for it. Earthquakes, knocks and a structure that is not linear all raise it."
    sentences.append(fit)
    return sentences


def track_summary(tracks: ModeTracks) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("mode", "found in", "median, Hz", "lowest", "highest", "damping, %", "largest at")]
    for track, (frequencies, damping) in enumerate(zip(tracks.frequencies.T, tracks.damping.T, strict=True)):
        found = tracks.found[:, track]
        spread = (f"{value:.4g}" for value in np.quantile(frequencies[found], [0.5, 0, 1]))
        largest = tracks.channels[np.nanargmax(np.abs(tracks.shapes[:, track]))]
        rows.append((str(track + 1), str(found.sum()), *spread, f"{100 * np.median(damping[found]):.2g}", largest))
    return rows


def track_frequencies(tracks: ModeTracks) -> list[tuple[str, ...]]:
    """A row for each recording, named by its time where that is known, with each mode's frequency."""
    rows = [("recording", "shaking", "misfit", *(f"mode {track + 1}" for track in range(len(tracks))))]
    for recording, frequencies in zip(tracks.recordings, tracks.frequencies, strict=True):
        name = f"{recording.time:%Y-%m-%d %H:%M:%S}" if recording.time else recording.name
        cells = ("-" if np.isnan(frequency) else f"{frequency:#.4g}" for frequency in frequencies)
        rows.append((name, f"{recording.shaking:#.3g}", f"{recording.modes.misfit:.2f}", *cells))
    return rows
