"""The graph that labels one window of raw points. Local prediction and the exported model both run it."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.layers.cloud import Cloud
from tfpointseg.models import SegmentationModel
from tfpointseg.tiling.tiler import COORDINATE_LIMIT, STEPS_PER_METRE

# Voxels. The origin is a multiple of this, so the grids of all levels stay anchored to the world.
_ORIGIN_STEP = 64


def window_signature(spec: DataSpec) -> tuple[tf.TensorSpec, ...]:
    return (
        tf.TensorSpec([None, 3], tf.float64, "xyz"),
        tf.TensorSpec([None, len(spec.features)], tf.float32, "features"),
        tf.TensorSpec([None, 3], tf.float64, "context"),
    )


def label_window(
    model: SegmentationModel, xyz: tf.Tensor, features: tf.Tensor, context: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Moves the points near the origin, and gives each its class.

    Args:
        model: Any of the package's models.
        xyz: `[n, 3]` float64 metres, anywhere in the world.
        features: `[n, len(model.spec.features)]`, raw.
        context: `[m, 3]` like `xyz`: low points further out, for a model whose window has a reach.

    Returns:
        `[n]` int32 class indices, `[n]` float32 confidences and `[n, classes]` probabilities: `UNLABELLED`
        and zeros where the position is not usable.
    """
    per_metre = tf.constant(1 / model.spec.voxel_size, tf.float64)
    in_range = _in_range(xyz)
    usable = tf.reduce_all(in_range, axis=1)
    # Rounded as the tiler does, so that a request to a server keeps the same point of each voxel.
    voxels = tf.round(xyz * STEPS_PER_METRE) * (per_metre / STEPS_PER_METRE)
    origin = _origin(tf.boolean_mask(voxels, usable))
    # A point out of range is divided by zero, and the ops pass over those that are not finite.
    points = _cloud(tf.cast(voxels - origin, tf.float32) / tf.cast(in_range, tf.float32))
    far = tf.zeros([0, 3], tf.float64) if context is None else context
    far = tf.boolean_mask(far, tf.reduce_all(_in_range(far), axis=1))

    shares = model.point_probabilities(
        points, features, _cloud(tf.cast(far * per_metre - origin, tf.float32))
    )
    classes = tf.where(usable, tf.argmax(shares, axis=1, output_type=tf.int32), UNLABELLED)
    confidence = tf.where(usable, tf.reduce_max(shares, axis=1), 0.0)
    return classes, confidence, tf.where(usable[:, None], shares, 0.0)


def frozen_graph(model: SegmentationModel, names: Sequence[str]) -> bytes:
    """`label_window` as a serialised `GraphDef` that holds the weights, with these names for its results."""
    values = model.get_weights()

    def label(*inputs: tf.Tensor) -> list[tf.Tensor]:
        with keras.StatelessScope(zip(model.weights, map(tf.constant, values), strict=True)):
            outputs = label_window(model, *inputs)
        return [tf.identity(output, name) for output, name in zip(outputs, names, strict=True)]

    traced = tf.function(label, window_signature(model.spec), autograph=False).get_concrete_function()
    return bytes(traced.graph.as_graph_def().SerializeToString())


def _in_range(xyz: tf.Tensor) -> tf.Tensor:
    return tf.abs(xyz) < COORDINATE_LIMIT


def _cloud(xyz: tf.Tensor) -> Cloud:
    return Cloud(xyz, tf.stack([0, tf.shape(xyz)[0]]))


def _origin(voxels: tf.Tensor) -> tf.Tensor:
    """A grid corner near the median, which neither strays nor the points' order move."""
    count = tf.shape(voxels)[0]
    axes = tf.pad(tf.transpose(voxels), [[0, 0], [0, tf.maximum(1 - count, 0)]])
    return tf.floor(tf.raw_ops.NthElement(input=axes, n=count // 2) / _ORIGIN_STEP) * _ORIGIN_STEP
