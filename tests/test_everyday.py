"""Everyday loads and sensors, each against its formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import structsim as ss
from structsim.kernels.delay import REACH, delayed
from structsim.model.lane import lane_of
from tests.support import BURST, STEEL, arrays, building, error, oscillator

MASS = {"nodes": "mass"}
GIRDER = ss.Section(box=(1.0, 0.02))
RIGIDITY = 206e9 * GIRDER.properties.strong


def loads(structure, excitation, rate=100, duration=200, seed=0):
    recording = {"rate": rate, "duration": duration, "store": "excitation"}
    return ss.simulate(structure, excitation, recording=recording, seed=seed).excitation


def test_ambient_noise_has_its_density_and_moves_an_oscillator_by_the_closed_form():
    omega, zeta = 2 * np.pi * 3, 0.02
    noise = ss.Ambient(at=MASS, psd=7, spread=0, colour=0)
    recording = {"rate": 50, "duration": 8000, "store": ["displacement", "excitation"]}
    run = ss.simulate(oscillator(3, zeta), noise, recording=recording)
    frequency, density = signal.welch(run.excitation[0], 50, nperseg=50)
    np.testing.assert_allclose(density[(frequency > 1) & (frequency < 20)], 7, rtol=0.04)
    assert run.displacement.var() == pytest.approx(7 / (8 * zeta * omega**3), rel=0.05)


@pytest.mark.parametrize("own_colour", [False, True])
def test_each_run_draws_its_places_sizes_and_colour(own_colour):
    frame = ss.structures.asce()
    plain, coloured = (
        np.array([loads(frame, noise, 250, 8, seed) for seed in range(30)])
        for noise in (ss.Ambient(psd=1, colour=0), ss.Ambient(psd=1, spread=0, own_colour=own_colour))
    )
    acting = plain.any(axis=2)
    assert (acting.sum(axis=1) == 8).all()
    assert acting.mean(axis=0) == pytest.approx(np.full(16, 0.5), abs=0.3)
    assert np.log(plain.std(axis=2)[acting]).std() == pytest.approx(0.7, rel=0.1)
    frequency, density = signal.welch(coloured[coloured.any(axis=2)], 250, nperseg=250)
    decibels = 10 * np.log10(density[:, (frequency >= 45) & (frequency <= 55)].mean(axis=1)).reshape(30, 8)
    assert decibels.std() == pytest.approx(5, rel=0.2)
    assert (decibels.std(axis=1).mean() > 3) == own_colour


MIX = [ss.Ambient(), ss.Machines(), ss.Knocks(per_minute=30), ss.Footsteps(per_minute=20), ss.Wind(speed=2)]


@pytest.mark.parametrize("mix", [MIX, [ss.Ambient(at="ground"), ss.Machines(at="ground")]], ids=["forces", "ground"])
def test_the_spectral_solver_agrees_with_the_recurrence_in_time(mix):
    frame = building(damping=0.05)
    recording = {"rate": 100, "duration": 20, "store": ["acceleration", "displacement", "drift", "excitation"]}
    without_a_spectrum = ss.WhiteNoise(at=mix[0].resolved(frame).at, psd=1e-30)
    spectral, stepped = (ss.simulate(frame, each, recording=recording) for each in (mix, [*mix, without_a_spectrum]))
    for name in recording["store"]:
        assert error(getattr(stepped, name)[:, 300:], getattr(spectral, name)[:, 300:]) < 0.003


def test_a_yielding_frame_and_its_damaged_twin_get_the_same_everyday_load():
    frame = building(material=STEEL, damping=0.05)
    assert error(loads(frame.with_damping(0.03), MIX, duration=5), loads(frame.elastic(), MIX, duration=5)) < 0.02


def test_a_machine_drives_the_steady_response_of_its_harmonics():
    machine = ss.Machines(at=MASS, count=1, frequency=4, amplitude=6, harmonics=3)
    run = ss.simulate(oscillator(5), machine, recording={"rate": 100, "duration": 50, "store": "displacement"})
    s, omega = 2j * np.pi * np.array([4, 8, 12]), 2 * np.pi * 5
    amplitudes = np.abs(np.fft.rfft(run.displacement[0]))[[200, 400, 600]] / 2500
    np.testing.assert_allclose(amplitudes, 6 / np.arange(1, 4) / np.abs(s**2 + 0.1 * omega * s + omega**2), rtol=0.005)


def test_knocks_have_the_density_of_campbells_theorem():
    force = loads(oscillator(5), ss.Knocks(at=MASS, per_minute=120, impulse=3, contact=0.03), duration=1500)
    frequency, density = signal.welch(force[0], 100, nperseg=100)
    cycles = 0.03 * frequency[2:35]
    half_sine = np.cos(np.pi * cycles) / (1 - 4 * cycles**2)
    np.testing.assert_allclose(density[2:35], 2 * 2 * (3 * half_sine) ** 2, rtol=0.12)


@pytest.mark.parametrize(("direction", "shares"), [("z", {2: 0.37, 4: 0.1, 10: 0.06}), ("x", {1: 0.1})])
def test_footsteps_have_the_harmonics_of_the_standard(direction, shares):
    walkers = ss.Footsteps(at={"nodes": "span-1/50%", "directions": direction}, per_minute=30, pace=2, weight=700)
    force = loads(ss.structures.bridge(20, GIRDER), walkers, duration=3000)
    frequency, density = signal.welch(force[0], 100, nperseg=2000)
    passing = 30 / 60 * 10  # walkers at a time, each at half the power on average
    for centre, share in shares.items():
        power = density[np.abs(frequency - centre) < 0.5].sum() / 20
        assert power == pytest.approx(passing / 2 * (700 * share) ** 2 / 2, rel=0.2)


def test_wind_has_the_log_profile_kaimals_spectrum_and_davenports_coherence():
    tower = ss.structures.shear(masses=1e6, stiffnesses=1e8, heights=10, storeys=4)
    forces = loads(tower, ss.Wind(speed=12, width=20), rate=20, duration=60_000).astype(float)
    heights = np.array([10, 20, 30, 40])
    means = 12 * np.log(heights / 0.3) / np.log(10 / 0.3)
    areas = 20 * np.array([10, 10, 10, 5])
    np.testing.assert_allclose(forces.mean(axis=1), 1.225 * 1.3 * areas * means**2 / 2, rtol=0.03)

    f, density = (part[..., 4:400] for part in signal.welch(forces[2], 20, nperseg=4000))
    n = f * 30 / means[2]
    gusts = (0.4 * 12 / np.log(10 / 0.3)) ** 2 * 200 * n / (1 + 50 * n) ** (5 / 3) / f
    admittance = 1 / (1 + (2 * f * np.sqrt(200) / means[2]) ** (4 / 3))
    ratios = density / ((1.225 * 1.3 * 200 * means[2] * admittance) ** 2 * gusts)
    np.testing.assert_allclose(ratios.reshape(-1, 12).mean(axis=1), 1, rtol=0.08)

    f, squared = (part[2:16] for part in signal.coherence(forces[1], forces[3], 20, nperseg=4000))
    np.testing.assert_allclose(np.sqrt(squared), np.exp(-10 * f * 20 / means[[1, 3]].mean()), atol=0.07)


@given(st.floats(0.1, 19.9), st.integers(1, 3))
def test_a_weight_anywhere_on_a_lane_deflects_midspan_by_the_closed_form(distance, divisions):
    girder = ss.structures.bridge(20, GIRDER, divisions=divisions)
    lane = lane_of(girder, ["deck"])
    inputs = np.zeros((len(lane.names), 1))
    lane.add_weight(inputs, np.array([0]), np.array([distance]), np.array([1e5]))
    deflection = girder.factor.solve(lane.pattern @ inputs)[girder.dofs.index(("span-1/50%", "z")), 0]
    near = min(distance, 20 - distance)
    assert deflection == pytest.approx(-1e5 * near * (3 * 20**2 - 4 * near**2) / (48 * RIGIDITY), rel=1e-6)


def test_a_car_at_speed_gives_the_series_for_a_moving_force():
    girder = ss.structures.bridge(20, GIRDER, deck_mass=5000, damping=0.2)
    car = ss.Traffic(members="deck", per_hour=40, lorries=0, speed=60, car_weight=2e4, bounce=0, two_way=False)
    recording = {"rate": 200, "duration": 300, "store": "displacement"}
    run = ss.simulate(girder, car, {"nodes": "span-1/50%", "directions": "z"}, recording, seed=1)

    mass, time, total = 5000 + 7850 * GIRDER.properties.area, np.arange(0, 2, 1e-3), 0
    for mode in (1, 3, 5):
        omega = (mode * np.pi / 20) ** 2 * np.sqrt(RIGIDITY / mass)
        places = 60 * time - np.array([[0], [2.7]])
        force = 2e4 * np.array([0.55, 0.45]) @ (np.sin(mode * np.pi * places / 20) * ((places > 0) & (places < 20)))
        modal = signal.lsim(([2 / (mass * 20)], [1, 0.4 * omega, omega**2]), force, time)[1]
        total = total + modal * np.sin(mode * np.pi / 2)
    assert -run.displacement.min() == pytest.approx(total.max(), rel=0.005)


def test_traffic_puts_its_mean_weight_on_the_bridge():
    traffic = ss.Traffic(members="bottom", per_hour=3600, lorries=0.3, speed=20, car_weight=1e4, lorry_weight=1e5)
    run = ss.simulate(
        ss.load_study("tables").healthy, traffic, recording={"rate": 100, "duration": 2000, "store": "excitation"}
    )
    on_nodes = run.excitation[[name.endswith("down") for name in run.inputs]]
    assert on_nodes.mean(axis=1).sum() == pytest.approx((0.7e4 + 0.3e5) * 8 / 20, rel=0.06)


def test_loads_add_and_an_earthquake_keeps_its_length_and_peak():
    frame, recording = building(), {"rate": 100}
    quake, blow = (
        ss.Recorded(records=BURST, pga=2, directions=[(1, 1)]),
        ss.Impact(at={"floors": 2}, peak=1e5, contact=0.05),
    )
    both = ss.simulate(frame, [blow, quake], recording=recording)
    parts = (ss.simulate(frame, load, recording=recording | {"duration": 3}).acceleration for load in (quake, blow))
    assert error(both.acceleration, sum(parts)) < 0.002
    assert both.results["pga"] == pytest.approx(2)


@given(st.floats(-3, 3), st.floats(0.01, 0.4))
def test_a_delay_is_right_across_the_band(delay, frequency):
    margin, time = REACH + 3, np.arange(200.0)
    late = delayed(np.sin(2 * np.pi * frequency * time)[None], np.array([delay]), margin)
    np.testing.assert_allclose(late[0], np.sin(2 * np.pi * frequency * (time[margin:-margin] - delay)), atol=3e-4)


@pytest.mark.parametrize("excitation", [ss.Recorded(records=BURST), ss.WhiteNoise(), ss.Ambient()], ids=repr)
@pytest.mark.parametrize("material", [{}, STEEL], ids=["linear", "stepped"])
def test_a_late_clock_reads_the_true_motion_at_both_ends(excitation, material):
    sensors = [{"floors": 2, "tag": tag} for tag in ("true", "late", "early")]
    faults = [{"channels": "*late", "delay": 0.4}, {"channels": "*early", "delay": -0.4}]
    recording = {"rate": 50, "duration": 2, "faults": faults}
    run = ss.simulate(building(material=material, damping=0.1), excitation, sensors, recording, step=0.005)
    true, late, early = run.acceleration / np.abs(run.acceleration).max()
    np.testing.assert_allclose(late[20:], true[:-20], atol=1e-6)
    np.testing.assert_allclose(early[:-20], true[20:], atol=1e-6)
    assert np.abs(early[-20:]).min() > 0
    assert run.results["sensor_delay"].tolist() == [0, 0.4, -0.4]


def added(**recording):
    clean, spoilt = (
        ss.simulate(ss.structures.asce(), recording={"duration": 200, **more}, seed=3) for more in ({}, recording)
    )
    return spoilt.acceleration - clean.acceleration, clean.acceleration.std(axis=1).max(), spoilt.results


def test_each_sensor_has_the_noise_that_the_run_drew():
    noise, largest, results = added(noise={"uniform": (0.1, 0.2)}, noise_spread=0.3)
    np.testing.assert_allclose(noise.std(axis=1), results["sensor_noise"], rtol=0.015)
    assert np.log(results["sensor_noise"]).std() == pytest.approx(0.3, rel=0.4)
    assert 0.08 < np.median(results["sensor_noise"]) / largest < 0.25


def test_coloured_noise_rises_as_one_over_f():
    noise, largest, _ = added(noise=0.1, noise_corner=10)
    frequency, density = (part[..., 3:-1] for part in signal.welch(noise, 250, nperseg=250))
    flattened = density.mean(axis=0) / (1 + 10 / frequency)
    np.testing.assert_allclose(flattened, flattened.mean(), rtol=0.08)
    assert noise.std() == pytest.approx(0.1 * largest, rel=0.05)


def test_hum_is_a_tone_near_the_mains_unless_the_logger_filters_it_out():
    hum, largest, results = added(hum=0.1, mains=60)
    np.testing.assert_allclose([hum.std(axis=1), results["sensor_hum"]], 0.1 * largest, rtol=1e-3)
    assert np.abs(np.fft.rfft(hum[0])).argmax() / 200 == pytest.approx(60, abs=0.2)
    assert not added(hum=0.1, rate=250, mains=120)[0].any()


@pytest.mark.parametrize("release", [{}, {"end": ["strong", "weak"]}], ids=["fixed", "released"])
@pytest.mark.parametrize(("direction", "offset"), [("z", (0.0, 0.1)), ("y", (0.05, 0.0))])
def test_a_gauge_reads_the_bending_strain_of_a_cantilever(direction, offset, release):
    section, builder = ss.Section(rectangle=(0.2, 0.1)), ss.Builder()
    builder.support(builder.node("root", 0, 0, 0))
    builder.beam("arm", "root", builder.node("tip", 2, 0, 0), section, release=release)
    push = ss.ForceHistory(at={"nodes": "tip", "directions": direction}, values=[0, 1000, 1000], dt=2)
    gauges = [{"members": "arm", "along": 0.25, "offset": offset}, {"members": "arm", "tag": "axis"}]
    run = ss.simulate(builder.build(0.5), push, {"nodes": "tip", "directions": direction}, {"gauges": gauges})
    inertia = section.properties.strong if direction == "z" else section.properties.weak
    assert run.gauges == ("arm", "arm-axis")
    np.testing.assert_allclose(run.strain[:, 900], [-1000 * 1.5 * max(offset) / (206e9 * inertia), 0], rtol=1e-4)


def test_a_sensor_on_the_ground_reads_the_ground():
    sensors = [{"ground": True, "directions": ["x", "y"]}, {"floors": 2}]
    recording = {"rate": 100, "store": ["acceleration", "excitation"]}
    run = ss.simulate(building(), ss.Recorded(records=BURST), sensors, recording)
    assert run.channels == ("ground/x", "ground/y", "floor-2/x")
    assert error(run.acceleration[:1], run.excitation) < 1e-3
    assert not run.acceleration[1].any()


def test_a_dataset_stores_the_shapes_and_damping_that_its_runs_have(tmp_path):
    study = ss.Study(
        structure=ss.structures.shear(masses=1e5, stiffnesses=[1e8, 1e8], damping=0.02),
        excitation={"kind": "impact", "at": {"floors": 2}, "time": 0.1},
        recording={"duration": 4, "store": "displacement"},
        vary={"mode_damping": {"uniform": (0.5, 2)}},
        modes=2,
        runs=2,
    )
    data = arrays(ss.generate(study, tmp_path / "a.h5").path)
    golden = (1 + np.sqrt(5)) / 2
    np.testing.assert_allclose(data["modal_damping"], 0.02 * data["mode_damping"])
    for shapes, ratios, frequencies, motion in zip(
        data["mode_shapes"], data["modal_damping"], data["frequencies"], data["displacement"], strict=True
    ):
        np.testing.assert_allclose(shapes[1] / shapes[0], [golden, -1 / golden], rtol=1e-6)
        np.testing.assert_allclose(1e5 * shapes.T @ shapes, np.eye(2), atol=1e-6)
        for modal, ratio, frequency in zip(shapes.T @ motion, ratios, frequencies, strict=True):
            peaks = signal.find_peaks(modal[50:])[0][:10]
            decay = -np.polyfit(peaks / 250, np.log(modal[50:][peaks]), 1)[0]
            assert decay / (2 * np.pi * frequency) == pytest.approx(ratio, rel=0.01)


def test_every_solver_gives_each_mode_its_own_damping(tmp_path):
    study = ss.Study(
        structure=building(material=STEEL, damping=0.02),
        excitation=ss.Recorded(records=BURST, pga=0.5, directions=[(1, 1)]),
        recording={"rate": 50},
        vary={"mode_damping": {"uniform": (0.2, 5)}},
        step=0.005,
    )
    ours, theirs, linear = (
        arrays(ss.generate(study.changed(*change), tmp_path / f"{number}.h5").path)["acceleration"][0]
        for number, change in enumerate(
            [("solver", "newmark"), ("solver", "opensees"), ("structure", study.healthy.elastic())]
        )
    )
    assert max(error(ours, linear), error(theirs, linear)) < 0.005


def test_one_setting_turns_on_a_mix_and_the_users_own_keys_win(tmp_path):
    study = ss.Study(
        structure=building(),  # its Rayleigh damping has no ratio for each mode
        everyday=True,
        recording={"duration": 2, "hum": 0},
        sweep={"stiffness": [1, 1.1], "excitation.1.count": [0, 3]},
        runs=2,
    )
    data = arrays(ss.generate(study, tmp_path / "a.h5").path)
    assert [load.kind for load in study.excitation.loads] == ["ambient", "machines", "knocks"]
    assert set(study.vary.values) == {"floor_mass", "load"}
    assert "sensor_hum" not in data
    assert (data["status"] == "ok").all()
    assert len(np.unique(data["sensor_delay"])) == data["sensor_delay"].size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"excitation": [{"kind": "ambient"}, {"kind": "wind", "sped": 3}]}, "load 1: unknown key 'sped'"),
        ({"excitation": {"kind": "wind", "speed": {"normal": [5, 3]}}}, "could be drawn as zero or less"),
        ({"excitation": ss.Wind(), "structure": oscillator(3)}, "wind needs a structure with floors"),
        ({"excitation": ss.Wind(angle=90), "structure": ss.structures.shear(1e3, [1e6])}, "would do nothing"),
        ({"excitation": {"kind": "machines", "count": {"uniform": [-3, 1]}}}, "outside 0 to 1000"),
        ({"excitation": ss.Machines(frequency=1500)}, "in rpm"),
        ({"excitation": {"kind": "footsteps", "pace": 120}}, "steps a minute"),
        ({"excitation": ss.Traffic(members="storey-1/beams")}, "a gap or a loop"),
        ({"excitation": ss.Traffic(members="storey-1")}, "meet at node"),
        ({"excitation": [ss.Recorded(), ss.Artificial()]}, "a run takes one earthquake"),
        ({"excitation": ss.WhiteNoise(at={"ground": True})}, "would do nothing"),
        ({"sensors": {"ground": True, "floors": 1}}, "only one of floors and ground"),
        ({"recording": {"store": "strain"}}, "strain needs gauges"),
        ({"recording": {"gauges": {"members": "beams", "offset": [0, 150]}}}, "give it in metres"),
        ({"recording": {"faults": {"delay": 100}}}, "give it in seconds"),
        ({"recording": {"hum": 15}}, "20% is 0.2"),
        (
            {"structure": building(material=STEEL), "recording": {"gauges": {"members": "beams", "offset": [0, 0.1]}}},
            "can yield",
        ),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.simulate(**{"structure": building(), **options})


def test_a_run_whose_load_misses_every_sensor_reads_exactly_zero():
    frame = ss.structures.frame({"x": [6], "y": [6]}, [3.5], {"box": (0.3, 0.012)}, {"box": (0.3, 0.012)}, 60e3)
    machine = ss.Machines(count=1, at={"floors": 1, "directions": ["x", "y"]})
    recording = {"rate": 20, "duration": 5, "store": ["acceleration", "excitation"]}
    runs = [ss.simulate(frame, machine, {"floors": 1, "directions": "y"}, recording, seed=seed) for seed in range(8)]
    loaded_in_y = [run.excitation[1].any() for run in runs]
    assert 0 < sum(loaded_in_y) < len(runs)
    assert [run.acceleration.any() for run in runs] == loaded_in_y
