import keras
import tensorflow as tf


class DampedDense(keras.layers.Dense):
    """A linear map whose matrix is stored `sqrt(inputs)` times too large, so that it learns more slowly.

    Adam moves every weight by about the learning rate. With no batch norm to absorb that, attention at the
    rates used here saturates within a few steps.
    """

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return super().call(inputs * inputs.shape[-1] ** -0.5)
