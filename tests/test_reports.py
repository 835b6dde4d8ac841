"""Reports count collapsed runs, and say what they show."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

import structsim as ss
from structsim.assessment.collapses import quantiles
from tests.support import BURST

INTENSITIES = [1.0, 7.0, 14.0, 60.0]


@given(st.lists(st.floats(0, 1e3), max_size=9), st.integers(1, 9))
def test_a_collapse_counts_as_larger_than_any_run(stood, collapses):
    shares = [0.16, 0.5, 0.84]
    found = quantiles(pd.Series(stood + [np.inf] * collapses + [np.nan]), shares)
    expected = np.quantile(stood + [1e12] * collapses, shares)
    np.testing.assert_allclose(found, np.where(expected > 1e9, np.inf, expected), atol=1e-2)


def shake(path, intensities):
    """A weak portal under five records that differ only in length."""
    records = []
    for length in (30, 150, 60, 250, 100):
        time = 0.02 * np.arange(length)
        records.append(ss.Record(np.sin(2 * np.pi * time / time[-1]), 0.02, name=f"pulse-{length}"))
    portal = {"bays": [5], "storeys": [3], "columns": {"box": (0.2, 0.01)}, "beams": {"box": (0.3, 0.01)}}
    study = ss.Study(
        structure={"kind": "frame", "floor_mass": 3e4, "material": {"yield_stress": 275e6}, "gravity": True} | portal,
        excitation=ss.Recorded(records=records),
        recording={"rate": 50},
        runs=5,
        sweep={"same_excitation": True, "excitation.pga": intensities},
    )
    return ss.generate(study, path, workers=1).path


@pytest.fixture(scope="module")
def shaken(tmp_path_factory):
    return shake(tmp_path_factory.mktemp("shaken") / "shaken.h5", INTENSITIES)


def test_the_median_against_intensity_counts_collapses(shaken):
    with ss.open_dataset(shaken) as data:
        drift = np.where(data.status_kind == "collapsed", np.inf, 100 * data["peak_drift"].max(axis=1))
        by_intensity = np.array([drift[data["excitation.pga"] == pga] for pga in INTENSITIES])
    shares = np.isinf(by_intensity).mean(axis=1)
    assert ((shares > 0) & (shares < 1)).any()
    medians = np.median(by_intensity, axis=1)
    panels = {ax.get_ylabel(): ax for ax in ss.plot_against(shaken, "excitation.pga")}
    line, triangles = panels["peak drift, %"].lines
    np.testing.assert_allclose(line.get_ydata(), medians, rtol=1e-6)
    np.testing.assert_array_equal(triangles.get_xdata(), np.array(INTENSITIES)[np.isinf(medians)])
    np.testing.assert_allclose(panels["runs collapsed, %"].lines[0].get_ydata(), 100 * shares)


def test_stress_maps_span_the_earthquakes_and_name_them(shaken):
    report = ss.dataset_report(shaken)
    page = report.html()
    with ss.open_dataset(shaken) as data:
        falls = pd.Series(data.status_kind == "collapsed").groupby(data["parent"]).sum()
    figure, caption, _ = report.figures["stresses-peak"]
    shown = [ax.get_title().splitlines()[1] for ax in figure.axes[:3]]
    assert falls[shown].tolist() == [falls.min(), falls.median(), falls.max()]
    assert f"3 of the 5 earthquakes: {shown[0]} (mildest), {shown[1]} (middle), {shown[2]} (most severe)" in caption
    assert f"all 5 earthquakes</td><td>20</td><td>{falls.sum()}</td>" in page
    assert f"{falls.sum()} of the 20 runs collapsed" in page


def test_a_study_in_which_every_run_collapses_has_a_report(tmp_path):
    report = ss.dataset_report(shake(tmp_path / "a.h5", [60.0, 80.0]))
    assert "10 of the 10 runs collapsed" in report.html()
    ((figure, *_),) = report.figures.values()
    np.testing.assert_allclose(figure.axes[-1].lines[0].get_ydata(), 100)
    lowest = ss.figure_numbers(figure)["runs collapsed, % (low)"].dropna()
    np.testing.assert_allclose(lowest, [100 * 0.025 ** (1 / 5)] * 2)  # Clopper and Pearson's, for 5 of 5


def test_warnings_are_on_the_page(tmp_path):
    soft = ss.structures.shear(masses=1e5, stiffnesses=[1e6, 1e6])
    study = ss.Study(structure=soft, excitation=ss.Recorded(records=BURST, pga=80.0), runs=1)
    with ss.open_dataset(ss.generate(study, tmp_path / "a.h5", workers=1).path) as data:
        (phrase,) = data.warnings
        assert f"<td>{escape(phrase)}</td><td>1</td>" in ss.dataset_report(data).html()
