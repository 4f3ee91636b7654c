"""The graph that labels one window of raw points. Local prediction and the exported model both run it."""

import numpy as np
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.layers.cloud import Cloud
from tfpointseg.models import SegmentationModel
from tfpointseg.tiling.tiler import COORDINATE_LIMIT

# Voxels. The origin is a multiple of this, so the grids of all levels stay anchored to the world.
_ORIGIN_STEP = 64
_VOTERS = 3
# Classes change faster upwards than sideways, so height counts double in the distance to a voter.
_VOTING_AXES = (1.0, 1.0, 2.0)
_VOXEL_DIAGONAL = 2.5  # Along those axes.
_VOTING_SOFTNESS = 0.5  # Added to each squared distance, so that the nearest voter does not decide alone.


def window_signature(spec: DataSpec) -> tuple[tf.TensorSpec, tf.TensorSpec]:
    return (
        tf.TensorSpec([None, 3], tf.float64, "xyz"),
        tf.TensorSpec([None, len(spec.features)], tf.float32, "features"),
    )


def label_window(
    model: SegmentationModel, xyz: tf.Tensor, features: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Thins the points, runs the model, and lets the nearest thinned points vote on each original one.

    Args:
        model: Any of the package's models.
        xyz: `[n, 3]` float64 metres, anywhere in the world.
        features: `[n, len(model.spec.features)]`, raw.

    Returns:
        `[n]` int32 class indices and `[n]` float32 confidences: `UNLABELLED` and 0 where the position is
        not usable.
    """
    usable = tf.reduce_all(tf.abs(xyz) < COORDINATE_LIMIT, axis=1)
    voxels = xyz * tf.constant(1 / model.spec.voxel_size, tf.float64)
    local = tf.cast(voxels - _origin(tf.boolean_mask(voxels, usable)), tf.float32)
    # The ops pass over points that are not finite.
    points = Cloud(tf.where(usable[:, None], local, np.nan), tf.stack([0, tf.shape(xyz)[0]]))

    thinned, sample = points.thinned(1.0)
    probabilities = tf.nn.softmax(model.point_logits(thinned, tf.gather(features, sample.indices)))

    voters = thinned.scaled(_VOTING_AXES).nearest(points.scaled(_VOTING_AXES), _VOTERS, _VOXEL_DIAGONAL)
    votes = ops.group(probabilities, voters.indices, 1 / (voters.squared_distances + _VOTING_SOFTNESS))
    confidence = tf.math.divide_no_nan(tf.reduce_max(votes, axis=1), tf.reduce_sum(votes, axis=1))
    return tf.where(usable, tf.argmax(votes, axis=1, output_type=tf.int32), UNLABELLED), confidence


def _origin(voxels: tf.Tensor) -> tf.Tensor:
    """A grid corner near the median, which neither strays nor the points' order move."""
    count = tf.shape(voxels)[0]
    axes = tf.pad(tf.transpose(voxels), [[0, 0], [0, tf.maximum(1 - count, 0)]])
    return tf.floor(tf.raw_ops.NthElement(input=axes, n=count // 2) / _ORIGIN_STEP) * _ORIGIN_STEP
