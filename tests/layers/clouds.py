"""Small inputs for layers and models."""

import numpy as np
import tensorflow as tf

from tfpointseg.layers import Cloud


def random_batch(sizes, channels=5, seed=0):
    """Features and a `Cloud` of overlapping slabs. Coordinates are multiples of 1/64, so moving is exact."""
    rng = np.random.default_rng(seed)
    xyz = rng.integers(0, [640, 640, 192], (sum(sizes), 3)) / 64
    features = rng.normal(size=(sum(sizes), channels))
    splits = tf.constant(np.cumsum([0, *sizes]), tf.int32)
    return tf.constant(features, tf.float32), Cloud(tf.constant(xyz, tf.float32), splits)


def randomize(layer, seed=0):
    """Moves weights off the zeros and ones that hide mistakes; a quarter of the scales turn negative."""
    rng = np.random.default_rng(seed)
    for weight in layer.weights:
        if weight.ndim == 1:
            values = rng.uniform(0.5, 1.5, weight.shape)
            if weight.name == "gamma":
                values *= rng.choice([1, 1, 1, -1], weight.shape)
            weight.assign(values if weight.name in ("gamma", "moving_variance") else (values - 1) / 2)
        elif not np.any(weight):
            weight.assign(rng.uniform(-2, 2, weight.shape))
    return layer
