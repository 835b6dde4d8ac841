"""The command that takes measured files."""

from pathlib import Path
from typing import Annotated

import typer

import structsim as ss
from structsim.cli.datasets import info
from structsim.output import terminal
from structsim.output.terminal import Force


def import_(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A subfolder for each scenario, and a file for each run.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset to write.")],
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    force: Force = False,
) -> None:
    """Turn measured CSV, text, Excel, MAT, NPY and UFF files into a dataset."""
    ss.import_measured(
        folder, output, rate=rate, units=units, map=channel_map, variable=variable, force=force, progress=True
    )
    info(output)
