"""Products of coordinates.

Recent GPUs round the operands of float32 matrix products to TensorFloat-32's 11 bits, which at 256 voxels
from the origin is an eighth of a voxel. That is harmless for features, so only coordinates avoid it.
"""

import tensorflow as tf


def products_round() -> bool:
    return bool(
        tf.config.get_visible_devices("GPU") and tf.config.experimental.tensor_float_32_execution_enabled()
    )


def exact_einsum(equation: str, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`tf.einsum` of float32 operands that are not rounded. Meant for short sums, as it may use float64."""
    if not products_round():
        return tf.einsum(equation, left, right)
    return tf.cast(tf.einsum(equation, tf.cast(left, tf.float64), tf.cast(right, tf.float64)), tf.float32)
