"""Results describe the structure: its worst point, its whole band, its weight, and its model's range."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import structsim as ss
from structsim.kernels.peaks import true_peaks
from structsim.solvers import limits
from structsim.units import G
from tests.support import BURST, STEEL, building, error, oscillator

ALL_SOLVERS = pytest.mark.parametrize("solver", ["linear", "newmark", "opensees"])
WEIGHTLESS = ss.Material(density=0)


def run_in(solver, structure, excitation, **options):
    if solver == "linear":
        return ss.simulate(structure.elastic(), excitation, **options)
    return ss.simulate(structure, excitation, solver=solver, **options)


@ALL_SOLVERS
@pytest.mark.parametrize("rigid", [True, False])
def test_drift_is_that_of_the_worst_column(solver, rigid):
    frame = building(material=STEEL, braces={"area": 3e-3, "faces": "south"}, rigid_floors=rigid)
    corners = [f"x{i}-y{j}-f{floor}" for floor in (1, 2) for i in (1, 2) for j in (1, 2)]
    run = run_in(
        solver,
        frame,
        ss.Recorded(records=BURST, pga=2),
        sensors={"nodes": corners, "directions": ["x", "y"]},
        recording={"rate": 200, "store": ["displacement", "drift"]},
        step=0.005,
    )
    heights = np.array([3.5, 3])[:, None, None, None]
    columns = np.diff(run.displacement.reshape(2, 4, 2, -1), axis=0, prepend=0) / heights
    np.testing.assert_allclose(run.results["peak_drift"], np.abs(columns).max(axis=(1, 3)).ravel(), rtol=0.005)
    np.testing.assert_allclose(run.results["rms_drift"], np.sqrt((columns**2).mean(3)).max(1).ravel(), rtol=0.005)
    assert run.results["peak_drift"][0] > 1.5 * np.abs(run.drift[0]).max()


@pytest.mark.parametrize(("pga", "along"), [(20, 1), (30, -1)])
def test_a_symmetric_frames_residual_drift_has_the_same_sign_in_both_solvers(pga, along):
    """Across the shaking, its two sides move apart by the same amount."""
    frame = building(material=STEEL, braces={"area": 3e-3}, rigid_floors=False, gravity=True)
    quake = ss.Recorded(records=BURST, pga=pga, directions="x")
    ours, theirs = (
        run_in(solver, frame, quake, recording={"rate": 50}, step=0.01).results["residual_drift"]
        for solver in ("newmark", "opensees")
    )
    np.testing.assert_allclose(ours, theirs, rtol=0.01)
    assert np.sign(ours).tolist() == [along, 1, along, 1]


@pytest.mark.parametrize("solver", ["newmark", "opensees"])
def test_a_storey_collapses_at_its_edge(solver):
    frame = building(material={"yield_stress": 1e10}, braces={"area": 3e-3, "faces": "south"})
    options = {"recording": {"rate": 50, "store": "drift"}, "step": 0.01, "solver": solver}
    small = ss.simulate(frame, ss.Recorded(records=BURST, pga=1), **options)
    level = 0.22 / small.results["peak_drift"].max()
    assert level * np.abs(small.drift).max() < 0.2
    strong = ss.Recorded(records=ss.Record(BURST.acceleration * level / BURST.pga, BURST.dt))
    assert ss.simulate(frame, strong, **options).status_kind == "collapsed"


def test_a_moving_floor_0_is_the_foot_of_storey_1():
    builder = ss.Builder(material=WEIGHTLESS, plane="xz")
    builder.support(builder.node("soil", 0, 0, -5))
    for number, height in enumerate((0, 3)):
        builder.mass(builder.node(f"f{number}", 0, 0, height), 1000)
        builder.floor(number, f"f{number}")
    builder.beam("pile", "soil", "f0", ss.Section(round=0.3))
    builder.beam("column", "f0", "f1", ss.Section(round=0.3))
    recording = {"duration": 2, "store": ["displacement", "drift"]}
    run = ss.simulate(builder.build(), sensors={"floors": [0, 1]}, recording=recording)
    np.testing.assert_allclose(run.drift, np.diff(run.displacement, axis=0) / 3, atol=1e-9)


def portal(plane):
    def at(x, height):
        return (x, height, 0) if plane == "xy" else (x, 0, height)

    builder = ss.Builder(plane=plane)
    for side, x in (("a", 0), ("b", 5)):
        builder.support(builder.node(f"{side}0", *at(x, 0)))
        builder.mass(builder.node(f"{side}1", *at(x, 3)), 4e4)
        builder.beam(side, f"{side}0", f"{side}1", ss.Section(box=(0.2, 0.01)))
    builder.beam("beam", "a1", "b1", ss.Section(box=(0.3, 0.01)))
    builder.floor(1, ["a1", "b1"])
    return builder.build(gravity=True)


def test_y_is_up_in_the_xy_plane_for_drift_and_for_gravity():
    flat, upright = (
        ss.simulate(portal(plane), ss.Recorded(records=BURST), recording={"store": "drift"}) for plane in ("xy", "xz")
    )
    assert flat.storeys == ("storey-1/x",)
    np.testing.assert_allclose(flat.drift, upright.drift, atol=1e-8)


@given(st.floats(0.01, 0.4), st.floats(0, 2 * np.pi), st.sampled_from([np.float32, np.float64]))
def test_a_peak_is_found_between_samples(frequency, phase, dtype):
    def burst(time):
        return np.exp(-(((time - 200) / 40) ** 2)) * np.cos(2 * np.pi * frequency * time + phase)

    exact = np.abs(burst(np.arange(0, 400, 0.01))).max()
    assert true_peaks(burst(np.arange(400))[None].astype(dtype))[0] == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize("strength", [None, 1e9], ids=["linear", "stepped"])
@pytest.mark.parametrize("rate", [2, 10, 25, 200])
def test_peaks_under_an_earthquake_do_not_depend_on_the_logger(rate, strength):
    omega, zeta, height = 2 * np.pi * 6.2, 0.02, 3
    builder = ss.Builder(material=ss.Material(density=0, yield_stress=strength), plane="xz")
    builder.support(builder.node("base", 0, 0, 0))
    builder.support(builder.node("top", 0, 0, height), ["z", "ry"])
    column = ss.Section(box=(0.3, 0.02))
    builder.beam("column", "base", "top", column)
    builder.mass("top", 12 * WEIGHTLESS.modulus * column.properties.strong / height**3 / omega**2)
    builder.floor(1, "top")
    recording = {"rate": rate, "measure": ["velocity", "drift"]}
    results = ss.simulate(builder.build(zeta), ss.Recorded(records=BURST), recording=recording).results

    time = np.arange(0, BURST.duration, 5e-4)
    ground = np.interp(time, BURST.time, BURST.acceleration)
    dynamics = [[0, 1], [-(omega**2), -2 * zeta * omega]]
    outputs = [[1 / height, 0], [0, 1], dynamics[1]]
    exact = signal.lsim((dynamics, [[0], [-1]], outputs, np.zeros((3, 1))), ground, time)[1].T
    for name, history in zip(("drift", "velocity", "acceleration"), exact, strict=True):
        assert results[f"peak_{name}"][0] == pytest.approx(np.abs(history).max(), rel=0.01)
        assert results[f"rms_{name}"][0] == pytest.approx(history.std(), rel=0.01)


@pytest.mark.parametrize("rate", [1, 10, 14, 50])
def test_white_noise_reaches_a_mode_above_the_recorded_band(rate):
    omega, zeta, psd = 2 * np.pi * 6.2, 0.02, 0.3
    recording = {"rate": rate, "duration": 3000, "measure": "displacement"}
    run = ss.simulate(oscillator(6.2, zeta), ss.WhiteNoise(psd=psd), recording=recording)
    assert run.results["rms_displacement"][0] == pytest.approx(np.sqrt(psd / (8 * zeta * omega**3)), rel=0.03)


def test_structures_that_need_different_grids_get_the_same_noise():
    recording = {"rate": 10, "duration": 60, "store": "excitation"}
    slow, fast = (ss.simulate(oscillator(frequency), recording=recording).excitation for frequency in (1, 30))
    assert error(fast, slow) < 0.01


def test_a_logger_far_too_slow_for_the_structure_is_refused():
    with pytest.raises(ss.InputError, match=r"raise recording\.rate"):
        ss.simulate(oscillator(100), recording={"rate": 0.1})


def leaning_frame(weight, **material):
    """A weightless cantilever, tied to a pinned column that carries all the weight."""
    builder = ss.Builder(material=ss.Material(density=0, **material), plane="xz")
    for name, x in (("frame", 0), ("leaning", 5)):
        builder.support(builder.node(f"{name}-0", x, 0, 0))
        builder.node(f"{name}-1", x, 0, 4)
    builder.beam("column", "frame-0", "frame-1", ss.Section(box=(0.3, 0.012)))
    builder.truss("leaning", "leaning-0", "leaning-1", ss.Section(area=0.1), material=WEIGHTLESS)
    builder.truss("tie", "frame-1", "leaning-1", ss.Section(area=1), material=WEIGHTLESS)
    builder.mass("leaning-1", weight / G)
    builder.floor(1, "leaning-1")
    return builder.build({"ratio": 0.02, "frequencies": (0.5, 5)}, gravity=True)


def test_a_leaning_truss_softens_the_frame():
    weight = 6e5
    stiffness = 3 * WEIGHTLESS.modulus * ss.Section(box=(0.3, 0.012)).properties.strong / 4**3 - weight / 4
    assert leaning_frame(weight).modes(1).periods[0] == pytest.approx(2 * np.pi * np.sqrt(weight / G / stiffness), 1e-4)


def test_both_solvers_let_a_leaning_truss_bring_the_frame_down():
    frame = leaning_frame(6e5, yield_stress=235e6)

    def run(pga, solver):
        quake = ss.Recorded(records="synthetic-near-fault", pga=pga)
        recording = {"rate": 50, "duration": 12, "store": "drift"}
        return ss.simulate(frame, quake, recording=recording, step=0.01, solver=solver)

    ours, theirs = run(1.3, "newmark"), run(1.3, "opensees")
    assert ours.results["yielded"].any()
    assert error(ours.drift, theirs.drift) < 0.002
    assert run(8, "newmark").status_kind == run(8, "opensees").status_kind == "collapsed"


def beam(spans=8, **material):
    builder = ss.Builder(material=ss.Material(**material), plane="xz")
    for node in range(spans + 1):
        builder.node(node, node * 8 / spans, 0.0, 0.0)
    for node in range(spans):
        builder.beam(f"b{node}", node, node + 1, ss.Section(box=(0.2, 0.01)))
    builder.support([0, spans], ["x", "z"])
    return builder.build({"ratio": 0.02, "modes": (1, 2)})


@pytest.mark.parametrize("structure", [beam(), beam(**STEEL), beam(250)], ids=["linear", "yielding", "large"])
def test_a_load_that_reaches_no_sensor_is_refused(structure):
    with pytest.raises(ss.InputError, match=r"the load \(ground/x\) reaches none of the sensors, which read in z"):
        ss.simulate(structure, sensors={"nodes": [2, 4], "directions": "z"})


def test_a_channel_that_the_load_does_not_reach_reads_zero_and_not_round_off():
    frame = ss.structures.asce(120, "symmetric")
    run = ss.simulate(frame, ss.WhiteNoise(at="floors"), recording={"duration": 1})
    across = np.array(["/x" in name for name in run.channels])
    assert not run.acceleration[across].any()
    assert run.acceleration[~across].all()


@pytest.mark.parametrize("measure", [[], ["drift"]])
def test_a_linear_run_says_when_its_drift_is_past_any_elastic_range(measure):
    soft = ss.structures.shear(masses=1e5, stiffnesses=[1e6, 1e6])

    def run(pga, measure):
        quake = ss.Recorded(records="synthetic-near-fault", pga=pga)
        return ss.simulate(soft, quake, recording={"rate": 50, "measure": measure})

    at_limit = limits.ELASTIC_DRIFT / run(1, ["drift"]).results["peak_drift"].max()
    assert run(0.98 * at_limit, measure).warnings == ()
    assert run(1.02 * at_limit, measure).warnings == (limits.TOO_MUCH_DRIFT,)


@ALL_SOLVERS
@pytest.mark.parametrize("share", [0.9, 1.1])
def test_a_run_says_when_a_member_passes_its_euler_load(solver, share):
    section, length = ss.Section(round=0.05), 4
    euler = np.pi**2 * WEIGHTLESS.modulus * section.properties.weak / length**2
    builder = ss.Builder(material=ss.Material(density=0, **STEEL))
    builder.support(builder.node("foot", 0, 0, 0))
    builder.support(builder.node("head", 0, 0, length), ["x", "y"])
    builder.truss("post", "foot", "head", section)
    builder.mass("head", 0.5 * euler / G)
    post = builder.build(0.05, gravity=True)
    slow_push = np.sin(np.linspace(0, np.pi, 50)) ** 2 * (share - 0.5) * euler

    def warnings(direction):
        force = ss.ForceHistory(at={"nodes": "head", "directions": direction}, values=slow_push, dt=0.04)
        return run_in(solver, post, force, recording={"rate": 50}, step=0.005).warnings

    assert warnings("-z") == ((limits.BUCKLED,) if share > 1 else ())
    assert warnings("z") == ()


def test_a_beam_without_storeys_says_when_it_deflects_too_far():
    def warnings(peak):
        impact = ss.Impact(at={"nodes": 4, "directions": "z"}, peak=peak, contact=0.5)
        return ss.simulate(beam(), impact, {"nodes": 4, "directions": "z"}, {"duration": 2}).warnings

    assert warnings(1e4) == ()
    assert warnings(2e6) == (limits.TOO_FAR,)


def test_a_dataset_stores_its_warnings(tmp_path):
    study = ss.Study(
        structure=ss.structures.shear(masses=1e5, stiffnesses=[1e6, 1e6]),
        excitation={"kind": "record", "records": "synthetic-near-fault"},
        recording={"rate": 50},
        sweep={"excitation.pga": [0.01, 5]},
        runs=1,
    )
    with ss.open_dataset(ss.generate(study, tmp_path / "a.h5").path) as data:
        assert data["warning"].tolist() == ["", limits.TOO_MUCH_DRIFT]


def test_a_run_says_when_its_load_did_not_come():
    run = ss.simulate(oscillator(3, 0.2), ss.Knocks(per_minute=1e-6), recording={"duration": 1})
    assert run.warnings == (limits.UNSHAKEN,)
