"""Studies, the runner and the dataset file."""

import json
import time

import h5py
import numpy as np
import pytest
import xarray

import structsim as ss
from structsim.dataset import writer
from structsim.dataset.status import Status, StatusKind
from structsim.studies import workers
from tests.support import FIXTURES, arrays, small


def test_the_asce_study_is_the_papers_set(asce_file):
    with ss.open_dataset(asce_file) as data:
        assert data.acceleration.shape == (80, 16, 10_000)
        assert data.acceleration.dtype == np.float32
        assert data.scenario.tolist() == np.repeat(["healthy", "dp1", "dp2", "dp4"], 20).tolist()
        assert len(set(data.group)) == 80
        assert np.abs(np.corrcoef(data.acceleration[:, 12]) - np.eye(80)).max() < 0.2
        table = data.table()
    assert table.loc[20, "frequencies[1]"] == pytest.approx(6.1822, abs=1e-4)
    assert table.groupby("scenario")["loss[storey-3/south]"].mean().to_dict() == {
        "healthy": 0,
        "dp1": 0,
        "dp2": 1,
        "dp4": 1,
    }


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_xarray_shows_axes_labels_and_units(asce_file, engine):
    with xarray.open_dataset(asce_file, engine=engine) as data:
        assert data.acceleration.dims == ("run", "channel", "time")
        assert data.acceleration.units == "m/s2"
        assert all("units" in array.attrs for array in data.variables.values())
        one = data.acceleration.isel(run=20).sel(channel="floor-2/y-east")
        assert (one.scenario.item(), one.floor.item(), one.direction.item()) == ("dp1", 2, "y")
        assert one.time[250] == 1.0
        assert set(data.status.values) == {"ok"}


def test_plain_h5py_sees_chunks_checksums_and_a_growing_axis(asce_file):
    with h5py.File(asce_file) as file:
        signal = file["acceleration"]
        assert (signal.chunks, signal.fletcher32, signal.maxshape[0]) == ((1, 16, 10_000), True, None)
        assert (file.attrs["format_version"], file.attrs["complete"], file.attrs["sampling_rate"]) == (1, 1, 250)
        assert json.loads(file.attrs["study"])["excitation"]["psd"] == 45_000
        assert "numba" in json.loads(file.attrs["versions"])


def test_parts_that_simulated_linear_runs_leave_empty(tmp_path):
    known = {"run": [0, 1], "channel": ["a"], "time": [0.0, 1, 2], "member": ["m", "n"], "scenario": ["é", "é"]}
    known |= {"group": [0, 1], "length": [2, 3], "source": ["1.csv", "2.csv"], "order": [0, 1]}
    layout = writer.Layout(known, ("acceleration", "yielded"), {"sampling_rate": 1.0})
    writer.create(tmp_path / "a.h5", layout)
    with writer.Writer(tmp_path / "a.h5", layout) as out:
        out.write(
            [
                layout.row(1, Status(StatusKind.COLLAPSED, "it collapsed"), {}),
                layout.row(0, "ok", {"acceleration": np.ones((1, 2)), "yielded": [1, 0]}),
            ]
        )
    with ss.open_dataset(tmp_path / "a.h5") as data:
        np.testing.assert_array_equal(data.acceleration[:, 0], [[1, 1, np.nan], [np.nan] * 3])
        assert data.signal(0).shape == (1, 2)
        assert (data.failures, data["yielded"].dtype) == ({"it collapsed": 1}, bool)
        assert data.status_kind.tolist() == ["ok", "collapsed"]
    with xarray.open_dataset(tmp_path / "a.h5") as data:
        assert (data.yielded.dtype, data.yielded[0].values.tolist()) == (bool, [True, False])


def test_arrays_do_not_depend_on_the_workers(tmp_path):
    one, many = (arrays(ss.generate(small("runs=20"), tmp_path / f"{n}.h5", workers=n).path) for n in (1, 5))
    np.testing.assert_equal(one, many)


def test_a_python_study_equals_the_file(tmp_path):
    study = ss.Study(
        seed=1,
        runs=3,
        structure=ss.structures.asce(),
        recording=ss.Recording(duration=2, noise=0.1),
        scenarios={"healthy": [], "dp1": ss.Damage(members="storey-1/braces", loss=1), "dp2": "dp2", "dp4": ["dp4"]},
    )
    np.testing.assert_equal(
        arrays(ss.generate(study, tmp_path / "a.h5").path), arrays(ss.generate(small(), tmp_path / "b.h5").path)
    )
    assert ss.generate(study, tmp_path / "b.h5").computed == 0


