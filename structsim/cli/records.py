"""The commands that take earthquake records."""

from pathlib import Path
from typing import Annotated, Any

import typer

import structsim as ss
from structsim.output.files import check_output
from structsim.output.measured_options import Inventory
from structsim.output.terminal import AsJson, Force, print_json
from structsim.units import G

Units = Annotated[str | None, typer.Option(help="Of a file that does not state them: g, m/s2, cm/s2, ...")]
Step = Annotated[float | None, typer.Option(help="The time step in seconds, of a file that does not state it.")]
ColumnChoice = Annotated[
    str | None, typer.Option(help="Of plain text: a heading, or a number from 1 that counts any time column.")
]
ChannelChoice = Annotated[
    str | None, typer.Option(help="Of a file with several: a name, or a number from 1. Default: the first horizontal.")
]


def record(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An earthquake record, or a synthetic one's name.")],
    units: Units = None,
    dt: Step = None,
    column: ColumnChoice = None,
    channel: ChannelChoice = None,
    inventory: Inventory = None,
    as_json: AsJson = False,
) -> None:
    """Say what an earthquake record holds."""
    summary = ss.read_record(file, units=units, dt=dt, column=column, channel=channel, inventory=inventory).summary()
    if as_json:
        print_json(summary)
        return
    print(f"{summary['name']}: {summary['samples']} samples {summary['dt']:g} s apart ({summary['duration']:g} s)")
    print(f"peak acceleration     {summary['pga']:.4g} m/s2 ({summary['pga'] / G:.3g} g)")
    print(f"peak velocity         {summary['pgv']:.4g} m/s")
    print(f"peak displacement     {summary['pgd']:.4g} m")
    print(f"Arias intensity       {summary['arias_intensity']:.4g} m/s")
    print(f"significant duration  {summary['significant_duration']:.4g} s (5% to 95%)")


def motions(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Parent records, or synthetic-ordinary, synthetic-near-fault and synthetic-long-period.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="An HDF5 file; with --format, a folder.")],
    count: Annotated[int, typer.Option("--count", "-n", help="Motions from each parent.")] = 100,
    seed: int = 0,
    keep_pulse: Annotated[bool, typer.Option("--keep-pulse", help="Keep the parent's velocity pulse.")] = False,
    file_format: Annotated[str, typer.Option("--format", metavar="at2|csv", help="Write a file a motion.")] = "hdf5",
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page that compares them.")] = None,
    units: Units = None,
    dt: Step = None,
    column: ColumnChoice = None,
    channel: ChannelChoice = None,
    inventory: Inventory = None,
    force: Force = False,
) -> None:
    """Make artificial motions that resemble records."""
    from structsim.excitation.reading import RecordFile

    # Among several files, units and dt are for those that lack their own.
    stated = {"units": units, "dt": dt} if len(files) == 1 else {}
    choice: dict[str, Any] = {"column": column, "channel": channel, "inventory": inventory, **stated}
    parents = [RecordFile(path=file, **choice).read(units=units, dt=dt) for file in files]
    if report:
        if report.resolve() == output.resolve():
            raise ss.InputError(f"{report} is also the output; choose another name for the report")
        check_output(report, force=force, inputs=tuple(path for parent in parents for path in parent.files))
    page = ss.MotionsReport() if report else None
    options: dict[str, Any] = {"format": file_format.lower(), "seed": seed, "keep_pulse": keep_pulse, "force": force}
    ss.write_motions(parents, count, output, progress=True, sample=page.add if page else None, **options)
    print(f"{output}: {count * len(parents)} motions")
    if page and report:
        page.save(report, force=force)
        print(f"Report: {report}")
