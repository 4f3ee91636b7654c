"""A roof ends at a step. Where roof and terrain meet without one, the side with less evidence gives way.

A network sees each place's surroundings, so it may call one part of a terrace a roof, or the middle of a
hall ground. Here the whole of a smooth surface has a say. All lengths are voxels.
"""

import numpy as np
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.class_names import ground_class, named_class
from tfpointseg.layers.cells import take
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.total_variation import denoised

_CELL = 4.0
_NEIGHBORS = 6
_RADIUS = 16.0
# The cells in such a box that are on one side move as a patch, which keeps the graph small.
_PATCH = (16, 16, 2)
# A bond between cells at one level, in logits. It fades with their slope, and with the gap between their
# logits, since a network that draws a sharp line has seen an edge.
_BOND = 150.0
_SLOPE = 0.5
_GAP = 2.0
_WEAKEST_BOND = 0.05
_STEPS = 100
# The new side's share at a point that changes sides, which stays doubtful.
_OVERRULED = 0.8


def sides_of(spec: DataSpec) -> np.ndarray | None:
    """`[classes, 2]`: 1 where a class is terrain, and where it is a roof. None if it lacks either."""
    ground, building, water = ground_class(spec), named_class(spec, "building"), named_class(spec, "water")
    if ground is None or building in (None, ground):
        return None
    classes = range(len(spec.classes))
    return np.array([(it in (ground, water), it == building) for it in classes], np.float32)


def roof_consensus(
    xyz: tf.Tensor, probabilities: tf.Tensor, picks: ops.GridSample, sides: np.ndarray
) -> tf.Tensor:
    """The `[n, classes]` probabilities, changed only in the cells that go from one side to the other.

    Each of the `picks` speaks for the points of its cell, so that little work grows with their density.
    """
    terrain, roof = tf.unstack(tf.matmul(tf.gather(probabilities, picks.indices), sides), axis=1)
    logits = tf.math.log((roof + 1e-6) / (terrain + 1e-6))
    solid = tf.where((terrain + roof > 0.5)[:, None], tf.gather(xyz, picks.indices), np.nan)
    cells, sample = Cloud(solid, picks.row_splits).thinned(_CELL)
    settled = logits + take(_shifts(cells, tf.gather(logits, sample.indices))[:, None], sample.cells)[:, 0]

    # For each point, 1 towards the roof and -1 towards the terrain. The padding is for those in no cell.
    turns = tf.cast(settled > 0, tf.int32) - tf.cast(logits > 0, tf.int32)
    turns = tf.gather(tf.pad(turns, [[1, 0]]), picks.cells + 1)
    rows = tf.where(turns)
    turned = _overruled(tf.gather_nd(probabilities, rows), tf.gather_nd(turns, rows) > 0, sides)
    return tf.tensor_scatter_nd_update(probabilities, rows, turned)


def _overruled(probabilities: tf.Tensor, to_roof: tf.Tensor, sides: np.ndarray) -> tf.Tensor:
    """Moves probability from one side to the other. The classes of a side keep their proportions."""
    parts = probabilities + 1e-12
    held = tf.matmul(parts, sides)
    wanted = tf.where(to_roof[:, None], (1 - _OVERRULED, _OVERRULED), (_OVERRULED, 1 - _OVERRULED))
    gains = wanted * tf.reduce_sum(held, axis=1, keepdims=True) / held - 1
    return parts * (1 + tf.matmul(gains, sides.T))


def _shifts(cells: Cloud, logits: tf.Tensor) -> tf.Tensor:
    """What the consensus adds to each cell's logit."""
    boxes = tf.floor(cells.xyz / _PATCH) * (1, 1, 2) + tf.cast(logits > 0, tf.float32)[:, None] * (0, 0, 1)
    _, sample = cells._replace(xyz=boxes).thinned(1.0)
    patches, count = sample.cells, tf.size(sample.indices)
    masses = tf.math.unsorted_segment_sum(tf.ones_like(logits), patches, count)
    means = tf.math.unsorted_segment_sum(logits, patches, count) / masses

    neighbors, bonds = _bonds(cells, logits)
    own, other = patches[:, None], tf.gather(patches, neighbors)
    lower, higher = (tf.cast(pick(own, other), tf.int64) for pick in (tf.minimum, tf.maximum))
    kept = (own != other) & (bonds > _WEAKEST_BOND)
    pairs, pair_of_bond = tf.unique(tf.boolean_mask(lower * 2**32 + higher, kept))
    weights = tf.math.unsorted_segment_sum(tf.boolean_mask(bonds, kept), pair_of_bond, tf.size(pairs))
    edges = tf.cast(tf.stack([pairs // 2**32, pairs % 2**32]), tf.int32)
    agreed = denoised(means, masses, edges, weights, _STEPS)
    # A roof that is only evened out must not lose its doubtful rim.
    return tf.gather(tf.where(agreed * (agreed - means) > 0, agreed - means, 0.0), patches)


def _bonds(cells: Cloud, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Both `[cells, k]`: the nearest cells, padded with the cell itself, and how firmly each holds to it."""
    rows, squares = cells.nearest(cells, _NEIGHBORS + 1, _RADIUS)
    rows = tf.where(rows < 0, tf.range(tf.size(logits))[:, None], rows)
    rises, gaps = ((tf.gather(it, rows) - it[:, None]) ** 2 for it in (cells.xyz[:, 2], logits))
    # The squared run, in which points of adjoining cells may lie very close.
    runs = tf.maximum(squares - rises, 0.01)
    fading = rises / (_SLOPE**2 * tf.minimum(runs, _CELL**2)) + gaps / _GAP**2
    return rows, _BOND * tf.exp(-fading) * tf.minimum(_CELL**2 / runs, 1)
