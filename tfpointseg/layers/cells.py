import math
from typing import NamedTuple

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cloud import Cloud


class Cells(NamedTuple):
    """The occupied cells of a world-anchored grid, and how they hold those of a grid half as wide.

    Attributes:
        lattice: Each cell's lowest corner, in whole cells.
        children: `[cells, 8]` rows of the finer grid, by octant; -1 pads.
        parents: The row here of each cell of the finer grid.
    """

    lattice: Cloud
    children: tf.Tensor
    parents: tf.Tensor

    @classmethod
    def above(cls, finer: Cloud) -> "Cells":
        """Groups a lattice: distinct points with whole coordinates."""
        halved = finer._replace(xyz=tf.floor(0.5 * finer.xyz))
        lattice, sample = halved.thinned(1.0)
        octants = tf.cast(tf.linalg.matvec(finer.xyz - 2 * halved.xyz, [4.0, 2.0, 1.0]), tf.int32)
        slots, count = 8 * sample.cells + octants, 8 * tf.size(sample.indices)
        # A maximum, since strays beyond the range of the grid can share a slot.
        rows = tf.math.unsorted_segment_max(tf.range(tf.size(slots)), slots, count)
        return cls(lattice, tf.reshape(tf.maximum(rows, -1), [-1, 8]), sample.cells)

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        """Of each cell's children: `[finer cells, c]` to `[cells, c]`."""
        return mean_of(values, self.children)

    def lowest(self, finer: Cloud) -> tf.Tensor:
        """The row of each cell's lowest child."""
        z = tf.gather(tf.pad(finer.xyz[:, 2], [[1, 0]], constant_values=math.inf), self.children + 1)
        return tf.gather(self.children, tf.argmin(z, axis=1), batch_dims=1)


def mean_of(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`[n, c]`: the mean of `[n, k]` rows of `values`, of which -1 pads."""
    held = tf.cast(rows >= 0, tf.float32)
    return ops.group(values, rows, held / tf.maximum(tf.reduce_sum(held, axis=1, keepdims=True), 1))


def take(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a quicker gradient, and zeros for the row -1."""
    return tf.squeeze(ops.group(values, rows[:, None]), axis=1)
