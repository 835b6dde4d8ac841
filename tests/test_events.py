"""Earthquakes that a station recorded: as runs of a dataset, and as the records of a study."""

import zipfile
from pathlib import Path

import numpy as np
import obspy
import pytest
from scipy import signal

import structsim as ss
from structsim.readers.measured import events
from structsim.readers.measured.reading import Measurement, Options, is_measured


def motion(seed, rate=100, seconds=4.0, start=0.0):
    """In cm/s2: a tone of its own for each seed, that fades in and out over 4 s."""
    time = start + np.arange(round(rate * seconds)) / rate
    return 50 * np.sin(2 * np.pi * (2 + seed / 3) * time) * np.sin(np.pi * time / 4) ** 2


def fields(values, form, across):
    return ["".join(map(form.format, values[k : k + across])) for k in range(0, len(values), across)]


def csmip(number, values, rate=100, when="3/04/21, 05:06: 7.0", component="Tran", volume="Corrected"):
    header = [f"{volume} accelerogram", f"Start time: {when} UTC", f"Chan {number:2}:  {component}   Location: Pier"]
    data = f"{len(values):6} points of accel data equally spaced at {1 / rate:.3f} sec, in cm/sec2. (8f10.5)"
    return "\n".join([*header, *["-"] * 25, data, *fields(values, "{:10.5f}", 8), "/&\n"])


def geonet(component, values):
    integers = np.zeros((4, 10), int)
    integers[0, 8:] = 2021, 3
    integers[1, 8:] = 4, 5
    integers[3, [1, 8, 9]] = 100, 6, 7500
    text = ["Corrected accelerogram X", "Site ABCD", *["-"] * 7, f"Number of points {len(values)}"]
    text += ["Instrument corrected data at 0.010 sec intervals", "-", f"Component {component}", "-", "-", "-"]
    numbers = [*fields(integers.ravel(), "{:8d}", 10), *fields(np.zeros(60), "{:8.2f}", 10)]
    return "\n".join([*text, *numbers, *fields(np.tile(values * 10, 3), "{:8.2f}", 10)]) + "\n"


def esm(stream, values):
    header = f"EVENT_NAME: X\nSTREAM: {stream}\nSAMPLING_INTERVAL_S: 0.01\nNDATA: {len(values)}\nUNITS: cm/s^2\n"
    return header + "\n".join(fields(values, "{:.6f}", 1))


