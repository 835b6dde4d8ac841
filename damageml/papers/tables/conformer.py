"""Tables 2 to 5 and 7 of the Conformer paper."""

import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from damageml.data.examples import windows
from damageml.data.splits import split
from damageml.detectors import registry
from damageml.papers.tables.results import ExperimentFolder, beside, over_trials
from damageml.tasks.base import TextTable
from structsim.arrays import Array

CHANNELS = tuple(f"floor-{floor}/{direction}" for direction in "xy" for floor in range(1, 5))
NOISES = (0.0, 0.2, 0.5)
_TIMING_REPEATS = 20  # of which the fastest counts

# The paper's figures.
_TABLE_2 = {  # accuracy in %, and ms a window
    "cnn": (89.10, 0.57),
    "lstm": (88.22, 3.2),
    "multihead-cnn": (92.39, 1.0),
    "cnn-lstm": (92.55, 2.9),
    "transformer": (94.07, 1.0),
    "conformer": (95.19, 1.6),
}
_TABLE_3 = {"cnn": 89.10, "conformer": 95.19, "cnn+cnn": 94.23, "cnn+conformer": 95.99, "conformer+conformer": 96.96}
_TABLE_4_NOISELESS = {"cnn+cnn": 93.43, "cnn+conformer": 95.91, "conformer+conformer": 96.88}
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


class ConformerExperiment(NamedTuple):
    """One model on one fused channel, in windows of 128 samples."""

    model: str  # a detector's name, or "a+b" for two networks that DCPS trains
    channel: str = CHANNELS[0]
    noise: float = 0.0  # that is added to the data
    noisy: bool = True  # whether DCPS adds noise to its branches
    shuffled: bool = False  # whether windows are split, as in the paper, and not runs
    seed: int = 0  # of the split and the training


class _Sides(NamedTuple):
    X: Array
    y: Array
    groups: Array | None
    test_X: Array
    test_y: Array


@dataclass(frozen=True)
class ConformerTables:
    """Each table has our default detector beside the paper's models."""

    results: ExperimentFolder
    preset: str
    channels: Sequence[str]
    trials: int  # of Table 3, each with its own seed

    def table_2(self) -> TextTable:
        rows: TextTable = [("floor 1 in x, no noise", "accuracy, %", "ms a window", "training, s")]
        for model in (*_TABLE_2, "default"):
            accuracy, milliseconds = _TABLE_2.get(model, (None, None))
            found = self._result(ConformerExperiment(model))
            speed = f"{1e3 * found['inference']:.2f}"
            if milliseconds:
                speed += f" ({milliseconds})"
            rows.append((model, beside(found["accuracy"], accuracy), speed, f"{found['training']:.1f}"))
        return rows

    def table_3(self) -> TextTable:
        """A pair's gain is over the network that predicts, trained alone with the same seed."""
        header = "floor 1 in x, no noise", "split by run, %", "gain from DCPS, points", "shuffled as in the paper, %"
        rows: TextTable = [header]
        for model in (*_TABLE_3, "default"):
            papers = _TABLE_3.get(model)
            by_run = self._trials(model)
            gain = ""
            if papers and "+" in model:
                alone = model.split("+")[1]
                gain = over_trials(by_run - self._trials(alone), papers - _TABLE_3[alone], digits=2)
            shuffled = self._trials(model, shuffled=True)
            rows.append((model, over_trials(by_run, papers, digits=2), gain, over_trials(shuffled, papers, digits=2)))
        return rows

    def _trials(self, model: str, **settings: Any) -> Array:
        return np.array([self._accuracy(model, seed=seed, **settings) for seed in range(self.trials)])

    def table_4(self) -> TextTable:
        rows: TextTable = [("floor 1 in x, no noise", "noisy training, %", "noiseless, %", "default detector, %")]
        for pair, papers in _TABLE_4_NOISELESS.items():
            noisy = beside(self._accuracy(pair), _TABLE_3[pair])
            noiseless = beside(self._accuracy(pair, noisy=False), papers)
            rows.append((pair, noisy, noiseless, beside(self._accuracy("default"), None)))
        return rows

    def table_5(self) -> TextTable:
        return self._grid(_TABLE_5, NOISES)

    def table_7(self) -> TextTable:
        return self._grid(_TABLE_7, NOISES[:1])

    def _grid(self, papers: dict[str, str], noises: Sequence[float]) -> TextTable:
        """A column for each model, and a row for each noise level and channel."""
        cases = [(noise, channel) for noise in noises for channel in self.channels]
        places = [NOISES.index(noise) * len(CHANNELS) + CHANNELS.index(channel) for noise, channel in cases]
        columns = [["accuracy, %", *(f"{channel}, {noise:.0%} noise" for noise, channel in cases), "mean"]]
        for model in (*papers, "default"):
            ours = [self._accuracy(model, channel=channel, noise=noise) for noise, channel in cases]
            figures: list[float | None] = [None] * (len(cases) + 1)
            if model in papers:
                theirs = np.array(papers[model].split(), float)[places]
                figures = [*theirs, theirs.mean()]
            columns.append([model, *map(beside, [*ours, float(np.mean(ours))], figures)])
        return list(zip(*columns, strict=True))

    def _accuracy(self, model: str, **settings: Any) -> float:
        return float(self._result(ConformerExperiment(model, **settings))["accuracy"])

    def _result(self, experiment: ConformerExperiment) -> dict[str, Any]:
        settings = experiment._asdict() | {"preset": self.preset}
        return self.results.of(settings, lambda checkpoint: self._run(experiment, checkpoint))

    def _run(self, experiment: ConformerExperiment, checkpoint: Path) -> dict[str, Any]:
        sides = _sides(self.results.data, experiment)
        detector = self._detector(experiment, checkpoint)
        began = time.perf_counter()
        detector.fit(sides.X, sides.y, sides.groups)
        training = time.perf_counter() - began
        inference = min(timeit.repeat(lambda: detector.predict(sides.test_X[:1]), number=1, repeat=_TIMING_REPEATS))
        return {"accuracy": detector.score(sides.test_X, sides.test_y), "training": training, "inference": inference}

    def _detector(self, experiment: ConformerExperiment, checkpoint: Path) -> Any:
        if experiment.model == "default":
            return registry.detector()
        settings: dict[str, Any] = {"preset": self.preset, "checkpoint": checkpoint, "seed": experiment.seed}
        if "+" not in experiment.model:
            return registry.detector(experiment.model, **settings)
        partner, predictor = experiment.model.split("+")  # of a mixed pair, the Conformer predicts
        if not experiment.noisy:
            settings["noise"] = (0, 0)
        return registry.detector("dcps", branches=(predictor, partner), **settings)


def _sides(data: Path, experiment: ConformerExperiment) -> _Sides:
    options: dict[str, Any] = {"channels": experiment.channel, "noise": experiment.noise}
    if experiment.shuffled:
        X, y, _ = windows(data, **options)
        X, test_X, y, test_y = train_test_split(X, y, test_size=0.2, stratify=y, random_state=experiment.seed)
        return _Sides(X, y, None, test_X, test_y)
    train, test = split(data, seed=experiment.seed)
    test_X, test_y, _ = windows(data, runs=test, **options)
    return _Sides(*windows(data, runs=train, **options), test_X, test_y)
