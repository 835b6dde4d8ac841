"""Scores and verdicts in the terminal."""

from typing import TYPE_CHECKING, Any

from damageml.formatting import clock, is_judged, marks, numbered_remarks, percent, stretches, verdict_cell
from structsim.output.terminal import print_json, print_table

if TYPE_CHECKING:
    from damageml.detectors.base import Detector


def print_scores(model: "Detector", metrics: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(metrics)
    else:
        print(*model.task.headlines(metrics), *metrics["caveats"], "", sep="\n")
        print_table(model.task.table(metrics))
        if "robustness" in metrics:
            _print_robustness(metrics["robustness"])


def _print_robustness(test: dict[str, Any] | None) -> None:
    from damageml.reports import checks

    print("", *(f"{line}." for line in [*checks.sensitivity(test), *checks.robustness_warnings(test)]), sep="\n")


def print_each(model: "Detector", by_channel: dict[str, dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        print_json(by_channel)
    else:
        from damageml.reports.checks import detector_cells

        rows = [{"channel": name, **detector_cells(model.task, metrics)} for name, metrics in by_channel.items()]
        print_table([list(rows[0]), *(list(row.values()) for row in rows)])
        print_caveats(*by_channel.values())


def print_caveats(*scores: dict[str, Any]) -> None:
    for caveat in dict.fromkeys(caveat for score in scores for caveat in score["caveats"]):
        print(f"\n{caveat}.")


def print_verdicts(model: "Detector", results: list[dict[str, Any]]) -> None:
    notes = numbered_remarks(results)
    rows: list[tuple[object, ...]] = [("file", "run", "prediction", "detail", "windows that agree", "notes")]
    for result in results:
        cells = (verdict_cell(result), _detail(model, result), percent(result.get("agreement")))
        rows.append((result["file"], result["run"], *cells, marks(result, notes)))
        joined = stretches(result)
        if len(joined) > 1:
            rows += [(f"  {clock(start)} to {clock(end)}", "", said, "", "", "") for start, end, said in joined]
    print_table(rows if notes else [row[:-1] for row in rows])
    if notes:
        print("", *(f"{number}. {remark}." for remark, number in notes.items()), sep="\n")


def _detail(model: "Detector", result: dict[str, Any]) -> str:
    from damageml.tasks.base import UNKNOWN

    if not is_judged(result):
        return ""
    if "dead" in result:
        return f"{', '.join(result['dead'])} never changes"
    if "suspected" in result:
        return "no baseline"
    if result["prediction"] == UNKNOWN and "nearest" not in result:  # its figures would pass for a finding
        return ""
    return model.task.detail(result)
