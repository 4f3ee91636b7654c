"""Cuts a model's inputs out of a tile: random crops to train on, and regular windows to validate on."""

import math

import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.example import TileRecord
from tfpointseg.records.manifest import TILE_COLUMN, TILE_REACH
from tfpointseg.records.relief import Roof, over_cliffs, roof_classes
from tfpointseg.tiling import Window

Example = tuple[dict[str, tf.Tensor], tf.Tensor]

# The most columns that a disc of context can hold.
CONTEXT_ROWS = math.ceil(math.pi * (TILE_REACH / TILE_COLUMN + 1) ** 2)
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
    seeds = iter(tf.unstack(tf.random.split(seed, 10)))
    origin = tile.xyz[centre]
    distances = _squared_distances(tile.xyz, origin)

    points_per_voxel = tf.cast(tile.core_points / tile.core_voxels, tf.float32)
    share = augmentation.kept_share(next(seeds))
    candidates = tf.cast(
        _SPARE_CANDIDATES * window.points * tf.maximum(points_per_voxel, 1 / share), tf.int32
    )
    # A disc as large as the window that the model will see.
    limit = ((window.extent + 2 * window.margin) * spec.voxel_size) ** 2 / math.pi
    rows = _indices(distances <= tf.minimum(_nth_smallest(distances, candidates), limit))
    kept = tf.random.stateless_uniform(tf.shape(rows), next(seeds)) < share
    rows = tf.boolean_mask(rows, kept | (rows == centre))
    xyz, labels = tf.gather(tile.xyz, rows) - origin, tf.gather(tile.labels, rows)
    reach = min(window.reach, TILE_REACH) * spec.voxel_size
    context = tf.gather(tile.context, _indices(_squared_distances(tile.context, origin) < reach**2)) - origin

    if classes := roof_classes(spec):
        roof = Roof.random(augmentation.roofs, next(seeds))
        kept, xyz, labels, context = roof.raise_ground(classes, xyz, labels, context)
        rows, cliff_seed = tf.gather(rows, kept), next(seeds)
        xyz, context = (over_cliffs(it, augmentation.cliffs, cliff_seed) for it in (xyz, context))

    strays, up = augmentation.stray_share(next(seeds)), tf.constant([0, 0, spec.voxel_size], tf.float32)
    rises = augmentation.stray_rises(tf.size(rows), strays, next(seeds))
    copied = _indices(rises != 0)
    xyz = tf.concat([xyz, tf.gather(xyz, copied) + tf.gather(rises, copied)[:, None] * up], axis=0)
    rows = tf.concat([rows, tf.gather(rows, copied)], axis=0)
    labels = tf.pad(labels, [[0, tf.size(copied)]], constant_values=-1)
    # A column holds about one point a voxel of its floor, and any of them may have a stray below it.
    rises = augmentation.stray_rises(tf.shape(context)[0], strays * TILE_COLUMN**2, next(seeds))
    context += tf.minimum(rises, 0)[:, None] * up

    moved = augmentation.move(tf.concat([xyz, context], axis=0), spec.voxel_size, next(seeds))
    # The shift moves the grids of all levels, and with them every voxel's pick.
    moved += tf.random.stateless_uniform([3], next(seeds), -32, 32) * spec.voxel_size
    xyz, context = moved[: tf.size(rows)], moved[tf.size(rows) :]
    picked = _one_per_voxel(xyz, spec)
    distances = tf.gather(distances, tf.gather(rows, picked))
    picked = tf.boolean_mask(picked, distances <= _nth_smallest(distances, window.points))[: window.points]
    features = tf.gather(tile.features, tf.gather(rows, picked))
    features = augmentation.vary_features(features, spec.features, next(seeds))
    return _example(tf.gather(xyz, picked), features, tf.gather(labels, picked), context, window)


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
        scored = tf.gather(tf.where(own, labels, -1), rows)
        return _example(tf.gather(xyz, rows), tf.gather(features, rows), scored, tile.context, window)

    return tf.data.Dataset.range(side * side).map(cut).filter(lambda _, labels: tf.reduce_any(labels >= 0))


def _one_per_voxel(xyz: tf.Tensor, spec: DataSpec) -> tf.Tensor:
    return ops.grid_sample(xyz, tf.stack([0, tf.shape(xyz)[0]]), spec.voxel_size).indices


def _nth_smallest(values: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    return tf.raw_ops.NthElement(input=values, n=tf.minimum(count, tf.size(values)) - 1)


def _indices(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(condition)[:, 0], tf.int32)


def _squared_distances(xyz: tf.Tensor, origin: tf.Tensor) -> tf.Tensor:
    return tf.square(xyz[:, 0] - origin[0]) + tf.square(xyz[:, 1] - origin[1])


def _example(
    xyz: tf.Tensor, features: tf.Tensor, labels: tf.Tensor, context: tf.Tensor, window: Window
) -> Example:
    inputs = {"xyz": xyz, "features": features, "mask": tf.ones_like(labels, tf.bool)}
    return inputs | {"context": context} if window.reach else inputs, labels
