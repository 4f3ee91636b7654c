"""Keras layers for point clouds."""

from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.layers.grid_stage import GridStage
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer

__all__ = ["Cloud", "FeatureEncoder", "GridStage", "PointBatchNorm", "PointDense", "PointLayer"]
