"""The harder tasks: changing conditions, small damage, healthy data alone, model error, and long recordings.

The datasets have seeds that played no part in choosing the detectors' settings.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import damageml
import structsim as ss
from benchmarks.timing import BIN, best, command


def one_brace(loss: float, pick: int = 1) -> str:
    return f"scenarios={{hit={{members='braces', pick={pick}, loss={loss}}}}}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)

        def simulated(study: str, seed: int, *settings: str) -> Path:
            return ss.generate(ss.load_study(study, [f"seed={seed}", *settings]), folder / f"{seed}.h5").path

        def show(title: str, metrics: dict, kind: str = "locator") -> None:
            print(
                title,
                *damageml.detector(kind).task.headlines(metrics),
                f"training: {metrics['seconds']['training']:.1f} s" if "seconds" in metrics else "",
                sep="\n  ",
            )

        field = damageml.train(simulated("asce-field", 21), folder / "field", test=0.3)
        show("asce-field, 70 training runs of each scenario", field.metrics, "default")
        fresh = damageml.evaluate(field.detector, simulated("asce-field", 22))
        print(f"  700 fresh runs: {fresh['accuracy']:.1%}; unknown: {np.mean(list(fresh['unknown'].values())):.1%}")
        new = simulated("asce-field", 23, "scenarios={new={members='storey-2/braces', loss=0.3}}")
        print("  a state that it was not trained on is unknown in", damageml.evaluate(field.detector, new)["unknown"])

        healthy = simulated("asce-braces", 24, "scenarios={healthy=[]}", "runs=3000")
        locator = damageml.train(simulated("asce-braces", 25), detector="locator")
        show("locator", locator.metrics)
        show("locator, fresh healthy runs", damageml.evaluate(locator.detector, healthy))
        for seed, loss, pick in ((26, 0.03, 1), (27, 0.2, 2)):
            runs = simulated("asce-braces", seed, one_brace(loss, pick), "runs=500")
            show(f"locator, {pick} braces at {loss:.0%}", damageml.evaluate(locator.detector, runs))
        real = "structure.dofs=120"
        aligned = damageml.align(
            locator.detector, simulated("asce-braces", 28, real, "scenarios={healthy=[]}", "runs=20")
        )
        for seed, scenario in ((29, one_brace(0.2)), (30, "scenarios={healthy=[]}")):
            runs = simulated("asce-braces", seed, real, scenario, "runs=500")
            for title, detector in (("as trained", locator.detector), ("aligned on 20 runs", aligned)):
                metrics = damageml.evaluate(detector, runs)
                show(f"locator at 120 DOF, {title}; placed, with or without an alarm: {metrics['placed']}", metrics)

        tenth = simulated("asce-braces", 31, one_brace(0.1), "runs=500")
        X = damageml.windows(simulated("asce-braces", 32, "scenarios={healthy=[]}", "runs=640"), 10_000)[0]
        for count in (70, 200, 640):
            novelty = damageml.detector("novelty").fit(X[:count])
            found = [damageml.evaluate(novelty, runs) for runs in (healthy, tenth)]
            print(
                f"novelty on {count} runs: false alarms {found[0]['false_alarms']['share']:.2%}, 10% losses "
                f"{found[1]['found']['share']:.1%}"
            )

        hour = X[:90].transpose(1, 0, 2).reshape(16, -1)
        with ss.open_dataset(healthy) as data:
            table = np.rec.fromarrays(hour, names=data.channels)
        np.save(folder / "hour.npy", table)
        np.savetxt(folder / "hour.csv", hour.T, "%.5f", ",", header=",".join(table.dtype.names), comments="")
        short = damageml.train(simulated("asce", 33)).detector
        for title, detector in (("likelihood", short), ("discriminant", field.detector), ("locator", locator.detector)):
            for path in (folder / "hour.npy", folder / "hour.csv"):
                seconds = best(lambda d=detector, p=path: damageml.predict(d, p, rate=250, units="m/s2"), 2)
                print(f"{title}, an hour as {path.suffix}: {3600 / seconds:,.0f} times real time")
        header, rows = (folder / "hour.csv").read_bytes().split(b"\n", 1)
        with (folder / "day.csv").open("wb") as day:
            day.writelines([header + b"\n", *[rows] * 24])
        began = time.perf_counter()
        cost = command(
            BIN / "damageml",
            "predict",
            folder / "field",
            folder / "day.csv",
            "--rate=250",
            "--units=m/s2",
            cores=1,
            repeats=1,
        )
        print(f"a day as CSV, whole command: {time.perf_counter() - began:.0f} s, {cost.megabytes:.0f} MB")
