"""Train on simulations, align on healthy files, then judge a CSV file, with a page that explains the verdict."""

import pandas as pd

import damageml
import structsim as ss

ss.generate(ss.load_study("asce", ["recording.noise=0.05"]), "simulated.h5")
damageml.train("simulated.h5", "detector", channels=["floor-1/x-south", "floor-4/y-east"], window=128, force=True)


def log(path, state, seed):
    """A stand-in for your measurement: a logger at 1 kHz in volts, saved with semicolons and decimal commas."""
    recording = {"rate": 1000, "duration": 15, "noise": 0.05}
    run = ss.simulate(ss.structures.asce().damaged(state), recording=recording, seed=seed)
    first, second = (run.acceleration[run.channels.index(name)] for name in ("floor-1/x-south", "floor-4/y-east"))
    logged = pd.DataFrame({"Time (s)": run.time, "AI0 (V)": 2.5 + first / 9.81, "AI1 (V)": 2.5 - second / 9.81})
    logged.to_csv(path, sep=";", decimal=",", index=False)
    return path


wiring = {  # as a TOML file, this is what --map takes
    "AI0": {"channel": "floor-1/x-south", "scale": 1.0, "units": "g"},
    "AI1": {"channel": "floor-4/y-east", "scale": 1.0, "units": "g", "sign": -1},
}
today = log("today.csv", "dp4", seed=99)
(verdict,) = damageml.predict("detector", today, map=wiring)
print(verdict["prediction"], "because", verdict["reason"])

# Recordings from when the structure was healthy show how it differs from the model.
baseline = [log(f"healthy-{day}.csv", "dp0", seed=100 + day) for day in range(20)]
damageml.align("detector", baseline, "aligned", map=wiring, force=True)
(verdict,) = damageml.predict("aligned", today, map=wiring, report="verdict.html", force=True)
print(verdict["prediction"], f"{verdict['probability']:.3f}")
