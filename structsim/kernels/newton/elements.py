"""The forces and tangents of springs, columns and fibre beams.

A force-based beam's stations are unknowns of the structure's own Newton iteration, so it has no iteration inside it.
With each station linearised about its deformation e, as s + k (e' - e), and f = 1 / k, the beam's forces q are those
for which the stations' deformations add up to its own, v:

    F q = v - sum of w b^T (e - f s),  where  F = sum of w b^T f b.

b gives a station's forces from q by equilibrium, and w is the length that the station stands for.

In a displacement-based beam e = B v, so that q = sum of w B^T s, and its stiffness is the sum of w B^T k B.
"""

from typing import Any

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.newton.sparse import add_product
from structsim.kernels.newton.tables import FIBRE_FIELDS, GRAVITY, MOST_BASIC, Elements, Snapshot, Work
from structsim.kernels.simd import LANES, Vector, fma, load, splat, store, where_above

# Of the stiffness at rest. It is added to every tangent, so that a fully plastic section or joint can be inverted.
_TRACE = 1e-8
_SECOND = MOST_BASIC * LANES  # where the second vector starts in `Work.small`


@kernel
def _call(laws: Any, patch: Any, elements: Elements, work: Work, io: tuple[Array, Array, Array], dt: float) -> None:
    """Evaluate a patch's law. `io` are its strains, stresses and tangents."""
    strain, stress, tangent = io
    old = work.states[work.committed[0], patch.states :]
    new = work.states[1 - work.committed[0], patch.states :]
    constants = elements.constants[patch.constants :]
    laws[patch.law](
        constants.ctypes, old.ctypes, new.ctypes, strain.ctypes, stress.ctypes, tangent.ctypes, patch.count, dt
    )


@kernel
def _add(array: Array, index: int, value: Vector) -> None:
    store(array, index, load(array, index) + value)


@kernel
def _resultant(basic: int) -> int:
    """Which of a station's forces one of the beam's adds to: the axial force, or the moment in its plane."""
    return (basic + 1) >> 1


@kernel
def _influence(elements: Elements, station: Any, basic: int) -> Vector:
    """And by how much: the entry of b. In a displacement-based beam it is that of B."""
    return load(elements.geometry, station.influence + basic * LANES)


@kernel
def _invert(matrix: Array, first: int, size: int) -> None:
    """Invert LANES matrices in place, by Gauss-Jordan elimination without pivoting."""
    for pivot in range(size):
        pivot_row = first + pivot * size * LANES
        diagonal = pivot_row + pivot * LANES
        pivots = matrix[diagonal : diagonal + LANES]
        for lane in range(len(pivots)):
            pivots[lane] = 1 / pivots[lane]
        reciprocal = load(matrix, diagonal)
        store(matrix, diagonal, splat(1.0))
        for j in range(size):
            store(matrix, pivot_row + j * LANES, load(matrix, pivot_row + j * LANES) * reciprocal)
        for i in range(size):
            if i == pivot:
                continue
            row = first + i * size * LANES
            multiple = splat(0.0) - load(matrix, row + pivot * LANES)
            store(matrix, row + pivot * LANES, splat(0.0))
            for j in range(size):
                _add(matrix, row + j * LANES, multiple * load(matrix, pivot_row + j * LANES))


@kernel
def _row_product(matrix: Array, row: int, vector: Array, first: int, size: int) -> Vector:
    """The product of a matrix's row and a vector, which start at these places."""
    total = splat(0.0)
    for j in range(size):
        total = fma(load(matrix, row + j * LANES), load(vector, first + j * LANES), total)
    return total


@kernel
def _fibre_strains(patch: Any, geometry: Array, deformation: Array, first: int, planes: int, strain: Array) -> None:
    """Plane sections stay plane."""
    axial = splat(patch.stretches) * load(deformation, first)
    curvature = load(deformation, first + LANES)
    for row in range(patch.count):
        fibre = patch.geometry + (1 + FIBRE_FIELDS * row) * LANES
        own = fma(load(geometry, fibre + LANES), curvature, axial)
        if planes == 2:
            own = fma(load(geometry, fibre + 2 * LANES), load(deformation, first + 2 * LANES), own)
        store(strain, patch.fibres + row * LANES, own)


