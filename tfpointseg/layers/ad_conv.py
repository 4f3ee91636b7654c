import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.checks import require_positive
from tfpointseg.layers.cloud import Cloud
from tfpointseg.layers.damped_dense import DampedDense
from tfpointseg.layers.edges import edge_initializer, linear_on_edges, split_linear
from tfpointseg.layers.point_batch_norm import PointBatchNorm
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer
from tfpointseg.layers.sampling import subset
from tfpointseg.ops.precision import exact_einsum


class _Attention(NamedTuple):
    """Operands of `ops.neighbor_attention`, and what turns its result into the weighted sum of the keys."""

    queries: tf.Tensor
    keys: tf.Tensor
    table: tf.Tensor
    kernel: tf.Tensor | None = None
    shift: tf.Tensor | float = 0.0


@keras.saving.register_keras_serializable("tfpointseg")
class ADConv(PointLayer):
    """Averages the keys of points drawn from a ball, weighted by their likeness to the centre's query.

    Queries and keys are two-layer MLPs, with a hidden layer of `units / 2` channels. The weights are the
    softmax of `query · key / sqrt(units)`, and a ReLU follows. See Wong and Vong, "Efficient Outdoor 3D
    Point Cloud Semantic Segmentation for Critical Road Objects and Distributed Contexts" (2020), section 3.1.

    Args:
        units: Output channels.
        radius: Of the ball. Offsets are divided by it.
        neighbors: The most points drawn from a ball.
        hidden_offsets: Whether a neighbour's offset enters the key's hidden layer, which then runs on each
            edge and can tell shapes apart. Otherwise it enters the last layer, which is much cheaper.
        learned_attention: Otherwise all neighbours weigh the same.

    Call arguments:
        features: `[n, c]`.
        cloud: Finite points.
        centres: `[m]` ascending rows of the balls' centres. By default every point is one.
        neighbors: `[m, k]` rows, -1 padded and at least one a list, that replace the draw.

    Returns:
        `[m, units]`.

    Example:
        `coarse = ADConv(64, radius=0.1)(features, cloud, random_rows(cloud, 0.25, seed=1))`
    """

    def __init__(
        self,
        units: int,
        radius: float,
        neighbors: int = 64,
        hidden_offsets: bool = False,
        learned_attention: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(units=units, radius=radius, neighbors=neighbors)
        self.units = units
        self.radius = radius
        self.neighbors = neighbors
        self.hidden_offsets = hidden_offsets
        self.learned_attention = learned_attention
        self._hidden = math.ceil(units / 2)
        self.key_norm = PointBatchNorm(relu=True, dtype=self.dtype_policy)
        if learned_attention:
            self.query_hidden = PointDense(self._hidden, dtype=self.dtype_policy)
            # Attention starts even. Random weights only add noise, which slows learning.
            self.query_output = DampedDense(units, kernel_initializer="zeros", dtype="float32")

    def build(self, features_shape: tuple[None, int]) -> None:
        def weight(name: str, initializer: Any, *shape: int) -> keras.Variable:
            return self.add_weight(shape, initializer, name=name, autocast=False)

        channels, hidden = features_shape[-1], self._hidden
        if self.hidden_offsets:
            self.key_hidden = weight("key_hidden", edge_initializer, channels + 3, hidden)
            self.key_output = weight("key_output", "glorot_uniform", hidden, self.units)
        else:
            self.key_hidden = weight("key_hidden", "glorot_uniform", channels, hidden)
            self.key_output = weight("key_output", edge_initializer, hidden + 3, self.units)
        self.key_bias = weight("key_bias", "zeros", self.units)
        self.key_norm.build((None, hidden))
        if self.learned_attention:
            self.query_hidden.build((None, channels))
            self.query_output.build((None, hidden))

    def call(
        self,
        features: tf.Tensor,
        cloud: Cloud,
        centres: tf.Tensor | None = None,
        neighbors: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        if neighbors is None:
            neighbors = self._draw(cloud, centres)
        attention = self._attention(features, cloud, centres, neighbors, training)
        x = ops.neighbor_attention(attention.queries, attention.keys, attention.table)
        x = x + attention.shift if attention.kernel is None else x @ attention.kernel
        return tf.cast(tf.nn.relu(tf.nn.bias_add(x, self.key_bias)), self.compute_dtype)

    def attention_map(
        self, features: tf.Tensor, cloud: Cloud, centres: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[m, k]` rows of each centre's neighbours (-1 pads), and their weights in the built layer."""
        neighbors = self._draw(cloud, centres)
        queries, keys, table, *_ = self._attention(features, cloud, centres, neighbors, training=False)
        scores = exact_einsum("mc,mkc->mk", queries, ops.group(keys, table)) / math.sqrt(keys.shape[-1])
        return neighbors, tf.nn.softmax(tf.where(neighbors >= 0, scores, -math.inf))

    def _draw(self, cloud: Cloud, centres: tf.Tensor | None) -> tf.Tensor:
        return ops.ball_query(*cloud, *subset(cloud, centres), self.neighbors, self.radius)

    def _attention(
        self,
        features: tf.Tensor,
        cloud: Cloud,
        centres: tf.Tensor | None,
        neighbors: tf.Tensor,
        training: bool,
    ) -> _Attention:
        """Whatever is the same for all keys of a list leaves the softmax unchanged, and is added after it."""
        xyz, origins = cloud.xyz / self.radius, subset(cloud, centres).xyz / self.radius
        queries = tf.zeros([tf.shape(origins)[0], self.units])
        if self.learned_attention:
            # A centre's offset from itself is zero, so its query reads only its features.
            own = features if centres is None else tf.squeeze(ops.group(features, centres[:, None]), axis=1)
            queries = self.query_output(self.query_hidden(own, training=training))

        kernel = tf.convert_to_tensor(self.key_output)
        if not self.hidden_offsets:
            hidden = self.key_norm(tf.cast(features, tf.float32) @ self.key_hidden, training=training)
            keys, shift = split_linear(kernel, hidden, xyz, origins)
            return _Attention(queries, keys, neighbors, shift=shift)
        # q · (h W) = (q Wᵀ) · h, so the last matrix runs on the centres and never on an edge.
        edges, table = linear_on_edges(self.key_hidden, features, xyz, origins, neighbors)
        queries = tf.matmul(queries, kernel * math.sqrt(self._hidden / self.units), transpose_b=True)
        return _Attention(
            queries, tf.cast(self.key_norm(edges, training=training), tf.float32), table, kernel
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "radius": self.radius,
            "neighbors": self.neighbors,
            "hidden_offsets": self.hidden_offsets,
            "learned_attention": self.learned_attention,
        }
