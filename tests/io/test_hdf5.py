import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.helpers import label, read, vertices, xyz_of
from tfpointseg.errors import FileError
from tfpointseg.io import open_file

RECORDS = vertices(intensity="u2", label="u1")
XYZ, INTENSITY, CODES = xyz_of(RECORDS), RECORDS["intensity"], RECORDS["label"]
COLUMNS = ("x", "y", "z", "intensity", "label")


def write_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        file.attrs["site"] = "quay"
        file.update(datasets)
    return path


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr("tfpointseg.io.hdf5.CHUNK_SIZE", 20)


@pytest.mark.parametrize(
    "datasets",
    [
        {name: RECORDS[name] for name in COLUMNS},
        {"scan/xyz": XYZ, "scan/Intensity": INTENSITY, "scan/labels": CODES[:, None]},
        {"cloud": RECORDS},
        {"data": np.column_stack([XYZ, INTENSITY, CODES])},
    ],
)
def test_each_arrangement_is_read_and_only_its_class_changes(tmp_path, datasets):
    path = write_hdf5(tmp_path / "a.h5", datasets)
    output = label(path, np.arange(50), size=7, columns=COLUMNS)
    for file, codes in ((path, CODES), (output, np.arange(50))):
        chunk = read(file, ["intensity"], size=7, columns=COLUMNS)
        assert_array_equal(
            np.column_stack([chunk.xyz, chunk.features, chunk.codes]), np.c_[XYZ, INTENSITY, codes]
        )
    with h5py.File(output) as copy:
        assert copy.attrs["site"] == "quay"
        assert all(copy[name].dtype == values.dtype for name, values in datasets.items())


def test_pointnet_blocks_are_scenes_and_get_a_class_of_their_shape(tmp_path):
    data = np.random.default_rng(0).random((5, 8, 9), np.float32)
    path = write_hdf5(tmp_path / "a.h5", {"data": data})
    chunk = read(path, ["blue"], size=7)
    assert_array_equal(chunk.xyz, data[..., :3].reshape(-1, 3))
    assert_allclose(chunk.features[:, 0], data[..., 5].ravel())
    assert_array_equal(chunk.scene, np.repeat(np.arange(5), 8))
    with h5py.File(label(path, np.arange(40), np.full(40, 0.5))) as copy:
        assert_array_equal(copy["class"], np.arange(40).reshape(5, 8))
        assert_array_equal(copy["confidence"], np.full((5, 8), 0.5))


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ({"data": np.ones((4, 5))}, "--columns"),
        ({"a/xyz": XYZ, "b/xyz": XYZ}, "2 groups"),
        ({"a": CODES}, "no points"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, datasets, cause):
    with pytest.raises(FileError, match=cause):
        _ = open_file(write_hdf5(tmp_path / "a.h5", datasets)).info


def test_points_that_were_never_written_are_refused(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("xyz", (10**12, 3), "f4", chunks=True)
    with pytest.raises(FileError, match="not all were written"):
        _ = open_file(path).info


def test_a_linked_file_is_never_written(tmp_path):
    linked = write_hdf5(tmp_path / "labels.h5", {"label": CODES})
    path = write_hdf5(tmp_path / "a.h5", {"xyz": XYZ, "label": h5py.ExternalLink(str(linked), "label")})
    before = linked.read_bytes()
    assert_array_equal(read(label(path, np.arange(50))).codes, np.arange(50))
    assert linked.read_bytes() == before


@pytest.mark.parametrize(
    ("points", "chunks"), [(4_000_000_000, (1000, 3)), (3000, (1000, 3)), (2_000_000, None)]
)
def test_a_part_written_file_is_refused_at_once(tmp_path, points, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("xyz", (points, 3), "f4", chunks=chunks)[:1000] = 1
    with pytest.raises(FileError, match=f"claims {points:,} points, but not all were written"):
        _ = open_file(tmp_path / "a.h5").info
