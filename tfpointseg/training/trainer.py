"""Trains a model on records and writes its run folder."""

import logging
import math
import os
import sys
from contextlib import closing
from pathlib import Path

import keras
import tensorflow as tf

from tfpointseg import models
from tfpointseg.datasets.dataset import as_text
from tfpointseg.errors import UserError
from tfpointseg.model_file import load_model
from tfpointseg.paths import as_path, in_bucket
from tfpointseg.progress import progress_bar
from tfpointseg.records.records import Records, whole_batch
from tfpointseg.training import fine_tuning
from tfpointseg.training.checkpoint import Checkpoint
from tfpointseg.training.checkpointer import Checkpointer
from tfpointseg.training.config import TrainingConfig
from tfpointseg.training.losses import PointCrossentropy
from tfpointseg.training.metrics import MeanIoU
from tfpointseg.training.optimizers import create_optimizer
from tfpointseg.training.reporter import Reporter
from tfpointseg.training.run_writer import RunWriter
from tfpointseg.training.runs import RunInfo
from tfpointseg.training.schedule import Schedule
from tfpointseg.training.strategies import Workers, choose_strategy

logger = logging.getLogger(__name__)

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
    strategy: str | tf.distribute.Strategy = "auto",
    start_from: str | os.PathLike[str] | None = None,
) -> models.SegmentationModel:
    """Trains a model and saves the run in `output`, or resumes the unfinished run that is there.

    Args:
        records: What to learn from.
        output: The run folder. Only the chief of a cluster reads and writes it.
        config: The model and the recipe.
        epochs: Passes over the data. The model of the epoch with the best val mIoU is kept.
        minutes: Train for this long instead, without validation. The final model is kept.
        seed: Of the first weights and the crops.
        strategy: `"auto"`, `"mirrored"`, `"multi-worker"`, or a `tf.distribute` strategy.
        start_from: A run or `.keras` file to fine-tune.

    Returns:
        The model that was saved.
    """
    if epochs is not None and minutes is not None:
        raise UserError("Give --epochs or --minutes, not both.")
    if epochs is None and minutes is None:
        epochs = DEFAULT_EPOCHS
    if not 0 < (epochs or minutes or 0) < math.inf:
        raise UserError("--epochs and --minutes take a finite number above zero.")
    workers = Workers(choose_strategy(strategy) if isinstance(strategy, str) else strategy)
    source = None if start_from is None else load_model(start_from)
    info = RunInfo(
        config=_settle(config or TrainingConfig(), source, workers.strategy),
        seed=seed,
        epochs=epochs,
        minutes=minutes,
        start_from=None if start_from is None else _name(as_path(start_from)),
        records=as_text(records.folder),
        records_digest=records.digest(),
        dataset=records.manifest.dataset,
        finished=False,
    )

    with closing(RunWriter(output, info)) as writer, workers.naming_lost_workers(), records.naming_damage():
        keras.utils.set_random_seed(seed)
        with workers.strategy.scope():
            model = _compiled_model(records, info.config)
        if source is not None:
            fine_tuning.reuse_weights(source, model)
        checkpoint = Checkpoint()
        if saved := workers.ask_chief(writer.claim):
            checkpoint = Checkpoint.parse(saved, writer.checkpoint_path)
            checkpoint.restore(model, writer.checkpoint_path)
            logger.info("Resuming %s after step %d.", writer.folder, checkpoint.position.steps)
        elif source is not None:
            fine_tuning.report_reuse(source.spec, model.spec)
        return _fit(model, records, writer, checkpoint, workers)


def _name(run: Path) -> str:
    return as_text(str(run) if in_bucket(run) else os.path.normpath(run))


def _settle(
    config: TrainingConfig, source: models.SegmentationModel | None, strategy: tf.distribute.Strategy
) -> TrainingConfig:
    """The config as it is really trained, which a resumed run must match."""
    if source is not None:
        config = fine_tuning.inherit_network(source, config)
    recipe = config.recipe.model_copy(update={"batch_size": whole_batch(config.recipe.batch_size, strategy)})
    return config.model_copy(update={"recipe": recipe})


def _compiled_model(records: Records, config: TrainingConfig) -> models.SegmentationModel:
    recipe = config.recipe
    options = (
        config.options if recipe.precision == "float32" else {**config.options, "dtype": recipe.precision}
    )
    model = models.create(config.model, records.spec, config.preset, **options)
    model.compile(
        optimizer=create_optimizer(recipe, model),
        loss=PointCrossentropy(
            records.class_weights(recipe.class_weight_power).tolist(),
            recipe.label_smoothing,
            sets=records.spec.sets,
            crop_weight_power=recipe.crop_weight_power,
        ),
        metrics=[MeanIoU(len(records.spec.classes), sets=records.spec.sets)],
    )
    return model


def _fit(
    model: models.SegmentationModel,
    records: Records,
    writer: RunWriter,
    checkpoint: Checkpoint,
    workers: Workers,
) -> models.SegmentationModel:
    info, position = writer.info, checkpoint.position
    recipe, replicas = info.config.recipe, workers.strategy.num_replicas_in_sync
    steps = max(records.steps_per_epoch(model, recipe.batch_size), _LEAST_STEPS_PER_EPOCH)
    schedule = Schedule(info, steps, position, workers)
    checkpointer = Checkpointer(writer, checkpoint, schedule)
    validated = info.epochs and "val" in records.manifest.splits
    validation = records.dataset("val", model, recipe.batch_size) if validated else None
    logger.info(
        "Training %s (%s weights) on %s, %d crops a step.",
        info.config.model,
        f"{model.count_params():,}",
        f"{replicas} devices" if replicas > 1 else "one device",
        recipe.batch_size,
    )

    with progress_bar("Training", total=1, log_lines=False) as show:
        callbacks = [schedule, checkpointer, Reporter(schedule, show)]
        if workers.is_chief:
            callbacks.append(keras.callbacks.TensorBoard(str(writer.logs), write_graph=False))
        while schedule.progress < 1:
            batches = records.dataset(
                "train",
                model,
                recipe.batch_size,
                seed=(info.seed, position.steps),  # A resumed run draws new crops.
                augmentation=recipe.augmentation,
                balance=recipe.crop_balance,
                endless=True,
            )
            # An epoch that was cut short gets a `fit` of its own, for the steps that it has left.
            done = position.steps % steps
            model.fit(
                batches,
                initial_epoch=schedule.epoch,
                epochs=schedule.epoch + 1 if done else info.epochs or sys.maxsize,
                steps_per_epoch=steps - done,
                validation_data=validation,
                callbacks=callbacks,
                shuffle=False,
                verbose=0,
            )
    result = checkpointer.finish()
    workers.chiefs_number(0)  # No worker leaves before the chief has saved.
    if position.best_epoch:
        logger.info("Kept epoch %d, whose val mIoU was %.3f.", position.best_epoch, position.best_miou)
    logger.info("Trained %d steps in %.0f s.", position.steps, position.seconds)
    return result
