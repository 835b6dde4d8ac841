"""The locator, novelty and the default classifier under everyday loads and sensors, and on real recordings.

The datasets have seeds that played no part in choosing the detectors' settings. A verdict takes a fit of the modes, so
the whole takes about half an hour. `python -m benchmarks.monitoring PART... --scale 0.5` runs some parts on fewer runs.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
from threadpoolctl import threadpool_limits

import damageml
import structsim as ss
from benchmarks.timing import BIN, best, command

HEALTHY = "scenarios={healthy=[]}"
OWN_COLOUR = "excitation.0.own_colour=true"
WIND = "excitation={kind='wind'}"
REAL = "structure.dofs=120"  # the finer model stands for the real structure
# Rate, channels on the ground, and channels on the bridge. 1 to 3 are at the bent, and 16 to 20 by the abutments.
PAINTER_CHANNELS = (
    (50, "1 2 3 16 17 18 19 20", "4 6 7 8 9 10 11"),
    (100, "1 2 3 16 17 18 19 20", "4 6 7 8 9 10 11"),
    (50, "3", "7"),
    (100, "3", "7"),
    (50, "3 17 20", "4 7 9"),
    (50, "1 2 3", "4 6 7 8 9 10 11"),
    (50, "2", "6 8 10"),
    (50, "3", "4 7 9"),
    (50, "", "7 9"),
)
PAINTER_TRAINING = 11  # the events before 2022-12-20
PAINTER_SOFTENED = (11, 12, 14)


def one_brace(loss: float) -> str:
    return f"scenarios={{hit={{members='braces', pick=1, loss={loss}}}}}"


class Bench:
    """Makes datasets in a folder, and keeps the detectors that several parts use."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder = folder
        self.scale = scale

    def dataset(self, study: str, seed: int, *settings: str) -> Path:
        path = self.folder / f"{seed}.h5"
        return ss.generate(ss.load_study(study, [f"seed={seed}", *settings]), path, workers=1).path

    def runs(self, count: int) -> int:
        return max(round(self.scale * count), 1)

    def test_set(self, seed: int, count: int, *settings: str, study: str = "asce-everyday") -> Path:
        return self.dataset(study, seed, f"runs={self.runs(count)}", *settings)

    def trained(self, name: str) -> damageml.Detector:
        """On `asce-braces` as it is, but for the seed."""
        folder = self.folder / name
        if not folder.exists():
            data = self.dataset("asce-braces", 1001)
            began = time.perf_counter()
            seconds = damageml.train(data, folder, detector=name).metrics["seconds"]["training"]
            print(f"{name}: learns in {seconds:.0f} s; with its tests and report {time.perf_counter() - began:.0f} s")
        return damageml.load(folder)


def tally(title: str, hits: Sequence[bool], target: str) -> None:
    print(f"{title}: {sum(hits)} of {len(hits)} = {np.mean(hits):.1%} (target {target})", flush=True)


def called_healthy(title: str, detector: damageml.Detector, data: Path, target: str) -> None:
    hits = [verdict["prediction"] == "healthy" for verdict in damageml.predict(detector, data)]
    tally(f"{detector.name}, {title}: called healthy", hits, target)


def placed(title: str, locator: damageml.Detector, data: Path, target: str) -> None:
    """An unknown verdict is a miss, and so is an alarm whose largest loss is at another place."""
    with ss.open_dataset(data) as dataset:
        truth = dataset["location"][dataset["loss"].argmax(axis=1)]
    hits = []
    for verdict, place in zip(damageml.predict(locator, data), truth, strict=True):
        losses = {name: own["loss"] for name, own in verdict["loss"].items()}
        hits.append(verdict["prediction"] not in ("healthy", "unknown") and max(losses, key=losses.get) == place)
    tally(f"locator, {title}: found and placed", hits, target)


def healthy_runs(bench: Bench, detector: damageml.Detector) -> None:
    called_healthy("everyday changes", detector, bench.test_set(1002, 200, HEALTHY), "97%")
    called_healthy("each force its own colour", detector, bench.test_set(1003, 80, HEALTHY, OWN_COLOUR), "95%")
    called_healthy("wind", detector, bench.test_set(1004, 80, HEALTHY, WIND), "95%")


