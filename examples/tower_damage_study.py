"""The tower's drift against the place and severity of damage, as a table and a plot against height."""

import structsim as ss

RECORDS = ["synthetic-near-fault", "synthetic-long-period"]  # or a folder of downloaded records, such as "peer/"

study = ss.Study(
    structure={"kind": "tower"},
    excitation=ss.Recorded(records=RECORDS, pga=3.0, directions="x"),
    recording={"rate": 50, "duration": 4},  # each record's strongest seconds; take 40 for a real study
    step=0.01,
    runs=2,  # one for each record
    scenarios={"damaged": ss.Damage(members="layer-1", loss=0)},
    sweep={"scenarios.damaged.members": ["layer-1", "layer-3"], "scenarios.damaged.loss": [0.2, 0.5]},
)
with ss.open_dataset(ss.generate(study, "tower.h5").path) as data:
    print(data.table()[[*data.swept, "parent", "frequencies[1]", "peak_drift[max]", "yielded[count]"]].to_string())
    ss.plot_profiles(data).savefig("tower.png")  # ss.dataset_report(data) has this and much more
