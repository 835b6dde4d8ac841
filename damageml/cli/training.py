"""The commands that train detectors."""

from pathlib import Path
from typing import Annotated, Any

import typer

import damageml
from damageml.cli.options import (
    Channels,
    Covariates,
    Data,
    Fuse,
    Healthy,
    HoldOut,
    Inputs,
    Kind,
    Label,
    Noise,
    Parameters,
    Robustness,
    Seed,
    Snr,
    Test,
    TestRuns,
    TrainRuns,
    Window,
    configured,
    listed_names,
    split_options,
    window_options,
)
from damageml.cli.printing import print_caveats, print_each, print_scores
from damageml.formatting import between, percent
from structsim.output.report_files import FigureFormat, Figures, written
from structsim.output.terminal import AsJson, Force, note, print_json, print_table


def train(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the detector, scores and report.")],
    detector: Kind = "default",
    label: Label = "scenario",
    inputs: Inputs = None,
    covariate: Covariates = None,
    parameters: Parameters = None,
    channels: Channels = None,
    fuse: Fuse = False,
    each: Annotated[bool, typer.Option("--each", help="Train one detector for each floor and direction.")] = False,
    window: Window = None,
    noise: Noise = 0.0,
    snr: Snr = None,
    test: Test = 0.2,
    hold_out: HoldOut = "group",
    train_runs: TrainRuns = None,
    test_runs: TestRuns = None,
    healthy: Healthy = None,
    seed: Seed = 0,
    robustness: Robustness = True,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a detector on most of a dataset's runs, and score it on the rest."""
    (model,) = configured(
        [detector], parameters, inputs=listed_names(inputs), covariate=listed_names(covariate)
    ).values()
    options = window_options(channels, fuse, window, noise, snr, seed) | split_options(
        test, hold_out, train_runs, test_runs
    )
    options |= {"detector": model, "label": label, "healthy": healthy, "robustness": robustness, "force": force}
    options |= {"figures": figures, "figure_format": figure_format}
    if each:
        trainings = damageml.train_each(dataset, output, **options)
        print_each(
            next(iter(trainings.values())).detector,
            {name: done.metrics for name, done in trainings.items()},
            as_json=as_json,
        )
        return
    training = damageml.train(dataset, output, **options)
    print_scores(training.detector, training.metrics, as_json=as_json)
    if not as_json:
        print("", *written(output / "report.html", figures), sep="\n")


def compare(
    dataset: Data,
    detectors: Annotated[
        list[str],
        typer.Option(
            "--detectors",
            "--detector",
            metavar="A,B",
            help="Each is measured against the first. With a name, as in short=cnn, one takes --set short.epochs=5.",
        ),
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write an HTML page.")] = None,
    seeds: Annotated[int, typer.Option(help="How many times to repeat it, each time with the next seed.")] = 1,
    label: Label = "scenario",
    inputs: Inputs = None,
    covariate: Covariates = None,
    parameters: Parameters = None,
    channels: Channels = None,
    fuse: Fuse = False,
    window: Window = None,
    noise: Noise = 0.0,
    snr: Snr = None,
    test: Test = 0.2,
    hold_out: HoldOut = "group",
    train_runs: TrainRuns = None,
    test_runs: TestRuns = None,
    healthy: Healthy = None,
    seed: Seed = 0,
    robustness: Robustness = True,
    figures: Figures = None,
    figure_format: FigureFormat = "pdf",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train several detectors on the same splits, and tabulate their scores, differences and times."""
    models = configured(
        listed_names(detectors) or [], parameters, inputs=listed_names(inputs), covariate=listed_names(covariate)
    )
    options = window_options(channels, fuse, window, noise, snr, seed) | split_options(
        test, hold_out, train_runs, test_runs
    )
    options |= {"seeds": seeds, "label": label, "healthy": healthy, "robustness": robustness, "force": force}
    options |= {"figures": figures, "figure_format": figure_format}
    comparison = damageml.compare(dataset, models, output, **options)
    if as_json:
        print_json(comparison)
    else:
        print(comparison)
    for line in written(output, figures):
        note(line)


def sensors(
    dataset: Data,
    most: Annotated[int, typer.Option("--most", "-k", help="The largest set of channels to choose.")] = 4,
    detector: Kind = "default",
    parameters: Parameters = None,
    channels: Channels = None,
    fuse: Fuse = False,
    window: Window = None,
    noise: Noise = 0.0,
    snr: Snr = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Rank the channels, and show what the best few achieve."""
    (model,) = configured([detector], parameters).values()
    options = window_options(channels, fuse, window, noise, snr, seed)
    found = damageml.rank_sensors(dataset, detector=model, most=most, **options)
    if as_json:
        print_json(found)
        return
    alone = [(name, percent(score)) for name, score in found["alone"].items()]
    print_table([("channel", "alone, in validation"), *alone])
    print(f"\nOn the test runs, in windows of {found['window']} samples:")
    rows = [("best channels", "accuracy", "95% interval")]
    for best in found["best"]:
        count = len(best["channels"])
        added = f"+ {best['channels'][-1]}" if count <= most else "all"
        rows.append((f"{count}: {added}", percent(best["accuracy"]), between(best["interval"])))
    print_table(rows)
    print_caveats(found)


def reproduce(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="conformer-2, 3, 4, 5 or 7; stacking-4, 5, 6, 8, 9 or noise.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the dataset and each finished experiment.")
    ],
    data: Annotated[Path | None, typer.Option(help="A dataset to use in place of the bundled study's.")] = None,
    preset: Annotated[str, typer.Option(metavar="default|paper", help="The networks' sizes and schedule.")] = "default",
    trials: Annotated[
        int | None, typer.Option(help="By default 3 of conformer-3, and 10 of the stacking tables.")
    ] = None,
    channels: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Some rows of conformer-5 or 7.")] = None,
) -> None:
    """Reproduce a table of one of the two papers. Their figures are in brackets."""
    options: dict[str, Any] = {"data": data, "preset": preset, "trials": trials, "channels": listed_names(channels)}
    print_table(damageml.reproduce(table, output, **options))
