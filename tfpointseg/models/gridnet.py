from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.grid_stage import GridStage
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.models.segmentation_model import SegmentationModel
from tfpointseg.tiling import Window

# In cells of the level. The limit keeps strays out of neighbourhoods and the stock-op search linear.
_NEIGHBOR_RADIUS = 6.0
_CELL_DIAGONAL = 1.8


@keras.saving.register_keras_serializable("tfpointseg")
class GridNet(SegmentationModel):
    """A U-Net over grid levels whose cell doubles each time, built for the most accuracy a second.

    Each level searches its neighbours once. All other work is `[n, c]` matrix products and maxima.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.
        widths: Channels of each level, finest first.
        depths: Aggregations in each level.
        neighbors: Size of a neighbourhood.

    Example:
        `model = tfpointseg.models.create("gridnet", records.spec, preset="large")`
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            "window": Window(extent=256, margin=16, points=6000),
            "widths": (32, 64, 96, 160, 256),
            "depths": (2, 2, 2, 2, 2),
            "neighbors": 16,
        },
        "large": {
            "window": Window(extent=256, margin=48, points=30000),
            "widths": (64, 128, 256, 512),
            "depths": (4, 4, 8, 4),
            "neighbors": 24,
        },
    }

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
        policy = self.dtype_policy
        self.stem = PointDense(widths[0], dtype=policy)
        self.stages = [GridStage(*size, dtype=policy) for size in zip(widths, depths, strict=True)]
        self.projections = [keras.layers.Dense(width, use_bias=False, dtype=policy) for width in widths[:-1]]
        self.merges = [PointBatchNorm(relu=True, dtype=policy) for _ in widths[:-1]]
        self.head = PointDense(widths[0], dtype=policy)

    def build_network(self, channels: int) -> int:
        self.stem.build((None, channels))
        for stage, width in zip(self.stages, (self.widths[0], *self.widths[:-1]), strict=True):
            stage.build((None, width))
        for level, (projection, merge) in enumerate(zip(self.projections, self.merges, strict=True)):
            projection.build((None, self.widths[level + 1]))
            merge.build((None, self.widths[level]))
        self.head.build((None, self.widths[0]))
        return self.widths[0]

    def network(self, cloud: Cloud, features: tf.Tensor, training: bool) -> tf.Tensor:
        x = self.stem(features, training=training)
        skips = []
        for stage in self.stages:
            neighbors = cloud.nearest(cloud, self.neighbors, _NEIGHBOR_RADIUS).indices
            x = stage(x, cloud.xyz, neighbors, training=training)
            if stage is self.stages[-1]:
                break
            # Halving the coordinates keeps every level in its own cells, and is exact.
            cloud = cloud.scaled(0.5)
            coarse, sample = cloud.thinned(1.0)
            skips.append((x, coarse.nearest(cloud, 1, _CELL_DIAGONAL).indices))
            x = ops.neighbor_max(x, tf.gather(neighbors, sample.indices))
            cloud = coarse

        for level, (skip, parents) in reversed(list(enumerate(skips))):
            context = ops.group(self.projections[level](x), parents)
            x = self.merges[level](skip + tf.squeeze(context, axis=1), training=training)
        return self.head(x, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "widths": list(self.widths),
            "depths": list(self.depths),
            "neighbors": self.neighbors,
        }
