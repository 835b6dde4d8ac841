"""The peer of `generate`: the asce study with noise, as a plain SciPy script. Arguments: MODEL.npz RUNS OUTPUT.h5"""

import sys

import h5py
import numpy as np
from scipy import signal

DT, STRIDE, SAMPLES, NOISE = 0.001, 4, 10_000, 0.1

model, runs = np.load(sys.argv[1]), int(sys.argv[2])
rng = np.random.default_rng(1)
low_pass = signal.butter(6, 100, fs=1 / DT, output="sos")
with h5py.File(sys.argv[3], "w") as file:
    shape = len(model["omega"]) * runs, 16, SAMPLES
    stored = file.create_dataset("acceleration", shape, "f4", chunks=(1, *shape[1:]), fletcher32=True)
    for scenario, (omega, gains) in enumerate(zip(model["omega"], model["gains"], strict=True)):
        modes = [signal.cont2discrete(([1, 0, 0], [1, 0.02 * w, w * w]), DT, "foh")[:2] for w in omega]
        settling = int(3.45 / (0.01 * omega[0]) / DT)
        for run in range(runs):
            force = signal.sosfilt(low_pass, rng.normal(0, 150 / np.sqrt(DT), settling + STRIDE * SAMPLES))
            modal = np.array([signal.lfilter(b[0], a, force)[settling:] for b, a in modes])
            clean = gains @ signal.resample_poly(modal, 1, STRIDE, axis=1)
            level = NOISE * np.sqrt((clean**2).mean(axis=1).max())
            stored[scenario * runs + run] = clean + level * rng.standard_normal(clean.shape)
