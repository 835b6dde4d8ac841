"""Sections with laws, links, hinges, gravity loads and their damage, against hand calculations."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import structsim as ss
from structsim.model.integration import lobatto
from structsim.model.patches import patches, rigidity
from structsim.studies.identity import structure_digest

CONCRETE = {"rectangle": (0.5, 0.4), "concrete": 30e6, "steel": 420e6, "bars": (8, 0.02)}
SHAPE = {"h": (0.4, 0.2, 0.01, 0.016)}
WEIGHTLESS = {"density": 0}
HEIGHT = 3.0
BENDING = 206e9 * ss.Section(**SHAPE).properties.strong


def cantilever(section=SHAPE, material=WEIGHTLESS, **options):
    builder = ss.Builder(material=material, plane="xz")
    builder.support(builder.node("foot", 0, 0, 0))
    builder.mass(builder.node("top", 0, 0, HEIGHT), 5e3)
    builder.beam("column", "foot", "top", section, **options)
    builder.floor(1, "top")
    return builder.build()


def flexibility(structure, node="top", direction="x"):
    dof = structure.dofs.index((node, direction))
    return np.linalg.inv(structure.stiffness_matrix().toarray())[dof, dof]


def portal(**options):
    return ss.structures.frame([6], [3.5, 3.5], SHAPE, SHAPE, 2e4, **options)


def test_a_concrete_section_is_its_transformed_section():
    section = ss.Section(**CONCRETE, layers=100)
    bar = np.pi * 0.01**2
    cover, core, bars = patches(section, ss.Material())
    assert cover.fibres[:, 0].sum() + core.fibres[:, 0].sum() == pytest.approx(0.2)
    assert len(bars.fibres) == 8
    stretching, strong, _ = rigidity(section, ss.Material()).diagonal()
    assert stretching == pytest.approx(30e9 * 0.2 + 200e9 * 8 * bar)
    assert strong == pytest.approx(30e9 * 0.4 * 0.5**3 / 12 + 200e9 * 6 * bar * 0.2**2, rel=1e-3)
    column = cantilever(section, ss.Material())
    assert flexibility(column) == pytest.approx(HEIGHT**3 / (3 * strong))
    assert column.mass_matrix().diagonal().max() == pytest.approx(5e3 + 2500 * 0.2 * HEIGHT / 2)


@pytest.mark.parametrize("count", range(3, 11))
def test_lobatto_points_integrate_their_polynomials(count):
    places, weights = lobatto(count)
    degree = 2 * count - 3
    assert weights @ places**degree == pytest.approx(1 / (degree + 1))


@pytest.mark.parametrize("shape", [SHAPE, {"box": (0.3, 0.2, 0.01)}, {"pipe": (0.3, 0.01)}, {"round": 0.1}])
def test_a_shape_in_layers_has_its_own_properties(shape):
    section = ss.Section(**shape, layers=7)
    (patch,) = patches(section, ss.Material(law={"kind": "smooth-steel", "yield_stress": 355e6}))
    area, y, z = patch.fibres.T
    assert (area.sum(), area @ z**2, area @ y**2) == pytest.approx(section.properties[:3])


def test_a_semi_rigid_joint_is_a_spring_in_series_and_stays_linear():
    column = cantilever(hinges=2e7, hinged="start")
    assert not column.nonlinear
    assert column.members == ("column", "column-start")
    assert flexibility(column) == pytest.approx(HEIGHT**3 / (3 * BENDING) + HEIGHT**2 / 2e7)
    loose = column.damaged(members="hinges", loss=0.5)
    assert flexibility(loose) == pytest.approx(HEIGHT**3 / (3 * BENDING) + HEIGHT**2 / 1e7)


def test_a_skew_hinge_turns_about_its_own_axis():
    builder = ss.Builder(material=WEIGHTLESS)
    builder.support(builder.node("wall", 0, 0, 0))
    builder.mass(builder.node("tip", 3, 4, 0), 100)
    builder.beam("beam", "wall", "tip", SHAPE, hinges=2e7, hinged="start")
    assert flexibility(builder.build(), "tip", "z") == pytest.approx(5**3 / (3 * BENDING) + 5**2 / 2e7)


def test_plastic_hinges_keep_the_frames_stiffness_and_take_its_plastic_moment():
    hinges = {part: {"kind": "bilinear"} for part in ("beams", "columns")}
    hinged = portal(material={"yield_stress": 345e6}, hinges=hinges)
    assert hinged.modes(1).frequencies == pytest.approx(portal().modes(1).frequencies, rel=0.01)
    assert hinged.elastic().modes(3).frequencies == pytest.approx(hinged.modes(3).frequencies)
    assert hinged.nonlinear
    assert not hinged.elastic().nonlinear
    plastic_modulus = 0.2 * 0.016 * 0.384 + 0.01 * 0.368**2 / 4
    assert hinged.frame.members[1].laws[0].strength == pytest.approx(345e6 * plastic_modulus, rel=1e-3)


def test_a_link_between_nodes_apart_takes_no_force_from_a_rigid_motion():
    builder = ss.Builder(check_units=False)
    for name, place in (("a", (0, 0, 0)), ("b", (1, 2, 3))):
        builder.mass(builder.node(name, *place), 1)
    springs = dict(zip(("x", "y", "z", "rx", "ry", "rz"), range(1, 7), strict=True))
    builder.link("between", "a", "b", **springs)
    builder.link("ground", "a", **springs)
    structure = builder.build()
    between, _ = structure.assembly.stiffness.parts(np.ones(2))
    turn = np.array([0.3, -0.2, 0.5])
    assert between @ np.concatenate([np.zeros(3), turn, np.cross(turn, (1, 2, 3)), turn]) == pytest.approx(0, abs=1e-12)
    assert np.linalg.matrix_rank(between.toarray()) == 6


def test_soil_springs_and_a_tuned_mass_give_the_textbook_frequencies():
    tuned = ss.structures.shear(1e5, 1e5 * (2 * np.pi) ** 2, tuned_mass={"mass": 2e3, "frequency": 1, "damping": 0.1})
    ratio = 0.02
    squares = 1 + ratio / 2 + np.array([-1, 1]) * np.sqrt(ratio + ratio**2 / 4)
    assert tuned.modes().frequencies == pytest.approx(np.sqrt(squares))
    on_soil = portal(soil={"horizontal": 1e3}, material=WEIGHTLESS, check_units=False)
    assert on_soil.modes(1).frequencies == pytest.approx(np.sqrt(2e3 / 4e4) / (2 * np.pi), rel=1e-3)
    assert on_soil.groups["soil"] == ("soil/x1", "soil/x2")


def test_a_line_load_bends_a_beam_and_adds_no_mass():
    builder = ss.Builder(material=WEIGHTLESS, plane="xz")
    builder.support(builder.node("wall", 0, 0, 0))
    builder.mass(builder.node("tip", 4, 0, 0), 100)
    builder.beam("beam", "wall", "tip", SHAPE, load=1e4)
    builder.load("tip", 2e4)
    beam = builder.build(gravity="loads")
    tip = beam.dofs.index(("tip", "z"))
    assert -beam.sag[tip] == pytest.approx(1e4 * 4**4 / (8 * BENDING) + 2e4 * 4**3 / (3 * BENDING))
    assert beam.mass_matrix().diagonal().max() == 100
    assert builder.build(gravity=True).sag[tip] - beam.sag[tip] == pytest.approx(-980.665 * 4**3 / (3 * BENDING))
    with pytest.raises(ss.InputError, match="loads need gravity"):
        builder.build()


def test_a_loosened_joint_and_a_scoured_foot():
    column = cantilever()
    loose = column.damaged(members="column", loosened=0.5, at="start")
    assert flexibility(loose) == pytest.approx(HEIGHT**3 / (3 * BENDING) + HEIGHT**2 * HEIGHT / (4 * BENDING))
    scoured = column.damaged(members="column", scour=1.0)
    assert flexibility(scoured) == pytest.approx((HEIGHT + 1) ** 3 / (3 * BENDING))
    assert not loose.nonlinear
    assert np.isnan([loose.loss, scoured.loss]).all()
    cracked = column.damaged(members="column", crack=0.3)
    assert cracked.nonlinear
    assert flexibility(cracked) == flexibility(column)


def test_tables_take_links_hinges_and_loads():
    nodes = [{"name": "foot", "x": 0, "z": 0, "support": "x z"}, {"name": "top", "x": 0, "z": HEIGHT, "mass": 5e3}]
    members = [{"start": "foot", "end": "top", "section": "s", "hinges": "joint", "hinged": "start"}]
    links = [{"name": "soil", "start": "foot", "direction": "ry", "law": "rocking"}]
    laws = {"joint": 2e7, "rocking": {"kind": "bilinear", "stiffness": 5e7, "strength": 1e5}}
    column = ss.structures.tables(nodes, members, sections={"s": SHAPE}, links=links, laws=laws)
    assert flexibility(column) == pytest.approx(HEIGHT**3 / (3 * BENDING) + HEIGHT**2 * (1 / 2e7 + 1 / 5e7))


def test_what_is_new_counts_in_a_structures_identity():
    column = cantilever(material={"yield_stress": 345e6})
    others = [column.damaged(members="column", **{key: 0.2}) for key in ("strength_loss", "loosened", "scour")]
    assert len({structure_digest(structure) for structure in (column, *others)}) == 4


def test_hinges_are_drawn():
    hinged = portal(hinges={"beams": 2e7}).damaged(members="storey-1/beams/x1_x2-start", loss=0.5)
    ax = ss.plot_structure(hinged, ax=Figure().add_subplot())
    assert sorted(len(line.get_xdata()) for line in ax.lines if line.get_fillstyle() == "none") == [1, 3]
    (ax,) = ss.plot_modes(hinged, 1, axes=Figure().add_subplot())
    assert np.isfinite(ax.dataLim.bounds).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ss.Section(**CONCRETE | {"concrete": 30}), "30 MPa"),
        (lambda: ss.Section(**CONCRETE | {"steel": 420}), "MPa"),
        (lambda: ss.Section(**CONCRETE | {"bars": (8, 20)}), "20 mm as 0.02"),
        (lambda: ss.Section(**CONCRETE | {"bars": (7, 0.02)}), "even number"),
        (lambda: ss.Section(**CONCRETE, cover=40), "in metres"),
        (lambda: ss.Section(rectangle=(0.5, 0.4), concrete=30e6), "with concrete, steel and bars"),
        (lambda: cantilever(CONCRETE | {"rectangle": (500, 400)}), "Is the section in mm"),
        (lambda: cantilever(hinges={"kind": "bilinear"}), "give the hinges a strength"),
        (lambda: cantilever(hinges={"kind": "bilinear", "strength": 0.3}), "kN"),
        (lambda: cantilever(hinges=2e7, release="end"), "both a hinge and a release"),
        (lambda: cantilever().damaged(members="column", strength_loss=0.2), "members with a strength"),
        (lambda: cantilever(CONCRETE).damaged(members="column", crack=0.2), "elastic members"),
        (lambda: cantilever().damaged(members="column", scour=150), "in metres"),
        (lambda: portal().damaged(members="storey-2/columns", scour=1), "stands on a support"),
        (lambda: portal(braces={"area": 1e-3, "buckle": True}), "yield_stress"),
        (lambda: portal(isolators=2e3, material=WEIGHTLESS), "own weight"),
        (lambda: ss.structures.shear(1e5, 1e8, strengths=0.5), "kN"),
    ],
)
def test_bad_input_says_how_to_mend_it(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()
