"""The work of the stock-op search, counted in distances rather than timed."""

import numpy as np
import pytest
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.ops.twins import cell_grid


def ground(rng, count):
    return rng.random((count, 3)) * [count**0.5, count**0.5, 0.1]


SCENES = {
    "ground": ground,
    "ground far from the origin": lambda rng, count: ground(rng, count) + 1e6,
    "ground with a stray": lambda rng, count: np.vstack([ground(rng, count - 1), [[1e7, 0, -1e7]]]),
    "a dense spot": lambda rng, count: ground(rng, count) * rng.choice([1, 1e-3], (count, 1)),
    "a wall": lambda rng, count: ground(rng, count)[:, ::-1],
}


@pytest.fixture
def chunks(monkeypatch):
    """The number of distances in each chunk that searches work on."""
    sizes, measure = [], cell_grid.squared_distance

    def counting(points, queries):
        sizes.append(int(tf.size(points[0])))
        return measure(points, queries)

    monkeypatch.setattr(cell_grid, "squared_distance", counting)
    tf.config.run_functions_eagerly(True)
    with ops.stock_ops():
        yield sizes
    tf.config.run_functions_eagerly(False)


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("radius", [6.0, np.inf])
def test_each_query_meets_a_few_hundred_of_many_points_in_bounded_chunks(chunks, scene, radius):
    count = 20_000
    points = SCENES[scene](np.random.default_rng(0), count)
    ops.nearest_neighbors(points, [0, count], points, [0, count], 16, radius)
    assert 16 * count < sum(chunks) < 400 * count
    assert max(chunks) <= 2**17
