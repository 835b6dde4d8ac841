"""The damageml command. Each subcommand imports what it needs, so that --help is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import damageml
from damageml.detectors.registry import NAMES
from damageml.formatting import between, clock, is_judged, marks, numbered_remarks, percent, stretches, verdict_cell
from structsim.errors import InputError, unknown
from structsim.output import terminal
from structsim.output.measured_options import Inventory, MeasuredChannels, MeasuredEnd, MeasuredStart
from structsim.output.terminal import AsJson, Force, application, note, print_json, print_table, run, toml_value

if TYPE_CHECKING:
    from damageml.detectors.base import Detector

app = application("Train, test and use damage detectors.")

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train wrote.")]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="HDF5 datasets, measured files, or events' folders.")
]
_CHOICES = ", ".join(name for name in NAMES if name != "network")  # which needs a module, and so Python
Kind = Annotated[str, typer.Option(metavar="NAME", help=f"One of: {_CHOICES}.")]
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
Robustness = Annotated[bool, typer.Option(help="Also test it on healthy runs under everyday changes.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and the added noise.")]


def _names(items: list[str] | None) -> list[str] | None:
    """The values of an option that may be repeated, and may hold several with commas."""
    return [name.strip() for item in items for name in item.split(",")] if items else None


def _detectors(names: list[str], settings: list[str] | None, **given: Any) -> list["Detector"]:
    """Each takes those of the parameters that it has, and one of them must have each."""
    parameters = dict(map(_parameter, settings or ()))
    parameters |= {key: value for key, value in given.items() if value}
    made = list(map(damageml.detector, names))
    known = dict.fromkeys(name for one in made for name in one.get_params(deep=False))
    for key, value in parameters.items():
        if key not in known:
            raise unknown("parameter", key, known)
        for one in made:
            if key in one.get_params(deep=False):
                one.set_params(**{key: value})
    return made


def _parameter(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {key}: write a parameter as key=value, such as epochs=5")
    return key.strip().replace("-", "_"), toml_value(text)


def _window_options(
    channels: list[str] | None, fuse: bool, window: int | None, noise: float, snr: float | None, seed: int
) -> dict[str, Any]:
    """What every command that trains passes on."""
    return {
        "channels": _names(channels),
        "fuse": fuse,
        "window": window,
        "noise": noise,
        "snr": snr,
        "seed": seed,
        "progress": True,
    }


@app.command()
def train(
    dataset: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the detector, scores and report.")],
    detector: Kind = "default",
    label: Annotated[
        str, typer.Option(metavar="NAME", help="The array to learn: classes from text, a regression from numbers.")
    ] = "scenario",
    inputs: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The channels that measure the load, such as ground.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="What the modes depend on: shaking, or an array such as temperature."),
    ] = None,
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
    robustness: Robustness = True,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a detector on most of a dataset's runs, and score it on the rest."""
    (model,) = _detectors([detector], parameters, inputs=_names(inputs), covariate=_names(covariate))
    options = _window_options(channels, fuse, window, noise, snr, seed)
    options |= {"detector": model, "test": test, "hold_out": hold_out, "healthy": healthy, "force": force}
    options["label"] = label
    options["robustness"] = robustness
    if each:
        trainings = damageml.train_each(dataset, output, **options)
        _print_each(
            next(iter(trainings.values())).detector,
            {name: done.metrics for name, done in trainings.items()},
            as_json=as_json,
        )
        return
    training = damageml.train(dataset, output, **options)
    _print_scores(training.detector, training.metrics, as_json=as_json)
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
    _print_scores(model, metrics, as_json=as_json)


