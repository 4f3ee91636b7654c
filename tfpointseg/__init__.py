"""Semantic segmentation of 3D scans with TensorFlow and Keras.

Public names are imported on first use, so that commands which need no TensorFlow start at once.
"""

import importlib
from typing import Any

import wrapt

from tfpointseg import quiet, saved_classes

__version__ = "0.1.0"

quiet.silence_tensorflow_import()
wrapt.register_post_import_hook(saved_classes.register, "keras")

_MODULES = {
    "datasets": "datasets",
    "io": "io",
    "layers": "layers",
    "losses": "training.losses",
    "metrics": "training.metrics",
    "models": "models",
    "ops": "ops",
    "simulation": "simulation",
    "viz": "viz",
}
_OBJECTS = {
    "Records": "records.records",
    "Segmenter": "inference.segmenter",
    "TrainingConfig": "training.config",
    "build_records": "pipelines.build",
    "export": "serving",
    "inspect_model": "model_card",
    "load_model": "model_file",
    "train": "training.trainer",
}

__all__ = [*_MODULES, *_OBJECTS]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"tfpointseg.{_MODULES[name]}")
    if name in _OBJECTS:
        return getattr(importlib.import_module(f"tfpointseg.{_OBJECTS[name]}"), name)
    raise AttributeError(f"module 'tfpointseg' has no attribute {name!r}")
