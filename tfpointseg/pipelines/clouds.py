"""Builds records from arrays, by the same pipeline as from files."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from tfpointseg.datasets import Dataset, DataSpec, Schema
from tfpointseg.datasets.layouts.base import BenchmarkScan
from tfpointseg.errors import FileError, UserError, needing_temporary_room
from tfpointseg.inference.arrays import Cloud, labelled_clouds
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile
from tfpointseg.pipelines.build import build_records

# Metres. Until the voxel size is measured, coordinates must be precise enough for a fine one.
_FINE_VOXEL = 0.04


def build_from_clouds(
    splits: Mapping[str, Sequence[Cloud]],
    output: str | os.PathLike[str],
    voxel_size: float | None,
    schema: dict[str, Any],
) -> None:
    """`schema` holds the fields of a `Schema`. Its features are by default those of the first cloud."""
    for split, clouds in splits.items():
        if not isinstance(clouds, Sequence) or not all(isinstance(cloud, Mapping) for cloud in clouds):
            raise UserError(f"Expected `{split}` to be a list of dicts of `xyz`, `labels` and any features.")
    if not splits["train"]:
        raise UserError("`train` is empty. Give it at least one cloud.")
    features = [name for name in splits["train"][0] if name not in ("xyz", "labels")]
    fields = {"name": "arrays", "features": features, **schema}
    try:
        spec = DataSpec(**fields, voxel_size=_FINE_VOXEL if voxel_size is None else voxel_size)
        checked = Schema(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{'.'.join(map(str, problem['loc'])) or 'Bad classes'}: {problem['msg']}") from error

    with tempfile.TemporaryDirectory() as scratch:
        scans: dict[str, list[PointFile]] = {}
        for split, clouds in splits.items():
            for number, file in enumerate(labelled_clouds(clouds, [spec])[0]):
                scan = _StoredCloud(f"{split}[{number}]", file, spec, Path(scratch))
                scans.setdefault(split, []).append(scan)
        build_records(_Clouds(checked, {split: [] for split in scans}, voxel_size, scans=scans), output)


@dataclass(frozen=True)
class _Clouds(Dataset):
    scans: dict[str, list[PointFile]] = field(default_factory=dict)

    def files(self, split: str) -> list[PointFile]:
        return self.scans[split]

    def to_dict(self) -> dict:
        # No file outlives the build, so a run knows no val split to evaluate on.
        return Dataset(self.schema, {"train": []}, self.voxel_size).to_dict()


class _StoredCloud(BenchmarkScan):
    """A cloud that waits on disk, because Beam copies whatever it hands to a worker."""

    def __init__(self, name: str, file: PointFile, spec: DataSpec, scratch: Path) -> None:
        super().__init__(name)
        self._header, self._features, self._folder = file.info, spec.features, scratch / name
        if missing := file.missing_features(spec.features):
            raise FileError(name, f"lacks {', '.join(missing)}. Give NaN for it, or name the `features`.")
        for whole in file.chunks(spec.features, max(file.info.points, 1)):
            assert whole.codes is not None
            _check_codes(name, whole.codes, spec)
            with needing_temporary_room():
                self._folder.mkdir()
                for part in ("xyz", "features", "codes"):
                    np.save(self._folder / part, getattr(whole, part))

    @staticmethod
    def recognises(path: Path) -> bool:
        return False

    def read_info(self) -> FileInfo:
        return self._header

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        columns = self.feature_columns(features, self._features)
        for start in range(0, self._header.points, size):
            xyz, table, codes = (
                np.array(np.load(self._folder / f"{part}.npy", mmap_mode="r")[start : start + size])
                for part in ("xyz", "features", "codes")
            )
            yield Chunk(xyz, table.take(columns, axis=1), codes)

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        raise TypeError("Arrays have no labelled copy.")


def _check_codes(name: str, codes: np.ndarray, spec: DataSpec) -> None:
    try:
        spec.class_indices(codes, name)
    except FileError as error:
        raise FileError(name, error.problem.replace(" in the dataset file", "")) from None
