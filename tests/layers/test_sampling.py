import numpy as np
import pytest
import tensorflow as tf

from tests.layers.clouds import random_batch
from tests.ops import oracles
from tfpointseg.layers import Cloud, farthest_rows, random_rows, subset


@pytest.mark.parametrize("sample", [farthest_rows, random_rows])
def test_each_cloud_keeps_its_share_rounded_up(sample):
    _, cloud = random_batch([40, 0, 1, 41])
    rows = sample(cloud, 0.25)
    assert (np.diff(rows) > 0).all()
    assert np.histogram(rows, [0, 40, 41, 82])[0].tolist() == [10, 1, 11]
    assert subset(cloud, rows).row_splits.numpy().tolist() == [0, 10, 10, 11, 22]
    with pytest.raises(ValueError, match="at most 1, got 4"):
        sample(cloud, 4)


def test_farthest_rows_are_the_farthest_points():
    _, cloud = random_batch([40, 24])
    expected = oracles.farthest_point_sample(cloud.xyz.numpy(), [0, 40, 64], [0, 10, 16])
    np.testing.assert_array_equal(farthest_rows(cloud, 0.25), np.sort(expected))


def test_the_random_draw_does_not_depend_on_storage_order():
    _, cloud = random_batch([200])
    order = np.random.default_rng(0).permutation(200)
    shuffled = Cloud(tf.gather(cloud.xyz, order), cloud.row_splits)
    np.testing.assert_array_equal(np.sort(order[random_rows(shuffled, 0.25)]), random_rows(cloud, 0.25))


def test_moving_a_cloud_gives_every_point_the_same_chance():
    copies, (_, cloud) = 400, random_batch([20])
    moved = cloud.xyz + np.random.default_rng(0).uniform(-9, 9, (copies, 1, 3)).astype(np.float32)
    rows = random_rows(Cloud(tf.reshape(moved, [-1, 3]), 20 * tf.range(copies + 1)), 0.25)
    np.testing.assert_allclose(np.bincount(rows % 20, minlength=20) / copies, 0.25, atol=0.08)
