"""What each column of a file is taken for, in loggers' files, records, force histories and tables."""

import datetime
import re
import zipfile
from pathlib import Path

import nptdms
import numpy as np
import openpyxl
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import structsim as ss
from structsim.readers import decoding, text_stream
from structsim.readers.directions import direction_of
from structsim.readers.measured import labview
from structsim.readers.measured.reading import Measurement, Options
from structsim.readers.table_rows import rows_of
from structsim.settings import Settings
from structsim.units import G

COUNT = 80
A, B, C = np.random.default_rng(1).normal(scale=0.05, size=(3, COUNT)).round(5)
STEPS = np.arange(COUNT)
SECONDS = (STEPS / 50).round(2)
EPOCH = 1_700_000_000  # 2023-11-14 22:13:20 UTC
STAMPS = [f"2024-05-06 07:08:{second:05.2f}" for second in SECONDS]


def text(header, *columns, separator=","):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([header, *rows]).lstrip("\n") + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / name

    return save


def read(path, **options):
    measurement = Measurement(Path(path), Options(**options))
    return measurement, np.hstack(list(measurement.blocks()))


def assert_reads(path, expected, **options):
    """`expected` has each channel's values in m/s2, at 50 Hz."""
    measurement, values = read(path, **options)
    assert (measurement.channels, measurement.rate) == (tuple(expected), 50)
    np.testing.assert_allclose(values, list(expected.values()))
    return measurement


TIMES = {
    "Time (ns)": STEPS * 20_000_000,
    "Time [µs]": STEPS * 20_000,
    "t/ms": STEPS * 20,
    "t / ms": STEPS * 20,
    "time_ms": STEPS * 20,
    "Time since start in ms": STEPS * 20,
    "millis": STEPS * 20 + 9000,
    "micros": STEPS * 20_000,
    "elapsedMillis": STEPS * 20,
    "Zeit (s)": SECONDS,
    "T": SECONDS,
    "epoch": EPOCH + SECONDS,
    "timestamp": EPOCH * 10**3 + STEPS * 20,
    "unix_time": EPOCH * 10**6 + STEPS * 20_000,
    "time": EPOCH * 10**9 + STEPS * 20_000_000,
}


@pytest.mark.parametrize("heading", TIMES)
def test_times_in_any_unit_give_the_rate_of_files_and_of_records(saved, heading):
    path = saved(text(f"{heading},a (g)", TIMES[heading], A))
    assert_reads(path, {"a": G * A})
    assert ss.read_record(path).dt == pytest.approx(0.02, rel=1e-6)


@pytest.mark.parametrize("step", [20, 20_000, 655], ids=["ms", "us", "ticks"])
def test_a_rate_settles_times_without_a_unit(saved, step):
    times = 5 + step * STEPS
    path = saved(text("time,a (g)", times, A))
    with pytest.raises(ss.InputError, match=r"absurd.*--rate"):
        read(path)
    with pytest.raises(ss.InputError, match=r"absurd.*give dt"):
        ss.read_record(path)
    assert_reads(path, {"a": G * A}, rate=50)
    assert ss.read_record(path, dt=0.02).dt == pytest.approx(0.02)
    with pytest.raises(ss.InputError, match="gap"):
        read(saved(text("time,a (g)", np.delete(times, 40), A[1:])), rate=50)


