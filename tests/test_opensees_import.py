"""What `from_opensees` makes of constraints, damping and materials, against closed forms and OpenSees itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse

import structsim as ss
from structsim.commands.constraints import allowed_motion

TIP_STIFFNESS = 3 * 200e9 * 1e-4 / 27


@pytest.fixture
def ops():
    """A cantilever 3 m high in the x-y plane, with 1,000 kg at node 2."""
    ops = ss.load_opensees()
    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.geomTransf("Linear", 1)
    ops.node(1, 0.0, 0.0)
    ops.node(2, 0.0, 3.0, "-mass", 1000.0, 1000.0, 0.0)
    ops.fix(1, 1, 1, 1)
    ops.element("elasticBeamColumn", 1, 1, 2, 1e-2, 200e9, 1e-4, 1)
    return ops


def first_frequency(structure):
    return structure.modes(1).frequencies[0]


def first_ratio(structure):
    shape = structure.modes(1).shapes[:, 0]
    return shape @ structure.damping_matrix() @ shape / (4 * np.pi * first_frequency(structure))


def add_link(ops, material, element="zeroLength"):
    """From a support to the tip, in x."""
    ops.node(9, 0.0 if element == "zeroLength" else -1.0, 3.0)
    ops.fix(9, 1, 1, 1)
    arguments = (1.0, material) if element == "Truss" else ("-mat", material, "-dir", 1)
    ops.element(element, 9, 9, 2, *arguments)


@pytest.mark.parametrize("links", [[(2, 3), (3, 4)], [(2, 4), (4, 3)], [(3, 2), (4, 3)], [(2, 3), (3, 4), (4, 2)]])
def test_a_chain_of_equal_dofs_keeps_all_its_mass(ops, links):
    for tag in (3, 4):
        ops.node(tag, 0.0, 3.0, "-mass", 1000.0, 1000.0, 0.0)
    for leader, follower in links:
        ops.equalDOF(leader, follower, 1, 2, 3)
    found = first_frequency(ss.structures.from_opensees(ops))
    assert found == pytest.approx(np.sqrt(TIP_STIFFNESS / 3000) / (2 * np.pi), rel=1e-12)


def test_hinges_on_a_rigid_floor(ops):
    ops.wipe()
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    ops.geomTransf("Linear", 1, 1.0, 0.0, 0.0)
    ops.geomTransf("Linear", 2, 0.0, 0.0, 1.0)
    ops.uniaxialMaterial("Elastic", 1, 5e6)
    properties = 1e-2, 200e9, 80e9, 1e-5, 1e-4, 2e-4
    corners = [(0.0, 0.0), (6.0, 0.0), (6.0, 4.0), (0.0, 4.0)]
    for tag, corner in enumerate(corners, 1):
        ops.node(tag, *corner, 0.0)
        ops.fix(tag, *[1] * 6)
        ops.node(10 + tag, *corner, 3.0)
        ops.element("elasticBeamColumn", tag, tag, 10 + tag, *properties, 1)
        ops.node(20 + tag, *corner, 3.0, "-mass", *[2000.0 * tag] * 3, 0.0, 0.0, 0.0)
        ops.equalDOF(10 + tag, 20 + tag, 1, 2, 3, 4, 6)
        ops.element("zeroLength", 10 + tag, 10 + tag, 20 + tag, "-mat", 1, "-dir", 5)
    ops.element("elasticBeamColumn", 21, 21, 22, *properties, 2)
    ops.element("elasticBeamColumn", 22, 23, 24, *properties, 2)
    ops.node(99, 2.0, 1.0, 3.0, "-mass", 5e3, 5e3, 0.0, 0.0, 0.0, 2e4)
    ops.fix(99, 0, 0, 1, 1, 1, 0)
    ops.rigidDiaphragm(3, 99, 11, 12, 13, 14)
    structure = ss.structures.from_opensees(ops)
    assert structure.mass_matrix().diagonal()[structure.dofs.index(("99", "x"))] == pytest.approx(25e3)
    assert structure.assembly.ground_level == 0
    ops.constraints("Penalty", 1e15, 1e15)
    np.testing.assert_allclose(structure.modes(3).frequencies, np.sqrt(ops.eigen(3)) / (2 * np.pi), rtol=1e-5)


@given(st.integers(0, 10**6))
def test_the_allowed_motion_is_the_null_space_of_any_constraints(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-2, 3, (6, 12)) * (rng.random((6, 12)) < 0.25)
    rows = np.vstack([rows, rows[0] - rows[1]]).astype(float)
    fixed = rng.random(12) < 0.2
    basis = allowed_motion(sparse.csr_array(rows.T @ rows), fixed, rng.random(12) < 0.5).basis.toarray()
    every = np.vstack([rows, np.eye(12)[fixed]])
    np.testing.assert_allclose(every @ basis, 0, atol=1e-9)
    assert basis.shape[1] == linalg.null_space(every).shape[1]


def test_a_mass_that_ground_shaking_would_miss_is_refused(ops):
    ops.remove("sp", 1, 3)
    ops.node(3, 0.0, 2.0, "-mass", 500.0, 0.0, 0.0)
    ops.rigidLink("beam", 1, 3)
    with pytest.raises(ss.InputError, match="node 3 has mass, and follows a node that is fixed in x"):
        ss.structures.from_opensees(ops)


@pytest.mark.parametrize("dashpot", [0.0, 2000.0])
def test_modal_damping_counts_once(ops, dashpot, tmp_path):
    ops.uniaxialMaterial("Viscous", 1, dashpot, 1.0)
    add_link(ops, 1)
    added = dashpot / (2 * np.sqrt(TIP_STIFFNESS * 1000))
    assert first_ratio(ss.structures.from_opensees(ops, damping=0.03)) == pytest.approx(0.03 + added)
    ops.eigen("-fullGenLapack", 2)
    ops.modalDamping(0.05)
    assert first_ratio(ss.structures.from_opensees(ops, tmp_path / "a.npz")) == pytest.approx(0.05 + added)
    assert first_ratio(ss.structures.matrices(tmp_path / "a.npz")) == pytest.approx(0.05 + added)
    assert ops.nodeVel(2) == [0, 0, 0]
    with pytest.raises(ss.InputError, match="count twice"):
        ss.structures.from_opensees(ops, damping=0.05)
    with pytest.raises(ss.InputError, match="count twice"):
        ss.structures.matrices(tmp_path / "a.npz", damping=0.05)


def test_modal_damping_that_is_in_no_matrix_is_refused(ops):
    ops.eigen("-fullGenLapack", 2)
    ops.modalDampingQ(0.05)
    with pytest.raises(ss.InputError, match="modalDampingQ"):
        ss.structures.from_opensees(ops)


@pytest.mark.parametrize("element", ["zeroLength", "twoNodeLink", "Truss"])
@pytest.mark.parametrize("material", [("Viscous", 1, 2000.0, 1.0), ("Elastic", 1, 0.0, 2000.0)])
def test_a_linear_dashpot_is_in_c(ops, element, material):
    ops.uniaxialMaterial(*material)
    add_link(ops, 1, element)
    assert first_ratio(ss.structures.from_opensees(ops)) == pytest.approx(1000 / np.sqrt(TIP_STIFFNESS * 1000))


@pytest.mark.parametrize("wrapper", [None, "Parallel"])
@pytest.mark.parametrize(
    "material",
    [
        ("ViscousDamper", 1, 1e7, 1e4, 1.0),
        ("Viscous", 1, 1e4, 0.5),
        ("Maxwell", 1, 1e7, 1e4, 1.0, 1.0),
        ("BilinearOilDamper", 1, 1e7, 1e4),
    ],
)
def test_a_damper_that_matrices_cannot_hold_is_refused(ops, material, wrapper):
    ops.uniaxialMaterial(*material)
    assert ss.structures.from_opensees(ops).size == 3  # no element uses it yet
    if wrapper:
        ops.uniaxialMaterial("Elastic", 2, 1e3)
        ops.uniaxialMaterial(wrapper, 3, 2, 1)
    add_link(ops, 3 if wrapper else 1, "twoNodeLink")
    with pytest.raises(ss.InputError, match=f"{material[0]} in element 9"):
        ss.structures.from_opensees(ops, linearise=True)


def test_a_dashpot_in_series_is_refused(ops):
    ops.uniaxialMaterial("Viscous", 1, 1e4, 1.0)
    ops.uniaxialMaterial("Elastic", 2, 1e7)
    ops.uniaxialMaterial("Series", 3, 2, 1)
    add_link(ops, 3)
    with pytest.raises(ss.InputError, match="Viscous in element 9"):
        ss.structures.from_opensees(ops)


@pytest.mark.parametrize(
    "material",
    [("Steel01", 1, 1e4, 1e6, 0.01), ("ElasticPP", 1, 1e6, 0.01), ("Elastic", 1, 1e6, 0.0, 1e5), ("ENT", 1, 1e6)],
)
def test_a_yielding_model_is_made_linear_only_on_request(ops, material):
    ops.uniaxialMaterial(*material)
    add_link(ops, 1)
    with pytest.raises(ss.InputError, match=r"in element 9.*linearise=True"):
        ss.structures.from_opensees(ops)
    found = first_frequency(ss.structures.from_opensees(ops, linearise=True))
    assert found == pytest.approx(np.sqrt((TIP_STIFFNESS + 1e6) / 1000) / (2 * np.pi))


@pytest.mark.parametrize("material", [("Elastic", 1, 200e9), ("Steel02", 1, 3e8, 200e9, 0.01)])
def test_fibres_are_as_linear_as_their_material(ops, material):
    ops.uniaxialMaterial(*material)
    ops.section("Fiber", 1)
    for y in (-0.1, 0.1):
        ops.fiber(y, 0.0, 5e-3, 1)
    ops.beamIntegration("Lobatto", 1, 1, 4)
    ops.element("forceBeamColumn", 2, 1, 2, 1, 1)
    if material[0] == "Steel02":
        with pytest.raises(ss.InputError, match="Steel02 in element 2"):
            ss.structures.from_opensees(ops)
    found = first_frequency(ss.structures.from_opensees(ops, linearise=material[0] == "Steel02"))
    assert found == pytest.approx(np.sqrt(2 * TIP_STIFFNESS / 1000) / (2 * np.pi))


@pytest.mark.parametrize("heights", [[4.0], [4.0, 3.0]])
def test_drift_of_a_2d_model_is_what_opensees_finds(ops, heights, tmp_path):
    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.geomTransf("Linear", 1)
    ops.node(0, 0.0, 10.0)
    ops.fix(0, 1, 1, 1)
    floors = {tag: tag for tag in range(1, len(heights) + 1)}
    for tag, y in zip(floors, 10 + np.cumsum(heights), strict=True):
        ops.node(tag, 0.0, float(y), "-mass", 1000.0, 1000.0, 0.0)
        ops.element("elasticBeamColumn", tag, tag - 1, tag, 1e-2, 200e9, 1e-4, 1)
    ops.rayleigh(0.5, 0.0, 0.0, 0.0)
    ss.structures.from_opensees(ops, tmp_path / "mast.npz")
    pulse = np.hanning(100)
    mast = ss.structures.matrices(tmp_path / "mast.npz", floors=floors)
    ours = ss.simulate(mast, ss.Recorded(records=ss.Record(pulse, 0.02)), recording={"rate": 50, "store": "drift"})

    ops.timeSeries("Path", 1, "-dt", 0.02, "-values", *pulse)
    ops.pattern("UniformExcitation", 1, 1, "-accel", 1)
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    sways = []
    for _ in range(1000):
        ops.analyze(1, 0.002)
        sways.append([ops.nodeDisp(tag, 1) for tag in (0, *floors)])
    np.testing.assert_allclose(np.abs(ours.drift).max(axis=1), np.abs(np.diff(sways) / heights).max(axis=0), rtol=5e-3)


def test_supports_at_two_heights_leave_the_ground_to_the_user(ops):
    ops.uniaxialMaterial("Elastic", 1, 1e6)
    add_link(ops, 1)
    assert ss.structures.from_opensees(ops).assembly.ground_level is None
    assert ss.structures.from_opensees(ops, floors={1: 2}, ground_level=0).assembly.has_storeys


@pytest.mark.parametrize("steps", [0, 5])
def test_loads_and_motion_are_not_taken_for_modal_damping_and_are_left_alone(ops, steps):
    ops.rayleigh(0.3, 0.0, 0.001, 0.0)
    ops.timeSeries("Constant", 1)
    ops.pattern("Plain", 1, 1)
    ops.load(2, 500.0, -1e4, 0.0)
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    ops.analyze(steps, 0.01)
    state = ops.getTime(), ops.nodeDisp(2), ops.nodeVel(2), ops.nodeAccel(2)
    omega = np.sqrt(TIP_STIFFNESS / 1000)
    found = first_ratio(ss.structures.from_opensees(ops, damping=0.01))
    assert found == pytest.approx(0.01 + 0.15 / omega + 0.0005 * omega)
    assert (ops.getTime(), ops.nodeDisp(2), ops.nodeVel(2), ops.nodeAccel(2)) == state
