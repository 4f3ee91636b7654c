from typing import Any

import keras
import tensorflow as tf

from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class PointDense(PointLayer):
    """A linear map of each point, batch normalisation and an optional ReLU: `[n, c]` to `[n, units]`.

    Args:
        units: Output channels.
        relu: Whether a ReLU follows.
        initial_scale: Zero makes a residual branch start as the identity.
    """

    def __init__(self, units: int, relu: bool = True, initial_scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.relu = relu
        self.initial_scale = initial_scale
        self.linear = keras.layers.Dense(units, use_bias=False, dtype=self.dtype_policy)
        self.norm = PointBatchNorm(relu, initial_scale, dtype=self.dtype_policy)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.linear.build(input_shape)
        self.norm.build(self.compute_output_shape(input_shape))

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.norm(self.linear(values), training=training)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "relu": self.relu,
            "initial_scale": self.initial_scale,
        }
