import numpy as np
import tensorflow as tf
from scipy import ndimage

from tfpointseg.layers import Cloud
from tfpointseg.layers.cells import Cells
from tfpointseg.layers.columns import OPENING_RADII, Columns


def cloud(*parts):
    xyz = np.concatenate([np.reshape(part, (-1, 3)) for part in parts]).astype(np.float32)
    return Cloud(tf.constant(xyz), tf.constant(np.cumsum([0, *map(len, parts)]), tf.int32))


def test_floors_equal_scipys():
    heights = np.random.default_rng(0).normal(size=(40, 40)).cumsum(axis=0).astype(np.float32)
    xyz = np.c_[np.argwhere(np.ones((40, 40))) + 0.5, heights.ravel()]
    columns, rows = Columns.under(cloud(xyz), tf.zeros(len(xyz), tf.bool), None)
    floors = columns.floors().numpy()[rows].reshape(40, 40, -1, 2)
    for reading, surface in enumerate([heights, ndimage.grey_closing(heights, size=3, mode="nearest")]):
        for place, radius in enumerate([0, *OPENING_RADII]):
            expected = ndimage.grey_opening(surface, size=2 * radius + 1, mode="nearest")
            np.testing.assert_array_equal(floors[..., place, reading], expected)


def test_context_lowers_only_its_own_cloud_and_a_deep_stray_counts_only_alone():
    points = cloud(
        [[0.5, 0.5, 3], [0.2, 0.7, -90], [0.2, 0.7, 1], [1.5, 0.5, -7]], [], [[0.5, 0.5, 5], [1.5, 0.5, 6]]
    )
    context = cloud([[4.5, 0.5, 1]], [[0.5, 0.5, -1]], [[1.1, 0.1, 3]])
    columns, rows = Columns.under(points, tf.constant([False, True, True, True, False, False]), context)
    assert columns.lows.numpy()[rows, 0].tolist() == [1, 1, 1, -7, 5, 3]
    assert columns.lattice.row_splits.numpy().tolist() == [0, 3, 4, 6]


def test_cells_list_each_child_once_under_its_parent():
    rng = np.random.default_rng(0)
    finer = cloud(*(np.unique(rng.integers(-5, 5, (size, 3)), axis=0) for size in (300, 40)))
    cells = Cells.above(finer)
    np.testing.assert_array_equal(cells.lattice.xyz.numpy()[cells.parents], finer.xyz.numpy() // 2)
    for cell, children in enumerate(cells.children.numpy()):
        assert sorted(children[children >= 0]) == np.flatnonzero(cells.parents == cell).tolist()
        np.testing.assert_allclose(
            cells.mean(finer.xyz)[cell], finer.xyz.numpy()[children[children >= 0]].mean(axis=0), atol=1e-5
        )
