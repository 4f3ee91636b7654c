from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cells import Cells, take
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer

# The covariance, the lowest and highest point, and the count.
_SHAPE_CHANNELS = 9


class CellShapes(NamedTuple):
    """Where each cell's points are, in voxels.

    Attributes:
        centroids: `[cells, 3]`.
        covariances: `[cells, 6]`.
        spans: `[cells, 2]`, the lowest and highest z less the centroid's.
    """

    centroids: tf.Tensor
    covariances: tf.Tensor
    spans: tf.Tensor

    @classmethod
    def of(cls, voxels: Cloud, cells: Cells) -> "CellShapes":
        corners = 2 * cells.lattice.xyz
        mean, covariances, spans = tf.split(
            ops.neighbor_moments(voxels.xyz, corners, cells.children), [3, 6, 2], 1
        )
        return cls(corners + mean, covariances, spans - mean[:, 2:])

    @property
    def lows(self) -> tf.Tensor:
        return self.centroids[:, 2:] + self.spans[:, :1]


@keras.saving.register_keras_serializable("tfpointseg")
class CellStem(PointLayer):
    """Sums up the voxels of each cell: their mean features, a learned maximum, and their shape.

    Args:
        units: Channels of the maximum.

    Call arguments:
        features: `[voxels, c]`.
        xyz: `[voxels, 3]`, one point in each.
        cells: Cells of two voxels.
        shapes: Theirs.

    Returns:
        `[cells, channels(c)]`, whose first `c` are the mean features.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.embedding = PointDense(units, dtype=self.dtype_policy)

    def channels(self, features: int) -> int:
        return features + self.units + _SHAPE_CHANNELS

    def build(self, features_shape: tuple[None, int]) -> None:
        self.embedding.build((None, features_shape[-1] + 3))

    def call(
        self, features: tf.Tensor, xyz: tf.Tensor, cells: Cells, shapes: CellShapes, training: bool = False
    ) -> tf.Tensor:
        offsets = xyz - take(shapes.centroids, cells.parents)
        embedded = self.embedding(self.concat(features, offsets), training=training)
        counts = tf.reduce_sum(tf.cast(cells.children >= 0, tf.float32), axis=1, keepdims=True)
        return self.concat(
            *([cells.mean(features)] if features.shape[-1] else []),
            ops.neighbor_max(embedded, cells.children),
            3 * shapes.covariances,
            2 * shapes.spans,
            tf.math.log(counts) - 1,
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
