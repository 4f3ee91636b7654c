"""Exact neighbour searches, each within the query's own cloud.

A point is within a radius if `(dx * dx + dy * dy) + dz * dz <= radius * radius` in float32. A point with a
non-finite coordinate is nobody's neighbour and has none.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from tfpointseg.ops.arguments import TensorLike, as_count, as_length, as_points, as_seed, as_splits, shaped
from tfpointseg.ops.dispatch import kernels


class Neighbors(NamedTuple):
    indices: tf.Tensor  # [m, k], padded with -1
    squared_distances: tf.Tensor  # [m, k], padded with infinity; no gradient


def nearest_neighbors(
    points: TensorLike,
    row_splits: TensorLike,
    queries: TensorLike,
    query_splits: TensorLike,
    k: int,
    radius: TensorLike = math.inf,
) -> Neighbors:
    """Finds the `k` points nearest each query and within `radius`: nearest first, lowest index on ties."""
    queries, k = as_points(queries), as_count(k)
    results = kernels().nearest_neighbors(
        as_points(points), as_splits(row_splits), queries, as_splits(query_splits), k, as_length(radius)
    )
    return Neighbors(*(shaped(result, queries.shape[0], k) for result in results))


def ball_query(
    points: TensorLike,
    row_splits: TensorLike,
    queries: TensorLike,
    query_splits: TensorLike,
    k: int,
    radius: TensorLike,
    seed: TensorLike = 0,
) -> tf.Tensor:
    """Draws `k` of the points within `radius` of each query, as indices `[m, k]` padded with -1.

    The draw goes by a hash of both positions and the seed, so storage order does not bias it.
    """
    queries, k = as_points(queries), as_count(k)
    indices = kernels().ball_query(
        as_points(points),
        as_splits(row_splits),
        queries,
        as_splits(query_splits),
        k,
        as_length(radius),
        as_seed(seed),
    )
    return shaped(indices, queries.shape[0], k)


def octant_search(points: TensorLike, row_splits: TensorLike, radius: TensorLike) -> tf.Tensor:
    """Finds each point's nearest other point within `radius` in each of its octants, as indices `[n, 8]`.

    Point j is in octant `4 * (xj > xi) + 2 * (yj > yi) + (zj > zi)` of point i. Ties go to the lowest
    index, and an empty octant gives the point itself.
    """
    points = as_points(points)
    indices = kernels().octant_search(points, as_splits(row_splits), as_length(radius))
    return shaped(indices, points.shape[0], 8)
