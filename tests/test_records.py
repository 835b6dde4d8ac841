"""Reading earthquake records, and their measures."""

import csv
import json
from pathlib import Path

import numpy as np
import obspy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, signal

import structsim as ss
from structsim.units import G

VALUES = np.round(np.sin(np.arange(40) * 0.7) * np.linspace(0.3, 0.1, 40), 5)  # g
ROWS = [(round(0.02 * k, 2), value) for k, value in enumerate(VALUES.tolist())]


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="record.txt", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return ss.read_record(tmp_path / name, **options)

    return from_text


def table(separator=",", header="time (s),acc (g)", mark=".", end="\n", form="{}"):
    rows = (separator.join(form.format(cell).replace(".", mark) for cell in row) for row in ROWS)
    return end.join([header.replace(",", separator), *rows]) + end


def fixed(values, form, across):
    return [("".join(map(form.format, values[k : k + across]))) for k in range(0, len(values), across)]


def at2(count_line="NPTS=   40, DT=   .0200 SEC", quantity="ACCELERATION TIME SERIES IN UNITS OF G", form="{:15.7E}"):
    return "\n".join(["PEER NGA", "Event, 1/1/2000, 90", quantity, count_line, *fixed(VALUES, form, 5)]) + "\n"


def smc(first="2 CORRECTED ACCELEROGRAM"):
    integers, reals = np.full(48, -32768), np.full(50, 1.7e38)
    integers[15:17], reals[1] = (1, 40), 50
    head = [first, *["*"] * 10, *fixed(integers, "{:10d}", 8), *fixed(reals, "{:15.7E}", 5), "| a comment"]
    return "\n".join(head + fixed(VALUES * G * 100, "{:10.5f}", 8))


def csmip(start, facts, data):
    return "\n".join(
        [start, *["TEXT"] * 5, "CHAN  1:  90 DEG", *facts, *["    0    0"] * (20 - len(facts)), *data, "/&"]
    )


def cosmos(unit="cm/sec2(04)", values=VALUES * G * 100, form="{:15.6E}", declared="5E15.6"):
    reals = np.full(100, -999.0)
    reals[[21, 41, 46, 61]] = 2.0, 10.0, 2.0, 20.0
    return "\n".join(
        [
            "Corrected acceleration    (Format v01.20 with 13 text lines)",
            *["text"] * 12,
            " 100 Integer-header values follow on  10 lines, Format= (10I8)",
            *fixed([1] * 100, "{:8d}", 10),
            " 100 Real-header values follow on  20 lines, Format= (5F15.6)",
            *fixed(reals, "{:15.6f}", 5),
            '   1 Comment line(s) follow, each starting with a "|":',
            "| a comment",
            f"      40 acceleration pts, approx  1 secs, units={unit},Format=({declared})",
            *fixed(values, form, 5),
            "End-of-data for channel\n",
        ]
    )


ESM = "EVENT_NAME: X\nSAMPLING_INTERVAL_S: 0.02\nNDATA: 40\nUNITS: cm/s^2\nDATA_TYPE: ACCELERATION\nUSER5:\n"
ESM += "\n".join(fixed(VALUES * G * 100, "{:.6f}", 1))
OLD_V2 = [" 40 POINTS OF ACCEL DATA EQUALLY SPACED AT  .020 SEC.", *fixed(VALUES * G * 100, "{:10.3f}", 8)]
OLD_V1 = ["40 POINTS OF ACCEL DATA EQUALLY SPACED AT .020 SEC.  (UNITS: G)", *fixed(VALUES, "{:9.6f}", 8)]
FILM = ["NO. OF POINTS =  40", "UNITS OF UNCOR ACCEL DATA ARE SEC AND G/10.   MAX  =   .287 G, AT 0.04 SEC."]

