import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfpointseg.io import Chunk
from tfpointseg.tiling import Tile, TileGrid, point_dtype, tile_chunk


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 999), st.sampled_from([0, 1, 2, 4]), st.sampled_from([0, -651_000]), st.integers(0, 200)
)
def test_a_tile_holds_exactly_the_points_of_its_square_and_margin(seed, margin, offset, count):
    xyz = np.random.default_rng(seed).integers(-40, 40, (count, 3)) / 2 + offset
    routed = {tile: sorted(rows) for tile, rows in TileGrid(8, margin).route(xyz)}

    expected = {}
    for x in range(offset // 8 - 5, offset // 8 + 5):
        for y in range(offset // 8 - 5, offset // 8 + 5):
            low = np.array([x, y]) * 8 - margin
            inside = ((xyz[:, :2] >= low) & (xyz[:, :2] < low + 8 + 2 * margin)).all(axis=1)
            if inside.any():
                expected[Tile(x, y)] = np.flatnonzero(inside).tolist()
    assert routed == expected


def test_each_point_is_in_one_core_even_where_division_rounds():
    grid = TileGrid(0.7, 0.35)
    xyz = np.repeat(np.arange(-3000, 3000)[:, None] * 0.35, 3, axis=1)
    owners = np.zeros(len(xyz), int)
    for tile, rows in grid.route(xyz):
        owners[rows] += grid.in_core(tile, xyz[rows])
    assert (owners == 1).all()


def test_unusable_and_withheld_points_reach_no_tile_and_scenes_stay_apart():
    xyz = np.ones((7, 3))
    xyz[1, 0], xyz[2, 2], xyz[3, 1], xyz[6, :2] = np.nan, np.inf, 1e30, 9e7
    chunk = Chunk(xyz, np.zeros((7, 0)), withheld=np.arange(7) == 4, scene=np.array([0, 0, 0, 0, 0, 3, 3]))
    tiles = tile_chunk(TileGrid(10, 0), chunk, point_dtype(0, row=np.int32), row=np.arange(7))
    assert {tile: points["row"].tolist() for tile, points, _ in tiles} == {
        Tile(0, 0, 0): [0],
        Tile(0, 0, 3): [5],
        Tile(9_000_000, 9_000_000, 3): [6],
    }
