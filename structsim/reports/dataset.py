"""A dataset on one page."""

from collections import Counter

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.dataset.summary import verification_table
from structsim.output.charts import colour, legend, literal, mean_spectrum, spectra_figure, subplot_grid
from structsim.output.files import PathLike
from structsim.output.page import Page
from structsim.reports.drawing import Sketch, draw
from structsim.reports.forces import add_forces
from structsim.reports.fragility import add_fragility
from structsim.reports.parameters import add_parameters
from structsim.reports.profiles import add_profiles
from structsim.reports.stages import add_damage_states, load_in_words, stages_in_words, state_rows
from structsim.reports.stresses import add_stresses

_MOST_SCENARIOS = 12  # in the figures, so that their colours can be told apart
_MOST_RUNS = 16  # in a spectrum's mean; each is a whole signal to read
_MOST_MODES = 8  # in the table, so that it fits the page
_SHORTEST_SPECTRUM = 8  # samples
_TRACE_COLUMNS = 1200  # of a long trace, each drawn as its highest and lowest sample
_SIGNALS = ("acceleration", "velocity", "displacement")  # the first that is stored is drawn

Runs = dict[str, Array]  # the rows of each scenario's runs that are ok


def dataset_report(data: Dataset | PathLike) -> Page:
    """The structure, frequency shifts, traces and spectra. Write the page with its `save`."""
    with opened(data, partial=True) as dataset:
        page = Page(f"Dataset {dataset.path.name}", inputs=[dataset.path])
        _add_facts(page, dataset)
        _add_endings(page, dataset)
        scenarios = list(dict.fromkeys(dataset.scenario))
        if len(scenarios) > _MOST_SCENARIOS:
            page.text(f"The figures show the first {_MOST_SCENARIOS} of the {len(scenarios)} scenarios.")
        scenarios = scenarios[:_MOST_SCENARIOS]
        ok_scenario = dataset.scenario[dataset.ok]
        runs = {name: dataset.ok[ok_scenario == name] for name in scenarios if name in ok_scenario}
        if runs and "member_nodes" in dataset:
            page.heading("Structure")
            page.figure(_structure(dataset, runs), "Sensors, and the damaged members in each scenario's first run.")
        if "frequencies" in dataset:
            _add_frequencies(page, dataset, scenarios)
        if "damage_state" in dataset.study:
            add_damage_states(page, dataset)
        add_fragility(page, dataset)
        add_profiles(page, dataset)
        add_parameters(page, dataset)
        if dataset.verification:
            page.heading("Verification")
            header, *rows = verification_table(dataset.verification)
            page.table(rows, header)
        if runs and "peak_stress" in dataset:
            add_stresses(page, dataset, scenarios)
        add_forces(page, dataset)
        stored = [name for name in _SIGNALS if name in dataset]
        if runs and stored:
            _add_signals(page, dataset, runs, stored[0])
        return page


def _add_facts(page: Page, data: Dataset) -> None:
    if not data.complete:
        page.warning("This dataset is incomplete. Repeat the generate command to finish it.")
    origin = [("Origin", "measured")] if "source" in data else _simulation_facts(data)
    page.table([("Runs", data.description), *origin, ("Channels", ", ".join(data.channels))])


def _simulation_facts(data: Dataset) -> list[tuple[str, str]]:
    structure = data.study.get("structure", {})
    stages = data.study.get("stages")
    excitation = stages_in_words(stages) if stages else load_in_words(data.study.get("excitation", {}))
    parents = [parent for parent in dict.fromkeys(data["parent"]) if parent] if "parent" in data else []
    if parents:
        excitation += f"{'; the earthquakes come' if stages else ','} from {', '.join(parents)}"
    recording = data.study.get("recording", {})
    noise = recording.get("noise", 0)
    if "snr" in recording:
        noise = f"{recording['snr']:g} dB"
    else:
        noise = "drawn for each run" if isinstance(noise, dict) else f"{noise:.0%} of the largest RMS"
    return [
        ("Structure", structure.get("kind") or structure.get("name", "")),
        ("Excitation", excitation),
        ("Sensor noise", noise),
    ]


