"""M, C and K from a MATLAB file, with one member's matrix for damage to act on, under a sine sweep."""

import numpy as np
import scipy.io

import structsim as ss

top = 2e6 * np.array([[1.0, -1], [-1, 1]])
stored = {"M": np.diag([2000.0, 1500]), "C": np.diag([4000.0, 0]), "K": np.diag([4e6, 0]) + top, "K_top": top}
scipy.io.savemat("model.mat", stored)

model = ss.structures.matrices(file="model.mat", nodes=["first", "roof"], directions="x")
sweep = ss.Sweep(at=ss.Places(nodes="roof"), start=1, end=15, duration=60, amplitude=100)
for loss in (0, 0.3):
    run = ss.simulate(model.damaged(members="top", loss=loss), sweep, recording=ss.Recording(rate=50))
    print(f"loss {loss}: the first floor shakes most at {run.time[abs(run.acceleration[0]).argmax()]:.1f} s")
