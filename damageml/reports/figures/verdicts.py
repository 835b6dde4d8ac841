"""What a verdict rests on: its course in time, and its spectra."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from damageml.data.inputs import Inputs
from damageml.data.sources import opened_source
from damageml.data.streams import streams_for
from damageml.detectors.open_set import BAND
from damageml.formatting import (
    is_judged,
    stretches,
)
from damageml.persistence.format import loaded
from damageml.tasks.base import QUIET, Verdict
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output.charts import chosen, colour, draw_spectra, literal, mean_spectrum
from structsim.output.numbers import state
from structsim.output.panels import AnyAxes, Panels, panel
from structsim.readers.measured.reading import Options
from structsim.readers.measured.sampling import between

SHARE_IN_FAVOUR = "share of all in favour, %"  # a heading among the figure's numbers

# How much a figure shows, so that it stays quick to make and to read.
_TIMELINE_ROWS = 20
_DRAWN_CHANNELS = 6
_SHADED_BANDS = 3
_SPECTRUM_SAMPLES = 1 << 16
_BANDS = 20  # that a spectrum is divided into


class TellingBand(NamedTuple):
    """A band of one channel in which a recording is more like one scenario than another."""

    channel: int
    low: float  # Hz
    high: float  # Hz
    share: float  # of all that favours that scenario


def plot_timeline(verdict: Verdict, *, ax: Axes | None = None) -> Axes:
    """Draw the verdict through a long recording.

    Args:
        verdict: One of those that `predict` returned, which has a "timeline".
        ax: The axes to draw on. By default they are a new figure's.
    """
    if not (isinstance(verdict, Mapping) and "timeline" in verdict):
        raise InputError("give one verdict that has a timeline; predict makes one of a recording of twice `every`")
    joined = stretches(verdict)
    predictions = list(dict.fromkeys(stretch.prediction for stretch in joined))[:_TIMELINE_ROWS]
    duration = joined[-1].end
    unit, seconds = _time_unit(duration)
    ax = panel(ax, height=0.6 + 0.3 * len(predictions), width=10)
    for row, prediction in enumerate(predictions):
        starts, ends = np.transpose([(start, end) for start, end, said in joined if said == prediction]) / seconds
        bars = ax.broken_barh(list(zip(starts, ends - starts, strict=True)), (row - 0.4, 0.8), color=colour(row))
        state(bars, {"verdict": prediction, f"from, {unit}": starts, f"to, {unit}": ends})
    ax.set_yticks(range(len(predictions)), map(literal, predictions))
    ax.set(xlabel=f"time, {unit}", xlim=(0, duration / seconds))
    return ax


def _time_unit(duration: float) -> tuple[str, int]:
    """The largest of which the axis holds over three, and its seconds."""
    for unit, seconds in (("hours", 3600), ("minutes", 60)):
        if duration > 3 * seconds:
            return unit, seconds
    return "s", 1


def plot_verdict_spectra(
    detector: Any, verdict: Verdict, shown: str | Sequence[str] | None = None, *, axes: AnyAxes = None, **options: Any
) -> Panels:
    """Draw the spectra of a recording's latest state beside the training data's, which are scaled to its level.

    For a classifier those are the two likeliest scenarios, and the three bands that most favour the first are shaded.

    Args:
        detector: The one that gave the verdict, or the folder that `train` wrote.
        verdict: One of those that `predict` returned. Its file is read again.
        shown: The channels to draw. The default is up to six, and first those of the shaded bands.
        axes: One for each channel. By default they are a new figure's.
        **options: Those that `predict` needed to read the file, such as `rate` and `units`.
    """
    detector = loaded(detector)
    inputs = detector.inputs_
    if not (inputs.spectra and inputs.rate and inputs.channels):
        raise InputError("a detector keeps its training spectra only if train was given an output folder")
    if not (isinstance(verdict, Mapping) and "file" in verdict and is_judged(verdict)):
        raise InputError("give one of the verdicts that predict returned, on a recording that it could judge")
    channels = list(inputs.channels)
    signal = _latest_state(inputs, verdict, Options(**options))
    own = mean_spectrum([signal], inputs.rate, min(signal.shape[1], 2 * detector.spectra_.shape[2]))
    scenarios = detector.task.scenarios_to_compare(verdict, inputs.spectra)
    trained = {}
    for name in scenarios:
        spectrum = detector.spectra_[inputs.spectra.index(name)].astype(float)
        trained[f"training: {name}"] = spectrum * own.mean() / spectrum.mean()

    bands = []
    if len(scenarios) == 2 and own.shape == detector.spectra_.shape[1:] and own.any():
        favoured, rival = trained.values()
        bands = _telling_bands(own, favoured, rival, inputs.rate)

    telling_first = list(dict.fromkeys([*(channels[band.channel] for band in bands), *channels]))
    names = telling_first[:_DRAWN_CHANNELS] if shown is None else chosen("channel", shown, channels)
    grid = draw_spectra({"this recording": own, **trained}, channels, names, inputs.rate, inputs.units or "", axes)
    for ax, name in zip(grid, names, strict=True):
        ax.set_xlim(0, BAND * inputs.rate)
        for band in bands:
            if channels[band.channel] == name:
                span = ax.axvspan(band.low, band.high, color="gold", alpha=0.3, linewidth=0)
                place = {"series": f"favours {scenarios[0]} over {scenarios[1]}", "channel": name}
                state(span, place | {"x low": band.low, "x high": band.high, SHARE_IN_FAVOUR: 100 * band.share})
    return grid


def _latest_state(inputs: Inputs, result: Verdict, options: Options) -> Array:
    """(channel, time): the first of the recording that the verdict rests on, after any quiet spans."""
    heard = [span["start"] for span in result.get("timeline", []) if span["prediction"] != QUIET]
    begins = result["change"]["time"] if "change" in result else min(heard, default=0.0)
    with opened_source(result["file"], options) as source:
        stream = next(stream for stream in streams_for(inputs, source) if stream.run == result["run"])
        first = max(round((begins - (options.start or 0)) * stream.rate), 0)
        return np.hstack(list(between(stream.blocks, first, first + _SPECTRUM_SAMPLES)))


def _telling_bands(own: Array, favoured: Array, rival: Array, rate: float) -> list[TellingBand]:
    """Where Whittle's likelihood most prefers one spectrum. All three are (channel, frequency)."""
    floor = 1e-3 * own.mean() + np.quantile(own, 0.25)  # so that sensor noise does not decide
    lines = int(2 * BAND * own.shape[1])
    own, favoured, rival = (spectrum[:, :lines] + floor for spectrum in (own, favoured, rival))
    log_ratio = np.log(rival / favoured) + own / rival - own / favoured
    edges = np.unique(np.linspace(0, lines, _BANDS + 1).astype(int))
    gains = np.add.reduceat(log_ratio, edges[:-1], axis=1).clip(0)
    hertz = (edges + 0.5) * BAND / lines * rate
    best = np.unravel_index(np.argsort(-gains, axis=None)[:_SHADED_BANDS], gains.shape)
    return [
        TellingBand(int(channel), hertz[band], hertz[band + 1], gains[channel, band] / gains.sum())
        for channel, band in zip(*best, strict=True)
        if gains[channel, band]
    ]