SAME_RECORD = {
    "csv": table(),
    "semicolons and decimal commas": table(";", mark=",", end="\r\n"),
    "tabs, capitals and brackets": table("\t", "TIME [S],ACCELERATION [G]"),
    "spaces and decimal commas": table("   ", mark=","),
    "quoted decimal commas": table(mark=",", form='"{}"'),
    "title, blank rows and a footer": "Northridge 1994\n\n,\n" + table(end="\n\n") + "end of data\n",
    "units in a row of their own": table(header="time,acc\ns,g"),
    "units in the title": "# units: g\n" + table(" ", ""),
    "byte order mark, trailing separators": "\ufeff" + table(end=",\n"),
    "fortran": table(" ", "t,accel_g", form="{:.5E}").replace("E", "D"),
    "milliseconds, and velocity first": "n,t (ms),vel (cm/s),a (g)\n"
    + "".join(f"{k},{20 * k},3.5,{a}\n" for k, a in enumerate(VALUES)),
    "at2": at2(),
    "at2, numbers first": at2("40    0.0200    NPTS, DT"),
    "at2, values touching": at2(form="{:12.5E}").replace(" -", "-"),
    "at2, lower case with a trailer": at2().lower() + "*** end of 40 values ***",
    "smc": smc(),
    "old csmip v2": csmip("CORRECTED ACCELEROGRAM", ["PEAK ACCELERATION =   281.000 CM/SEC/SEC"], OLD_V2),
    "old csmip v1": csmip("UNCORRECTED ACCELEROGRAM DATA", [], OLD_V1),
    "csmip v1 of film": csmip(
        "UNCORRECTED ACCELEROGRAM DATA", FILM, fixed((np.array(ROWS) * [1, 10]).ravel(), "{:7.4f}", 10)
    ),
    "cosmos": cosmos(),
    "cosmos with a velocity block first": cosmos().replace("acceleration", "velocity") + cosmos(),
    "esm": ESM,
}


@pytest.mark.parametrize("form", SAME_RECORD)
def test_every_form_gives_the_same_record(read, form):
    record = read(SAME_RECORD[form])
    assert record.dt == 0.02
    np.testing.assert_allclose(record.acceleration, VALUES * G, atol=1e-5)


