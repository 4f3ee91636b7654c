from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.io.fields import COLOURS, RETURNS
from tfpointseg.layers import heights
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.point_layer import PointLayer

_QUANTILES = (0.16, 0.5, 0.84)
_HIGHEST = 256.0  # Voxels. Beyond this a height says no more, and a stray's would be huge.


@keras.saving.register_keras_serializable("tfpointseg")
class FeatureEncoder(PointLayer):
    """Turns raw features into inputs that depend on neither the scanner nor the place.

    Colours (0 to 1) and return counts are scaled as they are. Any other feature, intensity among them, is
    normalised by robust quantiles of its own cloud. NaN marks a missing value. Heights relative to the
    local ground and top come last.

    Args:
        features: The name of each raw feature.

    Call arguments:
        cloud: Finite points, in voxels.
        features: `[n, len(features)]`.

    Returns:
        `[n, channels]`.
    """

    def __init__(self, features: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = tuple(features)

    def call(self, cloud: Cloud, features: tf.Tensor) -> tf.Tensor:
        raw = {name: features[:, column] for column, name in enumerate(self.features)}
        channels = []
        for name, values in raw.items():
            if name in COLOURS:
                channels.append(4 * (values - 0.5))
            elif name in RETURNS:
                channels.append(tf.math.log(tf.clip_by_value(values, 1, 8)) + 0 * values)
            else:
                channels.append(_standardize(values, cloud.row_splits))
        if set(RETURNS) <= raw.keys():
            channels.append(tf.sign(raw["number_of_returns"] - raw["return_number"]) - 0.5)

        log_heights = tf.math.log1p(tf.minimum(heights.relative_heights(cloud), _HIGHEST))
        encoded = [0.7 * log_heights - 1]
        if channels:
            stacked = tf.stack(channels, axis=1)
            encoded.insert(0, tf.where(tf.math.is_finite(stacked), tf.clip_by_value(stacked, -3, 3), 0.0))
        return tf.cast(tf.concat(encoded, axis=1), self.compute_dtype)

    @property
    def channels(self) -> int:
        return len(self.features) + (set(RETURNS) <= set(self.features)) + heights.CHANNELS

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "features": list(self.features)}


def _standardize(values: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    def quantiles(cloud: tf.Tensor) -> tf.Tensor:
        own = values[row_splits[cloud] : row_splits[cloud + 1]]
        known = tf.boolean_mask(own, tf.math.is_finite(own))
        known = tf.pad(known, [[0, tf.maximum(1 - tf.size(known), 0)]])
        last = tf.cast(tf.size(known) - 1, tf.float32)
        return tf.stack(
            [tf.raw_ops.NthElement(input=known, n=tf.cast(q * last, tf.int32)) for q in _QUANTILES]
        )

    lengths = row_splits[1:] - row_splits[:-1]
    clouds = tf.range(tf.size(lengths))
    low, median, high = tf.unstack(
        tf.map_fn(quantiles, clouds, fn_output_signature=tf.TensorSpec([3], tf.float32)), num=3, axis=1
    )
    spread = tf.maximum(high - low, 1e-20)
    return (values - tf.repeat(median, lengths)) / tf.repeat(spread, lengths)
