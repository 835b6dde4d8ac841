"""The structsim command. Each subcommand imports what it needs, so that --help is instant."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import structsim as ss
from structsim import terminal
from structsim.errors import unknown, within
from structsim.files import check_output, write_text
from structsim.studies.loading import bundled_names, bundled_path
from structsim.terminal import AsJson, Force, application, note, print_json, print_table, run
from structsim.units import G

app = application("Simulate damaged buildings, and write labelled datasets.")

_REASONS = 5
_NAMES = ", ".join(bundled_names())
Study = Annotated[str, typer.Argument(metavar="STUDY", help=f"A study file, or a bundled study: {_NAMES}.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. Repeat it for more.")
]
Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]
Units = Annotated[str | None, typer.Option(help="Of a file that does not state them: g, m/s2, cm/s2, ...")]
Step = Annotated[float | None, typer.Option(help="The time step in seconds, of a file that does not state it.")]
Column = Annotated[
    str | None, typer.Option(help="Of plain text: a heading, or a number from 1 that counts any time column.")
]
Channel = Annotated[str | None, typer.Option(help="Of a file with several: a name, or a number from 1.")]
Inventory = Annotated[Path | None, typer.Option(help="The StationXML file for miniSEED or SAC counts.")]


@app.command()
def init(
    study: Annotated[str, typer.Argument(metavar="STUDY", help=f"One of: {_NAMES}.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it here instead.")] = None,
    force: Force = False,
) -> None:
    """Print a bundled study, commented and ready to edit."""
    text = bundled_path(study).read_text(encoding="utf-8")
    if output is None:
        print(text, end="")
    else:
        check_output(output, force=force)
        write_text(output, text)


@app.command()
def modes(study: Study, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Print each scenario's natural frequencies in Hz. --set modes=N gives more."""
    loaded = ss.load_study(study, overrides or ())
    with within(study):
        found = {name: state.modes(loaded.modes).frequencies.tolist() for name, state in loaded.states.items()}
    if as_json:
        print_json(found)
    else:
        rows = enumerate(zip(*found.values(), strict=False), start=1)
        print_table([("mode", *found), *((mode, *(f"{value:.4f}" for value in row)) for mode, row in rows)])


