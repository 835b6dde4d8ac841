"""The command-line options that choose a part of a measured recording, for every command that reads one."""

from pathlib import Path
from typing import Annotated

import typer

MeasuredChannels = Annotated[
    list[str] | None,
    typer.Option("--channels", metavar="A,B,...", help="The channels to take, by name, pattern or number."),
]
MeasuredStart = Annotated[
    float | None, typer.Option("--start", metavar="SECONDS", help="Leave out what comes before this time.")
]
MeasuredEnd = Annotated[
    float | None, typer.Option("--end", metavar="SECONDS", help="Leave out what comes from this time on.")
]
Inventory = Annotated[
    Path | None, typer.Option("--inventory", metavar="FILE", help="The StationXML file for miniSEED or SAC counts.")
]
