"""The steps of a pushover, and all that is noted at each."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.drift import storey_drifts
from structsim.model.forces import basic_rows
from structsim.model.frame import COMPONENTS, Frame
from structsim.model.members import BASIC
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout
from structsim.solvers.newton.analysis import Analysis
from structsim.solvers.statics.curve import FirstYield, Loop, Pushover

_PARTS = 16  # in which a step is taken again, to find where in it members yield


class _Point(NamedTuple):
    """On the curve."""

    displacement: float
    base_shear: float
    ductility: Array  # by member


class Pusher:
    """A structure under its weight, and forces of a fixed pattern that move one place as far as it is told."""

    def __init__(self, structure: Structure, forces: Array, control: Array) -> None:
        """`forces` add up to 1 N. `control` are the DOFs' weights in the displacement."""
        frame = structure.frame
        assert frame
        assembly = structure.assembly
        self._members = structure.members
        self._forces = forces
        self._control = control
        self._analysis = analysis = Analysis(structure)
        if not analysis.carry_weight():
            raise InputError("the structure cannot carry its own weight")
        self._start = analysis.displacements
        self._drifts = storey_drifts(assembly, frame.rigid) if assembly.has_storeys else None

        self._links = _link_rows(frame)
        picks = sparse.eye_array(BASIC * len(self._members), format="csr")[list(self._links.values())]
        deformations = Readout("displacement", picks @ basic_rows(frame, assembly), np.zeros(0))
        self._readout = analysis.readout([deformations, Readout("force", picks, np.zeros(0))])

        self._points: list[_Point] = []
        self._drift: list[Array] = []
        self._link_values: list[Array] = []
        self._note(_Point(0.0, 0.0, _ductility(analysis)))
        under_gravity = np.flatnonzero(self._points[0].ductility > 1)
        self._hinges = [FirstYield(self._members[number], 0.0, 0.0) for number in under_gravity]

    def step(self, change: float) -> bool:
        """Move by this much. Returns whether it found equilibrium."""
        before = self._analysis.copy()
        last = self._points[-1]
        point = self._moved(self._analysis, last, change)
        if point is None:
            return False
        fresh = np.flatnonzero((point.ductility > 1) & (last.ductility <= 1))
        if len(fresh):
            self._hinges += self._first_yields(fresh, [*self._finer_path(before, last, change), point])
        self._note(point)
        return True

    def _moved(self, analysis: Analysis, last: _Point, change: float) -> _Point | None:
        factors = analysis.push(self._forces, self._control, np.array([change])).factors
        if not len(factors):
            return None
        return _Point(last.displacement + change, last.base_shear + factors[0], _ductility(analysis))

    def _finer_path(self, analysis: Analysis, start: _Point, change: float) -> list[_Point]:
        """Through a step, without its end."""
        path = [start]
        for _ in range(_PARTS - 1):
            point = self._moved(analysis, path[-1], change / _PARTS)
            if point is None:
                break
            path.append(point)
        return path

    def _first_yields(self, members: Array, path: list[_Point]) -> list[FirstYield]:
        """Where their ductilities pass 1, in that order."""
        displacements, shears, ductilities = map(np.array, zip(*path, strict=True))
        places = np.arange(len(path))
        found = []
        for number in members:
            place = np.interp(1.0, np.maximum.accumulate(ductilities[:, number]), places)
            displacement = float(np.interp(place, places, displacements))
            found.append(
                (place, FirstYield(self._members[number], displacement, float(np.interp(place, places, shears))))
            )
        return [hinge for _, hinge in sorted(found)]

    def _note(self, point: _Point) -> None:
        self._points.append(point)
        self._link_values.append(self._analysis.read(self._readout))
        moved = self._analysis.displacements - self._start
        self._drift.append(self._drifts.worst(self._drifts.points @ moved) if self._drifts else np.zeros(0))

    def result(self, *, finished: bool, height: float | None) -> Pushover:
        if len(self._points) == 1:
            raise InputError("the first step found no equilibrium; check that the forces move the controlled place")
        deformations, forces = np.split(np.transpose(self._link_values), 2)
        loops = zip(self._links, deformations, forces, strict=True)
        return Pushover(
            status="ok" if finished else f"it found no equilibrium past {self._points[-1].displacement:.4g} m",
            displacement=np.array([point.displacement for point in self._points]),
            base_shear=np.array([point.base_shear for point in self._points]),
            height=height,
            storeys=self._drifts.names if self._drifts else (),
            drift=np.transpose(self._drift),
            hinges=tuple(self._hinges),
            loops={name: Loop(deformation, force) for name, deformation, force in loops if deformation.any()},
        )


def _ductility(analysis: Analysis) -> Array:
    """By member. It is 0 where one cannot yield."""
    return np.nan_to_num(analysis.results()["ductility"])


def _link_rows(frame: Frame) -> dict[str, int]:
    """For each law of a link that is not elastic: its name, and its row among the members' basic deformations."""
    rows = {}
    for number, member in enumerate(frame.members):
        for place, law in enumerate(member.link.laws if member.link else ()):
            if law and law.kind != "elastic":
                rows[f"{member.name}/{COMPONENTS[place]}"] = BASIC * number + place
    return rows