def speed(bench: Bench) -> None:
    """`predict` on 30 everyday runs of 40 s, with and without damage, as a whole command and in Python."""
    data = bench.dataset("asce-everyday", 1021, "runs=15")
    for name in ("locator", "novelty"):
        detector = bench.trained(name)
        for cores in (1, 2):
            cost = command(BIN / "damageml", "predict", detector.folder_, data, cores=cores, repeats=2)
            print(f"{name}, command, {cores} cores: {30 * 40 / cost.seconds:.0f} times real time (target 100 on one)")
        X = damageml.windows(data, 10_000)[0]
        seconds = np.mean([best(partial(detector.verdict, window[None]), 2) for window in X])
        print(f"{name}, a verdict in Python, one core: {40 / seconds:.0f} times real time")


def locator_alarms(bench: Bench) -> None:
    healthy_runs(bench, bench.trained("locator"))


def small_damage(bench: Bench) -> None:
    locator = bench.trained("locator")
    placed("10% loss", locator, bench.test_set(1005, 80, one_brace(0.1)), "95%")
    placed("5% loss", locator, bench.test_set(1006, 120, one_brace(0.05)), "70%")
    for seed, loss, target in ((1007, 0.015, "90%"), (1008, 0.02, "none")):
        data = bench.test_set(seed, 60, one_brace(loss), study="asce-braces")
        placed(f"{loss:.1%} loss under the roof shaker", locator, data, target)


def ten_minutes(bench: Bench) -> None:
    locator = bench.trained("locator")
    long = "recording.duration=600"
    placed("2% loss, 10 minutes", locator, bench.test_set(1009, 20, one_brace(0.02), long), "90%")
    called_healthy("10 minutes", locator, bench.test_set(1010, 10, HEALTHY, long), "none")


def novelty(bench: Bench) -> None:
    detector = bench.trained("novelty")
    healthy_runs(bench, detector)
    verdicts = damageml.predict(detector, bench.test_set(1011, 80, one_brace(0.2)))
    tally("novelty, 20% loss: found", [verdict["prediction"] == "damaged" for verdict in verdicts], "90%")


def model_error(bench: Bench) -> None:
    """With the model calibrated first, and without: alignment alone then bridges frequencies up to 24% off."""
    healthy = bench.dataset("asce-everyday", 1012, HEALTHY, REAL, "runs=20")
    fitted = ss.calibrate(ss.load_study("asce-braces", ["seed=1020"]), healthy, vary=False).study
    data = ss.generate(fitted, bench.folder / "1020.h5", workers=1).path
    calibrated = damageml.train(data, detector="locator", test=0.002, robustness=False).detector
    for title, locator in (("calibrated and aligned", calibrated), ("only aligned", bench.trained("locator"))):
        aligned = locator.align(damageml.windows(healthy, 10_000)[0])
        called_healthy(f"{title} at 120 DOF", aligned, bench.test_set(1013, 100, HEALTHY, REAL), "97%")
        placed(f"{title} at 120 DOF, 15% loss", aligned, bench.test_set(1014, 80, one_brace(0.15), REAL), "90%")


def shear_building(path: Path, seed: int, scenarios: dict, runs: object, **settings: object) -> Path:
    """Six storeys under everyday changes, with sensors on the ground and on every other floor."""
    study = ss.Study(
        structure=ss.structures.shear(masses=120e3, stiffnesses=np.linspace(400e6, 250e6, 6), damping=0.02),
        sensors=[{"ground": True, "directions": "x"}, {"floors": [2, 4, 6]}],
        everyday=True,
        scenarios=scenarios,
        runs=runs,
        seed=seed,
        **settings,
    )
    return ss.generate(study, path, workers=1).path


