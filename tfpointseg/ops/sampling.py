"""Ops that pick a subset of each cloud. A point with a non-finite coordinate is never picked."""

from typing import NamedTuple

import tensorflow as tf

from tfpointseg.ops.arguments import TensorLike, as_length, as_points, as_seed, as_splits, shaped
from tfpointseg.ops.dispatch import kernels
from tfpointseg.ops.twins import hashing


class GridSample(NamedTuple):
    indices: tf.Tensor  # [m], the point picked in each cell
    row_splits: tf.Tensor  # [b + 1], of the picked points
    cells: tf.Tensor  # [n], the row of each input point's cell in `indices`; -1 if it is not finite


def grid_sample(
    points: TensorLike, row_splits: TensorLike, cell_size: TensorLike, seed: TensorLike = 0
) -> GridSample:
    """Picks one real point in each occupied grid cell.

    The pick is the point of lowest `position_hash`, and cells come in Morton order within each cloud,
    so the picked positions do not depend on the order of the input.
    """
    points, row_splits = as_points(points), as_splits(row_splits)
    indices, splits, cells = kernels().grid_sample(points, row_splits, as_length(cell_size), as_seed(seed))
    return GridSample(
        shaped(indices, None), shaped(splits, row_splits.shape[0]), shaped(cells, points.shape[0])
    )


def farthest_point_sample(points: TensorLike, row_splits: TensorLike, sample_splits: TensorLike) -> tf.Tensor:
    """Picks, again and again, the point of each cloud that is farthest from those already picked.

    It starts at the cloud's first finite point and takes the lowest index on ties.

    Args:
        sample_splits: `[b + 1]`, the row splits of the result: they say how many points each cloud gives.

    Returns:
        Indices `[sample_splits[-1]]`, with -1 once a cloud has no finite point left.
    """
    indices = kernels().farthest_point_sample(
        as_points(points), as_splits(row_splits), as_splits(sample_splits)
    )
    return shaped(indices, None)


def position_hash(points: TensorLike, seed: TensorLike = 0) -> tf.Tensor:
    """A uint32 `[n]` that depends only on each point's float32 coordinates and the seed."""
    return hashing.position_hash(as_points(points), as_seed(seed))
