"""The optimiser of a recipe."""

from typing import Any

import keras
import tensorflow as tf

from tfpointseg.training.config import Recipe

# Narrower ones read the raw inputs or write the classes, whose directions differ in worth.
_NARROWEST_HIDDEN_MATRIX = 24


def create_optimizer(recipe: Recipe, model: keras.Model) -> keras.optimizers.Optimizer:
    """A built optimiser that decays matrices, but neither biases nor scales."""
    kind = {"muon": Muon, "adamw": FusedAdamW, "sgd": keras.optimizers.SGD}[recipe.optimizer]
    optimizer = kind(recipe.learning_rate, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay([weight for weight in model.trainable_weights if weight.ndim < 2])
    if recipe.precision == "mixed_float16":
        optimizer = UnanimousLossScale(optimizer)
    optimizer.build(model.trainable_weights)
    return optimizer


class Muon(keras.optimizers.Muon):
    """Keras's Muon: orthogonalised steps for the hidden matrices, and AdamW for the other weights."""

    def __init__(self, learning_rate: float, weight_decay: float, **kwargs: Any) -> None:
        settings = {"adam_weight_decay": weight_decay, "momentum": 0.9, "ns_steps": 4, **kwargs}
        super().__init__(learning_rate, weight_decay=weight_decay, **settings)

    def _should_use_adamw(self, variable: tf.Variable) -> bool:
        return len(variable.shape) != 2 or min(variable.shape) < _NARROWEST_HIDDEN_MATRIX

    def _adamw_update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any, m: Any, v: Any
    ) -> None:
        betas = (self.adam_beta_1, self.adam_beta_2)
        _adam_step(self, gradient, variable, learning_rate, (m, v), betas)


class FusedAdamW(keras.optimizers.AdamW):
    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        moments = (self._momentums[index], self._velocities[index])
        _adam_step(self, gradient, variable, learning_rate, moments, (self.beta_1, self.beta_2))


def _adam_step(
    optimizer: keras.optimizers.Optimizer,
    gradient: tf.Tensor,
    variable: tf.Variable,
    learning_rate: Any,
    moments: tuple[keras.Variable, keras.Variable],
    betas: tuple[float, float],
) -> None:
    """One kernel in place of Keras's twenty or so, to trace and to run."""
    step = tf.cast(optimizer.iterations + 1, tf.float32)
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=moments[0].handle,
        v=moments[1].handle,
        beta1_power=betas[0] ** step,
        beta2_power=betas[1] ** step,
        lr=tf.convert_to_tensor(learning_rate),
        beta1=betas[0],
        beta2=betas[1],
        epsilon=optimizer.epsilon,
        grad=tf.convert_to_tensor(gradient),
    )


class UnanimousLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every replica if float16 overflows on any. Keras looks at one replica only."""

    def check_finite(self, grads: list[tf.Tensor]) -> tf.Tensor:
        overflowed = 1 - tf.cast(super().check_finite(grads), tf.float32)
        return tf.equal(tf.distribute.get_replica_context().all_reduce("SUM", overflowed), 0)
