"""The harder tasks: changing conditions, small damage, healthy data alone, model error, and long recordings.

The datasets have seeds that played no part in choosing the detectors' settings.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import damageml
import structsim as ss
from benchmarks.timing import BIN, best, command
from structsim.arrays import Array

HEALTHY = "scenarios={healthy=[]}"
RUN = 10_000  # samples: 40 s at 250 Hz
RUNS_AN_HOUR = 90


def one_brace(loss: float, pick: int = 1) -> str:
    return f"scenarios={{hit={{members='braces', pick={pick}, loss={loss}}}}}"


def simulated(folder: Path, study: str, seed: int, *settings: str) -> Path:
    return ss.generate(ss.load_study(study, [f"seed={seed}", *settings]), folder / f"{seed}.h5").path


def show(title: str, detector: damageml.Detector, metrics: dict) -> None:
    lines = detector.task.headlines(metrics)
    if "seconds" in metrics:
        lines.append(f"training: {metrics['seconds']['training']:.1f} s")
    print(title, *lines, sep="\n  ")


def changing_conditions(folder: Path) -> damageml.Detector:
    done = damageml.train(simulated(folder, "asce-field", 21), folder / "field", test=0.3)
    show("asce-field, 70 training runs of each scenario", done.detector, done.metrics)
    fresh = damageml.evaluate(done.detector, simulated(folder, "asce-field", 22))
    print(f"  700 fresh runs: {fresh['accuracy']:.1%}; unknown: {np.mean(list(fresh['unknown'].values())):.1%}")
    new = simulated(folder, "asce-field", 23, "scenarios={new={members='storey-2/braces', loss=0.3}}")
    print("  a state that it was not trained on is unknown in", damageml.evaluate(done.detector, new)["unknown"])
    return done.detector


def small_damage(folder: Path, healthy: Path) -> damageml.Detector:
    done = damageml.train(simulated(folder, "asce-braces", 25), detector="locator")
    locator = done.detector
    show("locator", locator, done.metrics)
    show("locator, fresh healthy runs", locator, damageml.evaluate(locator, healthy))
    for seed, loss, pick in ((26, 0.03, 1), (27, 0.2, 2)):
        runs = simulated(folder, "asce-braces", seed, one_brace(loss, pick), "runs=500")
        show(f"locator, {pick} braces at {loss:.0%}", locator, damageml.evaluate(locator, runs))
    return locator


def model_error(folder: Path, locator: damageml.Detector) -> None:
    """The 120-DOF model stands for the real structure."""
    real = "structure.dofs=120"
    aligned = damageml.align(locator, simulated(folder, "asce-braces", 28, real, HEALTHY, "runs=20"))
    for seed, scenario in ((29, one_brace(0.2)), (30, HEALTHY)):
        runs = simulated(folder, "asce-braces", seed, real, scenario, "runs=500")
        for state, detector in (("as trained", locator), ("aligned on 20 runs", aligned)):
            metrics = damageml.evaluate(detector, runs)
            title = f"locator at 120 DOF, {state}; placed, with or without an alarm: {metrics['placed']}"
            show(title, detector, metrics)


def healthy_data_alone(folder: Path, training: Array, healthy: Path) -> None:
    damaged = simulated(folder, "asce-braces", 31, one_brace(0.1), "runs=500")
    for count in (70, 200, 640):
        novelty = damageml.detector("novelty").fit(training[:count])
        false_alarms = damageml.evaluate(novelty, healthy)["false_alarms"]["share"]
        found = damageml.evaluate(novelty, damaged)["found"]["share"]
        print(f"novelty on {count} runs: false alarms {false_alarms:.2%}, 10% losses {found:.1%}")


def an_hour(folder: Path, runs: Array, channels: tuple[str, ...], detectors: dict[str, damageml.Detector]) -> None:
    hour = runs[:RUNS_AN_HOUR].transpose(1, 0, 2).reshape(len(channels), -1)
    np.save(folder / "hour.npy", np.rec.fromarrays(hour, names=channels))
    np.savetxt(folder / "hour.csv", hour.T, "%.5f", ",", header=",".join(channels), comments="")
    for title, detector in detectors.items():
        for path in (folder / "hour.npy", folder / "hour.csv"):
            seconds = best(partial(damageml.predict, detector, path, rate=250, units="m/s2"), 2)
            print(f"{title}, an hour as {path.suffix}: {3600 / seconds:,.0f} times real time")


def a_day(folder: Path) -> None:
    """The hour's CSV file, 24 times over."""
    header, rows = (folder / "hour.csv").read_bytes().split(b"\n", 1)
    with (folder / "day.csv").open("wb") as day:
        day.writelines([header + b"\n", *[rows] * 24])
    words = "predict", folder / "field", folder / "day.csv", "--rate=250", "--units=m/s2"
    began = time.perf_counter()
    cost = command(BIN / "damageml", *words, cores=1, repeats=1)
    print(f"a day as CSV, whole command: {time.perf_counter() - began:.0f} s, {cost.megabytes:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        discriminant = changing_conditions(folder)
        healthy = simulated(folder, "asce-braces", 24, HEALTHY, "runs=3000")
        locator = small_damage(folder, healthy)
        model_error(folder, locator)
        training = damageml.windows(simulated(folder, "asce-braces", 32, HEALTHY, "runs=640"), RUN)[0]
        healthy_data_alone(folder, training, healthy)
        with ss.open_dataset(healthy) as data:
            channels = data.channels
        likelihood = damageml.train(simulated(folder, "asce", 33)).detector
        detectors = {"likelihood": likelihood, "discriminant": discriminant, "locator": locator}
        an_hour(folder, training, channels, detectors)
        a_day(folder)
