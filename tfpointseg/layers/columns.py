from typing import NamedTuple

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cloud import Cloud

# Columns from the middle of an opening's window to its edge.
OPENING_RADII = (1, 2, 4, 7, 11)
FLOORS = 2 * (1 + len(OPENING_RADII))
# Column widths. No ground lies so far under all that stands on it, and yet alone.
_DEEPEST = 3.5
_NONE = 1e30


class Columns(NamedTuple):
    """A height map without empty space: the occupied columns of a grid. Lengths are in column widths.

    Attributes:
        lattice: Each column's corner, with z at zero.
        lows: `[columns, 1]`, the lowest height in each.
        around: `[columns, 9]` rows of each column and then of those that touch it; -1 pads.
    """

    lattice: Cloud
    lows: tf.Tensor
    around: tf.Tensor

    @classmethod
    def of(cls, lattice: Cloud, lows: tf.Tensor) -> "Columns":
        return cls(lattice, lows, lattice.nearest(lattice, 9, radius=1.5).indices)

    @classmethod
    def under(cls, points: Cloud, is_stray: tf.Tensor, context: Cloud | None) -> tuple["Columns", tf.Tensor]:
        """The columns of both clouds, and that of each of `points`.

        Nothing counts that lies far under the lowest of a column's `points` that is no stray.
        """
        rows = tf.range(tf.shape(points.xyz)[0])
        if context is not None:
            points, rows = points.joined(context)
        lattice, sample = points._replace(xyz=tf.floor(points.xyz * [1.0, 1.0, 0.0])).thinned(1.0)
        z, own, count = points.xyz[:, 2], tf.gather(sample.cells, rows), tf.size(sample.indices)
        sound = tf.math.unsorted_segment_min(tf.where(is_stray, _NONE, tf.gather(z, rows)), own, count)
        deepest = tf.gather(tf.where(sound < _NONE, sound - _DEEPEST, -_NONE), sample.cells)
        lows = tf.math.unsorted_segment_min(tf.where(z < deepest, _NONE, z), sample.cells, count)
        return cls.of(lattice, lows[:, None]), own

    def floors(self) -> tf.Tensor:
        """`[columns, FLOORS]`: the lows, the lows with their pits filled, and the openings of both.

        A pit may be low noise, or the only ground under a canopy, so a network gets both readings.
        """
        filled = -ops.neighbor_max(-ops.neighbor_max(self.lows, self.around), self.around)
        surfaces = tf.concat([self.lows, filled], axis=1)
        return tf.concat([surfaces, self._openings(surfaces)], axis=1)

    def _openings(self, surfaces: tf.Tensor) -> tf.Tensor:
        """For each of `OPENING_RADII`, the surfaces without whatever is narrower than that window.

        An even slope is left as it is, so the height above an opening tells a roof from a hillside.
        """
        depths = [-surfaces]
        for _ in range(OPENING_RADII[-1]):
            depths.append(ops.neighbor_max(depths[-1], self.around))
        # The wider openings start to grow back first, and the others join them.
        opened = self.lows[:, :0]
        for radius in range(OPENING_RADII[-1], 0, -1):
            if radius in OPENING_RADII:
                opened = tf.concat([-depths[radius], opened], axis=1)
            opened = ops.neighbor_max(opened, self.around)
        return opened
