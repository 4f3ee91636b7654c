from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.point_layer import PointLayer


@keras.saving.register_keras_serializable("tfpointseg")
class PointBatchNorm(PointLayer):
    """Batch normalisation of `[n, channels]` with an optional ReLU, on the fused ops.

    Statistics span all replicas, weighted by their points, so a replica may be empty.

    Args:
        relu: Whether a ReLU follows.
        initial_scale: Zero makes a residual branch start as the identity.
        momentum: Of the moving statistics. Keras's 0.99 adapts too slowly for short runs.
        epsilon: Added to the variance.

    Attributes:
        frozen: Whether training uses the moving statistics too, and leaves them as they are.
    """

    def __init__(
        self,
        relu: bool = False,
        initial_scale: float = 1.0,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.relu = relu
        self.initial_scale = initial_scale
        self.momentum = momentum
        self.epsilon = epsilon
        self.frozen = False

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        def channels(name: str, value: float, trainable: bool) -> keras.Variable:
            initializer = keras.initializers.Constant(value)
            return self.add_weight(
                input_shape[-1:], initializer, name=name, trainable=trainable, autocast=False
            )

        self.gamma = channels("gamma", self.initial_scale, trainable=True)
        self.beta = channels("beta", 0.0, trainable=True)
        self.moving_mean = channels("moving_mean", 0.0, trainable=False)
        self.moving_variance = channels("moving_variance", 1.0, trainable=False)

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        if training and self.trainable and not self.frozen:
            mean, variance, count = _batch_statistics(tf.cast(values, tf.float32))
            rate = (1 - self.momentum) * tf.sign(count)
            self.moving_mean.assign(self.moving_mean + rate * (mean - self.moving_mean))
            self.moving_variance.assign(self.moving_variance + rate * (variance - self.moving_variance))
        else:
            mean, variance = self.moving_mean, self.moving_variance
        scale = tf.math.rsqrt(variance + self.epsilon) * self.gamma
        normalized = ops.scale_shift(values, scale, self.beta - scale * mean, relu=self.relu)
        return tf.cast(normalized, self.compute_dtype)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "relu": self.relu,
            "initial_scale": self.initial_scale,
            "momentum": self.momentum,
            "epsilon": self.epsilon,
        }


def _batch_statistics(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    mean, variance = ops.channel_moments(values)
    count = tf.cast(tf.shape(values)[0], tf.float32)
    replicas = tf.distribute.get_replica_context()
    if replicas is None or replicas.num_replicas_in_sync == 1:
        return mean, variance, count
    # One exchange a layer; float64 keeps the variance when it is small beside the mean.
    mean, variance = tf.cast(mean, tf.float64), tf.cast(variance, tf.float64)
    sums = tf.cast(count, tf.float64) * tf.stack([tf.ones_like(mean), mean, variance + mean**2])
    sums = replicas.all_reduce(tf.distribute.ReduceOp.SUM, sums)
    mean, square = tf.unstack(tf.math.divide_no_nan(sums[1:], sums[:1]), num=2)
    variance = tf.maximum(square - mean**2, 0)
    return tf.cast(mean, tf.float32), tf.cast(variance, tf.float32), tf.cast(sums[0, 0], tf.float32)
