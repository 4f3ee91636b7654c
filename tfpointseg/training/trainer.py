"""Trains a model on records and writes its run folder."""

import os
import sys
from pathlib import Path

import keras

from tfpointseg import models
from tfpointseg.errors import FileError, UserError
from tfpointseg.progress import progress_bar
from tfpointseg.records.records import Records
from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.losses import PointCrossentropy
from tfpointseg.training.metrics import MeanIoU
from tfpointseg.training.runs import RunInfo, save_run
from tfpointseg.training.schedule import Schedule

DEFAULT_EPOCHS = 50
_LEAST_STEPS_PER_EPOCH = 20


def train(
    records: Records,
    output: str | os.PathLike[str],
    config: TrainingConfig | None = None,
    *,
    epochs: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> models.SegmentationModel:
    """Trains for `epochs` passes over the data or for `minutes`, and saves the run in `output`."""
    if epochs is not None and minutes is not None:
        raise UserError("Give --epochs or --minutes, not both.")
    folder, config = Path(output), config or TrainingConfig()
    if folder.exists() and any(folder.iterdir()):
        raise FileError(folder, "is not empty. Choose another --output.")
    if minutes is None:
        epochs = epochs or DEFAULT_EPOCHS
    recipe, val = config.recipe, records.manifest.splits.get("val")
    info = RunInfo(
        config=config,
        seed=seed,
        epochs=epochs,
        minutes=minutes,
        records=records.folder,
        dataset=records.manifest.dataset,
    )

    keras.utils.set_random_seed(seed)
    model = models.create(config.model, records.spec, config.preset, **config.options)
    model.compile(
        optimizer=_optimizer(recipe, model),
        loss=PointCrossentropy(records.class_weights(recipe.class_weight_power), recipe.label_smoothing),
        metrics=[MeanIoU(len(records.spec.classes))],
    )
    batches = records.dataset(
        "train",
        model,
        recipe.batch_size,
        seed=seed,
        augmentation=recipe.augmentation,
        balance=recipe.crop_balance,
        endless=True,
    )
    steps = max(records.steps_per_epoch(model, recipe.batch_size), _LEAST_STEPS_PER_EPOCH)
    with progress_bar("Training", total=1) as show:
        schedule = Schedule(recipe, epochs and epochs * steps, minutes and 60 * minutes, show)
        model.fit(
            batches,
            epochs=epochs or sys.maxsize,
            steps_per_epoch=steps,
            validation_data=records.dataset("val", model) if val and epochs else None,
            callbacks=[schedule, keras.callbacks.TensorBoard(str(folder / "logs"), write_graph=False)],
            shuffle=False,
            verbose=0,
        )
    save_run(folder, model, info.model_copy(update={"steps": schedule.steps, "seconds": schedule.seconds}))
    return model


def _optimizer(recipe: Recipe, model: keras.Model) -> keras.optimizers.Optimizer:
    kind = {"adamw": keras.optimizers.AdamW, "sgd": keras.optimizers.SGD}[recipe.optimizer]
    optimizer = kind(recipe.learning_rate, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay([weight for weight in model.trainable_weights if weight.ndim < 2])
    return optimizer
