import pickle
import struct

import laspy
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.helpers import label, patched, read, saved
from tfpointseg.io import open_file
from tfpointseg.io.units import report_frames

BOUNDS = 179
# Web Mercator, World Mercator, both polar stereographics, Canada's Lambert, and two that are not conformal.
STRETCHED = [(3857, -150.2, 70), (3857, 151, -34), (3857, 32.5, 0), (3857, 179.9, -17), (3395, 10, 45)]
STRETCHED += [(3413, -20, 82), (3031, 100, -85), (3978, -115, 63), (6933, 20, 55), (4087, -100, 40)]


def scattered(crs, longitude, latitude, side=1000, count=400):
    """Points in a square of the CRS around a place, in whole centimetres."""
    middle = pyproj.Proj(crs)(longitude, latitude)
    return np.round([*middle, 0] + (np.random.default_rng(0).random((count, 3)) - 0.5) * [side, side, 50], 2)


def stored(path, crs, xyz, version="1.4"):
    header = laspy.LasHeader(version=version, point_format=6 if version == "1.4" else 1)
    header.scales, header.offsets = [0.01] * 3, np.round(xyz[0], -5)
    if isinstance(crs, str):
        header.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", crs.encode()))
    else:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.xyz = xyz
    return saved(las, path)


def assert_true_to_the_ground(xyz, crs, stored_xyz):
    longitudes, latitudes = pyproj.Proj(crs)(*stored_xyz[:, :2].T, inverse=True)
    lengths = pyproj.Geod(ellps="WGS84").line_lengths(longitudes, latitudes)
    assert_allclose(np.linalg.norm(np.diff(xyz[:, :2], axis=0), axis=1), lengths, rtol=1e-3)
    assert_allclose(xyz[:, 2], stored_xyz[:, 2], atol=1e-9)


@pytest.mark.parametrize(("crs", "longitude", "latitude"), STRETCHED)
def test_distances_are_ground_metres_and_tiles_stay_upright(tmp_path, crs, longitude, latitude):
    points = scattered(crs, longitude, latitude)
    path = stored(tmp_path / "a.laz", crs, points)
    xyz, info = read(path).xyz, pickle.loads(pickle.dumps(open_file(path))).info
    assert_true_to_the_ground(xyz, crs, points)
    assert (xyz > info.bounds[0] - 1e-3).all()
    assert (xyz < info.bounds[1] + 1e-3).all()
    jacobian = np.linalg.lstsq(points[:, :2] - points[0, :2], xyz[:, :2] - xyz[0, :2])[0]
    assert np.diag(jacobian).min() > 12 * np.abs([jacobian[0, 1], jacobian[1, 0]]).max()
    assert info.reprojected_from == pyproj.CRS(crs).name
    assert_array_equal(laspy.read(label(path, np.full(400, 2))).xyz, laspy.read(path).xyz)


@pytest.mark.parametrize("side", [1000, 80_000, 500_000])
def test_web_mercator_is_read_in_its_utm_zone_however_it_is_cut_or_declared(tmp_path, side):
    points = scattered(3857, -75, 70, side)
    whole = stored(tmp_path / "whole.las", 3857, points)
    utm = pyproj.Transformer.from_crs(3857, 32618).transform(*points[:, :2].T)
    assert_allclose(read(whole).xyz[:, :2], np.transpose(utm), atol=1e-3, rtol=0)
    spellings = [(3857, "1.2"), *((pyproj.CRS(3857).to_wkt(it), "1.4") for it in ("WKT1_GDAL", "WKT1_ESRI"))]
    for rows, (crs, version) in zip(np.array_split(np.argsort(points[:, 1]), 3), spellings, strict=True):
        part = stored(tmp_path / "part.las", crs, points[rows], version)
        assert_allclose(read(part).xyz, read(whole).xyz[rows], atol=1e-8 if side < 1e5 else 1e-3, rtol=0)
        assert open_file(part).info.crs.equals(open_file(whole).info.crs)


def test_files_of_different_zones_are_not_joined_and_that_is_said(tmp_path, caplog):
    west, east, far_north = (
        open_file(stored(tmp_path / f"{name}.las", 3857, scattered(3857, *place)))
        for name, place in {"west": (-78.005, 40), "east": (-77.995, 40), "north": (-73, 65)}.items()
    )
    assert east.info.crs.equals(far_north.info.crs)
    assert not east.info.crs.equals(west.info.crs)
    report_frames([east, far_north])
    assert not caplog.text
    report_frames([west, east])
    assert "UTM zone 17N (west.las) and in UTM zone 18N (east.las)" in caplog.text


@pytest.mark.parametrize("bounds", [(0,) * 6, (np.nan,) * 6, (1, 0) * 3, (0, -11e6, 9e6, 0, 1, 0)])
def test_a_stale_header_does_not_choose_the_zone(tmp_path, bounds):
    points = scattered(3857, -100, 60)
    path = patched(stored(tmp_path / "a.laz", 3857, points), BOUNDS, struct.pack("<6d", *bounds))
    assert_true_to_the_ground(read(path).xyz, 3857, points)
    assert open_file(path).info.crs.name == "UTM zone 14N"


@pytest.mark.parametrize(
    ("crs", "points"),
    [
        (2154, scattered(2154, 9.3, 41.5)),
        (25833, scattered(25833, 30, 70)),
        (5070, scattered(5070, -96, 38)),
        (2154, scattered(3857, 0, 0)),
        (pyproj.CRS(2154).to_wkt("WKT1_GDAL"), scattered(3857, 0, 0)),
        (25832, scattered(4647, 9, 52)),
    ],
    ids=["Corsica", "Finnmark", "Albers", "local", "local in WKT1", "zone before the easting"],
)
def test_ordinary_grids_and_coordinates_outside_their_crs_are_left_alone(tmp_path, crs, points):
    path = stored(tmp_path / "a.las", crs, points)
    assert_array_equal(read(path).xyz, laspy.read(path).xyz)
    assert open_file(path).info.crs.equals(crs)