def test_every_reference_file_reads_as_listed(reference):
    with (reference / "records/INDEX.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    assert len(rows) >= 23
    for row in rows:
        path, form = reference / "records" / row["file"], row["format"]
        options = {"units": row["units"].split()[0]} if form.startswith("text") else {}
        options |= {"dt": float(row["dt_s"])} if "1-col" in form else {"column": 3} if "4-col" in form else {}
        if row["pga_m_s2"] == "n/a":
            with pytest.raises(ss.InputError, match="velocity"):
                ss.read_record(path, **options)
            continue
        record = ss.read_record(path, **options)
        assert (len(record.acceleration), record.dt) == (int(row["npts"]), float(row["dt_s"])), path.name
        assert record.pga == pytest.approx(float(row["pga_m_s2"]), rel=1e-4), path.name


@pytest.mark.parametrize("name", ["NIS090.AT2", "0111a.smc", "CE89146.V2", "CICCC.RAW", "*.V2c", "*.ASC", "*.mseed"])
@pytest.mark.parametrize("share", [0.011, 0.31, 0.77])
def test_a_real_file_cut_short_is_refused(reference, read, name, share):
    content = next((reference / "records").glob(name)).read_bytes()
    with pytest.raises(ss.InputError, match="cut short"):
        read(content[: int(len(content) * share * (0.1 if name == "CE89146.V2" else 1))])


def test_channels_by_number_and_by_name(reference):
    path = reference / "records/CE89146.V2"
    first, up, third = (ss.read_record(path, channel=channel) for channel in (1, "up", 3))
    assert first.pga == ss.read_record(path).pga
    assert len({first.pga, up.pga, third.pga}) == 3
    with pytest.raises(ss.InputError, match=r"unknown channel 4; choose from 1 \(360 Deg\), 2 \(Up\)"):
        ss.read_record(path, channel=4)


def test_knet_counts_are_scaled_and_centred():
    record = ss.read_record(Path(obspy.__file__).parent / "io/nied/tests/data/test.knet")
    assert (len(record.acceleration), record.dt, record.pga) == (5900, 0.01, pytest.approx(0.04383, abs=1e-5))


def test_cosmos_counts_are_scaled_by_the_header(read):
    record = read(cosmos("counts(50)", np.round(VALUES * 1e7).astype(int) + 500, "{:10d}", "5I10"))
    np.testing.assert_allclose(record.acceleration, (VALUES - VALUES.mean()) * G, atol=1e-9)


@pytest.mark.parametrize("kind", ["SAC", "MSEED"])
def test_seismic_files_need_units_or_a_sensitivity(tmp_path, kind):
    path = str(tmp_path / "a[1].bin")
    obspy.Trace(VALUES.astype("f4"), {"delta": 0.02}).write(path, kind)
    np.testing.assert_allclose(ss.read_record(path, units="g").acceleration, VALUES * G, atol=1e-6)
    with pytest.raises(ss.InputError, match="give units"):
        ss.read_record(path)
    obspy.read().select(channel="EHZ")[0].copy().write(
        path, kind, **({"encoding": "FLOAT64"} if kind == "MSEED" else {})
    )
    obspy.read_inventory().write(str(tmp_path / "station.xml"), "STATIONXML")
    with pytest.raises(ss.InputError, match="it holds velocity"):
        ss.read_record(path, inventory=tmp_path / "station.xml")


def test_bare_columns(read):
    lone, wide = "\n".join(map(str, VALUES)), "\n".join(f"{t} {9 * a} {a}" for t, a in ROWS)
    for record in (
        read(lone, units="g", dt=0.02),
        read(lone.replace(".", ","), units="G", dt=0.02),
        read(wide, units="g", column=3),
        read(table(header="t,North"), units="g", column="north"),
        read("\n".join(fixed(VALUES, "{:10.5f}", 6)), units="g", dt=0.02, column="across"),
    ):
        np.testing.assert_allclose(record.acceleration, VALUES * G)
    assert read(lone, units="CM/SEC/SEC", dt=0.02).pga == pytest.approx(np.abs(VALUES).max() / 100)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("just words\nand more", {}, "no column of numbers"),
        (table(header=""), {}, "give units"),
        ("\n".join(map(str, VALUES)), {"units": "g"}, "give dt"),
        ("40\n0.02\n" + "\n".join(map(str, VALUES)), {"units": "gal", "dt": 0.02}, "a count of samples"),
        (table(), {"units": "m/s2"}, "says that it is in g"),
        (table(), {"dt": 0.01}, "own time step is 0.02"),
        (table(header=""), {"units": "furlongs"}, "unknown unit"),
        (table(header=""), {"units": "cm/s"}, "velocity"),
        (table(header="time,displacement"), {"units": "g"}, "holds displacement"),
        (table(), {"column": 1}, "a time column counts"),
        (table().replace("0.2,", "0.207,"), {}, "uneven: .* at line 1[23]"),
        (table().replace(f"0.2,{VALUES[10]}\n", ""), {}, "uneven: 0.04 at line 12"),
        (table().replace(f",{VALUES[10]}", ",NaN"), {}, "line 12: column 2 holds 'NaN'"),
        (table().replace(f",{VALUES[10]}", ","), {}, "line 12: column 2 has no value"),
        (table().replace("0.0,0.0", "0.0,oops"), {}, "line 2: column 2 holds 'oops'"),
        (table().replace("0.0,0.0", "about 0,0.0"), {}, "line 2: column 1 holds 'about 0'"),
        ("\n".join(f"{t},{a} g,0.1" for t, a in ROWS), {"units": "g"}, "line 1: column 2 holds '0.0 g'"),
        (table() + "0.8", {}, "line 42: column 2 has no value"),
        (table() + "0.8,99", {}, "absurd"),
        ("\n".join(f"{k + 1},{k + 50}" for k in range(30)), {"units": "gal"}, "one number or two"),
        ("\n".join(fixed(VALUES, "{:10.5f}", 6)), {"units": "g", "dt": 0.02}, "written across"),
        (table().encode("utf-16-le"), {}, "not text in UTF-8"),
        (at2(quantity="VELOCITY TIME SERIES IN UNITS OF CM/S"), {}, "holds velocity"),
        (at2("NPTS= 50, DT= .02"), {}, "promises 50 values, and 40 follow"),
        (at2("NPTS= 30, DT= .02"), {}, "promises 30 values, but 40 follow"),
        (at2("NPTS= 40, DT= 20"), {}, "absurd"),
        (at2()[:-5], {}, "cut short in its last value"),
        (at2(quantity="ACCELERATION IN UNITS OF G, PGA= .5 G"), {}, "header gives a peak of 0.5"),
        (smc("4 DISPLACEMENT"), {}, "holds displacement"),
        (ESM.replace("ACCELERATION", "VELOCITY"), {}, "holds velocity"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(read, text, options, message):
    with pytest.raises(ss.InputError, match=f"record.txt: .*{message}"):
        read(text, **options)


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAME_RECORD.values())),
    st.floats(0, 1),
    st.integers(0, 30),
    st.text('019.,;-e "\n\t#=', max_size=6),
)
def test_a_spoilt_file_never_crashes_the_reader(tmp_path_factory, text, where, removed, inserted):
    path, at = tmp_path_factory.getbasetemp() / "spoilt.txt", int(where * len(text))
    path.write_text(text[:at] + inserted + text[at + removed :], encoding="utf-8")
    try:
        record = ss.read_record(path)
    except ss.InputError:
        return
    assert 0 < record.pga <= 5 * G