@app.command()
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
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on the latest state of each run or file, and a timeline for a long one."""
    options: dict[str, Any] = {"rate": rate, "units": units, "map": channel_map, "variable": variable}
    options |= {"channels": channels, "start": start, "end": end, "inventory": inventory}
    options["covariates"] = dict(map(_parameter, covariate or ()))
    model = damageml.load(folder)
    results = damageml.predict(model, files, every=every, simulated=simulated, report=report, force=force, **options)
    if not any(map(is_judged, results)):
        raise InputError(f"{results[0]['file']} cannot be judged: {results[0]['status']}")
    if report:
        note(f"Report: {report}")
    if as_json:
        print_json(results)
    else:
        _print_verdicts(model, results)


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
    robustness: Robustness = True,
    as_json: AsJson = False,
) -> None:
    """Train several detectors on one split, and tabulate their scores and times."""
    models = _detectors(_names(detectors) or [], parameters)
    options = _window_options(channels, fuse, window, noise, snr, seed)
    found = damageml.compare(dataset, models, test=test, hold_out=hold_out, robustness=robustness, **options)
    if as_json:
        print_json(found)
        return
    rows = [
        {
            "detector": row["detector"],
            "window": row["window"],
            **_summary(model, row),
            "training, s": f"{row['training_seconds']:.2f}",
            "prediction, ms a window": f"{1e3 * row['seconds_a_window']:.3f}",
        }
        for model, row in zip(models, found, strict=True)
    ]
    _print_cells(rows)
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
    (model,) = _detectors([detector], parameters)
    options = _window_options(channels, fuse, window, noise, snr, seed)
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


def _print_scores(model: "Detector", metrics: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(metrics)
    else:
        print(*model.task.headlines(metrics), *metrics["caveats"], "", sep="\n")
        print_table(model.task.table(metrics))
        if "robustness" in metrics:
            _print_robustness(metrics["robustness"])


def _print_robustness(test: dict[str, Any] | None) -> None:
    from damageml.reports import checks

    print("", *(f"{line}." for line in [*checks.sensitivity(test), *checks.robustness_warnings(test)]), sep="\n")


def _summary(model: "Detector", metrics: dict[str, Any]) -> dict[str, str]:
    """A detector's cells in a table of several, by heading."""
    from damageml.reports.checks import robustness_cells

    cells = model.task.summary(metrics)
    return cells | robustness_cells(metrics["robustness"]) if "robustness" in metrics else cells


def _print_each(model: "Detector", by_channel: dict[str, dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        print_json(by_channel)
    else:
        _print_cells([{"channel": name, **_summary(model, metrics)} for name, metrics in by_channel.items()])
        _print_caveats(*by_channel.values())


def _print_cells(rows: list[dict[str, Any]]) -> None:
    """A table whose rows have their cells by heading."""
    print_table([list(rows[0]), *(list(row.values()) for row in rows)])


def _print_caveats(*scores: dict[str, Any]) -> None:
    for caveat in dict.fromkeys(caveat for score in scores for caveat in score["caveats"]):
        print(f"\n{caveat}.")


def _print_verdicts(model: "Detector", results: list[dict[str, Any]]) -> None:
    notes = numbered_remarks(results)
    rows: list[tuple[object, ...]] = [("file", "run", "prediction", "detail", "windows that agree", "notes")]
    for result in results:
        cells = (verdict_cell(result), _detail(model, result), percent(result.get("agreement")))
        rows.append((result["file"], result["run"], *cells, marks(result, notes)))
        joined = stretches(result)
        if len(joined) > 1:
            rows += [(f"  {clock(start)} to {clock(end)}", "", said, "", "", "") for start, end, said in joined]
    print_table(rows if notes else [row[:-1] for row in rows])
    if notes:
        print("", *(f"{number}. {remark}." for remark, number in notes.items()), sep="\n")


def _detail(model: "Detector", result: dict[str, Any]) -> str:
    from damageml.tasks.base import UNKNOWN

    if not is_judged(result):
        return ""
    if "dead" in result:
        return f"{', '.join(result['dead'])} never changes"
    if "suspected" in result:
        return "no baseline"
    if result["prediction"] == UNKNOWN and "nearest" not in result:  # its figures would pass for a finding
        return ""
    return model.task.detail(result)


def main() -> None:
    run(app)
