"""A full model around a user's functional network."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError, first_line
from tfpointseg.layers.cloud import Cloud, Packing
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.models.segmentation_model import DEFAULT_WINDOW, SegmentationModel
from tfpointseg.tiling import Window


@keras.saving.register_keras_serializable("tfpointseg")
class NetworkModel(SegmentationModel):
    """What `from_network` makes.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.
        body: Maps `[features, xyz, mask]`, which are padded, to `[batch, points, width]`.
    """

    def __init__(
        self,
        spec: DataSpec | Mapping[str, Any],
        window: Window | Mapping[str, int],
        body: keras.Model | dict[str, Any],
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, window, **kwargs)
        if self.compute_dtype != "float32":
            raise UserError(
                "A model from `from_network` trains in float32. To mix precisions, give its layers a `dtype`."
            )
        self.body = keras.saving.deserialize_keras_object(body) if isinstance(body, dict) else body

    @property
    def feature_kernels(self) -> list[keras.Variable]:
        return []

    def build_network(self, channels: int) -> int:
        return int(self.body.output.shape[-1])

    def network(self, cloud: Cloud, features: tf.Tensor, training: bool) -> tf.Tensor:
        starts, sizes = cloud.row_splits[:-1, None], (cloud.row_splits[1:] - cloud.row_splits[:-1])[:, None]
        places = tf.range(tf.maximum(tf.reduce_max(sizes), 1))
        mask = places < sizes
        # Padding repeats the cloud's own points, so a layer that ignores masks sees nothing foreign.
        rows = tf.where(sizes > 0, 1 + starts + places % tf.maximum(sizes, 1), 0)
        padded = [tf.gather(tf.pad(values, [[1, 0], [0, 0]]), rows) for values in (features, cloud.xyz)]
        return Packing(mask).flatten(self.body([*padded, mask], training=training))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "body": keras.saving.serialize_keras_object(self.body)}


@keras.saving.register_keras_serializable("tfpointseg")
class AttachMask(keras.layers.Layer):
    """Gives the first of two tensors the second as its Keras mask."""

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        return tf.identity(inputs[0])

    def compute_mask(self, inputs: list[tf.Tensor], previous_mask: Any) -> tf.Tensor:
        return inputs[1]


def from_network(
    fn: Callable[[Any, Any], Any], spec: DataSpec, window: Window | Mapping[str, int] = DEFAULT_WINDOW
) -> NetworkModel:
    """A built model that trains, predicts, saves and exports like any other.

    Args:
        fn: Called once, with Keras tensors: the encoded features `[batch, points, channels]` and the
            positions in voxels `[batch, points, 3]`. Both carry a Keras mask. It returns
            `[batch, points, width]`, which a linear classifier reads.
        spec: The classes, features and voxel size; usually `Records(...).spec`.
        window: How much of a scene the model sees at once.

    Example:
        `model = from_network(lambda features, xyz: layers.PointSIFT(2.5, 32)(features, xyz), records.spec)`
    """
    features = keras.Input((None, FeatureEncoder(spec.features).channels), name="features")
    xyz, mask = keras.Input((None, 3), name="xyz"), keras.Input((None,), dtype="bool", name="mask")
    result = fn(*(AttachMask(dtype="float32")([values, mask]) for values in (features, xyz)))
    if not isinstance(result, keras.KerasTensor) or result.shape[:-1] != (None, None) or not result.shape[-1]:
        raise UserError(
            f"Expected the network to return a Keras tensor [batch, points, width], got {result}."
        )
    model = NetworkModel(
        spec, window, keras.Model([features, xyz, mask], result, name="body"), dtype="float32"
    )
    model.build()
    try:
        keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(model.body), safe_mode=True)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise UserError(
            f"This network could not be loaded once it is saved ({first_line(error)}). Use `keras.ops` in "
            "place of a `Lambda`, and mark your layers with `@keras.saving.register_keras_serializable()`."
        ) from error
    return model
