import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfpointseg.tiling import Tile, TileGrid, Window
from tfpointseg.tiling.columns import lowest_in_columns

GRID = TileGrid(extent=8, margin=2, reach=10, column=2)


def lows_by_column(xyz):
    lows = {}
    for x, y, z in xyz.tolist():
        lows[x // 2, y // 2] = min(z, lows.get((x // 2, y // 2), z))
    return lows


def cloud(seed, count):
    return np.random.default_rng(seed).integers(-30, 30, (count, 3)) / 2


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(0, 400), st.booleans())
def test_each_column_gives_one_lowest_point(seed, count, in_scan_order):
    xyz = cloud(seed, count)
    xyz = xyz[np.lexsort(xyz.T[:2])] if in_scan_order else xyz
    rows = lowest_in_columns(xyz, 2)
    assert lows_by_column(xyz[rows]) == lows_by_column(xyz)
    assert len(rows) == len(lows_by_column(xyz))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 300), st.integers(1, 4))
def test_a_tile_gets_the_columns_in_reach_beyond_its_margin_however_the_points_are_cut(seed, count, chunks):
    xyz, routed = cloud(seed, count), {}
    for chunk in np.array_split(xyz, chunks):
        for tile, rows in GRID.route_context(chunk):
            routed[tile] = np.concatenate([routed.get(tile, chunk[:0]), chunk[rows]])

    expected = {}
    for x in range(-5, 5):
        for y in range(-5, 5):
            outside = np.maximum(
                8 * np.array([x, y]) - xyz[:, :2], xyz[:, :2] + 0.25 - 8 * np.array([x + 1, y + 1])
            )
            if (ring := (outside.max(axis=1) > 2) & (outside.max(axis=1) <= 10)).any():
                expected[Tile(x, y)] = lows_by_column(xyz[ring])
    assert {tile: lows_by_column(points) for tile, points in routed.items()} == expected
    first, last = GRID.span(np.array([xyz.min(axis=0), xyz.max(axis=0)]), margin=True)
    assert all((first <= tile[:2]).all() and (tile[:2] <= last).all() for tile in routed)


def test_a_reach_needs_a_window_of_whole_columns():
    with pytest.raises(ValueError, match="multiples of 16"):
        Window(extent=64, margin=12, points=1, reach=100)
