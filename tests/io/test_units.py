import struct

import laspy
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

from tests.io.helpers import random_las, read, saved
from tfpointseg.errors import FileError
from tfpointseg.io import ReadOptions, open_file
from tfpointseg.io.units import report_frames

FOOT, US_FOOT = 0.3048, 1200 / 3937
OREGON_FEET, NEW_YORK_US_FEET, UTM = 2992, 2263, 26910
CUSTOM = {1024: 1, 2048: 4269, 3072: 32767, 3075: 8, 3076: 9002}


UTM_WKT, HEIGHT_WKT = (pyproj.CRS(code).to_wkt("WKT1_GDAL") for code in (UTM, 6360))
FACTOR_ONE = (
    pyproj.CRS(f"EPSG:{UTM}+5703").to_wkt("WKT1_GDAL").rsplit('"metre",1,AUTHORITY["EPSG","9001"]', 1)
)


def located(path, crs=None, keys=None, doubles=b"", point_format=6, wkt_bit=False):
    las = random_las(200, point_format)
    las.header.global_encoding.wkt = wkt_bit
    if crs:
        wkt = crs if "[" in crs else pyproj.CRS(crs).to_wkt("WKT1_GDAL")
        las.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", wkt.encode() + b"\0"))
    if keys:
        directory = np.array([[1, 1, 0, len(keys)], *([key, 0, 1, keys[key]] for key in keys)], "<u2")
        las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", directory.tobytes()))
        las.vlrs.append(laspy.VLR("LASF_Projection", 34736, "", doubles))
    return saved(las, path)


