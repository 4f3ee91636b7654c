"""A dataset: a schema and the files of each split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from tfpointseg.datasets.areas import AreaSplit
from tfpointseg.datasets.finding import open_scene
from tfpointseg.datasets.layouts import BENCHMARKS
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import UserError
from tfpointseg.io import PointFile


@dataclass(frozen=True)
class Dataset:
    """Labelled point clouds on disk. It can be pickled, and kept as JSON.

    Attributes:
        schema: Its classes and features.
        splits: The absolute paths of `train` and, where they exist, `val` and `test`.
        voxel_size: The user's choice, if there is one.
        areas: Divides the points of files between `train` and `val`.
        benchmark: Its name among the public benchmarks, if the splits are official ones.
    """

    schema: Schema
    splits: dict[str, list[Path]]
    voxel_size: float | None = None
    areas: AreaSplit | None = None
    benchmark: str | None = None

    def files(self, split: str) -> list[PointFile]:
        """The files of a split. Pass their points through `selects`."""
        if split not in self.splits:
            raise UserError(
                f"Dataset '{self.schema.name}' has no {split} split, only {' and '.join(self.splits)}. "
                "Add one to the dataset, or name the files to use."
            )
        files = [open_scene(path, self.schema.reading) for path in self.splits[split]]
        if self.areas and split == "val":
            files = [file for file in files if self.areas.reaches(file.info.bounds)]
            if not files:
                raise UserError(
                    f"No file of dataset '{self.schema.name}' reaches into `val_areas`. "
                    "Give them in the files' coordinates, converted to metres."
                )
        narrow = BENCHMARKS[self.benchmark].narrow if self.benchmark else None
        return [narrow(file, split) for file in files] if narrow else files

    def selects(self, split: str, xyz: np.ndarray) -> np.ndarray | None:
        """bool `[n]`: which points of one of the split's files belong to it; None if all do."""
        return self.areas.selects(split, xyz) if self.areas else None

    def to_dict(self) -> dict:
        """Plain data for JSON."""
        return TypeAdapter(Dataset).dump_python(self, mode="json")

    @staticmethod
    def from_dict(data: dict) -> "Dataset":
        return TypeAdapter(Dataset).validate_python(data)
