"""The page that describes a training."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from damageml.data.examples import Examples
from damageml.data.splits import Split
from damageml.detectors.base import Detector
from damageml.formatting import detail_table, headlines
from damageml.tasks.figures import detection_figure, examples_figure
from structsim.arrays import Array
from structsim.output.charts import literal, spectra_figure, subplot_grid
from structsim.output.page import Page

_SIDES = {"left out": "#bbbbbb", "training": "#9ecae1", "test": "#e6550d"}
_RULES = {
    "group": "Each run is wholly on one side, and so are runs that share an excitation.",
    "time": "Each scenario's recording is split once in time, with a gap. A run here is a file, or a piece of one.",
    "parent": "All the runs that come from one earthquake are on one side, so the test earthquakes are new.",
}


def training_report(detector: Detector, metrics: dict[str, Any], examples: Examples, sides: Split) -> str:
    data, split, added = examples.data, metrics["split"], examples.added
    page = Page(f"Damage detector for {data.path.name}")
    for line in headlines(metrics):
        page.text(line + ".")
    noise = f"{added.snr:g} dB" if added.snr is not None else added.noise and f"{added.noise:.0%} of the largest RMS"
    page.table(
        [
            ("Detector", ", which chose the ".join(dict.fromkeys([metrics["detector"], metrics["method"]]))),
            ("Window", f"{examples.window} samples at {data.rate:g} Hz ({examples.window / data.rate:.3g} s)"),
            ("Channels", ", ".join(examples.channels)),
            ("Added noise", noise or "none"),
        ]
    )

    page.heading("Scores on the test runs")
    header, *rows = detail_table(metrics)
    page.table(rows, header)
    if "confusion" in metrics:
        page.figure(
            _confusion(metrics), "Test windows by true and predicted scenario, shaded by their share of the row."
        )
        page.text(
            f"Stated probabilities differ from the accuracy by {100 * metrics['calibration_error']:.1f} points on "
            "average."
        )
    elif len(metrics["detection_curve"]["severity"]) > 1:
        page.figure(
            detection_figure(metrics),
            "The probability of detection against severity, with standard errors. The red line is the smallest loss "
            "that is found nine times in ten.",
        )
    if metrics.get("examples"):
        page.figure(
            examples_figure(metrics["examples"]),
            "The losses found in three test runs, in percent. The true places are framed.",
        )
    if hasattr(detector, "history_"):
        page.figure(
            _history(detector.history_),
            "The losses in each epoch. The weights of the epoch with the least validation loss are kept.",
        )

    page.heading("Spectra by scenario")
    spectra = dict(zip(detector.inputs_.spectra, detector.spectra_, strict=True))
    page.figure(
        spectra_figure(spectra, list(examples.channels), data.rate, data.dataset.units("acceleration")),
        "The mean over some training runs of each scenario, as the detector sees them.",
    )

    page.heading("How the data was split")
    page.text(f"{_RULES[split['hold_out']]} The detector saw no test run. The split's seed is {split['seed']}.")
    if split["unusable"]:
        page.text(
            f"{split['unusable']} runs were left out, because they failed, have no target or are shorter than a window."
        )
    if split["hold_out"] == "parent":
        page.table(
            (side.title(), ", ".join(sorted(set(data["parent"][rows])))) for side, rows in sides._asdict().items()
        )
    counts = (
        (name, split["train"].get(name, 0), split["test"].get(name, 0)) for name in split["train"] | split["test"]
    )
    page.table(counts, ("scenario", "training runs", "test runs"))
    page.figure(
        _sides(examples, sides), "The side that each run is on. Of a large scenario, evenly spaced runs are shown."
    )
    return page.html()


def _history(history: Array) -> Figure:
    figure, axes = subplot_grid(2, 2, height=2.4)
    for ax, losses, name in zip(axes, history.T, ("training loss", "validation loss (Brier)"), strict=True):
        ax.plot(np.arange(len(losses)) + 1, losses, marker=".")
        ax.set(xlabel="epoch", ylabel=name)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _confusion(metrics: dict[str, Any]) -> Figure:
    counts, names = np.array(metrics["confusion"]), [literal(name) for name in metrics["classes"]]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    size = min(2.5 + 0.5 * len(names), 11)
    figure, (ax,) = subplot_grid(1, 1, height=size - 0.5, width=size + 0.4)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(names) <= 20:
        for (row, column), count in np.ndenumerate(counts):
            ax.text(
                column,
                row,
                str(count),
                ha="center",
                va="center",
                color="white" if shares[row, column] > 0.55 else "black",
            )
    ticks = range(0, len(names), len(names) // 50 + 1)
    ax.set_xticks(ticks, names[:: ticks.step], rotation=40, ha="right")
    ax.set_yticks(ticks, names[:: ticks.step])
    ax.set(xlabel="predicted", ylabel="true")
    return figure


def _sides(examples: Examples, sides: Split) -> Figure:
    scenario = examples.data.scenario
    side = np.zeros(len(scenario))
    side[sides.train], side[sides.test] = 1, 2
    rows = {
        name: side[scenario == name][:: -(-np.sum(scenario == name) // 200)]
        for name in list(dict.fromkeys(scenario))[:30]
    }
    grid = np.full((len(rows), max(map(len, rows.values()))), np.nan)
    for line, values in zip(grid, rows.values(), strict=True):
        line[: len(values)] = values
    figure, (ax,) = subplot_grid(1, 1, height=0.7 + 0.25 * len(rows))
    colours = ListedColormap(list(_SIDES.values()))
    ax.pcolormesh(
        np.arange(grid.shape[1] + 1) - 0.5,
        np.arange(len(rows) + 1) - 0.5,
        grid,
        cmap=colours,
        vmin=0,
        vmax=2,
        edgecolors="white",
        linewidth=0.5,
    )
    ax.set_yticks(range(len(rows)), map(literal, rows))
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("run within its scenario")
    shown = [Patch(color=shade, label=name) for k, (name, shade) in enumerate(_SIDES.items()) if k in side]
    figure.legend(handles=shown, loc="outside upper center", ncols=3, frameon=False)
    return figure
