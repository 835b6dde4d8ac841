"""The command that finds the modes in recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import structsim as ss
from structsim.output import terminal
from structsim.output.files import check_distinct, check_output
from structsim.output.measured_options import Inventory, MeasuredChannels, MeasuredEnd, MeasuredStart
from structsim.output.report_files import FigureFormat, Figures, ReportFiles
from structsim.output.tables import write_table
from structsim.output.terminal import AsJson, Force, print_json, print_table

if TYPE_CHECKING:
    from structsim.identification.tracking import ModeTracks

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Datasets, measured files, or folders of them.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--inputs", metavar="A,B,...", help="The channels that measure the load, by name or pattern."),
]
Runs = Annotated[int | None, typer.Option("--runs", metavar="N", help="Take only the first N recordings.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML page with figures.")]
Table = Annotated[Path | None, typer.Option("--table", metavar="FILE", help="Write the tracked modes as CSV.")]


def identify(
    files: Files,
    inputs: Inputs = None,
    runs: Runs = None,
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
    table: Table = None,
    force: Force = False,
) -> None:
    """Find frequencies, damping and mode shapes in recordings, and track them from one to the next."""
    from structsim.readers.measured.options import Options
    from structsim.readers.measured.reading import input_files

    check_distinct(report=report, table=table)
    sources = input_files(files, Options(map=channel_map, inventory=inventory))
    if table:
        check_output(table, force=force, inputs=sources)
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=sources, others=[table])
    recordings = ss.identify_files(
        files,
        inputs,
        runs=runs,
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
    tracks = ss.track_modes(recordings)
    if as_json:
        print_json(_facts(tracks))
    else:
        _print(tracks)
    if table:
        write_table(tracks.table(), table)
    if report_files:
        report_files.write(ss.identification_report(tracks))


def _facts(tracks: "ModeTracks") -> dict[str, Any]:
    recordings = [
        {
            "name": recording.name,
            "time": recording.time.isoformat() if recording.time else None,
            "shaking": recording.shaking,
            "channels": recording.channels,
            **recording.modes.as_dict(),
        }
        for recording in tracks.recordings
    ]
    numbers = [[number if number >= 0 else None for number in track] for track in tracks.numbers.T.tolist()]
    return {"recordings": recordings, "tracks": numbers}


def _print(tracks: "ModeTracks") -> None:
    from structsim.identification import tables

    if len(tracks.recordings) == 1:
        recording = tracks.recordings[0]
        if len(recording.modes):
            print_table(tables.mode_rows(recording.modes))
            print()
        print(*tables.remarks(recording), sep="\n")
    elif len(tracks):
        print_table(tables.track_summary(tracks))
        print()
        print_table(tables.track_frequencies(tracks))
    else:
        print(tables.NO_TRACKS)
