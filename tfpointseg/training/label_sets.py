"""Labels that are sets of classes, inside a graph."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfpointseg.datasets.schema import membership

_RULED_OUT = -1e9


def allowed_logits(labels: tf.Tensor, logits: tf.Tensor, sets: Sequence[Sequence[int]]) -> tf.Tensor:
    """The logits, sunk for each class that a point's label rules out. The label -1 rules out none."""
    table = np.where(membership(logits.shape[-1], sets), 0, _RULED_OUT)
    offsets = tf.constant(np.pad(table, [[1, 0], [0, 0]]), logits.dtype)
    return logits + tf.gather(offsets, checked(labels, len(table)) + 1)


def checked(labels: tf.Tensor, count: int) -> tf.Tensor:
    remedy = "A label is past the last class. If the dataset has `any_of`, pass `sets=records.spec.sets`."
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(labels < count), [remedy])]):
        return tf.identity(labels)
