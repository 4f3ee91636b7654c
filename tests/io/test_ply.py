import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plyfile import PlyData, PlyElement

from tests.io.helpers import label, read, vertices, xyz_of
from tfpointseg.errors import FileError
from tfpointseg.io import open_file

every_encoding = pytest.mark.parametrize("encoding", ["ascii", "<", ">"])
FACES = np.array([([0, 1, 2],), ([2, 3, 4, 5],)], [("vertex_indices", object)])


def write_ply(path, records, encoding="<", faces=None):
    elements = [PlyElement.describe(records, "vertex")]
    if faces:
        elements.insert(faces == "last", PlyElement.describe(FACES, "face"))
    order = "=" if encoding == "ascii" else encoding
    PlyData(elements, encoding == "ascii", order, comments=["no end_header here"]).write(path)
    return path


@every_encoding
@pytest.mark.parametrize("faces", [None, "first", "last"])
def test_a_copy_is_the_file_that_plyfile_writes_with_those_classes(tmp_path, encoding, faces):
    records = vertices(label="u2", reflectance="u1")
    path = write_ply(tmp_path / "a.ply", records, encoding, faces)
    chunk = read(path, ["intensity"], size=7)
    assert_array_equal(chunk.xyz, xyz_of(records))
    assert_array_equal(chunk.features[:, 0], records["reflectance"])
    assert_array_equal(chunk.codes, records["label"])

    records["label"] = np.arange(50) * 300
    expected = write_ply(tmp_path / "b.ply", records, encoding, faces)
    assert label(path, records["label"], size=7).read_bytes() == expected.read_bytes()


@every_encoding
def test_an_unlabelled_mesh_gets_a_class_last_and_keeps_its_faces(tmp_path, encoding):
    records = vertices(red="u1")
    path = write_ply(tmp_path / "a.ply", records, encoding, "last")
    assert not open_file(path).info.has_labels
    copy = PlyData.read(label(path, np.arange(50) + 1200, np.arange(50) / 50))
    assert copy["vertex"].data.dtype.names == ("x", "y", "z", "red", "class", "confidence")
    assert_array_equal(xyz_of(copy["vertex"]), xyz_of(records))
    assert_array_equal(copy["vertex"]["class"], np.arange(50) + 1200)
    assert_allclose(copy["vertex"]["confidence"], np.arange(50) / 50, atol=1e-6)
    assert [list(face) for face in copy["face"]["vertex_indices"]] == [[0, 1, 2], [2, 3, 4, 5]]


@every_encoding
def test_windows_line_ends_are_read_and_kept(tmp_path, encoding):
    path = write_ply(tmp_path / "a.ply", vertices(), encoding)
    head, end, body = path.read_bytes().partition(b"\nend_header\n")
    path.write_bytes(
        (head + end).replace(b"\n", b"\r\n") + (body.replace(b"\n", b"\r\n") if encoding == "ascii" else body)
    )
    output = label(path, np.arange(50))
    assert b"property int class\r\nend_header\r\n" in output.read_bytes()
    assert_array_equal(read(output).xyz, xyz_of(vertices()))
    assert_array_equal(read(output).codes, np.arange(50))


def test_cloudcompare_names_are_understood(tmp_path):
    records = vertices(scalar_Intensity="f4", scalar_Classification="f4", scalar_Roughness="f4")
    records["scalar_Classification"][0] = np.nan
    chunk = read(write_ply(tmp_path / "a.ply", records), ["intensity", "roughness"])
    assert_array_equal(chunk.features.T, [records["scalar_Intensity"], records["scalar_Roughness"]])
    assert_array_equal(chunk.codes, [-1, *records["scalar_Classification"][1:]])


def test_class_wins_over_label_and_neither_is_a_feature(tmp_path):
    records = vertices(**{"label": "i4", "class": "i4"})
    path = write_ply(tmp_path / "a.ply", records)
    assert_array_equal(read(path).codes, records["class"])
    assert_array_equal(read(path, label="label").codes, records["label"])
    assert open_file(path).info.features == ()


@pytest.mark.parametrize(("dtype", "factor"), [("u1", 1), ("u2", 257), ("f4", 1), ("f4", 1 / 255)])
def test_colour_is_the_same_in_any_type(tmp_path, dtype, factor):
    records = vertices(red=dtype, green=dtype, blue=dtype)
    for name in ("red", "green", "blue"):
        records[name] = np.arange(50) * 5 * factor
    chunk = read(write_ply(tmp_path / "a.ply", records), ["green"], size=1)
    assert_allclose(chunk.features[:, 0], np.arange(50) * 5 / 255, atol=1e-6)


@every_encoding
def test_a_code_too_wide_for_the_property_is_refused(tmp_path, encoding):
    with pytest.raises(FileError, match=r"code 1203.*0 to 255"):
        open_file(write_ply(tmp_path / "a.ply", vertices(label="u1"), encoding)).check_codes([1, 1203])


@every_encoding
@pytest.mark.parametrize("claimed", [49, 51, 10**15])
def test_a_false_point_count_is_refused(tmp_path, encoding, claimed):
    path = write_ply(tmp_path / "a.ply", vertices(), encoding)
    path.write_bytes(path.read_bytes().replace(b"vertex 50", b"vertex %d" % claimed))
    with pytest.raises(FileError, match=f"claims {claimed:,} points"):
        _ = open_file(path).info
