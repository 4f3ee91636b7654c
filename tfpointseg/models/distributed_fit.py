"""What Keras 3 lacks to `fit` padded, masked batches on several devices or workers."""

from typing import Any

import keras
import tensorflow as tf


def spans_workers(strategy: tf.distribute.Strategy) -> bool:
    """Whether other processes hold some of the replicas."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return False
    return strategy.num_replicas_in_sync > len(strategy.extended.worker_devices)


class DistributedFit(keras.Model):
    """A Keras model whose `fit` and `evaluate` work under both mirrored strategies."""

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._reducible(super().train_step(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._reducible(super().test_step(data))

    def _reducible(self, logs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        # Between workers Keras averages each log along axis 0, which a scalar does not have.
        if spans_workers(self.distribute_strategy):
            return tf.nest.map_structure(lambda value: tf.expand_dims(value, 0), logs)
        return logs

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras averages the replicas' first batches to learn their shapes. One replica's batch will do.
        if self._distribute_strategy is None or not any(self._get_unbuilt_components()):
            return
        if iterator is not None:
            _, _, batches = next(iter(iterator))
            data_batch = self.distribute_strategy.experimental_local_results(next(batches))[0]
        super()._maybe_symbolic_build(data_batch=data_batch)
