"""Fragility curves and profiles: the fit against known answers, and datasets from the command line."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import structsim as ss
from tests.support import STEEL

LEVELS = np.geomspace(0.25, 4, 15)
STRIPES = [0.5, 2, 3, 3.25, 3.5, 8, 300]
LIMITS = {"light": 0.005, "heavy": 0.03}


def incremental(rng, motions, dispersion=0.4):
    """Each motion has one capacity, with a median of 1."""
    intensity = np.tile(LEVELS, motions)
    motion = np.repeat(np.arange(motions), len(LEVELS))
    return intensity, intensity > rng.lognormal(0, dispersion, motions)[motion], motion


def test_the_fit_maximises_the_binomial_likelihood():
    levels = np.array([0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0])
    counts = np.array([0, 0, 0, 4, 6, 13, 12, 16])
    reached = np.arange(40) < counts[:, None]
    curve = ss.fit_fragility(np.repeat(levels, 40), reached.ravel())

    def misfit(values):
        return -stats.binom.logpmf(counts, 40, stats.lognorm.cdf(levels, values[1], scale=values[0])).sum()

    best = optimize.minimize(misfit, [0.8, 0.4], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    assert (curve.median, curve.dispersion) == pytest.approx(best.x, rel=1e-6)
    assert curve([0, curve.median]) == pytest.approx([0, 0.5])
    assert "outside" in curve.note


def test_intervals_cover_the_truth_when_records_recur_and_would_not_if_runs_counted_as_independent():
    rng = np.random.default_rng(0)
    tenth = stats.lognorm.ppf(0.1, 0.4)
    covered = []
    for _ in range(300):
        intensity, reached, motion = incremental(rng, 22)
        curve = ss.fit_fragility(intensity, reached, motion)
        naive = ss.fit_fragility(intensity, reached)
        pairs = curve.median_interval, curve.dispersion_interval, curve.band(tenth), naive.median_interval
        covered.append([low < true < high for (low, high), true in zip(pairs, (1, 0.4, 0.1, 1), strict=True)])
    *ours, naive = np.mean(covered, axis=0)
    assert ours == pytest.approx([0.9] * 3, abs=0.05)
    assert naive < 0.7


@given(st.integers(0, 1000), st.floats(1e-3, 1e3), st.floats(0.5, 2))
def test_the_fit_follows_a_change_of_units_and_of_power(seed, factor, power):
    intensity, reached, motion = incremental(np.random.default_rng(seed), 20)
    curve = ss.fit_fragility(intensity, reached, motion)
    other = ss.fit_fragility(factor * intensity**power, reached, motion)
    assert other.median_interval == pytest.approx(factor * np.power(curve.median_interval, power), rel=1e-6)
    assert other.dispersion_interval == pytest.approx(np.multiply(power, curve.dispersion_interval), rel=1e-6)


@pytest.mark.parametrize(
    ("reached", "median", "note"),
    [
        ([0, 0, 0, 0, 0, 0], np.nan, "add higher"),
        ([1, 1, 1, 1, 1, 1], np.nan, "add lower"),
        ([0, 0, 0, 0, 1, 1], 8, "add some near 4 to 16"),
        ([0, 0, 0, 1, 1, 1], 4, "add some near 4"),
        ([1, 1, 1, 0, 0, 0], np.nan, "do not reach it more often"),
        ([1, 0, 1, 0, 1, 0], np.nan, "do not reach it more often"),
    ],
)
def test_runs_that_fix_no_curve_give_none_and_say_why(reached, median, note):
    curve = ss.fit_fragility([1, 1, 4, 4, 16, 16], reached)
    assert curve.median == pytest.approx(median, nan_ok=True)
    assert np.isnan([curve.dispersion, *curve.median_interval]).all()
    assert note in curve.note


def test_a_band_rises_at_both_edges_however_little_the_runs_tell():
    curve = ss.fit_fragility([1, 2, 3, 3.2, 5, 9], [0, 0, 1, 0, 1, 1])
    intensities = np.geomspace(1e-3, 1e3, 50)
    low, high = curve.band(intensities)
    assert (np.diff([low, high]) >= 0).all()
    assert ((low <= curve(intensities)) & (curve(intensities) <= high)).all()


def study(**keys):
    noise = np.random.default_rng(0).normal(size=(8, 150)) * np.hanning(150)
    records = [ss.Record(np.convolve(row, np.hanning(9), "same"), 0.02, f"r{k}") for k, row in enumerate(noise)]
    sections = {"columns": {"box": (0.2, 0.008), "points": 3}, "beams": {"h": (0.3, 0.15, 0.008, 0.012), "points": 3}}
    frame = {"kind": "frame", "bays": [5], "storeys": [4, 3], "floor_mass": 3e4, "material": STEEL, **sections}
    defaults = {
        "structure": frame | {"gravity": True, "damping": {"ratio": 0.03, "modes": (1, 2)}},
        "excitation": ss.Recorded(records=records),
        "recording": {"rate": 50, "store": []},
        "step": 0.01,
        "sweep": {"excitation.sa": STRIPES},
    }
    return ss.Study(**defaults | keys)


@pytest.fixture(scope="module")
def ida(tmp_path_factory):
    scenarios = {"healthy": [], "=weak": ss.Damage(members="storey-1/columns", loss=0.5)}
    return ss.generate(study(scenarios=scenarios), tmp_path_factory.mktemp("ida") / "ida.h5").path


def test_a_datasets_curves_count_collapses_in_every_state(ida):
    found = ss.fragility(ida, LIMITS)
    with ss.open_dataset(ida) as data:
        runs = data.table().query("scenario == 'healthy'")
    collapsed = runs["status_kind"] == "collapsed"
    assert 0 < collapsed.sum() == found.table().set_index(["case", "state"]).loc[("healthy", "collapse"), "reached"]
    expected = ss.fit_fragility(runs["excitation.sa"], collapsed | (runs["peak_drift[max]"] >= 0.03), runs["parent"])
    assert found["healthy", "heavy"].median_interval == pytest.approx(expected.median_interval)
    assert found["healthy", "heavy"].motions == 8
    stripes = found.stripes().query("case == 'healthy'")
    assert stripes["intensity"].tolist() == STRIPES
    assert np.isinf(stripes["median"].iloc[-1])


def test_diverged_runs_are_left_out_aloud_or_taken_as_collapses(ida, tmp_path, cli):
    path = shutil.copy(ida, tmp_path / "copy.h5")
    with h5py.File(path, "r+") as file:
        kinds = file["status_kind"]
        del kinds.attrs["crc32"]
        kinds[:] = ["diverged" if kind == "collapsed" else kind for kind in kinds.asstr()[:]]
    without = ss.fragility(path, LIMITS)
    assert without.left_out == {"diverged": ss.fragility(ida).runs["collapsed"].sum()}
    assert "too hopeful" in cli("structsim", "fragility", path).err
    assert ss.fragility(path, LIMITS, diverged="collapse").table().equals(ss.fragility(ida, LIMITS).table())


def test_stripes_of_different_records_make_one_curve(tmp_path):
    records = study().excitation.records
    stripes = [{"kind": "record", "records": records[k : k + 4], "sa": 2.0 ** (k + 1)} for k in range(4)]
    path = ss.generate(study(sweep={"excitation": stripes}), tmp_path / "stripes.h5").path
    found = ss.fragility(path, LIMITS)
    assert found.cases == ["healthy"]
    assert found.stripes()[["intensity", "runs"]].to_numpy().tolist() == [[2, 4], [4, 4], [8, 4], [16, 4]]
    assert found["light"].motions == 7


def test_profiles_give_each_floors_percentiles_with_collapses_as_the_largest(ida):
    table = ss.height_profiles(ida).set_index(["scenario", "excitation.sa", "quantity", "floor"]).sort_index()
    with ss.open_dataset(ida) as data:
        rows = (data.scenario == "=weak") & (data["excitation.sa"] == 2)
        drifts = np.median(data["peak_drift"][rows], axis=0)
        accelerations = [np.median(data["pga"][rows]), *np.median(data["peak_acceleration"][rows], axis=0)]
    assert table.loc[("=weak", 2, "peak_drift"), "median"].tolist() == pytest.approx(drifts)
    assert table.loc[("=weak", 2, "peak_acceleration"), "median"].tolist() == pytest.approx(accelerations)
    assert table.loc[("=weak", 2, "peak_acceleration"), "height"].tolist() == [0, 4, 7]
    assert np.isinf(table.loc[("healthy", 300, "peak_acceleration"), "median"]).tolist() == [False, True, True]


def test_the_commands_print_and_write_curves_and_profiles(ida, cli):
    limits = "--limit", "heavy=0.03", "--limit", "collapse=0.1"
    assert "heavy" in cli("structsim", "fragility", ida, *limits, "-o", "curves.csv").out
    assert pd.read_csv("curves.csv")["case"].tolist() == ["healthy"] * 2 + ["'=weak"] * 2
    printed = json.loads(cli("structsim", "fragility", ida, *limits, "--intensity", "pgv", "--json").out)
    assert printed["curves"][0]["median"] == pytest.approx(
        ss.fragility(ida, LIMITS, intensity="pgv")["healthy", "heavy"].median
    )
    assert cli("structsim", "table", ida, "--by-height").out.startswith("scenario,excitation.sa,quantity")


def test_the_figures_draw_each_case_and_state(ida):
    found = ss.fragility(ida, LIMITS)
    demands, curves, *_ = ss.plot_fragility(found).axes
    assert sum(line.get_color() == "silver" for line in demands.lines) == 8
    intensities, chances = curves.lines[3].get_data()
    assert chances == pytest.approx(found["healthy", "heavy"](intensities))
    drifts = ss.plot_profiles(ida).axes[0]
    assert [line.get_ydata().tolist() for line in drifts.lines] == [[0, 4, 4, 7]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"heavy": 2.5}}, "a drift of 1% is 0.01"),
        ({"demand": "peak_acceleration"}, "give the limits of peak_acceleration, in m/s2"),
        ({"demand": "residual_drift"}, "give the limits of residual_drift, as ratios"),
        ({"demand": "scenario"}, "unknown demand"),
        ({"intensity": "PGD"}, "unknown intensity"),
        ({"by": "nothing"}, "unknown array"),
    ],
)
def test_bad_options_are_refused(ida, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.fragility(ida, **options)


def test_a_file_that_lacks_the_newer_measures_gains_them_and_keeps_its_runs(tmp_path):
    quake = {"excitation": {"kind": "record", "records": study().excitation.records[:2], "pga": 2}}
    for name, load in {"plain": quake, "staged": {"stages": [quake]}}.items():
        old = ss.Study(structure=study().healthy.elastic(), **load)
        path = ss.generate(old, tmp_path / f"{name}.h5").path
        with h5py.File(path, "r+") as file:
            measures = {name: file[name][:] for name in ("pgv", "sa", "sa_avg")}
            for name in measures:
                file[name].dims[0].detach_scale(file["run"])
                del file[name]
            file["pga"][0] = 99  # a run that is computed again would lose this mark
        with ss.open_dataset(ss.generate(old, path).path) as data:
            assert data["pga"][0] == 99
            for name, values in measures.items():
                assert data[name] == pytest.approx(values)
