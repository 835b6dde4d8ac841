"""The page that describes a training."""

import math

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from damageml.data.examples import Examples
from damageml.data.runs import Runs
from damageml.data.splits import PARENT, Split
from damageml.detectors.base import Detector
from damageml.formatting import counted
from damageml.reports.checks import Robustness, robustness_table, robustness_warnings, sensitivity
from damageml.tasks.base import Metrics
from structsim.arrays import Array
from structsim.output.charts import literal, spectra_figure, subplot_grid
from structsim.output.page import Page
from structsim.sensors.noise import SensorNoise

_SIDE_COLOURS = {"left out": "#bbbbbb", "training": "#9ecae1", "test": "#e6550d"}
_LEFT_OUT, _TRAINING, _TEST = range(3)
_DRAWN_SCENARIOS = 30  # more rows or cells than these would be too small to see
_DRAWN_RUNS = 200


def training_report(detector: Detector, metrics: Metrics, examples: Examples, sides: Split) -> Page:
    runs = examples.runs
    page = Page(f"Damage detector for {runs.path.name}")
    for line in [*detector.task.headlines(metrics), *metrics["caveats"]]:
        page.text(line + ".")
    if "robustness" in metrics:
        for line in robustness_warnings(metrics["robustness"]):
            page.warning(line + ".")
    page.table(
        [
            ("Detector", ": ".join(dict.fromkeys([detector.name, detector.method_name]))),
            ("Window", f"{examples.window} samples at {runs.rate:g} Hz ({examples.window / runs.rate:.3g} s)"),
            ("Channels", ", ".join(examples.channels)),
            ("Added noise", _noise_text(examples.added)),
        ]
    )

    page.heading("Scores on the test runs")
    header, *rows = detector.task.table(metrics)
    page.table(rows, header)
    detector.task.illustrate(page, metrics)
    if detector.learning_curve is not None:
        page.figure(
            _learning_figure(detector.learning_curve),
            "The losses in each epoch. The weights of the epoch with the least validation loss are kept.",
        )

    if metrics.get("robustness"):
        _describe_robustness(page, metrics["robustness"])

    page.heading("Spectra by scenario")
    spectra = dict(zip(detector.inputs_.spectra, detector.spectra_, strict=True))
    page.figure(
        spectra_figure(spectra, list(examples.channels), runs.rate, runs.dataset.units("acceleration")),
        "The mean over some training runs of each scenario, as the detector sees them.",
    )

    page.heading("How the data was split")
    _describe_split(page, metrics["split"], runs, sides)
    return page


def _describe_robustness(page: Page, test: Robustness) -> None:
    page.heading("Robustness")
    page.text(
        f"The detector judged {counted(test['recordings'], test['state'] + ' test recording')} of "
        f"{test['seconds']:.3g} s again after each change below, none of which is damage. So few can show a weakness, "
        "but cannot prove that there is none."
    )
    header, *rows = robustness_table(test)
    page.table(rows, header)
    for line in sensitivity(test):
        page.text(f"{line}. Those recordings were resampled to find that.")


def _noise_text(added: SensorNoise) -> str:
    if added.snr is not None:
        return f"{added.snr:g} dB"
    return f"{added.noise:.0%} of the largest RMS" if added.noise else "none"


def _describe_split(page: Page, split: Metrics, runs: Runs, sides: Split) -> None:
    page.text(f"{split['rule']} The detector saw no test run. The split's seed is {split['seed']}.")
    if split["unusable"]:
        page.text(
            f"{split['unusable']} runs were left out, because they failed, have no target or are shorter than a window."
        )
    if split["hold_out"] == PARENT:
        parents = runs["parent"]
        page.table((side.title(), ", ".join(sorted(set(parents[rows])))) for side, rows in sides._asdict().items())
    scenarios = split["train"] | split["test"]
    counts = ((name, split["train"].get(name, 0), split["test"].get(name, 0)) for name in scenarios)
    page.table(counts, ("scenario", "training runs", "test runs"))
    page.figure(
        _sides_figure(runs.scenario, sides),
        "The side that each run is on. Of a large scenario, evenly spaced runs are shown.",
    )


def _learning_figure(history: Array) -> Figure:
    figure, axes = subplot_grid(2, 2, height=2.4)
    for ax, losses, name in zip(axes, history.T, ("training loss", "validation loss (Brier)"), strict=True):
        ax.plot(np.arange(len(losses)) + 1, losses, marker=".")
        ax.set(xlabel="epoch", ylabel=name)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _sides_figure(scenarios: Array, sides: Split) -> Figure:
    side = np.full(len(scenarios), _LEFT_OUT)
    side[sides.train] = _TRAINING
    side[sides.test] = _TEST
    names = list(dict.fromkeys(scenarios))[:_DRAWN_SCENARIOS]
    grid = _padded([side[scenarios == name] for name in names])

    figure, (ax,) = subplot_grid(1, 1, height=0.7 + 0.25 * len(names))
    xs = np.arange(grid.shape[1] + 1) - 0.5
    ys = np.arange(len(names) + 1) - 0.5
    colours = ListedColormap(list(_SIDE_COLOURS.values()))
    ax.pcolormesh(xs, ys, grid, cmap=colours, vmin=_LEFT_OUT, vmax=_TEST, edgecolors="white", linewidth=0.5)
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("run within its scenario")
    keys = [Patch(color=shade, label=name) for code, (name, shade) in enumerate(_SIDE_COLOURS.items()) if code in side]
    figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _padded(rows: list[Array]) -> Array:
    """Rows of any lengths as one grid. The long ones are thinned, and the short ones end in NaN."""
    thinned = [row[:: math.ceil(len(row) / _DRAWN_RUNS)] for row in rows]
    grid = np.full((len(rows), max(map(len, thinned))), np.nan)
    for line, values in zip(grid, thinned, strict=True):
        line[: len(values)] = values
    return grid
