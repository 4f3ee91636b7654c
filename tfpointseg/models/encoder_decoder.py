from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.layers import Cloud, FeaturePropagation, PointDense, farthest_rows, subset
from tfpointseg.layers.checks import require_positive, require_same_length
from tfpointseg.models.segmentation_model import SegmentationModel
from tfpointseg.tiling import Window


class EncoderDecoder(SegmentationModel):
    """Base of the networks laid out like PointNet++: sample and aggregate down, then propagate back up.

    A subclass fills `downs`, and may put modules that keep the width on any level, going down or up.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.
        stem: Channels of the pointwise layer that comes first.
        ratios: The share of points that each step down keeps.
        radii: Of each step's balls, in voxels.
        neighbors: The most points drawn from a ball.
        up_widths: The MLP of each step up, coarsest first.
        head: Channels of the pointwise layers that come last.
        dropout: The rate before the classifier.
    """

    def __init__(
        self,
        spec: DataSpec | Mapping[str, Any],
        window: Window | Mapping[str, int],
        *,
        stem: int,
        ratios: Sequence[float],
        radii: Sequence[float],
        neighbors: int,
        up_widths: Sequence[Sequence[int]],
        head: Sequence[int] = (),
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, window, **kwargs)
        require_same_length(ratios=ratios, radii=radii, up_widths=up_widths)
        require_positive(stem=stem, ratios=ratios)
        if max(ratios) > 1:
            raise ValueError(f"expected ratios of at most 1, got {ratios}")
        self.stem = stem
        self.ratios = tuple(ratios)
        self.radii = tuple(radii)
        self.neighbors = neighbors
        self.up_widths = tuple(map(tuple, up_widths))
        self.head = tuple(head)
        self.dropout = dropout

        policy = self.dtype_policy
        self.sample: Callable[[Cloud, float], tf.Tensor] = farthest_rows
        self.entry = PointDense(stem, dtype=policy)
        self.downs: list[keras.Layer] = []
        self.ups = [FeaturePropagation(widths, dtype=policy) for widths in reversed(self.up_widths)]
        # By level, where 0 is the input's.
        self.down_modules: list[keras.Layer | None] = [None] * (len(ratios) + 1)
        self.up_modules: list[keras.Layer | None] = [None] * len(ratios)
        self.exits = [PointDense(width, dtype=policy) for width in head]
        self.drop = keras.layers.Dropout(dropout, dtype=policy) if dropout else None

    def build_network(self, channels: int) -> int:
        self.entry.build((None, channels))
        down = [self.stem, *(layer.units for layer in self.downs)]
        up = [*(layer.units for layer in self.ups), down[-1]]
        for level, step in enumerate(self.ups):
            step.build((None, up[level + 1]), (None, down[level]))
        last = [up[0], *self.head]
        for layers, widths in (
            (self.downs, down),
            (self.down_modules, down),
            (self.up_modules, up),
            (self.exits, last),
        ):
            for layer, width in zip(layers, widths, strict=False):
                if layer is not None:
                    layer.build((None, width))
        return last[-1]

    def network(self, cloud: Cloud, features: tf.Tensor, training: bool) -> tf.Tensor:
        refine = partial(self.refine, training=training)
        x = refine(self.down_modules[0], self.entry(features, training=training), cloud)
        skips = []
        for down, ratio, module in zip(self.downs, self.ratios, self.down_modules[1:], strict=True):
            skips.append((x, cloud))
            centres = self.sample(cloud, ratio)
            x = down(x, cloud, centres, training=training)
            cloud = subset(cloud, centres)
            x = refine(module, x, cloud)
        for level, (skip, fine) in reversed(list(enumerate(skips))):
            x = self.ups[level](x, cloud, skip, fine, training=training)
            cloud = fine
            x = refine(self.up_modules[level], x, cloud)
        for layer in self.exits:
            x = layer(x, training=training)
        return x if self.drop is None else self.drop(x, training=training)

    def refine(self, module: keras.Layer | None, x: tf.Tensor, cloud: Cloud, training: bool) -> tf.Tensor:
        return x if module is None else module(x, cloud, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "stem": self.stem,
            "ratios": list(self.ratios),
            "radii": list(self.radii),
            "neighbors": self.neighbors,
            "up_widths": [list(widths) for widths in self.up_widths],
            "head": list(self.head),
            "dropout": self.dropout,
        }
