"""Intensity measures, target spectra, and the records and motions that fit them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structsim as ss
from tests.support import oscillator

G = 9.80665
ASCE = ss.ASCE7(sds=1.0, sd1=0.6, tl=8)
EUROCODE = ss.Eurocode8(ag=0.2, units="g", ground="c")
CHINESE = ss.GB50011(alpha_max=0.9, tg=0.4)
PARENT = ss.Record(ss.read_record("synthetic-ordinary").acceleration[:1600:2], 0.02, "short")


def shaken(excitation, period=1.0, **recording):
    """The ground's motion in a run, and the run's results."""
    run = ss.simulate(oscillator(1 / period), excitation, recording={"rate": 100, "store": ["excitation"], **recording})
    return ss.Record(run.excitation[0], 0.01), run.results


def miss(record, target, period):
    periods = period * np.geomspace(0.2, 2, 777)
    return np.abs(record.spectrum(periods) / target(periods) - 1).max()


@pytest.mark.parametrize(("measure", "level"), [("pga", 2.0), ("pgv", 0.4), ("sa", 3.0), ("sa_avg", 1.5)])
def test_a_run_is_scaled_to_any_measure_and_stores_them_all(measure, level):
    record, results = shaken(ss.Recorded(records="synthetic-ordinary", **{measure: level}), period=1.5)
    assert results[measure] == pytest.approx(level)
    average = np.exp(np.log(record.spectrum(np.arange(0.3, 4.5, 0.01))).mean())
    expected = {"pga": record.pga, "pgv": record.pgv, "sa": record.spectrum([1.5])[0], "sa_avg": average}
    assert {name: results[name] for name in expected} == pytest.approx(expected, rel=0.02)  # the logger's filter


def test_a_period_that_only_labels_runs_leaves_a_studys_identity_alone():
    study = ss.Study(structure=oscillator(2), excitation=ss.Recorded(pga=1))
    assert "period" not in study.resolved()["excitation"]


@pytest.mark.parametrize(
    ("target", "in_g"),
    [
        (ASCE, {0: 0.4, 0.06: 0.7, 0.12: 1, 0.6: 1, 2: 0.3, 10: 0.6 * 8 / 100}),
        (EUROCODE, {0: 0.23, 0.1: 0.23 * 1.75, 0.4: 0.575, 1.2: 0.2875, 4: 0.575 * 0.6 * 2 / 16}),
        (ss.Eurocode8(ag=G / 10, units="m/s2", ground="D", type=2, td=2), {0.2: 0.45, 1.5: 0.09}),
        (CHINESE, {0: 0.405, 0.05: 0.6525, 0.3: 0.9, 1: 0.9 * 0.4**0.9, 6: 0.9 * (0.2**0.9 - 0.02 * 4)}),
        (ss.SpectrumTable(periods=[0, 0.5, 2], sa=[0.4, 1, 0.25], units="g"), {0.25: 0.7, 1: 0.5}),
    ],
)
def test_targets_follow_their_codes_formulas(target, in_g):
    assert target(list(in_g)) / G == pytest.approx(list(in_g.values()))


@given(st.floats(0.1, 2), st.floats(0.1, 1), st.floats(0.2, 0.9))
def test_code_spectra_have_no_jumps(sds, sd1, tg):
    periods = np.geomspace(1e-3, 6, 2000)
    for target in (ss.ASCE7(sds=sds, sd1=sd1, tl=12), ss.GB50011(alpha_max=sds, tg=tg)):
        assert np.abs(np.diff(np.log(target(periods))) / np.diff(np.log(periods))).max() <= 1.001


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Period (s),Sa (g)\n0.1,0.8\n0.5,1.0\n2.0,0.25\n", {}),
        ("Site A\n\nT;Sa\ns;g\n0,1;0,8\n0,5;1,0\n2,0;0,25\n", {}),
        ("0.1 0.8\n0.5 1.0\n2.0 0.25\n", {"units": "g"}),
        ("Frequency (Hz),Sa (g)\n0.5,0.25\n2.0,1.0\n10.0,0.8\n", {}),
        ("T (s),475 years (g),2475 years (g)\n0.1,0.4,0.8\n0.5,0.5,1.0\n2.0,0.1,0.25\n", {"column": 3}),
        ("Nr,Schwingdauer [s],Se [g]\n1,0.1,0.8\n2,0.5,1.0\n3,2.0,0.25\n", {}),
        ("Return period,Period,Sa (g)\n475,0.1,0.8\n475,0.5,1.0\n475,2.0,0.25\n", {"column": 3}),
        ("f (Hz),Sa at a period (g)\n0.5,0.25\n2.0,1.0\n10.0,0.8\n", {}),
        ("omega,Sa (g)\n3.14159265,0.25\n12.5663706,1.0\n62.8318531,0.8\n", {}),
        ("Circular frequency (rad/s),Sa (g)\n3.14159265,0.25\n12.5663706,1.0\n62.8318531,0.8\n", {}),
        ("Period,Frequency,Sd,PSV,Sa\n0.1,10,0.2,12,0.8\n0.5,2,6,78,1.0\n2.0,0.5,25,78,0.25\n", {"units": "g"}),
        ("T,Sa (g)\n0.1,0.8\n0.5,1.0\n0.5,1.0\n2.0,0.25\n", {}),
    ],
)
def test_a_spectrum_is_read_as_people_save_it(tmp_path, text, keys):
    (tmp_path / "site.csv").write_text(text)
    assert ss.SpectrumTable(file=tmp_path / "site.csv", **keys)([0.1, 1]) / G == pytest.approx([0.8, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("No,x,Sa (g)\n1,0.1,0.8\n2,0.5,1.0\n3,2.0,0.25\n", "seems to count the rows"),
        ("T,Sd\n0.1,0.002\n0.5,0.06\n2.0,0.25\n", "one of spectral accelerations"),
        ("T,Sa\n0.1,0.8\n0.5,1.0\n0.5,0.9\n2.0,0.25\n", "0.5 s follows 0.5 s"),
    ],
)
def test_a_table_that_is_no_clear_spectrum_is_refused(tmp_path, text, message):
    (tmp_path / "site.csv").write_text(text)
    with pytest.raises(ss.InputError, match=message):
        ss.SpectrumTable(file=tmp_path / "site.csv", units="g")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ss.ASCE7(sds=9.8, sd1=6, tl=8), "are in g"),
        (lambda: ss.Eurocode8(ag=0.3, ground="B"), "units: is missing"),
        (lambda: ss.SpectrumTable(periods=[1, 2], sa=[400, 200], units="g"), "check its units"),
        (lambda: CHINESE([7]), "known from 0 to 6 s.*fit_over"),
        (lambda: ss.Recorded(target="asce7"), "sds: is missing"),
        (lambda: ss.Recorded(target=ASCE, sa=1), "only one of target and sa"),
        (lambda: ss.Artificial(target={"kind": "asce"}), "unknown kind"),
        (lambda: ss.hht_motions(PARENT, 1, target=ASCE), "a target and a period go together"),
        (lambda: ss.hht_motions(PARENT, 1, target=ASCE, period=0.1), "too long to match"),
        (lambda: ss.hht_motions(PARENT, 1, target=ASCE, period=5), "too few to match"),
    ],
)
def test_bad_targets_are_refused(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()


@pytest.mark.parametrize(("target", "period"), [(ASCE, 2.0), (EUROCODE, 0.5), (CHINESE, 1.0)])
def test_every_matched_motion_is_within_a_tenth_of_its_target_and_ends_at_rest(target, period):
    motions = ss.hht_motions(PARENT, 2, target=target, period=period)
    for motion in (motions[0], motions[1]):
        assert miss(motion, target, period) < 0.1
        assert abs(motion.displacement[-1]) < 1e-4 * motion.pgd
    assert abs(np.corrcoef(motions.acceleration)[0, 1]) < 0.5


def test_matching_leaves_the_ground_no_drift():
    """The ground moves about as far as the softest oscillator that the target describes."""
    longest = 3.0
    spectral_displacement = CHINESE(longest) * (longest / (2 * np.pi)) ** 2
    motions = ss.hht_motions("synthetic-ordinary", 4, target=CHINESE, period=longest / 2)
    assert max(motions[k].pgd for k in range(4)) < 1.5 * spectral_displacement


def test_a_dataset_of_the_drifting_matched_motions_is_not_extended():
    """Their excitation had the digest of its records alone, as an unmatched one still has."""
    unmatched = ss.Artificial(records=PARENT)
    assert unmatched.digest() == ss.Recorded(records=PARENT).digest()
    assert ss.Artificial(records=PARENT, target=ASCE).digest() != unmatched.digest()


def test_the_part_of_a_motion_that_a_run_takes_is_what_matches():
    record, _ = shaken(ss.Artificial(records=PARENT, target=ASCE), duration=8)
    assert miss(record, ASCE, 1.0) < 0.1


def test_a_record_is_scaled_to_its_target_in_the_mean_of_the_logarithms():
    record, _ = shaken(ss.Recorded(records=PARENT, target=EUROCODE, fit_over=(0.5, 1.5)))
    periods = np.geomspace(0.5, 1.5, 300)
    assert np.log(record.spectrum(periods) / EUROCODE(periods)).mean() == pytest.approx(0, abs=0.01)


def test_a_dataset_holds_its_targets_table_and_not_its_path(tmp_path):
    (tmp_path / "site.csv").write_text("T (s),Sa (g)\n0.05,0.8\n0.5,1.0\n4.0,0.1\n")
    excitation = ss.Recorded(records=PARENT, target=tmp_path / "site.csv")
    stored = ss.Study(structure=oscillator(1), excitation=excitation).resolved()["excitation"]["target"]
    assert stored == {"kind": "table", "periods": [0.05, 0.5, 4], "sa": [0.8, 1, 0.1], "units": "g"}


def test_selection_finds_the_records_that_have_the_targets_shape(cli):
    Path("pool").mkdir()
    fitting = ss.hht_motions(PARENT, 2, target=ASCE, period=1)
    wrong = ss.hht_motions(PARENT, 2, target=ss.ASCE7(sds=1, sd1=0.15, tl=8), period=1, seed=1)
    pool = {"half": fitting.acceleration[0] / 2, "double": fitting.acceleration[1] * 2}
    pool |= {"stiff": wrong.acceleration[0], "faint": wrong.acceleration[1] / 100, "twin": pool["half"] * 1.1}
    for name, values in pool.items():
        ss.Record(values, PARENT.dt, name).save(Path("pool", f"{name}.AT2"))
    words = "structsim", "select", "pool", "--target", "asce7,sds=1,sd1=0.6,tl=8", "--period", 1

    printed = json.loads(cli(*words, "-n", 2, "-o", "chosen", "--report", "chosen.html", "--json").out)
    factors = {Path(row["record"]).stem: row["factor"] for row in printed["records"]}
    assert factors == pytest.approx({"half": 2, "double": 0.5}, rel=0.02)
    assert miss(ss.read_record("chosen/half.AT2"), ASCE, 1) < 0.1
    assert "only 3 of the 4 records" in cli(*words, "-n", 4, status=2).err
    assert "holds other records" in cli(*words, "-n", 1, "-o", "chosen", "--force", status=2).err
    assert "pool" in cli(*words, "-n", 2, "-o", "pool", "--force", status=2).err
    assert ss.select_records("pool", ASCE, 1, 3, at_least=1).ratios.min() == pytest.approx(1)
