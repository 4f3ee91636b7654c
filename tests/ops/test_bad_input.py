import numpy as np
import pytest
import tensorflow as tf

from tests.ops.cases import normal
from tfpointseg import ops

pytestmark = pytest.mark.usefixtures("kernels")

POINTS = normal(np.random.default_rng(0), 6, 3)
SPLITS = np.array([0, 2, 6], np.int32)
INDICES = np.zeros((6, 2), np.int32)

TAKE_SPLITS = {
    "grid_sample": lambda splits: ops.grid_sample(POINTS, splits, 1.0),
    "nearest_neighbors": lambda splits: ops.nearest_neighbors(POINTS, splits, POINTS, SPLITS, 2),
    "nearest_neighbors queries": lambda splits: ops.nearest_neighbors(POINTS, SPLITS, POINTS, splits, 2),
    "ball_query": lambda splits: ops.ball_query(POINTS, splits, POINTS, SPLITS, 2, 1.0),
    "ball_query queries": lambda splits: ops.ball_query(POINTS, SPLITS, POINTS, splits, 2, 1.0),
    "octant_search": lambda splits: ops.octant_search(POINTS, splits, 1.0),
    "farthest_point_sample": lambda splits: ops.farthest_point_sample(POINTS, splits, [0, 1, 2]),
}
TAKE_RADIUS = {
    "nearest_neighbors": lambda radius: ops.nearest_neighbors(POINTS, SPLITS, POINTS, SPLITS, 2, radius),
    "ball_query": lambda radius: ops.ball_query(POINTS, SPLITS, POINTS, SPLITS, 2, radius),
    "octant_search": lambda radius: ops.octant_search(POINTS, SPLITS, radius),
}
TAKE_INDICES = {
    "group": lambda indices: ops.group(POINTS, indices),
    "weighted_group": lambda indices: ops.group(POINTS, indices, np.ones((6, 2))),
    "neighbor_max": lambda indices: ops.neighbor_max(POINTS, indices),
    "neighbor_attention": lambda indices: ops.neighbor_attention(POINTS, POINTS, indices),
    "neighbor_moments": lambda indices: ops.neighbor_moments(POINTS, POINTS, indices),
}
MISMATCHED = {
    "two coordinates": lambda: ops.grid_sample(POINTS[:, :2], SPLITS, 1.0),
    "a dense batch": lambda: ops.grid_sample(POINTS[None], SPLITS, 1.0),
    "two radii": lambda: ops.octant_search(POINTS, SPLITS, [1.0, 2.0]),
    "fewer query clouds": lambda: ops.nearest_neighbors(POINTS, SPLITS, POINTS, [0, 6], 2),
    "more query clouds": lambda: ops.ball_query(POINTS, SPLITS, POINTS, [0, 1, 2, 6], 2, 1.0),
    "fewer sample clouds": lambda: ops.farthest_point_sample(POINTS, SPLITS, [0, 2]),
    "decreasing sample splits": lambda: ops.farthest_point_sample(POINTS, SPLITS, [0, 2, 1]),
    "flat indices": lambda: ops.neighbor_max(POINTS, INDICES[:, 0]),
    "one weight a list": lambda: ops.group(POINTS, INDICES, np.ones((6, 1))),
    "one attention query": lambda: ops.neighbor_attention(POINTS[:1], POINTS, INDICES),
    "narrow attention queries": lambda: ops.neighbor_attention(POINTS[:, :1], POINTS, INDICES),
    "one moments query": lambda: ops.neighbor_moments(POINTS, POINTS[:1], INDICES),
    "one scale": lambda: ops.scale_shift(POINTS, [1.0], POINTS[0]),
    "one shift": lambda: ops.scale_shift(POINTS, POINTS[0], [1.0]),
}


@pytest.mark.parametrize("name", TAKE_SPLITS)
def test_bad_row_splits_are_refused(name):
    TAKE_SPLITS[name](SPLITS)
    for splits in ([], [1, 2, 6], [-1, 2, 6], [0, 2, 5], [0, 2, 7], [0, 7, 6], [0, -1, 6], [0, 2**31 - 1, 6]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="splits"):
            TAKE_SPLITS[name](np.array(splits, np.int32))


@pytest.mark.parametrize("name", TAKE_RADIUS)
@pytest.mark.parametrize("radius", [-1.0, np.nan])
def test_a_bad_radius_is_refused(name, radius):
    with pytest.raises(tf.errors.InvalidArgumentError, match="radius"):
        TAKE_RADIUS[name](radius)


@pytest.mark.parametrize("cell_size", [0.0, -1.0, np.nan, np.inf])
def test_a_bad_cell_size_is_refused(cell_size):
    with pytest.raises(tf.errors.InvalidArgumentError, match="cell_size"):
        ops.grid_sample(POINTS, SPLITS, cell_size)


@pytest.mark.parametrize("name", TAKE_INDICES)
@pytest.mark.parametrize("index", [6, 2**31 - 1])
def test_an_index_past_the_end_is_refused_on_a_cpu_and_harmless_on_a_gpu(kernels, name, index):
    indices = INDICES.copy()
    indices[3, 1] = index
    try:
        result = TAKE_INDICES[name](indices).numpy()
    except tf.errors.InvalidArgumentError:
        return
    assert kernels == "GPU"
    others = np.arange(6) != 3
    np.testing.assert_array_equal(result[others], TAKE_INDICES[name](INDICES).numpy()[others])


@pytest.mark.parametrize("name", MISMATCHED)
def test_mismatched_shapes_are_refused_rather_than_broadcast(name):
    with pytest.raises(tf.errors.InvalidArgumentError):
        MISMATCHED[name]()


@pytest.mark.parametrize("k", [0, 1025])
def test_a_number_of_neighbors_beyond_the_limits_is_refused(k):
    with pytest.raises(ValueError, match=f"between 1 and 1024, got {k}"):
        ops.nearest_neighbors(POINTS, SPLITS, POINTS, SPLITS, k)
