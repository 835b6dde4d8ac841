"""The commands that show a dataset."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import structsim as ss
from structsim.output.files import check_distinct, check_output
from structsim.output.report_files import FigureFormat, Figures, ReportFiles, written
from structsim.output.terminal import AsJson, Force, note, print_file, print_json, print_table, toml_value

if TYPE_CHECKING:
    from structsim.dataset.reader import Dataset

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]


def info(dataset: Data, as_json: AsJson = False) -> None:
    """Say what a dataset holds."""
    with ss.open_dataset(dataset, partial=True) as data:
        if as_json:
            print_json(_facts(data))
        else:
            _print_facts(data)


def _facts(data: "Dataset") -> dict[str, Any]:
    return {
        "format_version": int(data.attributes["format_version"]),
        "results_version": data.results_version,
        "complete": data.complete,
        "runs": len(data),
        "pending": data.pending,
        "failures": data.failures,
        "warnings": data.warnings,
        "scenarios": Counter(data.scenario),
        "damage_states": _damage_states(data),
        "sampling_rate": data.rate,
        "samples": int(data.length.max()),
        "channels": data.channels,
        "signals": {name: data.units(name) for name in data.signals},
        "study": data.study,
        "verification": data.verification,
    }


def _damage_states(data: "Dataset") -> dict[str, int]:
    """How many rows have each, from the lightest on."""
    from structsim.dataset.format import UNDAMAGED

    if "damage_state" not in data.study:
        return {}
    counts = Counter(data["damage_state"])
    return {name: counts[name] for name in (UNDAMAGED, *data.study["damage_state"]["limits"])}


def _print_facts(data: "Dataset") -> None:
    from structsim.dataset.format import RESULTS_VERSION
    from structsim.dataset.summary import verification_table

    state = "complete" if data.complete else f"INCOMPLETE, {data.pending} pending (repeat the generate command)"
    print(f"{data.path}: {data.description}, {state}")
    if data.study and data.results_version < RESULTS_VERSION:
        print("Its peaks and drifts have an earlier release's meaning; repeat its generate command to renew them.")
    print("signals:", ", ".join(f"{name} ({data.units(name)})" for name in data.signals) or "none")
    print(f"{len(data.channels)} channels:", ", ".join(data.channels), end="\n\n")
    good = Counter(data.scenario[data.ok])
    rows = [(name, count, good[name]) for name, count in Counter(data.scenario).items()]
    print_table([("scenario", "runs", "ok"), *rows])
    if "stages" in data.study:
        recorded = ", ".join(map(str, dict.fromkeys(data["stage"].tolist())))
        print(f"\n{len(data.study['stages'])} stages, counted from 0; each run has a row for these: {recorded}")
    if states := _damage_states(data):
        print("damage states:", ", ".join(f"{count} {name}" for name, count in states.items()))
    for reason, count in data.failures.items():
        print(f"{count} {reason.removeprefix('it ')}" if reason in data.collapses else f"{count} failed: {reason}")
    for phrase, count in data.warnings.items():
        print(f"{count} with a warning: {phrase}")
    for title, names in (("swept", data.swept), ("varied", data.varied)):
        if names:
            print(f"{title}: {', '.join(names)}")
    if data.verification:
        print()
        print_table(verification_table(data.verification))


def table(
    dataset: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file; by default it is printed.")
    ] = None,
    by_height: Annotated[
        bool, typer.Option("--by-height", help="A row a floor instead: percentiles of drift and acceleration.")
    ] = False,
    force: Force = False,
) -> None:
    """Export a row a run: its parameters, frequencies, losses and responses."""
    from structsim.output.tables import write_table

    if output:
        check_output(output, force=force, inputs=(dataset,))
    with ss.open_dataset(dataset) as data:
        runs = ss.height_profiles(data) if by_height else data.table()
        if text := write_table(runs, output):
            print_file(text)
        else:
            print(f"{output}: {len(runs)} rows")


def report(
    dataset: Data,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The HTML page to write.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    force: Force = False,
) -> None:
    """Show a dataset on one page: the structure, results against parameters, traces and spectra."""
    report_files = ReportFiles(output, figures, figure_format, force=force, inputs=[dataset])
    if not report_files:
        raise ss.InputError("name the page with --output, or a folder for its figures with --figures")
    report_files.write(ss.dataset_report(dataset))
    print(*written(output, figures), sep="\n")


def fragility(
    dataset: Data,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="STATE=VALUE", help="Where a state begins, such as severe=0.05. Default: the study's."),
    ] = None,
    intensity: Annotated[
        str | None, typer.Option(help="sa, sa_avg, pgv, pga or a swept key. Default: what the study scales by.")
    ] = None,
    demand: Annotated[str | None, typer.Option(help="An array, such as peak_acceleration. Default: the drift.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="An array whose values get their own curves. Default: all that is swept.")
    ] = None,
    diverged: Annotated[
        str, typer.Option(metavar="leave-out|collapse", help="What to make of runs that did not converge.")
    ] = "leave-out",
    confidence: Annotated[float, typer.Option(help="Of the intervals.")] = 0.9,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the curves as CSV.")] = None,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page that draws them.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit fragility curves to an incremental or multiple-stripe analysis."""
    from structsim.output.tables import write_table
    from structsim.reports.fragility import counts_in_words, curve_rows, left_out_in_words

    check_distinct(output=output, report=report)
    if output:
        check_output(output, force=force, inputs=(dataset,))
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=[dataset], others=[output])
    options: dict[str, Any] = {"intensity": intensity, "demand": demand, "by": by or None, "diverged": diverged}
    found = ss.fragility(dataset, _limits(limit) if limit else None, confidence=confidence, **options)
    if output:
        write_table(found.table(), output)
    if report_files:
        report_files.write(ss.fragility_report(found))
    if found.left_out:
        note(left_out_in_words(found))
    if as_json:
        tables = {"curves": found.table(), "stripes": found.stripes()}
        rows = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        print_json({"intensity": found.intensity, "demand": found.demand, "left_out": found.left_out, **rows})
        return
    print(counts_in_words(found), end="\n\n")
    print_table(curve_rows(found))
    if output:
        print(f"Curves: {output}")
    for line in written(report, figures):
        print(line)


def _limits(options: list[str]) -> dict[str, Any]:
    limits = {}
    for option in options:
        state, equals, value = (part.strip() for part in option.rpartition("="))
        if not (state and equals) or state in limits:
            raise ss.InputError(f"--limit {option}: give each state once, with its value, as in --limit severe=0.05")
        limits[state] = toml_value(value)
    return limits
