"""What a dataset is: its scenes, splits, classes and features."""

from typing import Any

import tfpointseg
from tfpointseg.datasets.areas import AreaSplit
from tfpointseg.datasets.dataset import Dataset
from tfpointseg.datasets.drafting import draft_dataset
from tfpointseg.datasets.finding import find_files
from tfpointseg.datasets.layouts import BENCHMARKS, check_submission, write_submission
from tfpointseg.datasets.loading import load_dataset, load_schema
from tfpointseg.datasets.scenes import group_into_scenes
from tfpointseg.datasets.schema import DataSpec, Schema
from tfpointseg.datasets.voxel_size import choose_voxel_size

__all__ = [
    "BENCHMARKS",
    "AreaSplit",
    "DataSpec",
    "Dataset",
    "Schema",
    "check_submission",
    "choose_voxel_size",
    "draft_dataset",
    "find_files",
    "group_into_scenes",
    "load_dataset",
    "load_schema",
    "write_submission",
]


def __getattr__(name: str) -> Any:
    # Lazily, since `simulation` imports this package.
    if name in ("simulate_npm3d", "simulate_survey"):
        return getattr(tfpointseg.simulation, name)
    raise AttributeError(f"module 'tfpointseg.datasets' has no attribute {name!r}")
