"""Ops that gather and reduce rows by an index table `[m, k]`.

A negative index is padding, and a list with nothing else gives zeros. The arithmetic is float32; results
come back in the dtype of the values.
"""

import tensorflow as tf

from tfpointseg.ops.arguments import TensorLike, as_indices, as_points, as_tensor, as_values, shaped
from tfpointseg.ops.dispatch import kernels


def group(values: TensorLike, indices: TensorLike, weights: TensorLike | None = None) -> tf.Tensor:
    """Gathers `values` `[n, c]` into `[m, k, c]`, or with `weights` `[m, k]` sums them to `[m, c]`."""
    (values, dtype), indices = as_values(values), as_indices(indices)
    if weights is None:
        return tf.cast(shaped(kernels().group(values, indices), *indices.shape, values.shape[1]), dtype)
    summed = kernels().weighted_group(values, indices, as_tensor(weights, tf.float32, [None, None]))
    return tf.cast(shaped(summed, indices.shape[0], values.shape[1]), dtype)


def neighbor_max(values: TensorLike, indices: TensorLike) -> tf.Tensor:
    """Takes each channel's maximum over each list, `[m, c]`. The gradient goes to the first maximum."""
    (values, dtype), indices = as_values(values), as_indices(indices)
    return tf.cast(shaped(kernels().neighbor_max(values, indices), indices.shape[0], values.shape[1]), dtype)


def neighbor_attention(queries: TensorLike, keys: TensorLike, indices: TensorLike) -> tf.Tensor:
    """Averages each list's `keys` `[n, c]` by the softmax of `query · key / sqrt(c)`, giving `[m, c]`."""
    (queries, _), (keys, dtype), indices = as_values(queries), as_values(keys), as_indices(indices)
    attended = kernels().neighbor_attention(queries, keys, indices)
    return tf.cast(shaped(attended, indices.shape[0], keys.shape[1]), dtype)


def neighbor_moments(points: TensorLike, queries: TensorLike, indices: TensorLike) -> tf.Tensor:
    """Describes the offsets from each query to its neighbours, as float32 `[m, 11]` without a gradient.

    The columns are the mean (x, y, z), the biased covariance (xx, yy, zz, xy, xz, yz), and the lowest and
    highest z.
    """
    indices = as_indices(indices)
    moments = kernels().neighbor_moments(as_points(points), as_points(queries), indices)
    return shaped(moments, indices.shape[0], 11)
