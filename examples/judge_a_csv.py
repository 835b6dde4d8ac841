"""Train on simulations, then judge a CSV file from a spreadsheet, with a page that explains the verdict."""

import pandas as pd

import damageml
import structsim as ss

ss.generate(ss.load_study("asce", ["recording.noise=0.05"]), "simulated.h5")
damageml.train("simulated.h5", "detector", channels=["floor-1/x-south", "floor-4/y-east"], force=True)

# A stand-in for your measurement: a logger at 1 kHz in volts, saved with semicolons and decimal commas.
run = ss.simulate(ss.structures.asce().damaged("dp4"), recording={"rate": 1000, "duration": 30, "noise": 0.05}, seed=7)
first, second = (run.acceleration[run.channels.index(name)] for name in ("floor-1/x-south", "floor-4/y-east"))
logged = pd.DataFrame({"Time (s)": run.time, "AI0 (V)": 2.5 + first / 9.81, "AI1 (V)": 2.5 - second / 9.81})
logged.to_csv("logger.csv", sep=";", decimal=",", index=False)

wiring = {  # as a TOML file, this is what --map takes
    "AI0": {"channel": "floor-1/x-south", "scale": 1.0, "units": "g"},
    "AI1": {"channel": "floor-4/y-east", "scale": 1.0, "units": "g", "sign": -1},
}
(verdict,) = damageml.predict("detector", "logger.csv", map=wiring, report="verdict.html", force=True)
print(verdict["prediction"], f"{verdict['probability']:.3f}")