def test_a_larger_study_extends_the_file_and_recomputes_nothing(tmp_path):
    path, larger = tmp_path / "a.h5", small("runs=5", 'scenarios.soft=[{members="storey-2", loss=0.3}]')
    assert ss.generate(small(), path).computed == 12
    stamp = path.stat().st_mtime_ns
    assert (ss.generate(small(), path).computed, path.stat().st_mtime_ns) == (0, stamp)
    assert ss.generate(larger, path).computed == 13
    np.testing.assert_equal(arrays(path), arrays(ss.generate(larger, tmp_path / "b.h5").path))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.h5", "b.h5"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("seed=2", "seed differs"),
        ("recording.noise=0.2", "recording.noise differs"),
        ("structure.damping=0.02", "structure differs"),
        ("structure.dofs=120", "structure differs"),
        ("excitation.psd=1", "excitation.psd differs"),
        ("scenarios.dp1=dp3", "scenarios.dp1 differs"),
        ("runs=2", "4 runs that this study does not have"),
    ],
)
def test_a_changed_study_is_never_mixed_in(tmp_path, change, message):
    path = ss.generate(small(), tmp_path / "a.h5").path
    before = path.read_bytes()
    with pytest.raises(ss.InputError, match=f"{message}.*--force"):
        ss.generate(small(change), path)
    assert path.read_bytes() == before
    outcome = ss.generate(small(change), path, force=True)
    assert outcome.computed == outcome.runs


def test_an_interrupted_file_is_not_whole_and_resumes(tmp_path, monkeypatch):
    path, compute = tmp_path / "a.h5", workers.compute

    def interrupted(cases, layout, task):
        if task[0][0] >= 64:
            time.sleep(1.5)  # past the next commit
            raise KeyboardInterrupt
        return compute(cases, layout, task)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "compute", interrupted)
        with pytest.raises(KeyboardInterrupt):
            ss.generate(small("runs=25"), path, workers=1)
    with pytest.raises(ss.InputError, match="incomplete: 36 of 100 runs are pending"):
        ss.open_dataset(path)
    assert ss.generate(small("runs=25"), path).computed == 36
    np.testing.assert_equal(arrays(path), arrays(ss.generate(small("runs=25"), tmp_path / "b.h5").path))


def test_two_commands_cannot_share_an_output(tmp_path, monkeypatch):
    compute = workers.compute

    def with_a_rival(*arguments):
        with pytest.raises(ss.InputError, match="another command is writing"):
            ss.generate(small(), tmp_path / "a.h5", force=True)
        return compute(*arguments)

    monkeypatch.setattr(workers, "compute", with_a_rival)
    assert ss.generate(small(), tmp_path / "a.h5").computed == 12


def test_a_flipped_bit_is_found_on_reading(tmp_path):
    path = ss.generate(small(), tmp_path / "a.h5").path
    with h5py.File(path) as file:
        offset = file["acceleration"].id.get_chunk_info_by_coord((5, 0, 0)).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 100] ^= 1
    path.write_bytes(content)
    with ss.open_dataset(path) as data, pytest.raises(ss.InputError, match=r"damaged: acceleration\[5\]"):
        data.signal(5)
    assert ss.generate(small(), path).computed == 1
    with ss.open_dataset(path) as data, pytest.raises(ss.InputError, match=r"no acceleration\[99\]"):
        data.signal(99)


def test_foreign_truncated_and_newer_files_are_refused(tmp_path):
    path = ss.generate(small(), tmp_path / "a.h5").path
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:100_000])
    (tmp_path / "text.h5").write_text("notes")
    h5py.File(tmp_path / "other.h5", "w").close()
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    for name, message in (("cut", "damaged"), ("text", "not an HDF5"), ("other", "not a structsim"), ("a", "upgrade")):
        before = (tmp_path / f"{name}.h5").read_bytes()
        for use in (ss.open_dataset, lambda file: ss.generate(small(), file)):
            with pytest.raises(ss.InputError, match=message):
                use(tmp_path / f"{name}.h5")
        assert (tmp_path / f"{name}.h5").read_bytes() == before


def test_format_version_1_opens_whole():
    stored = arrays(FIXTURES / "dataset-v1.h5")
    assert stored["scenario"].tolist() == ["healthy"] * 3 + ["dp2"] * 3
    assert stored["acceleration"].shape == (6, 2, 500)
    assert stored["frequencies"][[0, 3], 0] == pytest.approx([9.2892, 5.7574], abs=1e-4)
    with xarray.open_dataset(FIXTURES / "dataset-v1.h5") as independent:
        np.testing.assert_equal(stored, {name: independent[name].values.astype(stored[name].dtype) for name in stored})
