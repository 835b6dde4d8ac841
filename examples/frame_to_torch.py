"""A dataset of your own six-storey braced frame under changing temperature, opened in xarray and in torch."""

import xarray
from torch.utils.data import DataLoader

import damageml
import structsim as ss

frame = ss.structures.frame(
    bays={"x": [6, 6, 6], "y": [5, 5]},
    storeys=[4, 3.5, 3.5, 3.5, 3.5, 3.5],
    columns={"box": [0.4, 0.016]},
    beams={"h": [0.5, 0.2, 0.01, 0.016]},
    braces={"area": 2.5e-3, "faces": ["north", "south"]},
    floor_mass=90e3,
)
study = ss.Study(
    structure=frame,
    sensors=ss.Places(floors=[2, 4, 6], directions=["x", "y"]),
    recording=ss.Recording(rate=100, duration=60, noise=0.05),
    scenarios={"healthy": [], "brace": ss.Damage(members="storey-1/braces", pick=1, loss={"uniform": [0.1, 0.5]})},
    vary={"temperature": {"uniform": [-10, 35]}},
)
ss.generate(study, "frame.h5")

with xarray.open_dataset("frame.h5") as data:
    print(data.frequencies.sel(mode=2).groupby("scenario").mean().to_series())

train, test = damageml.split("frame.h5")
windows, labels = next(iter(DataLoader(damageml.WindowDataset("frame.h5", 512, runs=train), 32, shuffle=True)))
print(windows.shape, labels[:8])
