import laspy
import numpy as np
import pye57
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.e57_files import station, write_e57
from tests.io.helpers import label, patched, read
from tests.io.test_ground_frame import assert_true_to_the_ground
from tfpointseg.errors import FileError
from tfpointseg.io import Labels, ReadOptions, open_file

XYZ = np.random.default_rng(0).uniform(-20, 20, (300, 3))
ORIGIN = np.array([651_000, 5_412_000, 100])
COLOURS = ("red", "green", "blue")
QUARTER_TURN = {f"pose/rotation/{part}": 0.5**0.5 * (part in "wz") for part in "wxyz"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.e57"


def grey(values, **limits):
    fields = {f"color{name.title()}": values for name in COLOURS}
    return fields | {f"colorLimits/{name}{end}": it for name in fields for end, it in limits.items()}


def test_posed_stations_are_read_and_copied_as_pye57_reads_them(path):
    rng = np.random.default_rng(1)
    with pye57.E57(str(path), "w") as file:
        for number in range(3):
            fields = grey(rng.integers(0, 256, 300, np.uint8)) | {"rowIndex": np.arange(300)}
            fields |= {"columnIndex": np.arange(300) % 7, "cartesianInvalidState": rng.integers(0, 3, 300)}
            turn = rng.normal(size=4)
            pose = {"rotation": turn / np.linalg.norm(turn), "translation": ORIGIN + 30 * number}
            file.write_scan_raw(station(XYZ, **fields), **pose)
    with pye57.E57(str(path)) as file:
        scans = [file.read_scan(number, colors=True, row_column=True) for number in range(3)]
    theirs = {name: np.concatenate([scan[name] for scan in scans]) for name in scans[0]}
    xyz = np.column_stack([theirs[f"cartesian{axis}"] for axis in "XYZ"])

    ours = read(path, ["red"], size=70)
    assert_allclose(ours.xyz, xyz, rtol=0, atol=1e-8)
    assert_allclose(ours.features[:, 0], theirs["colorRed"] / 255, atol=1e-6)
    assert_array_equal(open_file(path).info.bounds, [ours.xyz.min(axis=0), ours.xyz.max(axis=0)])
    assert not open_file(path).info.has_labels

    codes, confidence = np.arange(len(xyz)) % 256, np.linspace(0, 1, len(xyz), dtype=np.float32)
    output = label(path, codes, confidence, size=70)
    copy = laspy.read(output, laz_backend=laspy.LazBackend.Laszip)
    assert output.name == "a.laz" and copy.header.are_points_compressed
    assert_allclose(copy.xyz, xyz, rtol=0, atol=5.1e-5)
    assert_array_equal(copy.classification, codes)
    assert_array_equal(copy.confidence, confidence)
    assert_array_equal(copy.red, theirs["colorRed"].astype(int) * 257)
    assert_array_equal(copy.rowIndex, theirs["rowIndex"])
    assert_array_equal(copy.point_source_id, np.repeat([1, 2, 3], [len(it["rowIndex"]) for it in scans]))
    assert set(copy.return_number) == set(copy.number_of_returns) == {1}


def test_spherical_coordinates_and_normals_follow_the_pose(path):
    beams = {
        "sphericalRange": np.array([2.0, 3, 4, 5, 0, np.nan]),
        "sphericalAzimuth": np.radians([0, 90, 0, 0, 0, 0]),
        "sphericalElevation": np.radians([0, 0, 30, 0, 0, 0]),
        "sphericalInvalidState": np.array([0, 0, 0, 1, 0, 0], np.uint8),
        **{f"nor:normal{axis}": np.full(6, float(axis == "X")) for axis in "XYZ"},
    }
    cloud = read(write_e57(path, beams | QUARTER_TURN | {"pose/translation/z": 10}), ["normalY"])
    assert_allclose(cloud.xyz, [[0, 2, 10], [-3, 0, 10], [0, 12**0.5, 12]], atol=1e-12)
    assert_allclose(cloud.features, 1)


def test_beams_stored_at_the_origin_and_empty_stations_are_left_out(path):
    write_e57(path, station(XYZ[:0]), station(np.zeros((5, 3))), station(np.r_[XYZ, [[0, 0, 0]]]))
    assert_array_equal(read(path).xyz, XYZ)
    assert set(laspy.read(label(path, np.ones(300))).point_source_id) == {3}


@pytest.mark.parametrize(
    ("values", "limits"),
    [
        (np.array([-2048.0, 0, 2047]), (-2048, 2047)),
        (np.array([0, 2048, 4095], np.uint16), (0, 4095)),
        (np.array([0, 0.5, 1]), None),
        (np.array([0, 127.5, 255]), None),
        (np.array([0, 32768, 65535], np.uint16), (0, 255)),
        (np.array([0, 0.5, 1]), (0, 0)),
        (np.array([-25.0, -10, 5]), (0, 1)),
    ],
)
def test_each_station_is_scaled_by_its_limits_unless_they_are_wrong(path, values, limits):
    ends = dict(zip(("Minimum", "Maximum"), limits or (), strict=False))
    own = {f"intensityLimits/intensity{end}": it for end, it in ends.items()} | grey(values, **ends)
    other = {"intensityLimits/intensityMinimum": 0, "intensityLimits/intensityMaximum": 2}
    other |= grey(np.array([0.0, 1, 2]), Minimum=0, Maximum=2)
    write_e57(
        path, station(XYZ[:3], intensity=values, **own), station(XYZ[:3], intensity=np.arange(3.0), **other)
    )
    features = read(path, ["intensity", "green"]).features
    assert_allclose(features / [65535, 1], np.tile([[0], [0.5], [1]], (2, 2)), atol=0.004)
    assert_array_equal(read(label(path, np.ones(6)), ["intensity", "green"]).features, features)


def test_invalid_and_absent_values_are_nan(path, caplog):
    flags = np.array([0, 1], np.uint8)
    first = station(XYZ[:2], intensity=np.ones(2), isIntensityInvalid=flags, isColorInvalid=1 - flags)
    write_e57(path, first | grey(np.full(2, 255, np.uint8)), station(XYZ[:1]))
    expected = [[65535, np.nan], [np.nan, 1], [np.nan, np.nan]]
    assert_array_equal(read(path, ["intensity", "blue"]).features, expected)
    assert "its scan 2 has no intensity, red" in caplog.text
    assert_array_equal(laspy.read(label(path, np.ones(3))).intensity, [65535, 0, 0])


def test_classes_returns_and_other_fields_reach_the_copy(path):
    small = np.array([0, 1, 2], np.uint8)
    fields = {"las:classification": small + 2, "returnIndex": small, "returnCount": small + 1}
    write_e57(path, station(XYZ[:3], timeStamp=small + 1e9 + 0.25, **fields, **{"las:mine": small + 7}))
    cloud = read(path, ["return_number"])
    assert cloud.codes.tolist() == [2, 3, 4] and cloud.features[:, 0].tolist() == [1, 2, 3]
    copy = laspy.read(label(path, [6, 6, 64]))
    assert list(copy.point_format.extra_dimension_names) == ["timeStamp", "mine"]
    assert list(copy.classification) == [6, 6, 64] and list(copy.return_number) == [1, 2, 3]
    assert_array_equal(copy.timeStamp, small + 1e9 + 0.25)

    assert read(path, label="mine").codes.tolist() == [7, 8, 9]
    assert read(label(path, [1, 1, 2], label="mine"), label="mine").codes.tolist() == [1, 1, 2]
    with pytest.raises(FileError, match="cannot hold class code 256"):
        label(path, [1, 1, 256])


@pytest.mark.parametrize("text", ["EPSG:25832+7837", pyproj.CRS("EPSG:25832+7837").to_wkt()])
def test_the_crs_is_read_and_copied(path, text):
    info = open_file(write_e57(path, station(XYZ + ORIGIN), crs=text)).info
    assert info.crs.to_epsg() == 25832 and info.units_known
    parts = laspy.read(label(path, np.ones(300))).header.parse_crs().sub_crs_list
    assert [part.to_epsg() for part in parts] == [25832, 7837]


@pytest.mark.parametrize("text", ["local", 'PROJCS["cut'])
def test_other_text_is_no_crs(path, text, caplog):
    assert open_file(write_e57(path, station(XYZ), crs=text)).info.crs is None
    assert "its CRS cannot be read" in caplog.text


@pytest.mark.parametrize(("units", "metres"), [("m", 1), ("us-ft", 1200 / 3937)])
def test_a_crs_in_feet_needs_the_unit_and_is_true_of_the_copy(path, units, metres):
    write_e57(path, station(XYZ + ORIGIN), crs="EPSG:2263")
    with pytest.raises(FileError, match=r"E57 prescribes metres.*--units"):
        read(path)
    for cloud in (read(path, units=units), read(label(path, np.ones(300), units=units))):
        assert_allclose(cloud.xyz, (XYZ + ORIGIN) * metres, rtol=0, atol=1e-4)


def test_heights_are_in_the_copys_unit(path):
    file = open_file(write_e57(path, station(XYZ + ORIGIN), crs="EPSG:2263"), ReadOptions(units="m"))
    labels = Labels(np.ones(300, int), height=np.full(300, 12, np.float32))
    file.write_labelled(output := path.with_suffix(".laz"), iter([labels]), height=True)
    assert_allclose(laspy.read(output).HeightAboveGround, 39.37, atol=1e-3)


def test_web_mercator_is_read_in_ground_metres_and_copied_as_stored(path):
    stored = XYZ + np.array([1_100_000, 8_400_000, 0])
    write_e57(path, station(stored), crs="EPSG:3857")
    assert_true_to_the_ground(read(path).xyz, 3857, stored)
    assert_allclose(read(label(path, np.ones(300))).xyz, read(path).xyz, rtol=0, atol=1e-3)


def test_a_far_stray_still_fits_the_copy(path):
    xyz = np.r_[XYZ + ORIGIN, [[1, 1, 1]]]
    assert_allclose(
        laspy.read(label(write_e57(path, station(xyz)), np.ones(301))).xyz, xyz, rtol=0, atol=0.0051
    )


@pytest.mark.parametrize(
    ("content", "crs", "message"),
    [
        (station(XYZ), "EPSG:4326", "in degrees"),
        (station(XYZ), "EPSG:4978", "geocentric"),
        (station(XYZ) | {"pose/rotation/w": 0}, None, "pose of its scan 1"),
        ({"intensity": XYZ[:, 0]}, None, "scan 1 has no coordinates"),
    ],
)
def test_what_cannot_be_placed_is_refused(path, content, crs, message):
    with pytest.raises(FileError, match=message):
        read(write_e57(path, content, crs=crs))


def test_local_metres_under_a_crs_in_degrees_are_read_when_the_user_says_so(path):
    write_e57(path, station(XYZ), crs="EPSG:4326")
    assert open_file(path, ReadOptions(units="m")).info.crs is None


def test_a_changed_byte_is_found_before_any_work_and_the_file_is_kept(path):
    patched(write_e57(path, station(XYZ)), 3000, b"\xff\0\xff")
    with pytest.raises(FileError, match=r"is damaged.*checksum"):
        _ = open_file(path).info
    assert path.exists()
