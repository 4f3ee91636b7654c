import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.helpers import label, read
from tfpointseg.errors import FileError
from tfpointseg.io import open_file
from tfpointseg.io.text import TextFile

XYZ = [[1.5, -2, 30], [4, 5.25, 6]]
# Two points each; {0} and {1} stand for their classes.
LABELLED = {
    "commas": "x,y,z,class\n1.5,-2,30,{0}\n4,5.25,6,{1}\n",
    "no last line end": "X;Y;Z;Label\r\n1.50;-2;3e1;{0}\r\n+4;5.25;6.;{1}",
    "old Mac": "x\ty\tz\tclass\r1.5\t-2\t30\t{0}\r4\t5.25\t6\t{1}\r",
    "decimal comma": "\ufeffx;y;z;class\n1,5;-2;30;{0}\n4;5,25;6;{1}\n",
    "decimal comma and spaces": "x y z class\n1,5 -2 30 {0}\n4 5,25 6 {1}\n",
    "aligned": "   x     y   z class\n 1.5    -2  30   {0}  \n   4\t5.25   6   {1}\n",
    "quoted": '"note","class","x","y","z"\n"a, b","{0}","1.5","-2","30"\n"","{1}","4","5.25","6"\n',
    "padded": "x , y , z , class\n1.5 , -2 , 30 , {0} \n4 , 5.25 , 6 , {1}\n",
    "CloudCompare": "//X Y Z Classification\n2\n1.5 -2 30 {0}\n4 5.25 6 {1}\n",
    "comments": "# x y z in metres\n# x y z label\n1.5 -2 30 {0}\n\n  \n# more\n4 5.25 6 {1}\n# end",
    "spreadsheet": "sep=,\nQuay 2024 01 02,,,,\n,,,,\nx,y,z,class,\n1.5,-2,30,{0},\n,,,,\n4,5.25,6,{1},\n",
    "survey": "Point|Northing|Easting|Elevation|Class|Note\nA1|-2|1.5|30|{0}|Süd\nA2|5.25|4|6|{1}|\n",
    "blank cell": "x\ty\tnote\tz\tclass\n1.5\t-2\t\t30\t{0}\n4\t5.25\t\t6\t{1}\n",
    "title with axes": "Survey x y z of 2024 01 02\nx,y,z,class\n1.5,-2,30,{0}\n4,5.25,6,{1}\n",
    "index column": ",x,y,z,class\n0,1.5,-2,30,{0}\n1,4,5.25,6,{1}\n",
}
# {0} and {1} stand for where the classes go, and {2} for the column's name.
UNLABELLED = {
    "bare": (" ", "1.5 -2 30{0}\n4 5.25 6{1}"),
    "trailing space": (" ", "1.5\t\t-2 30{0} \r\n4\t\t5.25 6{1} \r\n"),
    "trailing comma": (",", "\ufeff1.5,-2,30{0},\n4,5.25,6{1},\n"),
    "spreadsheet title": (",", "Quay wall,,\n,,\n1.5,-2,30{0}\n4,5.25,6{1}\n"),
    "title": ("\t", "Quay wall\n\n1.5\t-2\t30{0}\n4\t5.25\t6{1}\n"),
    "header": (";", "x;y;z;note{2}\r\n1.5;-2;30;{0}\r\n4;5.25;6;kerb{1}\r\n"),
    "two scans": (" ", "1\n1.5 -2 30 -7 1 2 3{0}\n1\n4 5.25 6 9 1 2 3{1}\n"),
}


def written(folder, text, name="a.txt"):
    (path := folder / name).write_bytes(text.encode())
    return path


@pytest.mark.parametrize("form", LABELLED)
def test_every_form_reads_alike_and_keeps_all_but_its_classes(tmp_path, form):
    path = written(tmp_path, LABELLED[form].format(2, 65))
    chunk = read(path, size=1)
    assert_array_equal(chunk.xyz, XYZ)
    assert_array_equal(chunk.codes, [2, 65])
    assert label(path, [1203, 6]).read_bytes().decode() == LABELLED[form].format(1203, 6)