def write(path, files):
    """A folder, or a zip file, of texts by name."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        path.mkdir(exist_ok=True)
        for name, content in files.items():
            (path / name).write_text(content)
    return path


def read(path, **options):
    measurement = Measurement(Path(path), Options(**options))
    return measurement, np.hstack(list(measurement.blocks()))


def event(seed, channels, rate, when):
    files = {f"CHAN{k:03}.V2": csmip(k, motion(seed + k, rate), rate, when) for k in channels}
    return files | {
        "CHAN001.V3": "Response and Fourier amplitude spectra\n",
        "about.txt": "Channel 2 was mended in 2020",
    }


@pytest.fixture
def station(cli):
    """Three events whose names are not in the order of time. The second is at twice the rate, and the third lacks 2."""
    write("bridge/c.zip", event(0, [1, 2, 3], 100, "12/31/99, 23:00: 0.0"))
    write("bridge/a", event(3, [1, 2, 3], 200, "1/02/03, 04:05: 6.0"))
    write("bridge/b.zip", event(6, [1, 3], 100, "1/02/13, 04:05: 6.5"))
    Path("bridge/photo.heic").write_bytes(bytes(99))


def test_events_are_separate_runs_in_the_order_of_time(cli, station):
    printed = cli("structsim", "import", "bridge", "-o", "a.h5").out
    for words in (
        "channel chan-1, acceleration in cm/sec2, horizontal, Tran, Pier",
        "channel chan-2, which 1 of 3 runs lack",
        "resampled from 200 Hz to 100 Hz",
        "CHAN001.V3",
        "about.txt",
        "photo.heic",
    ):
        assert words in printed
    with ss.open_dataset("a.h5") as data:
        assert (data.channels, data.rate, data["source"].tolist()) == (
            ("chan-1", "chan-3"),
            100,
            ["c.zip", "a", "b.zip"],
        )
        assert data["start_time"].tolist() == [
            "1999-12-31T23:00:00+00:00",
            "2003-01-02T04:05:06+00:00",
            "2013-01-02T04:05:06.500000+00:00",
        ]
        assert len(set(data.group)) == 3
        assert "order" not in data
        expected = [[motion(seed + 1), motion(seed + 3)] for seed in (0, 3, 6)]
        np.testing.assert_allclose(data.acceleration, np.array(expected) / 100, atol=1e-4)


def test_channels_a_rate_and_a_range_are_chosen(cli, station):
    options = "--channels", "3,chan-2", "--resample", 50, "--start", 1, "--end", 3
    assert (
        "left out (it lacks a chosen channel): b.zip"
        in cli("structsim", "import", "bridge", "-o", "a.h5", *options).out
    )
    with ss.open_dataset("a.h5") as data:
        assert (data.channels, data.rate, data.length.tolist()) == (("chan-3", "chan-2"), 50, [100, 100])
        assert data["start_time"][0] == "1999-12-31T23:00:01+00:00"
        np.testing.assert_allclose(data.signal(1)[0, 26:-26], motion(6, 50, 2, 1)[26:-26] / 100, atol=1e-4)
    for wrong, message in (
        (("--channels", "chan-9"), "unknown column 'chan-9'"),
        (("--resample", 200), "a higher rate would add nothing"),
        (("--start", 9), "no samples from 9 s on"),
        (("--start", 2, "--end", 1), "should come after"),
    ):
        assert message in cli("structsim", "import", "bridge", "-o", "b.h5", *wrong, status=2).err
    assert not Path("b.h5").exists()


def test_resampling_folds_nothing_into_the_band(tmp_path):
    time = np.arange(2000) / 200
    np.save(tmp_path / "a.npy", np.sin(2 * np.pi * 39 * time) + np.sin(2 * np.pi * 51 * time))
    ss.import_measured(tmp_path / "a.npy", tmp_path / "a.h5", rate=200, units="m/s2", resample=100)
    with ss.open_dataset(tmp_path / "a.h5") as data:
        np.testing.assert_allclose(data.signal(0)[0, 30:-30], np.sin(2 * np.pi * 39 * time[60:-60:2]), atol=3e-4)


def test_sensors_are_lined_up_by_their_starts(tmp_path):
    files = {
        "1.V2": csmip(1, motion(1)),
        "1.V1": csmip(1, motion(9), volume="Uncorrected"),
        "2.V2": csmip(2, motion(2, seconds=3.5, start=0.25), when="3/04/21, 05:06: 7.25"),
    }
    measurement, values = read(write(tmp_path / "event", files))
    assert measurement.left_out == [("1.V1", "uncorrected, and there is a corrected copy")]
    np.testing.assert_allclose(100 * values, [motion(k, seconds=3.5, start=0.25) for k in (1, 2)], atol=1e-5)
    write(tmp_path / "event", {"3.V2": csmip(3, motion(3), when="3/05/21, 05:06: 7.0")})
    with pytest.raises(ss.InputError, match="not all of one event"):
        read(tmp_path / "event")


def test_an_event_may_be_a_text_file_for_each_sensor(tmp_path):
    def column(values):
        return "t,x\n" + "\n".join(f"{k / 100},{value}" for k, value in enumerate(values))

    files = {"day/roof.csv": column(motion(1)), "day/base.csv": column(motion(2)), "Gyroscope.csv": column(motion(3))}
    measurement, values = read(write(tmp_path / "a.zip", files), units="gal")
    assert measurement.channels == ("day/base", "day/roof")
    np.testing.assert_allclose(100 * values, [motion(2), motion(1)])


def test_two_earthquakes_are_not_one_event(tmp_path):
    for name in ("Kobe, 1995, A, 000", "Kobe, 1995, A, 090", "Landers, 1992, B, 180"):
        ss.Record(motion(len(name) + int(name[-2:])) / 100, 0.01, name).save(tmp_path / f"{name}.AT2")
    with pytest.raises(ss.InputError, match="give each event a folder"):
        read(tmp_path)


def test_a_zip_file_has_limits_and_a_damaged_member_is_named(tmp_path, monkeypatch):
    path = write(tmp_path / "a.zip", {"1.V2": csmip(1, motion(1)), "2.V2": csmip(2, motion(2))[:-900]})
    with pytest.raises(ss.InputError, match=r"a.zip: 2.V2: .*cut short"):
        read(path)
    monkeypatch.setattr(events, "UNPACKED_LIMIT", 5000)
    with pytest.raises(ss.InputError, match=r"unpacks to .* past the limit"):
        read(path)
    monkeypatch.setattr(events, "FILE_LIMIT", 1)
    with pytest.raises(ss.InputError, match="2 files are past the limit"):
        read(path)


def test_datasets_are_told_from_recordings(cli, station):
    ss.import_measured("bridge/a", "a.data")
    assert all(is_measured(Path(name)) for name in ("bridge/a", "bridge/b.zip", "bridge/a/CHAN001.V2", "missing.csv"))
    assert not any(is_measured(Path(name)) for name in ("a.data", "missing.h5"))


def test_geonet(tmp_path):
    path = tmp_path / "a.V2A"
    path.write_text(geonet("Up", motion(1)) + geonet("N28W", motion(2)))
    np.testing.assert_allclose(100 * ss.read_record(path).acceleration, motion(2), atol=1e-3)
    measurement, values = read(path)
    assert measurement.channels == ("ABCD.Up", "ABCD.N28W")
    assert measurement.start.isoformat() == "2021-03-04T05:06:06.500000+00:00"
    np.testing.assert_allclose(100 * values, [motion(1), motion(2)], atol=1e-3)


def test_another_agencys_format_is_not_called_damaged(tmp_path):
    (tmp_path / "a.v1").write_text("UNCORRECTED ACCELEROGRAM\nof some other network\n1 2 3\n")
    with pytest.raises(ss.InputError, match="its format is not read"):
        ss.read_record(tmp_path / "a.v1")


def test_verticals_never_shake_a_building_sideways(tmp_path, caplog):
    streams = "HNZ", "HNE", "HNN"
    folder = write(tmp_path / "records", {f"{k}.asc": esm(stream, motion(k)) for k, stream in enumerate(streams)})
    up, east, north = sorted(folder.iterdir())
    frame = ss.structures.asce()

    def acting(records, **settings):
        quakes = ss.Recorded(records=records, **settings).resolved(frame)
        return [dict(zip(quakes.directions, (r.name for r in parent), strict=True)) for parent in quakes.parents]

    assert acting(folder) == [{"x": "1.asc"}, {"x": "2.asc"}]
    assert "passed over 0.asc (vertical)" in caplog.text
    assert acting(folder, directions="z") == [{"z": "0.asc"}]
    assert acting(up) == [{"z": "0.asc"}]
    assert acting([[up, east]]) == [{"x": "1.asc", "z": "0.asc"}]
    assert acting([[up, east, north]]) == [{"x": "1.asc", "y": "2.asc", "z": "0.asc"}]
    with pytest.raises(ss.InputError, match=r"0\.asc is vertical"):
        acting([east, up])


def test_a_studys_dt_does_not_overrule_times_without_a_unit(tmp_path):
    (tmp_path / "a.csv").write_text("time,a (gal)\n" + "\n".join(f"{20 * k},{a}" for k, a in enumerate(motion(1))))
    with pytest.raises(ss.InputError, match="state no unit"):
        ss.Recorded(records=tmp_path, dt=0.005)


def test_the_default_trace_is_horizontal(tmp_path):
    traces = [obspy.Trace(motion(k), {"delta": 0.01, "channel": name}) for k, name in enumerate(["BHZ", "BHN"])]
    obspy.Stream(traces).write(str(tmp_path / "a.mseed"), "MSEED")
    np.testing.assert_allclose(100 * ss.read_record(tmp_path / "a.mseed", units="gal").acceleration, motion(1))


def test_force_never_replaces_an_input(cli, station):
    Path("map.toml").write_text('chan-1 = "floor-1/x"')
    Path("stations.xml").write_text("<inventory/>")
    ss.Record(motion(1) / 100, 0.01).save("out/a.csv")
    ss.Record(motion(2) / 100, 0.01).save("out/a.csv-0.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    importing = "import", "bridge", "--map", "map.toml", "--inventory", "stations.xml", "-o"
    making = "motions", "out/a.csv", "out/a.csv-0.csv", "-n", 1, "--inventory", "stations.xml", "-o"
    for words in (
        *((*importing, name) for name in ("map.toml", "stations.xml", "bridge/b.zip", "bridge/a/CHAN001.V2")),
        (*making, "stations.xml"),
        (*making, "out", "--format", "csv"),
        (*making, "a.h5", "--report", "stations.xml"),
    ):
        assert "is also an input" in cli("structsim", *words, "--force", status=2).err
    Path("out/b").write_bytes(before[Path("out/a.csv")])
    with pytest.raises(ss.InputError, match="is also an input"):
        ss.write_motions(ss.read_record("out/b").scaled(pga=1).resampled(0.02), 1, "out/b", force=True)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_painter_street(reference, tmp_path):
    ss.import_measured(reference / "measured/painter-street", tmp_path / "a.h5")
    with ss.open_dataset(tmp_path / "a.h5") as data:
        dates = data["start_time"].tolist()
        assert (len(set(data.group)), data.rate, len(data.channels), dates) == (20, 100, 15, sorted(dates))

        def frequency(run):
            """The peak of the column's top over its foot."""
            rows = data.signal(run)[[data.channels.index(name) for name in ("chan-7", "chan-3")]]
            hertz, (top, foot) = signal.welch(rows, data.rate, nperseg=512)
            band = (hertz > 1.5) & (hertz < 5)
            return hertz[band][np.argmax(top[band] / foot[band])]

        main_shock = dates.index("2022-12-20T10:34:01+00:00")
        assert frequency(main_shock) < 2.6
        assert all(3.5 < frequency(run) < 4.7 for run in range(main_shock))
