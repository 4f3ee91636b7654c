"""A dataset: a schema and the files of each split."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from pydantic import TypeAdapter

from tfpointseg.datasets.areas import AreaSplit, LabelledAreas
from tfpointseg.datasets.finding import open_scan
from tfpointseg.datasets.layouts import BENCHMARKS
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import UserError
from tfpointseg.io import PointFile
from tfpointseg.paths import as_path

_URI = "file:"


@dataclass(frozen=True)
class Dataset:
    """Labelled point clouds on disk. It can be pickled, and kept as JSON.

    Attributes:
        schema: Its classes and features.
        splits: The absolute paths of `train` and, where they exist, `val` and `test`.
        voxel_size: The user's choice, if there is one.
        areas: Divides the points of files between `train` and `val`.
        benchmark: Its name among the public benchmarks, if the splits are official ones.
        labelled: Where the files are labelled, if not everywhere.
    """

    schema: Schema
    splits: dict[str, list[Path]]
    voxel_size: float | None = None
    areas: AreaSplit | None = None
    benchmark: str | None = None
    labelled: LabelledAreas | None = None

    def files(self, split: str) -> list[PointFile]:
        """The files of a split. Where there are `areas`, those tell which of their points belong to it."""
        if split not in self.splits:
            raise UserError(
                f"Dataset '{self.schema.name}' has no {split} split, only {' and '.join(self.splits)}. "
                "Add one to the dataset, or name the files to use."
            )
        files = [open_scan(path, self.schema.reading) for path in self.splits[split]]
        if self.areas and split == "val":
            files = self.areas.val_files(files)
        narrow = BENCHMARKS[self.benchmark].narrow if self.benchmark else None
        return [narrow(file, split) for file in files] if narrow else files

    def to_dict(self) -> dict:
        """Plain data for JSON."""
        splits = {split: [as_text(str(it)) for it in paths] for split, paths in self.splits.items()}
        return TypeAdapter(Dataset).dump_python(self, mode="json", exclude={"splits"}) | {"splits": splits}

    @staticmethod
    def from_dict(data: dict) -> "Dataset":
        splits = {split: [as_path(_from_text(it)) for it in texts] for split, texts in data["splits"].items()}
        return replace(TypeAdapter(Dataset).validate_python(data | {"splits": {}}), splits=splits)


def as_text(address: str) -> str:
    """JSON is UTF-8 and a file's name need not be, so an unprintable one is kept as a URI."""
    return address if address.isprintable() else _URI + quote(os.fsencode(address))


def _from_text(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text.removeprefix(_URI))) if text.startswith(_URI) else text
