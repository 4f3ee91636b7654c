"""Scores a model on every original labelled point."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg.datasets import Dataset, Schema, find_files
from tfpointseg.datasets.loading import load_for_scoring
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.input_checks import as_scans, check_header, find_inputs, scenes_to_read
from tfpointseg.inference.labelling import Prediction, label_scenes
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.terrain_scores import TerrainErrors, TerrainTally, terrain_scores
from tfpointseg.inference.truth import NO_POSITION, Truth
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.io.point_file import NOISE_CODES
from tfpointseg.io.units import report_frames
from tfpointseg.scores import LeftOut, overall_scores, summarize
from tfpointseg.tiling.tiler import CHUNK_POINTS

DatasetName = Dataset | str | os.PathLike[str]


def find_labelled(
    labeller: WindowLabeller,
    paths: Sequence[Path] | None,
    dataset: DatasetName | None,
    reading: ReadOptions | None,
    schema: Schema | None = None,
) -> tuple[list[PointFile], Truth]:
    """The files at `paths` or else of the dataset's val split, in its classes or else in the model's.

    `schema` gives other classes for a val split.
    """
    if dataset is None:
        return find_inputs(paths or (), labeller.spec, reading), Truth(labeller.spec)
    if paths is not None:
        truth = whole_truth(labeller, dataset)
        return find_files(paths, truth.schema, reading), truth
    if reading and reading.model_dump(exclude_none=True):
        raise UserError(
            "--units, --columns and --label apply to PATH. A val split is read as its dataset says."
        )
    if not isinstance(dataset, Dataset):
        dataset = load_for_scoring(dataset, with_files=True)
    return dataset.files("val"), Truth.of_val(dataset, schema)


def whole_truth(labeller: WindowLabeller, dataset: DatasetName | None) -> Truth:
    """For points that the user names, which belong to no split."""
    if dataset is None:
        return Truth(labeller.spec)
    if not isinstance(dataset, Dataset):
        dataset = load_for_scoring(dataset, with_files=False)
    return replace(Truth.of_val(dataset), val=None)


def evaluate_files(
    labeller: WindowLabeller,
    files: Sequence[PointFile],
    inputs: InputOptions = InputOptions(),
    truth: Truth | None = None,
    against: WindowLabeller | None = None,
) -> dict[str, Any]:
    """The report that `evaluate --json` writes.

    Args:
        labeller: The model.
        files: Labelled files.
        inputs: How they meet the model.
        truth: How their codes are read; by default, as the model's dataset was.
        against: A second model, whose report on the same points goes under the key `against`.

    Raises:
        UserError: If any file fails, since a score over the others would mislead.
    """
    truth = truth or Truth(labeller.spec)
    inputs = replace(inputs, scenes=inputs.scenes or truth.schema.scenes)
    models = [labeller] if against is None else [labeller, against]
    # Both are checked before either starts, and neither is asked to do without what only the other uses.
    features, scorers = {name for model in models for name in model.spec.features}, []
    for model in models:
        without = tuple(it for it in inputs.without if it in model.spec.features or it not in features)
        scorers.append(_Scorer(model, files, replace(inputs, without=without), truth))
    report_frames(files)
    report = scorers[0].report()
    return report if against is None else report | {"against": scorers[1].report()}


class _Scorer:
    """One model on some files. Making it checks all that needs no model."""

    def __init__(
        self, labeller: WindowLabeller, files: Sequence[PointFile], inputs: InputOptions, truth: Truth
    ) -> None:
        self._labeller, self._truth, self._failures = labeller, truth, Failures()
        self._allowed = truth.schema.membership
        self._columns, self._ground = truth.columns(labeller.spec), truth.ground(files)
        scans = as_scans(files, Coding(labeller.spec), inputs)
        for scan in scans:
            if scan.file.info.points and not scan.file.info.has_labels:
                raise FileError(scan.path, "has no labels to score against. Use `predict` for such files.")
            # A model that is to find noise gets no help from the truth.
            finds_noise = truth.scores_noise or not labeller.spec.class_codes.isdisjoint(NOISE_CODES)
            scan.hide_noise, scan.areas = not finds_noise, truth.val
        # Their columns are the model's own classes.
        self._counts = {scan: np.zeros((len(self._allowed), len(self._columns)), np.int64) for scan in scans}
        self._terrains: dict[Scan, TerrainErrors] = {}
        self._voxels: list[np.ndarray] = []
        self._left_out = LeftOut()
        for scan in scans:
            with self._failures.of(scan.path):
                check_header(scan)
        self._refuse_failures()
        self._scenes = scenes_to_read(
            group_scans(scans, labeller, inputs.scenes), self._counts, self._failures
        )
        self._refuse_failures()

    def report(self) -> dict[str, Any]:
        with label_scenes(self._labeller, self._scenes, self._counts) as labelled:
            for scan, predictions in labelled:
                with self._failures.of(scan.path), scan.unchanged():
                    self._add(scan, predictions)
        self._refuse_failures()

        schema, total = self._truth.schema, np.sum(list(self._counts.values()), axis=0)
        report = summarize(self._merged(total), schema.class_names, self._left_out, [*schema.any_of.values()])
        if not report["points"]:
            where = " inside its `labelled_areas`" if self._truth.labelled else ""
            raise UserError(
                f"No point is of a class of dataset '{schema.name}'{where}, so there is no score."
            )
        report["points_without_position"] = sum(
            n for (_, reason), n in self._left_out.items() if reason == NO_POSITION
        )
        if self._voxels:
            voxels = overall_scores(np.sum(self._voxels, axis=0), self._allowed)
            report["voxel_accuracy"] = voxels["overall_accuracy"]
        if self._terrains:
            report["terrain"] = terrain_scores(list(self._terrains.values()))
        if self._labeller.spec.classes != schema.classes:
            names, own = [*schema.classes, None], self._labeller.spec.classes.items()
            report["counted_as"] = [
                {"name": name, "code": codes[0], "class": names[column], "points": int(points)}
                for (name, codes), column, points in zip(own, self._columns, total.sum(axis=0), strict=True)
            ]
        return report | {"scenes": list(map(self._scene_report, self._counts))}

    def _refuse_failures(self) -> None:
        if self._failures:
            failed = f"{len(self._failures)} of {len(self._counts)} files failed"
            raise UserError(f"{failed}, so there is no score.")

    def _add(self, scan: Scan, predictions: Iterator[Prediction]) -> None:
        voxel_size, terrain, kept = self._truth.schema.score_voxel_size, TerrainTally(), []
        positions: Iterable[Any] = repeat(None)
        if self._ground is not None or self._truth.labelled or voxel_size:
            positions = (chunk.xyz for chunk in scan.file.chunks((), CHUNK_POINTS))
        for prediction, xyz in zip(predictions, positions, strict=False):
            labels = self._truth.labels(prediction, xyz, scan.file, self._left_out)
            scored = np.flatnonzero(labels >= 0)
            labels, classes = labels[scored], prediction.classes[scored]
            self._counts[scan] += _count_pairs(labels, classes, self._counts[scan].shape)
            if self._ground is not None:
                # A set with the ground in it does not say where the ground is.
                ground, called = labels == self._ground, self._columns[classes] == self._ground
                sure = ground | ~self._allowed[:, self._ground][labels]
                terrain.add(xyz.take(scored[sure], axis=0), ground[sure], called[sure])
            if voxel_size:
                kept.append((np.floor(xyz[scored] / voxel_size), labels, self._columns[classes]))
        if self._ground is not None:
            self._terrains[scan] = terrain.errors()
        if kept:
            shape = self._merged(self._counts[scan]).shape
            self._voxels.append(_voxel_confusion(*map(np.concatenate, zip(*kept, strict=True)), shape=shape))

    def _merged(self, counts: np.ndarray) -> np.ndarray:
        """The confusion in the truth's classes."""
        width = max(self._allowed.shape[1], self._columns.max() + 1)
        return counts @ np.eye(width, dtype=np.int64)[self._columns]

    def _scene_report(self, scan: Scan) -> dict[str, Any]:
        report = {"path": str(scan.path), **overall_scores(self._merged(self._counts[scan]), self._allowed)}
        return report | {"terrain": terrain_scores([self._terrains[scan]])} if self._terrains else report


def _count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    cells = rows.astype(np.intp) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _voxel_confusion(
    cells: np.ndarray, labels: np.ndarray, predicted: np.ndarray, *, shape: tuple[int, ...]
) -> np.ndarray:
    """Compares each voxel's majority truth with its majority prediction, as ScanNet's papers do."""
    distinct, voxels = np.unique(cells, axis=0, return_inverse=True)
    truth, called = (
        _count_pairs(voxels, values, (len(distinct), count)).argmax(axis=1)
        for values, count in zip((labels, predicted), shape, strict=True)
    )
    return _count_pairs(truth, called, shape)
