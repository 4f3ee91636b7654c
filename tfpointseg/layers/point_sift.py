from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.cloud import Cloud, unpad
from tfpointseg.layers.orientation_encoding import OrientationEncoding
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class PointSIFT(PointLayer):
    """Stacks `OrientationEncoding` units, each of which sees farther, and merges all their outputs.

    It takes padded batches, as in any Keras model, or flat ones. See Jiang et al., "PointSIFT" (2018),
    section 3.1.

    Args:
        radius: Of the octant search, in the unit of the coordinates: about 2.5 point spacings.
        units: Output channels. By default as many as come in.
        depth: Number of units.

    Call arguments:
        features: `[batch, points, c]`, or `[n, c]`.
        points: `[batch, points, 3]` coordinates near the origin, or a `Cloud` of finite ones.
        mask: `[batch, points]`, false at padding. Keras masks on the other two count as well.

    Returns:
        `[batch, points, units]`, zero at padding and where a coordinate is not finite; or `[n, units]`.

    Example:
        ```python
        xyz, colours = keras.Input((None, 3)), keras.Input((None, 3))
        x = tfpointseg.layers.PointSIFT(radius=0.1, units=32)(colours, xyz)
        model = keras.Model([xyz, colours], keras.layers.Dense(13)(x))
        ```
    """

    def __init__(self, radius: float, units: int | None = None, depth: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(radius=radius, depth=depth)
        self.radius = radius
        self.units = units
        self.depth = depth
        self.supports_masking = True

    def build(self, features_shape: tuple[Any, ...]) -> None:
        units, policy = self.compute_output_shape(features_shape)[-1], self.dtype_policy
        self.encodings = [OrientationEncoding(units, self.radius, dtype=policy) for _ in range(self.depth)]
        for number, encoding in enumerate(self.encodings):
            encoding.build((None, units if number else features_shape[-1]))
        self.merge = PointDense(units, dtype=policy)
        self.merge.build((None, self.depth * units))

    def call(
        self,
        features: tf.Tensor,
        points: tf.Tensor | Cloud,
        mask: tf.Tensor | None = None,
        features_mask: tf.Tensor | None = None,
        training: bool = False,
        points_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        if isinstance(points, Cloud):
            return self.merge(tf.concat(self.scales(features, points, training), axis=1), training=training)
        packing, cloud = unpad(features, points, mask, features_mask, points_mask)
        padded = packing.pad(self.call(packing.flatten(features), cloud, training=training))
        return tf.ensure_shape(padded, self.compute_output_shape(features.shape))

    def scales(self, features: tf.Tensor, cloud: Cloud, training: bool = False) -> list[tf.Tensor]:
        """The `[n, units]` output of each unit of the built layer, nearest reach first."""
        neighbors = ops.octant_search(*cloud, self.radius)
        outputs = []
        for encoding in self.encodings:
            features = encoding(features, cloud, neighbors, training=training)
            outputs.append(features)
        return outputs

    def compute_output_shape(self, features_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*features_shape[:-1], features_shape[-1] if self.units is None else self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "radius": self.radius, "units": self.units, "depth": self.depth}
