"""A dataset's scenarios side by side: their damage, frequencies, traces and spectra."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.errors import InputError
from structsim.output.charts import chosen, colour, draw_spectra, escaped, literal, mean_spectrum
from structsim.output.files import PathLike
from structsim.output.panels import AnyAxes, Panels, legend, panel, panels
from structsim.output.words import with_units
from structsim.reports.drawing import Sketch, draw
from structsim.reports.stages import state_rows

MOST_SCENARIOS = 12  # that are drawn unless they are named, so that their colours can be told apart
MOST_RUNS = 16  # in a spectrum's mean; each is a whole signal to read
SHORTEST_SPECTRUM = 8  # samples
SIGNALS = ("acceleration", "velocity", "displacement")  # the first that is stored is drawn
_TRACE_COLUMNS = 1200  # of a long trace, each drawn as its highest and lowest sample

Names = str | Sequence[str] | None
Runs = dict[str, Array]  # the rows of each scenario's runs that are ok


def shown_scenarios(data: Dataset, wanted: Names = None) -> list[str]:
    known = list(dict.fromkeys(data.scenario))
    return known[:MOST_SCENARIOS] if wanted is None else chosen("scenario", wanted, known)


def standing_runs(data: Dataset, wanted: Names = None) -> Runs:
    ok_scenario = data.scenario[data.ok]
    return {name: data.ok[ok_scenario == name] for name in shown_scenarios(data, wanted) if name in ok_scenario}


def _some_runs(data: Dataset, wanted: Names) -> Runs:
    runs = standing_runs(data, wanted)
    if not runs:
        raise InputError(f"{data.path} has no run to draw, since none of these scenarios has one that is ok")
    return runs


def differs_by_state(data: Dataset) -> bool:
    """With one scenario, it is the stages that make the difference."""
    return "stage" in data and "damage_state" in data and len(standing_runs(data)) == 1


def _signal_runs(data: Dataset, wanted: Names) -> tuple[str, Runs]:
    """The signal to draw, and the runs by scenario or by damage state."""
    stored = [name for name in SIGNALS if name in data]
    if not stored:
        raise InputError(f"{data.path} stores no motion of the sensors; add acceleration to the recording's store")
    runs = _some_runs(data, wanted)
    if wanted is None and differs_by_state(data):
        stood = {state: np.intersect1d(rows, data.ok) for state, rows in state_rows(data).items()}
        runs = {state: rows for state, rows in stood.items() if len(rows)}
    return stored[0], runs


def plot_scenarios(data: Dataset | PathLike, scenarios: Names = None, *, axes: AnyAxes = None) -> Panels:
    """Draw a dataset's structure for each scenario, with the sensors and the damaged members of its first run.

    Args:
        data: A dataset, or the path of one.
        scenarios: Those to draw. The default is the first twelve.
        axes: One for each scenario. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        if "member_nodes" not in dataset:
            raise InputError(f"{dataset.path} holds no drawing of its structure")
        names = list(_some_runs(dataset, scenarios))
        edges = dataset["edge_nodes"] if "edge_nodes" in dataset else np.zeros((0, 2), int)
        sketch = Sketch(dataset["node_position"], dataset["member_nodes"], edges)
        columns = 4 if len(names) in (4, 7, 8) else 3  # whichever fills the rows
        grid = panels(axes, len(names), columns, height=3.4, width=min(10, 1 + 3.2 * len(names)))
        states = dataset["state"].tolist()
        entries: list[Artist] = []
        for ax, name in zip(grid, names, strict=True):
            losses = dataset.read("member_loss", states.index(name))
            entries += draw(ax, sketch, dataset["member"].tolist(), losses, dataset["channel_position"])
            ax.set_title(literal(name), fontsize="medium")
    grid.legend(entries)
    return grid


def mean_frequencies(data: Dataset, wanted: Names = None) -> dict[str, Array]:
    """By scenario. A run that collapsed had its frequencies before that."""
    frequencies = data["frequencies"]
    ended = np.isin(data.status_kind, [StatusKind.OK.value, StatusKind.COLLAPSED.value])
    known = ended & np.isfinite(frequencies[:, 0])
    names = [name for name in shown_scenarios(data, wanted) if name in data.scenario[known]]
    return {name: frequencies[known & (data.scenario == name)].mean(axis=0) for name in names}


