"""The damageml command. Each subcommand imports what it needs, so that --help is instant."""

from pathlib import Path
from typing import Annotated, Any

import typer

import damageml
from structsim.terminal import AsJson, Force, application, note, print_json, print_table, run

app = application("Train, test and use damage detectors.")

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train wrote.")]
Noise = Annotated[float, typer.Option(help="Add noise, as a share of the largest channel RMS: 20% is 0.2.")]
Snr = Annotated[float | None, typer.Option(help="Add noise, as each channel's signal-to-noise ratio in dB.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and the added noise.")]


@app.command()
def train(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the detector, scores and report.")],
    detector: Annotated[str, typer.Option(metavar="NAME", help="The kind of detector.")] = "default",
    channels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="Sensors, patterns such as 'floor-4/*', or floor-1/x for the mean of parallel sensors."
        ),
    ] = None,
    fuse: Annotated[bool, typer.Option("--fuse", help="Average the parallel sensors of every floor.")] = False,
    window: Annotated[int, typer.Option(help="Samples in a window.")] = 128,
    noise: Noise = 0.0,
    snr: Snr = None,
    test: Annotated[float, typer.Option(help="The share of runs to test on.")] = 0.2,
    hold_out: Annotated[str, typer.Option(metavar="group|parent", help="What the split keeps whole.")] = "group",
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a detector on most of a dataset's runs, and score it on the rest."""
    names = [name.strip() for item in channels for name in item.split(",")] if channels else None
    metrics = damageml.train(
        dataset,
        output,
        detector=detector,
        channels=names,
        fuse=fuse,
        window=window,
        noise=noise,
        snr=snr,
        test=test,
        hold_out=hold_out,  # type: ignore[arg-type]
        seed=seed,
        force=force,
        progress=True,
    ).metrics
    _print_scores(metrics, as_json=as_json)
    if not as_json:
        print(f"\nReport: {output / 'report.html'}")


@app.command()
def evaluate(
    folder: Folder, dataset: Data, noise: Noise = 0.0, snr: Snr = None, seed: Seed = 0, as_json: AsJson = False
) -> None:
    """Score a detector on a dataset. Runs that it was trained on are left out."""
    metrics = damageml.evaluate(damageml.load(folder), dataset, noise=noise, snr=snr, seed=seed)
    if seen := metrics["left_out"]["seen_in_training"]:
        note(f"{seen} runs are left out: they have the excitation, or the earthquake, of a training run.")
    if unusable := metrics["left_out"]["unusable"]:
        note(f"{unusable} runs are left out: they failed, or are shorter than a window.")
    if unknown := metrics["unknown_scenarios"]:
        note(f"The detector does not know {', '.join(unknown)}, so those windows count as wrong.")
    _print_scores(metrics, as_json=as_json)


@app.command()
def predict(
    folder: Folder,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="HDF5 datasets.")],
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each run."""
    from damageml.scores import percent

    detector = damageml.load(folder)
    results = [{"file": str(path), **result} for path in files for result in damageml.predict(detector, path)]
    if as_json:
        print_json(results)
        return
    rows = (
        (r["file"], r["run"], r["prediction"] if "agreement" in r else f"({r['status']})", percent(r.get("agreement")))
        for r in results
    )
    print_table([("file", "run", "prediction", "windows that agree"), *rows])


def _print_scores(metrics: dict[str, Any], *, as_json: bool) -> None:
    from damageml.scores import class_table, headlines

    if as_json:
        print_json(metrics)
    else:
        print(*headlines(metrics), "", sep="\n")
        print_table(class_table(metrics))


def main() -> None:
    run(app)
