"""The commands that use a trained detector."""

from pathlib import Path
from typing import Annotated, Any

import typer

import damageml
from damageml.cli.options import Data, Files, Folder, Healthy, Noise, Seed, Snr, parameter
from damageml.cli.printing import print_scores, print_verdicts
from damageml.formatting import is_judged
from structsim.errors import InputError
from structsim.output import terminal
from structsim.output.measured_options import Inventory, MeasuredChannels, MeasuredEnd, MeasuredStart
from structsim.output.report_files import FigureFormat, Figures, written
from structsim.output.terminal import AsJson, Force, note, print_json


def evaluate(
    folder: Folder,
    dataset: Data,
    noise: Noise = 0.0,
    snr: Snr = None,
    healthy: Healthy = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score a detector on a dataset. Runs that it was trained on are left out."""
    model = damageml.load(folder)
    metrics = damageml.evaluate(model, dataset, noise=noise, snr=snr, healthy=healthy, seed=seed)
    seen = metrics["left_out"]["seen_in_training"]
    if seen:
        note(f"{seen} runs are left out: they, or their excitation or earthquake, were used in training.")
    unusable = metrics["left_out"]["unusable"]
    if unusable:
        note(f"{unusable} runs are left out: they failed, have no target, or are shorter than a window.")
    if metrics["unknown_scenarios"]:
        note(f"The detector does not know {', '.join(metrics['unknown_scenarios'])}, so those windows count as wrong.")
    print_scores(model, metrics, as_json=as_json)


def predict(
    folder: Folder,
    files: Files,
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    channels: MeasuredChannels = None,
    start: MeasuredStart = None,
    end: MeasuredEnd = None,
    inventory: Inventory = None,
    every: Annotated[float, typer.Option(metavar="SECONDS", help="Between the verdicts on a long recording.")] = 60.0,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="The files come from a simulation, so no baseline is needed.")
    ] = False,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition that it learnt, such as temperature=12.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page that explains the verdicts.")] = None,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on the latest state of each run or file, and a timeline for a long one."""
    options: dict[str, Any] = {"rate": rate, "units": units, "map": channel_map, "variable": variable}
    options |= {"channels": channels, "start": start, "end": end, "inventory": inventory}
    options |= {"figures": figures, "figure_format": figure_format}
    options["covariates"] = dict(map(parameter, covariate or ()))
    model = damageml.load(folder)
    results = damageml.predict(model, files, every=every, simulated=simulated, report=report, force=force, **options)
    if not any(map(is_judged, results)):
        raise InputError(f"{results[0]['file']} cannot be judged: {results[0]['status']}")
    for line in written(report, figures):
        note(line)
    if as_json:
        print_json(results)
    else:
        print_verdicts(model, results)


def align(
    folder: Folder,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the aligned detector.")],
    healthy: Healthy = None,
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    channels: MeasuredChannels = None,
    start: MeasuredStart = None,
    end: MeasuredEnd = None,
    inventory: Inventory = None,
    force: Force = False,
) -> None:
    """Fit a detector that learnt from a model to healthy recordings of the real structure."""
    from damageml.reports.checks import alignment_lines

    options: dict[str, Any] = {"rate": rate, "units": units, "map": channel_map, "variable": variable}
    options |= {"channels": channels, "start": start, "end": end, "inventory": inventory}
    aligned = damageml.align(folder, files, output, healthy=healthy, force=force, **options)
    print(f"{output}: aligned on {aligned.inputs_.aligned_on:,} healthy windows")
    assert aligned.inputs_.alignment is not None
    print(*(f"{line}." for line in alignment_lines(aligned.inputs_.alignment)), sep="\n")
