"""The command that takes measured files."""

from pathlib import Path
from typing import Annotated

import typer

import structsim as ss
from structsim.cli.datasets import info
from structsim.output import terminal
from structsim.output.measured_options import Inventory, MeasuredChannels, MeasuredEnd, MeasuredStart
from structsim.output.terminal import Force

Folder = Annotated[
    Path,
    typer.Argument(metavar="FOLDER", help="A subfolder for each scenario; a file, zip file or folder for each run."),
]
Resample = Annotated[
    float | None, typer.Option(metavar="HZ", help="The dataset's rate. The default is the lowest of the events'.")
]


def import_(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset to write.")],
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    channels: MeasuredChannels = None,
    start: MeasuredStart = None,
    end: MeasuredEnd = None,
    resample: Resample = None,
    inventory: Inventory = None,
    force: Force = False,
) -> None:
    """Turn loggers' files, spreadsheets and earthquake records into a dataset."""
    ss.import_measured(
        folder,
        output,
        rate=rate,
        units=units,
        map=channel_map,
        variable=variable,
        channels=channels,
        start=start,
        end=end,
        resample=resample,
        inventory=inventory,
        force=force,
        progress=True,
    )
    with ss.open_dataset(output) as dataset:
        print(dataset.attributes["import_account"], end="\n\n")
    info(output)
