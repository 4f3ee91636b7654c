import pickle

import numpy as np
import pytest

from tests.datasets.scans import ground, landscape
from tfpointseg.errors import FileError
from tfpointseg.io import Chunk, FileInfo, canopy, open_file
from tfpointseg.io.constant_features import Variation
from tfpointseg.io.statistics import Statistics


def measure(xyz, size=1_000_000):
    statistics = Statistics()
    for start in range(0, len(xyz), size):
        part = xyz[start : start + size]
        statistics.add(Chunk(part, np.empty((len(part), 0), np.float32)))
    return statistics


@pytest.mark.parametrize("size", [2, 40, 1000])
def test_spacing_is_the_side_of_a_points_share_of_the_surface(size):
    xyz = ground(250_000, size, origin=(651_000, 5_412_000, 100)) * (1, 1, 0)
    assert measure(xyz).spacing == pytest.approx(size / 500, rel=0.07)


def test_a_wall_has_the_spacing_of_a_floor():
    assert measure(ground(40_000, 10)[:, ::-1]).spacing == pytest.approx(0.05, rel=0.07)


def test_order_chunking_and_copies_leave_the_spacing_unchanged():
    xyz = np.concatenate([ground(150_000, 120), ground(60_000, 20, seed=1)])
    spacing = measure(xyz).spacing
    assert measure(xyz[xyz[:, 0].argsort()], size=7_001).spacing == spacing
    assert measure(np.random.default_rng(0).permutation(np.tile(xyz, (2, 1)))).spacing == spacing


def test_strays_and_a_very_dense_spot_hardly_move_the_spacing():
    strays = np.random.default_rng(1).normal(0, 5_000, (200, 3))
    xyz = np.concatenate([ground(40_000, 60), ground(400_000, 1, origin=(30, 30, 0)), strays, [[1e300] * 3]])
    assert measure(xyz).spacing == pytest.approx(0.3, rel=0.1)


def test_scenes_that_share_an_origin_are_measured_apart():
    statistics = Statistics()
    statistics.add(Chunk(ground(25_000, 5), np.empty((25_000, 0)), scene=np.arange(25_000) // 2_500))
    assert statistics.spacing == pytest.approx(0.1, rel=0.1)


def test_too_few_distinct_points_have_no_spacing():
    assert Statistics().spacing is None
    assert measure(np.tile(ground(900), (100, 1))).spacing is None


def test_memory_does_not_follow_the_number_of_points():
    assert len(pickle.dumps(measure(ground(1_500_000, 100)))) < 6_000_000


def test_counts_and_variation_span_chunks_and_skip_what_is_not_finite():
    statistics, variation = Statistics(), Variation(["intensity", "flat", "blank"])
    xyz = np.array([[0, 0, 0], [np.nan, 0, 0], [0, np.inf, 0]])
    for chunk in (
        Chunk(xyz, np.array([[5, np.nan, np.nan], [5, np.inf, np.nan], [5, 7, np.nan]]), np.array([2, 2, 6])),
        Chunk(xyz[:2], np.array([[6, 7, np.nan], [6, 7, np.nan]]), np.array([-1, 302_020_400])),
    ):
        statistics.add(chunk)
        variation.add(chunk.features)
    assert (statistics.points, statistics.non_finite) == (5, 3)
    assert statistics.code_counts == {2: 2, 6: 1, -1: 1, 302_020_400: 1}
    assert variation.constant == ["flat", "blank"]


def unitless(known=False):
    file = open_file("tile.laz")
    file.info = FileInfo(1, None, units_known=known)
    return file


@pytest.mark.parametrize(
    "kind", ["wood", "steep rainforest", "cliff", "tower", "cloud", "birds and low noise"]
)
def test_no_landscape_in_metres_is_taken_for_feet(kind):
    measure(landscape(kind)).check_metres(unitless())


@pytest.mark.parametrize("step", [1, 5])
def test_a_wood_in_feet_is_refused_unless_its_unit_is_named(step):
    statistics = measure(landscape("wood")[::step] / 0.3048)
    with pytest.raises(FileError, match=r"tile\.laz: .* would be [56]\d m tall.*--units ft.*--units m"):
        statistics.check_metres(unitless())
    statistics.check_metres(unitless(known=True))


def test_the_canopy_of_a_wide_scan_is_sampled_in_bounded_memory_whatever_the_order(monkeypatch):
    monkeypatch.setattr(canopy, "_MOST_VOXELS", 5_000)
    xyz = landscape("steep rainforest") * (10, 10, 1)
    samples = [canopy.CanopySample(), canopy.CanopySample()]
    for sample, rows in zip(samples, (xyz, xyz[xyz[:, 1].argsort()]), strict=True):
        for part in np.array_split(rows, 40):
            sample.add(part)
    assert samples[0].height() == samples[1].height() > 0
    assert pickle.dumps(samples[0]) == pickle.dumps(samples[1])
    assert len(pickle.dumps(samples[0])) < 200_000


def test_withheld_points_are_counted_but_not_measured():
    xyz = ground(40_000, 20)
    statistics = Statistics()
    statistics.add(Chunk(xyz, np.empty((len(xyz), 0)), withheld=np.arange(len(xyz)) >= 10_000))
    assert (statistics.points, statistics.spacing) == (40_000, measure(xyz[:10_000]).spacing)


def test_an_empty_file_may_be_in_metres():
    Statistics().check_metres(unitless())
