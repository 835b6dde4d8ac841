"""Tables 4 to 6, 8 and 9 of the stacking paper, and its sweep of noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from damageml.data.examples import windows
from damageml.data.splits import split
from damageml.detectors.automatic import Automatic
from damageml.papers.stacking.detector import METHODS, Stacking
from damageml.papers.tables.results import Results, Table, beside
from structsim.arrays import Array
from structsim.dataset.reader import open_dataset

_OURS = "3C-EHSML"
_RATIOS, _SNRS = (1.0, 0.9, 0.8, 0.7, 0.6), (25, 20, 15, 10)
_TABLE_4 = 98.6, 98.0, 98.2, 99.2, 98.0, 99.6, 100.0, 98.6, 99.4, 99.8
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


@dataclass(frozen=True)
class Tables:
    results: Results
    preset: str
    trials: int

    def cells(self, ratio: float = 1.0, snr: float | None = None) -> list[dict[str, Any]]:
        return [self._cell(trial, ratio, snr) for trial in range(self.trials)]

    def _cell(self, trial: int, ratio: float, snr: float | None) -> dict[str, Any]:
        experiment = {"trial": trial, "ratio": ratio, "snr": snr, "preset": self.preset}
        cell = self.results.of(experiment, lambda _: self._run(trial, ratio, snr))
        cell["accuracy"] |= self.results.of(experiment | {"preset": "none"}, lambda _: self._default(trial, ratio, snr))
        return cell

    def _default(self, trial: int, ratio: float, snr: float | None) -> dict[str, Any]:
        training, (test, truth, _) = _sides(self.results.data, trial, ratio, snr)
        return {"default": Automatic().fit(*training).score(test, truth)}

    def _run(self, trial: int, ratio: float, snr: float | None) -> dict[str, Any]:
        """Every method, on one split. Those that share their CNNs share one fit."""
        (X, y, groups), (test, truth, _) = _sides(self.results.data, trial, ratio, snr)
        methods = {name: METHODS[name] for name in (METHODS if snr is None else _DROPS)}
        found: dict[str, Any] = {"accuracy": {}}
        for features in ("cnn", "time-frequency"):
            own = {name: settings[1:] for name, settings in methods.items() if settings[0] == features}
            most = {kind: max(kinds.count(kind) for kinds, _ in own.values()) for kind in METHODS[_OURS][1]}
            every = [kind for kind, count in most.items() for _ in range(count)]
            whole = Stacking(features, every, preset=self.preset, seed=trial).fit(X, y, groups)
            outputs = whole.base_outputs(test)

            def predicted(detector: Stacking, outputs: dict[str, Array] = outputs) -> Array:
                return np.asarray(detector.classes_[detector.combined(outputs).argmax(axis=1)])

            stacks = {name: whole.restacked(*settings) for name, settings in own.items()}
            found["accuracy"] |= {name: np.mean(predicted(stack) == truth) for name, stack in stacks.items()}
            if ours := stacks.get(_OURS):
                bases = {key[:-2]: output for key, output in outputs.items() if key.endswith(".0")}
                sets = (some for size in range(1, X.shape[1] + 1) for some in combinations(range(X.shape[1]), size))
                found |= {
                    "classes": ours.classes_.tolist(),
                    "folds": ours.fold_accuracies_.tolist(),
                    "confusion": confusion_matrix(truth, predicted(ours)).tolist(),
                    "scores": np.transpose(
                        precision_recall_fscore_support(truth, predicted(ours), zero_division=0)[:3]
                    ).tolist(),
                    "bases": {
                        key: np.mean(ours.classes_[output.argmax(axis=1)] == truth) for key, output in bases.items()
                    },
                    "channels": {
                        "+".join(str(k + 1) for k in some): np.mean(
                            predicted(whole.restacked(*own[_OURS], some)) == truth
                        )
                        for some in (sets if X.shape[1] <= 3 else ())
                    },
                }
        return found

    def table_4(self) -> Table:
        cells = self.cells()
        rows: Table = [("accuracy, %", *(f"trial {k + 1}" for k in range(len(cells))), "mean")]
        ours = [cell["accuracy"][_OURS] for cell in cells]
        rows.append((_OURS, *map(beside, ours, [*_TABLE_4, *[None] * len(ours)], [1] * len(ours)), _spread(ours, 98.9)))
        lines = {"default": [cell["accuracy"]["default"] for cell in cells]}
        lines |= {
            f"channel {int(key.split('.')[0]) + 1}, {key.split('.')[1]}": [cell["bases"][key] for cell in cells]
            for key in cells[0]["bases"]
        }
        lines |= {
            f"validation fold {k + 1}": [cell["folds"][k] for cell in cells] for k in range(len(cells[0]["folds"]))
        }
        return rows + [
            (name, *(beside(value, None, 1) for value in values), _spread(values)) for name, values in lines.items()
        ]

    def table_5(self) -> Table:
        cell = self.cells()[0]
        rows = zip(cell["classes"], cell["confusion"], _class_scores(cell, 1.0), strict=True)
        return [
            ("trial 1", *cell["classes"], "precision, %", "recall, %", "F1, %"),
            *((name, *map(str, counts), *scores) for name, counts, scores in rows),
        ]

    def table_6(self) -> Table:
        cells = self.cells()
        rows = (
            (name, _spread([cell["channels"][name] for cell in cells], _TABLE_6.get(name)))
            for name in cells[0]["channels"]
        )
        return [
            ("channels", "accuracy, %"),
            *rows,
            ("default, all", _spread([cell["accuracy"]["default"] for cell in cells])),
        ]

    def table_8(self) -> Table:
        rows: Table = [("accuracy, %", *(f"1:{ratio:g}" for ratio in _RATIOS))]
        for name in (*_TABLE_8, "default"):
            ours = ([cell["accuracy"][name] for cell in self.cells(ratio)] for ratio in _RATIOS)
            rows.append((name, *map(_spread, ours, _TABLE_8.get(name, [None] * len(_RATIOS)))))
        return rows

    def table_9(self) -> Table:
        cells = {ratio: self.cells(ratio)[0] for ratio in _TABLE_9}
        header = "trial 1, %", *(f"{score}, 1:{ratio:g}" for ratio in cells for score in ("precision", "recall", "F1"))
        rows = zip(cells[1.0]["classes"], *(_class_scores(cell, ratio) for ratio, cell in cells.items()), strict=True)
        return [header, *((name, *balanced, *imbalanced) for name, balanced, imbalanced in rows)]

    def table_noise(self) -> Table:
        rows: Table = [("accuracy, %", *(f"{snr} dB" for snr in _SNRS), "drop")]
        for name in (*_DROPS, "default"):
            ours = [[cell["accuracy"][name] for cell in self.cells(snr=snr)] for snr in _SNRS]
            rows.append((name, *map(_spread, ours), beside(np.mean(ours[0]) - np.mean(ours[-1]), _DROPS.get(name), 1)))
        return rows


def _sides(data: Path, trial: int, ratio: float, snr: float | None) -> list[tuple[Array, Array, Array]]:
    """A whole run is one example. Imbalance takes damaged runs from the training side alone, as in Table 7."""
    with open_dataset(data) as dataset:
        train, test = split(dataset, seed=trial)
        own = [train[dataset.scenario[train] == name] for name in dict.fromkeys(dataset.scenario)]
        train = np.concatenate([own[0], *(rows[: round(ratio * len(rows))] for rows in own[1:])])
        length = int(dataset.length[dataset.ok].min())
        return [windows(dataset, length, runs=rows, snr=snr, seed=trial) for rows in (train, test)]


def _spread(values: Sequence[float], paper: float | None = None) -> str:
    deviation = f" ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    return f"{100 * np.mean(values):.1f}{deviation}" + ("" if paper is None else f" ({paper:.1f})")


def _class_scores(cell: dict[str, Any], ratio: float) -> list[list[str]]:
    papers = [*_TABLE_9[ratio], *[(None,) * 3] * len(cell["scores"])]
    return [
        [beside(*pair, 1) for pair in zip(ours, theirs, strict=True)]
        for ours, theirs in zip(cell["scores"], papers, strict=False)
    ]
