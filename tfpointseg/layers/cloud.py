from typing import NamedTuple

import tensorflow as tf

from tfpointseg import ops


class Cloud(NamedTuple):
    """A batch of clouds without padding: cloud `i` is `xyz[row_splits[i]:row_splits[i + 1]]`."""

    xyz: tf.Tensor
    row_splits: tf.Tensor

    def nearest(self, queries: "Cloud", k: int, radius: float) -> ops.Neighbors:
        """For each query, its `k` nearest points of this cloud."""
        return ops.nearest_neighbors(*self, *queries, k, radius)

    def scaled(self, factor: float | tuple[float, float, float]) -> "Cloud":
        return self._replace(xyz=self.xyz * factor)

    def thinned(self, cell_size: float) -> tuple["Cloud", ops.GridSample]:
        """One point of each grid cell, and how the two clouds' rows relate."""
        sample = ops.grid_sample(*self, cell_size)
        return Cloud(tf.gather(self.xyz, sample.indices), sample.row_splits), sample

    def joined(self, other: "Cloud") -> tuple["Cloud", tf.Tensor]:
        """Each cloud followed by its counterpart in `other`, and the new row of each of its own points."""
        own, theirs = tf.range(tf.shape(self.xyz)[0]), tf.range(tf.shape(other.xyz)[0])
        own += tf.gather(other.row_splits, tf.searchsorted(self.row_splits[1:], own, side="right"))
        theirs += tf.gather(self.row_splits, tf.searchsorted(other.row_splits, theirs, side="right"))
        order = tf.math.invert_permutation(tf.concat([own, theirs], axis=0))
        xyz = tf.gather(tf.concat([self.xyz, other.xyz], axis=0), order)
        return Cloud(xyz, self.row_splits + other.row_splits), own


class Packing:
    """Moves tensors between padded `[batch, points, ...]` and flat `[n, ...]` form.

    Args:
        mask: `[batch, points]`, false at padding.
    """

    def __init__(self, mask: tf.Tensor) -> None:
        mask = tf.cast(mask, tf.bool)
        self._shape = tf.shape(mask, tf.int64)
        self._rows = tf.where(mask)
        self.row_splits = tf.pad(tf.cumsum(tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)), [[1, 0]])

    def flatten(self, padded: tf.Tensor) -> tf.Tensor:
        if padded.shape[-1] == 0:  # gather_nd refuses empty tensors.
            return tf.zeros([tf.shape(self._rows)[0], 0], padded.dtype)
        return tf.gather_nd(padded, self._rows)

    def pad(self, flat: tf.Tensor) -> tf.Tensor:
        """The inverse of `flatten` for `[n, channels]`, with zeros at padding."""
        padded = tf.scatter_nd(self._rows, flat, tf.concat([self._shape, [flat.shape[-1]]], axis=0))
        return tf.ensure_shape(padded, [None, None, flat.shape[-1]])


def unpad(features: tf.Tensor, xyz: tf.Tensor, *masks: tf.Tensor | None) -> tuple[Packing, Cloud]:
    """The finite points of a padded batch that no mask leaves out."""
    if len(features.shape) != 3 or not xyz.shape.is_compatible_with([*features.shape[:2], 3]):
        raise ValueError(
            "Expected features [batch, points, channels] and then coordinates [batch, points, 3], "
            f"got {features.shape} and {xyz.shape}."
        )
    xyz = tf.cast(xyz, tf.float32)
    real = tf.reduce_all(tf.math.is_finite(xyz), axis=-1)
    for mask in masks:
        real &= True if mask is None else tf.cast(mask, tf.bool)
    packing = Packing(real)
    return packing, Cloud(packing.flatten(xyz), packing.row_splits)
