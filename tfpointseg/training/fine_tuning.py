"""Starts a model from another's weights, whatever its classes, features and voxel size."""

import logging
from collections.abc import Sequence

import numpy as np

from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError
from tfpointseg.models import MODELS, SegmentationModel
from tfpointseg.training.config import TrainingConfig

logger = logging.getLogger(__name__)

_NOT_OPTIONS = ("name", "trainable", "dtype", "spec")
# `inspect` gives LAS code 1 the standard's name, where the bundled model says "other".
_SYNONYMS = {"unclassified": "other"}
_SAME_NETWORK = "Leave out --model, --preset and the options that size the network: --from brings its own."


def inherit_network(source: SegmentationModel, config: TrainingConfig) -> TrainingConfig:
    """`config` with the network of `source`, wherever it names none itself."""
    name = next((name for name, kind in MODELS.items() if type(source) is kind), None)
    if name is None or ("model" in config.model_fields_set and config.model != name):
        raise UserError(
            f"--from holds a {name or type(source).__name__}, not a {config.model}. {_SAME_NETWORK}"
        )
    options = {key: value for key, value in source.get_config().items() if key not in _NOT_OPTIONS}
    if "preset" in config.model_fields_set:
        options = {}
    return config.model_copy(update={"model": name, "options": options | config.options})


def reuse_weights(source: SegmentationModel, model: SegmentationModel) -> None:
    """Copies every weight that means the same in both models.

    Classes and features are matched by name. A new class keeps its random start. A new feature starts
    with no influence, so the model begins by seeing what `source` sees.
    """
    if len(source.weights) != len(model.weights):
        raise UserError(f"--from holds a network with other layers. {_SAME_NETWORK}")
    old, new = source.spec, model.spec
    classes, features = _matches(old.class_names, new.class_names), _matches(old.features, new.features)
    readers = model.feature_kernels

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


def report_reuse(old: DataSpec, new: DataSpec) -> None:
    logger.info("Reused every hidden layer of the model for %s.", old.name)
    _report("Classes", old.class_names, new.class_names)
    _report("Features", old.features, new.features)
    if old.voxel_size != new.voxel_size:
        logger.info(
            "Voxels were %g m and are now %g m, so the reused layers see objects at %.2f times their size.",
            *(old.voxel_size, new.voxel_size, old.voxel_size / new.voxel_size),
        )


def _matches(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each place in `new`, that of the same name in `old`."""
    names = [name if name in old or _SYNONYMS.get(name) in new else _SYNONYMS.get(name) for name in new]
    return {place: old.index(name) for place, name in enumerate(names) if name in old}


def _carry_rows(old: np.ndarray, new: np.ndarray, rows: dict[int, int]) -> np.ndarray:
    _check_shapes(old.shape[1:], new.shape[1:])
    new[list(rows)] = old[list(rows.values())]
    return new


def _check_shapes(old: tuple[int, ...], new: tuple[int, ...]) -> None:
    if old != new:
        raise UserError(f"--from holds a network of another size. {_SAME_NETWORK}")


def _report(title: str, old: Sequence[str], new: Sequence[str]) -> None:
    matches = _matches(old, new)
    groups = {
        "reused": [new[place] for place in matches],
        "new": [name for place, name in enumerate(new) if place not in matches],
        "dropped": [name for place, name in enumerate(old) if place not in matches.values()],
    }
    if parts := [f"{fate}: {', '.join(names)}" for fate, names in groups.items() if names]:
        logger.info("%s %s.", title, "; ".join(parts))
