import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import keras

from tfpointseg.layers import SAGC, ADConv, SetAbstraction, random_rows
from tfpointseg.layers.checks import require_same_length
from tfpointseg.models.encoder_decoder import EncoderDecoder
from tfpointseg.tiling import Window

AGGREGATIONS = ("attention", "mean", "set_abstraction")


@keras.saving.register_keras_serializable("tfpointseg")
class ADConvnetSAGC(EncoderDecoder):
    """`ADConv` around random points, `SAGC` on the coarsest level, then feature propagation.

    See Wong and Vong, "Efficient Outdoor 3D Point Cloud Semantic Segmentation for Critical Road Objects and
    Distributed Contexts" (2020), section 3.3.

    Args:
        widths: Channels of each step down.
        hidden_offset_levels: How many of the steps, finest first, have `ADConv`'s `hidden_offsets`.
        aggregation: For the paper's Table 5, `"mean"` gives all neighbours one weight, and
            `"set_abstraction"` puts PointNet++'s layer, at the same centres, in the place of `ADConv`.
        sagc: For the same table, whether there is a `SAGC` module.
        sampling_seed: Of the draw of centres. With 0, which files saved without one have, they crowd
            where a scan is dense: see `random_rows`.
        farthest: Whether the centres are PointNet++'s farthest points instead, against the paper.
        args, kwargs: Those of `EncoderDecoder`.

    Example:
        `model = tfpointseg.models.create("adconvnet_sagc", records.spec, preset="paper")`
    """

    # SAGC sees the whole window, so the window stays near the size of a crop.
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            "window": Window(extent=128, margin=16, points=6000),
            "stem": 32,
            "ratios": (1 / 4, 1 / 4, 1 / 4, 1 / 4),
            "radii": (3, 6, 12, 24),
            "neighbors": 32,
            "widths": (64, 96, 128, 192),
            "hidden_offset_levels": 4,
            "sampling_seed": 1,
            "up_widths": ((128,), (96,), (64,), (32, 32)),
        },
        "paper": {
            "window": Window(extent=48, margin=8, points=4096),
            "stem": 32,
            "ratios": (1 / 4, 1 / 4, 1 / 4, 1 / 4),
            "radii": (2.5, 5, 10, 20),
            "neighbors": 64,
            "widths": (64, 128, 256, 512),
            "hidden_offset_levels": 1,
            "sampling_seed": 1,
            "up_widths": ((256, 256), (256, 256), (256, 128), (128, 128)),
        },
    }

    def __init__(
        self,
        *args: Any,
        widths: Sequence[int],
        hidden_offset_levels: int,
        aggregation: str = "attention",
        sagc: bool = True,
        sampling_seed: int = 0,
        farthest: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require_same_length(radii=self.radii, widths=widths)
        if aggregation not in AGGREGATIONS:
            raise ValueError(
                f"expected aggregation to be one of {', '.join(AGGREGATIONS)}, got {aggregation!r}"
            )
        self.widths = tuple(widths)
        self.hidden_offset_levels = hidden_offset_levels
        self.aggregation = aggregation
        self.sagc = sagc
        self.sampling_seed = sampling_seed
        self.farthest = farthest
        if not farthest:
            self.sample = partial(random_rows, seed=sampling_seed)
        self.downs = [self._down(level) for level in range(len(widths))]
        if sagc:
            self.down_modules = [*[None] * len(widths), SAGC(dtype=self.dtype_policy)]

    def _down(self, level: int) -> keras.Layer:
        width, radius, policy = self.widths[level], self.radii[level], self.dtype_policy
        if self.aggregation == "set_abstraction":
            return SetAbstraction((math.ceil(width / 2), width), radius, self.neighbors, dtype=policy)
        return ADConv(
            width,
            radius,
            self.neighbors,
            hidden_offsets=level < self.hidden_offset_levels,
            learned_attention=self.aggregation == "attention",
            dtype=policy,
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "widths": list(self.widths),
            "hidden_offset_levels": self.hidden_offset_levels,
            "aggregation": self.aggregation,
            "sagc": self.sagc,
            "sampling_seed": self.sampling_seed,
            "farthest": self.farthest,
        }
