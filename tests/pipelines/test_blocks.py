"""How a scene's files are divided among tasks."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from tfpointseg.inference.outputs import Copy
from tfpointseg.inference.scene import Scene
from tfpointseg.pipelines.blocks import scans_read, split_into_blocks
from tfpointseg.tiling import TileGrid

GRID = TileGrid(extent=64, margin=8, reach=128, column=4)


class Tile:
    file = SimpleNamespace(info=SimpleNamespace(points=1000))


def divide(side, count, most_files=None):
    corners = side * np.array(list(itertools.product(range(count), repeat=2)), float)
    scene = Scene([Tile() for _ in corners], GRID, np.stack([corners, corners + side - 0.01], axis=1))
    copies = {scan: Copy(scan, scene.neighbours(scan), None, ("", "")) for scan in scene.scans}
    blocks = split_into_blocks(scene, copies, most_files)
    assert sorted(id(copy) for block in blocks for copy in block) == sorted(map(id, copies.values()))
    return blocks


@pytest.mark.parametrize("count", [10, 30])
def test_blocks_do_not_grow_with_the_scene_and_read_each_file_under_three_times(count):
    blocks = divide(1000, count)
    assert max(map(len, blocks)) <= 50
    assert sum(len(scans_read(block)) for block in blocks) < 3 * count**2


def test_small_tiles_come_in_larger_blocks_unless_the_user_limits_them():
    assert len(divide(50, 20)) < len(divide(1000, 20))
    assert max(map(len, divide(50, 10, most_files=6))) <= 6
