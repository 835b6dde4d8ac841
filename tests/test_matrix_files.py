"""Matrices as other programs write them, and the ground under a structure that came as matrices."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import structsim as ss
from structsim.readers.matrix_text import parse_matrix

M = np.diag([2000.0, 2000, 1500])
K = 1e6 * np.array([[7.5, -3, 0], [-3, 5, -2], [0, -2, 2]])
HARWELL_BOEING = """Three storeys                                                           KEY
             4             1             1             2             0
RSA                        3             3             5             0
(4I1)           (5I1)           (1P,3D9.2)
1356
12233
 7.50D+06-3.00D+06 5.00D+06
-2.00D+06 2.00D 06
"""
MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% K\n3 3 5\n"
TRIPLES = "1 1 7.5D+06\n2 1 -3.0d6\n2 2 5.0+006\n3 2 -2e6\n3 3 2000000\n"
ABAQUS = "10,1, 10,1, 7.5e6\n20,1, 10,1, -3e6\n20,1, 20,1, 5e6\n30,1, 20,1, -2e6\n30,1, 30,1, 2e6\n"
TEXTS = {
    "rows.txt": "7.5e6 -3e6 0\n-3e6 5e6 -2e6\n0 -2e6 2e6\n",
    "rows.csv": 'Stiffness, N/m\r\n"7.5e6","-3e6","0"\r\n,,\r\n-3e6,5e6,-2e6\r\n0,-2e6,2e6\r\n',
    "german.csv": "7,5E+06;-3E+06;0\n-3E+06;5E+06;-2E+06\n0;-2E+06;2E+06\n",
    "fortran.dat": "# K\n 0.75D+07 -0.3D+07 0.0D+00\n-0.3D+07 0.5D+07 -0.2D+07\n0.0D+00 -0.2D+07 0.2D+07\n",
    "market.mtx": MARKET + TRIPLES,
    "both-triangles.mtx": MARKET.replace("3 3 5", "3 3 7") + TRIPLES + "1 2 -3e6\n2 3 -2e6\n",
    "array.mtx": "%%MatrixMarket matrix array real symmetric\n3 3\n7.5D6\n-3e6\n0\n5e6\n-2e6\n2e6\n",
    "coordinate.mtx": TRIPLES,
    "abaqus.mtx": ABAQUS,
    "K.rsa": HARWELL_BOEING,
    "untitled.hb": "\n" + HARWELL_BOEING.partition("\n")[2],
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", TEXTS)
def test_each_form_of_text(name):
    Path(name).write_bytes(TEXTS[name].encode())
    np.testing.assert_array_equal(ss.structures.matrices(M, K=name).stiffness_matrix().toarray(), K)


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_what_scipy_and_numpy_write_comes_back(tmp_path_factory, seed, size):
    half = sparse.random_array((size, size), density=0.4, rng=seed).toarray()
    matrix = half + half.T + np.eye(size)
    path = tmp_path_factory.mktemp("written") / "K.mtx"
    writers = [
        lambda: scipy.io.hb_write(path, sparse.csc_array(matrix)),
        lambda: scipy.io.mmwrite(path, matrix),
        lambda: scipy.io.mmwrite(path, matrix, symmetry="general"),
        lambda: scipy.io.mmwrite(path, sparse.coo_array(matrix)),
        lambda: np.savetxt(path, matrix, delimiter=","),
    ]
    for write in writers:
        write()
        np.testing.assert_allclose(sparse.csr_array(parse_matrix(path.read_text(), "")).toarray(), matrix)


def test_abaqus_names_its_rows_marks_its_supports_and_omits_rows_without_mass():
    """A cantilever of one element along x, held at node 1, with a mass at its tip."""
    rigidity, length, mass = 2e7, 3.0, 1000.0
    entries = {"1,2, 1,2": 1e36, "1,6, 1,6": 1e36, "2,2, 1,2": -12 * rigidity / length**3}
    entries |= {"2,2, 2,2": 12 * rigidity / length**3, "2,6, 2,2": -6 * rigidity / length**2}
    entries |= {"2,6, 2,6": 4 * rigidity / length}
    Path("STIF1.mtx").write_text("".join(f"{place}, {value:.15e}\n" for place, value in entries.items()))
    Path("MASS1.mtx").write_text(f"1,2, 1,2, 5.0\n2,2, 2,2, {mass}\n")
    beam = ss.structures.matrices(M="MASS1.mtx", K="STIF1.mtx")
    assert beam.dofs == [("2", "y"), ("2", "rz")]
    assert beam.assembly.oriented
    np.testing.assert_allclose(beam.modes().frequencies, np.sqrt(3 * rigidity / length**3 / mass) / (2 * np.pi))


def test_numbered_entries_lose_their_supports_and_regain_their_empty_rows():
    Path("K.mtx").write_text("1 1 1e36\n2 1 -5\n2 2 300\n3 2 -100\n3 3 100\n")
    Path("M.mtx").write_text("2 2 2.0\n")
    chain = ss.structures.matrices(M="M.mtx", K="K.mtx", directions="x")
    assert chain.dofs == [("2", "x"), ("3", "x")]
    np.testing.assert_allclose(chain.modes().frequencies, 10 / (2 * np.pi))


def test_a_workspace_holds_more_than_its_matrices():
    scipy.io.savemat("all.mat", {"M": M, "stiffness": K, "c": 0.05, "k": [4.5e6, 3e6, 2e6], "K_s": 1e6})
    structure = ss.structures.matrices("all.mat")
    np.testing.assert_array_equal(structure.stiffness_matrix().toarray(), K)
    assert (structure.assembly.damping, structure.members) == (None, ("all",))
    scipy.io.savemat("one.mat", {"m": 2.0, "c": 0.3, "k": 50.0})
    assert [matrix[0, 0] for matrix in ss.structures.matrices("one.mat").matrices()] == [2.0, 0.3, 50.0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("K.op4", "", "Nastran's output, from which structsim does not read"),
        ("K.txt", "DMIG    KAAX  0  6  2\n", "Nastran's DMIG, a format that structsim does not read"),
        ("K.mtx", "*USER ELEMENT\n1, 2\n*MATRIX,TYPE=STIFFNESS\n1.0\n", "substructure output, a format that"),
        ("K.txt", "hello\n", "no format that structsim reads"),
        ("K.txt", "1 2\n2 n/a\n", "line 2: 'n/a' is not a number"),
        ("K.mtx", "?" + ABAQUS, r"line 1: '\?10' is not a number"),
        ("K.txt", "1 2\n\n2\n", "line 3 has 1 numbers"),
        ("K.csv", "2,000;0\n0;2,000\n", "decimals or thousands"),
        ("K.mtx", MARKET + TRIPLES.replace("7.5", "7,5"), "line 5 has 3 numbers"),
        ("K.mtx", MARKET + TRIPLES.replace("3 3", "4 3"), r"entry at \(4, 3\)"),
        ("K.mtx", MARKET.replace("real", "pattern"), "pattern"),
        ("K.mtx", ABAQUS + "30,7, 30,7, 1.0\n", "degree of freedom 7"),
        ("K.rse", HARWELL_BOEING.replace("RSA", "RSE"), "only real, assembled"),
        ("K.rsa", HARWELL_BOEING.rpartition("-2")[0], "promises 5 entries, but it holds 3"),
    ],
)
def test_what_cannot_be_read_says_why(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(ss.InputError, match=f"{name}: .*{message}"):
        ss.structures.matrices(M, K=name)


def test_a_ratio_is_not_added_to_a_modal_c():
    modal = ss.structures.matrices(M, K=K, damping=0.05).damping_matrix()
    with pytest.raises(ss.InputError, match="count twice"):
        ss.structures.matrices(M, modal, K, damping=0.05)
    dashpot = np.diag([4000.0, 0, 0])
    both = ss.structures.matrices(M, dashpot, K, damping=0.05).damping_matrix()
    np.testing.assert_allclose(both.toarray(), modal.toarray() + dashpot)


def test_the_ground_does_not_carry_the_strains_of_an_abaqus_element():
    """Node -1 holds a strain, and node -2 is a real point halfway along a bar."""
    strain = "-1,1, -1,1, 9\n1,1, -1,1, 2\n2,1, -1,1, -2\n"
    bar = "-2,1, -2,1, 200\n1,1, -2,1, -100\n2,1, -2,1, -100\n1,1, 1,1, 1e36\n2,1, 2,1, 100\n"
    Path("K.mtx").write_text(strain + bar)
    assert ss.structures.matrices(np.eye(3), K="K.mtx").dofs == [("-2", "x"), ("-1.1", "rx"), ("2", "x")]


def drift_ratios(structure):
    shaking = ss.Recorded(records=ss.Record(np.hanning(100), 0.02))
    return ss.simulate(structure, shaking, recording={"rate": 50, "store": "drift"}).drift


def test_storey_1_is_measured_from_the_ground():
    building = ss.structures.shear([2000, 2000, 1500], [4.5e6, 3e6, 2e6], heights=[6, 3, 3])
    given = {"directions": "x", "coordinates": [[0, 0, z] for z in (106, 109, 112)], "floors": {1: 1, 2: 2, 3: 3}}
    expected = drift_ratios(building)
    found = drift_ratios(ss.structures.matrices(M, K=K, ground_level=100, **given))
    np.testing.assert_allclose(found, expected, atol=1e-9)
    with pytest.raises(ss.InputError, match="give ground_level"):
        drift_ratios(ss.structures.matrices(M, K=K, **given))

    ss.structures.save_matrices(building, "saved.npz")
    floors = {level: f"floor-{level}" for level in (1, 2, 3)}
    np.testing.assert_allclose(drift_ratios(ss.structures.matrices("saved.npz", floors=floors)), expected, atol=1e-9)
    lower = drift_ratios(ss.structures.matrices("saved.npz", floors=floors, ground_level=-6))
    np.testing.assert_allclose(lower[0], expected[0] / 2, atol=1e-9)


def test_a_spreadsheets_error_is_no_comment():
    with pytest.raises(ss.InputError, match="line 2: '#REF!' is not a number"):
        parse_matrix("1,1,2e6\n#REF!,1,-1e6\n2,2,1e6\n", "")
