import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.ops import oracles
from tests.ops.cases import assert_identical, batches, scan, seeded, seeds
from tfpointseg import ops

pytestmark = pytest.mark.usefixtures("kernels")


@seeded
@given(batches(), st.sampled_from([1e-6, 0.1, 0.25, 0.3, 1.0, 1e4]), seeds)
def test_grid_sample_equals_brute_force(batch, cell_size, seed):
    assert_identical(ops.grid_sample(*batch, cell_size, seed), oracles.grid_sample(*batch, cell_size, seed))


@pytest.mark.parametrize("cell_size", [0.03, 0.07, 0.35])
def test_points_on_cell_borders_stay_in_their_cells_when_the_graph_is_optimised(cell_size):
    points = scan(2000)
    sample = tf.function(lambda points: ops.grid_sample(points, [0, 2000], cell_size))
    assert_identical(sample(tf.constant(points)), oracles.grid_sample(points, [0, 2000], cell_size))


def test_grid_sample_ignores_storage_order_but_not_the_seed():
    def picked(points, seed):
        return points[ops.grid_sample(points, [0, len(points)], 0.5, seed).indices.numpy()]

    points = scan(50_000)
    shuffled = np.random.default_rng(0).permutation(points)
    np.testing.assert_array_equal(picked(points, 3), picked(shuffled, 3))
    assert (picked(points, 3) != picked(points, 4)).any(axis=1).mean() > 0.4


@seeded
@given(batches(copies=2))
def test_farthest_point_sample_equals_brute_force(batch):
    points, splits, _, sample_splits = batch
    expected = oracles.farthest_point_sample(points, splits, sample_splits)
    assert_identical(ops.farthest_point_sample(points, splits, sample_splits), expected)


def test_farthest_points_of_a_scan_equal_brute_force():
    batch = (scan(6000), [0, 5000, 6000], [0, 700, 1000])
    assert_identical(ops.farthest_point_sample(*batch), oracles.farthest_point_sample(*batch))


@seeded
@given(batches(), seeds)
def test_position_hash_equals_its_definition(batch, seed):
    expected = np.array([oracles.position_hash(point, seed) for point in batch[0]], np.uint32)
    assert_identical(ops.position_hash(batch[0], seed), expected)
