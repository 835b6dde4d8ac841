"""From a dataset to a tested detector."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from damageml.commands import steps
from damageml.commands.labels import prepare_for_label
from damageml.commands.outputs import check_outputs
from damageml.commands.tables import fit_table, is_table_file, table_report
from damageml.data.channels import choose
from damageml.data.examples import Examples, Window
from damageml.data.healthy import find_healthy_class
from damageml.data.inputs import TrainingOrigin
from damageml.data.labels import SCENARIO
from damageml.data.runs import Runs, opened_runs
from damageml.data.sources import is_simulated
from damageml.data.splits import TEST_SHARE, HoldOut, Share, Split, SplitRule
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.persistence.folder import METRICS, REPORT, TRAINING_FILES, replace_files
from damageml.persistence.format import check_savable, file_contents
from damageml.tasks.base import Metrics
from damageml.tasks.caveats import limits
from structsim.arrays import Array
from structsim.dataset.reader import opened
from structsim.settings import OneOrMore, Whole, checked

CHECKPOINT = "checkpoint.safetensors"
_SPECTRUM_RUNS = 16  # of each scenario, which is enough for a smooth mean
_SPECTRUM_SCENARIOS = 20  # as many as a figure has colours
_FOLDER_NAME = 60  # characters of a channel's name


@dataclass(frozen=True)
class Training:
    """What `train` returns."""

    detector: Detector  # fitted on the training runs alone
    metrics: Metrics  # on the test runs
    split: Split


@checked
def train(
    data: Any,
    output: Path | None = None,
    *,
    detector: Any = registry.DEFAULT,
    label: str = SCENARIO,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    window: Window | None = None,
    noise: float = 0.0,
    snr: float | None = None,
    test: Share = TEST_SHARE,
    hold_out: HoldOut = "group",
    healthy: str | None = None,
    seed: Whole = 0,
    robustness: bool = True,
    force: bool = False,
    progress: bool = False,
) -> Training:
    """Split a dataset, fit a detector (a name or a Detector) and score it. The options are `windows`' and `split`'s.

    label: the dataset's array to learn. Text gives classes, and numbers a regression.
    window: by default the detector chooses it, from the training runs.
    healthy: the healthy scenario, if its name does not say so.
    robustness: also test it on healthy runs under everyday changes.
    `novelty` also takes a CSV file of features, whose columns `channels` chooses.
    With an output folder, write the detector, metrics.json and report.html there.
    """
    model = steps.unfitted(detector)
    if output:
        _check_folder(output, detector, data, force=force)
    if is_table_file(data):
        training = Training(model, *fit_table(model, Path(data), channels, test))
        if output:
            replace_files(output, _folder_files(training, table_report(model, training.metrics)))
        return training
    rule = SplitRule(test, hold_out, seed)
    with opened_runs(data) as runs:
        model, label_caveats = prepare_for_label(model, runs, label, hold_out)
        examples = steps.examples_to_split(runs, window, channels=channels, fuse=fuse, noise=noise, snr=snr, seed=seed)
        sides = model.task.split(examples, rule, healthy)
        _offer_parameters(model, runs.rate, output, progress=progress)
        origin = _origin(model, examples, sides, hold_out, healthy, with_spectra=output is not None)
        if label != SCENARIO:
            origin = origin._replace(facts={**origin.facts, "label": label})

        began = time.perf_counter()
        cut, longest = steps.cutter(model, examples, sides.train)
        if window:
            model.fit_windows(cut(window), origin)
        else:
            model.fit_runs(cut, longest, origin)
        seconds = time.perf_counter() - began

        examples = examples.with_window(model.inputs_.window)
        sides = Split(sides.train, steps.usable_test_rows(examples, sides.test))
        training = Training(model, _metrics(model, examples, sides, rule, healthy, seconds), sides)
        training.metrics["caveats"] += label_caveats
        if robustness and model.task.names_states:
            training.metrics["robustness"] = steps.self_test(model, examples, sides.test, seed)
        if output:
            contents = _folder_contents(training, examples)
            _check_folder(output, detector, data, force=force)  # again, since a training can take hours
            replace_files(output, contents)
    return training


@checked
def train_each(
    data: Any, output: Path | None = None, *, channels: OneOrMore[str] | None = None, **options: Any
) -> dict[str, Training]:
    """A detector for each floor and direction, on its fused channel, as in the Conformer paper. Each has a folder."""
    options.pop("fuse", None)
    with opened(data) as dataset:
        names = list(choose(dataset, channels, fuse=True))
        folders: dict[str, Path] = {}
        if output:
            folders = {name: output / _folder_name(number, name) for number, name in enumerate(names, 1)}
        for folder in folders.values():
            _check_folder(folder, options.get("detector", registry.DEFAULT), data, force=options.get("force", False))
        return {name: train(dataset, folders.get(name), channels=name, **options) for name in names}


def _folder_name(number: int, channel: str) -> str:
    safe = "".join(character if character.isalnum() else "-" for character in channel)
    return f"{number}-{safe[:_FOLDER_NAME]}"


def _check_folder(folder: Path, detector: Any, data: Any, *, force: bool) -> None:
    given = steps.given_detector(detector)
    check_savable(given)
    check_outputs([folder / name for name in TRAINING_FILES], force=force, detector=given, sources=[data])


def _offer_parameters(model: Detector, rate: float, output: Path | None, *, progress: bool) -> None:
    """Set those of the parameters `rate`, `progress` and `checkpoint` that the detector has."""
    own = model.get_params(deep=False)
    offered: dict[str, Any] = {"rate": rate, "progress": progress}
    if output and not own.get("checkpoint"):
        offered["checkpoint"] = output / CHECKPOINT
    model.set_params(**{name: value for name, value in offered.items() if name in own})


def _origin(
    model: Detector, examples: Examples, sides: Split, hold_out: HoldOut, healthy: str | None, *, with_spectra: bool
) -> TrainingOrigin:
    runs = examples.runs
    facts: dict[str, Any] = {
        "rate": runs.rate,
        "channels": examples.channels,
        "units": runs.dataset.units("acceleration"),
        "locations": model.task.locations(runs),
        "simulated": is_simulated(runs.dataset),
        "healthy": find_healthy_class(runs, healthy),
        "losses": _smallest_losses(runs, sides.train),
    }
    if hold_out == "parent":
        facts["parents"] = sorted(set(runs["parent"][sides.train]))
        if "parent_id" in runs:
            facts["parent_ids"] = sorted(set(runs["parent_id"][sides.train].tolist()))
    spectra = None
    if with_spectra:
        facts["spectra"] = list(dict.fromkeys(runs.scenario[sides.train]))[:_SPECTRUM_SCENARIOS]
        spectra = _mean_spectra(examples, sides.train, facts["spectra"])
    return TrainingOrigin(facts, runs.identities(runs.exposed(sides.train, sides.test)), spectra)


def _smallest_losses(runs: Runs, rows: Array) -> dict[str, float] | None:
    """By damaged scenario. Swaps and releases have none."""
    if "loss" not in runs or not runs["loss"].size:
        return None
    worst = runs["loss"][rows].max(axis=1)
    scenarios = runs.scenario[rows]
    smallest = {str(name): float(worst[scenarios == name].min()) for name in dict.fromkeys(scenarios)}
    return {name: loss for name, loss in smallest.items() if loss > 0}


def _mean_spectra(examples: Examples, rows: Array, scenarios: list[str]) -> Array:
    from structsim.output.charts import mean_spectrum  # it loads matplotlib

    runs = examples.runs
    shortest = int(runs.length[rows].min())
    spectra = []
    for name in scenarios:
        own = rows[runs.scenario[rows] == name][:_SPECTRUM_RUNS]
        spectra.append(mean_spectrum(map(examples.signal, own), runs.rate, shortest))
    return np.array(spectra, np.float32)


def _metrics(
    model: Detector, examples: Examples, sides: Split, rule: SplitRule, healthy: str | None, training_seconds: float
) -> Metrics:
    runs = examples.runs
    began = time.perf_counter()
    scores = steps.score(model, examples, sides.test, healthy)
    return {
        **scores,
        **limits(runs, sides.test, after_split=True),
        "detector": model.name,
        "method": model.method_name,
        "window": examples.window,
        "seconds": {"training": training_seconds, "testing": time.perf_counter() - began},
        "added_noise": examples.added.model_dump(),
        "split": {
            "hold_out": "time" if runs.split_in_time else rule.hold_out,
            "seed": rule.seed,
            "train": dict(Counter(runs.scenario[sides.train])),
            "test": dict(Counter(runs.scenario[sides.test])),
            "test_runs": sides.test.tolist(),
            "unusable": len(runs) - len(model.task.labelled(examples)),
        },
    }


def _folder_contents(training: Training, examples: Examples) -> dict[str, bytes]:
    from damageml.reports.training import training_report  # it loads matplotlib

    page = training_report(training.detector, training.metrics, examples, training.split)
    return _folder_files(training, page.html())


def _folder_files(training: Training, report: str) -> dict[str, bytes]:
    scores = json.dumps(training.metrics, indent=2, allow_nan=False) + "\n"
    return file_contents(training.detector) | {METRICS: scores.encode(), REPORT: report.encode()}
