"""Tables 2 to 5 and 7 of the Conformer paper."""

import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from damageml.data.examples import windows
from damageml.data.splits import split
from damageml.detectors import registry
from damageml.papers.tables.results import Results, Table, beside

CHANNELS = tuple(f"floor-{floor}/{direction}" for direction in "xy" for floor in range(1, 5))
NOISES = (0.0, 0.2, 0.5)
_SINGLES = "cnn", "lstm", "multihead-cnn", "cnn-lstm", "transformer", "conformer"
_PAIRS = "cnn+cnn", "cnn+conformer", "conformer+conformer"
_TABLE_2 = (89.10, 0.57), (88.22, 3.2), (92.39, 1.0), (92.55, 2.9), (94.07, 1.0), (95.19, 1.6)  # %, and ms
_TABLE_4 = (94.23, 93.43), (95.99, 95.91), (96.96, 96.88)
# By model: for each noise level, the accuracy on each of CHANNELS.
_TABLE_5 = {
    "cnn": "89.10 84.62 86.30 68.19 86.70 75.80 75.64 67.87 85.02 81.89 85.18 71.07 81.89 67.71 68.67 67.63 "
    "75.72 70.51 72.92 64.74 74.28 60.02 60.58 61.30",
    "multihead-cnn": "92.39 94.15 93.83 92.63 94.47 96.15 94.55 96.31 90.79 94.15 92.95 91.99 94.63 95.19 93.59 96.31 "
    "85.98 91.19 90.06 90.14 91.51 89.82 89.66 95.03",
    "conformer": "95.19 96.79 95.99 96.15 95.99 96.88 95.43 97.04 92.55 96.39 94.23 95.51 94.47 96.63 95.19 97.04 "
    "86.54 93.27 92.39 94.39 91.59 92.63 92.39 95.35",
    "cnn+conformer": "95.99 97.04 97.76 96.07 95.99 97.52 96.23 97.44 94.23 96.63 95.35 96.23 96.07 96.88 95.51 97.52 "
    "88.94 94.87 93.75 94.55 93.35 93.19 92.79 96.15",
    "conformer+conformer": "96.96 97.68 98.16 97.12 96.39 97.68 97.36 97.60 95.11 97.44 96.71 97.12 96.47 97.36 96.31 "
    "97.84 90.87 95.27 94.31 95.35 93.75 94.39 93.59 96.79",
}
_TABLE_7 = {
    "cnn": "80.98 76.01 81.20 74.47 77.78 82.05 76.33 78.63",
    "lstm": "84.45 86.59 83.60 79.22 82.10 84.93 86.37 84.13",
    "multihead-cnn": "87.44 84.45 84.72 82.63 85.73 88.46 84.50 88.40",
    "cnn-lstm": "89.36 83.49 84.82 86.53 83.17 88.35 87.60 89.74",
    "transformer": "89.52 86.43 84.61 88.19 87.01 87.23 85.95 91.82",
    "conformer": "91.18 91.93 88.67 91.93 93.37 93.48 91.72 91.40",
    "cnn+conformer": "93.53 92.41 89.63 94.28 94.28 94.92 92.78 92.57",
    "conformer+conformer": "94.33 94.12 92.84 95.56 98.93 99.57 98.77 98.98",
}


@dataclass(frozen=True)
class Tables:
    results: Results
    preset: str
    channels: Sequence[str]

    def cell(
        self, model: str, channel: str = CHANNELS[0], noise: float = 0.0, *, noisy: bool = True, shuffled: bool = False
    ) -> dict[str, Any]:
        """One model on one fused channel, in windows of 128 samples."""

        def run(checkpoint: Path) -> dict[str, Any]:
            data, options = self.results.data, dict[str, Any](channels=channel, noise=noise)
            if shuffled:
                X, y, _ = windows(data, **options)
                X, test, y, truth = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
                groups = None
            else:
                (X, y, groups), (test, truth, _) = (windows(data, runs=rows, **options) for rows in split(data))
            settings: dict[str, Any] = {} if model == "default" else {"preset": self.preset, "checkpoint": checkpoint}
            if "+" in model:
                # The first branch predicts, and of a mixed pair that is the Conformer.
                settings |= {"branches": tuple(model.split("+")[::-1])} | ({} if noisy else {"noise": (0, 0)})
            began, detector = time.perf_counter(), registry.detector("dcps" if "+" in model else model, **settings)
            detector.fit(X, y, groups)
            seconds, one = (
                time.perf_counter() - began,
                min(timeit.repeat(lambda: detector.predict(test[:1]), number=1, repeat=20)),
            )
            return {"accuracy": detector.score(test, truth), "training": seconds, "inference": one}

        experiment = {"model": model, "channel": channel, "noise": noise, "noisy": noisy, "shuffled": shuffled}
        return self.results.of(experiment | {"preset": self.preset}, run)

    def table_2(self) -> Table:
        rows: Table = [("floor 1 in x, no noise", "accuracy, %", "ms a window", "training, s")]
        for model, (accuracy, speed) in zip((*_SINGLES, "default"), (*_TABLE_2, (None, None)), strict=True):
            found = self.cell(model)
            paper = f" ({speed})" if speed else ""
            rows.append(
                (
                    model,
                    beside(found["accuracy"], accuracy),
                    f"{1e3 * found['inference']:.2f}{paper}",
                    f"{found['training']:.1f}",
                )
            )
        return rows

    def table_3(self) -> Table:
        papers = {"cnn": 89.10, "conformer": 95.19} | {
            pair: noisy for pair, (noisy, _) in zip(_PAIRS, _TABLE_4, strict=True)
        }
        rows: Table = [("floor 1 in x, no noise", "split by run, %", "shuffled as in the paper, %")]
        for model in (*papers, "default"):
            rows.append(
                (
                    model,
                    *(
                        beside(self.cell(model, shuffled=mixed)["accuracy"], papers.get(model))
                        for mixed in (False, True)
                    ),
                )
            )
        return rows

    def table_4(self) -> Table:
        rows: Table = [("floor 1 in x, no noise", "noisy training, %", "noiseless, %", "default detector, %")]
        for pair, papers in zip(_PAIRS, _TABLE_4, strict=True):
            ours = (self.cell(pair, noisy=noisy)["accuracy"] for noisy in (True, False))
            rows.append((pair, *map(beside, ours, papers), beside(self.cell("default")["accuracy"], None)))
        return rows

    def table_5(self) -> Table:
        return self._grid(_TABLE_5, NOISES)

    def table_7(self) -> Table:
        return self._grid(_TABLE_7, NOISES[:1])

    def _grid(self, papers: dict[str, str], noises: Sequence[float]) -> Table:
        cells = [(noise, channel) for noise in noises for channel in self.channels]
        places = [NOISES.index(noise) * len(CHANNELS) + CHANNELS.index(channel) for noise, channel in cells]
        columns = []
        for model in (*papers, "default"):
            ours = [self.cell(model, channel, noise)["accuracy"] for noise, channel in cells]
            theirs = np.array(papers[model].split(), float)[places] if model in papers else None
            figures = [None] * (len(cells) + 1) if theirs is None else [*theirs, theirs.mean()]
            columns.append((model, *map(beside, [*ours, np.mean(ours)], figures)))
        labels = "accuracy, %", *(f"{channel}, {noise:.0%} noise" for noise, channel in cells), "mean"
        return list(zip(labels, *columns, strict=True))
