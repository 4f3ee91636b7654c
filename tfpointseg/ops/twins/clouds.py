"""A batch of clouds, checked and without its non-finite points."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfpointseg.ops.twins.graphs import require, where_true


class Clouds(NamedTuple):
    points: tf.Tensor  # [n, 3]
    cloud: tf.Tensor  # [n], the cloud of each point
    index: tf.Tensor  # [n], the row of each point in the caller's array

    def take(self, rows: tf.Tensor) -> "Clouds":
        return Clouds(*(tf.gather(field, rows) for field in self))


def checked_splits(splits: tf.Tensor, total: tf.Tensor | None = None) -> tf.Tensor:
    # Slices rather than elements, so that empty splits fail these checks and nothing else.
    checks = [
        require(tf.size(splits) > 0, "row splits must not be empty"),
        require(splits[:1] == 0, "row splits must start at 0"),
        require(splits[:-1] <= splits[1:], "row splits must not decrease"),
    ]
    if total is not None:
        checks.append(require(splits[-1:] == total, "row splits must end at the number of points"))
    with tf.control_dependencies(checks):
        return tf.identity(splits)


def require_same_batch(splits: tf.Tensor, other_splits: tf.Tensor) -> tf.Operation:
    return require(tf.size(splits) == tf.size(other_splits), "both row splits must have the same length")


def finite_clouds(points: tf.Tensor, row_splits: tf.Tensor) -> Clouds:
    row_splits = checked_splits(row_splits, tf.shape(points)[0])
    index = where_true(tf.reduce_all(tf.math.is_finite(points), axis=1))
    return Clouds(tf.gather(points, index), tf.searchsorted(row_splits, index, side="right") - 1, index)


def splits_of(cloud: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """The row splits of ascending cloud numbers, for as many clouds as the splits `like` have."""
    return tf.searchsorted(cloud, tf.range(tf.size(like)))


def squared_distance(points: Sequence[tf.Tensor], others: Sequence[tf.Tensor]) -> tf.Tensor:
    """`(dx² + dy²) + dz²` between two triples of coordinate arrays."""
    x, y, z = (tf.math.squared_difference(a, b) for a, b in zip(points, others, strict=True))
    # abs changes no value. It stops the graph optimiser from merging both sums into an unordered AddN.
    return tf.abs(x + y) + z
