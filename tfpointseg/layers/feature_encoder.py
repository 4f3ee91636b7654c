from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.io.fields import COLOURS, RETURNS
from tfpointseg.layers import heights
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.point_layer import PointLayer

_QUANTILES = (0.16, 0.5, 0.84)


@keras.saving.register_keras_serializable("tfpointseg")
class FeatureEncoder(PointLayer):
    """Turns raw features into inputs that depend on neither the scanner nor the place.

    Colours (0 to 1) and return counts are scaled as they are. Any other feature, intensity among them, is
    normalised by robust quantiles of its own cloud. NaN marks a missing value. Heights relative to the
    local ground and top come last.

    Args:
        features: The name of each raw feature.
        heights: Whether to add the heights.

    Call arguments:
        cloud: Points in voxels. With `heights`, they must be finite.
        features: `[n, len(features)]`.
        sample: The points whose values give the quantiles, if not all.

    Returns:
        `[n, channels]`.
    """

    def __init__(self, features: Sequence[str], heights: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = tuple(features)
        self.heights = heights

    def call(self, cloud: Cloud, features: tf.Tensor, sample: ops.GridSample | None = None) -> tf.Tensor:
        raw = {name: features[:, column] for column, name in enumerate(self.features)}
        channels = []
        for name, values in raw.items():
            if name in COLOURS:
                channels.append(4 * (values - 0.5))
            elif name in RETURNS:
                channels.append(tf.math.log(tf.clip_by_value(values, 1, 8)) + 0 * values)
            else:
                channels.append(_standardize(values, cloud.row_splits, sample))
        if set(RETURNS) <= raw.keys():
            channels.append(tf.sign(raw["number_of_returns"] - raw["return_number"]) - 0.5)

        encoded = []
        if channels:
            stacked = tf.stack(channels)
            # `tf.where` is slow on the CPU.
            known = tf.math.multiply_no_nan(stacked, tf.cast(tf.math.is_finite(stacked), stacked.dtype))
            encoded.append(tf.transpose(tf.clip_by_value(known, -3, 3)))
        if self.heights:
            encoded.append(heights.compressed(heights.relative_heights(cloud)))
        return self.concat(*encoded or [cloud.xyz[:, :0]])

    @property
    def channels(self) -> int:
        return len(self.features) + (set(RETURNS) <= set(self.features)) + self.heights * heights.CHANNELS

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "features": list(self.features), "heights": self.heights}


def _standardize(values: tf.Tensor, row_splits: tf.Tensor, sample: ops.GridSample | None) -> tf.Tensor:
    sampled, splits = (
        (tf.gather(values, sample.indices), sample.row_splits) if sample else (values, row_splits)
    )

    def quantiles(cloud: tf.Tensor) -> tf.Tensor:
        own = sampled[splits[cloud] : splits[cloud + 1]]
        known = tf.boolean_mask(own, tf.math.is_finite(own))
        known = tf.pad(known, [[0, tf.maximum(1 - tf.size(known), 0)]])
        last = tf.cast(tf.size(known) - 1, tf.float32)
        return tf.stack(
            [tf.raw_ops.NthElement(input=known, n=tf.cast(q * last, tf.int32)) for q in _QUANTILES]
        )

    clouds = tf.range(tf.size(row_splits) - 1)
    low, median, high = tf.unstack(
        tf.map_fn(quantiles, clouds, fn_output_signature=tf.TensorSpec([3], tf.float32)), num=3, axis=1
    )
    spread = tf.maximum(high - low, 1e-20)
    cloud_of_point = tf.searchsorted(row_splits[1:], tf.range(tf.size(values)), side="right")
    return (values - tf.gather(median, cloud_of_point)) / tf.gather(spread, cloud_of_point)
