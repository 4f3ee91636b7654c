"""Starts a model from another's weights, whatever its classes, features and voxel size."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from tfpointseg import models
from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.class_names import match_names
from tfpointseg.errors import UserError
from tfpointseg.models import SegmentationModel
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.records.records import Records, label_weights
from tfpointseg.training.blueprint import Blueprint
from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.kept_classes import KeptClasses, with_kept_classes
from tfpointseg.training.matching import has_las_codes, match_classes
from tfpointseg.training.metrics import MeanIoU
from tfpointseg.training.rehearsal import Batches, Rehearsal, code_table

logger = logging.getLogger(__name__)

_SAME_NETWORK = "Leave out --model, --preset and the options that size the network: --from brings its own."
# Crops that hold nothing but the data's own points and labels.
_UNVARIED = Augmentation(hills=0, strays=0, roofs=0, cliffs=0, feature_noise=0, feature_dropout=0, thinning=0)
_SCORED_BATCHES = 24
# The default learning rate is halved for each of these that the start model's mIoU reaches.
_GOOD_FITS = (0.6, 0.7, 0.85)


class FineTuning:
    """A start model, and how it is adapted to new records.

    Attributes:
        spec: Of the new model.
        class_weights: For each of its labels.
        fit: The start model's mIoU on training crops. It is 0 if a class is new, or the recipe sets a rate.
    """

    def __init__(self, source: SegmentationModel, records: Records, recipe: Recipe, keep: bool) -> None:
        self.source, old, new = source, source.spec, records.spec
        self._classes = match_classes(old, new, has_las_codes(records.manifest))
        if recipe.augmentation.feature_dropout:  # Without it, the model would come to depend on them.
            optional = {*old.optional_features, *new.optional_features}
            new = new.model_copy(
                update={"optional_features": tuple(it for it in new.features if it in optional)}
            )
        self.spec = with_kept_classes(old, new, self._classes) if keep else new
        for place, name in list(enumerate(self.spec.classes))[len(new.classes) :]:
            self._classes[place] = old.class_names.index(name)
        self.class_weights = records.class_weights(recipe.class_weight_power)
        self._kept = KeptClasses(old, records, self.spec, self._classes) if keep else None
        self._rehearsal: Rehearsal | None = None
        if self._kept and not self._kept.kept:
            logger.warning("--keep-classes has no effect: the start model has no class left to keep.")
            self._kept = None
        if self._kept:
            self._kept.survey(self._start(), self._crops(records))
            self.class_weights = label_weights(self.spec, self._kept.counts, recipe.class_weight_power)
            if table := code_table(old):
                self._rehearsal = Rehearsal(table, old, self.spec, self._classes)
        self.fit = 0.0 if "learning_rate" in recipe.model_fields_set else self._score(records)

    def prepare(self, model: SegmentationModel) -> None:
        reuse_weights(self.source, model, self._classes)
        if self._kept:
            with model.distribute_strategy.scope():
                start = self._start()
            self._kept.teach(model, start)

    def mixing(self, batches: Batches) -> Batches:
        return partial(self._rehearsal.mix, batches) if self._rehearsal else batches

    def report(self, recipe: Recipe) -> None:
        report_reuse(self.source.spec, self.spec, self._classes)
        if self.fit:
            logger.info(
                "The start model's mIoU on training crops is %.2f, so the learning rate is %g.",
                *(self.fit, recipe.learning_rate),
            )
        if not self._kept:
            return
        for place in self._kept.kept:
            name, places = self.spec.class_names[place], list(self._kept.found_in.get(place, ()))
            if self._rehearsal and place in self._rehearsal.classes:
                places.append("simulated scans")
            if places:
                logger.info("Keeping %s, by its points in: %s.", name, ", ".join(places))
            else:
                logger.warning("%s will fade: the records hold next to none of it. Add scans that do.", name)

    def _crops(self, records: Records) -> tf.data.Dataset:
        # Outside the strategy, so that all workers see the same crops and come to the same result.
        unbuilt = SegmentationModel(self.spec, self.source.window)
        return records.dataset("train", unbuilt, augmentation=_UNVARIED, balance=0, endless=True)

    def _score(self, records: Records) -> float:
        counts = records.manifest.splits["train"].class_counts[: len(records.spec.classes)]
        if any(count and place not in self._classes for place, count in enumerate(counts)):
            return 0.0
        model = Blueprint.of(self.source).build(self.spec)
        reuse_weights(self.source, model, self._classes)
        known = np.isin(np.arange(len(self.spec.classes)), list(self._classes))
        logits = tf.function(lambda inputs: tf.where(known, model(inputs), -1e9), autograph=False)
        miou = MeanIoU(len(known), sets=self.spec.sets)
        for inputs, labels in self._crops(records).take(_SCORED_BATCHES):
            miou.update_state(labels, logits(inputs))
        return float(miou.result())

    def _start(self) -> SegmentationModel:
        """The start model, at its own voxel size, on the new features."""
        spec = self.source.spec.model_copy(update={"features": self.spec.features})
        model = Blueprint.of(self.source).build(spec)
        reuse_weights(self.source, model, match_classes(spec, spec))
        return model


def suited_recipe(recipe: Recipe, fit: float) -> Recipe:
    """Gentler defaults for a start model that fits the records, so that it forgets less."""
    halvings = sum(fit >= good for good in _GOOD_FITS)
    if not halvings:
        return recipe
    settings = recipe.model_dump(exclude_unset=True)
    # Raised ground that is labelled a roof undoes what the start knows of terraces and banks.
    settings["augmentation"] = {"roofs": 0} | settings.get("augmentation", {})
    gentle = {"learning_rate": recipe.learning_rate / 2**halvings, "frozen_norms": 1}
    return Recipe.model_validate(gentle | settings)


def inherit_network(source: SegmentationModel, config: TrainingConfig) -> Blueprint:
    """The network of `source`, wherever `config` names none itself."""
    blueprint, name = Blueprint.of(source), models.name_of(type(source))
    if "model" in config.model_fields_set and config.model != name:
        raise UserError(f"--from holds a {name}, not a {config.model}. {_SAME_NETWORK}")
    if "preset" in config.model_fields_set:
        return blueprint._replace(preset=config.preset, options=config.options)
    return blueprint._replace(options=blueprint.options | config.options)


def reuse_weights(source: SegmentationModel, model: SegmentationModel, classes: Mapping[int, int]) -> None:
    """Copies every weight that means the same in both models.

    `classes` gives the class of `source` for each of `model` that has one; the others keep their random
    start. Features are matched by name. A new one starts with no influence, so the model begins by seeing
    what `source` sees.
    """
    if len(source.weights) != len(model.weights):
        raise UserError(f"--from holds a network with other layers. {_SAME_NETWORK}")
    old, new = source.spec, model.spec
    features = match_names(old.features, new.features)
    readers = [] if old.features == new.features else model.feature_kernels
    if old.features != new.features and not readers:
        raise UserError(
            f"--from holds a network that reads only these features: {', '.join(old.features) or 'none'}. "
            "Build the records with those, in that order."
        )

    for theirs, ours in zip(source.weights, model.weights, strict=True):
        value = theirs.numpy()
        if any(ours is weight for weight in model.classifier.weights):
            value = _carry_rows(value.T, ours.numpy().T, classes).T
        elif any(ours is reader for reader in readers):
            # Derived channels follow the features, and those that every such model has come last.
            derived = min(len(value) - len(old.features), ours.shape[0] - len(new.features))
            rows = features | {-place: -place for place in range(1, derived + 1)}
            value = _carry_rows(value, np.zeros(ours.shape, value.dtype), rows)
        _check_shapes(value.shape, tuple(ours.shape))
        ours.assign(value)


def report_reuse(old: DataSpec, new: DataSpec, classes: Mapping[int, int]) -> None:
    logger.info("Reused every hidden layer of the model for %s.", old.name)
    _report("Classes", old.class_names, new.class_names, classes)
    _report("Features", old.features, new.features, match_names(old.features, new.features))
    if old.voxel_size != new.voxel_size:
        logger.info(
            "Voxels were %g m and are now %g m, so the reused layers see objects at %.2f times their size.",
            *(old.voxel_size, new.voxel_size, old.voxel_size / new.voxel_size),
        )


def _carry_rows(old: np.ndarray, new: np.ndarray, rows: Mapping[int, int]) -> np.ndarray:
    _check_shapes(old.shape[1:], new.shape[1:])
    new[list(rows)] = old[list(rows.values())]
    return new


def _check_shapes(old: tuple[int, ...], new: tuple[int, ...]) -> None:
    if old != new:
        raise UserError(f"--from holds a network of another size. {_SAME_NETWORK}")


def _report(title: str, old: Sequence[str], new: Sequence[str], matches: Mapping[int, int]) -> None:
    groups = {
        "reused": [
            new[at] if new[at] == old[was] else f"{old[was]} as {new[at]}" for at, was in matches.items()
        ],
        "new": [name for place, name in enumerate(new) if place not in matches],
        "dropped": [name for place, name in enumerate(old) if place not in matches.values()],
    }
    if parts := [f"{fate}: {', '.join(names)}" for fate, names in groups.items() if names]:
        logger.info("%s %s.", title, "; ".join(parts))
