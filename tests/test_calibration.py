"""Fitting a model to measured modes."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import structsim as ss
from structsim.calibration.parameters import Family
from structsim.calibration.prediction import Predictor
from structsim.solvers.probes import Probes

STOREYS = np.array([320e6, 300e6, 260e6, 200e6, 140e6])
THREE_FLOORS = [{"floors": [1, 3, 5]}]
ROUGH = """\
# Our office.
runs = 2

[structure]
kind = "shear"   # from the drawings
masses = 120e3
stiffnesses = [450e6, 180e6, 360e6, 280e6, 85e6]  # guessed

[[sensors]]
floors = [1, 3, 5]

[vary]
load = { uniform = [0.5, 2] }  # the wind
structure.damping = { uniform = [0.018, 0.022] }
"""


def shear(stiffnesses=STOREYS, sensors=THREE_FLOORS, **keys):
    structure = {"kind": "shear", "masses": 120e3, "stiffnesses": list(stiffnesses), **keys.pop("structure", {})}
    return ss.Study(structure=structure, sensors=sensors, **keys)


def exact(study, count=12):
    """Its frequencies, its shapes at the sensors, and the sensors' names."""
    modes = study.healthy.modes(count)
    channels = Probes(study.healthy, study.sensors).channels
    shapes = channels.rows @ modes.shapes
    return modes.frequencies, shapes / np.linalg.norm(shapes, axis=0), channels.names


def table(frequencies, shapes, names, **keys):
    return ss.MeasuredModes.of(frequencies, dict(zip(names, shapes, strict=True)), **keys)


