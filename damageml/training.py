"""From a dataset to a tested detector."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from damageml import persistence
from damageml.channels import choose
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.evaluation import score
from damageml.examples import WINDOW, Examples, Window
from damageml.splits import TEST_SHARE, HoldOut, Share, Split, split_rows
from structsim import terminal
from structsim.dataset.reader import opened
from structsim.errors import InputError
from structsim.files import check_output, write_text
from structsim.sensors.noise import SensorNoise
from structsim.settings import OneOrMore, Whole, checked

METRICS, REPORT = "metrics.json", "report.html"


@dataclass(frozen=True)
class Training:
    detector: Detector  # fitted on the training runs alone
    metrics: dict[str, Any]  # on the test runs
    split: Split


@checked
def train(
    data: Any,
    output: Path | None = None,
    *,
    detector: Any = registry.DEFAULT,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    window: Window = WINDOW,
    noise: float = 0.0,
    snr: float | None = None,
    test: Share = TEST_SHARE,
    hold_out: HoldOut = "group",
    seed: Whole = 0,
    force: bool = False,
    progress: bool = False,
) -> Training:
    """Split a dataset, fit a detector (a name or a Detector) and score it. The options are `windows`' and `split`'s.

    With an output folder, write the detector, metrics.json and report.html there.
    """
    fitted = clone(detector) if isinstance(detector, Detector) else registry.detector(detector)
    if output is not None:
        for name in (*persistence.FILES, METRICS, REPORT):
            check_output(output / name, force=force)
    with opened(data) as dataset:
        added = SensorNoise(noise=noise, snr=snr)
        examples = Examples(dataset, choose(dataset, channels, fuse=fuse), window, added, seed)
        labels = dataset.scenario.astype(str)
        if lost := set(dataset.scenario) - set(dataset.scenario[examples.usable]):
            raise InputError(f"{dataset.path}: scenario {min(lost)!r} has no finished run as long as a window")
        sides = split_rows(dataset, examples.usable, test, hold_out, seed)
        with terminal.progress("training", len(sides.train), shown=progress) as advance:

            def batches() -> Any:
                for windows, runs in examples.batches(sides.train):
                    yield windows, labels[runs], dataset.group[runs]
                    advance(len(np.unique(runs)))

            fitted.set_params(rate=dataset.rate).fit_batches(batches())
        parents = tuple(sorted(set(dataset["parent"][sides.train]))) if hold_out == "parent" else ()
        named = {"channels": examples.channels, "units": dataset.units("acceleration"), "parents": parents}
        fitted.inputs_ = fitted.inputs_.model_copy(update=named)
        metrics = {
            **score(fitted, examples, sides.test),
            "detector": fitted.name,
            "added_noise": added.model_dump(),
            "split": {
                "hold_out": hold_out,
                "seed": seed,
                **{side: dict(Counter(dataset.scenario[rows])) for side, rows in sides._asdict().items()},
                "test_runs": sides.test.tolist(),
                "unusable": len(dataset) - len(examples.usable),
            },
        }
        if output is not None:
            from damageml.report import training_report  # it loads matplotlib

            page = training_report(metrics, examples, sides)
            persistence.save(fitted, output, force=force)
            write_text(output / METRICS, json.dumps(metrics, indent=2) + "\n")
            write_text(output / REPORT, page)
    return Training(fitted, metrics, sides)
