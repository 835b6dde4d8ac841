"""From a dataset to a tested detector."""

import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from damageml import tasks
from damageml.commands.outputs import check_outputs
from damageml.data.channels import choose
from damageml.data.examples import Examples, Window, examples_of
from damageml.data.runs import opened_runs
from damageml.data.splits import TEST_SHARE, HoldOut, Share, Split, SplitRule, split_rows
from damageml.detectors import registry
from damageml.detectors.base import WINDOW, Detector
from damageml.detectors.locator import Locator
from damageml.detectors.novelty import Novelty
from damageml.persistence.folder import METRICS, REPORT, TRAINING_FILES, replace_files
from damageml.persistence.format import check_savable, file_contents
from damageml.tasks.caveats import limits
from structsim.errors import InputError
from structsim.settings import OneOrMore, Whole, checked

CHECKPOINT = "checkpoint.safetensors"
_SPECTRUM_RUNS, _SPECTRA = 16, 20


@dataclass(frozen=True)
class Training:
    detector: Detector  # fitted on the training runs alone
    metrics: dict[str, Any]  # on the test runs
    split: Split


def unfitted(detector: Any) -> Detector:
    """From a name, or a copy of a Detector."""
    return clone(detector) if isinstance(detector, Detector) else registry.detector(detector)  # type: ignore[no-any-return, unused-ignore]


def sides_for(
    detector: Detector, examples: Examples, test: float, hold_out: HoldOut, seed: int, healthy: str | None
) -> Split:
    data, rows = examples.data, tasks.labelled(detector, examples)
    if isinstance(detector, Novelty):
        well = tasks.healthy_rows(data, healthy)[rows]
        train, held = split_rows(data, rows[well], SplitRule(test, hold_out, seed))
        damaged = rows[~well & ~np.isin(data[hold_out][rows], data[hold_out][train])]
        return Split(train, np.sort(np.concatenate([held, damaged])))
    if not isinstance(detector, Locator) and (lost := set(data.scenario) - set(data.scenario[rows])):
        raise InputError(f"{data.path}: scenario {min(lost)!r} has no finished run as long as a window")
    return split_rows(data, rows, SplitRule(test, hold_out, seed))


def with_window(detector: Detector, examples: Examples, rows: np.ndarray) -> Examples:
    """The examples, in the window that the detector chooses from these runs."""
    targets = tasks.targets(detector, examples.data)
    longest = int(examples.data.length[rows].min())
    return replace(
        examples, window=detector.choose_window(lambda n: replace(examples, window=n).windows(rows, targets), longest)
    )


