"""An incremental dynamic analysis of a yielding frame, and its fragility curves."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize, stats

import structsim as ss

LIMITS = {"light": 0.007, "moderate": 0.025, "severe": 0.05}  # storey drift

study = ss.Study(
    structure={
        "kind": "frame",
        "bays": [6, 6],
        "storeys": [4, 3.5, 3.5],
        "columns": {"box": [0.3, 0.012]},
        "beams": {"h": [0.4, 0.2, 0.008, 0.013]},
        "floor_mass": 50e3,
        "material": {"yield_stress": 275e6},
        "gravity": True,
        "damping": {"ratio": 0.03, "modes": [1, 3]},
    },
    excitation=ss.Artificial(),  # from the synthetic records; give records= for your own
    recording={"rate": 50, "duration": 20, "store": []},
    step=0.005,
    runs=24,
    sweep={"same_excitation": True, "excitation.pga": np.geomspace(0.5, 20, 12).round(2)},
)
with ss.open_dataset(ss.generate(study, "ida.h5").path) as data:
    runs = data.table()
runs["drift"] = runs["peak_drift[max]"].fillna(np.inf)  # a collapse passes every limit
drifts = runs.pivot(index="excitation.pga", columns="number", values="drift")
pga, count = drifts.index.to_numpy(), drifts.shape[1]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
left.plot(100 * drifts.to_numpy(), pga, color="grey", linewidth=0.6)
left.set(xlabel="peak drift, %", ylabel="peak ground acceleration, m/s²", xlim=(0, 10))
for state, limit in LIMITS.items():
    passed = (drifts > limit).sum(axis=1).to_numpy()

    def misfit(logs, passed=passed):
        chance = stats.lognorm.cdf(pga, np.exp(logs[1]), scale=np.exp(logs[0])).clip(1e-9, 1 - 1e-9)
        return -stats.binom.logpmf(passed, count, chance).sum()

    median, spread = np.exp(optimize.minimize(misfit, [1.0, -1.0], method="Nelder-Mead").x)
    (dots,) = right.plot(pga, passed / count, "o", markersize=4)
    fine = np.linspace(0, pga.max(), 200)
    right.plot(
        fine, stats.lognorm.cdf(fine, spread, scale=median), color=dots.get_color(), label=f"{state}, {limit:.1%}"
    )
    print(f"{state}: median {median:.2f} m/s2, dispersion {spread:.2f}")
right.set(xlabel="peak ground acceleration, m/s²", ylabel="probability of passing the drift")
right.legend()
figure.savefig("fragility.png")