def values(calibration):
    return np.array([estimate.value for estimate in calibration.estimates.values()])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Damaged runs come first, and must not be used."""
    path = tmp_path_factory.mktemp("calibration") / "building.h5"
    study = shear(
        structure={"damping": 0.015},
        runs={"soft": 3, "intact": 2},
        scenarios={"soft": [{"members": "storey-1", "loss": 0.3}], "intact": []},
        excitation={"kind": "white-noise", "at": {"floors": [1, 2, 3, 4, 5]}},
        recording={"rate": 50, "duration": 400, "noise": 0.02, "faults": {"gain": {"normal": [0, 0.02]}}},
    )
    ss.generate(study, path, workers=1)
    return path


@pytest.mark.parametrize("seed", range(4))
def test_a_start_that_is_40_percent_off_finds_the_storeys(seed):
    start = STOREYS * np.random.default_rng(seed).choice([0.6, 1.4], 5)
    calibration = ss.calibrate(shear(start), table(*exact(shear())))
    assert calibration.fits
    assert values(calibration) * start == pytest.approx(STOREYS, rel=0.005)
    assert calibration.study.healthy.modes().frequencies == pytest.approx(exact(shear())[0], rel=1e-3)
    assert not calibration.study.healthy.loss.any()


def test_a_missing_mode_a_spurious_one_and_wrong_gains_do_no_harm():
    frequencies, shapes, names = exact(shear())
    frequencies[1], shapes[:, 1] = 7.0, [1, 1, 0.2]
    calibration = ss.calibrate(shear(3 * STOREYS), table(frequencies, shapes * [[1.04], [0.97], [1]], names))
    assert calibration.unpaired_frequencies == pytest.approx([7.0])
    assert values(calibration) == pytest.approx(1 / 3, rel=0.03)


def test_frequencies_alone_fit_the_whole_stiffness():
    calibration = ss.calibrate(shear(), ss.MeasuredModes.of(exact(shear())[0][:3] * 0.8), "stiffness")
    assert values(calibration) == pytest.approx([0.64], rel=1e-3)
    assert json.dumps(calibration.as_dict(), allow_nan=False)


def test_the_intervals_hold_the_truth():
    scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        factors = rng.lognormal(0, 0.3, 5)
        frequencies, shapes, names = exact(shear(STOREYS * factors))
        shapes = (shapes + rng.normal(0, 0.02, shapes.shape)) * rng.normal(1, 0.03, (3, 1))  # twice what is declared
        calibration = ss.calibrate(shear(), table(frequencies * rng.normal(1, 0.002, 5), shapes, names), vary=False)
        spreads = [estimate.spread for estimate in calibration.estimates.values()]
        scores += list(np.log(values(calibration) / factors) / spreads)
    assert np.mean(np.abs(scores) < 2) >= 0.9
    assert np.std(scores) > 0.5  # and they are not needlessly wide


def test_what_the_data_cannot_determine_is_named_and_its_draws_still_fit(tmp_path):
    frequencies, shapes, names = exact(shear(), 2)
    calibration = ss.calibrate(shear(runs=40, history=False), table(frequencies, shapes[-1:], names[-1:]))
    assert len(calibration.undetermined) == 3  # five unknowns, and two frequencies
    assert "cannot determine" in calibration.remarks[0]
    ss.generate(calibration.study, tmp_path / "draws.h5", workers=1)
    with ss.open_dataset(tmp_path / "draws.h5") as data:
        assert data["stiffness_factors.storey-4"].std() > 0.03
        assert np.abs(data["frequencies"][:, :2] / frequencies - 1).mean() < 0.005


def test_a_reversed_sensor_fits_no_values_and_is_named():
    study = ss.Study(structure={"kind": "asce"})
    frequencies, shapes, names = exact(study, 6)
    shapes[12] *= -1
    calibration = ss.calibrate(study, table(frequencies, shapes, names), "stiffness")
    assert not calibration.fits
    assert calibration.verdict.startswith("No value")
    assert names[12] in calibration.verdict


def test_the_frame_at_12_dof_matches_the_one_at_120():
    frequencies, shapes, names = exact(ss.Study(structure={"kind": "asce", "dofs": 120}))
    measured = table(frequencies, shapes, names, frequency_error=5e-4, shape_error=0.002)
    calibration = ss.calibrate("asce-braces", measured, vary=False)
    assert calibration.masses_added
    assert 'stiffness_factors."storey-1/columns"' in calibration.estimates
    assert not any("beams" in key for key in calibration.estimates)  # they do not bend
    assert calibration.study.healthy.modes().frequencies == pytest.approx(frequencies, rel=0.01)
    assert calibration.mac.mean() > 0.98


def test_repeated_frequencies_may_come_with_any_mixture_of_their_shapes():
    def tower(factor):
        builder = ss.Builder("mast", material=ss.Material(modulus=2e11 * factor, poisson=0.3, density=7800))
        section = ss.Section(area=0.01, strong=1e-4, weak=1e-4, torsion=2e-4)
        for level in range(3):
            builder.node(f"n{level}", 0, 0, 3 * level)
        builder.support("n0")
        for level in (1, 2):
            builder.beam(f"part-{level}", f"n{level - 1}", f"n{level}", section)
        return ss.Study(structure=builder.build(0.01), sensors=[{"nodes": ["n1", "n2"], "directions": ["x", "y"]}])

    frequencies, shapes, names = exact(tower(0.7), 4)
    turn = np.kron(np.eye(2), np.sqrt(0.5) * np.array([[1, -1], [1, 1]]))
    calibration = ss.calibrate(tower(1), table(frequencies, shapes @ turn, names))
    assert values(calibration) == pytest.approx(0.7, rel=0.01)
    assert calibration.fits


@pytest.mark.parametrize("storeys", [5, 601])
def test_slopes_agree_with_differences(storeys):
    structure = {"kind": "shear", "masses": 1e5, "stiffnesses": 1e10, "storeys": storeys, "check_units": False}
    study = ss.Study(structure=structure, sensors=THREE_FLOORS)
    family = Family(study, ["stiffness_factors.storey-2", "mass_factors.floor-3"])
    predictor = Predictor(family, table(*exact(study, 3)))
    here = predictor(np.zeros(2))
    frequency_slopes, shape_slopes = predictor.slopes(here, np.arange(3))
    near = predictor(np.array([1e-4, 0]))
    assert np.log(near.frequencies / here.frequencies)[:3] / 1e-4 == pytest.approx(frequency_slopes[:, 0], rel=0.01)
    turned = near.shapes * np.sign((near.shapes * here.shapes).sum(axis=0))
    assert (turned - here.shapes)[:, :3] / 1e-4 == pytest.approx(shape_slopes[:, :, 0], abs=1e-3)
    near = predictor(np.array([0, 1e-2]))
    assert np.log(near.frequencies / here.frequencies)[:3] / 1e-2 == pytest.approx(frequency_slopes[:, 1], abs=1e-3)


def test_named_keys_and_rayleigh_damping_are_fitted():
    rayleigh = {"ratio": 0.03, "modes": [1, 3]}
    truth = shear(structure={"masses": [1e5, 1.1e5, 1.2e5, 1.3e5, 0.9e5], "damping": rayleigh})
    measured = table(*exact(truth), damping=truth.healthy.damping_ratios(truth.healthy.modes()))
    start = shear(structure={"masses": [1.2e5] * 5, "damping": rayleigh | {"ratio": 0.01}})
    fitted = ss.calibrate(start, measured, ["structure.masses", "damping"]).study
    assert fitted.structure["masses"] == pytest.approx(truth.structure["masses"], rel=0.005)
    assert fitted.healthy.damping.ratio == pytest.approx(0.03, rel=1e-3)
    assert fitted.healthy.damping.modes == (1, 3)


def test_only_the_damping_can_be_fitted():
    calibration = ss.calibrate(shear(), table(*exact(shear()), damping=0.05), "damping")
    assert calibration.study.healthy.damping == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("load", "unknown key"),
        ("structure.heights", "does not state"),
        ("structure.kind", "positive number"),
        ("stiffness_factors.roof", "unknown member"),
        ("mass_factors.floor-9", "unknown floor"),
    ],
)
def test_a_key_that_cannot_be_fitted_is_refused(key, message):
    with pytest.raises(ss.InputError, match=message):
        ss.calibrate(shear(), table(*exact(shear())), key)


def test_modes_that_are_like_none_of_the_models_are_refused():
    frequencies, shapes, names = exact(shear())
    with pytest.raises(ss.InputError, match="units"):
        ss.calibrate(shear(), table(frequencies * 1000, shapes, names))


def test_the_command_writes_a_study_that_keeps_its_comments_and_runs(cli, recorded):
    Path("rough.toml").write_text(ROUGH)
    cli("structsim", "calibrate", "rough.toml", recorded, "-o", "fitted.toml", "--report", "fitted.html")
    text = Path("fitted.toml").read_text()
    assert all(comment in text for comment in ("# Our office.", "# from the drawings", "# guessed", "# the wind"))
    fitted = ss.load_study("fitted.toml")
    assert fitted.healthy.modes().frequencies == pytest.approx(exact(shear())[0], rel=0.005)
    assert fitted.healthy.damping == pytest.approx(0.015, rel=0.15)
    assert fitted.vary.values["damping"].lognormal[0] == fitted.healthy.damping
    assert ss.generate(ss.load_study("fitted.toml", ["recording.duration=2"]), "d.h5", workers=1).failures == {}
    assert Path("fitted.html").read_text().count("<figure>") == 4

    again = ss.calibrate("fitted.toml", table(*exact(shear())))
    again.save("again.toml")
    assert len(ss.load_study("again.toml").vary.correlations) == 1
    assert Path("again.toml").read_text().count("The model fits") == 1


def test_no_input_is_overwritten(cli, recorded):
    Path("rough.toml").write_text(ROUGH)
    shutil.copy(recorded, "data.h5")
    for outputs in (["-o", "rough.toml"], ["-o", "data.h5"], ["-o", "new.toml", "--report", "rough.toml"]):
        printed = cli("structsim", "calibrate", "rough.toml", "data.h5", *outputs, "--force", status=2)
        assert "also an input" in printed.err
    with pytest.raises(ss.InputError, match="also an input"):
        ss.calibrate("rough.toml", table(*exact(shear()))).save("rough.toml", force=True)
    assert Path("rough.toml").read_text() == ROUGH


def test_a_csv_file_is_matched_by_a_map(recorded, tmp_path):
    with ss.open_dataset(recorded) as data:
        np.savetxt(tmp_path / "log.csv", data.signal(4)[::-1].T, delimiter=",", header="top,middle,low", comments="")
    reading = {"rate": 50, "units": "m/s2"}
    with pytest.raises(ss.InputError, match="--map"):
        ss.calibrate(shear(), tmp_path / "log.csv", **reading)
    ties = {"top": "floor-5/x", "middle": "floor-3/x", "low": "floor-1/x"}
    calibration = ss.calibrate(shear(1.4 * STOREYS), tmp_path / "log.csv", map=ties, **reading)
    assert calibration.frequencies == pytest.approx(exact(shear())[0], rel=0.005)


def test_a_sensor_on_the_ground_is_the_input(tmp_path):
    sensors = [*THREE_FLOORS, {"ground": True}]
    keys = {
        "excitation": {"kind": "white-noise", "at": "ground"},
        "recording": {"rate": 50, "duration": 60, "noise": 0.01},
    }
    ss.generate(shear(sensors=sensors, runs=1, **keys), tmp_path / "shaken.h5", workers=1)
    calibration = ss.calibrate(shear(0.6 * STOREYS, sensors), tmp_path / "shaken.h5")
    assert calibration.study.healthy.modes().frequencies == pytest.approx(exact(shear())[0], rel=0.005)


def test_paths_still_work_from_another_folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "shear").touch()  # the word is a kind, and no path
    np.savetxt(tmp_path / "model" / "M.txt", np.diag([1e5, 1e5]))
    np.savetxt(tmp_path / "model" / "K.txt", [[4e8, -2e8], [-2e8, 2e8]])
    (tmp_path / "model" / "study.toml").write_text('[structure]\nkind = "matrices"\nM = "M.txt"  # kg\nK = "K.txt"\n')
    frequencies = ss.load_study(tmp_path / "model" / "study.toml").healthy.modes().frequencies
    calibration = ss.calibrate(tmp_path / "model" / "study.toml", ss.MeasuredModes.of(0.9 * frequencies, damping=0.03))
    output = tmp_path / "results" / "new" / "fitted.toml"
    calibration.save(output)
    assert tomllib.loads(output.read_text())["structure"]["M"] == "../../model/M.txt"
    assert ss.load_study(output).healthy.modes().frequencies == pytest.approx(0.9 * frequencies, rel=1e-3)
    with pytest.raises(ss.InputError, match="also an input"):
        calibration.save(tmp_path / "model" / "K.txt", force=True)
