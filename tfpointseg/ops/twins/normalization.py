"""The two halves of batch normalisation."""

import tensorflow as tf

from tfpointseg.ops.twins.graphs import require


def channel_moments(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    count = tf.cast(tf.maximum(tf.shape(values)[0], 1), tf.float32)
    # Sums around a first estimate keep their digits when the mean dwarfs the spread.
    estimate = tf.stop_gradient(tf.reduce_sum(values, axis=0) / count)
    centred = values - estimate
    error = tf.reduce_sum(centred, axis=0) / count
    return estimate + error, tf.reduce_sum(tf.square(centred - tf.stop_gradient(error)), axis=0) / count


def scale_shift(values: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, relu: bool) -> tf.Tensor:
    lengths = tf.stack([tf.size(scale), tf.size(shift)])
    check = require(lengths == tf.shape(values)[1], "scale and shift must have a value a channel")
    with tf.control_dependencies([check]):
        result = tf.nn.bias_add(values * scale, shift)
    return tf.nn.relu(result) if relu else result
