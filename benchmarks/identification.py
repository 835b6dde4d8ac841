"""Modal analysis of `asce-everyday` beside pyOMA2, and of the Painter Street bridge's earthquakes."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import structsim as ss
from structsim.arrays import Array
from structsim.identification.matching import mac, pair
from structsim.output.terminal import print_table

SEED = 2027  # no run of this seed was used in tuning
RUNS = int(os.environ.get("IDENTIFICATION_RUNS", 40))
PEER_SETTINGS = ("30,80,hier_avg",)  # block rows, highest order and clustering: the best of those tried on another seed
TOLERANCE = 0.01  # of a frequency
LEAST_MAC = 0.8  # so that a harmonic or a neighbour at the right frequency does not count as the mode


class Truth(NamedTuple):
    frequencies: Array
    damping: Array
    shapes: Array  # with the sensors' gains, and of unit length


class Found(NamedTuple):
    frequencies: Array
    shapes: Array
    seconds: float


def truths(data: ss.Dataset) -> list[Truth]:
    shapes = data["mode_shapes"] * (1 + data["sensor_gain"][:, :, None])
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    return [Truth(*run) for run in zip(data["frequencies"], data["modal_damping"], shapes, strict=True)]


def matches(truth: Truth, frequencies: Array, shapes: Array, least_mac: float = LEAST_MAC) -> tuple[Array, Array]:
    """The true modes that were found, and the found mode of each."""
    errors = np.abs(frequencies / truth.frequencies[:, None] - 1)
    likeness = mac(truth.shapes, shapes)
    costs = np.where((errors < TOLERANCE) & (likeness >= least_mac), errors + 1 - likeness, np.inf)
    return pair(costs, most=100)


def score(name: str, all_truths: Sequence[Truth], runs: Sequence[Found]) -> list[str]:
    row = [name]
    for least_mac in (0, LEAST_MAC):
        pairs = zip(all_truths, runs, strict=True)
        right = sum(len(matches(truth, run.frequencies, run.shapes, least_mac)[0]) for truth, run in pairs)
        missed = 1 - right / sum(len(truth.frequencies) for truth in all_truths)
        spurious = (sum(len(run.frequencies) for run in runs) - right) / len(runs)
        row += [f"{missed:.1%}", f"{spurious:.2f}"]
    return [*row, f"{np.mean([run.seconds for run in runs]):.2f}"]


def coverage(name: str, all_truths: Sequence[Truth], runs: Sequence[ss.IdentifiedModes]) -> list[str]:
    """How often the truth lies within two standard errors. Every true mode counts, also one that is over 1% off."""
    inside: list[list[bool]] = [[], [], []]
    for truth, modes in zip(all_truths, runs, strict=True):
        costs = np.abs(modes.frequencies / truth.frequencies[:, None] - 1) / TOLERANCE
        true, found = pair(costs + 10 * (1 - mac(truth.shapes, modes.shapes)))
        signs = np.sign((modes.shapes[:, found] * truth.shapes[:, true]).sum(axis=0))
        deviations = (
            (modes.frequencies[found] - truth.frequencies[true]) / modes.frequency_errors[found],
            (modes.damping[found] - truth.damping[true]) / modes.damping_errors[found],
            (modes.shapes[:, found] * signs - truth.shapes[:, true]) / modes.shape_errors[:, found],
        )
        for kind, values in zip(inside, deviations, strict=True):
            kind.extend(np.abs(values).ravel() < 2)
    return [name, *(f"{np.mean(kind):.1%}" for kind in inside)]


def timed(function, signals: Array, *arguments) -> tuple[list[ss.IdentifiedModes], list[Found]]:
    function(signals[0], *arguments)  # compile first
    results = []
    found = []
    for run in signals:
        start = time.process_time()
        results.append(function(run, *arguments))
        found.append(Found(results[-1].frequencies, results[-1].shapes, time.process_time() - start))
    return results, found


def peer(signals: Array, rate: float, folder: Path, settings: Sequence[str]) -> dict[str, list[Found]]:
    np.savez(folder / "runs.npz", signals=signals, rate=rate)
    python = os.environ.get("PYOMA_PYTHON", ".venv-pyoma/bin/python")
    printed = subprocess.check_output(
        [python, Path(__file__).with_name("pyoma.py"), folder / "runs.npz", *settings],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"},
    )
    return {
        setting: [Found(np.array(run["frequencies"]), np.array(run["shapes"]), run["seconds"]) for run in runs]
        for setting, runs in json.loads(printed).items()
    }


def everyday() -> None:
    study = ss.load_study("asce-everyday", [f"seed={SEED}", f"runs={{healthy={RUNS // 2}, brace={RUNS // 2}}}"])
    with tempfile.TemporaryDirectory() as folder:
        with ss.open_dataset(ss.generate(study, Path(folder, "everyday.h5")).path) as data:
            signals = data.acceleration
            rate = data.rate
            all_truths = truths(data)
        peers = peer(signals, rate, Path(folder), PEER_SETTINGS)
    healthy = all_truths[0]
    with threadpool_limits(1):
        identified, found = timed(ss.identify, signals, rate)
        refitted, refound = timed(ss.refit, signals, rate, healthy.frequencies, 0.01, healthy.shapes)

    print(f"{len(signals)} runs of asce-everyday, 12 modes each; one core")
    header = "", "missed", "spurious a run", f"missed, with MAC {LEAST_MAC}", "spurious a run", "s a run"
    rows = [score(f"pyOMA2 {setting}", all_truths, runs) for setting, runs in peers.items()]
    print_table([header, *rows, score("identify", all_truths, found), score("refit", all_truths, refound)])
    header = "truth within two standard errors", "frequency", "damping", "shape"
    print_table([header, coverage("identify", all_truths, identified), coverage("refit", all_truths, refitted)])


def painter_street(folder: Path, inputs: str, channels: list[str]) -> None:
    recordings = ss.identify_files(folder, inputs=inputs, channels=channels)
    tracks = ss.track_modes(recordings)
    largest_at = np.nanargmax(np.abs(tracks.shapes), axis=0)
    transverse = np.flatnonzero(largest_at == tracks.channels.index("chan-7"))[0]
    rows = [
        (f"{recording.time:%Y-%m-%d %H:%M}", f"{recording.shaking:.2f}", f"{frequency:.2f}")
        for recording, frequency in zip(recordings, tracks.frequencies[:, transverse], strict=True)
    ]
    print_table([("Painter Street", "peak input, m/s2", "first transverse mode, Hz"), *rows])


def main() -> None:
    everyday()
    if reference := os.environ.get("STRUCTSIM_REFERENCE_DATA"):
        folder = Path(reference, "measured", "painter-street")
        painter_street(folder, "chan-3", ["chan-3", "chan-7"])
        painter_street(folder, "chan-[123]", ["chan-?", "chan-1[01]"])


if __name__ == "__main__":
    main()
