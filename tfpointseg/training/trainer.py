"""Trains a model on records and writes its run folder."""

import logging
import math
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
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
from tfpointseg.training.blueprint import Blueprint, copy_state
from tfpointseg.training.checkpoint import Checkpoint
from tfpointseg.training.checkpointer import Checkpointer
from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.fine_tuning import FineTuning, inherit_network, suited_recipe
from tfpointseg.training.losses import PointCrossentropy
from tfpointseg.training.metrics import MeanIoU
from tfpointseg.training.optimizers import create_optimizer
from tfpointseg.training.reporter import Reporter
from tfpointseg.training.run_writer import RunWriter, check_output
from tfpointseg.training.runs import RunInfo
from tfpointseg.training.schedule import Schedule
from tfpointseg.training.strategies import Workers, choose_strategy

logger = logging.getLogger(__name__)

DEFAULT_EPOCHS = 50
_LEAST_STEPS_PER_EPOCH = 20
_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)

Model = str | type[models.SegmentationModel] | models.SegmentationModel | None


def train(
    records: Records | str | os.PathLike[str],
    output: str | os.PathLike[str],
    config: TrainingConfig | None = None,
    *,
    model: Model = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    epochs: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    strategy: str | tf.distribute.Strategy = "auto",
    start_from: str | os.PathLike[str] | None = None,
    keep_classes: bool = False,
) -> models.SegmentationModel:
    """Trains a model and saves the run in `output`, or resumes the unfinished run that is there.

    Args:
        records: What to learn from, or its folder.
        output: The run folder. Only the chief of a cluster reads and writes it.
        config: The model and the recipe.
        model: In place of the config's: a name, a subclass of `SegmentationModel`, or a model. Training
            starts from that model's weights, and it gets those that are saved.
        callbacks: Keras callbacks. One that sets `stop_training` finishes the run early.
        epochs: Passes over the data. The model of the epoch with the best val mIoU is kept.
        minutes: Train for this long instead, without validation. The final model is kept.
        seed: Of the first weights and the crops.
        strategy: `"auto"`, `"mirrored"`, `"multi-worker"`, or a `tf.distribute` strategy.
        start_from: A run or `.keras` file to fine-tune.
        keep_classes: Whether to keep those of its classes that the records do not label.

    Returns:
        The model that was saved.
    """
    if epochs is not None and minutes is not None:
        raise UserError("Give --epochs or --minutes, not both.")
    if epochs is None and minutes is None:
        epochs = DEFAULT_EPOCHS
    if not 0 < (epochs or minutes or 0) < math.inf:
        raise UserError("--epochs and --minutes take a finite number above zero.")
    if keep_classes and start_from is None:
        raise UserError("--keep-classes keeps those of a start model. Name one with --from.")
    if any(isinstance(callback, _RATE_CALLBACKS) for callback in callbacks):
        raise UserError("The recipe sets the learning rate at each step, so a callback cannot. See `Recipe`.")
    workers = Workers(choose_strategy(strategy) if isinstance(strategy, str) else strategy)
    records = records if isinstance(records, Records) else Records(records)
    given = _model_object(model)
    source = None if start_from is None else load_model(start_from)
    config = config or TrainingConfig()
    blueprint = _blueprint(model, source, config)
    if given:
        records.check_model(given)
        given.build()
    recipe = config.recipe
    recipe = recipe.model_copy(update={"batch_size": whole_batch(recipe.batch_size, workers.strategy)})
    with workers.naming_lost_workers(), records.naming_damage():
        # Before a start model is scored, which takes seconds.
        workers.ask_chief(partial(check_output, as_path(output)))
        tuning = source and FineTuning(source, records, recipe, keep_classes)
        if tuning:  # Unlike processors may round a score differently.
            recipe = suited_recipe(recipe, workers.chiefs_number(tuning.fit))
    info = RunInfo(
        # As it is really trained, which a resumed run must match.
        config=blueprint.describe(config).model_copy(update={"recipe": recipe}),
        seed=seed,
        epochs=epochs,
        minutes=minutes,
        start_from=None if start_from is None else _name(as_path(start_from)),
        keep_classes=keep_classes,
        records=as_text(records.folder),
        records_digest=records.digest(),
        dataset=records.manifest.dataset,
        finished=False,
    )

    with closing(RunWriter(output, info)) as writer, workers.naming_lost_workers(), records.naming_damage():
        weights = tuning.class_weights if tuning else records.class_weights(recipe.class_weight_power)
        keras.utils.set_random_seed(seed)
        with workers.strategy.scope():
            network = blueprint.build((tuning or given or records).spec, recipe.precision)
            if given:
                copy_state(given, network)
            _compile(network, recipe, weights.tolist())
        if tuning:
            tuning.prepare(network)
        checkpoint = Checkpoint()
        if saved := workers.ask_chief(writer.claim):
            checkpoint = Checkpoint.parse(saved, writer.checkpoint_path)
            checkpoint.restore(network, writer.checkpoint_path)
            logger.info("Resuming %s after step %d.", writer.folder, checkpoint.position.steps)
        elif tuning:
            tuning.report(recipe)
        result = _fit(network, records, writer, checkpoint, workers, callbacks, tuning)
    if given:
        given.set_weights(result.get_weights())
    return result


