"""Run every benchmark, or those named: python -m benchmarks solver generate"""

import sys
from importlib import import_module

for name in sys.argv[1:] or (
    "solver",
    "generate",
    "detector",
    "motions",
    "large_frame",
    "studies",
    "tower",
    "laws",
    "degrading",
    "converted",
    "post_earthquake",
    "incremental",
    "identification",
    "calibration",
    "monitoring",
    "everything",
):
    print(f"\n== {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