@kernel
def _moments(patch: Any, geometry: Array, values: Array, first: int, lever: int) -> tuple[Vector, Vector, Vector]:
    """The sums over a patch of area times value, and of that times a lever, and times its square."""
    plain = splat(0.0)
    linear = splat(0.0)
    square = splat(0.0)
    for row in range(patch.count):
        fibre = patch.geometry + (1 + FIBRE_FIELDS * row) * LANES
        weighted = load(geometry, fibre) * load(values, first + row * LANES)
        distance = load(geometry, fibre + lever * LANES)
        plain = plain + weighted
        linear = fma(weighted, distance, linear)
        square = fma(weighted * distance, distance, square)
    return plain, linear, square


@kernel
def _add_patch(patch: Any, station: Any, planes: int, geometry: Array, now: Snapshot, work: Work) -> None:
    """Add its fibres to a station's forces, and to its stiffness, which lies where its flexibility will."""
    size = planes + 1
    k = station.flexibility
    stretches = splat(patch.stretches)
    for plane in range(1, size):
        axial, moment, _ = _moments(patch, geometry, work.stress, patch.fibres, plane)
        stretching, coupling, bending = _moments(patch, geometry, work.tangent, 0, plane)
        if plane == 1:
            _add(now.force, station.deformations, stretches * axial)
            _add(now.flexibility, k, stretches * stretching)
        _add(now.force, station.deformations + plane * LANES, moment)
        _add(now.flexibility, k + plane * LANES, stretches * coupling)
        _add(now.flexibility, k + plane * size * LANES, stretches * coupling)
        _add(now.flexibility, k + plane * (size + 1) * LANES, bending)
    if planes == 2:
        product = splat(0.0)
        for row in range(patch.count):
            fibre = patch.geometry + (1 + FIBRE_FIELDS * row) * LANES
            levers = load(geometry, fibre + LANES) * load(geometry, fibre + 2 * LANES)
            product = fma(load(geometry, fibre) * levers, load(work.tangent, row * LANES), product)
        _add(now.flexibility, k + (size + 2) * LANES, product)
        _add(now.flexibility, k + (2 * size + 1) * LANES, product)


@kernel
def _evaluate_station(
    laws: Any, station: Any, planes: int, elements: Elements, now: Snapshot, work: Work, dt: float, least: float
) -> None:
    """Its forces and its stiffness."""
    size = planes + 1
    for entry in range(size * size):
        store(now.flexibility, station.flexibility + entry * LANES, splat(0.0))
    for i in range(size):
        own = station.deformations + i * LANES
        store(now.force, own, splat(0.0))
        store(
            now.flexibility, station.flexibility + i * (size + 1) * LANES, splat(_TRACE) * load(elements.at_rest, own)
        )
    for number in range(station.first_patch, station.end_patch):
        patch = elements.patches[number]
        _fibre_strains(patch, elements.geometry, now.deformation, station.deformations, planes, work.strain)
        _call(laws, patch, elements, work, (work.strain[patch.fibres :], work.stress[patch.fibres :], work.tangent), dt)
        if least > 0:
            lowest = splat(least) * load(elements.geometry, patch.geometry)
            for row in range(patch.count):
                tangent = load(work.tangent, row * LANES)
                store(work.tangent, row * LANES, where_above(tangent, lowest, tangent, lowest))
        _add_patch(patch, station, planes, elements.geometry, now, work)


@kernel
def _condense(beam: Any, elements: Elements, now: Snapshot, misfit: Array) -> None:
    """A force-based beam's stiffness and forces, and what then remains unbalanced at each of its stations."""
    size = beam.planes + 1
    basics = 2 * beam.planes + 1
    gravity = splat(now.factors[GRAVITY])
    for i in range(basics):
        own = beam.deformations + i * LANES
        store(misfit, i * LANES, load(now.deformation, own))
        for j in range(basics):
            store(now.stiffness, beam.stiffness + (i * basics + j) * LANES, splat(0.0))
        store(now.stiffness, beam.stiffness + i * (basics + 1) * LANES, load(elements.end_flexibility, own))

    for number in range(beam.first_station, beam.end_station):
        station = elements.stations[number]
        first = station.deformations
        _invert(now.flexibility, station.flexibility, size)
        for own in range(first, first + size * LANES, LANES):
            store(now.unbalance, own, gravity * load(elements.span_force, own) - load(now.force, own))
        for i in range(basics):
            weight = load(elements.length, first) * _influence(elements, station, i)
            row = station.flexibility + _resultant(i) * size * LANES
            unloaded = load(now.deformation, first + _resultant(i) * LANES)
            unloaded = unloaded + _row_product(now.flexibility, row, now.unbalance, first, size)
            store(misfit, i * LANES, load(misfit, i * LANES) - weight * unloaded)
            for j in range(basics):
                flexibility = load(now.flexibility, row + _resultant(j) * LANES) * _influence(elements, station, j)
                _add(now.stiffness, beam.stiffness + (i * basics + j) * LANES, weight * flexibility)

    _invert(now.stiffness, beam.stiffness, basics)
    for i in range(basics):
        force = _row_product(now.stiffness, beam.stiffness + i * basics * LANES, misfit, 0, basics)
        store(now.force, beam.deformations + i * LANES, force)
        for number in range(beam.first_station, beam.end_station):
            station = elements.stations[number]
            _add(now.unbalance, station.deformations + _resultant(i) * LANES, _influence(elements, station, i) * force)


