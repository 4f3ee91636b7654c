from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cells import mean_of
from tfpointseg.layers.grid_stage import GridStage
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.models.segmentation_model import SegmentationModel
from tfpointseg.tiling import Window


class GridUNet(SegmentationModel):
    """What the networks share that run a `GridStage` on each of several grids, whose cell doubles each time.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.
        widths: Channels of each level, finest first.
        depths: Aggregations in each level.
        neighbors: Size of a neighbourhood.
    """

    def __init__(
        self,
        spec: DataSpec | Mapping[str, Any],
        window: Window | Mapping[str, int],
        widths: Sequence[int],
        depths: Sequence[int],
        neighbors: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, window, **kwargs)
        if len(widths) != len(depths):
            raise ValueError(f"expected one depth for each of {len(widths)} widths, got {len(depths)}")
        self.widths = tuple(widths)
        self.depths = tuple(depths)
        self.neighbors = neighbors

    def create_levels(self) -> None:
        """A subclass calls this between its own layers, as checkpoints hold the weights in their order."""
        policy, widths, depths = self.dtype_policy, self.widths, self.depths
        self.stages = [GridStage(*size, dtype=policy) for size in zip(widths, depths, strict=True)]
        self.projections = [keras.layers.Dense(width, use_bias=False, dtype=policy) for width in widths[:-1]]
        self.merges = [PointBatchNorm(relu=True, dtype=policy) for _ in widths[:-1]]

    def build_levels(self, inputs: Sequence[int]) -> None:
        """`inputs` are the channels that each stage reads."""
        for stage, width in zip(self.stages, inputs, strict=True):
            stage.build((None, width))
        for level, (projection, merge) in enumerate(zip(self.projections, self.merges, strict=True)):
            projection.build((None, self.widths[level + 1]))
            merge.build((None, self.widths[level]))

    def decode(self, x: tf.Tensor, skips: Sequence[tuple[tf.Tensor, tf.Tensor]], training: bool) -> tf.Tensor:
        """Carries the coarsest features down. Each finer level gives its own, and `[n, k]` parents."""
        for level, (skip, parents) in reversed(list(enumerate(skips))):
            x = self.merges[level](skip + mean_of(self.projections[level](x), parents), training=training)
        return x

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "widths": list(self.widths),
            "depths": list(self.depths),
            "neighbors": self.neighbors,
        }
