"""From a dataset to a tested detector."""

import json
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from damageml.commands import steps
from damageml.commands.labels import prepare_for_label
from damageml.commands.outputs import check_outputs
from damageml.commands.split_account import split_account
from damageml.commands.tables import fit_table, is_table_file, table_report
from damageml.data.channels import choose
from damageml.data.examples import Examples, Window
from damageml.data.healthy import find_healthy_class
from damageml.data.inputs import TrainingOrigin
from damageml.data.labels import SCENARIO
from damageml.data.runs import Runs, opened_runs
from damageml.data.sources import is_simulated
from damageml.data.splits import GROUP, PARENT, TEST_SHARE, Share, Split, SplitRule
from damageml.detectors import registry
from damageml.detectors.base import Detector, Unsavable
from damageml.detectors.own.models import as_detector
from damageml.persistence.folder import METRICS, REPORT, TRAINING_FILES, replace_files
from damageml.persistence.format import check_savable, file_contents, unsaved_contents
from damageml.tasks.base import Metrics
from damageml.tasks.caveats import limits
from damageml.tasks.sides import side_conditions, side_letters
from structsim.arrays import Array
from structsim.dataset.reader import opened
from structsim.errors import InputError
from structsim.output.report_files import ReportFiles
from structsim.settings import OneOrMore, Whole, checked

if TYPE_CHECKING:
    from structsim.output.page import Page

CHECKPOINT = "checkpoint.safetensors"
_SPECTRUM_RUNS = 16  # of each scenario, which is enough for a smooth mean
_SPECTRUM_SCENARIOS = 20  # as many as a figure has colours
_FOLDER_NAME = 60  # characters of a channel's name


@dataclass(frozen=True)
class Training:
    """What `train` returns.

    Attributes:
        detector: The detector, fitted on the training runs alone.
        metrics: Its scores on the test runs, as metrics.json holds them. Shares are from 0 to 1.
        split: The rows on each side.
    """

    detector: Detector
    metrics: Metrics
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
    hold_out: str = GROUP,
    split: Any = None,
    healthy: str | None = None,
    seed: Whole = 0,
    robustness: bool = True,
    figures: Path | None = None,
    figure_format: str = "pdf",
    force: bool = False,
    progress: bool = False,
) -> Training:
    """Split a dataset, fit a detector on one side, and score it on the other.

    Args:
        data: A dataset, or the path of one. `novelty` also takes a CSV file of features.
        output: A folder for the detector, metrics.json and report.html.
        detector: A name, a `Detector`, a scikit-learn estimator or a torch module. What you give is left as it is.
        label: The dataset's array to learn. Text gives classes, and numbers a regression.
        channels: Sensor names or patterns, as in `windows`. Of a table of features, its columns.
        fuse: Take the mean of the parallel sensors on every floor.
        window: The samples in a window. By default the detector chooses it, from the training runs.
        noise: Sensor noise to add, as a share of each run's largest channel RMS.
        snr: Sensor noise to add, as each channel's signal-to-noise ratio in dB.
        test: The share of the runs to test on, from 0 to 1.
        hold_out: What to hold out, as in `split`: "parent", "highest temperature" or "pga > 3", for example.
        split: Your own rows, as (train, test), in place of `test` and `hold_out`. One of the two may be None, for
            all the other runs. Sides that share an excitation are refused.
        healthy: The healthy scenario, if its name does not say so.
        seed: Seeds the split and the added noise.
        robustness: Also test it on healthy runs under everyday changes.
        figures: A folder for each of the report's figures, with its numbers as CSV.
        figure_format: Of those figures: "pdf", "svg" or "png".
        force: Replace the outputs, if they exist.
        progress: Show a bar, where training is long.

    Example:
        ```python
        training = damageml.train("data.h5", "detector", hold_out="highest temperature")
        print(training.metrics["accuracy"], training.metrics["interval"])
        ```
    """
    if split is not None and (hold_out, test) != (GROUP, TEST_SHARE):
        raise InputError("your own lists of runs take the place of test and hold_out; give one or the other")
    model = steps.unfitted(detector)
    if output:
        _check_folder(output, detector, data, force=force)
    figure_files = _figure_files(figures, figure_format, output, force=force)
    if is_table_file(data):
        if figures:
            raise InputError("a training on a table of features has no figures")
        if split is not None or hold_out != GROUP:
            raise InputError("a table of features is tested on its last rows, and cannot be split otherwise")
        training = Training(model, *fit_table(model, Path(data), channels, test))
        if output:
            scores = _score_files(training.metrics, table_report(model, training.metrics))
            replace_files(output, file_contents(model) | scores)
        return training
    rule = SplitRule(test, hold_out, seed, split)
    with opened_runs(data) as runs:
        model, label_caveats = prepare_for_label(model, runs, label, rule)
        examples = steps.examples_to_split(runs, window, channels=channels, fuse=fuse, noise=noise, snr=snr, seed=seed)
        sides = model.task.split(examples, rule, healthy)
        _offer_parameters(model, runs.rate, output, progress=progress)
        origin = _origin(model, examples, sides, hold_out, healthy, with_spectra=bool(output or figures))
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
        if output or figures:
            files = _detector_files(training) if output else {}  # before the page, since it may add a caveat
            page = _report(training, examples)
            if output:
                _check_folder(output, detector, data, force=force)  # again, since a training can take hours
                replace_files(output, files | _score_files(training.metrics, page.html()))
            figure_files.write(page)
    return training


