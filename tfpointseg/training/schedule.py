import logging
import time
from collections.abc import Callable
from typing import Any

import keras

from tfpointseg.training.config import Recipe

logger = logging.getLogger(__name__)


class Schedule(keras.callbacks.Callback):
    """Fits the learning rate to a budget of steps or seconds, shows progress, and stops at its end.

    The clock starts after the first step, which traces the graph.
    """

    def __init__(
        self, recipe: Recipe, total_steps: int | None, total_seconds: float | None, show: Callable[..., None]
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.total_steps = total_steps
        self.total_seconds = total_seconds
        self.show = show
        self.steps = 0
        self.seconds = 0.0
        self._epoch = 0
        self._started: float | None = None

    @property
    def progress(self) -> float:
        return (
            self.seconds / self.total_seconds if self.total_seconds else self.steps / (self.total_steps or 1)
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.recipe.rate_at(self.progress, self._epoch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._started = self._started or time.monotonic()
        self.seconds = time.monotonic() - self._started
        self.steps += 1
        self.show(completed=self.progress, note=f"loss {logs['loss']:.3f}, mIoU {logs['miou']:.3f}")
        if self.progress >= 1:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in logs.items())
        logger.info("epoch %d (%.0f%%): %s", epoch + 1, 100 * min(self.progress, 1), scores)
