import numpy as np
import pytest
import tensorflow as tf

from tfpointseg.layers import Cloud, GroundSurface
from tfpointseg.layers.cells import Cells


def heights(xyz, trusted, splits=None, column=2):
    """Over the planes of a layer that trusts the points it is told to."""
    layer = GroundSurface(column, 4)
    layer.build((None, 1))
    layer.trust.set_weights([np.full((1, 1), 20.0), np.full(1, -10.0)])
    feet = Cloud(tf.constant(xyz, tf.float32), tf.constant(splits or [0, len(xyz)]))
    features, planes = layer(tf.constant(trusted[:, None], tf.float32), feet)
    assert np.isfinite(features).all()
    return planes.heights(feet.xyz).numpy()[:, 0]


def hillside(count, seed=0):
    xy = np.random.default_rng(seed).uniform(0, 60, (count, 2))
    return np.c_[xy, xy @ [0.4, -0.2]]


@pytest.mark.parametrize("column", [2, 8])
def test_a_canopy_is_measured_from_the_little_ground_under_it(column):
    xyz, rng = hillside(6000), np.random.default_rng(1)
    ground = rng.random(6000) < 0.05
    truth = np.where(ground, 0, rng.uniform(1, 40, 6000))
    xyz[:, 2] += truth
    inside = (abs(xyz[:, :2] - 30) < 20).all(axis=1)
    # The planes are held a little towards level, which shows across a column.
    assert abs(heights(xyz, ground, column=column) - truth)[inside].max() < 0.05 * column


def test_a_trusted_spike_does_not_lift_its_own_plane():
    xyz = np.r_[hillside(300), [[31, 31, 31 * 0.2 + 3]]]
    assert heights(xyz, np.ones(301))[-1] == pytest.approx(3, abs=0.05)


def test_a_cloud_borrows_no_ground_from_the_next():
    xyz = hillside(400)
    both = heights(np.r_[xyz, xyz + np.array([0, 0, 9])], np.ones(800), [0, 400, 800])
    np.testing.assert_allclose(both, np.tile(heights(xyz, np.ones(400)), 2), atol=1e-3)


def test_with_nothing_trusted_a_column_stands_on_its_own_mean():
    xyz = np.array([[1, 1, 0], [1, 1, 4], [9, 1, 7]])
    np.testing.assert_allclose(heights(xyz, np.zeros(3)), [-2, 2, 0], atol=1e-4)


def test_a_cells_foot_is_its_lowest_point():
    voxels, _ = Cloud(tf.constant(hillside(5000) / 3, tf.float32), tf.constant([0, 5000])).thinned(1.0)
    cells, xyz = Cells.above(voxels._replace(xyz=tf.floor(voxels.xyz))), voxels.xyz.numpy()
    members = (xyz[(xyz // 2 == cell).all(axis=1)] for cell in cells.lattice.xyz.numpy())
    np.testing.assert_array_equal(
        tf.gather(voxels.xyz, cells.lowest(voxels)), [it[it[:, 2].argmin()] for it in members]
    )
