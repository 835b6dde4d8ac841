"""The page that explains verdicts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from damageml.detectors.base import Detector
from damageml.formatting import (
    clock,
    is_judged,
    marks,
    numbered_remarks,
    percent,
    remarks,
    stretches,
    verdict_cell,
)
from damageml.reports.figures.losses import plot_losses
from damageml.reports.figures.verdicts import SHARE_IN_FAVOUR, plot_timeline, plot_verdict_spectra
from damageml.tasks.base import UNKNOWN, Verdict
from structsim.output.numbers import figure_numbers
from structsim.output.page import Page

# How much a page shows, so that it stays quick to make and to read.
_LISTED_VERDICTS = 500
_EXPLAINED_VERDICTS = 6
_LISTED_STRETCHES = 100


def verdict_report(detector: Detector, results: Sequence[Verdict], options: dict[str, Any]) -> Page:
    """`results` are those of `predict`, each with its "file". `options` are those that the files were read with."""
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


def _explain(page: Page, detector: Detector, result: Verdict, options: dict[str, Any]) -> None:
    page.heading(f"{Path(result['file']).name}, run {result['run']}: {verdict_cell(result)}")
    for remark in remarks(result):
        page.warning(remark + ".")
    if result["prediction"] == UNKNOWN:
        page.text("The figures below show what the detector found. Until that reason is gone, they prove nothing.")
    detector.task.explain(page, detector, result)
    about = f"{Path(result['file']).stem} run {result['run']}"
    if isinstance(result.get("loss"), dict):
        caption = "The loss of stiffness that was found at each location, in percent."
        page.draw(plot_losses, result, caption=caption, about=about)
    if "timeline" in result:
        page.draw(plot_timeline, result, caption="The verdict through the recording.", about=about)
        rows = ((clock(start), clock(end), said) for start, end, said in stretches(result)[:_LISTED_STRETCHES])
        page.table(rows, ("from", "to", "verdict"))
    if detector.inputs_.spectra:
        caption = "The recording's latest state beside the training data, which is scaled to its level."
        figure = page.draw(plot_verdict_spectra, detector, result, caption=caption, about=about, **options)
        _list_shaded_bands(page, figure)


def _list_shaded_bands(page: Page, figure: Figure) -> None:
    """From the figure's own numbers, which spares reading the recording once more."""
    numbers = figure_numbers(figure)
    if SHARE_IN_FAVOUR not in numbers:
        return
    bands = numbers.dropna(subset=SHARE_IN_FAVOUR).sort_values(SHARE_IN_FAVOUR, ascending=False)
    page.text(f"The recording {bands['series'].iloc[0]} most in the shaded bands.")
    cells = bands[["channel", "frequency, Hz (low)", "frequency, Hz (high)", SHARE_IN_FAVOUR]].to_numpy()
    rows = ((channel, f"{low:.3g} to {high:.3g}", percent(share / 100)) for channel, low, high, share in cells)
    page.table(rows, ("channel", "Hz", "share of all in favour"))
