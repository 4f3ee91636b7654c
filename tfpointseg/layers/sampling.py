"""Picks a share of each cloud of finite points. Rows ascend, which keeps neighbours close in memory."""

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cloud import Cloud


def farthest_rows(cloud: Cloud, ratio: float) -> tf.Tensor:
    """The rows of `ceil(ratio * size)` points of each cloud, by farthest point sampling from its first."""
    return _ascending(
        ops.farthest_point_sample(*cloud, tf.pad(tf.cumsum(_counts(cloud, ratio)), [[1, 0]])), cloud
    )


def random_rows(cloud: Cloud, ratio: float, seed: int = 0) -> tf.Tensor:
    """The rows of `ceil(ratio * size)` points of each cloud: those of lowest `ops.position_hash`.

    So the same points give the same draw in any order, and points that have moved give a fresh one.

    In a model, give a `seed` other than 0. Prediction has already kept each voxel's lowest hash under that
    one, so the draw would favour the voxels that held the most points.
    """
    rows, splits = tf.range(tf.shape(cloud.xyz)[0]), tf.cast(cloud.row_splits, tf.int32)
    owners = tf.searchsorted(splits, rows, side="right") - 1
    lots = tf.cast(owners, tf.int64) * 2**32 + tf.cast(ops.position_hash(cloud.xyz, seed), tf.int64)
    drawn = rows < tf.gather(splits[:-1] + _counts(cloud, ratio), owners)
    return _ascending(tf.boolean_mask(tf.argsort(lots), drawn), cloud)


def subset(cloud: Cloud, rows: tf.Tensor | None) -> Cloud:
    """The points at the ascending `rows`, or all of them for `None`."""
    if rows is None:
        return cloud
    return Cloud(tf.gather(cloud.xyz, rows), tf.searchsorted(rows, tf.cast(cloud.row_splits, rows.dtype)))


def _counts(cloud: Cloud, ratio: float) -> tf.Tensor:
    if not 0 < ratio <= 1:
        raise ValueError(f"expected a ratio above 0 and at most 1, got {ratio}")
    sizes = tf.cast(cloud.row_splits[1:] - cloud.row_splits[:-1], tf.float64)
    return tf.cast(tf.math.ceil(sizes * ratio), tf.int32)


def _ascending(rows: tf.Tensor, cloud: Cloud) -> tf.Tensor:
    picked = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, tf.shape(cloud.xyz)[0])
    return tf.cast(tf.where(picked > 0)[:, 0], tf.int32)