@pytest.mark.parametrize("form", UNLABELLED)
def test_an_unlabelled_file_gets_the_class_last(tmp_path, form):
    delimiter, text = UNLABELLED[form]
    path = written(tmp_path, text.format("", "", ""), "a.PTS")
    assert_array_equal(read(path).xyz, XYZ)
    assert read(path).codes is None
    expected = text.format(f"{delimiter}9", f"{delimiter}10", f"{delimiter}class")
    assert label(path, [9, 10]).read_bytes().decode() == expected


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    delimiter=st.sampled_from([",", ";", "\t", " ", "  ", ", "]),
    block=st.integers(40, 90),
    rows=st.lists(
        st.tuples(
            st.integers(-999, 999),
            st.sampled_from(["\n", "\r\n", "\r"]),
            st.sampled_from(["", "\n", "# 1 2 3\n", " \r\n"]),
        ),
        max_size=20,
    ),
)
def test_where_blocks_end_changes_nothing(tmp_path_factory, delimiter, block, rows):
    def text(codes):
        lines = [
            delimiter.join(map(str, [x / 4, index, code, 7])) + end + filler
            for index, ((x, end, filler), code) in enumerate(zip(rows, codes, strict=True))
        ]
        return delimiter.join(["x", "y", "class", "z"]) + "\n" + "".join(lines)

    path, codes = written(tmp_path_factory.mktemp("text"), text([1] * len(rows))), np.arange(len(rows)) * 7
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfpointseg.io.text_lines.BLOCK_BYTES", block)
        assert read(path, size=3).xyz.tolist() == [[row[0] / 4, index, 7] for index, row in enumerate(rows)]
        assert label(path, codes, size=3).read_bytes().decode() == text(codes)


def test_confidence_is_added_in_the_files_own_decimal_mark(tmp_path):
    path = written(tmp_path, "x;y;z;class;confidence\n1,5;2;3;;2\n")
    expected = "x;y;z;class;confidence;confidence_2\n1,5;2;3;6;2;0,875\n"
    assert label(path, [6], [0.875]).read_text() == expected


def test_a_copy_with_confidence_reads_back_under_the_same_columns(tmp_path):
    columns = ("x", "y", "z", "label")
    output = label(written(tmp_path, "1 2 3\n"), [6], [0.875], columns=columns)
    assert output.read_text() == "1 2 3 6 0.875\n"
    assert_array_equal(read(output, columns=columns).codes, [6])


def test_blank_and_infinite_coordinates_stay_rows(tmp_path):
    text = "x,y,z\n#N/A,1,1\n,1,1\n1,-inf,1\nNaN,nan,n/a\n4,5,6\n"
    path = written(tmp_path, text)
    assert np.isfinite(read(path).xyz).all(axis=1).tolist() == [False] * 4 + [True]
    assert_array_equal(open_file(path).info.bounds, [[4, 5, 6]] * 2)
    assert label(path, range(5)).read_text().splitlines()[1:3] == ["#N/A,1,1,0", ",1,1,1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3 4\n", r"4 columns and no header.*`columns:.*`--columns"),
        ("# columns: x y z\n1 2 3 4\n", "4 columns and no header"),
        ("1,2,3\nx,y,z\n4,5,6\n", "line 2 has no number"),
        ("Columns: x y z\n1 2 3 4\n", "no columns x, y and z in its header"),
        ("a,b,c\n1,2,3\n", r"no columns x, y and z in its header \(a, b, c\).*--columns"),
        ("x,y,z\n1,2,3\n\n1,2\n4,5,6\n", "line 4 does not have the 3 columns"),
        ("x,y,z\nm,m,m\n1,2,3\n", "line 2 has no number in column 'x'.*'m,m,m'"),
        ("ca.1 2 3\n4 5 6\n", "line 1 has no number.*'ca.1 2 3'"),
        ("x,y,z\n1,2,3\n#VALUE!,2,3\n", "line 3 has no number.*'#VALUE!"),
        ('x,y,z\n"1,234.5",2,3\n', "no thousands separator.*1,234.5"),
        ("x,y,z\n1,5,2,5,3,5\n", "3 names in its header but 6 columns on line 2"),
        ("x,y,z,X\n1,2,3,4\n", "two columns named 'x'"),
        ("x,y,z,class\n1,2,3,0.5\n", "0.5 in 'class'.*whole numbers"),
        ("3\n1 2 3\n4 5 6\n", "claims 3 points but it holds 2"),
        ("1 2 3\n4 5\x106 7\n", "line 2 holds a control byte"),
        ("Dear all,\nthe scans follow.\n", "not a point cloud"),
        ("x\0,\0y\0,\0z\0", "UTF-8"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read(written(tmp_path, text))


def test_a_fault_in_an_unused_column_matters_only_when_it_is_asked_for(tmp_path):
    path = written(tmp_path, "x,y,z,note\n1,2,3,4\n1,2,3,kerb\n")
    assert len(read(path)) == 2
    with pytest.raises(FileError, match="line 3 has no number in column 'note'"):
        read(path, ["note"])


def test_lines_with_control_bytes_can_be_skipped_and_are_reported_once(tmp_path, caplog):
    path = written(tmp_path, "1 2\x1a0 3\n1.5 -2 30\n7 8 9\x101\n4 5.25 6\n")
    file = TextFile(path, skip_damaged_lines=True)
    assert file.info.points == 2
    assert_array_equal(next(file.chunks()).xyz, XYZ)
    assert [record.args for record in caplog.records] == [(path, 1), (path, 3)]


def test_declared_columns_name_a_headerless_file_but_yield_to_a_header(tmp_path):
    columns = ("label", "x", "y", "z")
    for text in ("6 1 2 3\n", "a b c d\n6 1 2 3\n", "z,y,x,class\n3,2,1,6\n"):
        chunk = read(written(tmp_path, text), columns=columns)
        assert (chunk.xyz.tolist(), chunk.codes.tolist()) == ([[1, 2, 3]], [6])


def test_a_file_that_lacks_only_the_declared_label_is_unlabelled(tmp_path):
    path, columns = written(tmp_path, "1 2 3 40\n"), ("x", "y", "z", "intensity", "label")
    chunk = read(path, ["intensity"], columns=columns)
    assert (chunk.features.tolist(), chunk.codes) == ([[40]], None)
    assert label(path, [6], columns=columns).read_text() == "1 2 3 40 6\n"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1 2 3 40\n", "x y z label intensity"),
        ("7 1 2 3\n", "label x y z intensity"),
        ("1 2 3 4 5\n", "x y z intensity"),
    ],
)
def test_columns_are_never_guessed_where_two_readings_differ(tmp_path, text, columns):
    with pytest.raises(FileError, match="--columns"):
        read(written(tmp_path, text), ["intensity"], columns=tuple(columns.split()))


