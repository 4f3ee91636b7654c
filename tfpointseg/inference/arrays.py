"""Labels points that are already in memory, with the checks that a file gets."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError
from tfpointseg.inference.codes import written_codes
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.input_checks import as_scans, check_features, check_header, report_absent
from tfpointseg.inference.labelling import label_scenes
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.scene import Scene
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import CHUNK_SIZE, Chunk, FileInfo, Labels, PointFile
from tfpointseg.io.batches import finite_bounds
from tfpointseg.io.fields import COLOURS
from tfpointseg.io.units import in_degrees, looks_like_degrees

Features = ArrayLike | Mapping[str, ArrayLike] | None
Cloud = Mapping[str, ArrayLike]


def predict_arrays(
    labeller: WindowLabeller, xyz: ArrayLike, features: Features, inputs: InputOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's class code and confidence."""
    spec = labeller.spec
    xyz = _positions(xyz, spec)
    columns = _columns(features, len(xyz), spec)
    (scan,) = as_scans([_Arrays(xyz, columns)], Coding(spec), inputs)
    # NaN throughout is how a caller says that a feature is missing.
    scan.without |= {name for name, column in columns.items() if np.isnan(column).all()}
    check_header(scan)
    report_absent([check_features(scan)])
    scene = Scene([scan], labeller.window.grid(spec.voxel_size))
    classes, confidence = [np.empty(0, np.int16)], [np.empty(0, np.float32)]
    with label_scenes(labeller, [scene], [scan], show_progress=False) as labelled:
        for _, predictions in labelled:
            for prediction in predictions:
                classes.append(prediction.classes)
                confidence.append(prediction.confidence)
    return written_codes(np.concatenate(classes), spec).astype(np.int64), np.concatenate(confidence)


def labelled_clouds(clouds: Sequence[Cloud], specs: Sequence[DataSpec]) -> tuple[list[PointFile], list[str]]:
    """The clouds as files for these models, and the features that are NaN throughout."""
    files: list[PointFile] = []
    missing = {name for spec in specs for name in spec.features}
    for number, cloud in enumerate(clouds):
        if not isinstance(cloud, Mapping) or not {"xyz", "labels"} <= cloud.keys():
            raise UserError(f"Expected cloud {number} to be a dict of `xyz`, `labels` and any features.")
        xyz = _positions(cloud["xyz"], specs[0])
        columns = {name: it for spec in specs for name, it in _columns(cloud, len(xyz), spec).items()}
        missing &= {name for name, column in columns.items() if np.isnan(column).all()}
        labels = np.asarray(cloud["labels"]).ravel()
        if labels.size != len(xyz) or labels.dtype.kind not in "biuf" or (labels != labels.round()).any():
            raise UserError(
                f"Expected a whole class code for each of the {len(xyz):,} points of cloud {number}."
            )
        files.append(_Arrays(xyz, columns, labels.astype(np.int64), f"cloud {number}"))
    return files, sorted(missing)


class _Arrays(PointFile):
    def __init__(
        self,
        xyz: np.ndarray,
        columns: Mapping[str, np.ndarray],
        codes: np.ndarray | None = None,
        name: str = "xyz",
    ) -> None:
        super().__init__(name)
        self._xyz, self._columns, self._codes = xyz, columns, codes

    @property
    def members(self) -> list[Path]:
        return []

    def read_info(self) -> FileInfo:
        bounds = finite_bounds([self._xyz])
        if len(self._xyz) > 100 and looks_like_degrees(bounds):
            raise in_degrees(self.path, "judging by their range")
        features, labelled = tuple(self._columns), self._codes is not None
        return FileInfo(len(self._xyz), bounds, units_known=True, features=features, has_labels=labelled)

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        for start in range(0, len(self._xyz), size):
            xyz = np.ascontiguousarray(self._xyz[start : start + size], np.float64)
            table = np.empty((len(xyz), len(features)), np.float32)
            for column, name in enumerate(features):
                table[:, column] = self._columns[name][start : start + size]
            yield Chunk(xyz, table, None if self._codes is None else self._codes[start : start + size])

    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        raise TypeError("Arrays have no labelled copy.")


def _positions(xyz: ArrayLike, spec: DataSpec) -> np.ndarray:
    xyz = np.asarray(xyz)
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise UserError(f"Expected xyz of shape [n, 3], got {list(xyz.shape)}.")
    if xyz.dtype.kind == "f" and xyz.dtype.itemsize < 8 and np.isfinite(xyz).all(axis=1).any():
        step = np.spacing(np.median(np.abs(xyz[np.isfinite(xyz).all(axis=1)]), axis=0).max())
        if step > spec.voxel_size / 4:
            raise UserError(f"{xyz.dtype} rounds these coordinates to {step:g} m. Read them as float64.")
    return xyz


def _columns(features: Features, points: int, spec: DataSpec) -> dict[str, np.ndarray]:
    names = spec.features
    if features is None or isinstance(features, Mapping):
        given = features or {}
        columns = {name: np.asarray(given[name], np.float32).ravel() for name in names if name in given}
        if uneven := [name for name, column in columns.items() if column.size != points]:
            raise UserError(f"Expected one value for each of the {points:,} points in {uneven}.")
    else:
        table = np.asarray(features, np.float32)
        table = table[:, None] if table.ndim == 1 else table
        if table.shape != (points, len(names)):
            raise UserError(
                f"Expected features {list(names)} of shape [{points}, {len(names)}], got {list(table.shape)}."
            )
        columns = dict(zip(names, table.T, strict=True))
    if any((column > 1).any() for name, column in columns.items() if name in COLOURS):
        raise UserError("Expected colours from 0 to 1. Divide 8-bit ones by 255, and 16-bit ones by 65535.")
    return columns
