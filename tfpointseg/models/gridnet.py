from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.models.grid_unet import GridUNet
from tfpointseg.tiling import Window

# In cells of the level. The limit keeps strays out of neighbourhoods and the stock-op search linear.
_NEIGHBOR_RADIUS = 6.0
_CELL_DIAGONAL = 1.8


@keras.saving.register_keras_serializable("tfpointseg")
class GridNet(GridUNet):
    """A U-Net over grid levels whose cell doubles each time, starting at the voxel.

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
        super().__init__(spec, window, widths, depths, neighbors, **kwargs)
        self.stem = PointDense(widths[0], dtype=self.dtype_policy)
        self.create_levels()
        self.head = PointDense(widths[0], dtype=self.dtype_policy)

    def build_network(self, channels: int) -> int:
        self.stem.build((None, channels))
        self.build_levels((self.widths[0], *self.widths[:-1]))
        self.head.build((None, self.widths[0]))
        return self.widths[0]

    @property
    def feature_kernels(self) -> list[keras.Variable]:
        return [self.stem.linear.kernel]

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
        return self.head(self.decode(x, skips, training), training=training)
