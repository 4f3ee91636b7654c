"""Turns what callers pass into the tensors that both kinds of kernel take."""

from typing import Any

import tensorflow as tf

TensorLike = Any
MOST_NEIGHBORS = 1024  # The limit of the native searches.


def as_tensor(value: TensorLike, dtype: tf.DType, shape: list[int | None]) -> tf.Tensor:
    """Casts to `dtype` and checks `shape`, at run time if it is not known while tracing."""
    tensor = tf.cast(tf.convert_to_tensor(value, dtype_hint=dtype), dtype)
    return tensor if tensor.shape.is_subtype_of(tf.TensorShape(shape)) else tf.ensure_shape(tensor, shape)


def as_points(value: TensorLike) -> tf.Tensor:
    return tf.stop_gradient(as_tensor(value, tf.float32, [None, 3]))


def as_splits(value: TensorLike) -> tf.Tensor:
    return as_tensor(value, tf.int32, [None])


def as_indices(value: TensorLike) -> tf.Tensor:
    return as_tensor(value, tf.int32, [None, None])


def as_length(value: TensorLike) -> tf.Tensor:
    return tf.stop_gradient(as_tensor(value, tf.float32, []))


def as_seed(value: TensorLike) -> tf.Tensor:
    return as_tensor(value, tf.int64, [])


def as_values(value: TensorLike) -> tuple[tf.Tensor, tf.DType]:
    """Returns a float32 matrix, and the dtype to give results back in."""
    tensor = tf.convert_to_tensor(value)
    dtype = tensor.dtype if tensor.dtype.is_floating else tf.float32
    return as_tensor(tensor, tf.float32, [None, None]), dtype


def as_count(k: int) -> int:
    if not 1 <= k <= MOST_NEIGHBORS:
        raise ValueError(f"Expected k between 1 and {MOST_NEIGHBORS}, got {k}.")
    return int(k)


def shaped(tensor: tf.Tensor, *shape: int | None) -> tf.Tensor:
    """Records a result's static shape, which costs nothing at run time."""
    tensor.set_shape(shape)
    return tensor
