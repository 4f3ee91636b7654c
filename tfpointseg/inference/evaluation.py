"""Scores a model on every original labelled point."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfpointseg.datasets import AreaSplit, DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.datasets.withholding import restrict_to_split
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference.scene import Prediction
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile
from tfpointseg.scores import class_iou, overall_scores


def evaluate_files(
    labeller: WindowLabeller,
    files: Sequence[PointFile],
    inputs: InputOptions = InputOptions(),
    areas: AreaSplit | None = None,
) -> dict[str, Any]:
    """The report that `evaluate --json` writes. With `areas`, only the val area is used.

    Raises:
        UserError: If any file fails, since a score over the others would mislead.
    """
    spec = labeller.spec
    for file in files:
        if file.info.points and not file.info.has_labels:
            raise FileError(file.path, "has no labels to score against. Use `predict` for such files.")
    survey = Survey(labeller, files, inputs, partial(restrict_to_split, areas=areas, split="val"))
    confusions: dict[PointFile, np.ndarray] = {}
    voxel_confusions: list[np.ndarray] = []
    without_position = 0

    def score(file: PointFile, predictions: Iterator[Prediction]) -> None:
        nonlocal without_position
        confusions[file] = np.zeros((len(spec.classes),) * 2, np.int64)
        pairs = []
        for prediction in predictions:
            assert prediction.old_codes is not None
            truth = np.where(prediction.withheld, -1, spec.class_indices(prediction.old_codes, file.path))
            without_position += int(np.count_nonzero((truth >= 0) & (prediction.classes == UNLABELLED)))
            confusions[file] += _confusion(truth, prediction.classes, spec)
            if spec.score_voxel_size:
                pairs.append((truth, prediction.classes))
        if pairs:
            truth, predicted = np.concatenate(pairs, axis=1)
            voxel_confusions.append(_voxel_confusion(file, truth, predicted, spec))

    if not survey.failures:
        survey.label(survey.files, score)
    if survey.failures:
        raise UserError(f"{len(survey.failures)} of {len(files)} files failed, so there is no score.")

    report = summarize(np.sum(list(confusions.values()), axis=0), spec.class_names)
    if not report["points"]:
        raise UserError("The files hold no point of any of the model's classes, so there is no score.")
    report["points_without_position"] = without_position
    if voxel_confusions:
        report["voxel_accuracy"] = overall_scores(np.sum(voxel_confusions, axis=0))["overall_accuracy"]
    report["scenes"] = [{"path": str(file.path), **overall_scores(confusions[file])} for file in files]
    return report


def summarize(confusion: np.ndarray, class_names: Sequence[str]) -> dict[str, Any]:
    """Scores of a confusion matrix whose rows are the truth. A class that the truth lacks has no IoU."""
    iou = [None if np.isnan(value) else value for value in class_iou(confusion).tolist()]
    return {
        **overall_scores(confusion),
        "classes": list(class_names),
        "iou": dict(zip(class_names, iou, strict=True)),
        "support": dict(zip(class_names, confusion.sum(axis=1).tolist(), strict=True)),
        "confusion": confusion.tolist(),
    }


def _confusion(truth: np.ndarray, predicted: np.ndarray, spec: DataSpec) -> np.ndarray:
    classes, scored = len(spec.classes), (truth >= 0) & (predicted >= 0)
    cells = truth[scored].astype(np.intp) * classes + predicted[scored]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _voxel_confusion(file: PointFile, truth: np.ndarray, predicted: np.ndarray, spec: DataSpec) -> np.ndarray:
    """Compares each voxel's majority truth with its majority prediction, as ScanNet's papers do."""
    scored = (truth >= 0) & (predicted >= 0)
    xyz = np.concatenate([chunk.xyz for chunk in file.chunks()])[scored]
    distinct, voxels = np.unique(np.floor(xyz / spec.score_voxel_size), axis=0, return_inverse=True)

    def majority(labels: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(distinct), len(spec.classes)), np.int32)
        np.add.at(votes, (voxels, labels[scored]), 1)
        return votes.argmax(axis=1)

    return _confusion(majority(truth), majority(predicted), spec)
