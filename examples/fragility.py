"""An incremental dynamic analysis of the SAC 3-storey frame, and its fragility curves."""

import structsim as ss

study = ss.Study(
    structure={"kind": "sac", "storeys": 3, "gravity": True},
    excitation=ss.Artificial(records="synthetic-near-fault"),  # or ss.Recorded(records="peer/"), without `runs`
    recording={"rate": 50, "duration": 8, "store": []},  # each motion's strongest seconds; take all for a real study
    step=0.01,
    runs=8,
    sweep={"same_excitation": True, "excitation.sa": [3.5, 4.2, 4.6, 5, 5.5, 7, 9, 12]},
)
ss.generate(study, "ida.h5")

fragility = ss.fragility("ida.h5", {"moderate": 0.025, "severe": 0.05})  # storey drifts
for state in ("moderate", "severe"):
    curve = fragility[state]
    print(f"{state}: median Sa {curve.median:.2f} m/s2, dispersion {curve.dispersion:.2f}")
print(f"The chance of severe damage at 1 g is {fragility['severe'](9.81):.0%}")
ss.plot_fragility(fragility).savefig("fragility.png")