def plot_frequency_shifts(data: Dataset | PathLike, scenarios: Names = None, *, ax: Axes | None = None) -> Axes:
    """Draw how far each scenario's mean natural frequencies lie from those of the first, in percent.

    Args:
        data: A dataset, or the path of one.
        scenarios: Those to draw, with the reference first. The default is the first twelve.
        ax: The axes to draw on. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        means = mean_frequencies(dataset, scenarios)
        if not means:
            raise InputError(f"{dataset.path} has no finished run of these scenarios")
        modes = dataset["mode"]
    ax = panel(ax, height=3, width=8)
    reference = next(iter(means.values()))
    for number, (name, mean) in enumerate(means.items()):
        shifts = 100 * (mean / reference - 1)
        ax.plot(modes, shifts, marker="o", markersize=4, linewidth=1, color=colour(number), label=escaped(name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="mode, in order of frequency", ylabel="shift in frequency, %")
    legend(ax)
    return ax


def plot_traces(
    data: Dataset | PathLike, scenarios: Names = None, *, channel: str | None = None, axes: AnyAxes = None
) -> Panels:
    """Draw one channel of each scenario's first run against time.

    A trace of over 1,200 samples is drawn as the lowest and the highest of each few. If the only scenario has stages,
    there is a panel for each damage state.

    Args:
        data: A dataset, or the path of one.
        scenarios: Those to draw. The default is the first twelve.
        channel: The default is the one that moves most.
        axes: One for each scenario. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        name, runs = _signal_runs(dataset, scenarios)
        signals = [dataset.signal(rows[0], name) for rows in runs.values()]
        liveliest = dataset.channels[signals[0].std(axis=1).argmax()]
        (channel,) = chosen("channel", [channel or liveliest], dataset.channels)
        row = dataset.channels.index(channel)
        label = with_units(f"{name} at {literal(channel)}", literal(dataset.units(name)))
    grid = panels(axes, len(runs), 1, height=max(1.15, 3 / len(runs)), sharex=True, sharey=True)
    for number, (ax, title, signal) in enumerate(zip(grid, runs, signals, strict=True)):
        samples, values = _outline(signal[row])
        ax.plot(samples / dataset.rate, values, color=colour(number), linewidth=0.5)
        ax.set_title(literal(title), fontsize="medium", loc="left", pad=2)
        ax.margins(x=0)
    grid.label(x="time, s", y=label)
    return grid


def _outline(trace: Array) -> tuple[Array, Array]:
    """The samples that give a trace its look, and their values."""
    step = len(trace) // _TRACE_COLUMNS + 1
    columns = np.pad(trace, (0, -len(trace) % step), "edge").reshape(-1, step)
    starts = step * np.arange(len(columns))
    samples = np.union1d(starts + columns.argmin(axis=1), starts + columns.argmax(axis=1))
    return samples, trace[samples]


def plot_spectra(
    data: Dataset | PathLike, scenarios: Names = None, *, channels: Names = None, axes: AnyAxes = None
) -> Panels:
    """Draw each scenario's power spectral density, as the mean over its first sixteen runs.

    If the only scenario has stages, there is a line for each damage state.

    Args:
        data: A dataset, or the path of one.
        scenarios: Those to draw. The default is the first twelve.
        channels: Those to draw. The default is up to eight, spread over the structure.
        axes: One for each channel. By default they are a new figure's.

    Example:
        ```python
        ss.plot_spectra("data.h5", ["healthy", "soft"], channels="floor-4/x", axes=ax)
        ```
    """
    with opened(data, partial=True) as dataset:
        name, runs = _signal_runs(dataset, scenarios)
        shortest = int(dataset.length[dataset.ok].min())
        if shortest < SHORTEST_SPECTRUM:
            raise InputError(f"{dataset.path} has a run of {shortest} samples, which is too short for a spectrum")
        spectra = {}
        for scenario, rows in runs.items():
            signals = (dataset.signal(run, name) for run in rows[:MOST_RUNS])
            spectra[scenario] = mean_spectrum(signals, dataset.rate, shortest)
        return draw_spectra(spectra, dataset.channels, channels, dataset.rate, dataset.units(name), axes)
