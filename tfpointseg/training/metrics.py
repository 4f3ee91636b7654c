"""The Keras metric. `tfpointseg.scores` gives the same figure outside a graph."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.training.label_sets import allowed_logits, checked


@keras.saving.register_keras_serializable("tfpointseg")
class MeanIoU(keras.metrics.Metric):
    """Mean intersection over union of logits against class indices, skipping the label -1.

    Args:
        classes: The number of classes.
        sets: `spec.sets`, if the dataset has any. A set counts as its likeliest class.
    """

    def __init__(
        self, classes: int, name: str = "miou", dtype: str = "float64", sets: Sequence[Sequence[int]] = ()
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self.classes = classes
        self.sets = [list(members) for members in sets]
        self.confusion = self.add_variable((classes, classes), "zeros", dtype="float64", name="confusion")

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> None:
        labels = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(y_pred)[:-1])
        if self.sets:
            likeliest = tf.argmax(allowed_logits(labels, y_pred, self.sets), axis=-1, output_type=tf.int32)
            labels = tf.where(labels < self.classes, labels, likeliest)
        labels = checked(labels, self.classes)
        weights = tf.ones_like(labels, tf.float64)
        if sample_weight is not None:
            weights *= tf.cast(tf.reshape(sample_weight, [tf.shape(labels)[0], -1]), tf.float64)
        # The label -1 gives a negative cell, which the sum drops.
        cells = labels * self.classes + tf.argmax(y_pred, axis=-1, output_type=tf.int32)
        counts = tf.math.unsorted_segment_sum(weights, cells, self.classes**2)
        self.confusion.assign_add(tf.reshape(counts, self.confusion.shape))

    def result(self) -> tf.Tensor:
        confusion = self.confusion.value
        hits, truth = tf.linalg.diag_part(confusion), tf.reduce_sum(confusion, axis=1)
        iou = tf.math.divide_no_nan(hits, truth + tf.reduce_sum(confusion, axis=0) - hits)
        return tf.math.divide_no_nan(tf.reduce_sum(iou), tf.math.count_nonzero(truth, dtype=tf.float64))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes, "sets": self.sets}
