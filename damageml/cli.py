"""The damageml command. Each subcommand imports what it needs, so that --help is instant."""

from pathlib import Path
from typing import Annotated, Any

import typer

import damageml
from damageml.detectors.registry import NAMES
from damageml.formatting import between, changes, clock, detail_table, headlines, percent
from structsim.errors import InputError, unknown
from structsim.output import terminal
from structsim.output.terminal import AsJson, Force, application, note, print_json, print_table, run, toml_value

app = application("Train, test and use damage detectors.")

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train wrote.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="HDF5 datasets, or measured files.")]
Kind = Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(n for n in NAMES if n != 'network')}.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A parameter of the detector, such as preset=paper."),
]
Channels = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B", help="Sensors, patterns such as 'floor-4/*', or floor-1/x for the mean of parallel sensors."
    ),
]
Fuse = Annotated[bool, typer.Option("--fuse", help="Average the parallel sensors of every floor.")]
Window = Annotated[int | None, typer.Option(help="Samples in a window. By default the detector chooses.")]
Noise = Annotated[float, typer.Option(help="Add noise, as a share of the largest channel RMS: 20% is 0.2.")]
Snr = Annotated[float | None, typer.Option(help="Add noise, as each channel's signal-to-noise ratio in dB.")]
Test = Annotated[float, typer.Option(help="The share of runs to test on.")]
HoldOut = Annotated[str, typer.Option(metavar="group|parent", help="What the split keeps whole.")]
Healthy = Annotated[str | None, typer.Option(metavar="SCENARIO", help="The healthy one, if its name does not say so.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and the added noise.")]


def _names(items: list[str] | None) -> list[str] | None:
    return [name.strip() for item in items for name in item.split(",")] if items else None


def _detectors(names: list[str], parameters: list[str] | None) -> list[Any]:
    """Each takes those of the parameters that it has, and one of them must have each."""
    pairs = [item.partition("=") for item in parameters or ()]
    if bad := next((key for key, equals, _ in pairs if not equals), None):
        raise InputError(f"--set {bad}: write a parameter as key=value, such as epochs=5")
    made = list(map(damageml.detector, names))
    for key, value in ((key.strip().replace("-", "_"), toml_value(text)) for key, _, text in pairs):
        if not (takers := [one for one in made if key in one.get_params(deep=False)]):
            raise unknown("parameter", key, {name: None for one in made for name in one.get_params(deep=False)})
        for one in takers:
            one.set_params(**{key: value})
    return made


