"""Several detectors on the same splits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.base import clone

from damageml.commands import steps
from damageml.commands.train import train
from damageml.detectors.base import Detector
from damageml.detectors.robustness import pooled
from damageml.tasks.base import Metrics, Task
from damageml.tasks.pairing import interval_over_seeds, paired_difference
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError, within
from structsim.output.report_files import ReportFiles
from structsim.settings import Count, Whole, checked

_MOST_SEEDS = 100


class Comparison(list[Metrics]):
    """What `compare` returns: a list with a dictionary for each entry. Printing it gives a table.

    Each dictionary has the entry's "name", its scores as means over the seeds, the main score's 95% "interval", and
    that score "by_seed". All but the first also have a "difference": their main score less the first entry's, as a
    "value" with a paired 95% "interval". Shares are from 0 to 1, and times in seconds.

    Attributes:
        task: The task that the entries share. Its `main_score` is "accuracy" or "mean_error".
        split_rule: A sentence on how the data was split.
    """

    def __init__(self, rows: Sequence[Metrics], task: Task, split_rule: str) -> None:
        super().__init__(rows)
        self.task = task
        self.split_rule = split_rule

    def __str__(self) -> str:
        from damageml.reports.comparison import comparison_text

        return comparison_text(self.task, self)


@checked
def compare(
    data: Any,
    detectors: Any,
    output: Path | None = None,
    *,
    seeds: Annotated[Count, Field(le=_MOST_SEEDS)] = 1,
    seed: Whole = 0,
    figures: Path | None = None,
    figure_format: str = "pdf",
    force: bool = False,
    **options: Any,
) -> Comparison:
    """Train and test several detectors on the same runs, and measure each against the first.

    Args:
        data: A dataset, or the path of one.
        detectors: A list of anything that `train` takes as its detector, or a dictionary of them by your own names.
        output: An HTML page to write.
        seeds: How many times to repeat it. Each repeat adds 1 to `seed`, and to the seed of each detector that has one.
        seed: Seeds the first split and its added noise.
        figures: A folder for the page's figure, with its numbers as CSV.
        figure_format: Of that figure: "pdf", "svg" or "png".
        force: Replace those outputs, if they exist.
        **options: Those of `train`. So each detector chooses its own window, unless one is given.

    Example:
        ```python
        print(damageml.compare("data.h5", {"ours": "default", "mine": pipeline}, seeds=3, window=1024))
        ```
    """
    named = isinstance(detectors, Mapping)
    given = list(detectors.values()) if named else detectors if isinstance(detectors, list | tuple) else [detectors]
    models = [steps.unfitted(detector) for detector in given]
    _check_comparable(models, relabelled="label" in options)
    names = [str(name) for name in detectors] if named else _distinct([model.title for model in models])
    with opened(data) as dataset:
        report_files = ReportFiles(output, figures, figure_format, force=force, inputs=[dataset.path])
        results: list[list[Metrics]] = [[] for _ in models]
        for repeat in range(seeds):  # so that an entry that fails does so in the first round
            for name, model, own in zip(names, models, results, strict=True):
                with within(name):
                    task, metrics = _tested(dataset, model, seed, repeat, options)
                own.append(metrics)
        rows = [_row(name, task, own) for name, own in zip(names, results, strict=True)]
        for row, own in zip(rows[1:], results[1:], strict=True):
            row["difference"] = _difference(task, own, results[0])
        comparison = Comparison(rows, task, results[0][0]["split"]["rule"])
        if report_files:
            from damageml.reports.comparison import comparison_report  # it loads matplotlib

            report_files.write(comparison_report(task, rows, comparison.split_rule, dataset.path))
    return comparison


def _check_comparable(models: Sequence[Detector], *, relabelled: bool) -> None:
    """A label gives a classifier and a regressor one task, or else `train` refuses one of them."""
    if not models:
        raise InputError("give at least one detector to compare")
    first = models[0]
    for other in models:
        follow_the_label = relabelled and first.task.follows_label and other.task.follows_label
        if other.task.name != first.task.name and not follow_the_label:
            raise InputError(
                f"{first.title} and {other.title} cannot be compared, since their tasks differ: {first.task.name} and "
                f"{other.task.name}"
            )


def _distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _tested(dataset: Dataset, model: Detector, seed: int, repeat: int, options: dict[str, Any]) -> tuple[Task, Metrics]:
    own_seed = model.get_params(deep=False).get("seed")
    if isinstance(own_seed, int):
        model = clone(model).set_params(seed=own_seed + repeat)
    training = train(dataset, detector=model, seed=seed + repeat, **options)
    return training.detector.task, training.metrics  # a label may have changed the task


def _row(name: str, task: Task, results: Sequence[Metrics]) -> Metrics:
    row = {"name": name, "detector": results[0]["detector"], "window": results[0]["window"]}
    row |= {key: _mean([metrics[key] for metrics in results]) for key in task.summary_keys}
    if "learnt" in results[0]:
        row["learnt"] = results[0]["learnt"]
    row["by_seed"] = [metrics[task.main_score] for metrics in results]
    intervals = [metrics.get("interval") for metrics in results]
    if all(intervals):
        row["interval"] = interval_over_seeds(row["by_seed"], intervals, of_shares=task.names_states)  # type: ignore[arg-type]
    row["one_load"] = any(metrics["one_load"] for metrics in results)
    row["caveats"] = list(dict.fromkeys(caveat for metrics in results for caveat in metrics["caveats"]))
    windows = sorted({metrics["window"] for metrics in results})
    if len(windows) > 1:
        row["caveats"].append(f"{name} chose windows from {windows[0]:,} to {windows[-1]:,} samples, by the seed")
    row["training_seconds"] = _mean([metrics["seconds"]["training"] for metrics in results])
    row["seconds_a_window"] = _mean([metrics["seconds"]["testing"] / metrics["windows"] for metrics in results])
    if "robustness" in results[0]:
        row["robustness"] = pooled([metrics["robustness"] for metrics in results])
    return row


def _mean(values: Sequence[Any]) -> Any:
    """Of numbers, lists or tables of them. What a seed could not measure is left out."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return known[0] if known else None
    if isinstance(known[0], dict):
        return {key: _mean([table[key] for table in known]) for key in known[0]}
    return np.mean(known, axis=0).tolist()


def _difference(task: Task, own: Sequence[Metrics], first: Sequence[Metrics]) -> dict[str, object] | None:
    if "by_group" not in own[0]:  # a task of the user's own need not give it
        return None
    groups = [[metrics["by_group"] for metrics in results] for results in (own, first)]
    return paired_difference(*groups, of_shares=task.names_states)
