"""The commands that load a study's structure slowly."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import structsim as ss
from structsim.cli.studies import Overrides, Scenario, Study, structure_in
from structsim.errors import InputError, within
from structsim.output.files import check_output, write_text
from structsim.output.report_files import FigureFormat, Figures, ReportFiles
from structsim.output.terminal import AsJson, Force, note, print_json, print_table

if TYPE_CHECKING:
    from structsim.solvers.statics.curve import Pushover

_LISTED = 20  # hinges that are printed; --json and the report have them all


def pushover(
    study: Study,
    drift: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="How far the roof goes, over its height: 0.04 by default. Several give cycles."
        ),
    ] = None,
    displacement: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The same in m, instead.")] = None,
    cycles: Annotated[int | None, typer.Option(help="Go to and fro this many times at each drift.")] = None,
    direction: Annotated[str | None, typer.Option(help="x, y, -x or -y. The default is the first there is.")] = None,
    pattern: Annotated[str, typer.Option(metavar="mode|triangular|uniform", help="Of the forces.")] = "mode",
    node: Annotated[str | None, typer.Option(help="Control this node, and not the top floor.")] = None,
    steps: Annotated[int, typer.Option(help="From rest to the largest displacement.")] = 200,
    scenario: Scenario = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the curve as CSV.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a page of figures.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Push a study's structure sideways, and give its curve and the order in which its members yield."""
    from structsim.studies.inputs import input_files
    from structsim.studies.loading import load_structures
    from structsim.studies.variants import Variants

    loaded = load_structures(study, overrides or ())
    if output and report and output.resolve() == report.resolve():
        raise InputError("the curve and the report need two different files")
    inputs = list(input_files(Variants(loaded))) if output or report or figures else []
    if output:
        check_output(output, force=force, inputs=inputs)
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=inputs, others=[output])
    with within(study):
        structure = structure_in(loaded, scenario)
    options: dict[str, Any] = {"cycles": cycles, "direction": direction, "pattern": pattern, "node": node}
    found = ss.pushover(structure, drift=_listed(drift), displacement=_listed(displacement), steps=steps, **options)
    if output:
        write_text(output, found.table().to_csv())
    if report_files:
        report_files.write(ss.pushover_report(found, structure))
    if as_json:
        print_json(_facts(found))
    else:
        _print_summary(found)
    if found.status != "ok":
        note(f"The curve ends early: {found.status}.")


def _listed(items: list[str] | None) -> list[str] | None:
    """The values of an option that may be repeated, and may hold several with commas."""
    return [value.strip() for item in items for value in item.split(",")] if items else None


def _facts(found: "Pushover") -> dict[str, Any]:
    return {
        "status": found.status,
        "strength": found.strength,
        "stiffness": found.stiffness,
        "work": found.work,
        "height": found.height,
        "hinges": [hinge._asdict() for hinge in found.hinges],
        "curve": found.table().to_dict("list"),
    }


def _print_summary(found: "Pushover") -> None:
    for name, value in found.summary():
        print(f"{name}: {value}")
    if found.hinges:
        print()
        print_table(found.hinge_table()[: _LISTED + 1])
    if len(found.hinges) > _LISTED:
        print(f"and {len(found.hinges) - _LISTED} more")
