"""How far the benchmark frame's frequencies fall, against the place and the severity of damage."""

import matplotlib.pyplot as plt

import structsim as ss

study = ss.Study(
    structure=ss.structures.asce(dofs=120),
    history=False,  # frequencies and mode shapes only
    runs=1,
    scenarios={"damaged": ss.Damage(members="storey-1/braces", loss=0)},
    sweep={
        "scenarios.damaged.members": [f"storey-{storey}/braces" for storey in range(1, 5)],
        "scenarios.damaged.loss": [0, 0.1, 0.2, 0.3, 0.4, 0.5],
    },
)
with ss.open_dataset(ss.generate(study, "shift.h5").path) as data:
    runs = data.table().rename(columns={"scenarios.damaged.members": "place", "scenarios.damaged.loss": "loss"})

figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for ax, mode in zip(axes, (1, 4), strict=True):
    frequencies = runs.pivot(index="loss", columns="place", values=f"frequencies[{mode}]")
    shift = 100 * (frequencies / frequencies.loc[0] - 1)
    shift.plot(ax=ax, marker="o", title=f"mode {mode}", ylabel="shift, %", legend=mode == 1)
    print(f"mode {mode}, shift in %", shift.round(2), sep="\n")
figure.savefig("shift.png")
