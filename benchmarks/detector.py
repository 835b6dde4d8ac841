"""The default detector on the Conformer paper's task, beside MiniRocket."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import damageml
import structsim as ss
from benchmarks.timing import best
from structsim.arrays import Array
from structsim.output.terminal import print_table

CHANNELS = [f"floor-{floor}/{direction}" for direction in "xy" for floor in range(1, 5)]
NOISES = (0.0, 0.2, 0.5)
SEEDS = (11, 12, 13, 14, 15)


def cell(data: ss.Dataset, channels: list[str], noise: float) -> dict[str, Array]:
    """The paper's sizes: 1,000 training and 312 test windows a class, each normalised. They come from separate runs."""
    X, y, _ = damageml.windows(data, channels=channels, noise=noise)
    X = (X - X.mean(axis=2, keepdims=True)) / X.std(axis=2, keepdims=True)
    rows = np.arange(len(X)).reshape(4, -1)
    train = rows[:, :1000].ravel()
    test = rows[:, -312:].ravel()
    return {"X": X[train], "y": y[train], "test_X": X[test], "test_y": y[test]}


def accuracy(task: dict[str, Array]) -> float:
    return 100 * damageml.detector().fit(task["X"], task["y"]).score(task["test_X"], task["test_y"])


def main() -> None:
    single = []
    together = []
    with tempfile.TemporaryDirectory() as name:
        for seed in SEEDS:
            path = ss.generate(ss.load_study("asce", [f"seed={seed}"]), Path(name, f"{seed}.h5")).path
            with ss.open_dataset(path) as data:
                single.append([[accuracy(cell(data, [one], noise)) for one in CHANNELS] for noise in NOISES])
                together.append([accuracy(cell(data, CHANNELS, noise)) for noise in NOISES])
                task = cell(data, CHANNELS[:1], 0.2)
        np.savez(Path(name, "cell.npz"), **task)
        python = os.environ.get("AEON_PYTHON", ".venv-aeon/bin/python")
        peer = subprocess.check_output([python, Path(__file__).with_name("minirocket.py"), Path(name, "cell.npz")])
    rows = {"one channel, mean of 8": np.mean(single, axis=(0, 2)), "all eight channels": np.mean(together, axis=0)}
    header = "accuracy, %", *(f"{noise:.0%} noise" for noise in NOISES), "mean"
    print_table([header, *((what, *(f"{v:.2f}" for v in (*row, row.mean()))) for what, row in rows.items())])
    print("mean of the 24 cells, by seed:", np.mean(single, axis=(1, 2)).round(2))
    seconds, score = map(float, peer.split())
    ours = best(lambda: damageml.detector().fit(task["X"], task["y"]))
    print(
        f"floor-1/x, 20%: ours {accuracy(task):.1f}% in {ours:.3f} s; MiniRocket {100 * score:.1f}% in {seconds:.1f} s"
    )
    print(f"training is {seconds / ours:.0f}x faster")
