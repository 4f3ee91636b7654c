import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

from tests.ops import oracles
from tests.ops.cases import assert_identical, batches, counts, radii, scan, seeded, seeds
from tfpointseg import ops

pytestmark = pytest.mark.usefixtures("kernels")


@seeded
@given(batches(copies=2), counts, radii)
def test_nearest_neighbors_equal_brute_force(batch, k, radius):
    assert_identical(ops.nearest_neighbors(*batch, k, radius), oracles.nearest_neighbors(*batch, k, radius))


@seeded
@given(batches(), counts)
def test_a_cloud_searched_against_itself_equals_brute_force(batch, k):
    # The same tensors twice, which a kernel may notice and take a short cut on.
    tensors = [tf.constant(array) for array in batch]
    assert_identical(
        ops.nearest_neighbors(*tensors, *tensors, k), oracles.nearest_neighbors(*batch, *batch, k)
    )


@seeded
@given(batches(copies=2), counts, radii, seeds)
def test_ball_query_equals_brute_force(batch, k, radius, seed):
    assert_identical(ops.ball_query(*batch, k, radius, seed), oracles.ball_query(*batch, k, radius, seed))


@seeded
@given(batches(), radii)
def test_octant_search_equals_brute_force(batch, radius):
    assert_identical(ops.octant_search(*batch, radius), oracles.octant_search(*batch, radius))


def test_octants_of_a_case_worked_by_hand():
    points = [
        [0, 0, 0],
        [1, 1, 1],  # octant 7, but behind point 2
        [0.5, 0.5, 0.5],  # octant 7
        [1, 0, 0],  # equal is not greater: octant 4
        [0, -1, 1],  # octant 1, and tied with point 5
        [-1, 0, 1],
        [0, 2, 0],  # octant 2, exactly at the radius
        [2, 0.1, -0.1],  # octant 6, just beyond it
        [0, 0, 0],  # coincident: octant 0
        [0.1, -0.1, 0.1],  # would be octant 5, but lies in another cloud
    ]
    found = ops.octant_search(points, [0, 9, 10], 2.0).numpy()
    assert found[0].tolist() == [8, 4, 6, 0, 3, 0, 0, 2]
    assert found[8].tolist() == [0, 4, 6, 8, 3, 8, 8, 2]
    assert found[9].tolist() == [9] * 8


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("nearest_neighbors", (16, 0.3)),
        ("nearest_neighbors", (3,)),
        ("nearest_neighbors", (1024,)),
        ("ball_query", (32, 0.4, 5)),
    ],
)
def test_searches_of_a_scan_of_uneven_density_equal_brute_force(name, arguments):
    batch = (scan(3000), np.array([0, 2200, 3000]), scan(500, seed=1), np.array([0, 400, 500]))
    assert_identical(getattr(ops, name)(*batch, *arguments), getattr(oracles, name)(*batch, *arguments))


def test_octants_of_a_scan_equal_brute_force():
    batch = (scan(3000), [0, 3000], 0.12)
    assert_identical(ops.octant_search(*batch), oracles.octant_search(*batch))


def test_ball_query_does_not_favour_points_stored_first():
    points = np.random.default_rng(0).uniform(0, 1, (400, 3))
    drawn = ops.ball_query(points, [0, 400], points, [0, 400], 8, 2.0).numpy()
    assert np.mean(drawn < 200) == pytest.approx(0.5, abs=0.04)
    assert len(np.unique(drawn)) > 390