@pytest.mark.parametrize(
    ("crs", "keys", "across", "up", "epsg"),
    [
        (f"EPSG:{UTM}", None, 1, 1, UTM),
        (f"EPSG:{OREGON_FEET}", None, FOOT, FOOT, OREGON_FEET),
        (f"EPSG:{NEW_YORK_US_FEET}", None, US_FOOT, US_FOOT, NEW_YORK_US_FEET),
        (f"EPSG:{UTM}+6360", None, 1, US_FOOT, UTM),
        (f"EPSG:{NEW_YORK_US_FEET}+5703", None, US_FOOT, 1, NEW_YORK_US_FEET),
        (f"EPSG:{UTM}", {4099: 9002}, 1, FOOT, UTM),
        (None, {1024: 1, 2048: 4269, 3072: NEW_YORK_US_FEET}, US_FOOT, US_FOOT, NEW_YORK_US_FEET),
        (None, {3072: UTM, 4099: 9003}, 1, US_FOOT, UTM),
        (None, {3072: UTM, 4096: 6360}, 1, US_FOOT, UTM),
        (None, {3072: UTM, 4096: 5703, 4099: 9002}, 1, FOOT, UTM),
        ("PROJCS[broken", {3072: OREGON_FEET}, FOOT, FOOT, OREGON_FEET),
        (f"{UTM_WKT[:-1]},{HEIGHT_WKT}]", None, 1, US_FOOT, UTM),
        ('"US survey foot",1.0'.join(FACTOR_ONE), None, 1, US_FOOT, UTM),
        ('"Foot",1'.join(FACTOR_ONE), None, 1, FOOT, UTM),
        (f"EPSG:{UTM}+6358", None, 1, -US_FOOT, UTM),
        (None, {3072: UTM, 4096: 5715}, 1, -1, UTM),
        (None, {3072: UTM, 4096: 5715, 4099: 9002}, 1, -FOOT, UTM),
        (
            f"COORDINATEMETADATA[{pyproj.CRS(OREGON_FEET).to_wkt()},EPOCH[2021.3]]",
            None,
            FOOT,
            FOOT,
            OREGON_FEET,
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_declared_units_become_metres(tmp_path, crs, keys, across, up, epsg):
    path = located(tmp_path / "a.las", crs, keys)
    expected, info = laspy.read(path).xyz * [across, across, up], open_file(path).info
    assert_allclose(read(path).xyz, expected, rtol=1e-12)
    assert_allclose(info.bounds, [expected.min(axis=0), expected.max(axis=0)], rtol=1e-12)
    assert info.units_known
    assert info.crs.to_epsg() == epsg


@pytest.mark.parametrize(
    ("crs", "keys", "wkt_bit", "units", "epsg"),
    [
        (f"EPSG:{OREGON_FEET}", {3072: UTM}, False, "m", UTM),
        (f"EPSG:{OREGON_FEET}+6360", {3072: UTM}, False, "m", UTM),
        ("EPSG:4326", {3072: UTM}, False, "m", UTM),
        ("EPSG:3857", {3072: UTM}, False, "m", UTM),
        (f"EPSG:{UTM}+6360", {3072: UTM, 4099: 9001}, False, "m", UTM),
        (f"EPSG:{UTM}+6360", {3072: UTM}, False, "m across, us-ft up", UTM),
        (f"EPSG:{OREGON_FEET}", CUSTOM, False, "ft", OREGON_FEET),
        (f"EPSG:{OREGON_FEET}", None, False, "ft", OREGON_FEET),
        (f"EPSG:{OREGON_FEET}", {3072: UTM}, True, "ft", OREGON_FEET),
    ],
)
def test_the_wkt_bit_says_whether_keys_or_wkt_hold(tmp_path, crs, keys, wkt_bit, units, epsg):
    info = open_file(located(tmp_path / "a.las", crs, keys, point_format=1, wkt_bit=wkt_bit)).info
    assert (info.units, info.crs.to_epsg()) == (units, epsg)


def test_a_depth_stays_upright_in_the_users_units(tmp_path):
    path = located(tmp_path / "a.las", f"EPSG:{UTM}+6358")
    assert_allclose(read(path, units="ft").xyz, laspy.read(path).xyz * [FOOT, FOOT, -FOOT], rtol=1e-12)


def test_projections_without_a_code_keep_their_unit_and_differ_by_their_parameters(tmp_path):
    first, same, other = (
        open_file(located(tmp_path / f"{index}.las", None, CUSTOM, struct.pack("<d", meridian))).info
        for index, meridian in enumerate([-120.5, -120.5, -90])
    )
    assert first.units == "ft"
    assert first.crs.equals(same.crs)
    assert not first.crs.equals(other.crs)


@pytest.mark.parametrize(("crs", "keys"), [("EPSG:4326", None), ("EPSG:4269+5703", None), (None, {1024: 2})])
def test_a_geographic_crs_is_refused_with_the_remedy(tmp_path, crs, keys):
    with pytest.raises(FileError, match=r"degrees.*Reproject"):
        _ = open_file(located(tmp_path / "a.las", crs, keys)).info


def test_a_geocentric_or_unreadable_crs_is_refused(tmp_path):
    with pytest.raises(FileError, match="geocentric"):
        _ = open_file(located(tmp_path / "a.las", "EPSG:4978")).info
    path = located(tmp_path / "b.las", "PROJCS[broken")
    with pytest.raises(FileError, match="--units"):
        _ = open_file(path).info
    assert open_file(path, ReadOptions(units="ft")).info.units == "ft"


def test_degrees_are_recognised_without_a_crs(tmp_path):
    points = np.random.default_rng(0).random((200, 3)) * [0.01, 0.01, 40] + [2.3, 48.8, 30]
    np.savetxt(tmp_path / "a.xyz", points)
    np.savetxt(tmp_path / "b.csv", points[:2], delimiter=",", header="Lon,Lat,Height", comments="")
    for name in ("a.xyz", "b.csv"):
        with pytest.raises(FileError, match="degrees"):
            _ = open_file(tmp_path / name).info
    assert_allclose(read(tmp_path / "a.xyz", units="m").xyz, points)


def test_no_crs_means_metres_unless_units_are_given(tmp_path):
    path = located(tmp_path / "a.las")
    assert not open_file(path).info.units_known
    assert open_file(path, ReadOptions(units="us-ft")).info.units_known
    assert_allclose(read(path, units="us-ft").xyz, read(path).xyz * US_FOOT, rtol=1e-12)


def test_units_that_contradict_the_crs_win_with_a_warning(tmp_path, caplog):
    path = located(tmp_path / "a.las", f"EPSG:{UTM}+6360")
    assert open_file(path, ReadOptions(units="m")).info.units == "m across, us-ft up"
    assert not caplog.text
    assert open_file(path, ReadOptions(units="ft")).info.units == "ft"
    assert "declares m across" in caplog.text


def test_units_in_column_names_are_honoured(tmp_path):
    (path := tmp_path / "a.txt").write_text("Easting (m) Northing (m) Elevation [ft]\n1 2 10\n")
    assert_allclose(read(path).xyz, [[1, 2, 3.048]])


def test_the_vertical_unit_can_be_named_apart(tmp_path, caplog):
    path = located(tmp_path / "a.las", f"EPSG:{UTM}")
    assert_allclose(read(path, units="m, us-ft").xyz, read(path).xyz * [1, 1, US_FOOT], rtol=1e-12)
    assert not caplog.text
    path = located(tmp_path / "b.las", f"EPSG:{UTM}+6360")
    assert_allclose(read(path, units="m,m").xyz, laspy.read(path).xyz, rtol=1e-12)
    assert "declares m across, us-ft up, but is read in m" in caplog.text


@pytest.mark.parametrize("units", ["", "yd", "m,", "m,m,ft", "m ft"])
def test_other_units_are_refused_with_the_choices(units):
    with pytest.raises(ValueError, match="one of m, ft, us-ft, cm, mm, or two as ACROSS,UP"):
        ReadOptions(units=units)


def test_assuming_metres_names_the_first_few_files(tmp_path, caplog):
    caplog.set_level("INFO", "tfpointseg")
    paths = [located(tmp_path / f"{name}.las", f"EPSG:{UTM}" if name == "a" else None) for name in "abcdefgh"]
    report_frames(map(open_file, paths))
    assert "in b.las, c.las, d.las, e.las, f.las and 2 more: assuming metres" in caplog.text
