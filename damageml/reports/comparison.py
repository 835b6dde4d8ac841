"""A comparison of detectors, as text and as a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from damageml.reports.checks import detector_cells
from damageml.tasks.base import Metrics, Task, TextTable
from structsim.output.terminal import table_text
from structsim.output.words import counted

if TYPE_CHECKING:
    from structsim.output.page import Page  # it loads matplotlib, which the text does without

_UNEQUAL_WINDOWS = (
    "The windows differ, and a longer one is an easier example. Give them all one window to compare the methods alone"
)


def comparison_text(task: Task, rows: Sequence[Metrics]) -> str:
    parts = [table_text(_scores_table(task, rows)), "\n".join(f"{line}." for line in _findings(task, rows))]
    if robustness := _robustness_table(rows):
        parts.append(table_text(robustness))
    parts += [f"{caveat}." for caveat in _caveats(rows)]
    return "\n\n".join(filter(None, parts))


def comparison_report(task: Task, rows: Sequence[Metrics], split_rule: str, data: Path) -> "Page":
    from damageml.reports.figures.comparison import plot_comparison
    from structsim.output.page import Page

    page = Page(f"Detectors compared on {data.name}", [data])
    for line in _findings(task, rows):
        page.text(f"{line}.")
    for caveat in _caveats(rows):
        page.warning(f"{caveat}.")
    header, *cells = _scores_table(task, rows)
    page.table(cells, header)
    seeds = counted(len(rows[0]["by_seed"]), "seed")
    page.text(f"The scores are means over {seeds}. With each seed, all the entries had the same runs. {split_rule}")
    caption = "Each entry's score, and its paired difference from the first entry's, with their 95% intervals."
    page.draw(plot_comparison, rows, caption=caption)
    if robustness := _robustness_table(rows):
        page.heading("Robustness")
        page.text(
            "Each entry judged a few healthy test recordings again after each change below, none of which is damage. "
            "So few can show a weakness, but cannot prove that there is none."
        )
        page.table(robustness[1:], robustness[0])
    return page


def _scores_table(task: Task, rows: Sequence[Metrics]) -> TextTable:
    cells = [
        {
            "detector": row["name"],
            "window": str(row["window"]),
            **detector_cells(task, row),
            "training, s": f"{row['training_seconds']:.2f}",
            "prediction, ms a window": f"{1e3 * row['seconds_a_window']:.3f}",
        }
        for row in rows
    ]
    return [tuple(cells[0]), *(tuple(own.values()) for own in cells)]


def _findings(task: Task, rows: Sequence[Metrics]) -> list[str]:
    """A sentence for each entry against the first, without its full stop."""
    first, *others = rows
    return [_finding(task, row["name"], first["name"], row["difference"]) for row in others if row["difference"]]


def _finding(task: Task, name: str, first: str, difference: Metrics) -> str:
    def shown(value: float) -> str:
        return f"{100 * value:+.1f}" if task.names_states else f"{value:+.3g}"

    score = "points of accuracy" if task.names_states else "in mean error"
    figure = f"{shown(difference['value'])} {score}"
    if difference["interval"] is None:
        return f"{name} against {first}: {figure}, from too few test runs for an interval"
    low, high = difference["interval"]
    if low <= 0 <= high:
        verdict = f"{name} cannot be told from {first}"
    else:
        is_better = (low > 0) == task.names_states  # more accuracy, or less error
        verdict = f"{name} is {'better' if is_better else 'worse'} than {first}"
    return f"{verdict}: {figure} (paired 95% interval {shown(low)} to {shown(high)})"


def _robustness_table(rows: Sequence[Metrics]) -> TextTable:
    """A row for each everyday change, and a column for each entry that was tested."""
    tests = {row["name"]: row["robustness"] for row in rows if row.get("robustness")}
    if not tests:
        return []
    first = next(iter(tests.values()))
    table: TextTable = [(f"still {first['state']} after", *tests)]
    for change in first["changes"]:
        cells = (_tally(test["changes"][change], test["recordings"]) for test in tests.values())
        table.append(("no change" if change == "none" else change, *cells))
    return table


def _tally(counts: Metrics, recordings: int) -> str:
    unknown = f", {counts['unknown']} unknown" if counts["unknown"] else ""
    return f"{counts['right']} of {recordings}{unknown}"


def _caveats(rows: Sequence[Metrics]) -> list[str]:
    caveats = list(dict.fromkeys(caveat for row in rows for caveat in row["caveats"]))
    return [_UNEQUAL_WINDOWS, *caveats] if len({row["window"] for row in rows}) > 1 else caveats
