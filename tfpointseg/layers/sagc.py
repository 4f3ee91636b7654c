import math
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.cloud import Cloud, Packing
from tfpointseg.layers.damped_dense import DampedDense
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class SAGC(PointLayer):
    """Self-attention global context: each point attends to every point of its cloud, and adds the result.

    Time and memory grow with the square of a cloud's size, so it belongs on a coarse level. See Wong and
    Vong (2020), section 3.2.

    Args:
        reduction: Queries and keys have this many times fewer channels than the input.

    Call arguments:
        features: `[n, c]`.
        cloud: Only its `row_splits` count.

    Returns:
        `[n, c]`.

    Example:
        `features = SAGC()(features, cloud)`
    """

    def __init__(self, reduction: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(reduction=reduction)
        self.reduction = reduction

    def build(self, features_shape: tuple[None, int]) -> None:
        channels = features_shape[-1]
        narrow = math.ceil(channels / self.reduction)
        # Unscaled scores overflow half precision. A bias on the keys would not change the softmax.
        self.query = DampedDense(narrow, dtype="float32")
        self.key = DampedDense(narrow, use_bias=False, dtype="float32")
        # The module starts as the identity.
        self.value = DampedDense(channels, kernel_initializer="zeros", dtype="float32")
        for layer in (self.query, self.key, self.value):
            layer.build((None, channels))

    def call(self, features: tf.Tensor, cloud: Cloud) -> tf.Tensor:
        packing = Packing(_occupied(cloud))
        context = packing.flatten(self.attention_map(features, cloud) @ packing.pad(self.value(features)))
        return tf.cast(tf.cast(features, tf.float32) + context, self.compute_dtype)

    def attention_map(self, features: tf.Tensor, cloud: Cloud) -> tf.Tensor:
        """`[clouds, size, size]` for the largest size: `[b, u, v]` is the weight that u gives to v."""
        occupied = _occupied(cloud)
        packing = Packing(occupied)
        scores = tf.matmul(
            packing.pad(self.query(features)), packing.pad(self.key(features)), transpose_b=True
        )
        weights = tf.nn.softmax(tf.where(occupied[:, None, :], scores, tf.float32.min))
        return tf.where(occupied[:, :, None], weights, 0.0)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reduction": self.reduction}


def _occupied(cloud: Cloud) -> tf.Tensor:
    sizes = cloud.row_splits[1:] - cloud.row_splits[:-1]
    return tf.sequence_mask(sizes, tf.maximum(tf.reduce_max(sizes), 1))
