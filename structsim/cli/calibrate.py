"""The command that fits a study's model to recordings."""

from pathlib import Path
from typing import Annotated

import typer

import structsim as ss
from structsim.cli.identify import Files, Inputs, Report, Runs
from structsim.cli.studies import Study
from structsim.output import terminal
from structsim.output.files import check_distinct, check_output
from structsim.output.measured_options import Inventory, MeasuredChannels, MeasuredEnd, MeasuredStart
from structsim.output.report_files import FigureFormat, Figures, ReportFiles
from structsim.output.terminal import AsJson, Force, print_json, print_table

Fit = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY", help="A key to fit, such as structure.masses. Repeat it for more."),
]
Scenario = Annotated[str | None, typer.Option(metavar="NAME", help="Use this scenario's runs, not the healthy ones.")]
Vary = Annotated[bool, typer.Option(help="Whether the study's [vary] draws what the data leave uncertain.")]


def calibrate(
    study: Study,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="The calibrated study to write.")],
    fit: Fit = None,
    inputs: Inputs = None,
    scenario: Scenario = None,
    runs: Runs = None,
    vary: Vary = True,
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    channels: MeasuredChannels = None,
    start: MeasuredStart = None,
    end: MeasuredEnd = None,
    inventory: Inventory = None,
    as_json: AsJson = False,
    report: Report = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    force: Force = False,
) -> None:
    """Fit a study's stiffness and damping to the modes in recordings. The status is 1 if no values fit."""
    from structsim.readers.measured.options import Options
    from structsim.readers.measured.reading import input_files

    check_distinct(output=output, report=report)
    sources = Path(study), *input_files(files, Options(map=channel_map, inventory=inventory))
    check_output(output, force=force, inputs=sources)
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=sources, others=[output])
    calibration = ss.calibrate(
        study,
        files,
        fit or None,
        inputs=inputs,
        scenario=scenario,
        runs=runs,
        vary=vary,
        progress=True,
        rate=rate,
        units=units,
        map=channel_map,
        variable=variable,
        channels=channels,
        start=start,
        end=end,
        inventory=inventory,
    )
    calibration.save(output, force=force)
    if report_files:
        report_files.write(ss.calibration_report(calibration))
    if as_json:
        print_json(calibration.as_dict())
    else:
        for rows in (calibration.mode_rows(), calibration.parameter_rows()):
            print_table(rows)
            print()
        print(calibration.verdict, *calibration.remarks, sep="\n")
    if not calibration.fits:
        raise typer.Exit(1)
