"""Losses over points, where the label -1 marks padding and ignored points."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfpointseg.training.label_sets import allowed_logits, checked


@keras.saving.register_keras_serializable("tfpointseg")
class PointCrossentropy(keras.losses.Loss):
    """Cross-entropy of logits, averaged over the labelled points of all replicas.

    A batch without a labelled point has a loss of zero.

    Args:
        class_weights: A weight for each label, such as `Records.class_weights` gives.
        label_smoothing: The share of each target that is spread over all classes.
        sets: `spec.sets`, if the dataset has any. The loss of a set is that of its summed probability.
        crop_weight_power: A point also weighs its label's frequency in its own crop to the minus this.
    """

    def __init__(
        self,
        class_weights: Sequence[float] | None = None,
        label_smoothing: float = 0.0,
        name: str = "point_crossentropy",
        reduction: str = "sum_over_batch_size",
        dtype: str = "float32",
        sets: Sequence[Sequence[int]] = (),
        crop_weight_power: float = 0.0,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        self.class_weights = None if class_weights is None else [float(weight) for weight in class_weights]
        self.label_smoothing = label_smoothing
        self.crop_weight_power = crop_weight_power
        self.sets = [list(members) for members in sets]

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        classes = y_pred.shape[-1]
        labels = tf.reshape(tf.cast(y_true, tf.int32), [-1])
        logits = tf.reshape(y_pred, [-1, classes])
        if self.sets:
            # These targets have the gradient of the summed probability, though not its value.
            truth = tf.stop_gradient(tf.nn.softmax(allowed_logits(labels, logits, self.sets)))
        else:
            truth = tf.one_hot(checked(labels, classes), classes)
        targets = (1 - self.label_smoothing) * truth + self.label_smoothing / classes
        weights = tf.gather([0.0, *(self.class_weights or [1.0] * (classes + len(self.sets)))], labels + 1)
        if self.crop_weight_power:
            by_crop = tf.reshape(labels, [tf.shape(y_pred)[0], -1])
            weights *= tf.reshape(_rarities(by_crop, classes + len(self.sets), self.crop_weight_power), [-1])
        losses = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
        if self.sets:
            losses += (1 - self.label_smoothing) * tf.reduce_sum(tf.math.xlogy(truth, truth), axis=1)
        total, weight = tf.unstack(_over_replicas([tf.reduce_sum(weights * losses), tf.reduce_sum(weights)]))
        loss = tf.math.divide_no_nan(total, weight)
        return tf.reshape(loss, [1])  # Keras would not average a scalar over the replicas.

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "class_weights": self.class_weights,
            "label_smoothing": self.label_smoothing,
            "sets": self.sets,
            "crop_weight_power": self.crop_weight_power,
        }


def _rarities(labels: tf.Tensor, count: int, power: float) -> tf.Tensor:
    """Weights for `[crops, points]` labels, whose mean over each crop's labelled points is 1."""
    counts = tf.reduce_sum(tf.one_hot(labels, count), axis=1)
    weights = tf.maximum(counts, 1) ** -power
    sums = (tf.reduce_sum(it, axis=1, keepdims=True) for it in (counts, counts * weights))
    return tf.gather(weights * tf.math.divide_no_nan(*sums), tf.maximum(labels, 0), batch_dims=1)


def _over_replicas(sums: Any) -> tf.Tensor:
    """Every replica gets the global sums, and so the global loss, which Keras then averages."""
    sums, replicas = tf.convert_to_tensor(sums), tf.distribute.get_replica_context()
    return replicas.all_reduce(tf.distribute.ReduceOp.SUM, sums) if replicas else sums
