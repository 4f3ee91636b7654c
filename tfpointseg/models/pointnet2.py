from collections.abc import Sequence
from typing import Any, ClassVar

import keras

from tfpointseg.layers import SetAbstraction
from tfpointseg.layers.checks import require_same_length
from tfpointseg.models.encoder_decoder import EncoderDecoder
from tfpointseg.tiling import Window


@keras.saving.register_keras_serializable("tfpointseg")
class PointNet2(EncoderDecoder):
    """Set abstraction around farthest points, then feature propagation. See Qi et al., "PointNet++" (2017).

    Args:
        down_widths: The MLP of each step down.
        args, kwargs: Those of `EncoderDecoder`.

    Example:
        `model = tfpointseg.models.create("pointnet2", records.spec, preset="paper")`
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            "window": Window(extent=128, margin=16, points=6000),
            "stem": 32,
            "ratios": (1 / 4, 1 / 4, 1 / 4, 1 / 4),
            "radii": (3, 6, 12, 24),
            "neighbors": 16,
            "down_widths": ((32, 32), (48, 64), (64, 128), (128, 192)),
            "up_widths": ((128,), (96,), (64,), (32, 32)),
        },
        "paper": {
            "window": Window(extent=128, margin=16, points=8192),
            "stem": 32,
            "ratios": (1 / 8, 1 / 4, 1 / 4, 1 / 4),
            "radii": (2.5, 5, 10, 20),
            "neighbors": 32,
            "down_widths": ((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
            "up_widths": ((256, 256), (256, 256), (256, 128), (128, 128, 128)),
            "head": (128,),
            "dropout": 0.5,
        },
    }

    def __init__(self, *args: Any, down_widths: Sequence[Sequence[int]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require_same_length(radii=self.radii, down_widths=down_widths)
        self.down_widths = tuple(map(tuple, down_widths))
        self.downs = [
            SetAbstraction(widths, radius, self.neighbors, dtype=self.dtype_policy)
            for widths, radius in zip(self.down_widths, self.radii, strict=True)
        ]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "down_widths": [list(widths) for widths in self.down_widths]}
