"""Scores from a confusion matrix whose rows are the truth."""

from typing import Any

import keras
import tensorflow as tf


def class_iou(confusion: tf.Tensor) -> tf.Tensor:
    """Intersection over union of each class; NaN for a class that the truth lacks."""
    confusion = tf.cast(confusion, tf.float64)
    hits, truth = tf.linalg.diag_part(confusion), tf.reduce_sum(confusion, axis=1)
    return tf.where(truth > 0, hits / (truth + tf.reduce_sum(confusion, axis=0) - hits), float("nan"))


def mean_iou(confusion: tf.Tensor) -> tf.Tensor:
    """The mean over the classes that the truth holds; zero if it holds none."""
    iou = class_iou(confusion)
    present = tf.boolean_mask(iou, ~tf.math.is_nan(iou))
    return tf.math.divide_no_nan(tf.reduce_sum(present), tf.cast(tf.size(present), tf.float64))


@keras.saving.register_keras_serializable("tfpointseg")
class MeanIoU(keras.metrics.Metric):
    """Mean intersection over union of logits against class indices, skipping the label -1.

    Args:
        classes: The number of classes.
    """

    def __init__(self, classes: int, name: str = "miou", dtype: str = "float64") -> None:
        super().__init__(name=name, dtype=dtype)
        self.classes = classes
        self.confusion = self.add_variable((classes, classes), "zeros", dtype="float64", name="confusion")

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> None:
        labels = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(y_pred)[:-1])
        weights = tf.ones_like(labels, tf.float64)
        if sample_weight is not None:
            weights *= tf.cast(tf.reshape(sample_weight, [tf.shape(labels)[0], -1]), tf.float64)
        # The label -1 gives a negative cell, which the sum drops.
        cells = labels * self.classes + tf.argmax(y_pred, axis=-1, output_type=tf.int32)
        counts = tf.math.unsorted_segment_sum(weights, cells, self.classes**2)
        self.confusion.assign_add(tf.reshape(counts, self.confusion.shape))

    def result(self) -> tf.Tensor:
        return mean_iou(self.confusion.value)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes}
