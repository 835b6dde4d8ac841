"""Tables 4 to 6, 8 and 9 of the stacking paper, and its sweep of noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from damageml.data.examples import windows
from damageml.data.splits import split
from damageml.detectors.automatic import Automatic
from damageml.papers.stacking.detector import METHODS, BaseOutputs, Stacking, StackingMethod
from damageml.papers.tables.results import ExperimentFolder, beside, over_trials
from damageml.tasks.base import TextTable
from structsim.arrays import Array
from structsim.dataset.reader import open_dataset

_OURS = "3C-EHSML"
_RATIOS = (1.0, 0.9, 0.8, 0.7, 0.6)  # training runs of each damaged state, over those of the healthy one
_SNRS = (25, 20, 15, 10)  # dB
_MOST_CHANNELS = 3  # whose subsets are all tried, as in the paper

# The paper's figures, in %.
_TABLE_4 = (98.6, 98.0, 98.2, 99.2, 98.0, 99.6, 100.0, 98.6, 99.4, 99.8)
_TABLE_4_MEAN = 98.9
_TABLE_6 = {"1": 94.5, "2": 94.3, "3": 93.9, "1+2": 96.8, "1+3": 96.5, "2+3": 96.3, "1+2+3": 98.9}
_TABLE_8 = {
    "3C-EHSML": (98.5, 95.2, 91.7, 87.2, 82.8),
    "TF-EHSML": (90.2, 87.1, 82.8, 77.2, 71.8),
    "3C-ERSML": (86.7, 82.0, 76.9, 70.3, 62.1),
    "3C-EKSML": (83.8, 79.6, 76.1, 72.6, 66.5),
    "3C-E3HSML": (94.1, 90.7, 85.3, 79.4, 70.9),
    "3C-EHNML": (95.2, 91.8, 86.2, 80.1, 73.6),
    "3C-EHRML": (95.7, 92.3, 87.0, 80.8, 74.4),
    "3C-EHLML": (96.4, 94.7, 89.6, 84.3, 78.4),
}
# Precision, recall and F1 of F1 to F5, balanced and at 1:0.8.
_TABLE_9 = {
    1.0: ((99.0, 100, 99.5), (99.0, 98, 98.5), (96, 96, 96), (97, 97, 97), (100, 100, 100)),
    0.8: ((95.9, 93, 94.4), (92, 92, 92), (83.7, 87, 85.3), (87.1, 88, 87.6), (99.0, 97, 98.0)),
}
_DROPS = {"3C-EHSML": 11.7, "TF-EHSML": 16.6, "3C-E3HSML": 17.7, "3C-EHLML": 11.3}  # points, from 25 to 10 dB


Result = dict[str, Any]  # of one experiment, as it is stored


class StackingExperiment(NamedTuple):
    """Every method, on one split."""

    trial: int
    ratio: float
    snr: float | None


class _Labelled(NamedTuple):
    X: Array
    y: Array
    groups: Array


@dataclass(frozen=True)
class StackingTables:
    """Each table has our default detector beside the paper's methods."""

    results: ExperimentFolder
    preset: str
    trials: int

    def table_4(self) -> TextTable:
        results = self._results()
        ours = _accuracies(results, _OURS)
        cells = [beside(value, _item(_TABLE_4, trial), 1) for trial, value in enumerate(ours)]
        rows: TextTable = [
            ("accuracy, %", *(f"trial {trial + 1}" for trial in range(len(results))), "mean"),
            (_OURS, *cells, over_trials(ours, _TABLE_4_MEAN)),
        ]
        lines = {"default": _accuracies(results, "default")}
        for key in results[0]["bases"]:
            channel, kind = key.split(".")
            lines[f"channel {int(channel) + 1}, {kind}"] = [result["bases"][key] for result in results]
        for fold in range(len(results[0]["folds"])):
            lines[f"validation fold {fold + 1}"] = [result["folds"][fold] for result in results]
        for name, values in lines.items():
            rows.append((name, *(beside(value, None, 1) for value in values), over_trials(values)))
        return rows

    def table_5(self) -> TextTable:
        first = self._results()[0]
        rows: TextTable = [("trial 1", *first["classes"], "precision, %", "recall, %", "F1, %")]
        for name, counts, scores in zip(first["classes"], first["confusion"], _class_scores(first, 1.0), strict=True):
            rows.append((name, *map(str, counts), *scores))
        return rows

    def table_6(self) -> TextTable:
        results = self._results()
        rows: TextTable = [("channels", "accuracy, %")]
        for name in results[0]["channels"]:
            rows.append((name, over_trials([result["channels"][name] for result in results], _TABLE_6.get(name))))
        return [*rows, ("default, all", over_trials(_accuracies(results, "default")))]

    def table_8(self) -> TextTable:
        rows: TextTable = [("accuracy, %", *(f"1:{ratio:g}" for ratio in _RATIOS))]
        by_ratio = [self._results(ratio) for ratio in _RATIOS]
        for name in (*_TABLE_8, "default"):
            papers = _TABLE_8.get(name, ())
            cells = [over_trials(_accuracies(own, name), _item(papers, place)) for place, own in enumerate(by_ratio)]
            rows.append((name, *cells))
        return rows

    def table_9(self) -> TextTable:
        firsts = {ratio: self._results(ratio)[0] for ratio in _TABLE_9}
        headings = [f"{score}, 1:{ratio:g}" for ratio in firsts for score in ("precision", "recall", "F1")]
        rows: TextTable = [("trial 1, %", *headings)]
        scores = [_class_scores(first, ratio) for ratio, first in firsts.items()]
        for name, balanced, imbalanced in zip(firsts[1.0]["classes"], *scores, strict=True):
            rows.append((name, *balanced, *imbalanced))
        return rows

    def table_noise(self) -> TextTable:
        rows: TextTable = [("accuracy, %", *(f"{snr} dB" for snr in _SNRS), "drop")]
        by_snr = [self._results(snr=snr) for snr in _SNRS]
        for name in (*_DROPS, "default"):
            ours = [_accuracies(results, name) for results in by_snr]
            drop = float(np.mean(ours[0]) - np.mean(ours[-1]))
            rows.append((name, *map(over_trials, ours), beside(drop, _DROPS.get(name), 1)))
        return rows

    def _results(self, ratio: float = 1.0, snr: float | None = None) -> list[Result]:
        """One for each trial."""
        return [self._result(StackingExperiment(trial, ratio, snr)) for trial in range(self.trials)]

    def _result(self, experiment: StackingExperiment) -> Result:
        """The default detector's accuracy is stored apart, since the presets share it."""
        settings = experiment._asdict()
        result = self.results.of(settings | {"preset": self.preset}, lambda _: self._run(experiment))
        result["accuracy"] |= self.results.of(settings | {"preset": "none"}, lambda _: self._run_default(experiment))
        return result

    def _run_default(self, experiment: StackingExperiment) -> Result:
        training, test = _sides(self.results.data, experiment)
        return {"default": Automatic().fit(*training).score(test.X, test.y)}

    def _run(self, experiment: StackingExperiment) -> Result:
        """The methods that have the same features share one fit of the base learners."""
        training, test = _sides(self.results.data, experiment)
        names = METHODS if experiment.snr is None else _DROPS
        result: Result = {"accuracy": {}}
        for features in ("cnn", "time-frequency"):
            methods = {name: METHODS[name] for name in names if METHODS[name].features == features}
            whole = Stacking(features, _all_learners(list(methods.values())), preset=self.preset, seed=experiment.trial)
            whole.fit(*training)
            outputs = whole.base_outputs(test.X)
            for name, method in methods.items():
                ensemble = whole.restacked(method.learners, method.meta)
                result["accuracy"][name] = np.mean(_predicted(ensemble, outputs) == test.y)
                if name == _OURS:
                    result |= _details(ensemble, outputs, test.y)
        return result


