import numpy as np
import pytest

from tfpointseg.terrain import Ground, Terrain

CORNER = np.array([651_230.0, 6_861_470.0, 0.0])


def slope(xy):
    return 900 + 0.4 * xy[:, 0] - 0.25 * xy[:, 1]


def hills(xy):
    return slope(xy) + 3 * np.sin(xy[:, 0] / 11) * np.cos(xy[:, 1] / 17)


def sampled(surface, side, density, seed=0):
    xy = np.random.default_rng(seed).uniform(0, side, (int(side**2 * density), 2))
    return np.c_[xy, surface(xy)] + CORNER


def from_middle(xyz, side):
    return np.abs(xyz[:, :2] - CORNER[:2] - side / 2).max(axis=1)


def test_cells_merge_exactly_however_the_points_are_cut():
    xyz = sampled(hills, 30, 8)
    whole = Ground.of(xyz)
    merged = Ground.merged([Ground.of(part) for part in np.split(xyz[::-1], [0, 1000, 1001, 5000])])
    np.testing.assert_array_equal(merged.cells, whole.cells)
    np.testing.assert_array_equal(merged.sums, whole.sums)
    members = xyz[(np.floor(xyz[:, :2]) == whole.cells[77]).all(axis=1)]
    assert whole.counts[77] == len(members)
    np.testing.assert_allclose(whole.centroids[77], members.mean(axis=0), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("cell", "density", "error"), [(1, 5, 0.02), (0.5, 5, 0.02), (1, 0.2, 0.1)])
def test_the_surface_follows_steep_hills(cell, density, error):
    probes = sampled(hills, 80, 1, seed=1)
    probes = probes[from_middle(probes, 80) < 35]
    heights = Terrain(Ground.of(sampled(hills, 80, density), cell)).heights(probes)
    assert np.percentile(np.abs(heights - probes[:, 2]), 95) < error


def test_a_slope_runs_on_under_a_large_roof():
    xyz = sampled(slope, 220, 1)
    roof = from_middle(xyz, 220) < 80
    assert np.abs(Terrain(Ground.of(xyz[~roof])).heights(xyz[roof]) - xyz[roof, 2]).max() < 0.1


def test_a_bank_does_not_run_on_under_the_sea():
    xyz = sampled(lambda xy: 0.5 * xy[:, 0], 40, 1)
    assert abs(Terrain(Ground.of(xyz)).heights(CORNER[None] + [-60, 20, 0])[0]) < 0.5


def test_a_height_depends_only_on_the_ground_within_reach():
    xyz = sampled(hills, 200, 0.5)
    roof = from_middle(xyz, 200) < 25
    ground, probes = xyz[~roof], xyz[from_middle(xyz, 200) < 30]
    heights = Terrain(Ground.of(ground), 48).heights(probes)
    assert np.isfinite(heights).all()
    for probe, height in zip(probes[:10], heights, strict=False):
        near = ground[np.abs(ground - probe)[:, :2].max(axis=1) <= 48]
        assert Terrain(Ground.of(near), 48).heights(probe[None])[0] == pytest.approx(height, abs=1e-6)


def test_a_raster_is_the_same_wherever_it_starts_and_ends():
    terrain = Terrain(Ground.of(sampled(hills, 100, 0.05)))
    first = CORNER[:2].astype(int)
    whole = terrain.raster(first, (100, 100))
    for shift in range(30, 46):
        part = terrain.raster(first + shift, (9, 12))
        np.testing.assert_allclose(part, whole[shift : shift + 9, shift : shift + 12], rtol=0, atol=1e-6)


def test_places_far_from_any_ground_have_no_height_and_cost_no_memory():
    xyz = sampled(slope, 20, 4)
    terrain = Terrain(Ground.of(np.r_[xyz, [[0, 0, 5]]]))
    heights = terrain.heights(np.array([xyz[0], [0, 0, 0], [3000, 0, 0]]))
    np.testing.assert_allclose(heights, [xyz[0, 2], 5, np.nan], rtol=0, atol=0.02)
    assert np.isnan(Terrain(Ground.of(xyz[:0])).heights(xyz)).all()
    assert terrain.heights(xyz[:0]).shape == (0,)
