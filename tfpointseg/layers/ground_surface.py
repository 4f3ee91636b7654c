from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cells import take
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.heights import signed_log
from tfpointseg.layers.point_layer import PointLayer

_NEIGHBORS = 12
# Column widths.
_RADIUS = 8.0
# A cell that is trusted less has no part in the surface.
_LEAST_TRUST = 0.2
# Squared column widths. It levels a plane along a direction that its points leave open.
_STIFFNESS = 0.05
# The height over the plane and over its lowest and highest point, and its roughness, slope, reach and trust.
_CHANNELS = 7
_HIGHEST = 32.0  # Voxels. A greater height says no more, and a stray's would be huge.


class Planes(NamedTuple):
    """A point on each plane and its normal, both `[n, 3]`. The normal's z is one."""

    origins: tf.Tensor
    normals: tf.Tensor

    def at(self, rows: tf.Tensor) -> "Planes":
        return Planes(take(self.origins, rows), take(self.normals, rows))

    def heights(self, xyz: tf.Tensor) -> tf.Tensor:
        """`[n, 1]`: of each point, straight above its own plane."""
        return tf.reduce_sum((xyz - self.origins) * self.normals, axis=1, keepdims=True)


def squashed(lengths: tf.Tensor) -> tf.Tensor:
    """Voxels as a network's inputs: steepest near zero, where a few centimetres part ground from grass."""
    return signed_log(lengths, _HIGHEST, gain=4)


@keras.saving.register_keras_serializable("tfpointseg")
class GroundSurface(PointLayer):
    """Picks the cells that look like ground, and tells every cell how it lies against those around it.

    Under a canopy a cell's nearest neighbours are undergrowth, and the next ground may be metres away. So
    each column gets a plane through the nearest other columns that hold picked cells. The pick is learned
    from the loss alone, and needs no class named ground.

    Args:
        column: The width of a column, in voxels.
        units: Hidden channels.

    Call arguments:
        features: `[cells, c]`.
        feet: Each cell's lowest point, in voxels.

    Returns:
        `[cells, c]` features, and each cell's plane.
    """

    def __init__(self, column: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.column = column
        self.units = units
        self.trust = keras.layers.Dense(1, "sigmoid", kernel_initializer="zeros", dtype="float32")
        self.hidden = keras.layers.Dense(units, "relu", dtype=self.dtype_policy)

    def build(self, features_shape: tuple[None, int]) -> None:
        channels = features_shape[-1]
        self.change = keras.layers.Dense(channels, kernel_initializer="zeros", dtype=self.dtype_policy)
        self.trust.build(features_shape)
        self.hidden.build((None, channels + _CHANNELS))
        self.change.build((None, self.units))

    def call(self, features: tf.Tensor, feet: Cloud) -> tuple[tf.Tensor, Planes]:
        weights = tf.nn.relu(self.trust(features) - _LEAST_TRUST) ** 2
        _, sample = self._flat(feet).thinned(1.0)
        count = tf.size(sample.indices)
        # A column with no trusted cell still needs a place, to be given a plane.
        shares = weights + 1e-6
        sums = tf.math.unsorted_segment_sum(tf.concat([shares * feet.xyz, shares], 1), sample.cells, count)
        columns = Cloud(sums[:, :3] / sums[:, 3:], sample.row_splits)
        trust = tf.math.unsorted_segment_max(weights, sample.cells, count)
        planes, spans, qualities = self._fit(columns, trust)

        planes = planes.at(sample.cells)
        heights = planes.heights(feet.xyz)
        heights = tf.concat([heights, heights - take(spans, sample.cells)], axis=1)
        x = self.concat(features, squashed(heights), take(qualities, sample.cells))
        return tf.cast(features, self.compute_dtype) + self.change(self.hidden(x)), planes

    def _flat(self, cloud: Cloud) -> Cloud:
        return cloud.scaled((1 / self.column, 1 / self.column, 0.0))

    def _fit(self, columns: Cloud, trust: tf.Tensor) -> tuple[Planes, tf.Tensor, tf.Tensor]:
        """For each column: the plane of weighted least squares, its worst misses, and its qualities."""
        flat = self._flat(columns)
        trusted = flat._replace(xyz=tf.where(trust > 0, flat.xyz, np.nan))
        # `[neighbours, columns]`, since sums and broadcasts are slow along a short last axis.
        rows, squares = map(tf.transpose, trusted.nearest(flat, _NEIGHBORS + 1, _RADIUS))
        rows = tf.where(rows == tf.range(tf.shape(rows)[1]), -1, rows)
        distances = tf.sqrt(tf.minimum(squares, _RADIUS**2))
        own = tf.unstack(tf.transpose(columns.xyz), num=3)
        x, y, z = (ops.group(it[:, None], rows)[..., 0] - it for it in own)
        trust = ops.group(trust, rows)[..., 0]
        # The weights fade to nothing, so that no step shows where a column comes into reach.
        weights = trust * (1 / (1 + distances) - 1 / (1 + _RADIUS))
        shares = weights / (tf.reduce_sum(weights, axis=0) + 1e-5)

        def mean(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(shares * values, axis=0)

        middle_x, middle_y, middle_z = mean(x), mean(y), mean(z)
        x, y, z = x - middle_x, y - middle_y, z - middle_z
        xx, yy = (mean(it * it) + _STIFFNESS * self.column**2 for it in (x, y))
        xy, xz, yz = mean(x * y), mean(x * z), mean(y * z)
        east, north = ((a * b - c * xy) / (xx * yy - xy * xy) for a, b, c in ((xz, yy, yz), (yz, xx, xz)))
        misses = tf.where(rows >= 0, z - east * x - north * y, 0.0)
        level = own[2] + middle_z - east * middle_x - north * middle_y
        planes = Planes(tf.stack([*own[:2], level], 1), tf.stack([-east, -north, tf.ones_like(east)], 1))
        spans = [tf.reduce_min(misses, axis=0), tf.reduce_max(misses, axis=0)]
        qualities = [
            squashed(mean(abs(misses))),
            squashed(tf.sqrt(east**2 + north**2 + 1e-4)),
            tf.math.log1p(tf.reduce_mean(distances, axis=0)) - 1,
            4 * tf.reduce_mean(trust, axis=0) - 1,
        ]
        return planes, tf.stack(spans, 1), tf.stack(qualities, 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "column": self.column, "units": self.units}
