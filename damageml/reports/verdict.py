"""The page that explains verdicts."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from damageml.data.streams import recordings
from damageml.detectors.base import UNKNOWN, Detector
from damageml.detectors.open_set import BAND
from damageml.formatting import between, changes, clock, percent
from damageml.tasks.figures import loss_grid
from structsim.arrays import Array
from structsim.output.charts import colour, literal, mean_spectrum, spectra_figure, subplot_grid
from structsim.output.page import Page
from structsim.readers.measured.reading import Options

_EXPLAINED, _PANELS, _BANDS = 6, 6, 20


def verdict_report(detector: Detector, results: Sequence[dict[str, Any]], options: Options) -> Page:
    """`results` are those of `predict`, each with its "file"."""
    page, inputs = Page("Verdicts"), detector.inputs_
    page.table(
        [
            ("Detector", detector.name),
            ("Window", f"{inputs.window} samples" + (f" at {inputs.rate:g} Hz" if inputs.rate else "")),
            ("Channels", ", ".join(inputs.channels or ())),
        ]
    )
    rows = (
        (r["file"], r["run"], r["prediction"] if "agreement" in r else f"({r['status']})", percent(r.get("agreement")))
        for r in results
    )
    page.table(islice(rows, 500), ("file", "run", "verdict", "windows that agree"))
    judged = [result for result in results if "agreement" in result]
    if len(judged) > _EXPLAINED:
        page.text(f"The first {_EXPLAINED} of the {len(judged)} verdicts are explained.")
    for result in judged[:_EXPLAINED]:
        page.heading(f"{Path(result['file']).name}, run {result['run']}: {result['prediction']}")
        _reasons(page, detector, result)
        if "timeline" in result:
            page.figure(_timeline(result["timeline"]), "The verdict through the recording.")
            page.table(
                ((clock(a), clock(b), said) for a, b, said in changes(result["timeline"])[:100]),
                ("from", "to", "verdict"),
            )
        _spectra(page, detector, result, options)
    return page


def _reasons(page: Page, detector: Any, result: dict[str, Any]) -> None:
    agree = f"{percent(result['agreement'])} of its {result['windows']:,} windows"
    if "dead" in result:
        page.text(
            f"{', '.join(result['dead'])} never changes. Check the sensor; until then nothing below can be trusted."
        )
    elif result["prediction"] == UNKNOWN:
        page.text(
            f"It is unlike the training data: its strangeness is {result['strangeness']:.1f}, where up to 1 is usual. "
            "The state may be new, the model may differ from the structure, or a sensor may be faulty or swapped. "
            "The figures below hold only if none of these is so."
        )
    if "probabilities" in result:
        if result["prediction"] != UNKNOWN:
            page.text(
                f"{agree} point to {result['nearest']}. It is like the training data: its strangeness is "
                f"{result['strangeness']:.2f}, and past 1 the verdict would be unknown."
            )
        ranked = sorted(result["probabilities"].items(), key=lambda item: -item[1])
        page.table(((name, percent(chance)) for name, chance in ranked[:12]), ("scenario", "probability"))
        return
    page.text(
        f"Its score is {result['score']:.2f} times the level that raises an alarm, and {agree} agree. "
        f"About {100 * detector.false_alarms:g}% of healthy windows pass that level."
    )
    if "loss" in result:
        losses = {name: own["loss"] for name, own in result["loss"].items()}
        figure, (ax,) = subplot_grid(1, 1, height=3.2, width=6)
        loss_grid(ax, losses, max(*losses.values(), 0.1))
        page.figure(figure, "The loss of stiffness that was found at each location, in percent.")
        worst = sorted(losses, key=losses.__getitem__, reverse=True)[:5]
        rows = ((name, percent(losses[name]), between(result["loss"][name]["interval"])) for name in worst)
        page.table(rows, ("location", "loss", "95% interval"))


def _timeline(timeline: list[dict[str, Any]]) -> Figure:
    stretches = changes(timeline)
    names = list(dict.fromkeys(said for *_, said in stretches))[:20]
    unit, size = next(
        pair for pair in (("hours", 3600), ("minutes", 60), ("s", 1)) if stretches[-1][1] > 3 * pair[1] or pair[1] == 1
    )
    figure, (ax,) = subplot_grid(1, 1, height=0.6 + 0.3 * len(names))
    for place, name in enumerate(names):
        bars = [(a / size, (b - a) / size) for a, b, said in stretches if said == name]
        ax.broken_barh(bars, (place - 0.4, 0.8), color=colour(place))
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set(xlabel=f"time, {unit}", xlim=(0, stretches[-1][1] / size))
    return figure


def _spectra(page: Page, detector: Detector, result: dict[str, Any], options: Options) -> None:
    inputs = detector.inputs_
    if not (inputs.spectra and inputs.rate and inputs.channels):
        return
    every = recordings(detector, result["file"], options)
    signal = next(next(one for one in every if one.run == result["run"]).blocks)
    chances = result.get("probabilities", {})
    shown = sorted(inputs.spectra, key=lambda name: -chances.get(name, 0))[: 2 if chances else 1]
    spectra = {name: detector.spectra_[inputs.spectra.index(name)].astype(float) for name in shown}
    own = mean_spectrum([signal], inputs.rate, min(signal.shape[1], 2 * detector.spectra_.shape[2]))
    scaled = {f"training: {name}": one * own.mean() / one.mean() for name, one in spectra.items()}
    channels, telling = list(inputs.channels), []
    if len(shown) == 2 and own.shape == detector.spectra_.shape[1:] and own.any():
        telling = _telling(own, *scaled.values())
        page.text(f"Its spectra favour {shown[0]} over {shown[1]} most in these bands, which are shaded below.")
        bands = (
            (channels[k], f"{low * inputs.rate:.3g} to {high * inputs.rate:.3g}", percent(share))
            for k, low, high, share in telling
        )
        page.table(bands, ("channel", "Hz", "share of all in favour"))
    order = list(dict.fromkeys([*(k for k, *_ in telling), *range(len(channels))]))[:_PANELS]
    lines = {name: one[order] for name, one in {"this recording": own, **scaled}.items()}
    figure = spectra_figure(lines, [channels[k] for k in order], inputs.rate, inputs.units or "")
    for ax in figure.axes:
        ax.set_xlim(0, BAND * inputs.rate)
    for k, low, high, _ in telling:
        figure.axes[order.index(k)].axvspan(low * inputs.rate, high * inputs.rate, color="gold", alpha=0.3, linewidth=0)
    page.figure(figure, "The start of the recording beside the training data, which is scaled to its level.")


def _telling(own: Array, first: Array, second: Array) -> list[tuple[int, float, float, float]]:
    """The channels and bands, in cycles a sample, where Whittle's likelihood most prefers the first spectrum."""
    floor = 1e-3 * own.mean() + np.quantile(own, 0.25)  # so that sensor noise does not decide
    own, first, second = (one[:, : int(2 * BAND * own.shape[1])] + floor for one in (own, first, second))
    edges = np.unique(np.linspace(0, own.shape[1], _BANDS + 1).astype(int))
    gains = np.add.reduceat(np.log(second / first) + own / second - own / first, edges[:-1], axis=1).clip(0)
    best = zip(*np.unravel_index(np.argsort(-gains, axis=None)[:3], gains.shape), strict=True)
    cycles = (edges + 0.5) * BAND / own.shape[1]
    return [
        (int(k), cycles[band], cycles[band + 1], gains[k, band] / gains.sum()) for k, band in best if gains[k, band]
    ]