def _all_learners(methods: list[StackingMethod]) -> list[str]:
    """As many of each kind as any of the methods has."""
    learners = []
    for kind in METHODS[_OURS].learners:
        learners += [kind] * max(method.learners.count(kind) for method in methods)
    return learners


def _predicted(ensemble: Stacking, outputs: BaseOutputs) -> Array:
    return np.asarray(ensemble.classes_[ensemble.combined(outputs).argmax(axis=1)])


def _details(ensemble: Stacking, outputs: BaseOutputs, truth: Array) -> Result:
    """What the tables show of the paper's own method: its classes, folds, base learners and channels."""
    predicted = _predicted(ensemble, outputs)
    precision, recall, f1, _ = precision_recall_fscore_support(truth, predicted, zero_division=0)
    bases = {
        f"{base.channel}.{base.kind}": np.mean(ensemble.classes_[output.argmax(axis=1)] == truth)
        for base, output in outputs.items()
        if base.copy == 0
    }
    channels = {}
    for subset in _subsets(len(ensemble.used_)):
        narrower = ensemble.restacked(ensemble.learners, ensemble.meta, subset)
        channels["+".join(str(channel + 1) for channel in subset)] = np.mean(_predicted(narrower, outputs) == truth)
    return {
        "classes": ensemble.classes_.tolist(),
        "folds": ensemble.fold_accuracies_.tolist(),
        "confusion": confusion_matrix(truth, predicted).tolist(),
        "scores": np.column_stack([precision, recall, f1]).tolist(),
        "bases": bases,
        "channels": channels,
    }


def _subsets(channels: int) -> list[tuple[int, ...]]:
    if channels > _MOST_CHANNELS:
        return []
    return [subset for size in range(1, channels + 1) for subset in combinations(range(channels), size)]


def _sides(data: Path, experiment: StackingExperiment) -> list[_Labelled]:
    """A whole run is one example. Imbalance takes damaged runs from the training side alone, as in Table 7."""
    trial, ratio, snr = experiment
    with open_dataset(data) as dataset:
        train, test = split(dataset, seed=trial)
        healthy, *damaged = (train[dataset.scenario[train] == name] for name in dict.fromkeys(dataset.scenario))
        train = np.concatenate([healthy, *(rows[: round(ratio * len(rows))] for rows in damaged)])
        length = int(dataset.length[dataset.ok].min())
        return [_Labelled(*windows(dataset, length, runs=rows, snr=snr, seed=trial)) for rows in (train, test)]


def _accuracies(results: list[Result], method: str) -> list[float]:
    return [result["accuracy"][method] for result in results]


def _item(figures: Sequence[Any], place: int) -> Any:
    """One of the paper's figures, or None where it has none."""
    return figures[place] if place < len(figures) else None


def _class_scores(result: Result, ratio: float) -> list[list[str]]:
    """Each class's precision, recall and F1."""
    rows = []
    for place, ours in enumerate(result["scores"]):
        papers = _item(_TABLE_9[ratio], place) or (None, None, None)
        rows.append([beside(value, paper, 1) for value, paper in zip(ours, papers, strict=True)])
    return rows
