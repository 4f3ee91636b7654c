import time
from typing import Any

import keras

from tfpointseg.layers import PointBatchNorm
from tfpointseg.training.checkpoint import Position
from tfpointseg.training.runs import RunInfo
from tfpointseg.training.strategies import Workers


class Schedule(keras.callbacks.Callback):
    """Advances `position`, fits the learning rate to the run's epochs or minutes, and stops at their end.

    The clock starts after the first step, which traces the graph. All workers go by the chief's clock,
    so they use the same rate and stop at the same step.
    """

    def __init__(self, info: RunInfo, steps_per_epoch: int, position: Position, workers: Workers) -> None:
        super().__init__()
        self.recipe = info.config.recipe
        self.steps_per_epoch = steps_per_epoch
        self.total_steps = (info.epochs or 0) * steps_per_epoch
        self.total_seconds = 60 * (info.minutes or 0)
        self.position = position
        self.workers = workers
        self._started: float | None = None
        self._frozen = False

    @property
    def progress(self) -> float:
        if self.total_seconds:
            return min(self.position.seconds / self.total_seconds, 1)
        return self.position.steps / self.total_steps

    @property
    def epoch(self) -> int:
        """The number of finished epochs."""
        return self.position.steps // self.steps_per_epoch

    def interval(self, times: int, longest: float) -> float:
        """Seconds between things that happen `times` in a timed run, but at least every `longest` seconds."""
        return min(self.total_seconds / times or longest, longest)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.recipe.rate_at(self.progress, self.epoch)
        if self.progress >= 1 - self.recipe.frozen_norms and not self._frozen:
            self._freeze_norms()

    def _freeze_norms(self) -> None:
        """A few unlike crops give other statistics than prediction uses, so the network ends on those."""
        self._frozen = True
        for layer in self.model._flatten_layers():
            if isinstance(layer, PointBatchNorm):
                layer.frozen = True
        self.model.make_train_function(force=True)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        now = time.monotonic()
        if self._started is None:
            self._started = now - self.position.seconds
        self.position.seconds = self.workers.chiefs_number(now - self._started)
        self.position.steps += 1
        if self.progress >= 1:
            self.model.stop_training = True
