"""What a dataset is: its scenes, splits, classes and features."""

from tfpointseg.datasets.schema import DataSpec, Schema

__all__ = ["DataSpec", "Schema"]
