"""Novelty on a CSV file of features, with a row for each time that they were measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from damageml.data.splits import Split
from damageml.detectors.base import Detector
from damageml.tasks.alarms import detection_scores
from damageml.tasks.base import HEALTHY, Metrics, Verdict
from structsim.dataset.format import OK
from structsim.errors import InputError, unknown, within
from structsim.readers.features import read_features

_SUFFIX = ".csv"


def is_table_file(data: Any) -> bool:
    return isinstance(data, str | Path) and Path(data).suffix.lower() == _SUFFIX


def fit_table(model: Any, path: Path, columns: Sequence[str] | None, test: float) -> tuple[Metrics, Split]:
    """All the rows are healthy. It learns from the first, and counts its false alarms on the last share `test`."""
    if not model.learns_tables:
        raise InputError(
            f"{path} is not a dataset. Make one of recordings with `structsim import`, or give a table of features to "
            "--detector novelty"
        )
    with within(path):
        table = _read(path)
        if columns:
            for name in (*columns, *model.covariates):
                if name not in table:
                    raise unknown("column", name, table.columns)
            table = table[list(dict.fromkeys([*columns, *model.covariates]))]
        held_out = max(round(test * len(table)), 1)
        split = Split(*np.split(np.arange(len(table)), [max(len(table) - held_out, 0)]))
        model.fit(table.iloc[split.train])
        alarms = model.alarm(table.iloc[split.test])
    scores = detection_scores(~alarms, np.ones(held_out, bool), np.zeros(held_out), split.test)
    return scores | {
        "alarms": {HEALTHY: scores["false_alarms"]},
        "asked": model.false_alarms,
        "detector": model.name,
        "features": model.channel_names,
        "caveats": [f"Each row counts as a window, and its features are {', '.join(model.channel_names)}"],
    }, split


def table_report(model: Detector, metrics: Metrics) -> str:
    from structsim.output.page import Page, sentences  # it loads matplotlib

    page = Page("Novelty on a table of features")
    page.text(sentences([*model.task.headlines(metrics), *metrics["caveats"]]))
    return page.html()


def judge_table(detector: Any, path: Any) -> list[Verdict]:
    """A verdict on each row, whose number is its "run"."""
    if not is_table_file(path):
        raise InputError(f"this detector learnt from a table of features, so it needs a {_SUFFIX} file, not {path}")
    with within(path):
        verdicts = detector.verdicts(_read(Path(path)))
    return [{"file": str(path), "run": row, "status": OK, **verdict} for row, verdict in enumerate(verdicts)]


def _read(path: Path) -> pd.DataFrame:
    return pd.DataFrame(read_features(path))
