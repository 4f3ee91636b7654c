from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.edges import edge_initializer, linear_on_edges
from tfpointseg.layers.gathering_mlp import GatheringMLP
from tfpointseg.layers.sampling import subset


@keras.saving.register_keras_serializable("tfpointseg")
class SetAbstraction(GatheringMLP):
    """An MLP on the features and offset of each point drawn from a ball, then each channel's maximum.

    See Qi et al., "PointNet++" (2017).

    Args:
        widths: Channels of each layer of the MLP.
        radius: Of the ball. Offsets are divided by it.
        neighbors: The most points drawn from a ball.

    Call arguments:
        features: `[n, c]`.
        cloud: Finite points.
        centres: `[m]` ascending rows of the balls' centres. By default every point is one.
        neighbors: `[m, k]` rows, -1 padded, that replace the draw.

    Returns:
        `[m, widths[-1]]`.

    Example:
        `coarse = SetAbstraction((32, 64), radius=0.1)(features, cloud, farthest_rows(cloud, 0.25))`
    """

    def __init__(self, widths: Sequence[int], radius: float, neighbors: int = 32, **kwargs: Any) -> None:
        super().__init__(widths, **kwargs)
        require_positive(radius=radius, neighbors=neighbors)
        self.radius = radius
        self.neighbors = neighbors

    def build(self, features_shape: tuple[None, int]) -> None:
        self.build_mlp(features_shape[-1] + 3, edge_initializer)

    def call(
        self,
        features: tf.Tensor,
        cloud: Cloud,
        centres: tf.Tensor | None = None,
        neighbors: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        coarse = subset(cloud, centres)
        if neighbors is None:
            neighbors = ops.ball_query(*cloud, *coarse, self.neighbors, self.radius)
        edges, table = linear_on_edges(
            self.kernel, features, cloud.xyz / self.radius, coarse.xyz / self.radius, neighbors
        )
        return ops.neighbor_max(self.finish_mlp(edges, training), table)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "radius": self.radius, "neighbors": self.neighbors}
