"""Geometry and aggregation ops on flat, batched point clouds.

Points are float32 `[n, 3]`, and `row_splits` `[b + 1]` says where each cloud starts. Indices are int32 rows
of the whole flat array, padded with -1. Each op has a native kernel and a twin in stock TensorFlow ops.
"""

from tfpointseg.ops.aggregation import group, neighbor_attention, neighbor_max, neighbor_moments
from tfpointseg.ops.dispatch import native_available, stock_ops
from tfpointseg.ops.normalization import channel_moments, scale_shift
from tfpointseg.ops.sampling import GridSample, farthest_point_sample, grid_sample, position_hash
from tfpointseg.ops.search import Neighbors, ball_query, nearest_neighbors, octant_search

__all__ = [
    "GridSample",
    "Neighbors",
    "ball_query",
    "channel_moments",
    "farthest_point_sample",
    "grid_sample",
    "group",
    "native_available",
    "nearest_neighbors",
    "neighbor_attention",
    "neighbor_max",
    "neighbor_moments",
    "octant_search",
    "position_hash",
    "scale_shift",
    "stock_ops",
]
