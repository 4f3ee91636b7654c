"""Every op in stock TensorFlow ops, for TF Serving and for machines without a compiler."""

from tfpointseg.ops.twins.aggregation import (
    group,
    neighbor_attention,
    neighbor_max,
    neighbor_moments,
    weighted_group,
)
from tfpointseg.ops.twins.normalization import channel_moments, scale_shift
from tfpointseg.ops.twins.sampling import farthest_point_sample, grid_sample
from tfpointseg.ops.twins.search import ball_query, nearest_neighbors, octant_search

__all__ = [
    "ball_query",
    "channel_moments",
    "farthest_point_sample",
    "grid_sample",
    "group",
    "nearest_neighbors",
    "neighbor_attention",
    "neighbor_max",
    "neighbor_moments",
    "octant_search",
    "scale_shift",
    "weighted_group",
]