def _name(run: Path) -> str:
    return as_text(str(run) if in_bucket(run) else os.path.normpath(run))


def _model_object(model: object) -> models.SegmentationModel | None:
    if model is None or isinstance(model, str | type):
        return None
    if not isinstance(model, models.SegmentationModel):
        raise UserError(f"Cannot train a {type(model).__name__}. Make it with `models.from_network`.")
    return model


def _blueprint(model: Model, source: models.SegmentationModel | None, config: TrainingConfig) -> Blueprint:
    if given := _model_object(model):
        if source or config.options or config.preset != TrainingConfig().preset:
            raise UserError("A model object is complete. Leave out `start_from`, and the preset and options.")
        return Blueprint.of(given)
    kind = models.model_class(model) if isinstance(model, str | type) else None
    if source:
        return inherit_network(
            source, config.model_copy(update={"model": models.name_of(kind)} if kind else {})
        )
    return Blueprint(kind or models.model_class(config.model), config.preset, config.options)


def _compile(model: models.SegmentationModel, recipe: Recipe, class_weights: list[float]) -> None:
    Blueprint.of(model)  # A model that could not be saved fails now, and not after its training.
    spec = model.spec
    model.compile(
        optimizer=create_optimizer(recipe, model),
        loss=PointCrossentropy(
            class_weights, recipe.label_smoothing, sets=spec.sets, crop_weight_power=recipe.crop_weight_power
        ),
        metrics=[MeanIoU(len(spec.classes), sets=spec.sets)],
    )


def _fit(
    model: models.SegmentationModel,
    records: Records,
    writer: RunWriter,
    checkpoint: Checkpoint,
    workers: Workers,
    own_callbacks: Sequence[keras.callbacks.Callback],
    tuning: FineTuning | None,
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

    def crops(records: Records, model: models.SegmentationModel) -> tf.data.Dataset:
        return records.dataset(
            "train",
            model,
            recipe.batch_size,
            seed=(info.seed, position.steps),  # A resumed run draws new crops.
            augmentation=recipe.augmentation,
            balance=recipe.crop_balance,
            endless=True,
        )

    batches = tuning.mixing(crops) if tuning else crops
    with progress_bar("Training", total=1, log_lines=False) as show:
        callbacks = [schedule, checkpointer, Reporter(schedule, show)]
        if workers.is_chief:
            callbacks.append(keras.callbacks.TensorBoard(str(writer.logs), write_graph=False))
        model.stop_training = False
        while schedule.progress < 1 and not model.stop_training:
            # An epoch that was cut short gets a `fit` of its own, for the steps that it has left.
            done = position.steps % steps
            model.fit(
                batches(records, model),
                initial_epoch=schedule.epoch,
                epochs=schedule.epoch + 1 if done else info.epochs or sys.maxsize,
                steps_per_epoch=steps - done,
                validation_data=validation,
                callbacks=[*callbacks, *own_callbacks],
                shuffle=False,
                verbose=0,
            )
    result = checkpointer.finish()
    workers.chiefs_number(0)  # No worker leaves before the chief has saved.
    if position.best_epoch:
        logger.info("Kept epoch %d, whose val mIoU was %.3f.", position.best_epoch, position.best_miou)
    logger.info("Trained %d steps in %.0f s.", position.steps, position.seconds)
    return result
