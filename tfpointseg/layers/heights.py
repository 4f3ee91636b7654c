"""Each point's height above the ground and below the top of its surroundings. Lengths are in voxels."""

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cloud import Cloud

COLUMN_SIZES = (2.0, 8.0, 32.0)
CHANNELS = 2 * len(COLUMN_SIZES)

# A point is a stray unless its cell of this size holds this many.
_SUPPORT_CELL = 8.0
_SUPPORT_POINTS = 4
_NONE = -1e30
_HIGHEST = 256.0  # Beyond this a height says no more, and a stray's would be huge.


def signed_log(values: tf.Tensor, limit: float, gain: float = 1.0) -> tf.Tensor:
    """Logarithmic on both sides of zero, where its slope is `gain`, and level beyond `limit`."""
    return tf.sign(values) * tf.math.log1p(gain * tf.minimum(abs(values), limit))


def compressed(heights: tf.Tensor) -> tf.Tensor:
    """Heights as a network's inputs: finest near the floor, where they give -1, and at most 4 from that."""
    return 0.7 * signed_log(heights, _HIGHEST) - 1


def relative_heights(cloud: Cloud, sizes: tuple[float, ...] = COLUMN_SIZES) -> tf.Tensor:
    """`[n, 2 * len(sizes)]`: at each size, the distance to the lowest and highest point of 3 x 3 columns.

    Strays count as neither, so noise above or below a survey moves nobody's ground.
    """
    depth_and_height = cloud.xyz[:, 2:] * [-1.0, 1.0]
    support = ops.grid_sample(*cloud, _SUPPORT_CELL)
    population = tf.math.unsorted_segment_sum(
        tf.ones_like(support.cells), support.cells, tf.size(support.indices)
    )
    supported = tf.gather(population, support.cells) >= _SUPPORT_POINTS
    extremes = tf.where(supported[:, None], depth_and_height, _NONE)

    columns = Cloud(cloud.xyz * [1.0, 1.0, 0.0], cloud.row_splits)
    column_of_point = tf.range(tf.shape(cloud.xyz)[0])
    distances = []
    for size in sizes:
        columns, sample = columns.thinned(size)
        column_of_point = tf.gather(sample.cells, column_of_point)
        extremes = tf.math.unsorted_segment_max(extremes, sample.cells, tf.size(sample.indices))
        lattice = Cloud(tf.floor(columns.xyz / size), columns.row_splits)
        around = ops.neighbor_max(extremes, lattice.nearest(lattice, 9, radius=1.5).indices)
        distances.append(tf.nn.relu(tf.gather(around, column_of_point) - depth_and_height))
    return tf.concat(distances, axis=1)
