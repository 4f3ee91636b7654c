"""Grid and farthest point sampling."""

import math

import tensorflow as tf

from tfpointseg.ops.twins.clouds import (
    checked_splits,
    finite_clouds,
    require_same_batch,
    splits_of,
    squared_distance,
)
from tfpointseg.ops.twins.graphs import (
    LENGTH,
    POINTS,
    SEED,
    SPLITS,
    ascending,
    pack,
    require,
    traced_once,
    unpack_index,
    unpack_rank,
)
from tfpointseg.ops.twins.hashing import position_hash

_HALF_GRID = 2**20
# The shifts and masks that put two zero bits after each of 21 bits.
_SPREAD = (
    (32, 0x001F00000000FFFF),
    (16, 0x001F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)


def _morton_codes(points: tf.Tensor, cell_size: tf.Tensor) -> tf.Tensor:
    # The graph optimiser turns division by a constant into multiplication by its reciprocal. In float64
    # either one rounds to the exact float32 quotient.
    quotient = tf.cast(tf.cast(points, tf.float64) / tf.cast(cell_size, tf.float64), tf.float32)
    bits = tf.cast(tf.clip_by_value(tf.floor(quotient), -_HALF_GRID, _HALF_GRID - 1), tf.int64) + _HALF_GRID
    for shift, mask in _SPREAD:
        bits = (bits | tf.bitwise.left_shift(bits, shift)) & mask
    return bits[:, 0] * 4 + bits[:, 1] * 2 + bits[:, 2]


def _ranked(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct keys in ascending order, and where each key is among them."""
    distinct, slots = tf.unique(keys)
    distinct, order = ascending(distinct)
    return distinct, tf.gather(tf.math.invert_permutation(order), slots)


@traced_once(POINTS, SPLITS, LENGTH, SEED)
def grid_sample(
    points: tf.Tensor, row_splits: tf.Tensor, cell_size: tf.Tensor, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    valid_size = (cell_size > 0) & tf.math.is_finite(cell_size)
    with tf.control_dependencies([require(valid_size, "cell_size must be positive and finite")]):
        finite = finite_clouds(points, row_splits)
    # A Morton code fills an int64, so its rank stands in for it beside the cloud's number.
    _, code_ranks = _ranked(_morton_codes(finite.points, cell_size))
    occupied, cells = _ranked(pack(finite.cloud, code_ranks))
    bids = pack(position_hash(finite.points, seed), finite.index)
    picks = unpack_index(tf.math.unsorted_segment_min(bids, cells, tf.size(occupied)))
    all_cells = tf.scatter_nd(finite.index[:, None], cells + 1, tf.shape(points)[:1]) - 1
    return picks, splits_of(unpack_rank(occupied), row_splits), all_cells


@traced_once(POINTS, SPLITS, SPLITS)
def farthest_point_sample(points: tf.Tensor, row_splits: tf.Tensor, sample_splits: tf.Tensor) -> tf.Tensor:
    """Brute force, one pick in every cloud a step: O(points x samples) time in O(points) memory."""
    with tf.control_dependencies([require_same_batch(row_splits, sample_splits)]):
        finite = finite_clouds(points, row_splits)
        sample_splits = checked_splits(sample_splits)
    splits = splits_of(finite.cloud, row_splits)
    sizes, wanted = splits[1:] - splits[:-1], sample_splits[1:] - sample_splits[:-1]

    # One cloud a row. Slots past a cloud's end all point at one spare point.
    slots = tf.range(tf.maximum(tf.reduce_max(sizes), 1))
    real = slots < sizes[:, None]
    table = tf.where(real, splits[:-1, None] + slots, splits[-1])
    padded = tf.pad(finite.points, [[0, 1], [0, 0]])
    coordinates = tf.unstack(tf.gather(padded, table), axis=2)
    steps = tf.maximum(tf.reduce_max(tf.minimum(wanted, sizes)), 0)

    def pick(step: tf.Tensor, gaps: tf.Tensor, picks: tf.TensorArray) -> tuple:
        slot = tf.argmax(gaps, axis=1, output_type=tf.int32)
        row = splits[:-1] + slot
        distances = squared_distance(coordinates, tf.split(tf.gather(padded, row), 3, axis=1))
        gaps = tf.where(slots == slot[:, None], -1.0, tf.minimum(gaps, distances))
        return step + 1, gaps, picks.write(step, row)

    # The spare last step keeps the stack's shape defined when nothing is picked.
    picks = tf.TensorArray(tf.int32, steps + 1, element_shape=[None]).write(steps, splits[:-1])
    start = (0, tf.where(real, math.inf, -1.0), picks)
    rows = tf.while_loop(lambda step, *_: step < steps, pick, start)[2].stack()

    sample = tf.range(sample_splits[-1])
    cloud = tf.searchsorted(sample_splits, sample, side="right") - 1
    step = sample - tf.gather(sample_splits, cloud)
    picked = tf.gather_nd(rows, tf.stack([tf.minimum(step, steps), cloud], axis=1))
    indices = tf.gather(tf.pad(finite.index, [[0, 1]]), picked)
    return tf.where(step < tf.gather(sizes, cloud), indices, -1)
