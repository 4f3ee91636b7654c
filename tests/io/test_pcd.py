import struct

import lzf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pypcd4 import Encoding, PointCloud

from tests.io.helpers import label, read, vertices, xyz_of
from tfpointseg.errors import FileError
from tfpointseg.io import open_file

every_encoding = pytest.mark.parametrize(
    "encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED]
)


def write_pcd(path, records, encoding=Encoding.BINARY):
    names = records.dtype.names
    types = [records.dtype[name].type for name in names]
    PointCloud.from_points([records[name] for name in names], names, types).save(path, encoding)
    return path


@every_encoding
@pytest.mark.parametrize("name", ["label", "class"])
def test_only_the_class_changes_or_is_added(tmp_path, encoding, name):
    records = vertices(intensity="f4", **({"label": "u4"} if name == "label" else {}))
    path = write_pcd(tmp_path / "a.pcd", records, encoding)
    chunk = read(path, ["intensity"], size=7)
    assert_array_equal(chunk.xyz, xyz_of(records))
    assert_array_equal(chunk.features[:, 0], records["intensity"])

    copy = PointCloud.from_path(label(path, np.arange(50), np.full(50, 0.25), size=7))
    assert copy.metadata.data == encoding
    assert copy.fields == ("x", "y", "z", "intensity", name, "confidence")
    expected = np.column_stack([xyz_of(records), records["intensity"], np.arange(50), np.full(50, 0.25)])
    assert_array_equal(copy.numpy(), expected)


@pytest.mark.parametrize(
    "body",
    [
        b"ascii\n1 2 3 0 0 16744448\n",
        b"ascii\n1 2 3 0 0 2.34639692e-38\n",
        b"binary\n" + np.array([1, 2, 3], "<f4").tobytes() + b"\0\0\x00\x80\xff\xff" + bytes(100),
    ],
)
def test_packed_colour_is_unpacked_past_padding(tmp_path, body):
    header = b"FIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 2 1\nWIDTH 1\nPOINTS 1\nDATA "
    (path := tmp_path / "a.pcd").write_bytes(header + body)
    chunk = read(label(path, [4]), ["red", "green", "blue"])
    assert_allclose(chunk.features * 255, [[255, 128, 0]], atol=1e-4)
    assert_array_equal(chunk.codes, [4])


@every_encoding
@pytest.mark.parametrize("claimed", [49, 51, 10**15])
def test_a_false_point_count_is_refused(tmp_path, encoding, claimed):
    path = write_pcd(tmp_path / "a.pcd", vertices(), encoding)
    path.write_bytes(path.read_bytes().replace(b"POINTS 50", b"POINTS %d" % claimed))
    with pytest.raises(FileError, match=f"claims {claimed:,} points"):
        _ = open_file(path).info


def test_a_compressed_file_past_the_limit_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("tfpointseg.io.pcd.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(FileError, match="Save it as binary PCD"):
        _ = open_file(write_pcd(tmp_path / "a.pcd", vertices(), Encoding.BINARY_COMPRESSED)).info


def test_a_compressed_vector_field_keeps_its_order_even_if_nothing_shrinks(tmp_path):
    rng = np.random.default_rng(0)
    vectors, xyz, codes = rng.bytes(50 * 12), rng.random((3, 50), "f4"), rng.integers(0, 256, 50, "u1")
    header = b"FIELDS v x y z label\nSIZE 4 4 4 4 1\nTYPE U F F F U\nCOUNT 3 1 1 1 1\nWIDTH 50\nPOINTS 50\n"
    header += b"DATA binary_compressed\n"
    block = vectors + xyz.tobytes()
    packed = lzf.compress(block + bytes(50), 2000)
    (path := tmp_path / "a.pcd").write_bytes(header + struct.pack("<II", len(packed), 1250) + packed)
    assert_array_equal(read(path).xyz, xyz.T)
    copy = label(path, codes).read_bytes()
    assert copy.startswith(header)
    assert lzf.decompress(copy[len(header) + 8 :], 1250) == block + codes.tobytes()