@app.command()
def train(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the detector, scores and report.")],
    detector: Kind = "default",
    parameters: Parameters = None,
    channels: Channels = None,
    fuse: Fuse = False,
    each: Annotated[bool, typer.Option("--each", help="Train one detector for each floor and direction.")] = False,
    window: Window = None,
    noise: Noise = 0.0,
    snr: Snr = None,
    test: Test = 0.2,
    hold_out: HoldOut = "group",
    healthy: Healthy = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a detector on most of a dataset's runs, and score it on the rest."""
    options: dict[str, Any] = {"channels": _names(channels), "fuse": fuse, "window": window, "noise": noise, "snr": snr}
    options |= {"test": test, "hold_out": hold_out, "healthy": healthy, "seed": seed, "force": force, "progress": True}
    options["detector"] = _detectors([detector], parameters)[0]
    if each:
        every = {name: done.metrics for name, done in damageml.train_each(dataset, output, **options).items()}
        rows = ((name, percent(metrics["accuracy"])) for name, metrics in every.items())
        print_json(every) if as_json else print_table([("channel", "accuracy"), *rows])
        if not as_json:
            _print_caveats(*every.values())
        return
    _print_scores(damageml.train(dataset, output, **options).metrics, as_json=as_json)
    if not as_json:
        print(f"\nReport: {output / 'report.html'}")


@app.command()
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
    metrics = damageml.evaluate(damageml.load(folder), dataset, noise=noise, snr=snr, healthy=healthy, seed=seed)
    if seen := metrics["left_out"]["seen_in_training"]:
        note(f"{seen} runs are left out: they, or their excitation or earthquake, were used in training.")
    if unusable := metrics["left_out"]["unusable"]:
        note(f"{unusable} runs are left out: they failed, have no target, or are shorter than a window.")
    if unknown := metrics["unknown_scenarios"]:
        note(f"The detector does not know {', '.join(unknown)}, so those windows count as wrong.")
    _print_scores(metrics, as_json=as_json)


@app.command()
def predict(
    folder: Folder,
    files: Files,
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    every: Annotated[float, typer.Option(metavar="SECONDS", help="Between the verdicts on a long recording.")] = 60.0,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page that explains the verdicts.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each run or file, and a timeline for a long one."""
    options = {"rate": rate, "units": units, "map": channel_map, "variable": variable}
    results = damageml.predict(damageml.load(folder), files, every=every, report=report, force=force, **options)
    if not any("agreement" in result for result in results):
        raise InputError(f"{results[0]['file']} cannot be judged: {results[0]['status']}")
    if report:
        note(f"Report: {report}")
    if as_json:
        print_json(results)
        return
    rows: list[tuple[object, ...]] = [("file", "run", "prediction", "detail", "windows that agree")]
    for r in results:
        rows.append(
            (
                r["file"],
                r["run"],
                r["prediction"] if "agreement" in r else f"({r['status']})",
                _detail(r),
                percent(r.get("agreement")),
            )
        )
        if len(stretches := changes(r.get("timeline", []))) > 1:
            rows += [(f"  {clock(start)} to {clock(end)}", "", said, "", "") for start, end, said in stretches]
    print_table(rows)


def _detail(result: dict[str, Any]) -> str:
    if "dead" in result:
        return f"{', '.join(result['dead'])} never changes"
    if result.get("strangeness", 0) > 1:
        return f"nearest is {result['nearest']}" if "nearest" in result else "unlike every simulated run"
    if "probability" in result:
        return f"probability {percent(result['probability'])}"
    if result.get("alarm") and "loss" in result:
        worst = max(result["loss"].values(), key=lambda own: own["loss"])
        return f"loss {percent(worst['loss'])} ({between(worst['interval'])})"
    return f"{result['score']:.2f} times the alarm level" if "score" in result else ""


@app.command()
def align(
    folder: Folder,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the aligned detector.")],
    healthy: Healthy = None,
    rate: terminal.MeasuredRate = None,
    units: terminal.MeasuredUnits = None,
    channel_map: terminal.ChannelMap = None,
    variable: terminal.Variable = None,
    force: Force = False,
) -> None:
    """Fit a detector that learnt from a model to healthy recordings of the real structure."""
    aligned = damageml.align(
        folder, files, output, healthy=healthy, force=force, rate=rate, units=units, map=channel_map, variable=variable
    )
    print(f"{output}: aligned on {aligned.inputs_.aligned_on:,} healthy windows")


@app.command()
def compare(
    dataset: Data,
    detectors: Annotated[list[str], typer.Option("--detectors", "--detector", metavar="A,B", help="Their names.")],
    parameters: Parameters = None,
    channels: Channels = None,
    fuse: Fuse = False,
    window: Window = None,
    noise: Noise = 0.0,
    snr: Snr = None,
    test: Test = 0.2,
    hold_out: HoldOut = "group",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train several detectors on one split, and tabulate their accuracy and times."""
    options = {
        "channels": _names(channels),
        "fuse": fuse,
        "noise": noise,
        "snr": snr,
        "test": test,
        "hold_out": hold_out,
    }
    found = damageml.compare(
        dataset, _detectors(_names(detectors) or [], parameters), window=window, seed=seed, progress=True, **options
    )
    rows = (
        (
            r["detector"],
            percent(r["accuracy"]),
            between(r["interval"]),
            f"{r['training_seconds']:.2f}",
            f"{1e3 * r['seconds_a_window']:.3f}",
        )
        for r in found
    )
    print_json(found) if as_json else print_table(
        [("detector", "accuracy", "95% interval", "training, s", "prediction, ms a window"), *rows]
    )
    if not as_json:
        _print_caveats(*found)


@app.command()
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
    options: dict[str, Any] = {"channels": _names(channels), "fuse": fuse, "window": window, "noise": noise, "snr": snr}
    found = damageml.rank_sensors(
        dataset, detector=_detectors([detector], parameters)[0], most=most, seed=seed, progress=True, **options
    )
    if as_json:
        print_json(found)
        return
    print_table(
        [("channel", "alone, in validation"), *((name, percent(score)) for name, score in found["alone"].items())]
    )
    print(f"\nOn the test runs, in windows of {found['window']} samples:")
    rows = (
        (
            f"{len(r['channels'])}: " + (f"+ {r['channels'][-1]}" if len(r["channels"]) <= most else "all"),
            percent(r["accuracy"]),
            between(r["interval"]),
        )
        for r in found["best"]
    )
    print_table([("best channels", "accuracy", "95% interval"), *rows])
    _print_caveats(found)


@app.command()
def reproduce(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="conformer-2, 3, 4, 5 or 7; stacking-4, 5, 6, 8, 9 or noise.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the dataset and each finished experiment.")
    ],
    data: Annotated[Path | None, typer.Option(help="A dataset to use in place of the bundled study's.")] = None,
    preset: Annotated[str, typer.Option(metavar="default|paper", help="The networks' sizes and schedule.")] = "default",
    trials: Annotated[int, typer.Option(help="Of the stacking tables.")] = 10,
    channels: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Some rows of conformer-5 or 7.")] = None,
) -> None:
    """Reproduce a table of one of the two papers. Their figures are in brackets."""
    options: dict[str, Any] = {"data": data, "preset": preset, "trials": trials, "channels": _names(channels)}
    print_table(damageml.reproduce(table, output, **options))


def _print_caveats(*scores: dict[str, Any]) -> None:
    for caveat in dict.fromkeys(caveat for score in scores for caveat in score["caveats"]):
        print(f"\n{caveat}.")


def _print_scores(metrics: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(metrics)
    else:
        print(*headlines(metrics), "", sep="\n")
        print_table(detail_table(metrics))


def main() -> None:
    run(app)