def _add_endings(page: Page, data: Dataset) -> None:
    """How the runs ended, and how many left the range in which their model holds."""
    counts = {"runs": Counter(data.scenario), "ok": Counter(data.scenario[data.ok])}
    collapsed = Counter(data.scenario[data.status_kind == StatusKind.COLLAPSED])
    if collapsed:
        counts["collapsed"] = collapsed
    rows = [(name, *(count[name] for count in counts.values())) for name in counts["runs"]]
    page.table(rows, ("scenario", *counts))
    if data.failures:
        page.table(data.failures.items(), ("why runs failed", "runs"))
    if data.warnings:
        page.warning("Some runs left the range in which their model holds, so their results may not be real.")
        page.table(data.warnings.items(), ("warning", "runs"))
    if collapsed:
        page.warning(
            f"{collapsed.total():,} of the {len(data):,} runs collapsed. Medians of the response count them. The "
            "drawings, the traces and the spectra show only the runs that stood."
        )


def _add_signals(page: Page, data: Dataset, runs: Runs, name: str) -> None:
    kind = "scenario"
    if "stage" in data and "damage_state" in data and len(runs) == 1:  # the stages then make the difference
        kind = "damage state"
        stood = {state: np.intersect1d(rows, data.ok) for state, rows in state_rows(data).items()}
        runs = {state: rows for state, rows in stood.items() if len(rows)}
    page.heading("Traces")
    caption = f"The first run of each {kind} that is ok, on the channel with the most {name}."
    page.figure(_traces(data, runs, name), caption)
    shortest = int(data.length[data.ok].min())
    if shortest < _SHORTEST_SPECTRUM:
        return
    spectra = {}
    for scenario, rows in runs.items():
        signals = (data.signal(run, name) for run in rows[:_MOST_RUNS])
        spectra[scenario] = mean_spectrum(signals, data.rate, shortest)
    page.heading("Spectra")
    figure = spectra_figure(spectra, data.channels, data.rate, data.units(name))
    page.figure(figure, f"The mean over each {kind}'s first runs that are ok, up to {_MOST_RUNS}.")


def _structure(data: Dataset, runs: Runs) -> Figure:
    edges = data["edge_nodes"] if "edge_nodes" in data else np.zeros((0, 2), int)
    sketch = Sketch(data["node_position"], data["member_nodes"], edges)
    columns = 4 if len(runs) in (4, 7, 8) else 3  # whichever fills the rows
    figure, axes = subplot_grid(len(runs), columns, height=3.4, width=min(10, 1 + 3.2 * len(runs)))
    states = data["state"].tolist()
    entries: dict[object, Artist] = {}
    for ax, name in zip(axes, runs, strict=True):
        marked = draw(ax, sketch, data.read("member_loss", states.index(name)), data["channel_position"])
        entries |= {entry.get_label(): entry for entry in marked}
        ax.set_title(literal(name), fontsize="medium")
    figure.legend(handles=list(entries.values()), loc="outside upper center", ncols=6, frameon=False)
    return figure


def _add_frequencies(page: Page, data: Dataset, scenarios: list[str]) -> None:
    """A table of each scenario's frequencies, and their shifts from the first scenario's."""
    frequencies = data["frequencies"]
    modes = data["mode"]
    ended = np.isin(data.status_kind, [StatusKind.OK.value, StatusKind.COLLAPSED.value])
    known = ended & np.isfinite(frequencies[:, 0])
    runs = {name: known & (data.scenario == name) for name in scenarios if name in data.scenario[known]}
    if not runs:
        return
    means = np.array([frequencies[rows].mean(axis=0) for rows in runs.values()])
    page.heading("Natural frequencies")
    rows = ((name, *(f"{value:#.4g}" for value in mean[:_MOST_MODES])) for name, mean in zip(runs, means, strict=True))
    corner = "Hz, mean" if data.swept or data.varied or "stage" in data else "Hz"
    page.table(rows, (corner, *(f"mode {mode}" for mode in modes[:_MOST_MODES])))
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
    first_run = next(iter(runs.values()))[0]
    channel = int(data.signal(first_run, name).std(axis=1).argmax())
    for number, (ax, (label, rows)) in enumerate(zip(axes, runs.items(), strict=True)):
        trace = data.signal(rows[0], name)[channel]
        starts = np.arange(0, len(trace), len(trace) // _TRACE_COLUMNS + 1)
        extremes = np.column_stack([np.minimum.reduceat(trace, starts), np.maximum.reduceat(trace, starts)])
        ax.plot(np.repeat(starts, 2) / data.rate, extremes.ravel(), color=colour(number), linewidth=0.5)
        ax.set_title(literal(label), fontsize="medium", loc="left", pad=2)
        ax.margins(x=0)
    figure.supxlabel("time, s", fontsize="medium")
    figure.supylabel(f"{literal(data.channels[channel])}, {literal(data.units(name))}", fontsize="medium")
    return figure