IN_G = {"units": "g"}
BOTH = {"a": G * A, "b": G * B}
FORMS = {
    "units above": (text("Unit,g,mg\nTime,a,b", SECONDS, A, 1000 * B), {}, BOTH),
    "units below": (text("Time,a,b\ns,milli-g,cm/s²", SECONDS, 1000 * A, 100 * G * B), {}, BOTH),
    "units among other rows": (text("Unit,g,g\nRange,2,4\nTime,a,b", SECONDS, A, B), {}, BOTH),
    "units after slashes": (text("t/s,a/g,b/(m/s^2)", SECONDS, A, G * B), {}, BOTH),
    "a unit in the title": (text("Altitude (m): 12\nAcceleration in g\nt,a,b", SECONDS, A, B), {}, BOTH),
    "facts in the title": (text("Vs30 (m/s): 360\nElevation units: m\nt,a,b", SECONDS, A, B), IN_G, BOTH),
    "a rate in the title": (text("Sample rate: 50 Hz\na,b", A, B), IN_G, BOTH),
    "listed headings": (text(";Gain, low\n;Headers, time,a,b", SECONDS, A, B), IN_G, BOTH),
    "two clocks": (text("time,seconds_elapsed,a,b", TIMES["time"], SECONDS, A, B), IN_G, BOTH),
    "a time for each": (text("Time,a,Time,b", SECONDS, A, SECONDS, B), IN_G, BOTH),
    "unnamed pairs": (text("", SECONDS, A, SECONDS, B), IN_G, {"channel-1": G * A, "channel-2": G * B}),
    "volts": (text("t,a,AI3 (V),b,AI4_V", SECONDS, A, C, B, C), IN_G, BOTH),
    "a gyroscope": (text("t,a,wx (rad/s),b,GyroY", SECONDS, A, C, B, C), IN_G, BOTH),
    "degrees": (text("t,a,Air °C,b,x (deg)", SECONDS, A, C, B, C), IN_G, BOTH),
    "an unknown unit": (text("t,a,b,c\ns,g,g,ml", SECONDS, A, B, C), IN_G, BOTH),
    "L, V and T": (text("L,V,T", A, B, C), IN_G | {"rate": 50}, {"L": G * A, "V": G * B, "T": G * C}),
    "suffixes of direction": (text("t,p_N,p_V", SECONDS, A, B), IN_G, {"p_N": G * A, "p_V": G * B}),
    "directions in brackets": (text("t,p (N),p (E)", SECONDS, A, B), IN_G, {"p (N)": G * A, "p (E)": G * B}),
    "a unit in a sentence": (text("# Pier 4: all values are in g\nt,a,b", SECONDS, A, B), {}, BOTH),
    "numbered sensors": (text("7,12", A, B), IN_G | {"rate": 50}, {"7": G * A, "12": G * B}),
    "one numbered sensor": (text("304", A), IN_G | {"rate": 50}, {"304": G * A}),
    "numbers with units": (text("7,12\ng,g", A, B), {"rate": 50}, {"7": G * A, "12": G * B}),
    "numbers beside a clock": (text("when,7,12", STAMPS, A, B), IN_G, {"7": G * A, "12": G * B}),
    "pandas with its index": (text(",0,1", STEPS, A, B), IN_G | {"rate": 50}, {"0": G * A, "1": G * B}),
    "a first sample of whole numbers": (
        text("0,1", SECONDS[1:], A[1:]),
        IN_G,
        {"channel-1": G * np.append(1, A[1:])},
    ),
    "toa5": (
        text(
            '"TOA5","Pier","CR1000X","9","OS","CPU:p.CR1X","7","Fast"\n"TIMESTAMP","RECORD","BattV","a","b"\n'
            '"TS","RN","Volts","g","m/s^2"\n"","","Smp","Smp","Smp"',
            [f'"{stamp}"' for stamp in STAMPS],
            STEPS + 5000,
            12 + C,
            A,
            G * B,
        ),
        {},
        BOTH,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_column_is_taken_for_what_it_is(saved, form):
    content, options, expected = FORMS[form]
    assert_reads(saved(content), expected, **options)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (text("t,a\ns,mV", SECONDS, A), IN_G, "in mV, which is not an acceleration"),
        (text("Units: V\nt,a", SECONDS, A), IN_G, "in V, which is not an acceleration"),
        (text("t,a,w (rad/s)", SECONDS, A, B), IN_G | {"channels": "w"}, "in rad/s"),
        (text("Unit,g,mg\nTime,a,b", SECONDS, A, B), IN_G, "states mg, not g"),
        (text("t,a (g)\ns,m/s2", SECONDS, A), {}, "but its unit is given as m/s2"),
        (text("Peak acceleration (g): 0.1\nt,a", SECONDS, A), {}, "units are not stated"),
        (text("Time,a,Time,b", SECONDS, A, 2 * SECONDS, B), IN_G, "different times"),
        (text("Sample rate: 50 Hz\na,b", A, B), IN_G | {"rate": 100}, "states 50 Hz"),
        (text("", *np.sin(np.arange(400) / 9).round(5).reshape(-1, 8).T), IN_G | {"rate": 50}, "block of 8 samples"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "old Excel workbook.*not read"),
        (b'"TOB1","Pier"\r\n' + bytes(99), {}, "Campbell's binary files.*not read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_an_acceleration_is_refused(saved, content, options, message):
    with pytest.raises(ss.InputError, match=message):
        read(saved(content), **options)


def test_dates_give_the_start(saved):
    assert read(saved(FORMS["toa5"][0]))[0].start == datetime.datetime(2024, 5, 6, 7, 8)
    assert read(saved(FORMS["two clocks"][0]), units="g", start=1)[0].start.timestamp() == EPOCH + 1


@settings(max_examples=60)
@given(st.text("abüäßéÅ°µ²€“;,.-+#01 ", min_size=1, max_size=30), st.sampled_from(["utf-8-sig", "utf-16", "utf-8"]))
def test_unicode_text_is_decoded_exactly(tmp_path_factory, line, encoding):
    path = tmp_path_factory.getbasetemp() / "decoded.txt"
    path.write_bytes(f"{line}\r\n1,2\r\n".encode(encoding))
    assert decoding.read_text(path) == f"{line}\n1,2\n"


@settings(max_examples=60)
@given(st.text("üäéÅ°µ²€;,.-#", min_size=1, max_size=9))
def test_windows_text_is_decoded_exactly(tmp_path_factory, marks):
    path = tmp_path_factory.getbasetemp() / "decoded.txt"
    line = " ".join(marks)  # some pairs of such characters are also UTF-8
    path.write_bytes(line.encode("cp1252"))
    assert decoding.read_text(path) == line


@pytest.mark.parametrize("character", "µ²°ü")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_one_odd_character_in_a_short_file_stays_itself(saved, character, encoding):
    for content in (character, f"{character}\n", f"t,a ({character}g)\n0,1\n", f"t;a\n0;1\n{character}"):
        path = saved(content, encoding=encoding)
        assert decoding.read_text(path) == content
        assert "".join(text_stream.text_chunks(path, 8, 8)) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("sample", [1 << 20, 8, 10])
def test_excels_encodings_read_alike(saved, monkeypatch, encoding, sample):
    monkeypatch.setattr(text_stream, "_SAMPLE", sample)  # a short sample ends within a character
    path = saved(text("t (µs),Süd (m/s²)", STEPS * 20_000, A), encoding=encoding)
    assert_reads(path, {"Süd": A})


def test_no_character_is_replaced(saved, monkeypatch):
    with pytest.raises(ss.InputError, match="not text in UTF-8"):
        read(saved(b"t,\x81\n" + text("", SECONDS, A).encode()))
    monkeypatch.setattr(text_stream, "_SAMPLE", 64)
    with pytest.raises(ss.InputError, match="does not go on so"):
        read(saved(text("t,a (g)", SECONDS, A) + "Geprüft\n", encoding="cp1252"))


class Bar(Settings):
    group: str
    area: float


@pytest.mark.parametrize("header", ["group,area (mm²)", "group,area/mm2", "group,area_mm2", "group,area\n,mm²"])
def test_a_table_keeps_its_names_and_units(saved, header):
    path = saved(f"{header}\nStütze,500\nStätze,250\n", encoding="cp1252")
    rows = [row for _, row in rows_of("bars", path, Bar, {})]
    assert [row.group for row in rows] == ["Stütze", "Stätze"]
    assert [row.area for row in rows] == pytest.approx([5e-4, 2.5e-4])


def test_a_force_history_takes_only_forces(saved):
    def digest(**source):
        return ss.ForceHistory(**source).digest()

    path = saved(text("t/ms,roof_N,Temp (°C),deck (kN)", STEPS * 20, A, C, B))
    assert digest(file=path) == digest(values=[A, B * 1e3], dt=0.02)
    with pytest.raises(ss.InputError, match="temperature in °C, not force"):
        digest(file=path, columns=["Temp"], units="N")


def test_matlab_times_are_no_channels(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"a": A, "run_time_a": SECONDS, "b": B, "run_time_b": SECONDS})
    assert_reads(tmp_path / "a.mat", BOTH, units="g")
    scipy.io.savemat(tmp_path / "b.mat", {"y": np.column_stack([A, B]), "tout": SECONDS})
    assert_reads(tmp_path / "b.mat", {"channel-1": G * A, "channel-2": G * B}, units="g")


@pytest.mark.parametrize("size", ["A1", "A1:B30"])
def test_a_sheet_that_states_a_wrong_size_is_read_whole(tmp_path, size):
    book = openpyxl.Workbook()
    for row in (["t (s)", "a (g)", "b (g)"], *zip(SECONDS, A, B, strict=True)):
        book.active.append(row)
    book.save(tmp_path / "right.xlsx")
    with zipfile.ZipFile(tmp_path / "right.xlsx") as right, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as wrong:
        for name in right.namelist():
            wrong.writestr(name, re.sub(rb'(?<=<dimension ref=")[^"]+', size.encode(), right.read(name)))
    assert_reads(tmp_path / "a.xlsx", BOTH)


def lvm(times, *, segments=1, pause=0.0, step="0.020000"):
    """`times` is LabVIEW's X_Columns: No, One or Multi."""

    def line(key, *cells):
        return "\t".join([key, ("\t\t" if times == "Multi" else "\t").join(cells), ""])

    lines = ["LabVIEW Measurement\t", "Separator\tTab", f"X_Columns\t{times}", "***End_of_Header***\t"]
    for part in np.split(STEPS, segments):
        start = SECONDS[part[0]] + (pause if part[0] else 0)
        lines += [
            "\t",
            "Channels\t3",
            line("Date", *["2024/05/06"] * 3),
            line("Time", *[f"07:08:{start:05.2f}"] * 3),
            line("Y_Unit_Label", "g", "Newtons", "m/s^2"),
            line("X0", "0", "0", "0"),
            line("Delta_X", step, step, step),
            "***End_of_Header***",
            "X_Value\t" + ("\tX_Value\t" if times == "Multi" else "\t").join(["a", "hammer", "b"]) + "\tComment",
        ]
        for k in part:
            time = "" if times == "No" else f"{SECONDS[k]:f}"
            between = f"\t{time}\t" if times == "Multi" else "\t"
            comment = "\tdoor shut" if k == 7 else ""
            lines.append(f"{time}\t" + between.join(map(str, [A[k], C[k], G * B[k]])) + comment)
    return "\r\n".join(lines)


@pytest.mark.parametrize("chunk", [1 << 20, 500])
@pytest.mark.parametrize("segments", [1, 4])
@pytest.mark.parametrize("times", ["No", "One", "Multi"])
def test_labview_files(saved, monkeypatch, times, segments, chunk):
    monkeypatch.setattr(labview, "_CHUNK", chunk)
    content = lvm(times, segments=segments)
    for variant in (content, content.replace(".", ","), content.replace("\t", ",")):
        measurement = assert_reads(saved(variant, "a.lvm"), BOTH)
        assert measurement.start == datetime.datetime(2024, 5, 6, 7, 8)


def test_labview_steps_gaps_and_bad_cells(saved):
    assert read(saved(lvm("No", step="0.000977"), "a.lvm"))[0].rate == 1024
    with pytest.raises(ss.InputError, match="gap in its times: the segment at line 63"):
        read(saved(lvm("No", segments=2, pause=5), "a.lvm"))
    with pytest.raises(ss.InputError, match="line 19: column 2 holds 'NaN'"):
        read(saved(lvm("One").replace(f"\t{A[5]}\t", "\tNaN\t"), "a.lvm"))


def test_tdms_files(tmp_path):
    def channel(group, name, values, unit, step=0.02):
        facts = {"unit_string": unit, "wf_increment": step, "wf_start_time": np.datetime64("2024-05-06T07:08")}
        return nptdms.ChannelObject(group, name, values, facts)

    path = tmp_path / "a.tdms"
    with nptdms.TdmsWriter(path) as writer:
        for part in np.split(STEPS, 2):
            slow = channel("run", "air", C[part][::10], "Deg C", 0.2)
            writer.write_segment([channel("run", "a", A[part], "g"), slow, channel("run", "b", G * B[part], "m/s^2")])
    assert assert_reads(path, BOTH).start == datetime.datetime(2024, 5, 6, 7, 8, tzinfo=datetime.UTC)
    stamps = np.datetime64("2024-05-06T07:08", "us") + STEPS * 20_000
    with nptdms.TdmsWriter(path, "a") as writer:
        writer.write_segment([nptdms.ChannelObject("log", "when", stamps), nptdms.ChannelObject("log", "c", C)])
    with pytest.raises(ss.InputError, match=r"several groups hold data \(run, log\)"):
        read(path)
    assert_reads(path, {"c": G * C}, variable="log", units="g")
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ss.InputError, match="cut short"):
        read(path, variable="log", units="g")


@pytest.mark.parametrize(
    ("direction", "names"),
    [
        ("vertical", ["UD", "UD2", "U-D", "HNZ", "BHZ", "U", "Up", "V", "acc_z", "az", "floor-2/z", "Vertical", "DWN"]),
        ("horizontal", ["NS", "E-W", "HNE", "HN1", "N", "T", "acc_N", "ax", "90 Deg", "N28W", "Tran", "floor-2/x"]),
        ("", ["Roof", "a", "upper deck", "Hz", "channel-1"]),
    ],
)
def test_a_name_gives_the_direction(direction, names):
    assert {name: direction_of(name) for name in names} == dict.fromkeys(names, direction)


@pytest.mark.parametrize(
    "header", ["t,U,N,E", "t,acc_Z,acc_N,acc_E", "t,Temp,L,T", "#DataSequence: Time U(+); N(+); E(+)\n#Data: 4F10.3"]
)
def test_a_records_default_is_the_first_horizontal(saved, header):
    record = ss.read_record(saved(text(header, SECONDS, C, A, B)), units="g")
    assert record.direction == "horizontal"
    np.testing.assert_allclose(record.acceleration, G * A)


@pytest.mark.parametrize("extra", ["Total,5", "Summe:,5\nMean,2.5", "-,-"])
def test_totals_and_dashes_are_no_rows_of_a_table(saved, extra):
    rows = rows_of("bars", saved(f"group,area\ntotal,2\nb,3\n{extra}\n"), Bar, {})
    assert [(row.group, row.area) for _, row in rows] == [("total", 2), ("b", 3)]


def test_a_total_is_no_row_of_a_list_either():
    listed = [{"group": "a", "area": 2}, {"group": "Total", "area": 2.0, "note": np.nan}]
    assert [row.group for _, row in rows_of("bars", listed, Bar, {})] == ["a"]


@pytest.mark.parametrize("first", [STAMPS, ["deck"] * COUNT], ids=["clock", "label"])
def test_a_total_is_no_sample(saved, first):
    path = saved(text("when,a (m/s2)", first, A) + "Total,9.5\n")
    np.testing.assert_allclose(read(path, rate=50)[1], [A], rtol=1e-6)


@pytest.mark.parametrize("space", [" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}"])
def test_a_column_grouped_by_spaces_is_not_passed_over(saved, space):
    values = (1500 + 1000 * A).round(2)
    grouped = [f"{value:,.2f}".replace(",", space).replace(".", ",") for value in values]
    path = saved(text("a (mm/s2);b (mm/s2)", grouped, STEPS % 7, separator=";"))
    np.testing.assert_allclose(ss.read_record(path, dt=0.02).acceleration, values / 1000)


@pytest.mark.parametrize("unit", ["10^-3 g", "x10⁻³ g", "1e-3 g", "0.001g"])
def test_a_fraction_in_a_unit_counts(saved, unit):
    path = saved(text(f"t (s),a ({unit})", SECONDS, A))
    np.testing.assert_allclose(read(path)[1], [A * G / 1000], rtol=1e-6)
    with pytest.raises(ss.InputError, match="not g"):
        read(path, units="g")


@pytest.mark.parametrize("heading", ["a (g x 1000)", "a (g) x 1000", "a [m/s2*100]", "AI0 (Vrms)", "wind (knots)"])
def test_units_never_overrule_a_headings_own(saved, heading):
    path = saved(text(f"t (s),{heading},b (2 g)", SECONDS, A, B))
    np.testing.assert_allclose(read(path, units="g")[1], [B * G], rtol=1e-6)
