from typing import Any

import keras
import tensorflow as tf


class PointLayer(keras.layers.Layer):
    """Base of the layers that take coordinates or run the custom ops.

    Mixed precision leaves their inputs alone, so coordinates are never rounded, and XLA, which cannot
    compile the ops, stays off.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_jit = False

    def concat(self, *parts: tf.Tensor) -> tf.Tensor:
        """Joins `[n, c]` features and geometry, in the layer's precision."""
        return tf.concat([tf.cast(part, self.compute_dtype) for part in parts], axis=1)
