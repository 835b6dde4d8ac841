"""The arrays of a dataset file. docs/dataset.md describes them for users."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import h5py
import numpy as np

FORMAT = "structsim dataset"
VERSION = 1  # of the file's layout; optional arrays and attributes do not raise it
# Raise this when a stored result changes its meaning or its value. A file never mixes two, so `generate` computes the
# runs of an older file again. In version 1, drifts were read at a floor's centre, and linear peaks after the filter.
RESULTS_VERSION = 2
OK = "ok"
PENDING = "pending"
UNDAMAGED = "none"  # the first `damage_state`
WARNING_SEPARATOR = "; "  # between the phrases of a run's `warning`
TEXT = h5py.string_dtype()


def text_checksum(texts: Iterable[str]) -> int:
    """HDF5 has no checksum for text, so each text array carries this one as its attribute "crc32"."""
    return zlib.crc32("\0".join(texts).encode())


class Variable(NamedTuple):
    """How an array is stored and described."""

    axes: tuple[str, ...]
    dtype: Any
    units: str
    meaning: str

    @property
    def is_signal(self) -> bool:
        return self.axes[0] == "run" and self.axes[-1] == "time"


def _text(axis: str, meaning: str) -> Variable:
    return Variable((axis,), TEXT, "", meaning)


# A variable named as its axis labels that axis. A file holds those that apply to it, and may add others by run.
VARIABLES = {
    "run": Variable(("run",), np.int64, "1", "row number"),
    "time": Variable(("time",), np.float64, "s", "time"),
    "mode": Variable(("mode",), np.int64, "1", "mode number"),
    "channel": _text("channel", "sensor"),
    "input": _text("input", "force or ground component"),
    "gauge": _text("gauge", "strain gauge"),
    "storey": _text("storey", "storey and direction"),
    "location": _text("location", "set of members"),
    "member": _text("member", "member"),
    "damper": _text("damper", "damper"),
    "component": _text("component", "force along, or moment about, an axis of a member"),
    "sway": _text("sway", "horizontal direction"),
    "action": _text("action", "member, and one of its forces"),
    "level": Variable(("level",), np.int64, "1", "floor number"),
    "node": _text("node", "node"),
    "state": _text("state", "scenario"),
    "edge": Variable(("edge",), np.int64, "1", "edge of a rigid body"),
    "xyz": _text("xyz", "axis"),
    "end": _text("end", "end of a member"),
    # Who each run is
    "scenario": _text("run", "label"),
    "point": Variable(("run",), np.int64, "1", "sweep point"),
    "number": Variable(("run",), np.int64, "1", "run number within its scenario and point"),
    "stage": Variable(("run",), np.int64, "1", "stage of the run that the row records"),
    "status": _text("run", "ok, pending, or why the run failed"),
    "status_kind": _text("run", "ok, pending, collapsed, diverged, refused or crashed"),
    "warning": _text("run", "how the run left the range in which its model holds; empty if it did not"),
    "length": Variable(("run",), np.int64, "1", "valid samples"),
    "group": Variable(("run",), np.int64, "1", "equal for runs that share an excitation"),
    "parent": _text("run", "earthquake that the motion came from"),
    "parent_id": Variable(("run",), np.int64, "1", "equal for runs from one record, whatever its file is called"),
    "source": _text("run", "file that a measured run came from"),
    "order": Variable(("run",), np.int64, "1", "place of a measured run in time"),
    # What it recorded
    "acceleration": Variable(("run", "channel", "time"), np.float32, "m/s2", "absolute acceleration"),
    "velocity": Variable(("run", "channel", "time"), np.float32, "m/s", "velocity relative to the ground"),
    "displacement": Variable(("run", "channel", "time"), np.float32, "m", "displacement relative to the ground"),
    "drift": Variable(("run", "storey", "time"), np.float32, "1", "storey drift ratio"),
    "strain": Variable(("run", "gauge", "time"), np.float32, "1", "strain along the member"),
    "base_shear": Variable(("run", "sway", "time"), np.float32, "N", "horizontal force on the ground"),
    "force": Variable(("run", "action", "time"), np.float32, "N or N m", "member's force, from that under gravity"),
    "deformation": Variable(("run", "action", "time"), np.float32, "m or rad", "deformation that the force works on"),
    "excitation": Variable(("run", "input", "time"), np.float32, "N", "excitation"),
    # The truth behind it
    "loss": Variable(("run", "location"), np.float64, "1", "stiffness loss; NaN for a swap or a release"),
    "frequencies": Variable(("run", "mode"), np.float64, "Hz", "natural frequency"),
    "mac": Variable(("run", "mode"), np.float64, "1", "mass-weighted MAC with the nearest undamaged mode"),
    "mode_shapes": Variable(("run", "channel", "mode"), np.float32, "kg-1/2", "mode shape, of unit modal mass"),
    "modal_damping": Variable(("run", "mode"), np.float64, "1", "damping ratio, without any dampers"),
    "damage": Variable(("run", "member"), np.float32, "1", "each member's loss; NaN as in loss"),
    "damaged": _text("run", "the damage that was drawn"),
    "severity": Variable(("run",), np.float64, "1", "largest loss of any member or damper"),
    "pga": Variable(("run",), np.float64, "m/s2", "peak ground acceleration"),
    "pgv": Variable(("run",), np.float64, "m/s", "peak ground velocity"),
    "sa_avg": Variable(("run",), np.float64, "m/s2", "average spectral acceleration, at 5% damping"),
    "sa": Variable(("run",), np.float64, "m/s2", "spectral acceleration, at 5% damping"),
    "damage_state": _text("run", "label from the response"),
    "damage_index": Variable(("run",), np.float64, "1", "the measure that damage_state rests on"),
    "peak_drift": Variable(("run", "storey"), np.float64, "1", "largest drift ratio at any point of the storey"),
    "residual_drift": Variable(("run", "storey"), np.float64, "1", "mean drift ratio over the last first period"),
    "peak_stress": Variable(("run", "member"), np.float32, "Pa", "largest stress in a fibre"),
    "residual_stress": Variable(("run", "member"), np.float32, "Pa", "largest mean fibre stress over the last period"),
    "ductility": Variable(("run", "member"), np.float32, "1", "largest strain in a fibre, over the yield strain"),
    "peak_end_force": Variable(("run", "member", "component"), np.float32, "N or N m", "largest force at either end"),
    "peak_member_deformation": Variable(("run", "member"), np.float32, "m or rad", "largest stretch or turn"),
    "hysteretic_energy": Variable(("run", "member"), np.float32, "J", "energy that the member dissipated"),
    "damper_force": Variable(("run", "damper"), np.float64, "N", "largest force"),
    "damper_stroke": Variable(("run", "damper"), np.float64, "m", "largest stroke"),
    "damper_energy": Variable(("run", "damper"), np.float64, "J", "work done on the damper"),
    "time_step": Variable(("run",), np.float64, "s", "integration step that the run chose"),
    "step_error": Variable(("run",), np.float64, "1", "estimated relative error that the step leaves"),
    "retried_steps": Variable(("run",), np.int64, "1", "steps that needed smaller ones to converge"),
    "yielded": Variable(("run", "member"), np.bool_, "1", "whether the member yielded"),
    # The structure, for drawing
    "floor": Variable(("channel",), np.int64, "1", "floor of the sensor; -1 for none"),
    "direction": _text("channel", "direction of the sensor"),
    "storey_top": Variable(("storey",), np.float64, "m", "height of the storey's top above the ground"),
    "channel_position": Variable(("channel", "xyz"), np.float64, "m", "position of the sensor"),
    "node_position": Variable(("node", "xyz"), np.float64, "m", "position of the node"),
    "member_nodes": Variable(("member", "end"), np.int64, "1", "rows of node that the member joins"),
    "edge_nodes": Variable(("edge", "end"), np.int64, "1", "rows of node that the edge joins"),
    "member_loss": Variable(("state", "member"), np.float64, "1", "loss in a scenario's first run; NaN as in loss"),
}

_FAULT_UNITS = {
    "delay": "s",
    "noise": "m/s2",
    "hum": "m/s2",
    "gain": "1",
    "bias": "m/s2",
    "drift": "m/s3",
    "clip": "m/s2",
    "resolution": "m/s2",
    "dropout": "1",
    "dead": "1",
}


def _measures() -> dict[str, Variable]:
    """The RMS and the peak of each signal of the response."""
    measures = {}
    for name in ("acceleration", "velocity", "displacement", "drift", "strain", "base_shear", "force", "deformation"):
        signal = VARIABLES[name]
        for prefix, word in (("rms", "RMS"), ("peak", "largest")):
            meaning = f"{word} {name}, free of sensor noise and faults"
            measures[f"{prefix}_{name}"] = Variable(signal.axes[:2], np.float64, signal.units, meaning)
    return measures


VARIABLES = _measures() | VARIABLES
VARIABLES |= {
    f"sensor_{fault}": Variable(("run", "channel"), np.float64, units, f"the sensor's {fault}; 0 for no fault")
    for fault, units in _FAULT_UNITS.items()
}

# Those of the file itself. Any others are the user's.
ATTRIBUTES = (
    "format",
    "format_version",
    "results_version",
    "complete",
    "sampling_rate",
    "study",
    "digests",
    "versions",
    "swept",
    "varied",
    "verification",
)

# Shown by xarray as coordinates of any array that has their axis.
LABELS = ("scenario", "point", "number", "floor", "direction")
