"""The options that several commands have, and what their values stand for."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import damageml
from damageml.detectors.registry import NAMES
from structsim.errors import InputError, unknown
from structsim.output.terminal import toml_value

if TYPE_CHECKING:
    from damageml.detectors.base import Detector

_MOST_RUNS = 10_000_000  # in a range; far more than a dataset holds

Data = Annotated[Path, typer.Argument(metavar="DATASET", help="An HDF5 dataset.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train wrote.")]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="HDF5 datasets, measured files, or folders of them.")
]
Kind = Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(NAMES)}.")]
Label = Annotated[
    str, typer.Option(metavar="NAME", help="The array to learn: classes from text, a regression from numbers.")
]
Inputs = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="The channels that measure the load, such as ground.")
]
Covariates = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="What the modes depend on: shaking, or an array such as temperature."),
]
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
HoldOut = Annotated[
    str,
    typer.Option(
        metavar="WHAT", help="An array whose values stay whole, such as parent; 'highest temperature'; or 'pga > 3'."
    ),
]
TrainRuns = Annotated[list[str] | None, typer.Option(metavar="0-9,15", help="Your own runs to train on.")]
TestRuns = Annotated[list[str] | None, typer.Option(metavar="0-9,15", help="Your own runs to test on.")]
Healthy = Annotated[str | None, typer.Option(metavar="SCENARIO", help="The healthy one, if its name does not say so.")]
Robustness = Annotated[bool, typer.Option(help="Also test it on healthy runs under everyday changes.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and the added noise.")]


def listed_names(items: list[str] | None) -> list[str] | None:
    """The values of an option that may be repeated, and may hold several with commas."""
    return [name.strip() for item in items for name in item.split(",")] if items else None


def configured(entries: list[str], settings: list[str] | None, **given: Any) -> dict[str, "Detector"]:
    """By name. Each takes those of the parameters that it has, and one of them must have each.

    An entry is a detector, or "name=detector". A parameter such as "name.epochs" is for that entry alone.
    """
    made: dict[str, Detector] = {}
    for entry in entries:
        name, _, kind = (part.strip() for part in entry.rpartition("="))
        if (name or kind) in made:
            raise InputError(f"two entries are called {name or kind}; name each, as in first={kind},second={kind}")
        made[name or kind] = damageml.detector(kind)
    parameters = dict(map(parameter, settings or ())) | {key: value for key, value in given.items() if value}
    for key in sorted(parameters, key=lambda key: "." in key):  # so that an entry's own comes last, and holds
        name, _, own_key = key.rpartition(".")
        if name and name not in made:
            raise unknown("entry", name, made)
        meant = [made[name]] if name else list(made.values())
        takers = [one for one in meant if own_key in one.get_params(deep=False)]
        if not takers:
            raise unknown(
                "parameter", own_key, dict.fromkeys(key for one in meant for key in one.get_params(deep=False))
            )
        for one in takers:
            one.set_params(**{own_key: parameters[key]})
    return made


def parameter(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {key}: write a parameter as key=value, such as epochs=5")
    entry, dot, name = key.strip().rpartition(".")
    return entry + dot + name.replace("-", "_"), toml_value(text)


def window_options(
    channels: list[str] | None, fuse: bool, window: int | None, noise: float, snr: float | None, seed: int
) -> dict[str, Any]:
    """What every command that trains passes on."""
    return {
        "channels": listed_names(channels),
        "fuse": fuse,
        "window": window,
        "noise": noise,
        "snr": snr,
        "seed": seed,
        "progress": True,
    }


def split_options(
    test: float, hold_out: str, train_runs: list[str] | None, test_runs: list[str] | None
) -> dict[str, Any]:
    lists = (_run_numbers(train_runs), _run_numbers(test_runs))
    return {"test": test, "hold_out": hold_out, "split": lists if any(lists) else None}


def _run_numbers(items: list[str] | None) -> list[int] | None:
    """From numbers and ranges, such as "0-9,15". Spaces and line ends separate them too, as in a file's text."""
    if not items:
        return None
    numbers: list[int] = []
    for word in " ".join(items).replace(",", " ").split() or [""]:
        ends = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word)
        runs = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(runs) <= _MOST_RUNS:
            raise InputError(f"{word!r} names no runs; write numbers and rising ranges, such as 0-9,15")
        numbers += runs
    return numbers
