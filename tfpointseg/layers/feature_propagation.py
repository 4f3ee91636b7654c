import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.gathering_mlp import GatheringMLP

_SOURCES = 3
_LEAST_SQUARED_DISTANCE = 1e-10


@keras.saving.register_keras_serializable("tfpointseg")
class FeaturePropagation(GatheringMLP):
    """Carries features to a finer cloud, joins them to that cloud's own, and applies an MLP.

    A fine point takes the mean of its three nearest coarse points, weighted by their inverse squared
    distances. See Qi et al., "PointNet++" (2017).

    Args:
        widths: Channels of each layer of the MLP.

    Call arguments:
        features: `[m, c]`, of the coarse points.
        coarse: Those points.
        skip: `[n, s]`, of the fine points.
        fine: Those points.

    Returns:
        `[n, widths[-1]]`.

    Example:
        `features = FeaturePropagation((64, 64))(coarse_features, coarse, features, cloud)`
    """

    def build(self, features_shape: tuple[None, int], skip_shape: tuple[None, int]) -> None:
        self.build_mlp(features_shape[-1] + skip_shape[-1])

    def call(
        self, features: tf.Tensor, coarse: Cloud, skip: tf.Tensor, fine: Cloud, training: bool = False
    ) -> tf.Tensor:
        sources = ops.nearest_neighbors(*coarse, *fine, _SOURCES)
        weights = 1 / tf.maximum(sources.squared_distances, _LEAST_SQUARED_DISTANCE)
        weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=1, keepdims=True))
        kernel, channels = tf.cast(self.kernel, self.compute_dtype), features.shape[-1]
        carried = ops.group(tf.cast(features, kernel.dtype) @ kernel[:channels], sources.indices, weights)
        return self.finish_mlp(carried + tf.cast(skip, kernel.dtype) @ kernel[channels:], training)
