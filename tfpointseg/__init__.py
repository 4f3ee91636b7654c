"""Semantic segmentation of 3D scans with TensorFlow and Keras.

Public names are imported on first use, so that commands which need no TensorFlow start at once.
"""

import importlib
import sys
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "datasets": "datasets",
    "errors": "errors",
    "io": "io",
    "layers": "layers",
    "losses": "training.losses",
    "metrics": "training.metrics",
    "models": "models",
    "ops": "ops",
    "serving": "serving",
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


def __dir__() -> list[str]:
    return ["__version__", *__all__]


if "keras" in sys.modules:
    # Keras loads a saved class only once its module is imported, which now costs little.
    for _name in ("models", "losses", "metrics"):
        __getattr__(_name)
