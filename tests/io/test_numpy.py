import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.helpers import label, patched, read, vertices, xyz_of
from tfpointseg.datasets import find_files
from tfpointseg.errors import FileError
from tfpointseg.io import Labels, ReadOptions, numpy_files, open_file

TABLE = np.random.default_rng(0).integers(0, 100, (250, 5))
COLUMNS = ("x", "y", "z", "label", "intensity")
CODES, CONFIDENCE = np.arange(250), np.linspace(0, 1, 250, dtype=np.float32)


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(numpy_files, "COPY_BYTES", 700)


class Trap:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f2", "<f4", ">f8", "i2"])
def test_a_table_is_named_by_columns_and_gains_columns(tmp_path, dtype, order):
    np.save(path := tmp_path / "a.npy", TABLE.astype(dtype, order))
    with pytest.raises(FileError, match=r"5 columns.*--columns"):
        read(path)
    cloud = read(path, ["intensity"], size=64, columns=COLUMNS)
    assert_array_equal(np.column_stack([cloud.xyz, cloud.codes, cloud.features]), TABLE)

    copy = np.load(label(path, CODES, columns=COLUMNS))
    assert copy.dtype == dtype
    assert_array_equal(copy, np.column_stack([TABLE[:, :3], CODES, TABLE[:, 4]]))
    copy = np.load(label(path, CODES + 3000, CONFIDENCE, columns=("x", "y", "z", "a", "b")))
    assert_array_equal(copy, np.column_stack([TABLE, CODES + 3000, CONFIDENCE]))


def test_a_code_that_a_new_column_would_round_is_refused(tmp_path):
    np.save(path := tmp_path / "a.npy", TABLE[:, :3].astype(np.float32))
    with pytest.raises(FileError, match="cannot hold class code"):
        label(path, CODES + 2**24)


@pytest.mark.parametrize("align", [False, True])
def test_a_structured_array_keeps_its_members(tmp_path, align):
    dtype = np.dtype([("rgb", "u1", 3), ("XYZ", ">f8", 3), ("name", "U3"), ("Label", "u1")], align=align)
    records = np.zeros(250, dtype)
    records["rgb"], records["XYZ"], records["name"] = TABLE[:, 2:], TABLE[:, :3], "abc"
    np.save(path := tmp_path / "a.npy", records)
    cloud = read(path, ["blue"], size=64)
    assert_array_equal(cloud.xyz, TABLE[:, :3])
    assert_allclose(cloud.features[:, 0], TABLE[:, 4] / 255, atol=1e-6)
    records["Label"] = CODES
    assert_array_equal(np.load(label(path, CODES)), records)
    copy = np.load(label(path, CODES, CONFIDENCE))
    assert_array_equal(copy[list(dtype.names)], records)
    assert_array_equal(copy["confidence"], CONFIDENCE)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("arrays", "changed"),
    [
        ({"points": TABLE[:, :3], "intensity": TABLE[:, 4]}, {"class": CODES}),
        ({"points": np.asfortranarray(TABLE)}, {"points": np.c_[TABLE[:, :3], CODES, TABLE[:, 4]]}),
        (dict(zip(COLUMNS, TABLE.T, strict=True)), {"label": CODES}),
        ({"coord": TABLE[:, :3], "i": TABLE[:, 4:], "labels": TABLE[:, 3:4]}, {"labels": CODES[:, None]}),
    ],
)
def test_an_archive_keeps_its_other_arrays(tmp_path, save, arrays, changed):
    arrays = arrays | {"pose": np.eye(4), "site": np.array("north"), "image": np.ones((250, 2, 3))}
    save(path := tmp_path / "a.npz", **arrays)
    cloud = read(path, ["intensity"], size=64, columns=COLUMNS)
    assert_array_equal(np.column_stack([cloud.xyz, cloud.features]), TABLE[:, [0, 1, 2, 4]])
    expected = arrays | changed | {"confidence": CONFIDENCE}
    with np.load(label(path, CODES, CONFIDENCE, columns=COLUMNS)) as copy:
        assert list(copy) == list(expected)
        for name, values in expected.items():
            assert_array_equal(copy[name], values)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_new_heights_replace_those_in_a_table(tmp_path, save):
    save(tmp_path / "a", TABLE.astype(float))
    file = open_file(next(tmp_path.iterdir()), ReadOptions(columns=(*COLUMNS[:4], "HeightAboveGround")))
    output = file.path.with_stem("b")
    file.write_labelled(output, iter([Labels(CODES, height=np.float32(CODES / 2))]), height=True)
    copy = np.load(output) if save is np.save else np.load(output)["arr_0"]
    assert_array_equal(copy, np.column_stack([TABLE[:, :3], CODES, CODES / 2]))


def test_objects_are_never_unpickled(tmp_path):
    objects = np.array([Trap(tmp_path / "unpickled")] * 250)
    np.save(tmp_path / "a.npy", objects)
    np.save(tmp_path / "b.npy", vertices(note=object))
    np.savez(tmp_path / "c.npz", xyz=objects)
    for name in ("a.npy", "b.npy", "c.npz"):
        with pytest.raises(FileError, match="pickled objects"):
            read(tmp_path / name)
    np.savez(path := tmp_path / "d.npz", xyz=TABLE[:, :3], label=objects)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(label(path, CODES)) as copy:
        assert copy.read("label.npy") == source.read("label.npy")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "arrays",
    [
        {"a": np.ones(300)},
        {"a": np.ones((3, 2000))},
        {"xyz": np.ones((8, 8, 3))},
        {"a": np.ones((300, 3), complex)},
        {"a": TABLE[:, :3], "b": TABLE[:, :3]},
    ],
)
def test_arrays_that_may_be_anything_are_refused_with_their_shapes(tmp_path, arrays):
    np.savez(path := tmp_path / "a.npz", **arrays)
    with pytest.raises(FileError, match=r"no points that can be recognised, only: \w+ \[\d"):
        read(path)


def test_a_changed_byte_in_an_archive_is_found(tmp_path):
    np.savez(path := tmp_path / "a.npz", xyz_of(vertices(1000)))
    with pytest.raises(FileError, match=r"is damaged.*CRC"):
        _ = open_file(patched(path, 20_000, b"\1\2\3")).info


def test_a_search_passes_over_arrays_that_are_no_scans(tmp_path):
    for name in ("coord", "color", "room_normals"):
        np.save(tmp_path / name, TABLE[:, :3])
    np.save(tmp_path / "segment", CODES)
    np.save(tmp_path / "pose", np.eye(4))
    np.savez(tmp_path / "checkpoint", kernel=TABLE, bias=TABLE[0])
    np.savez(tmp_path / "small", xyz=TABLE[:5, :3], label=CODES[:5])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "coord.npy").read_bytes()[:-8])
    assert [file.path.name for file in find_files([tmp_path])] == ["coord.npy", "cut.npy", "small.npz"]
