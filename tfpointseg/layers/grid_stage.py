from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.edges import linear_on_points
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer
from tfpointseg.ops import precision

SHAPE_CHANNELS = 15


@keras.saving.register_keras_serializable("tfpointseg")
class GridStage(PointLayer):
    """One level of `GridNet`: local aggregation without any work on each edge but a maximum.

    The features and a description of each neighbourhood's shape are mapped to `units` channels. Then
    `depth` times `x += BN(max_j z_j - z_i)` with `z = W [x, xyz]`, and a residual MLP after every other
    one. See Chen et al., "Decoupled Local Aggregation for Point Cloud Learning" (2023).

    Args:
        units: Output channels.
        depth: Number of aggregations.

    Call arguments:
        features: `[n, c]`.
        xyz: `[n, 3]`, in cells of this level.
        neighbors: `[n, k]` rows of each point's neighbours, itself included; -1 pads.

    Returns:
        `[n, units]`.
    """

    def __init__(self, units: int, depth: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.depth = depth
        policy = self.dtype_policy
        self.entry = PointDense(units, dtype=policy)
        # Coordinates pass through these maps, so they stay in float32.
        self.messages = [keras.layers.Dense(units, use_bias=False, dtype="float32") for _ in range(depth)]
        self.norms = [PointBatchNorm(initial_scale=0.5, dtype=policy) for _ in range(depth)]
        self.expansions = [PointDense(2 * units, dtype=policy) for _ in range(0, depth, 2)]
        self.contractions = [
            PointDense(units, relu=False, initial_scale=0.5, dtype=policy) for _ in range(0, depth, 2)
        ]

    def build(self, features_shape: tuple[None, int]) -> None:
        self.entry.build((None, features_shape[-1] + SHAPE_CHANNELS))
        for layers, channels in (
            (self.messages, self.units + 3),
            (self.norms, self.units),
            (self.expansions, self.units),
            (self.contractions, 2 * self.units),
        ):
            for layer in layers:
                layer.build((None, channels))

    def call(
        self, features: tf.Tensor, xyz: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        shape = tf.cast(_describe_shape(xyz, neighbors), features.dtype)
        x = self.entry(tf.concat([features, shape], axis=1), training=training)
        for step, (message, norm) in enumerate(zip(self.messages, self.norms, strict=True)):
            z = _message(message, x, xyz)
            x += norm(ops.neighbor_max(z, neighbors) - z, training=training)
            if step % 2 == 0:
                hidden = self.expansions[step // 2](x, training=training)
                x += self.contractions[step // 2](hidden, training=training)
        return x

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "depth": self.depth}


def _message(linear: keras.layers.Dense, x: tf.Tensor, xyz: tf.Tensor) -> tf.Tensor:
    if precision.products_round():
        # The map of the identity is the kernel, which mixed precision would round if it were read here.
        return linear_on_points(linear(tf.eye(x.shape[-1] + 3)), x, xyz)
    return linear(tf.concat([tf.cast(x, tf.float32), xyz], axis=1))


def _describe_shape(xyz: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    """Mean offset, normalised covariance and its invariants, and the vertical range of the neighbours."""
    moments = tf.transpose(ops.neighbor_moments(xyz, xyz, neighbors))
    x, y, z, xx, yy, zz, xy, xz, yz, below, above = tf.unstack(moments, num=11)
    trace = _sum(xx, yy, zz) + 1e-3
    xx, yy, zz, xy, xz, yz = (3 * value / trace for value in (xx, yy, zz, xy, xz, yz))
    # The roots turn products of eigenvalues into lengths, which tell a thin surface from a perfect one.
    flatness = tf.sqrt(tf.nn.relu(_sum(xx * yy - xy * xy, xx * zz - xz * xz, yy * zz - yz * yz)))
    volume = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    thickness = tf.sqrt(tf.nn.relu(volume))
    values = [x, y, z, xx, yy, zz, xy, xz, yz, below, above]
    values += [tf.math.log(trace + 0.1), 2 * flatness, 2 * thickness, tf.sqrt(x * x + y * y)]
    return tf.transpose(tf.stack(values))


def _sum(*terms: tf.Tensor) -> tf.Tensor:
    """TensorFlow's optimiser reorders `a + b + c` differently on each run, which could flip a label."""
    return tf.reduce_sum(tf.stack(terms), axis=0)
