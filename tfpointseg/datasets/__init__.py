"""What a dataset is: its scenes, splits, classes and features."""

from tfpointseg.datasets.areas import AreaSplit
from tfpointseg.datasets.dataset import Dataset
from tfpointseg.datasets.drafting import draft_dataset
from tfpointseg.datasets.finding import find_files
from tfpointseg.datasets.layouts import BENCHMARKS, check_submission, write_submission
from tfpointseg.datasets.loading import load_dataset, load_schema
from tfpointseg.datasets.scenes import group_into_scenes
from tfpointseg.datasets.schema import DataSpec, Schema
from tfpointseg.datasets.simulation import simulate_npm3d
from tfpointseg.datasets.simulation.survey import simulate_survey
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
    "simulate_npm3d",
    "simulate_survey",
    "write_submission",
]