@kernel
def _integrate(beam: Any, elements: Elements, now: Snapshot) -> None:
    """A displacement-based beam's stiffness and forces."""
    size = beam.planes + 1
    basics = 2 * beam.planes + 1
    for i in range(basics):
        own = beam.deformations + i * LANES
        own_row = beam.stiffness + i * basics * LANES
        store(now.force, own, splat(0.0))
        for j in range(basics):
            store(now.stiffness, own_row + j * LANES, splat(0.0))
        for number in range(beam.first_station, beam.end_station):
            station = elements.stations[number]
            weight = load(elements.length, station.deformations) * _influence(elements, station, i)
            _add(now.force, own, weight * load(now.force, station.deformations + _resultant(i) * LANES))
            row = station.flexibility + _resultant(i) * size * LANES
            for j in range(basics):
                stiffness = load(now.flexibility, row + _resultant(j) * LANES) * _influence(elements, station, j)
                _add(now.stiffness, own_row + j * LANES, weight * stiffness)


@kernel
def evaluate(laws: Any, elements: Elements, now: Snapshot, work: Work, dt: float, least: float) -> None:
    """All forces and stiffnesses at the present deformations.

    If `least` is positive, no law's tangent counts for less than that share of its stiffness at rest.
    """
    for number in range(len(elements.springs)):
        first = number * LANES
        io = now.deformation[first:], now.force[first:], now.stiffness[first:]
        _call(laws, elements.springs[number], elements, work, io, dt)
    for spring in range(elements.first_sway):
        tangent = now.stiffness[spring]
        if least > 0:
            tangent = max(tangent, least * elements.at_rest[spring])
        now.stiffness[spring] = tangent + _TRACE * elements.at_rest[spring]

    for block in range(len(elements.beams)):
        beam = elements.beams[block]
        for number in range(beam.first_station, beam.end_station):
            _evaluate_station(laws, elements.stations[number], beam.planes, elements, now, work, dt, least)
        if beam.displacement_based:
            _integrate(beam, elements, now)
        else:
            _condense(beam, elements, now, work.small)

    for sway in range(elements.first_sway, elements.first_beam, LANES):
        store(now.stiffness, sway, splat(0.0))
    add_product(elements.tension, now.values, now.stiffness[elements.first_sway :])
    for sway in range(elements.first_sway, elements.first_beam, LANES):
        store(now.force, sway, load(now.stiffness, sway) * load(now.deformation, sway))


@kernel
def station_changes(elements: Elements, now: Snapshot, change: Array, small: Array) -> None:
    """Fill in the stations' part of a change of the deformations, from the beams' part."""
    for block in range(len(elements.beams)):
        beam = elements.beams[block]
        size = beam.planes + 1
        basics = 2 * beam.planes + 1
        for i in range(basics):
            if beam.displacement_based:  # its deformations give the stations'; a force-based beam's forces do
                own = load(change, beam.deformations + i * LANES)
            else:
                own = _row_product(
                    now.stiffness, beam.stiffness + i * basics * LANES, change, beam.deformations, basics
                )
            store(small, i * LANES, own)
        for number in range(beam.first_station, beam.end_station):
            station = elements.stations[number]
            for i in range(size):
                store(small, _SECOND + i * LANES, load(now.unbalance, station.deformations + i * LANES))
            for i in range(basics):
                _add(small, _SECOND + _resultant(i) * LANES, _influence(elements, station, i) * load(small, i * LANES))
            for i in range(size):
                if beam.displacement_based:
                    own = load(small, _SECOND + i * LANES)
                else:
                    own = _row_product(now.flexibility, station.flexibility + i * size * LANES, small, _SECOND, size)
                store(change, station.deformations + i * LANES, own)
