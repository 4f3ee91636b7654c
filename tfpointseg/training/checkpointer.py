import math
from functools import cached_property
from typing import Any

import keras
import numpy as np

from tfpointseg.errors import UserError
from tfpointseg.models import SegmentationModel
from tfpointseg.training.checkpoint import Checkpoint
from tfpointseg.training.run_writer import RunWriter
from tfpointseg.training.schedule import Schedule


class Checkpointer(keras.callbacks.Callback):
    """Saves checkpoints and the best model, and stops a run that diverges before it saves over them.

    It runs on every worker, so that all stop together, but only the chief writes.
    """

    def __init__(self, writer: RunWriter, checkpoint: Checkpoint, schedule: Schedule) -> None:
        super().__init__()
        self.writer = writer
        self.checkpoint = checkpoint
        self.position = checkpoint.position
        self.schedule = schedule
        self._writes = schedule.workers.is_chief
        self._interval = schedule.interval(times=5, longest=60)
        self._saved_at = self.position.seconds
        self._saved_epoch: int | None = None

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise self._divergence()
        # A run that resumed from the last step of an epoch would skip that epoch's validation.
        ends_epoch = self.position.steps % self.schedule.steps_per_epoch == 0
        due = self.position.seconds - self._saved_at >= self._interval
        if due and not ends_epoch and self.schedule.progress < 1:
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not math.isfinite(logs.get("val_loss", 0)):
            raise self._divergence()
        if "val_miou" in logs and logs["val_miou"] >= (self.position.best_miou or 0):
            self.position.best_miou, self.position.best_epoch = float(logs["val_miou"]), epoch + 1
            self.checkpoint.best_weights = self._finite_weights()
        if self.schedule.total_steps and self.schedule.progress < 1:
            self._save()

    def finish(self) -> SegmentationModel:
        """Saves and returns the best model, or the final one if the run was not validated."""
        self._plain_model.set_weights(self.checkpoint.best_weights or self._finite_weights())
        if self._writes:
            self.writer.save_model(self._plain_model)
            self.writer.finish(self.position)
        return self._plain_model

    @cached_property
    def _plain_model(self) -> SegmentationModel:
        """A copy in float32, without optimiser or strategy: a third of the size, and fast anywhere."""
        return type(self.model).from_config({**self.model.get_config(), "dtype": "float32"})

    def _save(self) -> None:
        weights = self._finite_weights()
        self._saved_at = self.position.seconds
        if not self._writes:
            return
        self.checkpoint.capture(self.model)
        self.writer.save_checkpoint(self.checkpoint)
        if self.position.best_epoch is None or self.position.best_epoch != self._saved_epoch:
            self._plain_model.set_weights(self.checkpoint.best_weights or weights)
            self.writer.save_model(self._plain_model)
            self._saved_epoch = self.position.best_epoch

    def _finite_weights(self) -> list[np.ndarray]:
        weights = self.model.get_weights()
        if not all(np.isfinite(weight).all() for weight in weights):
            raise self._divergence()
        return weights

    def _divergence(self) -> UserError:
        cause = f"Training diverged at step {self.position.steps}: the loss or a weight is not finite."
        remedy = "a lower `learning_rate` in --config"
        if self.schedule.recipe.precision == "mixed_float16":
            remedy += ", or with --precision mixed_bfloat16"
        if not self._saved_at:
            return UserError(f"{cause} Nothing was saved yet. Train with {remedy}.")
        return UserError(
            f"{cause} {self.writer.model_path} is the last good model. "
            f"Go on with `--from {self.writer.folder}`, another --output and {remedy}."
        )
