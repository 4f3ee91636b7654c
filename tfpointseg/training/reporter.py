import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import keras

from tfpointseg.training.schedule import Schedule

logger = logging.getLogger(__name__)


class Reporter(keras.callbacks.Callback):
    """Moves the progress bar, and logs a line for each counted epoch and at least one a minute."""

    def __init__(self, schedule: Schedule, show: Callable[..., None]) -> None:
        super().__init__()
        self.schedule = schedule
        self.show = show
        self._interval = schedule.interval(times=10, longest=60)
        self._logged_at = schedule.position.seconds

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.show(completed=self.schedule.progress, note=_scores(logs))
        if self.schedule.position.seconds - self._logged_at >= self._interval:
            self._log(f"step {self.schedule.position.steps}", logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.schedule.total_steps:
            self._log(f"epoch {epoch + 1}", logs)

    def _log(self, place: str, logs: dict[str, float]) -> None:
        progress, self._logged_at = self.schedule.progress, self.schedule.position.seconds
        left = timedelta(seconds=round(self._logged_at * (1 - progress) / progress))
        logger.info("%s (%.0f%%, %s left): %s", place, 100 * progress, left, _scores(logs))


def _scores(logs: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in logs.items())
