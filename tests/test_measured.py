"""Measured files, as loggers and spreadsheets save them."""

import datetime
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import pyuff
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import damageml
import structsim as ss
from damageml.data.resampling import resampled
from structsim.readers.measured import text
from structsim.readers.measured.reading import Measurement, Options
from structsim.sensors.antialias import antialias_taps
from structsim.units import G

VALUES = np.random.default_rng(0).normal(size=(2, 600)).round(5)
TIMES = np.arange(600) / 200
START = datetime.datetime(2024, 3, 1, 23, 59, 58)
STAMPS = [START + datetime.timedelta(seconds=t) for t in TIMES]


def read(path, **options):
    measurement = Measurement(Path(path), Options(**options))
    return measurement, np.hstack(list(measurement.blocks()))


def table(header, first=TIMES, separator=",", values=VALUES):
    rows = [
        separator.join([f"{t:.3f}" if isinstance(t, float) else str(t), *(f"{v:.5f}" for v in row)])
        for t, row in zip(first, values.T, strict=True)
    ]
    return "\n".join([header, *rows]) + "\n"


CLEAN = table("time (s),a (g),b (g)")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "a title, blank rows, CRLF and a mark": "\ufeffBridge 4, day 2\n,,\n"
    + CLEAN.replace("\n", "\n\n", 300).replace("\n", "\r\n"),
    "tabs and a row of units": table("Time\ta\tb\ns\tG\tG", separator="\t"),
    "spaces and a footer": table("t  a_g  b_g", separator="  ") + "End of file\n",
    "milliseconds and row numbers": table("index,Time [ms],a [g],b [g]", [f"{k},{5 * k}" for k in range(600)]),
    "seconds since 1970": table("timestamp,a (g),b (g)", TIMES + 1.7e9),
    "clock times past midnight": table("when,a (g),b (g)", [t.isoformat(timespec="milliseconds") for t in STAMPS]),
    "a date and a clock": table("Date;Time;a (g);b (g)", [f"{t:%d.%m.%Y;%H:%M:%S,%f}" for t in STAMPS], ";"),
    "a twelve-hour clock": table("Time,a (g),b (g)", [f"{t:%m/%d/%Y %I:%M:%S.%f %p}" for t in STAMPS]),
    "minutes": table("Time [min],a (g),b (g)\nmin,g,g", [f"{t / 60:.9f}" for t in TIMES]),
    "quotes": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("block", [1 << 22, 1500], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(text, "_HEAD", block)
    monkeypatch.setattr(text, "_BLOCK", block)
    (tmp_path / "a.CSV").write_text(SAVED[name], encoding="utf-8", newline="")
    measurement, values = read(tmp_path / "a.CSV")
    assert (measurement.channels, measurement.rate, measurement.units) == (("a", "b"), 200, "m/s2")
    np.testing.assert_allclose(values, G * VALUES)


@pytest.mark.parametrize(("rate", "digits"), [(256, 3), (1024, 3), (204.8, 4), (250, 0)])
def test_rounded_times_give_the_rate(tmp_path, rate, digits):
    times = np.floor(np.arange(30_000) / rate * 10**digits) / 10**digits
    np.savetxt(tmp_path / "a.txt", np.column_stack([times, np.sin(np.arange(30_000))]), "%.6f", header="time a")
    assert read(tmp_path / "a.txt", units="g")[0].rate == rate


def test_excel_matlab_numpy_and_uff(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("data")
    for row in (["Test 4"], [], ["Time", "a", "b"], *zip(STAMPS, *VALUES.tolist(), strict=True)):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    scipy.io.savemat(tmp_path / "a.mat", {"run": {"data": VALUES, "Fs": 200}})
    scipy.io.savemat(tmp_path / "b.mat", {"t": TIMES, "a": VALUES[0], "b": VALUES[1]})
    np.save(tmp_path / "a.npy", np.column_stack([TIMES, *VALUES]))
    for node, row in enumerate(VALUES, 1):
        places = {
            "rsp_node": node,
            "rsp_dir": 1,
            "ref_node": 0,
            "ref_dir": 0,
            "ordinate_axis_units_lab": "g",
            "orddenom_spec_data_type": 0,
        }
        pyuff.UFF(str(tmp_path / "a.uff")).write_sets(
            {"type": 58, "func_type": 1, "data": row, "x": TIMES, "abscissa_spacing": 1, **places}
        )
    for path in tmp_path.iterdir():
        measurement, values = read(path, units="g")
        assert measurement.rate == 200, path
        np.testing.assert_allclose(values, G * VALUES, err_msg=path.name)


def test_a_map_names_scales_and_turns_columns_and_leaves_out_the_rest(tmp_path):
    spoilt = np.vstack([VALUES, np.full(600, np.nan)])
    (tmp_path / "a.csv").write_text(table("t,AI0 (V),AI1 (V),Temp (°C)", values=spoilt), encoding="utf-8")
    (tmp_path / "map.toml").write_text(
        'ai1 = { channel = "floor-2/x", scale = 2, sign = -1 }\n'
        '2 = { channel = "floor-1/x", scale = 5, units = "m/s2" }'
    )
    measurement, values = read(tmp_path / "a.csv", map=tmp_path / "map.toml", units="g")
    assert measurement.channels == ("floor-2/x", "floor-1/x")
    np.testing.assert_allclose(values, [-2 * G * VALUES[1], 5 * VALUES[0]])


def without(line, content=CLEAN, put=()):
    lines = content.splitlines()
    return "\n".join([*lines[: line - 1], *put, *lines[line:]])


@pytest.mark.parametrize("block", [1 << 22, 1500], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (without(400), {}, "gap in its times: a step of 0.01 s at line 400"),
        (without(3, table("t,a,b", np.arange(600) / 100)), {"units": "g"}, "gap in its times"),
        (without(400, SAVED["a date and a clock"]), {}, "gap in its times: a step of 0.01 s at line 400"),
        (without(400, put=["1.990,NaN,0.1"]), {}, "line 400: column 2 holds 'NaN'"),
        (without(400, put=["1.990,0.1,"]), {}, "line 400: column 3 has no value"),
        (without(400, put=["1.990,0.1,0.2,0.3"]), {}, "line 400 has 4 values"),
        (table("t,a (g),b (g)", values=VALUES * [[1], [np.nan]]), {}, "column 3 holds 'nan'"),
        (table("t,a,b"), {}, "units are not stated"),
        (table("t,a (V),b (V)"), {"units": "g"}, "in V, which is not an acceleration"),
        (CLEAN, {"units": "m/s2"}, "states g, not m/s2"),
        (CLEAN, {"rate": 100}, "show 200 Hz, not 100 Hz"),
        (table("t,a (g),b (g)", range(0, 3000, 5)), {}, "as seconds their step of 5 is absurd"),
        (table("a,b,c", VALUES[0].tolist()), {"units": "g"}, "give --rate"),
        (CLEAN, {"map": {"c": "floor-1/x"}}, "unknown column 'c'"),
        (table("when,a (g),b (g)", [f"{45356.4 + t / 86400:.11f}" for t in TIMES]), {}, "spreadsheet's days"),
        (
            CLEAN.replace("b (g)", "b (g),c (g)", 1).replace("\n", ",\n").replace("(g),\n", "(g)\n"),
            {},
            "column 4 has no value",
        ),
        ("", {}, "empty"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_what_is_wrong_is_named(tmp_path, monkeypatch, block, content, options, message):
    monkeypatch.setattr(text, "_HEAD", block)
    monkeypatch.setattr(text, "_BLOCK", block)
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(ss.InputError, match=f"a.csv: .*{message}"):
        read(tmp_path / "a.csv", **options)


@given(
    st.sampled_from(list(SAVED)),
    st.integers(0, 9000),
    st.integers(0, 60),
    st.binary(max_size=8),
    st.sampled_from([".csv", ".npy", ".mat", ".uff", ".xlsx"]),
)
def test_a_mangled_file_is_read_or_refused(tmp_path_factory, name, start, length, junk, suffix):
    content, path = SAVED[name].encode(), tmp_path_factory.mktemp("fuzz") / f"a{suffix}"
    path.write_bytes(content[:start] + junk + content[start + length :])
    with suppress(ss.InputError):
        assert np.isfinite(read(path)[1]).all()


@pytest.mark.parametrize(("rate", "up", "down"), [(1000, 1, 4), (1024, 125, 512), (256, 125, 128)])
def test_streamed_resampling_is_scipys_on_the_whole(rate, up, down):
    whole = np.random.default_rng(0).normal(size=(2, 30_000))
    whole[:, :7000] -= whole[:, :7000].mean(axis=1, keepdims=True)
    ours = np.hstack(list(resampled(iter(np.split(whole + 9.81, [7000, 7010, 20_000], axis=1)), rate, 250)))
    np.testing.assert_allclose(
        ours, signal.resample_poly(whole, up, down, axis=1, window=antialias_taps(down)), atol=1e-9
    )


def test_import_keeps_the_natural_order_and_names_differences(cli):
    for number in (10, 9, 1):
        Path("in/=sound").mkdir(parents=True, exist_ok=True)
        header, order = ("t,a (g),b (g)", 1) if number > 1 else ("t,B (g),A (g)", -1)
        Path(f"in/=sound/run {number}.csv").write_text(table(header, values=(number * VALUES)[::order]))
    cli("structsim", "import", "in", "-o", "a.h5")
    with ss.open_dataset("a.h5") as data:
        assert data["source"].tolist() == [f"=sound/run {number}.csv" for number in (1, 9, 10)]
        np.testing.assert_allclose(data.acceleration[2], 10 * G * VALUES[::-1], atol=1e-4)
    cli("structsim", "report", "a.h5", "-o", "a.html")
    assert "'=sound" in cli("structsim", "table", "a.h5").out
    before = Path("a.h5").read_bytes()
    for content, message in (
        (table("t,a (g),c (g)"), "has the channels a, c"),
        (table("t,a (g),b (g)", 2 * TIMES), "a rate of 100 Hz"),
        (CLEAN, "the same samples as"),
    ):
        Path("in/=sound/11.csv").with_stem("run 11").write_text(content)
        assert message in cli("structsim", "import", "in", "-o", "a.h5", "--force", status=2).err
    assert Path("a.h5").read_bytes() == before


def test_a_lone_recording_is_split_in_time_with_a_gap(cli, asce_file):
    with ss.open_dataset(asce_file) as data:
        for name, run in (("healthy", 0), ("cracked", 25)):
            Path("in", name).mkdir(parents=True)
            np.save(f"in/{name}/all.npy", np.vstack([data.signal(run)[:2], np.arange(10_000) % 9973]))
    cli("structsim", "import", "in", "-o", "a.h5", "--rate", 250, "--units", "unknown")
    train, test = (damageml.windows("a.h5", 100, runs=rows)[0][:, 2] for rows in damageml.split("a.h5"))
    assert train.max() + 400 < test[:, 0].min()
    printed = cli("damageml", "train", "a.h5", "-o", "out", "--channels=channel-[12]").out
    assert "end of each scenario's recording, after a gap" in printed
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["accuracy"] > 0.95
    assert damageml.evaluate("out", "a.h5")["windows"] == metrics["windows"]


def test_a_long_file_at_a_higher_rate_gives_a_timeline(cli, asce_file):
    damageml.train(asce_file, "out", channels=["floor-1/x", "floor-4/y-east"], window=128)
    recording, frame = {"rate": 1024, "duration": 30, "noise": 0.5}, ss.structures.asce()
    runs = [ss.simulate(frame.damaged(state), recording=recording, seed=9) for state in ("dp0", "dp1")]
    np.savetxt(
        "day.csv",
        np.hstack([run.acceleration for run in runs]).T / G + 1,
        "%.6f",
        ",",
        header=",".join(runs[0].channels),
        comments="",
    )
    words = "damageml", "predict", "out", "day.csv", "--units", "g", "--every", 10.24, "--simulated"
    (verdict,) = json.loads(cli(*words, "--rate", 1024, "--json", "--report", "why.html").out)
    said = [span["prediction"] for span in verdict["timeline"]]
    assert (said[:2], said[-1]) == (["healthy", "healthy"], "dp1")
    assert "through the recording" in Path("why.html").read_text(encoding="utf-8")
    assert "lower rate" in cli(*words, "--rate", 200, status=2).err
    assert "expects m/s2" in cli(*words[:4], "--rate", 1024, "--units", "unknown", status=2).err


def test_the_grandstand(cli, reference):
    folder = reference / "measured/grandstand"
    options = "--rate", 1024, "--units", "unknown"
    cli("structsim", "import", folder, "-o", "a.h5", *options)
    metrics = json.loads(cli("damageml", "train", "a.h5", "-o", "out", "--json").out)
    assert (metrics["accuracy"] > 0.9, metrics["split"]["hold_out"]) == (True, "time")
    last = [folder / name / "28.csv" for name in ("healthy", "damaged")]
    verdicts = json.loads(cli("damageml", "predict", "out", *last, *options, "--json").out)
    assert [verdict["prediction"] for verdict in verdicts] == ["healthy", "damaged"]


def test_a_few_short_files_under_changing_loads_are_judged_by_their_modes(tmp_path):
    building = ss.structures.shear(masses=100e3, stiffnesses=[300e6, 250e6, 200e6], damping=0.02)
    for name, structure in {"healthy": building, "soft": building.damaged(members="storey-1", loss=0.3)}.items():
        (tmp_path / "in" / name).mkdir(parents=True)
        for day in range(4):
            recording = {"rate": 50, "duration": 120, "noise": 0.05}
            run = ss.simulate(structure, ss.Ambient(), recording=recording, seed=day + 10 * len(name))
            path = tmp_path / "in" / name / f"{day}.csv"
            np.savetxt(path, run.acceleration.T, delimiter=",", header="a,b,c", comments="")
    ss.import_measured(tmp_path / "in", tmp_path / "few.h5", rate=50, units="m/s2")
    metrics = damageml.train(tmp_path / "few.h5", robustness=False).metrics
    assert (metrics["method"], metrics["accuracy"]) == ("modal", 1)
