"""The lab frame, and the ways in for the user's own structure."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from matplotlib.figure import Figure
from scipy import sparse

import structsim as ss
from structsim.readers.matrices import read_variables
from structsim.studies.loading import bundled_names

COLUMN, BEAM = {"box": (0.4, 0.016)}, {"h": (0.5, 0.2, 0.01, 0.016)}
M, K = np.diag([2.0, 2, 1]), 100 * np.array([[7.0, -3, 0], [-3, 5, -2], [0, -2, 2]])
TOP = 100 * np.array([[0.0, 0, 0], [0, 2, -2], [0, -2, 2]])


def building(**options):
    design = {"bays": {"x": [6, 4], "y": [5]}, "storeys": [4, 3], "columns": COLUMN, "beams": BEAM, "floor_mass": 9e4}
    return ss.structures.frame(**design | options)


def test_lab_frequencies_match_an_independent_model():
    expected = [(48.08, 48.68, 73.08), (46.82, 47.44, 71.22), (47.14, 47.75, 71.67)]
    expected += [(47.59, 48.19, 72.35), (47.98, 48.59, 73.00), (45.02, 45.88, 69.28)]
    states = ss.load_study("lab").states
    assert list(states) == ["healthy", "dp1", "dp2", "dp3", "dp4", "dp5"]
    np.testing.assert_allclose([state.modes(3).frequencies for state in states.values()], expected, rtol=4e-4)
    assert (states["healthy"].size, np.isnan(states["dp5"].loss).sum()) == (24, 2)
    assert len(ss.simulate(ss.structures.lab(), recording={"duration": 1}).channels) == 16


@pytest.mark.parametrize("storeys", [1, 7, 900])
def test_a_uniform_shear_building(storeys):
    frequencies = ss.structures.shear(3e4, 5e7, storeys=storeys).modes(7).frequencies
    odd = 2 * np.arange(1, len(frequencies) + 1) - 1
    np.testing.assert_allclose(
        frequencies, np.sqrt(5e7 / 3e4) * np.sin(odd * np.pi / (4 * storeys + 2)) / np.pi, rtol=1e-8
    )


def test_a_shear_buildings_matrices_are_the_textbooks():
    mass, _, stiffness = ss.structures.shear([2, 2, 1], [400, 300, 200], heights=[4, 3, 3]).matrices()
    np.testing.assert_allclose([mass.toarray(), stiffness.toarray()], [M, K])


@pytest.mark.parametrize(("base", "factor"), [("fixed", 12), ("pinned", 3)])
@pytest.mark.parametrize(
    ("layout", "braced"), [(None, 0), ("diagonal", 16 / 125), ("x", 32 / 125), ("chevron", 8 / 13**1.5)]
)
def test_a_portal_with_a_stiff_beam(base, factor, layout, braced):
    stiff, slender = {"area": 1e3, "strong": 1e3, "weak": 1e3}, {"area": 1e3, "strong": 1e-4, "weak": 1e-5}
    braces = layout and {"area": 1e-4, "layout": layout}
    portal = ss.structures.frame([4], [3], slender, stiff, 1e4, braces=braces, base=base, material={"density": 0})
    stiffness = 206e9 * (2 * factor * 1e-4 / 27 + 1e-4 * braced)
    assert portal.modes(1).frequencies[0] == pytest.approx(np.sqrt(stiffness / 1e4) / (2 * np.pi), rel=1e-5)


def test_a_frame_carries_its_floor_mass_and_braces_the_faces_asked_for():
    bare = building(material={"density": 0}, floor_mass=[9e4, 6e4])
    assert bare.mass_matrix().diagonal()[[0, 1, 3, 4]] == pytest.approx([9e4, 9e4, 6e4, 6e4])
    braced = building(braces={"area": 2e-3, "faces": "North", "bays": 2, "storeys": [1]})
    assert braced.groups["braces"] == ("storey-1/braces/north/2a", "storey-1/braces/north/2b")
    ends = [braced.frame.coordinates[[m.start, m.end]] for m in braced.frame.members if m.truss]
    np.testing.assert_array_equal(ends, [[[6, 5, 0], [10, 5, 4]], [[10, 5, 0], [6, 5, 4]]])
    assert building(braces=ss.Section(area=2e-3), rigid_floors=False).size == 72


NODES = "name,x,z,support,mass\nA,0,0,fixed,\nB,0,3,,1000.5\nC,4,3,,1000\nD,4,0,pinned,\n"
MEMBERS = "start,end,section,area,group\nA,B,box,,posts\nB,C,box,,\nD,C,box,,posts\nA,C,,0.001,\n"


def portal(tmp_path, nodes=NODES, members=MEMBERS):
    (tmp_path / "n.csv").write_text(nodes, encoding="utf-8")
    (tmp_path / "m.csv").write_text(members, encoding="utf-8")
    return ss.structures.tables(tmp_path / "n.csv", tmp_path / "m.csv", sections={"box": {"box": (0.2, 0.1, 0.01)}})


def built_portal():
    builder, box = ss.Builder(plane="xz"), ss.Section(box=(0.2, 0.1, 0.01))
    for name, x, z in (("A", 0, 0), ("B", 0, 3), ("C", 4, 3), ("D", 4, 0)):
        builder.node(name, x, 0, z)
    builder.support("A")
    builder.support("D", ["x", "z"])
    builder.mass("B", 1000.5)
    builder.mass("C", 1000)
    for start, end in ("AB", "BC", "DC"):
        builder.beam(start + end, start, end, box)
    builder.truss("AC", "A", "C", ss.Section(area=1e-3))
    return builder.build()


@pytest.mark.parametrize(
    "nodes",
    [
        NODES,
        "\ufeffPortal frame, 2 bays\n;;\n"
        + NODES.replace(",", ";").replace(".", ",").upper().replace("\n", "\r\n\r\n"),
        "Node\tX (mm)\tZ [mm]\tSupport\tMass (t)\tNotes\n"
        "A\t0\t0\tx z ry\t\tleft\nB\t0\t3000\t\t1.0005\nC\t4000\t3000\t\t1\nD\t4000\t0\tpinned",
        NODES.replace("name,x,z", "name,x,y"),
    ],
)
def test_tables_give_what_the_builder_does(tmp_path, nodes):
    structure = portal(tmp_path, nodes)
    np.testing.assert_allclose(structure.modes().frequencies, built_portal().modes().frequencies)
    assert structure.groups["posts"] == ("A-B", "D-C")
    assert ss.simulate(structure, recording={"duration": 1}).inputs == ("ground/x",)


def test_tables_from_data_frames(tmp_path):
    expected = portal(tmp_path).modes().frequencies
    nodes, members = pd.read_csv(tmp_path / "n.csv"), pd.read_csv(tmp_path / "m.csv")
    structure = ss.structures.tables(nodes, members, sections={"box": ss.Section(box=(0.2, 0.1, 0.01))})
    np.testing.assert_allclose(structure.modes().frequencies, expected)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"nodes": NODES.replace("mass", "mas")}, "n.csv: line 3: unknown column 'mas'"),
        ({"nodes": NODES.replace("C,4", "C,four")}, "n.csv: line 4: x holds 'four'"),
        ({"nodes": NODES.replace(",", ";").replace("1000.5", "12.500")}, "decimals or thousands"),
        ({"nodes": NODES.replace("C,4,3", "C,4,")}, "n.csv: line 4: z has no value"),
        ({"nodes": NODES.replace("C,4", "B,4")}, "line 4: node 'B' is defined twice"),
        ({"nodes": NODES.replace("name,x", "name,x (yards)")}, "unknown unit of x"),
        ({"nodes": NODES.replace("pinned", "roller")}, "line 5: support"),
        ({"nodes": NODES.partition("\n")[2]}, "no header row"),
        ({"members": MEMBERS.replace("B,C,box", "B,Q,box")}, "m.csv: line 3: member 'B-Q': unknown node 'Q'"),
        ({"members": MEMBERS.replace("B,C,box", "B,C,tube")}, "line 3: unknown section 'tube'"),
    ],
)
def test_a_mistake_in_a_table_names_its_line(tmp_path, tables, message):
    with pytest.raises(ss.InputError, match=re.escape(message)):
        portal(tmp_path, **tables)


def test_matrices_from_every_kind_of_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("dense.npz", m=M, stiffness=K, K_top=TOP)
    scipy.io.savemat("all.mat", {"M": M, "K": sparse.csc_array(K), "k": 3.0, "K_top": TOP, "directions": "x"})
    sparse.save_npz("K.npz", sparse.csr_array(K))
    np.save("M.npy", M)
    for name, matrix in (("M", M), ("K", K), ("top", TOP)):
        scipy.io.mmwrite(f"{name}.mtx", sparse.coo_array(matrix), symmetry="symmetric")
    expected = ss.structures.shear([2, 2, 1], [400, 300, 140]).modes().frequencies
    for structure in (
        ss.structures.matrices(M, None, K, members={"top": TOP}),
        ss.structures.matrices("dense.npz"),
        ss.structures.matrices(file="all.mat"),
        ss.structures.matrices("M.npy", K="K.npz", members={"top": "top.mtx"}),
        ss.structures.matrices(M="M.mtx", K="K.mtx", members={"top": TOP}),
    ):
        np.testing.assert_allclose(structure.damaged(members="top", loss=0.3).modes().frequencies, expected)


def test_a_saved_structure_takes_the_same_damage(tmp_path):
    frame, damage = ss.structures.asce(120), {"members": "storey-2/braces", "loss": 0.4}
    ss.structures.save_matrices(frame, tmp_path / "frame.npz")
    again = ss.structures.matrices(tmp_path / "frame.npz", damping=0.01)
    options = {"sensors": {"nodes": "floor-4", "directions": ["x", "y"]}, "recording": {"duration": 2}}
    first, second = (ss.simulate(s.damaged(damage), ss.WhiteNoise(at="ground"), **options) for s in (frame, again))
    np.testing.assert_allclose(first.acceleration, second.acceleration, atol=1e-5)


def test_matrix_format_version_1_opens():
    stored = ss.structures.matrices(Path(__file__).with_name("fixtures") / "matrices-v1.npz")
    np.testing.assert_allclose(stored.damaged(members="storey-3", loss=0.5).stiffness_matrix().toarray(), K - TOP / 2)
    assert stored.dofs[2] == ("floor-3", "x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"K": K[:2]}, "K is not square"),
        ({"K": np.triu(K)}, "K is not symmetric"),
        ({"C": K * np.nan}, "C is not finite"),
        ({"K": K[:2, :2]}, "K and M disagree in size"),
        ({"M": M + 3 * (1 - np.eye(3))}, "M is not positive semi-definite"),
        ({"C": -M}, "C is not positive semi-definite"),
        ({"K": TOP}, "mechanism"),
        ({"members": {"top": TOP[:2, :2]}}, "K_top and M disagree in size"),
        ({"members": {"top": 1000 * TOP}}, "add up to more than K"),
        ({"members": {"top": -TOP}}, "check its sign"),
        ({"nodes": ["a", "a", "b"]}, "both node 'a' in x"),
        ({"directions": ["x", "y"]}, "directions has 2 items"),
        ({"K": None}, "give K"),
        ({"K": "K.xlsx"}, "a workbook, from which structsim does not read"),
        ({"K": "pickled.npz"}, "cannot be read"),
        ({"K": "junk.mat"}, "cannot be read"),
        ({"K": "huge.mtx"}, "promises 99,999,999,999 entries, but it holds 1"),
    ],
)
def test_bad_matrices_say_which(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    np.savez("pickled.npz", K=np.array([{}]))
    Path("junk.mat").write_text("junk" * 100)
    Path("huge.mtx").write_text("%%MatrixMarket matrix coordinate real general\n5 5 99999999999\n1 1 1\n")
    with pytest.raises(ss.InputError, match=message):
        ss.structures.matrices(**{"M": M, "K": K} | options)


def test_matrices_never_guess_a_direction():
    with pytest.raises(ss.InputError, match="needs the direction of each row"):
        ss.simulate(ss.structures.matrices(M, K=K))
    with pytest.raises(ss.InputError, match="no row for 2 in y"):
        ss.simulate(ss.structures.matrices(M, K=K, directions="x"), sensors={"nodes": 2, "directions": "y"})


@pytest.mark.parametrize("name", sorted(set(bundled_names()) - {"model", "opensees", "tower", "tower-stress"}))
def test_every_template_runs_and_reports(cli, name):
    cli("structsim", "init", name, "-o", "study.toml")
    names = json.loads(cli("structsim", "members", "study.toml", "--json").out)
    assert set(names["members"]) >= {member for members in names["locations"].values() for member in members}
    assert names["members"][0] in cli("structsim", "members", "study.toml").out
    cli("structsim", "generate", "study.toml", "-o", "data.h5", "--set", "runs=2")
    cli("structsim", "report", "data.h5", "-o", "report.html")
    assert Path("report.html").read_text(encoding="utf-8").count("<figure>") >= (3 if name == "matrices" else 4)
    if name == "incremental":
        assert {"Fragility", "Against height"} <= set(
            re.findall("<h2>(.*?)</h2>", Path("report.html").read_text("utf-8"))
        )


@pytest.mark.parametrize("projection", [None, "3d"])
def test_pictures_go_on_the_axes_given(projection):
    frame = ss.structures.asce().damaged("dp5")
    first, *others = Figure().subplots(1, 3, subplot_kw={"projection": projection})
    assert ss.plot_structure(frame, ax=first) is first
    assert [text.get_text() for text in first.get_legend().texts] == ["100% loss", "altered", "sensor"]
    assert len(first.lines[-1].get_xdata()) == 16
    assert ss.plot_modes(frame, [1, 3], axes=others) == others
    assert others[1].get_title() == "mode 3: 15.68 Hz"
    first.figure.draw_without_rendering()


def test_a_matlab_v73_file_is_read():
    sample = Path(scipy.io.matlab.__file__).parent / "tests/data/testhdf5_7.4_GLNX86.mat"
    np.testing.assert_allclose(read_variables(sample)["testdouble"], np.arange(9) * np.pi / 4)
