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
    collapsed = data.status_kind == "collapsed"
# A collapse passes every limit. A run that failed for another reason stays NaN, and counts neither way.
runs["drift"] = runs["peak_drift[max]"].mask(collapsed, np.inf)
drifts = runs.pivot(index="excitation.pga", columns="number", values="drift")
pga = drifts.index.to_numpy()
counted = drifts.notna().sum(axis=1).to_numpy()


def fitted_curve(passed):
    """The lognormal curve under which these counts are most likely: its median and its dispersion."""

    def misfit(logs):
        median, dispersion = np.exp(logs)
        chance = stats.lognorm.cdf(pga, dispersion, scale=median).clip(1e-9, 1 - 1e-9)
        return -stats.binom.logpmf(passed, counted, chance).sum()

    return np.exp(optimize.minimize(misfit, [1.0, -1.0], method="Nelder-Mead").x)


figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
percent = 100 * drifts.clip(upper=1.0)  # a collapse leaves the plot to the right
left.plot(percent.to_numpy(), pga, color="grey", linewidth=0.6)
left.plot(percent.median(axis=1), pga, color="black", label="median, with collapses")
left.set(xlabel="peak drift, %", ylabel="peak ground acceleration, m/s²", xlim=(0, 10))
left.legend(loc="lower right")

states = {f"{state}, {limit:.1%}": drifts > limit for state, limit in LIMITS.items()}
states["collapse"] = np.isinf(drifts)
fine = np.linspace(0, pga.max(), 200)
for state, reached in states.items():
    passed = reached.sum(axis=1).to_numpy()
    (dots,) = right.plot(pga, passed / counted, "o", markersize=4, label=state)
    if not passed.any():
        continue
    median, dispersion = fitted_curve(passed)
    right.plot(fine, stats.lognorm.cdf(fine, dispersion, scale=median), color=dots.get_color())
    print(f"{state}: median {median:.2f} m/s2, dispersion {dispersion:.2f}")
right.set(xlabel="peak ground acceleration, m/s²", ylabel="probability of reaching the state")
right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
figure.savefig("fragility.png")
