"""Keras layers for point clouds."""

from tfpointseg.layers.ad_conv import ADConv
from tfpointseg.layers.cell_stem import CellStem
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.column_context import ColumnContext
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.layers.feature_propagation import FeaturePropagation
from tfpointseg.layers.grid_stage import GridStage
from tfpointseg.layers.ground_surface import GroundSurface
from tfpointseg.layers.orientation_encoding import OrientationEncoding
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_head import PointHead
from tfpointseg.layers.point_layer import PointLayer
from tfpointseg.layers.point_sift import PointSIFT
from tfpointseg.layers.sagc import SAGC
from tfpointseg.layers.sampling import farthest_rows, random_rows, subset
from tfpointseg.layers.set_abstraction import SetAbstraction
from tfpointseg.layers.unpadded import Unpadded

__all__ = [
    "SAGC",
    "ADConv",
    "CellStem",
    "Cloud",
    "ColumnContext",
    "FeatureEncoder",
    "FeaturePropagation",
    "GridStage",
    "GroundSurface",
    "OrientationEncoding",
    "PointBatchNorm",
    "PointDense",
    "PointHead",
    "PointLayer",
    "PointSIFT",
    "SetAbstraction",
    "Unpadded",
    "farthest_rows",
    "random_rows",
    "subset",
]
