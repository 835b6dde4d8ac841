"""The peer of `identify`: pyOMA2's automated subspace identification, in an environment of its own.

Arguments: RUNS.npz, and then one or more settings, each as BLOCK_ROWS,ORDER,CLUSTERING. It prints JSON.
"""

import json
import logging
import sys
import time
import warnings

import numpy as np
from pyoma2.algorithms.data.run_params import Clustering
from pyoma2.algorithms.ssi import SSI
from pyoma2.setup.single import SingleSetup


def identify(signals, rate, block_rows, order, clustering):
    start = time.process_time()
    setup = SingleSetup(signals.T.astype(float), fs=rate)
    ssi = SSI(name="ssi", method="cov", br=block_rows, ordmax=order, step=2)
    setup.add_algorithms(ssi)
    setup.run_all()
    ssi.add_clustering(Clustering(name="modes", quick=clustering))
    ssi.run_clustering("modes")
    modes = ssi.result.clustering_results["modes"]
    seconds = time.process_time() - start
    shapes = np.reshape(modes.Phi, (len(signals), -1))
    # Each complex shape is turned to be as nearly real as it can be.
    real_shapes = (shapes * np.exp(-0.5j * np.angle((shapes**2).sum(axis=0)))).real
    return {"frequencies": np.ravel(modes.Fn).tolist(), "shapes": real_shapes.tolist(), "seconds": seconds}


logging.disable()
warnings.simplefilter("ignore")
runs = np.load(sys.argv[1])
results = {}
for setting in sys.argv[2:]:
    block_rows, order, clustering = setting.split(",")
    results[setting] = [
        identify(signals, float(runs["rate"]), int(block_rows), int(order), clustering) for signals in runs["signals"]
    ]
print(json.dumps(results))
