"""The builder, sections, damping and damage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.transform import Rotation

import structsim as ss
from structsim.linalg.cholesky import definite_factor
from structsim.model.places import locate

E, G = 206e9, 206e9 / 2.6
BAR = ss.Section(area=1e-2, strong=4e-5, weak=1e-5, torsion=2e-5)


def cantilever(pieces=1, length=3.0, axes=None, **options):
    axes = np.eye(3) if axes is None else axes
    builder = ss.Builder(**options)
    for k in range(pieces + 1):
        builder.node(k, *axes[0] * length * k / pieces)
    builder.support(0)
    for k in range(pieces):
        builder.beam(f"beam/{k}", k, k + 1, BAR, web=axes[2])
    return builder


def flexibility(structure, node, direction):
    row = locate(structure.assembly, [ss.Places(nodes=node, directions=[direction])]).rows.toarray()[0]
    return row @ np.linalg.solve(structure.stiffness_matrix().toarray(), row)


@given(st.integers(0, 10**6))
def test_a_cantilever_deflects_as_the_textbook_says_in_any_orientation(seed):
    axes = Rotation.random(rng=seed).as_matrix()
    beam = cantilever(2, axes=axes).build()
    found = [flexibility(beam, 2, tuple(axis)) for axis in axes]
    np.testing.assert_allclose(found, [3 / (E * 1e-2), 9 / (E * 1e-5), 9 / (E * 4e-5)], rtol=1e-8)
    turns = sum(flexibility(beam, 2, name) for name in ("rx", "ry", "rz"))
    assert turns == pytest.approx(3 / (G * 2e-5) + 3 / (E * 1e-5) + 3 / (E * 4e-5))


@pytest.mark.parametrize("pieces", [100, 300], ids=["dense", "sparse"])
def test_cantilever_frequencies(pieces):
    beam = cantilever(pieces, length=10, plane="xz").build()
    roots = np.array([1.87510407, 4.69409113, 7.85475744])
    expected = roots**2 / (2 * np.pi * 100) * np.sqrt(E * 4e-5 / (7850 * 1e-2))
    modes = beam.modes(3)
    np.testing.assert_allclose(modes.frequencies, expected, rtol=3 / pieces**2)
    np.testing.assert_allclose(modes.shapes.T @ beam.mass_matrix() @ modes.shapes, np.eye(3), atol=1e-6)


@pytest.mark.parametrize(("release", "stiffness"), [({}, 12), ("end", 3), ({"start": ["strong"]}, 3)])
def test_a_release_softens_a_guided_beam(release, stiffness):
    builder = cantilever(plane="xz")
    builder.support(1, "ry")
    beam = builder.build().damaged(members="beam", release=release)
    assert flexibility(beam, 1, "z") == pytest.approx(27 / (stiffness * E * 4e-5))


def test_a_truss_needs_no_rotational_supports():
    builder = ss.Builder(plane="xz")
    for name, x, z in (("a", -3, 0), ("b", 3, 0), ("top", 0, 4)):
        builder.node(name, x, 0, z)
    builder.support(["a", "b"], ["x", "z"])
    builder.truss("left", "a", "top", BAR)
    builder.truss("right", "b", "top", BAR)
    truss = builder.build()
    assert truss.dofs == [("top", "x"), ("top", "z")]
    assert flexibility(truss, "top", "z") == pytest.approx(5 / (2 * E * 1e-2 * 0.8**2))


def test_an_offset_mass_has_fewer_modes_than_dofs():
    builder = cantilever(plane="xz", material=ss.Material(density=0))
    builder.mass(1, 100, offset=(1, 0, 0))
    frequencies = builder.build().modes(5).frequencies
    bending = (27 / 3 + 9 + 3) / (E * 4e-5)  # L^3/3 + L^2 e + L e^2
    np.testing.assert_allclose(frequencies, 1 / (2 * np.pi * np.sqrt(100 * np.array([bending, 3 / (E * 1e-2)]))))


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"box": (0.8, 0.034)}, (0.1042, 0.0102, 0.0102)),  # the stacking paper's Table 1
        ({"h": (0.588, 0.3, 0.012, 0.02)}, (0.0186, 1.133e-3, 9.008e-5)),
        ({"pipe": (0.1683, 0.01)}, (49.7e-4, 1564e-8, 1564e-8, 3128e-8)),  # CHS 168.3 x 10, from the steel tables
        ({"round": 0.02}, (3.1416e-4, 7.854e-9, 7.854e-9, 1.5708e-8)),
        ({"rectangle": (0.2, 0.1)}, (0.02, 6.667e-5, 1.667e-5, 0.229 * 0.2 * 0.1**3)),  # Timoshenko's 0.229
    ],
)
def test_section_properties(section, expected):
    np.testing.assert_allclose(ss.Section(**section).properties[: len(expected)], expected, rtol=3e-3)


def damping_ratios(structure, count):
    modes = structure.modes(count)
    return np.diagonal(modes.shapes.T @ structure.matrices()[1] @ modes.shapes) / (4 * np.pi * modes.frequencies)


def test_damping_is_what_was_asked_for():
    frame = ss.structures.asce(120).damaged("dp2")
    np.testing.assert_allclose(damping_ratios(frame, 120), 0.01, rtol=1e-6)
    ratios = damping_ratios(frame.with_damping(ss.Rayleigh(ratio=0.05, modes=(1, 4))), 5)
    np.testing.assert_allclose(ratios[[0, 3]], 0.05)
    assert ratios[1] < 0.05 < ratios[4]


@given(st.floats(0, 0.99), st.sampled_from(["storey-2", "*/braces", "storey-1/columns/1-10", "beams"]))
def test_a_loss_lowers_no_mass_raises_no_frequency_and_leaves_the_original(loss, members):
    frame = ss.structures.asce(120)
    before = frame.modes().frequencies
    weak = frame.damaged(members=members, loss=loss)
    assert (weak.modes().frequencies <= before * (1 + 1e-10)).all()
    assert (weak.mass_matrix() != frame.mass_matrix()).nnz == 0
    assert (frame.intact == 1).all()


def test_losses_scale_stiffness_and_compound():
    frame = ss.structures.asce()
    weak = frame.damaged([{"members": "*", "loss": 0.5}] * 2)
    np.testing.assert_allclose(weak.modes().frequencies, frame.modes().frequencies / 2)
    np.testing.assert_allclose(weak.loss, 0.75)


def test_a_swap_changes_mass_and_has_no_loss_figure():
    beam = cantilever().build()
    swapped = beam.damaged(members="beam/0", section=ss.Section(area=5e-3, strong=1e-5, weak=1e-5, torsion=1e-5))
    assert swapped.mass_matrix()[0, 0] == pytest.approx(beam.mass_matrix()[0, 0] / 2)
    assert flexibility(swapped, 1, "z") == pytest.approx(4 * flexibility(beam, 1, "z"))
    assert np.isnan(swapped.loss).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.beam("m", 0, "nowhere", BAR), "member 'm': unknown node 'nowhere'"),
        (lambda b: b.beam("m", 1, b.node("twin", 1.5, 0, 0), BAR), "member 'm': it has zero length"),
        (lambda b: b.beam("beam/0", 0, 2, BAR), "defined twice"),
        (lambda b: b.beam("m", 0, 2, BAR, web=(2, 0, 0)), "lies along the member"),
        (lambda b: b.beam("m", 0, 2, ss.Section(area=1)), "make it a truss"),
        (lambda b: b.node("n", 0, float("nan"), 0), "y: should be a finite number"),
        (lambda b: (b.node("loose", 9, 9, 9), b.build()), "nothing holds node 'loose'"),
        (lambda b: (b.truss("t", 2, b.node("tip", 4, 1, 1), BAR), b.build()), "nothing holds node 'tip'"),
        (lambda b: b.build().damaged(members="beam/1", release="start").modes(), "nothing holds node '2'"),
        (lambda b: b.build().damaged(members="beam/0", loss=1).matrices(), "mechanism"),
        (lambda b: b.build().damaged(members="baem", loss=0.1), "unknown member or group 'baem'; choose from beam"),
        (lambda b: b.build().damaged(members="beam", loss=30), "loss: should be less than or equal to 1"),
        (lambda b: b.build().damaged("dp9"), "unknown damage pattern 'dp9'"),
        (lambda b: b.build(damping=2), "damping: should be less than 1"),
        (lambda b: (b.rigid(2, 0), b.build()), "node '0' is supported but follows"),
        (lambda b: ss.Section(box=(0.4, 16)), "do not fit"),
    ],
)
def test_mistakes_say_where(mistake, message):
    with pytest.raises(ss.InputError, match=message):
        mistake(cantilever(2))


@given(st.integers(0, 10**6), st.integers(1, 1500), st.floats(0, 3))
def test_cholesky_solves_any_sparse_definite_system(seed, size, links):
    rng = np.random.default_rng(seed)
    half = sparse.random_array((size, size), density=min(links / size, 1), rng=rng)
    matrix, right = half @ half.T + sparse.eye_array(size), rng.normal(size=(size, 3))
    np.testing.assert_allclose(
        matrix @ definite_factor(matrix, rng.integers(0, size, size)).solve(right), right, atol=1e-10
    )
    assert definite_factor(matrix - 1.01 * matrix.diagonal().min() * sparse.eye_array(size)) is None


@pytest.mark.parametrize("rigid", [False, True])
def test_a_large_frames_lowest_modes_are_those_of_the_dense_solver(rigid):
    frame = ss.structures.frame(
        {"x": [5] * 8, "y": [5] * 8}, [3] * 3, {"box": (0.3, 0.01)}, BAR, 5e5, rigid_floors=rigid
    )
    np.testing.assert_allclose(frame.modes(30).frequencies, frame.basis.modes(30).frequencies, rtol=1e-9)
    with pytest.raises(ss.InputError, match="nothing holds node 'x4-y4-f3'"):
        frame.damaged(members="storey-3/*x4-y4*", loss=1).modes()


def test_a_frequency_that_is_repeated_many_times():
    _, _, stiffness = ss.structures.shear(1, 1e4, storeys=40).matrices()
    twins = ss.structures.matrices(sparse.eye_array(1000), K=sparse.block_diag([stiffness] * 25))
    first, second = ss.structures.shear(1, 1e4, storeys=40).modes(2).frequencies
    np.testing.assert_allclose(twins.modes(30).frequencies, [first] * 25 + [second] * 5)
