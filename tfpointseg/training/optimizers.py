"""The optimiser of a recipe."""

from typing import Any

import keras
import tensorflow as tf

from tfpointseg.training.config import Recipe


def create_optimizer(recipe: Recipe, model: keras.Model) -> keras.optimizers.Optimizer:
    """A built optimiser that decays matrices, but neither biases nor scales."""
    kind = {"adamw": FusedAdamW, "sgd": keras.optimizers.SGD}[recipe.optimizer]
    optimizer = kind(recipe.learning_rate, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay([weight for weight in model.trainable_weights if weight.ndim < 2])
    if recipe.precision == "mixed_float16":
        optimizer = UnanimousLossScale(optimizer)
    optimizer.build(model.trainable_weights)
    return optimizer


class FusedAdamW(keras.optimizers.AdamW):
    """Keras's AdamW with one kernel for each weight in place of some twenty, to trace and to run."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.convert_to_tensor(learning_rate),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


class UnanimousLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every replica if float16 overflows on any. Keras looks at one replica only."""

    def check_finite(self, grads: list[tf.Tensor]) -> tf.Tensor:
        overflowed = 1 - tf.cast(super().check_finite(grads), tf.float32)
        return tf.equal(tf.distribute.get_replica_context().all_reduce("SUM", overflowed), 0)
