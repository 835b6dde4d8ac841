"""A tripod from tables of nodes and members, struck at its top. The tables could as well be CSV files."""

import pandas as pd

import structsim as ss

nodes = pd.DataFrame(
    [("a", 0, 0, 0, "pinned", 0), ("b", 4, 0, 0, "pinned", 0), ("c", 2, 3, 0, "pinned", 0), ("top", 2, 1, 5, "", 800)],
    columns=["name", "x", "y", "z", "support", "mass"],
)
members = pd.DataFrame({"start": ["a", "b", "c"], "end": "top", "area (cm2)": 6.0})
tripod = ss.structures.tables(nodes, members, damping=0.01)
print(tripod.members, tripod.modes().frequencies.round(2), "Hz")

hammer = ss.Impact(at=ss.Places(nodes="top", directions="x"), peak=500)
run = ss.simulate(tripod.damaged(members="a-top", loss=0.2), hammer, recording=ss.Recording(duration=5))
print(dict(zip(run.channels, abs(run.acceleration).max(axis=1).tolist(), strict=True)))
