"""Linear maps of `[neighbour's features, its offset]` that multiply once a point, not once an edge."""

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.ops import precision


def edge_initializer(shape: tuple[int, ...], dtype: str | None = None) -> tf.Tensor:
    """Glorot's for the features' rows, and far larger values for the last three, which are the offset's.

    Otherwise the offset starts as 3 inputs among hundreds, and learning shapes takes many more steps.
    """
    *sides, channels, units = shape
    of_features = keras.initializers.GlorotUniform()((*sides, channels - 3, units), dtype)
    return tf.concat([of_features, keras.initializers.RandomNormal(stddev=2)((*sides, 3, units), dtype)], -2)


def project(xyz: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`xyz @ kernel`, without rounding the coordinates."""
    return precision.exact_einsum("na,ac->nc", xyz, kernel) if precision.products_round() else xyz @ kernel


def linear_on_points(kernel: tf.Tensor, features: tf.Tensor, xyz: tf.Tensor) -> tf.Tensor:
    """`[features, xyz] @ kernel` in float32, without rounding the coordinates."""
    features = tf.cast(features, tf.float32)
    if precision.products_round():
        return features @ kernel[:-3] + project(xyz, kernel[-3:])
    return tf.concat([features, xyz], axis=1) @ kernel


def split_linear(
    kernel: tf.Tensor, features: tf.Tensor, xyz: tf.Tensor, centres: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `a` and `b` such that `[features[j], xyz[j] - centres[i]] @ kernel` is `a[j] + b[i]`.

    The two cancel in part, so `kernel` is float32 under any policy.
    """
    kernel = tf.convert_to_tensor(kernel)
    return linear_on_points(kernel, features, xyz), project(centres, -kernel[-3:])


def sum_rows(values: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """For each list of `table`, the sum of those rows of `values`."""
    return ops.group(values, table, tf.ones_like(table, tf.float32))


def linear_on_edges(
    kernel: tf.Tensor, features: tf.Tensor, xyz: tf.Tensor, centres: tf.Tensor, neighbors: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Maps each edge from a centre to a neighbour. Padding gets no row, so it costs nothing afterwards.

    Returns:
        `[edges, units]`, and `neighbors` with the row of each edge in place of that of its point.
    """
    listed = tf.reshape(neighbors, [-1])
    slots = tf.cast(tf.where(listed >= 0)[:, 0], tf.int32)
    ends = tf.stack([tf.gather(listed, slots), tf.shape(xyz)[0] + slots // tf.shape(neighbors)[1]], axis=1)
    table = tf.scatter_nd(slots[:, None], tf.range(tf.size(slots)) + 1, tf.shape(listed)) - 1
    terms = tf.concat(split_linear(kernel, features, xyz, centres), axis=0)
    return sum_rows(terms, ends), tf.reshape(table, tf.shape(neighbors))