def test_pts_keeps_its_own_columns_when_the_declared_ones_cannot_be_right(tmp_path):
    path = written(tmp_path, "1\n1 2 3 -1613 51 102 255\n", "a.pts")
    chunk = read(path, ["intensity", "red", "blue"], columns=("x", "y", "z", "red", "green", "blue", "label"))
    assert_allclose(chunk.features, [[-1613, 0.2, 1]])


def test_unit_vectors_are_normals(tmp_path):
    assert open_file(written(tmp_path, "1 2 3 0.6 0 -0.8\n")).info.features == ("nx", "ny", "nz")


@pytest.mark.parametrize("comment", ["# columns: x y z", "# x y z (m) metres", "// order x y z", "% x y z"])
def test_a_comment_does_not_beat_declared_columns(tmp_path, comment):
    path, columns = written(tmp_path, f"{comment}\n1 2 3 7\n"), ("x", "y", "z", "label")
    chunk = read(path, columns=columns)
    assert (chunk.xyz.tolist(), chunk.codes.tolist()) == ([[1, 2, 3]], [7])
    assert label(path, [6], [0.5], columns=columns).read_text() == f"{comment}\n1 2 3 6 0.500\n"


@pytest.mark.parametrize("header", ["//X Y Z Classification Roughness", "# x y z label intensity"])
def test_a_header_that_a_program_wrote_as_a_comment_is_still_a_header(tmp_path, header):
    path = written(tmp_path, f"{header}\n1 2 3 7 40\n")
    assert read(path, columns=("x", "y", "z", "intensity", "label")).codes.tolist() == [7]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.zip", b"PK\3\4\x14\0", "an archive"),
        ("a.tif", b"II*\0\x08\0\0\0", "a TIFF raster"),
        (
            "a.asc",
            b"NCOLS 3\nNROWS 2\nXLLCORNER 0\nYLLCORNER 0\nCELLSIZE 1\n1 2 3\n4 5 6\n",
            "an ESRI raster",
        ),
        ("a.rcs", np.random.default_rng(0).bytes(5000), "binary data"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_an_unsupported_format_is_called_that(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=f"is {kind}.* not a supported format"):
        _ = open_file(tmp_path / name).info


@pytest.mark.parametrize(("content", "suffix"), [(b"ASTM-E57\1\0\0\0", "e57"), (b"\x93NUMPY\1\0", "npy")])
def test_a_format_under_another_extension_is_told_its_own(tmp_path, content, suffix):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(FileError, match=f"Rename it to end in .{suffix}"):
        _ = open_file(tmp_path / "a.dat").info


def test_a_short_row_is_not_labelled_in_the_next_ones_cells(tmp_path):
    with pytest.raises(FileError, match="line 3 does not have the 4 columns"):
        label(written(tmp_path, "x y z class\n1 2 3 4\n1 2 3\n1 2 3 4\n"), [6, 6, 6])
