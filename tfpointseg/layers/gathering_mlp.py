from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer


class GatheringMLP(PointLayer):
    """Base of the layers that gather rows into an MLP, and so can apply its first matrix before gathering.

    Args:
        widths: Channels of each layer of the MLP. Each has batch normalisation and a ReLU.
    """

    def __init__(self, widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        require_positive(widths=self.widths)
        self.units = self.widths[-1]
        self.norm = PointBatchNorm(relu=True, dtype=self.dtype_policy)
        self.later = [PointDense(width, dtype=self.dtype_policy) for width in self.widths[1:]]

    def build_mlp(self, channels: int, initializer: Any = "glorot_uniform") -> None:
        self.kernel: keras.Variable = self.add_weight(
            (channels, self.widths[0]), initializer, name="kernel", autocast=False
        )
        self.norm.build((None, self.widths[0]))
        for layer, width in zip(self.later, self.widths, strict=False):
            layer.build((None, width))

    def finish_mlp(self, products: tf.Tensor, training: bool) -> tf.Tensor:
        """All of the MLP that follows the product with `kernel`."""
        x = self.norm(products, training=training)
        for layer in self.later:
            x = layer(x, training=training)
        return x

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "widths": list(self.widths)}
