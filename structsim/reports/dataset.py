"""A dataset on one page."""

from collections import Counter

import numpy as np

from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.dataset.summary import verification_table
from structsim.output.files import PathLike
from structsim.output.page import Page
from structsim.reports.forces import add_forces
from structsim.reports.fragility import add_fragility
from structsim.reports.parameters import add_parameters
from structsim.reports.profiles import add_profiles
from structsim.reports.scenarios import (
    MOST_RUNS,
    MOST_SCENARIOS,
    SHORTEST_SPECTRUM,
    SIGNALS,
    differs_by_state,
    mean_frequencies,
    plot_frequency_shifts,
    plot_scenarios,
    plot_spectra,
    plot_traces,
    standing_runs,
)
from structsim.reports.stages import add_damage_states, load_in_words, stages_in_words
from structsim.reports.stresses import add_stresses

_MOST_MODES = 8  # in the table, so that it fits the page


def dataset_report(data: Dataset | PathLike) -> Page:
    """The structure, frequency shifts, traces and spectra of a dataset, and whatever else it holds.

    Args:
        data: A dataset, or the path of one.

    Returns:
        The page. Write it with its `save`, and its figures with `save_figures`.
    """
    with opened(data, partial=True) as dataset:
        page = Page(f"Dataset {dataset.path.name}", inputs=[dataset.path])
        _add_facts(page, dataset)
        _add_endings(page, dataset)
        count = len(set(dataset.scenario))
        if count > MOST_SCENARIOS:
            page.text(f"The figures show the first {MOST_SCENARIOS} of the {count} scenarios.")
        runs = standing_runs(dataset)
        if runs and "member_nodes" in dataset:
            page.heading("Structure")
            page.draw(plot_scenarios, dataset, caption="Sensors, and the damaged members in each scenario's first run.")
        if "frequencies" in dataset:
            _add_frequencies(page, dataset)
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
            add_stresses(page, dataset)
        add_forces(page, dataset)
        stored = [name for name in SIGNALS if name in dataset]
        if runs and stored:
            _add_signals(page, dataset, stored[0])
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
        page.table(data.failures.items(), ("why runs ended early", "runs"))
    if data.warnings:
        page.warning("Some runs left the range in which their model holds, so their results may not be real.")
        page.table(data.warnings.items(), ("warning", "runs"))
    if collapsed:
        page.warning(
            f"{collapsed.total():,} of the {len(data):,} runs collapsed. Medians of the response count them. The "
            "drawings, the traces and the spectra show only the runs that stood."
        )


def _add_signals(page: Page, data: Dataset, name: str) -> None:
    kind = "damage state" if differs_by_state(data) else "scenario"
    page.heading("Traces")
    caption = f"The first run of each {kind} that is ok, on the channel with the most {name}."
    page.draw(plot_traces, data, caption=caption)
    if data.length[data.ok].min() >= SHORTEST_SPECTRUM:
        page.heading("Spectra")
        page.draw(plot_spectra, data, caption=f"The mean over each {kind}'s first runs that are ok, up to {MOST_RUNS}.")


def _add_frequencies(page: Page, data: Dataset) -> None:
    """A table of each scenario's frequencies, and their shifts from the first scenario's."""
    means = mean_frequencies(data)
    if not means:
        return
    page.heading("Natural frequencies")
    rows = ((name, *(f"{value:#.4g}" for value in mean[:_MOST_MODES])) for name, mean in means.items())
    corner = "Hz, mean" if data.swept or data.varied or "stage" in data else "Hz"
    page.table(rows, (corner, *(f"mode {mode}" for mode in data["mode"][:_MOST_MODES])))
    if np.ptp(list(means.values()), axis=0).any():
        caption = f"Each scenario's frequencies against those of {next(iter(means))}."
        page.draw(plot_frequency_shifts, data, caption=caption)
