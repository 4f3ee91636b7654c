from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cell_stem import CellShapes
from tfpointseg.layers.cells import take
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer

# The offset from the centroid, and the heights above the cell's bottom, its top and the floor nearby.
_PLACE_CHANNELS = 6
# A cell and the nearest ring of those around it.
_FLOOR_CELLS = 7


@keras.saving.register_keras_serializable("tfpointseg")
class PointHead(PointLayer):
    """Describes each point by its own features, its cell's, and its exact place among the cell's points.

    Args:
        units: Output channels.

    Call arguments:
        features: `[n, c]`.
        xyz: `[n, 3]`, in voxels.
        cell_features: `[cells, d]`.
        cell_of_point: `[n]`; -1 for none.
        shapes: Of the cells.
        neighbors: `[cells, k]`, nearest first.

    Returns:
        `[n, units]`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        policy = self.dtype_policy
        self.from_point = keras.layers.Dense(units, use_bias=False, dtype=policy)
        self.from_cell = keras.layers.Dense(units, use_bias=False, dtype=policy)
        self.norm = PointBatchNorm(relu=True, dtype=policy)
        self.hidden = PointDense(units, dtype=policy)

    def build(self, features_shape: tuple[None, int], cell_features_shape: tuple[None, int]) -> None:
        self.from_point.build((None, features_shape[-1] + _PLACE_CHANNELS))
        self.from_cell.build(cell_features_shape)
        self.norm.build((None, self.units))
        self.hidden.build((None, self.units))

    def call(
        self,
        features: tf.Tensor,
        xyz: tf.Tensor,
        cell_features: tf.Tensor,
        cell_of_point: tf.Tensor,
        shapes: CellShapes,
        neighbors: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        return self.among(cell_features, shapes, neighbors, training)(features, xyz, cell_of_point)

    def among(
        self, cell_features: tf.Tensor, shapes: CellShapes, neighbors: tf.Tensor, training: bool = False
    ) -> Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]:
        """Does the cells' work once, and gives the rest as a function of any of their points."""
        floors = -ops.neighbor_max(-shapes.lows, neighbors[:, :_FLOOR_CELLS])
        levels = tf.concat([shapes.centroids[:, 2:] + shapes.spans, floors], axis=1)
        projected = self.from_cell(cell_features)

        def describe(features: tf.Tensor, xyz: tf.Tensor, cell_of_point: tf.Tensor) -> tf.Tensor:
            offsets = xyz - take(shapes.centroids, cell_of_point)
            # Steepest near zero, where a few centimetres part ground from grass.
            rises = 2 * tf.tanh(1.5 * (xyz[:, 2:] - take(levels, cell_of_point)))
            x = self.from_point(self.concat(features, offsets, rises)) + take(projected, cell_of_point)
            return self.hidden(self.norm(x, training=training), training=training)

        return describe

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