@app.command()
def members(study: Study, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """List the names that a study can use: members, groups, locations, patterns, nodes, floors and shakers."""
    structure = ss.load_study(study, overrides or ()).healthy
    locations = {name: [structure.members[k] for k in numbers] for name, numbers in structure.locations.items()}
    sets: dict[str, Any] = {"groups": structure.groups, "locations": locations}
    lists = {
        "members": structure.members,
        "patterns": list(structure.patterns),
        "nodes": structure.assembly.nodes,
        "dampers": [damper.name for damper in structure.frame.dampers] if structure.frame else [],
        "floors": list(structure.assembly.floors),
        "shakers": list(structure.shakers),
    }
    if as_json:
        print_json(lists | sets)
        return
    print(f"{structure.name}: {structure.size} DOF")
    for title, named in sets.items():
        if named:
            print()
            print_table([(title, "members"), *((f"  {name}", len(content)) for name, content in named.items())])
    for title, names in lists.items():
        if names:
            print(f"\n{title}\n  " + ("\n  " if title == "members" else ", ").join(map(str, names)))


@app.command()
def export(
    study: Study,
    output: Annotated[Path, typer.Option("--output", "-o", help="The Python script to write.")],
    scenario: Annotated[str | None, typer.Option(help="Export it in this scenario, not undamaged.")] = None,
    overrides: Overrides = None,
    force: Force = False,
) -> None:
    """Write a study's structure as a stand-alone OpenSeesPy script."""
    check_output(output, force=force, inputs=(study,))
    loaded = ss.load_study(study, overrides or ())
    with within(study):
        if scenario and scenario not in loaded.states:
            raise unknown("scenario", scenario, loaded.states)
        ss.export_opensees(loaded.states[scenario] if scenario else loaded.healthy, output, force=force)


@app.command()
def generate(
    study: Study,
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset to write, resume or extend.")],
    overrides: Overrides = None,
    workers: Annotated[int | None, typer.Option(help="How many runs at a time. The default is one a core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    verify: Annotated[int, typer.Option(metavar="N", help="Repeat N runs in OpenSees, and store the differences.")] = 0,
    force: Force = False,
) -> None:
    """Run a study, and write its dataset."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the runner uses no others, and they would spin as it starts
    from structsim.dataset.summary import verification_table

    check_output(output, force=True, inputs=(study,))
    loaded = ss.load_study(study, overrides or ())
    with within(study):
        outcome = ss.generate(
            loaded, output, workers=workers, client=scheduler, verify=verify, force=force, progress=True
        )
    kept = outcome.runs - outcome.computed
    print(f"{output}: {outcome.runs} runs" + (f", of which {kept} were already there" if kept else ""))
    if verify:
        print_table(verification_table(outcome.verification))
    for reason, count in Counter(outcome.failures).most_common(_REASONS):
        note(f"{count} of {outcome.runs} runs failed: {reason}")
    if len(outcome.failures) > _REASONS:
        note(f"{sum(outcome.failures.values())} failed in all; `structsim info` lists every reason")
    if sum(outcome.failures.values()) == outcome.runs:
        raise typer.Exit(1)


@app.command("import")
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


@app.command()
def info(dataset: Data, as_json: AsJson = False) -> None:
    """Say what a dataset holds."""
    from structsim.dataset.summary import verification_table

    with ss.open_dataset(dataset, partial=True) as data:
        scenarios, good = Counter(data.scenario), Counter(data.scenario[data.ok])
        pending = len(data) - len(data.ok) - sum(data.failures.values())
        signals = [name for name in data.names if len(data.axes(name)) == 3]
        if as_json:
            print_json(
                {
                    "format_version": int(data.attributes["format_version"]),
                    "complete": data.complete,
                    "runs": len(data),
                    "pending": pending,
                    "failures": data.failures,
                    "scenarios": scenarios,
                    "sampling_rate": data.rate,
                    "samples": int(data.length.max()),
                    "channels": data.channels,
                    "signals": {name: data.units(name) for name in signals},
                    "study": data.study,
                    "verification": data.verification,
                }
            )
            return
        state = "complete" if data.complete else f"INCOMPLETE, {pending} pending (repeat the generate command)"
        print(f"{dataset}: {data.description}, {state}")
        print("signals:", ", ".join(f"{name} ({data.units(name)})" for name in signals) or "none")
        print(f"{len(data.channels)} channels:", ", ".join(data.channels), end="\n\n")
        print_table([("scenario", "runs", "ok"), *((name, count, good[name]) for name, count in scenarios.items())])
        for reason, count in data.failures.items():
            print(f"{count} failed: {reason}")
        for title, names in (("swept", data.swept), ("varied", data.varied)):
            if names:
                print(f"{title}: {', '.join(names)}")
        if data.verification:
            print()
            print_table(verification_table(data.verification))


@app.command()
def table(
    dataset: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file; by default it is printed.")
    ] = None,
    force: Force = False,
) -> None:
    """Export a row a run: its parameters, frequencies, losses and responses."""
    from structsim.dataset.summary import write_table

    if output:
        check_output(output, force=force, inputs=(dataset,))
    with ss.open_dataset(dataset) as data:
        print(write_table(data, output) or f"{output}: {len(data)} rows\n", end="")


@app.command()
def report(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.")],
    force: Force = False,
) -> None:
    """Show a dataset on one page: the structure, results against parameters, traces and spectra."""
    check_output(output, force=force, inputs=(dataset,))
    ss.dataset_report(dataset).save(output, force=force)
    print(f"Report: {output}")


@app.command()
def record(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An earthquake record, or a synthetic one's name.")],
    units: Units = None,
    dt: Step = None,
    column: Column = None,
    channel: Channel = None,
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


@app.command()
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
    column: Column = None,
    channel: Channel = None,
    inventory: Inventory = None,
    force: Force = False,
) -> None:
    """Make artificial motions that resemble records."""
    from structsim.excitation.reading import RecordFile

    # Among several files, units and dt are for those that lack their own.
    stated = {"units": units, "dt": dt} if len(files) == 1 else {}
    choice: dict[str, Any] = {"column": column, "channel": channel, "inventory": inventory, **stated}
    parents = [RecordFile(path=file, **choice).read(units=units, dt=dt) for file in files]
    if file_format == "hdf5":
        check_output(output, force=force, inputs=tuple(files))
    if report:
        if report.resolve() == output.resolve():
            raise ss.InputError(f"{report} is also the output; choose another name for the report")
        check_output(report, force=force, inputs=tuple(files))
    page = ss.MotionsReport() if report else None
    options: dict[str, Any] = {"format": file_format.lower(), "seed": seed, "keep_pulse": keep_pulse, "force": force}
    ss.write_motions(parents, count, output, progress=True, sample=page.add if page else None, **options)
    print(f"{output}: {count * len(parents)} motions")
    if page and report:
        page.save(report, force=force)
        print(f"Report: {report}")


def main() -> None:
    run(app)
