"""The two halves of batch normalisation, each fused to spare passes over memory."""

import tensorflow as tf

from tfpointseg.ops.arguments import TensorLike, as_tensor, as_values, shaped
from tfpointseg.ops.dispatch import kernels


def channel_moments(values: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the mean `[c]` and biased variance `[c]` of `values` `[n, c]`; zeros if there are no rows."""
    values, dtype = as_values(values)
    mean, variance = kernels().channel_moments(values)
    return tf.cast(shaped(mean, values.shape[1]), dtype), tf.cast(shaped(variance, values.shape[1]), dtype)


def scale_shift(values: TensorLike, scale: TensorLike, shift: TensorLike, relu: bool = False) -> tf.Tensor:
    """Returns `values * scale + shift` for `values` `[n, c]` and vectors `[c]`, optionally through a ReLU."""
    values, dtype = as_values(values)
    scale, shift = as_tensor(scale, tf.float32, [None]), as_tensor(shift, tf.float32, [None])
    return tf.cast(shaped(kernels().scale_shift(values, scale, shift, relu), *values.shape), dtype)