@pytest.mark.parametrize("name", ["out.AT2", "out.csv"])
def test_a_saved_record_reads_back(tmp_path, name):
    record = ss.Record(VALUES[:38], 1 / 256, "a name\nof two lines")
    record.save(tmp_path / name)
    again = ss.read_record(tmp_path / name)
    assert again.dt == record.dt
    np.testing.assert_allclose(again.acceleration, record.acceleration, rtol=1e-7)
    with pytest.raises(ss.InputError, match="exists"):
        record.save(tmp_path / name)


def test_the_spectrum_is_peers(reference):
    periods, expected = np.loadtxt(reference / "records/RSN8883-360-peer-spectrum.csv", delimiter=",", skiprows=1).T
    misses = np.abs(
        ss.read_record(reference / "records/RSN8883_14383980_13849360.AT2").spectrum(periods) / G / expected - 1
    )
    assert misses[periods >= 0.1].max() < 1e-4
    assert misses.max() < 5e-3


@given(st.floats(0.1, 20), st.floats(0, 0.5))
def test_the_spectrum_is_an_exact_oscillators(period, damping):
    records, omega = np.random.default_rng(0).normal(size=(2, 333)), 2 * np.pi / period
    system = [omega**2], [1, 2 * damping * omega, omega**2]
    expected = [[np.abs(a).max(), np.abs(signal.lsim(system, a, np.arange(333) * 0.01)[1]).max()] for a in records]
    np.testing.assert_allclose(ss.response_spectrum(records, 0.01, [0, period], damping), expected, rtol=1e-5)


def test_measures_of_a_sine():
    time = np.arange(20_001) * 0.001
    record = ss.Record(2 * np.cos(np.pi * time), 0.001)
    assert (record.pga, record.pgv, record.pgd) == pytest.approx((2, 2 / np.pi, 4 / np.pi**2), rel=1e-5)
    assert record.arias_intensity == pytest.approx(np.pi / (2 * G) * 40)
    assert record.significant_duration() == pytest.approx(18, abs=0.01)
    np.testing.assert_allclose(
        record.velocity, integrate.cumulative_trapezoid(record.acceleration, time, initial=0), atol=1e-12
    )
    assert record.scaled(pga=3).pga == pytest.approx(3)
    assert record.scaled(sa=5, period=1.2).spectrum(1.2) == pytest.approx(5)


@pytest.mark.parametrize("dt", [0.02, 0.008, 0.004, 1 / 256])
def test_resampling_keeps_the_band_and_folds_nothing_into_it(dt):
    def tone(frequency, time):
        return np.sin(2 * np.pi * frequency * time) * np.sin(np.pi * time / 20) ** 2

    time = np.arange(4000) * 0.005
    record = ss.Record(tone(9, time) + tone(70, time), 0.005).resampled(dt)
    np.testing.assert_allclose(
        record.acceleration, tone(9, record.time) + tone(70, record.time) * (dt < 0.005), atol=1e-3
    )


def test_the_record_command(cli):
    Path("a.txt").write_text(table(header=""))
    summary = json.loads(cli("structsim", "record", "a.txt", "--units", "g", "--json").out)
    assert (summary["samples"], summary["dt"], summary["pga"]) == (40, 0.02, pytest.approx(np.abs(VALUES).max() * G))
    assert "give units" in cli("structsim", "record", "a.txt", status=2).err
    assert "synthetic-near-fault: 3000 samples" in cli("structsim", "record", "synthetic-near-fault").out
