"""Lets Keras load this package's classes after a bare `import tfpointseg`, which imports no TensorFlow."""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

SAVED_CLASSES = {
    "layers": [
        "ADConv",
        "CellStem",
        "ColumnContext",
        "FeatureEncoder",
        "FeaturePropagation",
        "GridStage",
        "OrientationEncoding",
        "PointBatchNorm",
        "PointDense",
        "PointHead",
        "PointSIFT",
        "SAGC",
        "SetAbstraction",
    ],
    "models": ["ADConvnetSAGC", "GridNet", "PointNet2", "PointSIFTNet", "SiteNet"],
    "training.losses": ["PointCrossentropy"],
    "training.metrics": ["MeanIoU"],
}


@dataclass(frozen=True)
class _ImportedOnLoad:
    """Holds a class's place in Keras's registry until importing the class replaces it."""

    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(f"tfpointseg.{self.module}"), self.name).from_config(config)


def register(keras: ModuleType) -> None:
    registry = keras.saving.get_custom_objects()
    for module, names in SAVED_CLASSES.items():
        for name in names:
            registry.setdefault(f"tfpointseg>{name}", _ImportedOnLoad(module, name))
