"""Inputs for the op tests: small awkward ones from hypothesis, and larger scan-like ones."""

import numpy as np
import tensorflow as tf
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# The `kernels` fixture only selects kernels, so examples can share it.
seeded = settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
seeds = st.sampled_from([0, 1, 12345, 2**31 - 1, -7])
counts = st.sampled_from([1, 2, 3, 8, 16, 33])
radii = st.sampled_from([0.0, 0.1, 0.2, 0.25, 0.5, 1.0, 3.0, 1e25, np.inf])
sizes = st.sampled_from([0, 1, 2, 7, 15, 16, 32, 60, 150])

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, (n, 3)),
    "tied": lambda rng, n: rng.integers(-3, 4, (n, 3)) * 0.25,
    "nearly tied": lambda rng, n: rng.integers(-4, 5, (n, 3)) * 0.1,
    "coincident": lambda rng, n: rng.choice([-0.0, 0.0, 0.5], (n, 3), p=[0.45, 0.45, 0.1]),
    "flat": lambda rng, n: rng.integers(0, 12, (n, 3)) * [0.1, 0.1, 0],
    "line": lambda rng, n: rng.normal(size=(n, 1)) * np.eye(3)[rng.integers(3)],
    "clustered": lambda rng, n: rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-3, 3, (n, 1)),
    "far from the origin": lambda rng, n: rng.uniform(-2, 2, (n, 3)) + np.array([6e5, -5e6, 300]),
}
STRAYS = [[], [], [np.nan, np.inf, -np.inf], [1e9, -1e30, 3e38, -3e38]]


def splits_of(lengths):
    return np.cumsum([0, *lengths], dtype=np.int32)


@st.composite
def batches(draw, copies=1):
    """Flat `points, splits`, `copies` times over, with the same number of clouds and kind of geometry."""
    rng, clouds = draw(generators), draw(st.sampled_from([1, 2, 3, 4, 0]))
    shape, strays = SHAPES[draw(st.sampled_from(list(SHAPES)))], draw(st.sampled_from(STRAYS))
    arrays = []
    for _ in range(copies):
        splits = splits_of([draw(sizes) for _ in range(clouds)])
        points = shape(rng, splits[-1]).astype(np.float32)
        if strays:
            spoilt = rng.random(points.shape) < 0.04
            points[spoilt] = rng.choice(strays, spoilt.sum())
        arrays += [points, splits]
    return tuple(arrays)


def scan(count, seed=0):
    """Ground that thins out with range, and a wall, stored to the centimetre as scans are."""
    rng = np.random.default_rng(seed)
    reach, angle = rng.exponential(2.0, count), rng.uniform(0, 2 * np.pi, count)
    points = np.stack([reach * np.cos(angle), reach * np.sin(angle), rng.normal(0, 0.01, count)], axis=1)
    points[::4] = points[::4, ::-1] + [3, 0, 0]
    return points.round(2).astype(np.float32)


def index_table(rng, rows, k, n):
    """Indices into `n` rows with repeats, padding anywhere, and some empty lists."""
    indices = rng.integers(0, max(n, 1), (rows, k))
    padding = (rng.random((rows, k)) < 0.25) | (rng.random((rows, 1)) < 0.15) | (n == 0)
    return np.where(padding, rng.choice([-1, -1, -5, -(2**31)], (rows, k)), indices).astype(np.int32)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def assert_identical(actual, expected):
    for got, wanted in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def assert_close(actual, expected, tolerance=2e-5):
    for got, wanted in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(np.asarray(got, float), wanted, rtol=tolerance, atol=tolerance)
