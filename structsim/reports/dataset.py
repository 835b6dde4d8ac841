"""A dataset on one page."""

from collections import Counter

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.summary import verification_table
from structsim.output.charts import colour, legend, literal, mean_spectrum, spectra_figure, subplot_grid
from structsim.output.files import PathLike
from structsim.output.page import Page
from structsim.reports.drawing import Sketch, draw
from structsim.reports.parameters import add_parameters
from structsim.reports.stresses import add_stresses

_SCENARIOS, _RUNS = 12, 16  # drawn, and averaged in a spectrum
_COLUMNS = 1200  # of a long trace, each drawn as its highest and lowest sample

Runs = dict[str, Array]


def dataset_report(data: Dataset | PathLike) -> Page:
    """The structure, frequency shifts, traces and spectra. Write the page with its `save`."""
    with opened(data, partial=True) as dataset:
        page = Page(f"Dataset {dataset.path.name}")
        _facts(page, dataset)
        names = list(dict.fromkeys(dataset.scenario[dataset.ok]))
        if len(names) > _SCENARIOS:
            page.text(f"The figures show the first {_SCENARIOS} of the {len(names)} scenarios.")
        runs = {name: dataset.ok[dataset.scenario[dataset.ok] == name] for name in names[:_SCENARIOS]}
        if runs and "member_nodes" in dataset:
            page.heading("Structure")
            page.figure(_structure(dataset, runs), "Sensors, and the damaged members in each scenario's first run.")
        if runs and "frequencies" in dataset:
            _frequencies(page, dataset, runs)
        if runs:
            add_parameters(page, dataset)
        if dataset.verification:
            page.heading("Verification")
            header, *rows = verification_table(dataset.verification)
            page.table(rows, header)
        if runs and "peak_stress" in dataset:
            add_stresses(page, dataset, runs)
        if runs and (
            name := next((name for name in ("acceleration", "velocity", "displacement") if name in dataset), None)
        ):
            page.heading("Traces")
            page.figure(
                _traces(dataset, runs, name), f"The first run of each scenario, on the channel with the most {name}."
            )
            signals = {label: (dataset.signal(run, name) for run in rows[:_RUNS]) for label, rows in runs.items()}
            if (shortest := int(dataset.length[dataset.ok].min())) >= 8:
                page.heading("Spectra")
                spectra = {label: mean_spectrum(own, dataset.rate, shortest) for label, own in signals.items()}
                figure = spectra_figure(spectra, dataset.channels, dataset.rate, dataset.units(name))
                page.figure(figure, f"The mean over up to {_RUNS} runs of each scenario.")
        return page


def _facts(page: Page, data: Dataset) -> None:
    if not data.complete:
        page.text("This dataset is incomplete. Repeat the generate command to finish it.")
    structure, excitation = (data.study.get(key, {}) for key in ("structure", "excitation"))
    parents = ", ".join(dict.fromkeys(filter(None, data["parent"]))) if "parent" in data else ""
    recording = data.study.get("recording", {})
    noise = f"{recording['snr']:g} dB" if "snr" in recording else f"{recording.get('noise', 0):.0%} of the largest RMS"
    simulated = [
        ("Structure", structure.get("kind") or structure.get("name", "")),
        ("Excitation", excitation.get("kind", "") + (f", from {parents}" if parents else "")),
        ("Sensor noise", noise),
    ]
    origin = [("Origin", "measured")] if "source" in data else simulated
    page.table([("Runs", data.description), *origin, ("Channels", ", ".join(data.channels))])
    good = Counter(data.scenario[data.ok])
    page.table(
        ((name, count, good[name]) for name, count in Counter(data.scenario).items()), ("scenario", "runs", "ok")
    )
    if data.failures:
        page.table(data.failures.items(), ("why runs failed", "runs"))


def _structure(data: Dataset, runs: Runs) -> Figure:
    edges = data["edge_nodes"] if "edge_nodes" in data else np.zeros((0, 2), int)
    sketch = Sketch(data["node_position"], data["member_nodes"], edges)
    figure, axes = subplot_grid(
        len(runs), 4 if len(runs) in (4, 7, 8) else 3, height=3.4, width=min(10, 1 + 3.2 * len(runs))
    )
    states = data["state"].tolist()
    entries: dict[object, Artist] = {}
    for ax, name in zip(axes, runs, strict=True):
        marked = draw(ax, sketch, data.read("member_loss", states.index(name)), data["channel_position"])
        entries |= {entry.get_label(): entry for entry in marked}
        ax.set_title(literal(name), fontsize="medium")
    figure.legend(handles=list(entries.values()), loc="outside upper center", ncols=6, frameon=False)
    return figure


def _frequencies(page: Page, data: Dataset, runs: Runs) -> None:
    frequencies, modes = data["frequencies"], data["mode"]
    means = np.array([frequencies[rows].mean(axis=0) for rows in runs.values()])
    page.heading("Natural frequencies")
    rows = ((name, *(f"{value:#.4g}" for value in mean[:8])) for name, mean in zip(runs, means, strict=True))
    page.table(rows, ("Hz, mean" if data.swept or data.varied else "Hz", *(f"mode {mode}" for mode in modes[:8])))
    if np.ptp(means, axis=0).any():
        figure, (ax,) = subplot_grid(1, 1, height=3)
        for number, mean in enumerate(means):
            ax.plot(modes, 100 * (mean / means[0] - 1), marker="o", markersize=4, linewidth=1, color=colour(number))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(xlabel="mode, in order of frequency", ylabel="shift, %")
        legend(figure, ax, runs)
        page.figure(figure, f"Each scenario's frequencies against those of {next(iter(runs))}.")


def _traces(data: Dataset, runs: Runs, name: str) -> Figure:
    figure, axes = subplot_grid(len(runs), 1, height=1.15, sharex=True, sharey=True)
    channel = int(data.signal(next(iter(runs.values()))[0], name).std(axis=1).argmax())
    for number, (ax, (label, rows)) in enumerate(zip(axes, runs.items(), strict=True)):
        trace = data.signal(rows[0], name)[channel]
        starts = np.arange(0, len(trace), len(trace) // _COLUMNS + 1)
        extremes = np.column_stack([np.minimum.reduceat(trace, starts), np.maximum.reduceat(trace, starts)])
        ax.plot(np.repeat(starts, 2) / data.rate, extremes.ravel(), color=colour(number), linewidth=0.5)
        ax.set_title(literal(label), fontsize="medium", loc="left", pad=2)
        ax.margins(x=0)
    figure.supxlabel("time, s", fontsize="medium")
    figure.supylabel(f"{literal(data.channels[channel])}, {literal(data.units(name))}", fontsize="medium")
    return figure
