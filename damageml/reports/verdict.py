"""The page that explains verdicts."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from damageml.data.inputs import Inputs
from damageml.data.sources import opened_source
from damageml.data.streams import streams_for
from damageml.detectors.base import Detector
from damageml.detectors.open_set import BAND
from damageml.formatting import (
    Stretch,
    clock,
    is_judged,
    marks,
    numbered_remarks,
    percent,
    remarks,
    stretches,
    verdict_cell,
)
from damageml.tasks.base import QUIET, UNKNOWN, Verdict
from structsim.arrays import Array
from structsim.output.charts import colour, literal, mean_spectrum, spectra_figure, subplot_grid
from structsim.output.page import Page
from structsim.readers.measured.reading import Options
from structsim.readers.measured.sampling import between

# How much a page shows, so that it stays quick to make and to read.
_LISTED_VERDICTS = 500
_EXPLAINED_VERDICTS = 6
_LISTED_STRETCHES = 100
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


def verdict_report(detector: Detector, results: Sequence[Verdict], options: Options) -> Page:
    """`results` are those of `predict`, each with its "file"."""
    page = Page("Verdicts")
    inputs = detector.inputs_
    at_rate = f" at {inputs.rate:g} Hz" if inputs.rate else ""
    page.table(
        [
            ("Detector", detector.name),
            ("Window", f"{inputs.window} samples{at_rate}"),
            ("Channels", ", ".join(inputs.channels or ())),
        ]
    )
    listed = results[:_LISTED_VERDICTS]
    notes = numbered_remarks(listed)
    rows = [
        (result["file"], result["run"], verdict_cell(result), percent(result.get("agreement")), marks(result, notes))
        for result in listed
    ]
    page.table(rows, ("file", "run", "verdict", "windows that agree", "notes"))
    for remark, number in notes.items():
        page.text(f"{number}. {remark}.")
    judged = list(filter(is_judged, results))
    if len(judged) > _EXPLAINED_VERDICTS:
        page.text(f"The first {_EXPLAINED_VERDICTS} of the {len(judged)} verdicts are explained.")
    for result in judged[:_EXPLAINED_VERDICTS]:
        _explain(page, detector, result, options)
    return page


def _explain(page: Page, detector: Detector, result: Verdict, options: Options) -> None:
    page.heading(f"{Path(result['file']).name}, run {result['run']}: {verdict_cell(result)}")
    for remark in remarks(result):
        page.warning(remark + ".")
    if result["prediction"] == UNKNOWN:
        page.text("The figures below show what the detector found. Until that reason is gone, they prove nothing.")
    detector.task.explain(page, detector, result)
    if "timeline" in result:
        joined = stretches(result)
        page.figure(_timeline_figure(joined), "The verdict through the recording.")
        rows = ((clock(start), clock(end), said) for start, end, said in joined[:_LISTED_STRETCHES])
        page.table(rows, ("from", "to", "verdict"))
    _compare_spectra(page, detector, result, options)


def _timeline_figure(joined: list[Stretch]) -> Figure:
    predictions = list(dict.fromkeys(stretch.prediction for stretch in joined))[:_TIMELINE_ROWS]
    duration = joined[-1].end
    unit, seconds = _time_unit(duration)
    figure, (ax,) = subplot_grid(1, 1, height=0.6 + 0.3 * len(predictions))
    for row, prediction in enumerate(predictions):
        bars = [(start / seconds, (end - start) / seconds) for start, end, said in joined if said == prediction]
        ax.broken_barh(bars, (row - 0.4, 0.8), color=colour(row))
    ax.set_yticks(range(len(predictions)), map(literal, predictions))
    ax.set(xlabel=f"time, {unit}", xlim=(0, duration / seconds))
    return figure


def _time_unit(duration: float) -> tuple[str, int]:
    """The largest of which the axis holds over three, and its seconds."""
    for unit, seconds in (("hours", 3600), ("minutes", 60)):
        if duration > 3 * seconds:
            return unit, seconds
    return "s", 1


def _compare_spectra(page: Page, detector: Detector, result: Verdict, options: Options) -> None:
    inputs = detector.inputs_
    if not (inputs.spectra and inputs.rate and inputs.channels):
        return
    channels = list(inputs.channels)
    signal = _latest_state(inputs, result, options)
    own = mean_spectrum([signal], inputs.rate, min(signal.shape[1], 2 * detector.spectra_.shape[2]))
    scenarios = detector.task.scenarios_to_compare(result, inputs.spectra)
    trained = {}
    for name in scenarios:
        spectrum = detector.spectra_[inputs.spectra.index(name)].astype(float)
        trained[f"training: {name}"] = spectrum * own.mean() / spectrum.mean()

    bands = []
    if len(scenarios) == 2 and own.shape == detector.spectra_.shape[1:] and own.any():
        favoured, rival = trained.values()
        bands = _telling_bands(own, favoured, rival, inputs.rate)
        page.text(f"Its spectra favour {scenarios[0]} over {scenarios[1]} most in these bands, which are shaded below.")
        rows = ((channels[band.channel], f"{band.low:.3g} to {band.high:.3g}", percent(band.share)) for band in bands)
        page.table(rows, ("channel", "Hz", "share of all in favour"))

    drawn = list(dict.fromkeys([*(band.channel for band in bands), *range(len(channels))]))[:_DRAWN_CHANNELS]
    lines = {name: spectrum[drawn] for name, spectrum in {"this recording": own, **trained}.items()}
    figure = spectra_figure(lines, [channels[channel] for channel in drawn], inputs.rate, inputs.units or "")
    for ax in figure.axes:
        ax.set_xlim(0, BAND * inputs.rate)
    for band in bands:
        figure.axes[drawn.index(band.channel)].axvspan(band.low, band.high, color="gold", alpha=0.3, linewidth=0)
    page.figure(figure, "The recording's latest state beside the training data, which is scaled to its level.")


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
