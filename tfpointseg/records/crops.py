"""Cuts a model's inputs out of a tile: random crops to train on, and regular windows to validate on."""

import math

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.example import TileRecord
from tfpointseg.tiling import Window

Example = tuple[dict[str, tf.Tensor], tf.Tensor]

# Candidates beyond the expected need, for crops that are denser than their tile or are scaled down.
_SPARE_CANDIDATES = 1.5


def training_crop(
    tile: TileRecord,
    centre: tf.Tensor,
    seed: tf.Tensor,
    spec: DataSpec,
    window: Window,
    augmentation: Augmentation,
) -> Example:
    """A column of at most `window.points` voxels around row `centre`, augmented and freshly thinned."""
    move_seed, share_seed, thin_seed, shift_seed, feature_seed = tf.unstack(tf.random.split(seed, 5))
    origin = tile.xyz[centre]
    distances = tf.square(tile.xyz[:, 0] - origin[0]) + tf.square(tile.xyz[:, 1] - origin[1])

    points_per_voxel = tf.cast(tile.core_points / tile.core_voxels, tf.float32)
    share = augmentation.kept_share(share_seed)
    candidates = tf.cast(
        _SPARE_CANDIDATES * window.points * tf.maximum(points_per_voxel, 1 / share), tf.int32
    )
    # A disc as large as the window that the model will see.
    limit = ((window.extent + 2 * window.margin) * spec.voxel_size) ** 2 / math.pi
    rows = _indices(distances <= tf.minimum(_nth_smallest(distances, candidates), limit))
    kept = tf.random.stateless_uniform(tf.shape(rows), thin_seed) < share
    rows = tf.boolean_mask(rows, kept | (rows == centre))

    xyz = augmentation.move(tf.gather(tile.xyz, rows) - origin, spec.voxel_size, move_seed)
    # The shift moves the grids of all levels, and with them every voxel's pick.
    xyz += tf.random.stateless_uniform([3], shift_seed, -16, 16) * spec.voxel_size
    picked = _one_per_voxel(xyz, spec)
    distances = tf.gather(distances, tf.gather(rows, picked))
    picked = tf.boolean_mask(picked, distances <= _nth_smallest(distances, window.points))[: window.points]
    rows = tf.gather(rows, picked)
    features = augmentation.vary_features(tf.gather(tile.features, rows), spec.features, feature_seed)
    return _example(tf.gather(xyz, picked), features, tf.gather(tile.labels, rows))


def validation_windows(tile: TileRecord, tile_extent: int, spec: DataSpec, window: Window) -> tf.data.Dataset:
    """Windows whose labels together hold each voxel of the tile's core once."""
    picked = _one_per_voxel(tile.xyz, spec)
    xyz, features = tf.gather(tile.xyz, picked), tf.gather(tile.features, picked)
    labels = tf.where(picked < tile.core_points, tf.gather(tile.labels, picked), -1)
    side = math.ceil(tile_extent / window.extent)
    extent = tile_extent / side
    position = xyz[:, :2] / (spec.voxel_size * extent)
    owner = tf.clip_by_value(tf.floor(position), 0, side - 1)

    def cut(number: tf.Tensor) -> Example:
        corner = tf.cast(tf.stack([number // side, number % side]), tf.float32)
        own = tf.reduce_all(owner == corner, axis=1) & (labels >= 0)
        near = tf.reduce_all(tf.abs(position - corner - 0.5) <= 0.5 + window.margin / extent, axis=1)
        rows = _indices(own | near)
        return _example(*(tf.gather(values, rows) for values in (xyz, features, tf.where(own, labels, -1))))

    return tf.data.Dataset.range(side * side).map(cut).filter(lambda _, labels: tf.reduce_any(labels >= 0))


def _one_per_voxel(xyz: tf.Tensor, spec: DataSpec) -> tf.Tensor:
    return ops.grid_sample(xyz, tf.stack([0, tf.shape(xyz)[0]]), spec.voxel_size).indices


def _nth_smallest(values: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    return tf.raw_ops.NthElement(input=values, n=tf.minimum(count, tf.size(values)) - 1)


def _indices(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(condition)[:, 0], tf.int32)


def _example(xyz: tf.Tensor, features: tf.Tensor, labels: tf.Tensor) -> Example:
    return {"xyz": xyz, "features": features, "mask": tf.ones_like(labels, tf.bool)}, labels
