"""The default DCPS beside the paper's preset, whose time is taken from one epoch."""

import tempfile
from pathlib import Path

import damageml
import structsim as ss

PAPER_EPOCHS = 300


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        data = ss.generate("asce", Path(name, "asce.h5")).path
        options = {"channels": "floor-1/x", "noise": 0.2}
        ours = damageml.train(data, detector="dcps", **options).metrics
        epoch = damageml.train(data, detector=damageml.detector("dcps", preset="paper", epochs=1), **options).metrics
    seconds = ours["seconds"]["training"]
    paper = PAPER_EPOCHS * epoch["seconds"]["training"]
    print(
        f"default: {ours['accuracy']:.1%} in {seconds:.0f} s; paper preset: {paper / 3600:.1f} h "
        f"({paper / seconds:.0f}x)"
    )
