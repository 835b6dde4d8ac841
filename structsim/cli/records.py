"""The commands that take earthquake records."""

from pathlib import Path
from typing import Annotated, Any

import typer

import structsim as ss
from structsim.output.measured_options import Inventory
from structsim.output.report_files import FigureFormat, Figures, ReportFiles, written
from structsim.output.terminal import AsJson, Force, print_json, print_table, toml_value
from structsim.units import G

Units = Annotated[str | None, typer.Option(help="Of a file that does not state them: g, m/s2, cm/s2, ...")]
Step = Annotated[float | None, typer.Option(help="The time step in seconds, of a file that does not state it.")]
ColumnChoice = Annotated[
    str | None, typer.Option(help="Of plain text: a heading, or a number from 1 that counts any time column.")
]
ChannelChoice = Annotated[
    str | None, typer.Option(help="Of a file with several: a name, or a number from 1. Default: the first horizontal.")
]
_TARGET = (
    "A spectrum: a file of periods and accelerations, or asce7,sds=1,sd1=0.6,tl=8 or "
    "eurocode8,ag=0.3,units=g,ground=C or gb50011,alpha_max=0.9,tg=0.45 or table,file=uhs.csv,units=g"
)
_PERIOD = "The structure's first period, in seconds."
FitOver = Annotated[tuple[float, float], typer.Option(metavar="LOW HIGH", help="The band, in multiples of the period.")]


def _target(text: str | None) -> Any:
    """What a study's key `target` would be."""
    if text is None or Path(text).is_file() or "=" not in text:
        return text
    kind, *settings = text.split(",")
    pairs = [setting.partition("=") for setting in settings]
    if "=" in kind or not all(equals for _, equals, _ in pairs):
        raise ss.InputError("write the target as a kind and its keys, such as asce7,sds=1,sd1=0.6,tl=8")
    return {"kind": kind.strip()} | {key.strip().lower(): toml_value(value) for key, _, value in pairs}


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
    target: Annotated[str | None, typer.Option(help=f"Match each motion to it. {_TARGET}")] = None,
    period: Annotated[float | None, typer.Option(help=_PERIOD)] = None,
    fit_over: FitOver = (0.2, 2.0),
    file_format: Annotated[str, typer.Option("--format", metavar="at2|csv", help="Write a file a motion.")] = "hdf5",
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page that compares them.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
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
    if report and report.resolve() == output.resolve():
        raise ss.InputError(f"{report} is also the output; choose another name for the report")
    inputs = [path for parent in parents for path in parent.files]
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=inputs, others=[output])
    page = ss.MotionsReport() if report_files else None
    options: dict[str, Any] = {"format": file_format.lower(), "seed": seed, "keep_pulse": keep_pulse, "force": force}
    options |= {"target": _target(target), "period": period, "fit_over": fit_over}
    ss.write_motions(parents, count, output, progress=True, sample=page.add if page else None, **options)
    print(f"{output}: {count * len(parents)} motions")
    if page:
        report_files.write(page)
        print(*written(report, figures), sep="\n")


def select(
    records: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Folders of records, or their files.")],
    target: Annotated[str, typer.Option(help=_TARGET)],
    period: Annotated[float, typer.Option(help=_PERIOD)],
    count: Annotated[int, typer.Option("--count", "-n", help="How many to choose.")] = 11,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for the scaled records.")] = None,
    fit_over: FitOver = (0.2, 2.0),
    max_factor: Annotated[float, typer.Option(help="Leave out records that need more scaling, up or down.")] = 4.0,
    at_least: Annotated[
        float | None, typer.Option(help="Scale up until the mean is nowhere under this share of the target.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page of their spectra.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    units: Units = None,
    dt: Step = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Choose records, and scale them, to fit a target spectrum."""
    from structsim.reports.targets import selection_in_words, selection_rows

    options: dict[str, Any] = {"fit_over": fit_over, "max_factor": max_factor, "at_least": at_least}
    selection = ss.select_records(records, _target(target), period, count, units=units, dt=dt, **options)
    if report and output and output.resolve() in (report.resolve(), report.resolve().parent):
        raise ss.InputError(f"a study would read {report} as a record; put the report outside {output}")
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=selection.inputs, others=[output])
    if output:
        selection.save(output, force=force)
    if report_files:
        report_files.write(ss.selection_report(selection))
    if as_json:
        ratios = {"lowest_ratio": selection.ratios.min(), "highest_ratio": selection.ratios.max()}
        print_json({"records": selection.table().to_dict("records"), **ratios})
        return
    print_table([("record", "factor", "misfit"), *selection_rows(selection)])
    print(f"\n{selection_in_words(selection)}")
    if output:
        print(f"Scaled records: {output}")
    for line in written(report, figures):
        print(line)
