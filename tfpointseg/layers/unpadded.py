from typing import Any

import keras
import tensorflow as tf

from tfpointseg.layers.cloud import unpad
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class Unpadded(PointLayer):
    """Runs a layer that takes `(features, cloud)` on padded batches, as a functional model has them.

    Args:
        layer: Maps `[n, c]` features and a `Cloud` to `[n, units]`.

    Call arguments:
        features: `[batch, points, c]`.
        xyz: `[batch, points, 3]`. Padding is NaN here, or is in either argument's Keras mask.

    Returns:
        `[batch, points, units]`, zero at padding.

    Example:
        `x = Unpadded(ADConv(64, radius=3))(x, xyz)`
    """

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer
        self.supports_masking = True

    def call(
        self,
        features: tf.Tensor,
        xyz: tf.Tensor,
        features_mask: tf.Tensor | None = None,
        xyz_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        packing, cloud = unpad(features, xyz, features_mask, xyz_mask)
        # Keras passes `training` on to the layers that take it.
        return packing.pad(self.layer(packing.flatten(features), cloud))

    def get_config(self) -> dict[str, Any]:
        layer = keras.saving.serialize_keras_object(self.layer)
        return {**super().get_config(), "layer": layer | {"build_config": None}}

    def get_build_config(self) -> None:
        """Both layers are built by their first call, so the inner one needs no `build`."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Unpadded":
        return cls(**{**config, "layer": keras.saving.deserialize_keras_object(config["layer"])})
