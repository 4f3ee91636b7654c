"""Scores a model on every original labelled point."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfpointseg.datasets import AreaSplit, Dataset, DataSpec, Schema
from tfpointseg.datasets.schema import IGNORED, UNLABELLED
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference.codes import count_codes
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.input_checks import as_scans, scenes_to_read, sound_scans
from tfpointseg.inference.labelling import Prediction, label_scenes
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.scan import Hidden, Scan
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile
from tfpointseg.io.point_file import NOISE_CODES
from tfpointseg.scores import LeftOut, overall_scores, summarize

_NO_POSITION = "no position"


def evaluate_dataset(
    labeller: WindowLabeller, dataset: Dataset, inputs: InputOptions = InputOptions()
) -> dict[str, Any]:
    """`evaluate_files` on the val split, without the codes that the dataset ignores."""
    return evaluate_files(labeller, dataset.files("val"), inputs, dataset.areas, dataset.schema)


def evaluate_files(
    labeller: WindowLabeller,
    files: Sequence[PointFile],
    inputs: InputOptions = InputOptions(),
    areas: AreaSplit | None = None,
    schema: Schema | None = None,
) -> dict[str, Any]:
    """The report that `evaluate --json` writes.

    Args:
        labeller: The model, in whose classes the scores are.
        files: Labelled files.
        inputs: How they meet the model.
        areas: Restricts them to the val area.
        schema: The files' own, whose ignored codes are not scored either.

    Raises:
        UserError: If any file fails, since a score over the others would mislead.
    """
    spec, failures = labeller.spec, Failures()
    scans = as_scans(files, spec, inputs)
    for scan in scans:
        if scan.file.info.points and not scan.file.info.has_labels:
            raise FileError(scan.path, "has no labels to score against. Use `predict` for such files.")
        # A model that is to find noise gets no help from the truth.
        scan.hide_noise, scan.areas = spec.class_codes.isdisjoint(NOISE_CODES), areas
    scenes = group_scans(sound_scans(scans, failures), labeller, inputs.scenes)
    confusions = {scan: np.zeros((len(spec.classes),) * 2, np.int64) for scan in scans}
    scenes, voxel_confusions, left_out = scenes_to_read(scenes, confusions, failures), [], LeftOut()
    with label_scenes(labeller, [] if failures else scenes, confusions) as labelled:
        for scan, predictions in labelled:
            with failures.of(scan.path), scan.unchanged():
                pairs = []
                for pair in _truth_and_prediction(scan, predictions, schema, left_out):
                    confusions[scan] += _confusion(*pair, spec)
                    if spec.score_voxel_size:
                        pairs.append(pair)
                if pairs:
                    voxel_confusions.append(_voxel_confusion(scan.file, pairs, spec))
    if failures:
        raise UserError(f"{len(failures)} of {len(files)} files failed, so there is no score.")

    report = summarize(np.sum(list(confusions.values()), axis=0), spec.class_names, left_out)
    if not report["points"]:
        raise UserError("The files hold no point of any of the model's classes, so there is no score.")
    report["points_without_position"] = sum(
        n for (_, reason), n in left_out.items() if reason == _NO_POSITION
    )
    if voxel_confusions:
        report["voxel_accuracy"] = overall_scores(np.sum(voxel_confusions, axis=0))["overall_accuracy"]
    report["scenes"] = [{"path": str(scan.path), **overall_scores(confusions[scan])} for scan in scans]
    return report


def _truth_and_prediction(
    scan: Scan, predictions: Iterator[Prediction], schema: Schema | None, left_out: LeftOut
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The class indices of each chunk. The truth is `IGNORED` at the points that it counts in `left_out`."""
    spec = scan.spec
    for classes, _, hidden, codes, *_ in predictions:
        assert codes is not None
        seen = hidden == Hidden.NOT
        ignored = np.isin(codes, spec.ignore)
        if schema:
            ignored |= np.isin(codes, schema.ignore)
        if schema and schema.ignore_others:
            ignored |= ~np.isin(codes, list(schema.class_codes))
        judged = seen & ~ignored
        truth = np.full(len(codes), IGNORED, np.int16)
        truth[judged] = spec.class_indices(codes[judged], scan.path)
        reasons = {
            "withheld": hidden == Hidden.WITHHELD,
            "noise": hidden == Hidden.NOISE,
            "ignored": seen & ignored,
            "not a class of the model": judged & (truth == IGNORED),
            _NO_POSITION: (truth != IGNORED) & (classes == UNLABELLED),
        }
        for reason, rows in reasons.items():
            left_out.update({(code, reason): points for code, points in count_codes(codes[rows]).items()})
        yield truth, classes


def _confusion(truth: np.ndarray, predicted: np.ndarray, spec: DataSpec) -> np.ndarray:
    classes, scored = len(spec.classes), (truth >= 0) & (predicted >= 0)
    cells = truth[scored].astype(np.intp) * classes + predicted[scored]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _voxel_confusion(
    file: PointFile, pairs: list[tuple[np.ndarray, np.ndarray]], spec: DataSpec
) -> np.ndarray:
    """Compares each voxel's majority truth with its majority prediction, as ScanNet's papers do."""
    truth, predicted = np.concatenate(pairs, axis=1)
    scored = (truth >= 0) & (predicted >= 0)
    xyz = np.concatenate([chunk.xyz for chunk in file.chunks()])[scored]
    distinct, voxels = np.unique(np.floor(xyz / spec.score_voxel_size), axis=0, return_inverse=True)

    def majority(labels: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(distinct), len(spec.classes)), np.int32)
        np.add.at(votes, (voxels, labels[scored]), 1)
        return votes.argmax(axis=1)

    return _confusion(majority(truth), majority(predicted), spec)
