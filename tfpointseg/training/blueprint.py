"""What a run builds its model from."""

import hashlib
import inspect
import json
from typing import Any, NamedTuple

import keras

from tfpointseg import models
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError
from tfpointseg.models import SegmentationModel
from tfpointseg.training.config import TrainingConfig

_NOT_OPTIONS = ("name", "trainable", "dtype", "spec")
# Keras numbers layers as they are made, so these differ between two copies of one network.
_NUMBERED = ("name", "keras_history", "input_layers", "output_layers", "shared_object_id")


class Blueprint(NamedTuple):
    """A model's class, and the preset and options that it is made with."""

    kind: type[SegmentationModel]
    preset: str
    options: dict[str, Any]

    @classmethod
    def of(cls, model: SegmentationModel) -> "Blueprint":
        kind, config = type(model), model.get_config()
        named = [it for it in inspect.signature(kind).parameters.values() if it.kind != it.VAR_KEYWORD]
        if lost := [it.name for it in named if it.name not in config and it.kind != it.VAR_POSITIONAL]:
            raise UserError(
                f"{kind.__name__}.get_config does not return {', '.join(lost)}, so a saved model would lose "
                "that. Add it to what `super().get_config()` gives."
            )
        options = {key: value for key, value in config.items() if key not in _NOT_OPTIONS}
        return cls(kind, next(iter(kind.presets)), options)

    def build(self, spec: DataSpec, precision: str = "float32") -> SegmentationModel:
        dtype = {} if precision == "float32" else {"dtype": precision}
        return models.create(self.kind, spec, self.preset, **self.options | dtype)

    def describe(self, config: TrainingConfig) -> TrainingConfig:
        """`config` with this network, for `run.json`. A Keras object among the options gives its hash."""
        options = {key: _digest(value) if _is_object(value) else value for key, value in self.options.items()}
        return config.model_copy(update={"model": models.name_of(self.kind), "options": options})


def copy_state(source: keras.Model, target: keras.Model) -> None:
    """The weights, and which of them are frozen."""
    target.set_weights(source.get_weights())
    for theirs, ours in zip(source._flatten_layers(), target._flatten_layers(), strict=True):
        ours.trainable = theirs.trainable
    for theirs, ours in zip(source.weights, target.weights, strict=True):
        ours.trainable = theirs.trainable


def _is_object(value: Any) -> bool:
    return isinstance(value, dict) and "class_name" in value


def _digest(config: dict[str, Any]) -> str:
    def unnumbered(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in fields.items() if key not in _NUMBERED}

    plain = json.loads(json.dumps(config), object_hook=unnumbered)
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:16]