@checked
def train(
    data: Any,
    output: Path | None = None,
    *,
    detector: Any = registry.DEFAULT,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    window: Window | None = None,
    noise: float = 0.0,
    snr: float | None = None,
    test: Share = TEST_SHARE,
    hold_out: HoldOut = "group",
    healthy: str | None = None,
    seed: Whole = 0,
    force: bool = False,
    progress: bool = False,
) -> Training:
    """Split a dataset, fit a detector (a name or a Detector) and score it. The options are `windows`' and `split`'s.

    window: by default the detector chooses it, from the training runs.
    healthy: the scenario that `novelty` learns, if that is not plain.
    With an output folder, write the detector, metrics.json and report.html there.
    """
    fitted = unfitted(detector)
    fitted.check_parameters()
    if output:
        _check_folder(output, detector, data, force=force)
    with opened_runs(data) as dataset:
        shortest = max(min(WINDOW, int(np.median(dataset.length))), 8)
        examples = examples_of(
            dataset, window or shortest, channels=channels, fuse=fuse, noise=noise, snr=snr, seed=seed
        )
        sides = sides_for(fitted, examples, test, hold_out, seed, healthy)
        own: dict[str, Any] = {"rate": dataset.rate, "progress": progress}
        own |= {"checkpoint": output / CHECKPOINT} if output and not getattr(fitted, "checkpoint", None) else {}
        fitted.set_params(**{key: value for key, value in own.items() if key in fitted.get_params(deep=False)})
        began = time.perf_counter()
        examples = examples if window else with_window(fitted, examples, sides.train)
        sides = Split(sides.train, np.intersect1d(sides.test, examples.usable))
        if not len(sides.test):
            raise InputError(f"{dataset.path}: no test run is as long as the training runs; give a shorter window")
        fitted.fit_windows(examples.windows(sides.train, tasks.targets(fitted, dataset)))
        _describe(fitted, examples, sides, hold_out)
        trained = time.perf_counter()
        metrics = {
            **tasks.score(fitted, examples, sides.test, healthy),
            **limits(dataset, sides.test, after_split=True),
            "detector": fitted.name,
            "method": vars(fitted).get("method_", fitted).name,
            "window": examples.window,
            "seconds": {"training": trained - began, "testing": time.perf_counter() - trained},
            "added_noise": examples.added.model_dump(),
            "split": {
                "hold_out": "time" if dataset.split_in_time else hold_out,
                "seed": seed,
                **{side: dict(Counter(dataset.scenario[rows])) for side, rows in sides._asdict().items()},
                "test_runs": sides.test.tolist(),
                "unusable": len(dataset) - len(tasks.labelled(fitted, examples)),
            },
        }
        if output is not None:
            from damageml.reports.training import training_report  # it loads matplotlib

            _keep_spectra(fitted, examples, sides)
            page = training_report(fitted, metrics, examples, sides)
            scores = json.dumps(metrics, indent=2, allow_nan=False) + "\n"
            _check_folder(output, detector, data, force=force)
            replace_files(output, file_contents(fitted) | {METRICS: scores.encode(), REPORT: page.encode()})
    return Training(fitted, metrics, sides)


def _check_folder(folder: Path, detector: Any, data: Any, *, force: bool) -> None:
    given = detector if isinstance(detector, Detector) else registry.detector(detector)
    check_savable(given)
    check_outputs([folder / name for name in TRAINING_FILES], force=force, detector=given, sources=[data])


def _describe(fitted: Detector, examples: Examples, sides: Split, hold_out: HoldOut) -> None:
    """Tell the detector what the arrays did not."""
    data = examples.data
    ids = data["parent_id"][sides.train].tolist() if hold_out == "parent" and "parent_id" in data else []
    named = {
        "parent_ids": tuple(sorted(set(ids))),
        "channels": examples.channels,
        "units": data.dataset.units("acceleration"),
        "parents": tuple(sorted(set(data["parent"][sides.train]))) if hold_out == "parent" else (),
        "locations": tuple(data["location"]) if isinstance(fitted, Locator) else (),
    }
    fitted.inputs_ = fitted.inputs_.model_copy(update=named)
    fitted.groups_ = data.identities(data.exposed(*sides))


def _keep_spectra(fitted: Detector, examples: Examples, sides: Split) -> None:
    from structsim.output.charts import mean_spectrum

    data = examples.data
    names, shortest = tuple(dict.fromkeys(data.scenario[sides.train]))[:_SPECTRA], int(data.length[sides.train].min())
    runs = (sides.train[data.scenario[sides.train] == name][:_SPECTRUM_RUNS] for name in names)
    fitted.spectra_ = np.array(
        [mean_spectrum(map(examples.signal, rows), data.rate, shortest) for rows in runs], np.float32
    )
    fitted.inputs_ = fitted.inputs_.model_copy(update={"spectra": names})


@checked
def train_each(
    data: Any, output: Path | None = None, *, channels: OneOrMore[str] | None = None, **options: Any
) -> dict[str, Training]:
    """A detector for each floor and direction, on its fused channel, as in the Conformer paper. Each has a folder."""
    options.pop("fuse", None)
    with opened_runs(data) as dataset:
        names = list(choose(dataset, channels, fuse=True))
        folders = [
            output / f"{k}-{''.join(c if c.isalnum() else '-' for c in name)[:60]}" if output else None
            for k, name in enumerate(names, 1)
        ]
        for folder in filter(None, folders):
            _check_folder(folder, options.get("detector", registry.DEFAULT), data, force=options.get("force", False))
        return {
            name: train(dataset.dataset, folder, channels=name, **options)
            for name, folder in zip(names, folders, strict=True)
        }
