"""The peer of the default detector. It runs in an environment of its own, since aeon caps numba. Argument: CELL.npz"""

import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

cell = np.load(sys.argv[1])
MiniRocketClassifier(n_jobs=2).fit(cell["X"][::50], cell["y"][::50])  # compile first
start = time.perf_counter()
fitted = MiniRocketClassifier(n_jobs=2, random_state=0).fit(cell["X"], cell["y"])
print(time.perf_counter() - start, fitted.score(cell["test_X"], cell["test_y"]))
