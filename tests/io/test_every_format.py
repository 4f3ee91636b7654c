"""What holds whatever the format."""

import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pypcd4 import Encoding

from tests.io.e57_files import write_records
from tests.io.helpers import label, random_las, read, saved, vertices, xyz_of
from tests.io.test_hdf5 import write_hdf5
from tests.io.test_pcd import write_pcd
from tests.io.test_ply import write_ply
from tfpointseg.errors import FileError
from tfpointseg.io import Labels, ReadOptions, open_file


def write_las(path, records, point_format=6):
    las = random_las(len(records), point_format)
    las.header.scales = las.points.scales = np.full(3, 0.001)
    if len(records):
        las.xyz = xyz_of(records)
    return saved(las, path)


WRITERS = {
    "a.las": write_las,
    "layered.laz": write_las,
    "pointwise.laz": lambda path, records: write_las(path, records, 3),
    "binary.ply": write_ply,
    "ascii.ply": lambda path, records: write_ply(path, records, "ascii"),
    "binary.pcd": write_pcd,
    "ascii.pcd": lambda path, records: write_pcd(path, records, Encoding.ASCII),
    "compressed.pcd": lambda path, records: write_pcd(path, records, Encoding.BINARY_COMPRESSED),
    "a.h5": lambda path, records: write_hdf5(path, {"xyz": xyz_of(records)}),
    "a.e57": write_records,
    "structured.npy": np.save,
    "a.npz": lambda path, records: np.savez_compressed(path, xyz=xyz_of(records)),
    "A.CSV": lambda path, records: np.savetxt(path, xyz_of(records), delimiter=",", header="x,y,z"),
}


@pytest.fixture(params=WRITERS)
def make(request, tmp_path):
    def write(records):
        WRITERS[request.param](path := tmp_path / request.param, records)
        return path

    return write


@pytest.mark.parametrize("count", [0, 50])
def test_heights_are_added_in_the_files_vertical_unit_and_then_replaced(make, tmp_path, count):
    path, rng = make(vertices(count)), np.random.default_rng(0)
    for folder in ("first", "second"):
        metres, confidence = rng.uniform(-5, 300, count).astype("f4"), rng.random(count, "f4")
        metres[3:4] = np.nan
        file = open_file(path, ReadOptions(units="m,ft"))
        path = tmp_path / folder / file.output_name(Path(path.name))
        labels = [Labels(np.full(count, 6), confidence, metres)]
        file.write_labelled(path, iter(labels), confidence=folder == "first", height=True)
        names = {name.lower() for name in open_file(path).field_names()}
        assert [name for name in names if "height" in name] == ["heightaboveground"]
        if count:
            copy = read(path, ["HeightAboveGround"])
            assert_allclose(copy.features[:, 0], metres / 0.3048, atol=0.0011)
            assert_array_equal(copy.codes, 6)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_tiny_files_come_back_whole(make, count):
    path = make(vertices(count))
    assert (open_file(path).info.bounds is None) == (count == 0)
    for confidence in (None, np.ones(count)):
        output = label(path, np.full(count, 5), confidence)
        assert open_file(output).info.has_labels
        assert_allclose(read(output).xyz, xyz_of(vertices(count)), rtol=0, atol=1e-6)
        assert count == 0 or (read(output).codes == 5).all()


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(("las", "laz", "e57"))])
def test_rows_that_are_not_finite_are_kept_but_not_bounded(tmp_path, name):
    records = vertices(5)
    records["x"][0], records["z"][3] = np.nan, np.inf
    WRITERS[name](path := tmp_path / name, records)
    finite = xyz_of(records)[[1, 2, 4]]
    assert_array_equal(open_file(path).info.bounds, [finite.min(axis=0), finite.max(axis=0)])
    copy = read(label(path, np.arange(5)))
    assert_array_equal(copy.xyz, xyz_of(records))
    assert_array_equal(copy.codes, np.arange(5))


def test_a_file_cut_anywhere_is_refused_at_once(make):
    path = make(vertices())
    content = path.read_bytes()
    # Text that declares no count can only be seen to be cut within a line.
    cuts = (
        [0, len(content) - 40] if path.suffix == ".CSV" else np.linspace(0, len(content) - 30, 25, dtype=int)
    )
    for cut in cuts:
        path.write_bytes(content[:cut])
        with pytest.raises(FileError, match="empty" if cut == 0 else path.name):
            _ = open_file(path).info


def test_a_missing_file_or_feature_is_named(make):
    path = make(vertices())
    assert open_file(path).missing_features(["amplitude"]) == ["amplitude"]
    with pytest.raises(FileError, match="has no amplitude"):
        read(path, ["amplitude"])
    path.unlink()
    with pytest.raises(FileError, match="cannot be opened"):
        read(path)


@pytest.mark.parametrize("count", [49, 51])
def test_the_wrong_number_of_labels_leaves_no_output(make, count):
    path = make(vertices(50))
    with pytest.raises(ValueError, match="one label for each point"):
        label(path, np.ones(count))
    assert not list((path.parent / "out").iterdir())


def test_the_input_is_never_overwritten(make):
    path = make(vertices(1))
    with pytest.raises(FileError, match="overwritten"):
        open_file(path).write_labelled(path, iter([Labels(np.ones(1, np.int64))]))


def test_a_file_that_has_been_read_can_be_sent_to_a_worker(make):
    file = open_file(make(vertices()))
    assert file.info.points == 50
    assert_array_equal(next(pickle.loads(pickle.dumps(file)).chunks()).xyz, next(file.chunks()).xyz)


@pytest.mark.parametrize(
    "name", ["a.las", "layered.laz", "binary.ply", "binary.pcd", "a.e57", "structured.npy", "a.npz"]
)
def test_memory_follows_the_chunk_not_the_file(tmp_path, name):
    WRITERS[name](path := tmp_path / name, vertices(200_000))
    file = open_file(path)
    assert file.info.points == 200_000
    tracemalloc.start()
    points = sum(len(chunk) for chunk in file.chunks(size=2000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert points == 200_000
    assert peak < 200_000 * 24 / 5


def test_importing_the_package_imports_no_format_library():
    libraries = {"laspy", "pyarrow", "h5py", "pyproj", "pye57"}
    check = f"import sys, tfpointseg.io; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
