from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cloud import Cloud, Packing
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.models.distributed_fit import DistributedFit
from tfpointseg.tiling import Window


class SegmentationModel(DistributedFit):
    """Base of every network: padded batches in, logits out, and all that prediction needs in its config.

    A subclass gives `presets`, `build_network` and `network`.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.

    Call arguments:
        inputs: A dict of `xyz` (`[batch, points, 3]` float32 metres near the origin, about one point a
            voxel), `features` (`[batch, points, len(spec.features)]`, raw) and `mask` (`[batch, points]`,
            false at padding).

    Returns:
        `[batch, points, classes]` float32 logits; zero at padding and where `xyz` is not finite.
    """

    presets: ClassVar[dict[str, dict[str, Any]]]

    def __init__(
        self, spec: DataSpec | Mapping[str, Any], window: Window | Mapping[str, int], **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_jit = False
        self.spec = DataSpec.model_validate(spec)
        self.window = Window.model_validate(window)
        self.encoder = FeatureEncoder(self.spec.features, dtype=self.dtype_policy)
        self.classifier = keras.layers.Dense(len(self.spec.classes), dtype="float32", name="classifier")

    def build_network(self, channels: int) -> int:
        """Builds the layers for `channels` encoded inputs, and returns the width of `network`'s result.

        Building by shape, not by a trial call, keeps loading fast.
        """
        raise NotImplementedError

    def network(self, cloud: Cloud, features: tf.Tensor, training: bool) -> tf.Tensor:
        """Maps a cloud in voxels and its `[n, channels]` encoded features to what the classifier reads."""
        raise NotImplementedError

    def build(self, input_shape: Any = None) -> None:
        if not self.classifier.built:
            self.encoder.build(None)
            self.classifier.build((None, self.build_network(self.encoder.channels)))

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        xyz = tf.cast(inputs["xyz"], tf.float32)
        packing = Packing(tf.cast(inputs["mask"], tf.bool) & tf.reduce_all(tf.math.is_finite(xyz), axis=-1))
        cloud = Cloud(packing.flatten(xyz) / self.spec.voxel_size, packing.row_splits)
        features = packing.flatten(tf.cast(inputs["features"], tf.float32))
        return packing.pad(self.point_logits(cloud, features, training))

    def point_logits(self, cloud: Cloud, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        """`[n, classes]` for a cloud in voxels and its raw features."""
        return self.classifier(self.network(cloud, self.encoder(cloud, features), training))

    def compute_output_shape(self, input_shape: Mapping[str, tuple[int | None, ...]]) -> tuple[Any, ...]:
        return (*input_shape["mask"], len(self.spec.classes))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            # As text, because Keras would read a class named "class_name" as an object to construct.
            "spec": self.spec.model_dump_json(),
            "window": self.window.model_dump(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SegmentationModel":
        model = cls(**{**config, "spec": DataSpec.model_validate_json(config["spec"])})
        model.build()
        return model