@checked
def train_each(
    data: Any, output: Path | None = None, *, channels: OneOrMore[str] | None = None, **options: Any
) -> dict[str, Training]:
    """Train a detector for each floor and direction, on its fused channel, as in the Conformer paper.

    Args:
        data: A dataset, or the path of one.
        output: A folder, in which each detector gets a folder of its own.
        channels: Some of the floors and directions, such as "floor-1/x".
        **options: Those of `train`. In `figures` too, each detector gets a folder of its own.

    Returns:
        Each training, by its channel.
    """
    options.pop("fuse", None)
    with opened(data) as dataset:
        names = list(choose(dataset, channels, fuse=True))
        folders = _own_folders(output, names)
        figures = _own_folders(options.pop("figures", None), names)
        force = options.get("force", False)
        for folder in folders.values():
            _check_folder(folder, options.get("detector", registry.DEFAULT), data, force=force)
        for name, folder in figures.items():
            _figure_files(folder, options.get("figure_format", "pdf"), folders.get(name), force=force)
        return {
            name: train(dataset, folders.get(name), channels=name, figures=figures.get(name), **options)
            for name in names
        }


def _own_folders(parent: Path | str | None, channels: list[str]) -> dict[str, Path]:
    if not parent:
        return {}
    return {name: Path(parent, _folder_name(number, name)) for number, name in enumerate(channels, 1)}


def _folder_name(number: int, channel: str) -> str:
    safe = "".join(character if character.isalnum() else "-" for character in channel)
    return f"{number}-{safe[:_FOLDER_NAME]}"


def _check_folder(folder: Path, detector: Any, data: Any, *, force: bool) -> None:
    given = as_detector(detector)
    check_savable(given)
    check_outputs([folder / name for name in TRAINING_FILES], force=force, detector=given, sources=[data])


def _figure_files(figures: Path | None, figure_format: str, output: Path | None, *, force: bool) -> ReportFiles:
    others = [output / name for name in TRAINING_FILES] if output else []
    return ReportFiles(None, figures, figure_format, force=force, others=others)


def _offer_parameters(model: Detector, rate: float, output: Path | None, *, progress: bool) -> None:
    """Set those of the parameters `rate`, `progress` and `checkpoint` that the detector has."""
    own = model.get_params(deep=False)
    offered: dict[str, Any] = {"rate": rate, "progress": progress}
    if output and not own.get("checkpoint"):
        offered["checkpoint"] = output / CHECKPOINT
    model.set_params(**{name: value for name, value in offered.items() if name in own})


def _origin(
    model: Detector, examples: Examples, sides: Split, hold_out: str, healthy: str | None, *, with_spectra: bool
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
    if hold_out == PARENT:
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
    account = split_account(runs, sides, rule, model.task.labelled(examples))
    metrics = {
        **scores,
        **limits(runs, sides.test, after_split=account["hold_out"] == "time"),
        "detector": model.name,
        "method": model.method_name,
        "window": examples.window,
        "seconds": {"training": training_seconds, "testing": time.perf_counter() - began},
        "added_noise": examples.added.model_dump(),
        "split": account,
        "sides": side_letters(runs, sides),
        "conditions": side_conditions(runs, sides, rule.hold_out, getattr(model, "covariates_to_give", ())),
    }
    if model.learning_curve is not None:
        losses = np.where(np.isfinite(model.learning_curve), model.learning_curve, np.array(None)).T.tolist()
        metrics["learning_curve"] = dict(zip(("training", "validation"), losses, strict=True))
    unlearnt = model.task.unknown_scenarios(model, runs.scenario[sides.test])
    if unlearnt:
        metrics["caveats"].append(f"Training had no run of {', '.join(unlearnt)}, so those test runs count as wrong")
    return metrics


def _report(training: Training, examples: Examples) -> "Page":
    from damageml.reports.training import training_report  # it loads matplotlib

    return training_report(training.detector, training.metrics, examples, training.split)


def _detector_files(training: Training) -> dict[str, bytes]:
    """The scores of an estimator that cannot be saved are kept all the same."""
    try:
        return file_contents(training.detector)
    except Unsavable as error:
        caveat = f"The folder holds only the scores and the report, since {error}"
        training.metrics["caveats"].append(caveat)
        warnings.warn(caveat, stacklevel=2)
        return unsaved_contents(training.detector, str(error))


def _score_files(metrics: Metrics, report: str) -> dict[str, bytes]:
    scores = json.dumps(metrics, indent=2, allow_nan=False) + "\n"
    return {METRICS: scores.encode(), REPORT: report.encode()}
