"""The commands that show a dataset."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import structsim as ss
from structsim.output.files import check_output
from structsim.output.terminal import AsJson, Force, print_json, print_table

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]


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


def report(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.")],
    force: Force = False,
) -> None:
    """Show a dataset on one page: the structure, results against parameters, traces and spectra."""
    check_output(output, force=force, inputs=(dataset,))
    ss.dataset_report(dataset).save(output, force=force)
    print(f"Report: {output}")