def earthquakes(bench: Bench, seed: int = 1015, noise: float = 0.01) -> None:
    def storey(loss: object) -> dict:
        return {"members": "*", "pick": 1, "loss": loss}

    scenarios = {"healthy": [], "hit": storey({"uniform": [0, 0.4]})}
    ambient = {"rate": 50, "duration": 120}
    data = shear_building(bench.folder / f"{seed}.h5", seed, scenarios, {"healthy": 200, "hit": 600}, recording=ambient)
    locator = damageml.train(data, detector=damageml.detector("locator", inputs="ground"), test=0.02).detector
    # The ambient response is under a hundredth of this, so sensors that can record it are far cleaner than 1% here.
    recording = {"rate": 50, "noise": noise, "hum": 0}
    shaken = {"excitation": {"kind": "hht", "pga": {"uniform": [0.2, 1]}}, "recording": recording}
    calm = shear_building(bench.folder / f"{seed}-a.h5", seed + 1, {"healthy": []}, bench.runs(200), **shaken)
    called_healthy("shear building in earthquakes", locator, calm, "97%")
    soft = shear_building(bench.folder / f"{seed}-b.h5", seed + 2, {"hit": storey(0.1)}, bench.runs(200), **shaken)
    found = [verdict["prediction"] not in ("healthy", "unknown") for verdict in damageml.predict(locator, soft)]
    tally("locator, shear building in earthquakes, 10% loss: found", found, "90%")
    placed("shear building in earthquakes, 10% loss", locator, soft, "none")


def classifier(bench: Bench) -> None:
    done = damageml.train(bench.dataset("asce-field", 1018), test=0.07, robustness=False)
    print(f"default on asce-field: {done.metrics['method']}, {done.metrics['accuracy']:.1%} of its test runs")
    study = ss.load_study("asce-everyday", ["seed=1019", f"runs={bench.runs(10)}"])
    field = ss.load_study("asce-field")
    study = study.changed("structure", field.structure).changed("scenarios", field.scenarios)
    data = ss.generate(study, bench.folder / "1019.h5")
    said = [verdict["prediction"] for verdict in damageml.predict(done.detector, data.path)]
    with ss.open_dataset(data.path) as dataset:
        tally("default, everyday changes: named", list(dataset.scenario == said), "none")
        print("  the others:", Counter(f"{a} as {b}" for a, b in zip(dataset.scenario, said, strict=True) if a != b))


def painter_events(bench: Bench, measured: Path, rate: int, channels: list[str]) -> np.ndarray:
    path = bench.folder / f"painter-{rate}.h5"
    if not path.exists():
        ss.import_measured(measured / "painter-street", path, resample=rate)
    with ss.open_dataset(path) as data:
        rows = [data.channels.index(f"chan-{number}") for number in channels]
        return np.array([data.signal(run)[rows, : data.length.min()] for run in range(len(data))])


def painter_street(bench: Bench, measured: Path) -> None:
    for rate, ground, bridge in PAINTER_CHANNELS:
        X = painter_events(bench, measured, rate, ground.split() + bridge.split())
        inputs = list(range(len(ground.split()))) or None
        detector = damageml.detector("novelty", inputs=inputs, rate=rate).fit(X[:PAINTER_TRAINING])
        verdicts = detector.verdicts(X[PAINTER_TRAINING:])
        said = {row: verdict["prediction"] for row, verdict in enumerate(verdicts, PAINTER_TRAINING)}
        softened = Counter(said.pop(row) for row in PAINTER_SOFTENED)
        others = Counter(said.values())
        print(f"Painter Street, {rate} Hz, {ground} to {bridge}: softened {dict(softened)}, others {dict(others)}")


def real_structures(bench: Bench) -> None:
    if "STRUCTSIM_REFERENCE_DATA" not in os.environ:
        print("Set STRUCTSIM_REFERENCE_DATA for the real structures.")
        return
    measured = Path(os.environ["STRUCTSIM_REFERENCE_DATA"], "measured")
    frequencies = scipy.io.loadmat(measured / "yonghe/Yonghe_Modal_FDD.mat")["freq_fdd"].T
    alarms = damageml.detector("novelty").fit(frequencies[:144]).alarm(frequencies[144:])
    tally("Yonghe: false alarms", alarms[:48].tolist(), "at most 1")
    tally("Yonghe: found", alarms[48:].tolist(), "all")
    painter_street(bench, measured)


PARTS = (
    speed,
    locator_alarms,
    small_damage,
    ten_minutes,
    novelty,
    model_error,
    earthquakes,
    classifier,
    real_structures,
)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the numbers of test runs")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the datasets and detectors for another run")
    asked = parser.parse_args(arguments)
    parts = {part.__name__: part for part in PARTS}
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(asked.keep or Path(scratch), asked.scale)
        for name in asked.parts or parts:
            parts[name](bench)


if __name__ == "__main__":
    main(sys.argv[1:])
