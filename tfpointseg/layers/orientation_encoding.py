from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.edges import edge_initializer, linear_on_points, project, sum_rows
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class OrientationEncoding(PointLayer):
    """Convolves the nearest point of each octant: along x, then y, then z, with batch norm and a ReLU each.

    A neighbour's offset goes in beside its features, and an empty octant holds the point itself. See
    Jiang et al., "PointSIFT" (2018), equation 1.

    Args:
        units: Channels after each convolution.
        radius: Of the search. Offsets are divided by it.

    Call arguments:
        features: `[n, c]`.
        cloud: Finite points.
        neighbors: `[n, 8]` rows from `ops.octant_search`, that replace the search.

    Returns:
        `[n, units]`.

    Example:
        `features = OrientationEncoding(64, radius=0.1)(features, cloud)`
    """

    def __init__(self, units: int, radius: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(units=units, radius=radius)
        self.units = units
        self.radius = radius
        self.x_norm = PointBatchNorm(relu=True, dtype=self.dtype_policy)
        self.along_y = PointDense(units, dtype=self.dtype_policy)
        self.along_z = PointDense(units, dtype=self.dtype_policy)

    def build(self, features_shape: tuple[None, int]) -> None:
        shape = (2, features_shape[-1] + 3, self.units)
        self.x_kernel = self.add_weight(shape, edge_initializer, name="x_kernel", autocast=False)
        self.x_norm.build((None, self.units))
        self.along_y.build((None, 2 * self.units))
        self.along_z.build((None, 2 * self.units))

    def call(
        self, features: tf.Tensor, cloud: Cloud, neighbors: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        if neighbors is None:
            neighbors = ops.octant_search(*cloud, self.radius)
        xyz = cloud.xyz / self.radius
        # Each point is multiplied once for each side of x, whichever neighbourhoods it then joins.
        low, high = tf.unstack(self.x_kernel, num=2)
        sides = linear_on_points(tf.concat([low, high], axis=1), features, xyz)
        terms = tf.concat([tf.reshape(sides, [-1, self.units]), project(xyz, -(low + high)[-3:])], axis=0)
        x = self.x_norm(sum_rows(terms, _terms_along_x(neighbors)), training=training)
        for convolution in (self.along_y, self.along_z):
            x = convolution(tf.reshape(x, [-1, 2 * self.units]), training=training)
        return x

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "radius": self.radius}


def _terms_along_x(neighbors: tf.Tensor) -> tf.Tensor:
    """`[4n, 3]`: the rows of the low side, the high side and the centre's share of both offsets.

    The order is point, z, y, so that each later convolution finds its pairs in adjacent rows.
    """
    count, octants = tf.shape(neighbors)[0], tf.unstack(tf.transpose(2 * neighbors), num=8)
    centres = 2 * count + tf.range(count)
    columns = [column for low in (0, 2, 1, 3) for column in (octants[low], octants[low + 4] + 1, centres)]
    return tf.reshape(tf.transpose(tf.stack(columns)), [-1, 3])
